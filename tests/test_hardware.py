"""What depends on the device, with stand-ins for the devices that are not here."""

import sys
from types import SimpleNamespace

import jax
import pytest

from jaxvfi import hardware
from jaxvfi.compiling import compiler_options
from jaxvfi.precision import real_precision


@pytest.mark.parametrize(
    ("files", "visible", "is_cpu"),
    [
        (["jax_plugins/README", "dev/nvidia0"], "0", True),
        (["jax_plugins/xla_cuda13/__init__.py", "dev/null"], "0", True),
        (["jax_plugins/xla_cuda13/__init__.py", "dev/nvidia0"], "", True),
        (["jax_plugins/xla_cuda13/__init__.py", "dev/nvidia0"], "0", False),
        (["libtpu/__init__.py", "dev/accel0"], "", False),
    ],
)
def test_an_accelerator_needs_a_plug_in_and_a_device(tmp_path, monkeypatch, files, visible, is_cpu):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    monkeypatch.setattr(hardware, "_DEVICES", tmp_path / "dev")
    config = SimpleNamespace(values={"jax_platforms": None})
    monkeypatch.setitem(sys.modules, "jax", SimpleNamespace(config=config))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert hardware.expects_cpu() == is_cpu
    config.values["jax_platforms"] = "cpu"
    assert hardware.expects_cpu()


def test_only_a_cpu_gets_its_compiler_options():
    assert compiler_options("cpu") and not compiler_options("gpu") and not compiler_options("tpu")


@pytest.mark.parametrize(
    ("device", "name"),
    [
        (SimpleNamespace(platform="cpu"), "float32"),
        (SimpleNamespace(platform="gpu", compute_capability="7.5"), "float32"),
        (SimpleNamespace(platform="gpu", compute_capability="12.0"), "float32 with TF32 products"),
        (SimpleNamespace(platform="tpu"), "float32 with bfloat16 products"),
    ],
)
def test_the_real_precision_is_named(device, name):
    assert [real_precision(asked, device) for asked in ("float32", "highest")] == [name, "float32"]
    with jax.default_matmul_precision("highest"):
        assert real_precision("float32", device) == "float32"
