"""Between stored values and linear light, in which 1 is the white of ordinary video."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxvfi.video.pixels import colour

Rgb = Float[Array, "h w 3"]

WHITE_NITS = 203
"""ITU-R BT.2408's reference white."""
HLG_NITS = 1000

_KNEE = 0.5
_LOG_TOE = 0.02
_PQ = (2610 / 16384, 2523 / 32, 107 / 128, 2413 / 128, 2392 / 128)
_HLG = (0.17883277, 0.28466892, 0.55991073)
_D65 = (0.3127, 0.3290)
_CHROMATICITIES = {
    colour.BT709: ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06)),
    colour.BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    colour.DISPLAY_P3: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
}


def _to_xyz(corners: tuple[tuple[float, float], ...]) -> tuple[float, ...]:
    *primaries, white = (np.array([x, y, 1 - x - y]) / y for x, y in (*corners, _D65))
    matrix = np.stack(primaries, axis=1)
    return tuple((matrix * np.linalg.solve(matrix, white)).ravel().tolist())


GAMUTS = {tag: _to_xyz(corners) for tag, corners in _CHROMATICITIES.items()}
"""For each tag of primaries, the matrix to CIE XYZ, row by row. Standard definition passes for BT.709."""


@dataclass(frozen=True)
class ColourSpace:
    """Without arguments, sRGB, which also stands for ordinary video."""

    to_xyz: tuple[float, ...] = GAMUTS[colour.BT709]
    transfer: int = colour.SRGB_TRANSFER
    curves: tuple[tuple[float, ...], ...] = ()
    """In place of `transfer`: the light of each channel at evenly spaced values."""
    peak: float = 1.0
    """The most light that is held."""

    def to_light(self, values: Rgb) -> Rgb:
        if self.transfer == colour.LOG_TRANSFER:
            return expand(values, self.peak)
        values = jnp.clip(values, 0, 1)
        if self.curves:
            grid = jnp.linspace(0, 1, len(self.curves[0]))
            return jnp.stack(
                [jnp.interp(values[..., i], grid, jnp.array(c)) for i, c in enumerate(self.curves)], -1
            )
        if self.transfer == colour.PQ:
            m1, m2, c1, c2, c3 = _PQ
            root = values ** (1 / m2)
            return (jnp.maximum(root - c1, 0) / (c2 - c3 * root)) ** (1 / m1) * (10_000 / WHITE_NITS)
        if self.transfer == colour.HLG:
            a, b, c = _HLG
            scene = jnp.where(values <= 0.5, values**2 / 3, (jnp.exp((values - c) / a) + b) / 12)
            return scene * self._luminance(scene) ** 0.2 * (HLG_NITS / WHITE_NITS)
        return jnp.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)

    def from_light(self, light: Rgb) -> Rgb:
        if self.transfer == colour.LOG_TRANSFER:
            return compress(light, self.peak)
        light = jnp.maximum(light, 0)
        if self.curves:
            grid = jnp.linspace(0, 1, len(self.curves[0]))
            return jnp.stack(
                [jnp.interp(light[..., i], jnp.array(c), grid) for i, c in enumerate(self.curves)], -1
            )
        if self.transfer == colour.PQ:
            m1, m2, c1, c2, c3 = _PQ
            power = (light * (WHITE_NITS / 10_000)) ** m1
            return ((c1 + c2 * power) / (1 + c3 * power)) ** m2
        if self.transfer == colour.HLG:
            a, b, c = _HLG
            shown = light * (WHITE_NITS / HLG_NITS)
            scene = shown * jnp.maximum(self._luminance(shown), 1e-12) ** (-1 / 6)
            return jnp.where(
                scene <= 1 / 12, jnp.sqrt(3 * scene), a * jnp.log(jnp.maximum(12 * scene - b, 1e-6)) + c
            )
        return jnp.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)

    def converted(self, values: Rgb, target: "ColourSpace") -> Rgb:
        """The same colours in `target`. The highlights of HDR are rolled off if it has no room for them."""
        matrix = np.linalg.solve(np.reshape(target.to_xyz, (3, 3)), np.reshape(self.to_xyz, (3, 3)))
        light = (self.to_light(values)[..., None, :] * matrix.astype(np.float32)).sum(-1)
        if self.transfer in colour.HDR_TRANSFERS and self.peak > 1 >= target.peak:
            brightest = jnp.maximum(light.max(-1, keepdims=True), _KNEE)
            over, most = (brightest - _KNEE) / (1 - _KNEE), (self.peak - _KNEE) / (1 - _KNEE)
            # Reinhard's curve above the knee, on all channels alike, which keeps the hue.
            light *= (_KNEE + (1 - _KNEE) * over * (1 + over / most**2) / (1 + over)) / brightest
        return target.from_light(light)

    def _luminance(self, light: Rgb) -> Float[Array, "h w 1"]:
        return (light * jnp.array(self.to_xyz[3:6])).sum(-1, keepdims=True)


def compress(light: Array, peak: float) -> Array:
    """Light of any strength to values that a model can take: nearly its logarithm, and 1 at `peak`."""
    return jnp.arcsinh(light / _LOG_TOE) / float(np.arcsinh(peak / _LOG_TOE))


def expand(values: Array, peak: float) -> Array:
    return jnp.sinh(values * float(np.arcsinh(peak / _LOG_TOE))) * _LOG_TOE
