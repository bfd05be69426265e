"""What JAX is likely to compute on, for the few choices that must be made before it starts."""

import os
from importlib.util import find_spec
from pathlib import Path

_DEVICES = Path("/dev")
_NVIDIA_NODES = ("nvidia[0-9]*", "dxg")  # The second is WSL's.
_OTHER_NODES = ("kfd", "accel[0-9]*", "vfio/[0-9]*")  # AMD's GPUs, and two generations of TPU.


def expects_cpu() -> bool:
    """Unlike asking for the devices, this starts nothing. An accelerator needs a plug-in and a device."""
    import jax  # Not above, so that a process can use `allocator` without it.

    if platforms := jax.config.values["jax_platforms"]:
        return platforms.split(",")[0] == "cpu"
    hides_nvidia = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    nodes = _OTHER_NODES if hides_nvidia else _NVIDIA_NODES + _OTHER_NODES
    return not (any(any(_DEVICES.glob(node)) for node in nodes) and _has_plug_in())


def _has_plug_in() -> bool:
    plug_ins = find_spec("jax_plugins")
    folders = (plug_ins and plug_ins.submodule_search_locations) or ()
    return bool(find_spec("libtpu")) or any(any(Path(folder).glob("*/__init__.py")) for folder in folders)
