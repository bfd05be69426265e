"""ICC profiles of the usual kind, three primaries and a curve for each, as colour spaces."""

import struct
from functools import lru_cache

import numpy as np

from jaxvfi.video.pixels.light import GAMUTS, ColourSpace

# Bradford's adaptation from D50, the white of all profiles.
_TO_D65 = np.array(
    [
        [0.9555766, -0.0230393, 0.0631636],
        [-0.0282895, 1.0099416, 0.0210077],
        [0.0122982, -0.0204830, 1.3299098],
    ]
)
_VALUES = np.linspace(0, 1, 256)
_SRGB_CURVE = np.where(_VALUES <= 0.04045, _VALUES / 12.92, ((_VALUES + 0.055) / 1.055) ** 2.4)
_NEAR = 0.003


@lru_cache(8)
def profile_space(profile: bytes) -> ColourSpace | None:
    """None for a profile of another kind, such as one of tables, or a damaged one."""
    try:
        (count,) = struct.unpack_from(">I", profile, 128)
        entries = struct.iter_unpack(">4sII", profile[132 : 132 + 12 * count])
        tags = {name: memoryview(profile)[start : start + size] for name, start, size in entries}
        matrix = _TO_D65 @ np.stack(
            [_numbers(tags[name][8:20]) for name in (b"rXYZ", b"gXYZ", b"bXYZ")], axis=1
        )
        curves = np.nan_to_num([_curve(tags[name]) for name in (b"rTRC", b"gTRC", b"bTRC")])
    except (struct.error, KeyError, ValueError, IndexError):
        return None
    to_xyz = tuple(matrix.ravel().tolist())
    to_xyz = next((known for known in GAMUTS.values() if np.allclose(known, to_xyz, atol=_NEAR)), to_xyz)
    if np.allclose(curves, _SRGB_CURVE, atol=_NEAR):
        return ColourSpace(to_xyz)
    return ColourSpace(to_xyz, curves=tuple(map(tuple, curves.tolist())))


def _numbers(content: memoryview) -> np.ndarray:
    return np.frombuffer(content, ">i4") / 65536


def _curve(tag: memoryview) -> np.ndarray:
    if tag[:4] == b"curv":
        table = np.frombuffer(tag, ">u2", int.from_bytes(tag[8:12]), 12)
        if len(table) < 2:
            return _VALUES ** (table[0] / 256 if len(table) else 1)
        return np.interp(_VALUES, np.linspace(0, 1, len(table)), table / 65535)
    kind = int.from_bytes(tag[8:10])
    given = _numbers(tag[12 : 12 + 4 * (1, 3, 4, 5, 7)[kind]])
    gamma, a, b, c, d, e, f = np.concatenate([given, [1, 1, 0, 0, 0, 0, 0][len(given) :]])
    power = np.maximum(a * _VALUES + b, 0) ** gamma
    return power + c if kind < 3 else np.where(d <= _VALUES, power + e, c * _VALUES + f)
