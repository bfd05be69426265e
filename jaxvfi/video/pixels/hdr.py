"""Static HDR metadata, from a decoded frame to an encoder's parameters."""

import struct
from dataclasses import dataclass

import av

from jaxvfi.video.pixels.side_data import side_data


@dataclass(frozen=True)
class StaticHdr:
    display: tuple[float, ...] = ()
    """The mastering display: x and y of green, blue, red and white, then its most and least light in nits."""
    light_levels: tuple[int, ...] = ()
    """MaxCLL and MaxFALL."""

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "StaticHdr":
        display, levels = map(side_data(frame).get, ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"))
        return cls(
            _read_display(display) if display else (),
            struct.unpack_from("2I", levels) if levels else (),
        )

    def __bool__(self) -> bool:
        return bool(self.display or self.light_levels)

    @property
    def nits(self) -> float | None:
        """The brightest that the picture gets."""
        return next(filter(None, (*self.light_levels[:1], *self.display[8:9])), None)

    def parameters(self, display_key: str, levels_key: str, *, in_code_units: bool = True) -> list[str]:
        """As x264 and x265 take them, in the bitstream's units, or as SVT-AV1 does, in real ones."""
        parameters = []
        if self.display:
            units = [50_000] * 8 + [10_000] * 2
            numbers = [
                round(value * unit) if in_code_units else f"{value:.5f}"
                for value, unit in zip(self.display, units, strict=True)
            ]
            parameters.append(display_key + "=G({},{})B({},{})R({},{})WP({},{})L({},{})".format(*numbers))
        if self.light_levels:
            parameters.append(levels_key + "={},{}".format(*self.light_levels))
        return parameters


def _read_display(stored: bytes) -> tuple[float, ...]:
    # AVMasteringDisplayMetadata: ten ratios, for red, green, blue, white, least and most light; two flags.
    *terms, has_primaries, has_luminance = struct.unpack_from("22i", stored)
    if not (has_primaries and has_luminance):
        return ()
    values = [top / (bottom or 1) for top, bottom in zip(terms[::2], terms[1::2], strict=True)]
    return (*values[2:6], *values[:2], *values[6:8], values[9], values[8])
