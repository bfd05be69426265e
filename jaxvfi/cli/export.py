"""Write a model as one file: safetensors for jaxvfi to load, or a JAX program that runs without jaxvfi."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxvfi.errors import UserError
from jaxvfi.files import local_path, write_atomically

_PROGRAM_SUFFIXES = (".jax", ".jaxexport")
_DEFAULT_SIZE = "1280x720"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", help="a name, training directory, weights file or RIFE checkpoint (default: swift)")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="FILE.safetensors or FILE.jax")
    add(
        "--size",
        metavar="WxH",
        help=f"the size of the frames that a program takes (default: {_DEFAULT_SIZE})",
    )
    add("--overwrite", action="store_true", help="replace FILE")


def run(arguments: Namespace) -> None:
    from jaxvfi.cli.console import console
    from jaxvfi.inference.loading import load
    from jaxvfi.inspection.standalone import describe_program, export_program
    from jaxvfi.weights.file import save_weights
    from jaxvfi.weights.sources import DEFAULT_MODEL

    path = local_path(arguments.output)
    is_program = path.suffix.lower() in _PROGRAM_SUFFIXES
    if not is_program and path.suffix.lower() != ".safetensors":
        raise UserError(f"{path}: end the name with .safetensors for weights, or with .jax for a program")
    if arguments.size and not is_program:
        raise UserError(f"{path}: weights serve every size, so --size is only for a .jax program")
    size = re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", arguments.size or _DEFAULT_SIZE)
    if not size:
        raise UserError(f"--size must look like {_DEFAULT_SIZE}, not '{arguments.size}'.")
    if path.exists() and not arguments.overwrite:
        raise UserError(f"{path}: it already exists. Choose another name, or add --overwrite.")

    model = load(arguments.model or DEFAULT_MODEL)
    if is_program:
        program = export_program(model, height=int(size[2]), width=int(size[1]))
        write_atomically(path, bytes(program.serialize()))
        console.print(f"Wrote {path}. {describe_program(model, program)}")
    else:
        save_weights(path, model.module, model.variables)
        console.print(f"Wrote {path}. Use it with: --model {path}")
