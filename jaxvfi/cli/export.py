"""Write a model as one file: safetensors for jaxvfi to load, or ONNX or a JAX program to run without it."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxvfi.errors import UserError
from jaxvfi.files import check_writable, local_path, write_atomically

_PROGRAM_SUFFIXES = (".jax", ".jaxexport", ".onnx")
_DEFAULT_SIZE = "1280x720"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", help="a name, training directory, weights file or RIFE checkpoint (default: swift)")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="FILE.safetensors, .onnx or .jax")
    add(
        "--size",
        metavar="WxH",
        help=f"the size of the frames (default: any if ONNX allows, else {_DEFAULT_SIZE})",
    )
    add("--overwrite", action="store_true", help="replace FILE")


def run(arguments: Namespace) -> None:
    from jaxvfi.cli.console import console, console_reporter
    from jaxvfi.inference.loading import load
    from jaxvfi.inspection.standalone import describe_program, export_program
    from jaxvfi.weights.file import save_weights
    from jaxvfi.weights.sources import DEFAULT_MODEL

    path = local_path(arguments.output)
    is_program = path.suffix.lower() in _PROGRAM_SUFFIXES
    if not is_program and path.suffix.lower() != ".safetensors":
        raise UserError(f"{path}: end the name with .safetensors for weights, or .onnx or .jax for a program")
    if arguments.size and not is_program:
        raise UserError(f"{path}: weights serve every size, so --size is only for a .jax or .onnx program")
    size = re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", arguments.size or _DEFAULT_SIZE)
    if not size:
        raise UserError(f"--size must look like {_DEFAULT_SIZE}, not '{arguments.size}'.")
    if path.exists() and not arguments.overwrite:
        raise UserError(f"{path}: it already exists. Choose another name, or add --overwrite.")
    check_writable(path)

    model, sides = load(arguments.model or DEFAULT_MODEL), (int(size[2]), int(size[1]))
    if path.suffix.lower() == ".onnx":
        from jaxvfi.inspection.onnx_export import export_onnx, export_onnx_for_any_size

        with console_reporter() as reporter:
            reporter.say(f"Converting {model.name}.")
            general = None if arguments.size else export_onnx_for_any_size(model, reporter)
            if not (general or arguments.size):
                reporter.say(f"This model's graph serves one size: {_DEFAULT_SIZE}, unless --size is given.")
            graph = general or export_onnx(model, *sides, reporter)
        write_atomically(path, graph.SerializeToString())
        console.print(f"Wrote {path}. {describe_program(model, None if general else sides)}")
    elif is_program:
        write_atomically(path, bytes(export_program(model, *sides).serialize()))
        console.print(f"Wrote {path}. {describe_program(model, sides)}")
    else:
        save_weights(path, model.module, model.variables)
        console.print(f"Wrote {path}. Use it with: --model {path}")
