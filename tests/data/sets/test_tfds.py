import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from pyarrow import parquet

from jaxvfi import UserError
from jaxvfi.data.batch import Needs
from jaxvfi.data.opening import open_dataset
from jaxvfi.flow.settings import FlowSettings
from tests.data import making
from tests.data.making import labels, open_data, take

pytestmark = pytest.mark.slow


@pytest.fixture
def manual(tmp_path):
    return tmp_path / "tfds/downloads/manual"


def pictures(clips):
    return sorted(np.stack([frame for _, frame in clip.frames()]).tobytes() for clip in clips)


@pytest.mark.parametrize(
    ("name", "folder", "write"),
    [
        ("vimeo90k", "vimeo_triplet", lambda root: making.write_vimeo(root, 3)),
        ("vimeo90k/septuplet", "vimeo_septuplet", lambda root: making.write_vimeo(root, 3, length=7)),
        ("ucf101_triplets", "ucf101_interp_ours", making.write_ucf101),
        ("middlebury_other", "middlebury", making.write_middlebury),
        ("snu_film/hard", "SNU-FILM", making.write_snu_film),
    ],
)
def test_a_builder_holds_the_frames_of_its_layout(manual, name, folder, write):
    on_disk, built = open_dataset(write(manual / folder)), open_dataset(name)
    on_disk = on_disk.subsets[-1] if on_disk.subsets else on_disk
    assert pictures(built.train) == pictures(on_disk.train) and pictures(built.test) == pictures(on_disk.test)
    assert built.protocol == on_disk.protocol


def test_adobe240_keeps_its_test_videos_apart(manual):
    making.write_adobe240(manual)
    dataset = open_dataset("adobe240")
    train, val, test = (
        {int(labels(clip.read([0])[0])) for clip in clips}
        for clips in (dataset.train, dataset.val, dataset.test)
    )
    assert (train | val, train & val, test, dataset.protocol.gap) == ({1, 2}, set(), {0}, 8)


def test_own_videos_are_read_by_tfds_and_trained_on_by_name(videos, tmp_path):
    from jaxvfi.data.tfds_builders import VideoFolder

    builder = VideoFolder(videos, data_dir=tmp_path / "tfds")
    builder.download_and_prepare()
    assert np.shape(builder.as_data_source("train")[0]["frames"]) == (9, 64, 96, 3)
    data = open_data("video_folder", Needs(FlowSettings()))
    batch = take(data, 8)
    first, target, last = labels(batch.frames).T
    np.testing.assert_allclose(batch.t, (target - first) / (last - first), atol=1e-5)
    assert not {int(labels(example.first)) // 50 for example in data.validation} & set(first // 50)


def test_without_array_record_a_builder_writes_parquet(manual, tmp_path, monkeypatch):
    on_disk = open_dataset(making.write_vimeo(manual / "vimeo_triplet", 3))
    with monkeypatch.context() as patch:
        for name in ["array_record", *(name for name in sys.modules if name.startswith("array_record."))]:
            patch.setitem(sys.modules, name, None)
        assert pictures(open_dataset("vimeo90k").train) == pictures(on_disk.train)
    (path,) = tmp_path.rglob("*-train.parquet*")
    assert parquet.read_metadata(path).num_row_groups == 3
    assert pictures(open_dataset("vimeo90k").train) == pictures(on_disk.train)


def test_another_publishers_videos_in_tfrecord_files(tmp_path):
    """TensorFlow wrote the fixture: clip c has 3 + c flat frames, of the levels from 10 c up."""
    shutil.copytree(Path(__file__).parents[2] / "fixtures" / "tfds", tmp_path / "tfds")
    levels = [[frame.mean() for _, frame in clip.frames()] for clip in open_dataset("others").train]
    assert sorted(levels) == [list(range(10 * clip, 11 * clip + 3)) for clip in range(5)]
    path = next(tmp_path.rglob("*.tfrecord-00001*"))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match=f"{path.name}: missing or damaged"):
        pictures(open_dataset("others").train)


def test_a_missing_download_or_config_is_named(manual):
    with pytest.raises(UserError, match=f"{manual / 'vimeo_triplet'}: unpack"):
        open_dataset("vimeo90k/triplet")
    with pytest.raises(UserError, match="Did you mean 'triplet'"):
        open_dataset("vimeo90k/triplets")
