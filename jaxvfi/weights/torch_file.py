"""Reading the tensors of a PyTorch checkpoint without PyTorch, and without unpickling.

The file is a zip of raw storages and one pickle that indexes them. The few instructions of that pickle are
interpreted here, so nothing that it names is imported or called. Malformed input raises one of `ERRORS`.
"""

import pickletools
import zipfile
import zlib
from functools import cache
from typing import Any, NamedTuple

import numpy as np

ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    OverflowError,
    RuntimeError,
    EOFError,
    OSError,
    zlib.error,
    zipfile.BadZipFile,
)

MAX_BYTES = 512 << 20
_MAX_INDEX_BYTES = 1 << 20
_MAX_RANK = 8

_DTYPES = {
    "torch FloatStorage": "<f4",
    "torch HalfStorage": "<f2",
    "torch DoubleStorage": "<f8",
    "torch LongStorage": "<i8",
}
_DICTIONARY, _TENSOR = "collections OrderedDict", "torch._utils _rebuild_tensor_v2"
_LITERALS = {"BINUNICODE", "BININT", "BININT1", "BININT2", "BINFLOAT", "LONG1"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_COUNTS = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "SETITEM": 2}


class _Tensor(NamedTuple):
    """Offset and strides count elements."""

    dtype: str
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def read_tensors(archive: zipfile.ZipFile) -> dict[str, np.ndarray]:
    """Read-only views of the storages. A view can claim any shape, so check it before copying."""
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise ValueError(f"it unpacks to over {MAX_BYTES >> 20} MB")
    indexes = [name for name in archive.namelist() if name.endswith("/data.pkl")]
    if len(indexes) != 1:
        raise ValueError("it holds no PyTorch checkpoint")
    entries = _interpret(read_member(archive, indexes[0], _MAX_INDEX_BYTES))
    if not isinstance(entries, dict):
        raise ValueError("it holds no dictionary of tensors")

    @cache
    def storage(key: str) -> bytes:
        return read_member(archive, f"{indexes[0].removesuffix('.pkl')}/{key}", MAX_BYTES)

    return {
        name: _view(entry, storage(entry.storage))
        for name, entry in entries.items()
        if isinstance(entry, _Tensor)
    }


def read_member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    member = archive.getinfo(name)
    # Python bounds the output of no other method of compression.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("its compression is not the usual deflate")
    if member.file_size > limit:
        raise ValueError(f"one of its parts unpacks to over {limit >> 20} MB")
    with archive.open(member) as file:
        return file.read(member.file_size)


def _view(tensor: _Tensor, content: bytes) -> np.ndarray:
    size = np.dtype(tensor.dtype).itemsize
    # In Python's integers, which cannot overflow.
    reach = sum((side - 1) * stride for side, stride in zip(tensor.shape, tensor.strides, strict=True))
    if all(tensor.shape) and (tensor.offset + reach + 1) * size > len(content):
        raise ValueError("a tensor reaches beyond its storage")
    strides = [stride * size for stride in tensor.strides]
    return np.ndarray(tensor.shape, tensor.dtype, content, tensor.offset * size, strides)


def _interpret(program: bytes) -> Any:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}

    def operands(instruction: str) -> list[Any]:
        start = len(stack) - _COUNTS[instruction] if instruction in _COUNTS else marks.pop()
        taken, stack[start:] = stack[start:], []
        return taken

    for opcode, argument, _ in pickletools.genops(program):
        match opcode.name:
            case name if name in _LITERALS:
                stack.append(argument)
            case name if name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            case "GLOBAL":
                if argument not in (_DICTIONARY, _TENSOR, *_DTYPES):
                    raise ValueError(f"it names {argument!r:.80}, which is not part of a tensor")
                stack.append(argument)
            case "MARK":
                marks.append(len(stack))
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(operands(opcode.name)))
            case "EMPTY_DICT":
                stack.append({})
            case "SETITEM" | "SETITEMS":
                items = operands(opcode.name)
                if not all(isinstance(key, str) for key in items[::2]):
                    raise ValueError("it has a key that is not text")
                dict.update(stack[-1], zip(items[::2], items[1::2], strict=True))
            case "BINPUT" | "LONG_BINPUT":
                memo[argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "REDUCE":
                stack[-2:] = [_construct(*stack[-2:])]
            case "BUILD":
                stack.pop()  # The version numbers that a state dictionary keeps for its layers.
            case "PROTO" | "BINPERSID" | "STOP":
                pass
            case name:
                raise ValueError(f"it uses the pickle instruction {name}, which tensors do not need")
    return stack.pop()


def _construct(function: Any, arguments: Any) -> dict[str, Any] | _Tensor:
    match arguments:
        case () if function == _DICTIONARY:
            return {}
        case (("storage", str(kind), str(key), *_), offset, tuple(shape), tuple(strides), *_) if (
            function == _TENSOR
            and len(shape) == len(strides) <= _MAX_RANK
            and all(isinstance(number, int) and number >= 0 for number in (offset, *shape, *strides))
        ):
            return _Tensor(_DTYPES[kind], key, offset, shape, strides)
    raise ValueError("it describes something other than tensors")
