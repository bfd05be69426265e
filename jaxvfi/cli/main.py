"""The `jaxvfi` command.

Each command is a module here with `add_arguments(parser)` and `run(arguments)`. Those modules import JAX
only inside `run`, so that `--help` is instant.
"""

import argparse
import atexit
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib import import_module

from jaxvfi.cli.imports import import_code
from jaxvfi.errors import UserError

_COMMANDS = {
    "interpolate": "make a video smoother or slower",
    "train": "train or fine-tune a model",
    "eval": "score models on data sets",
    "inspect": "draw what a model does with two frames",
    "export": "write a model as safetensors, ONNX or a standalone JAX program",
    "scale": "measure training throughput over devices, batch sizes and precisions",
    "compare": "train several configs at an equal budget and tabulate them",
    "pack": "write clips as one small file to train from elsewhere",
    "cache": "list or clear what is kept on disk",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="jaxvfi", description="Video frame interpolation in JAX.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    name = parser.parse_args(words[:1]).command

    command = import_module(f"jaxvfi.cli.{name}")
    parser = argparse.ArgumentParser(
        prog=f"jaxvfi {name}",
        description=command.__doc__,
        allow_abbrev=False,
        add_help=not hasattr(command, "more_help"),
    )
    command.add_arguments(parser)
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="FILE_OR_MODULE",
        help="run your own Python first, to make its models, losses and metrics known; may be repeated",
    )
    if getattr(command, "TAKES_CONFIG_FIELDS", False):
        arguments, fields = parser.parse_known_args(words[1:])
        arguments.fields = fields
    else:
        arguments = parser.parse_args(words[1:])

    try:
        if getattr(arguments, "help", False):
            import_code(arguments.imports)
            print(parser.format_help() + command.more_help(arguments), end="")
            return 0
        with _jax_set_up() if getattr(command, "NEEDS_JAX", True) else nullcontext():
            if not hasattr(command, "prepare"):  # Those that train must first join the other hosts.
                import_code(vars(arguments).pop("imports"))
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


@contextmanager
def _jax_set_up() -> Iterator[None]:
    """Let memory be kept between calls, and keep compiled programs between runs."""
    _import_libraries()
    import jax

    from jaxvfi.allocator import use_one_heap
    from jaxvfi.caches import program_folder, tending_programs

    use_one_heap()
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(program_folder()))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    is_ours = jax.config.values["jax_compilation_cache_dir"] == str(program_folder())
    with tending_programs() if is_ours else nullcontext():
        yield
