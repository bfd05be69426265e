import subprocess
import sys

import numpy as np
import pytest

from jaxvfi import UserError
from jaxvfi.cli.main import main
from jaxvfi.data.batch import Needs
from jaxvfi.flow.settings import FlowSettings
from tests.data.making import SPEED, labels, open_data, same, take
from tests.training import runs

LOSSLESS = ["--scales", "1", "--side", "56", "--max-gap", "4", "--quality", "101", "--mebibytes", "0.5"]

WITHOUT_TFDS_AND_PYAV = """
import sys
sys.modules.update(tensorflow_datasets=None, av=None)
from jaxvfi.data.batch import Needs
from jaxvfi.data.config import DataConfig
from jaxvfi.data.training_data import open_training_data
from jaxvfi.flow.settings import FlowSettings
config = DataConfig(path=sys.argv[1], crop=32, tile=40, val_examples=2, synthetic=0.5, compressed=1)
batches = open_training_data(config, Needs(FlowSettings()), seed=0, steps=8, batch_size=4).loader.batches(7)
sys.stdout.buffer.write(next(batches).flow.tobytes())
"""


@pytest.fixture(scope="module")
def pack(videos, tmp_path_factory):
    path = tmp_path_factory.mktemp("pack") / "clips.pack"
    assert main(["pack", "--data", str(videos), "-o", str(path), *LOSSLESS]) == 0
    return path


def test_a_pack_fills_its_size_and_feeds_training(pack, cache):
    assert 0.3 < pack.stat().st_size / 2**20 <= 0.5
    data = open_data(pack, Needs(FlowSettings()), scales=(0.5,))
    batch = take(data, 30)
    first, target, last = labels(batch.frames).T
    np.testing.assert_allclose(batch.t, (target - first) / (last - first), atol=1e-6)
    assert np.median(abs(np.median(batch.flow[..., 0], axis=(1, 2)) - SPEED * (last - first))) < 0.2
    assert not {int(labels(example.first)) // 50 for example in data.validation} & set(first // 50)
    assert same(take(data, 1, start=9, host_index=1, host_count=2), [*(a[38:40] for a in batch[:3]), None])
    assert not cache.exists()


def test_it_gives_the_same_batches_without_tfds_and_pyav(pack):
    command = [sys.executable, "-c", WITHOUT_TFDS_AND_PYAV, str(pack)]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=300).stdout
    assert output == take(open_data(pack, Needs(FlowSettings()), synthetic=0.5), 1, start=7).flow.tobytes()


@pytest.mark.slow
def test_the_trainer_runs_on_it_without_pyav(pack, tmp_path):
    config = runs.write_config(tmp_path, "fastrife")
    options = ["--data", pack, "--synthetic", 0.5, "--workdir", tmp_path / "run"]
    runs.finish(runs.launch("train", "--config", config, *options))
    assert (tmp_path / "run/weights.safetensors").is_file()


def test_an_existing_file_is_kept(pack, videos, capsys):
    content = pack.read_bytes()
    assert main(["pack", "--data", str(videos), "-o", str(pack)]) == 1
    assert "--overwrite" in capsys.readouterr().err and pack.read_bytes() == content


def test_a_truncated_pack_is_refused(pack, tmp_path):
    (path := tmp_path / "short.pack").write_bytes(pack.read_bytes()[:-1000])
    with pytest.raises(UserError, match=r"short\.pack: damaged"):
        open_data(path)
