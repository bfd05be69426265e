"""The reader, on checkpoints written here in PyTorch's format and on damaged ones."""

import hashlib
import io
import os
import pickle
import zipfile

import huggingface_hub
import jax
import numpy as np
import pytest

import jaxvfi
from benchmarks.fetch_peers import RIFE_WEIGHTS
from jaxvfi.training.plan import plan_run
from jaxvfi.weights import hub
from jaxvfi.weights.torch_file import ERRORS, read_tensors


def zipped(members, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def index(offset=0, shape=(2, 3), strides=(3, 1)):
    """The pickle of {"w": tensor}, whose storage is data/0."""

    def literal(value):
        return pickle.dumps(value, 2)[2:-1]

    storage = (
        b"(" + literal("storage") + b"ctorch\nFloatStorage\n" + literal("0") + literal("cpu") + b"K\x06tQ"
    )
    layout = literal(offset) + literal(shape) + literal(strides)
    return b"\x80\x02}" + literal("w") + b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + layout + b"tRs."


def checkpoint(program):
    return zipped({"any/data.pkl": program, "any/data/0": np.arange(6, dtype="<f4").tobytes()})


def read(content):
    return read_tensors(zipfile.ZipFile(io.BytesIO(content)))


class Payload:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.fixture(scope="module")
def weights():
    if not RIFE_WEIGHTS.exists():
        pytest.skip("the RIFE 4.0 test weights are absent: run benchmarks/fetch_peers.py")
    return RIFE_WEIGHTS.read_bytes()


def test_offsets_and_strides():
    assert read(checkpoint(index(1, (2, 2), (1, 3))))["w"].tolist() == [[1, 4], [2, 5]]


def test_tensors_are_pytorchs(torch):
    base = torch.arange(24.0).reshape(2, 3, 4)
    state = torch.nn.BatchNorm2d(2).state_dict() | {"view": base[1].T, "half": base.half(), "whole": base}
    torch.save(state, buffer := io.BytesIO())
    tensors = read(buffer.getvalue())
    assert tensors.keys() == state.keys()
    for name, tensor in state.items():
        np.testing.assert_array_equal(tensors[name], tensor.numpy(), strict=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (checkpoint(pickle.dumps(Payload(), 2)), "mkdir', which is not part of a tensor"),
        (checkpoint(pickle.dumps(Payload(), 4)), "pickle instruction"),
        (checkpoint(index(offset=1)), "beyond its storage"),
        (checkpoint(index(shape=(2**62, 2**62))), "beyond its storage"),
        (checkpoint(index(strides=(-3, 1))), "something other than tensors"),
        (checkpoint(index(shape=(2**20, 2**20), strides=(0, 0))), "not one of RIFE"),
        (checkpoint(b"}r\xff\xff\xff\x7f."), "not one of RIFE"),
        (checkpoint(b"})" + b"\x85" * 100_000 + b"Ns."), "key that is not text"),
        (checkpoint(index()[:40]), "damaged"),
        (zipped({"a/data.pkl": bytes(2 << 20)}, zipfile.ZIP_DEFLATED), "unpacks to over 1 MB"),
        (zipped({"a/data.pkl": index()}, zipfile.ZIP_BZIP2), "compression"),
        (zipped({"a/data.pkl": index()}), "a/data/0"),
        (zipped({"a/flownet.pkl": b"", "b/flownet.pkl": b""}), "more than one"),
        (zipped({"notes.txt": b""}), "no PyTorch checkpoint"),
        (b"", "not a zip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_in_a_line_and_run_nothing(tmp_path, monkeypatch, content, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.pkl").write_bytes(content)
    with pytest.raises(jaxvfi.UserError, match=rf"^bad\.pkl: .*{message}.*\Z"):
        jaxvfi.load("bad.pkl")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.pkl"]


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
def test_random_damage_raises_only_the_declared_errors():
    rng, refused = np.random.default_rng(0), 0
    for trial in range(1000):
        content = np.frombuffer(index() if trial % 2 else checkpoint(index()), np.uint8).copy()
        content[rng.integers(len(content), size=2)] = rng.integers(256, size=2)
        try:
            read(checkpoint(content.tobytes()) if trial % 2 else content.tobytes())
        except ERRORS:
            refused += 1
    assert refused > 500


def test_the_authors_zip_and_folder(weights, tmp_path):
    members = {
        "__MACOSX/train_log/._flownet.pkl": b"x",
        "train_log/flownet.pkl": weights,
        "train_log/a.py": b"",
    }
    (tmp_path / "RIFE.ZIP").write_bytes(zipped(members))
    zipfile.ZipFile(tmp_path / "RIFE.ZIP").extractall(tmp_path / "unpacked")
    expected = jaxvfi.load(RIFE_WEIGHTS)
    assert expected.module.version == "4.0"
    for name in ("RIFE.ZIP", "unpacked"):
        jax.tree.map(
            np.testing.assert_array_equal, jaxvfi.load(tmp_path / name).variables, expected.variables
        )


def test_fine_tuning_takes_the_checkpoints_version(weights, tmp_path):
    assert plan_run("rife4", {"init": str(RIFE_WEIGHTS)}, tmp_path).config.model.version == "4.0"


def test_the_official_download_is_pinned_and_checked(weights, tmp_path, monkeypatch):
    archive, requests = tmp_path / hub.ARCHIVE, []
    archive.write_bytes(zipped({"RIFEv4.26_0921/flownet.pkl": weights}))

    def download(*arguments, **options):
        requests.append((*arguments, options))
        return str(archive)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(jaxvfi.UserError, match="checksum"):
        jaxvfi.load("rife-4.26")
    monkeypatch.setattr(hub, "SHA256", hashlib.sha256(archive.read_bytes()).hexdigest())
    assert jaxvfi.load("rife-4.26").module.kind == "rife4"
    assert requests[0] == ("hzwer/RIFE", hub.ARCHIVE, {"revision": hub.REVISION, "token": False})


def test_a_failed_download_says_how_to_supply_the_file(monkeypatch):
    def refuse(*arguments, **options):
        raise ConnectionError("403\nForbidden")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(jaxvfi.UserError, match=r"^rife-4.26: cannot download it.*give that file's path.*\Z"):
        jaxvfi.load("rife-4.26")
