"""The `jaxvfi` command.

Each command is a module here with `add_arguments(parser)` and `run(arguments)`. Those modules import JAX
only inside `run`, so that `--help` is instant.
"""

import argparse
import atexit
import gc
import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module

from jaxvfi.errors import UserError
from jaxvfi.files import cache_directory

_COMMANDS = {
    "interpolate": "make a video smoother or slower",
    "train": "train or fine-tune a model",
    "eval": "score models on data sets",
    "inspect": "draw what a model does with two frames",
    "export": "write a model as safetensors or as a standalone JAX program",
    "scale": "measure training throughput over devices, batch sizes and precisions",
    "compare": "train several configs at an equal budget and tabulate them",
    "pack": "write clips as one small file to train from elsewhere",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="jaxvfi", description="Video frame interpolation in JAX.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    name = parser.parse_args(words[:1]).command

    command = import_module(f"jaxvfi.cli.{name}")
    parser = argparse.ArgumentParser(prog=f"jaxvfi {name}", description=command.__doc__, allow_abbrev=False)
    command.add_arguments(parser)
    if getattr(command, "TAKES_CONFIG_FIELDS", False):
        arguments, fields = parser.parse_known_args(words[1:])
        arguments.fields = fields
    else:
        arguments = parser.parse_args(words[1:])

    try:
        _import_libraries()
        _set_up_jax()
        return command.run(arguments) or 0
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130


@cache
def _import_libraries() -> None:
    """Out of the garbage collector's sight: searching them, then and at exit, takes half a second."""
    gc.disable()
    import_module("flax.linen")
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)


def _set_up_jax() -> None:
    """Keep memory between calls, and compiled programs between runs."""
    import jax

    from jaxvfi.allocator import reuse_freed_memory

    reuse_freed_memory()
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_directory() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
