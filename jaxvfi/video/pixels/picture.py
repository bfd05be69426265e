"""What the frames of a video are like: size, samples, colour and how they are displayed."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal

import av
import numpy as np

from jaxvfi.inference.formats import FrameFormat, Packed
from jaxvfi.video.pixels import colour
from jaxvfi.video.pixels.floating import Floating
from jaxvfi.video.pixels.hdr import StaticHdr
from jaxvfi.video.pixels.icc import profile_space
from jaxvfi.video.pixels.light import GAMUTS, HLG_NITS, WHITE_NITS, ColourSpace
from jaxvfi.video.pixels.orientation import Orientation
from jaxvfi.video.pixels.planar import Planar
from jaxvfi.video.pixels.side_data import side_data

Sampling = Literal["420", "422", "444", "rgb"]

_CHROMA_STEPS = {"420": (2, 2), "422": (1, 2), "444": (1, 1), "rgb": (1, 1)}


@dataclass(frozen=True)
class Picture:
    """RGB frames are one array of 8 or 16 bits, or of floats; the others are a tuple of planes."""

    width: int
    height: int
    sampling: Sampling
    depth: int
    alpha: bool
    matrix: int = colour.RGB
    range: int = colour.FULL_RANGE
    primaries: int = colour.UNSPECIFIED
    transfer: int = colour.UNSPECIFIED
    aspect: Fraction = Fraction(1)
    """The width of a pixel over its height."""
    orientation: Orientation = field(default_factory=Orientation)
    hdr: StaticHdr = field(default_factory=StaticHdr)
    chroma_location: str | None = None
    stereo: int = 0
    """FFmpeg's number for how two views share the frame: 1 is side by side, and 2 top and bottom."""
    profile: bytes = b""
    """An ICC profile of RGB, which overrides the primaries and the transfer."""
    peak: float = 0
    """For frames of linear light in floating point, the greatest value."""

    @classmethod
    def of(cls, frame: av.VideoFrame, aspect: Fraction = Fraction(1)) -> "Picture":
        """The nearest description that holds everything in a decoded frame."""
        stored = frame.format
        bits = 8 if stored.has_palette else max(component.bits for component in stored.components)
        alpha = stored.has_palette or any(component.is_alpha for component in stored.components)
        grey = is_grey(stored)
        profile, stereo = (side_data(frame).get(name, b"") for name in ("ICC_PROFILE", "STEREO3D"))
        packing, is_inverted = np.frombuffer(stereo[:8] or bytes(8), np.int32).tolist()
        picture = cls(
            frame.width,
            frame.height,
            sampling="420" if grey else _sampling(stored),
            depth=next((depth for depth in (8, 10, 12) if bits <= depth), 16),
            alpha=alpha,
            matrix=frame.colorspace if frame.colorspace not in (colour.RGB, 3) else colour.UNSPECIFIED,
            range=frame.color_range or (colour.FULL_RANGE if grey or "yuvj" in stored.name else 0),
            primaries=frame.color_primaries if frame.color_primaries not in (0, 3) else colour.UNSPECIFIED,
            transfer=frame.color_trc if frame.color_trc not in (0, 3) else colour.UNSPECIFIED,
            aspect=aspect or Fraction(1),
            orientation=Orientation.of(frame),
            hdr=StaticHdr.of(frame),
            stereo=0 if is_inverted else packing,
            profile=profile if profile[16:20] == b"RGB " else b"",
        )
        return picture.as_rgb() if stored.is_rgb or stored.has_palette or (grey and alpha) else picture

    @property
    def pixel_format(self) -> str:
        """FFmpeg's name for it."""
        if self.sampling == "rgb":
            return [["rgb24", "rgba"], ["rgb48le", "rgba64le"]][self.depth > 8][self.alpha]
        return f"yuv{'a' * self.alpha}{self.sampling}p{f'{self.depth}le' * (self.depth > 8)}"

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32 if self.peak else np.uint16 if self.depth > 8 else np.uint8)

    @property
    def effective_matrix(self) -> int:
        return colour.effective_matrix(self.matrix, self.width, self.height)

    @property
    def has_whole_chroma(self) -> bool:
        """Whether the sides are multiples of the chroma samples' size."""
        down, across = _CHROMA_STEPS[self.sampling]
        return not (self.height % down or self.width % across)

    @property
    def layout(self) -> FrameFormat:
        if self.sampling == "rgb":
            return Floating(self.peak) if self.peak else Packed(self.dtype)
        weights = colour.LUMA_WEIGHTS[self.effective_matrix]
        return Planar(self.depth, _CHROMA_STEPS[self.sampling], weights, self.range == colour.FULL_RANGE)

    @property
    def space(self) -> ColourSpace:
        if self.profile and (described := profile_space(self.profile)):
            return (
                ColourSpace(described.to_xyz, colour.LOG_TRANSFER, peak=self.peak) if self.peak else described
            )
        gamut = GAMUTS.get(self.primaries, GAMUTS[colour.BT709])
        if self.peak:
            return ColourSpace(gamut, colour.LOG_TRANSFER, peak=self.peak)
        if self.transfer in colour.HDR_TRANSFERS:
            nits = self.hdr.nits if self.transfer == colour.PQ else None
            return ColourSpace(gamut, self.transfer, peak=(nits or HLG_NITS) / WHITE_NITS)
        return ColourSpace(gamut)

    def in_srgb(self) -> "Picture":
        if self.space == ColourSpace():
            return replace(self, profile=b"")
        plain = replace(self, profile=b"", peak=0, hdr=StaticHdr(), depth=min(self.depth, 16))
        return replace(plain, primaries=colour.BT709, transfer=colour.SRGB_TRANSFER)

    def with_colour_tags(self) -> "Picture":
        """For video, which has neither profiles nor floats: the tags that say the same, or else sRGB."""
        if not (self.profile or self.peak):
            return self
        tag = next((tag for tag, gamut in GAMUTS.items() if self.space == ColourSpace(gamut)), colour.BT709)
        if tag == colour.BT709:
            return self.in_srgb()
        return replace(self, profile=b"", primaries=tag, transfer=colour.SRGB_TRANSFER)

    def as_rgb(self) -> "Picture":
        depth = 32 if self.peak else 16 if self.depth > 8 else 8
        return replace(
            self,
            sampling="rgb",
            depth=depth,
            matrix=colour.RGB,
            range=colour.FULL_RANGE,
            chroma_location=None,
        )

    def as_yuv(self) -> "Picture":
        """RGB becomes what players handle best: limited-range BT.709 at 4:2:0."""
        if self.sampling != "rgb":
            return self
        primaries, transfer = (
            colour.BT709 if tag == colour.UNSPECIFIED else tag for tag in (self.primaries, self.transfer)
        )
        limited = replace(self, sampling="420", matrix=colour.BT709, range=colour.LIMITED_RANGE)
        return replace(limited, primaries=primaries, transfer=transfer)

    def upright(self) -> "Picture":
        """With the rotation applied to the pixels."""
        turned = replace(self, orientation=Orientation())
        if self.orientation.matrix:
            turned = replace(turned, chroma_location=None, stereo=0)
        if not self.orientation.swaps_sides:
            return turned
        sampling = "444" if self.sampling == "422" else self.sampling
        return replace(
            turned, width=self.height, height=self.width, aspect=1 / self.aspect, sampling=sampling
        )

    def with_square_pixels(self) -> "Picture":
        """Stretched, never squeezed, so that no detail is lost."""
        if self.aspect > 1:
            return replace(self, width=2 * round(self.width * self.aspect / 2), aspect=Fraction(1))
        if self.aspect < 1:
            return replace(self, height=2 * round(self.height / self.aspect / 2), aspect=Fraction(1))
        return self

    def as_image(self) -> "Picture":
        """As it is displayed, for formats that know nothing of rotation and pixel shape."""
        return self.as_rgb().upright().with_square_pixels()


def is_grey(stored: av.VideoFormat) -> bool:
    return len(stored.components) < 3 and not stored.has_palette


def _sampling(stored: av.VideoFormat) -> Sampling:
    if stored.chroma_width(16) == 16:
        return "444"
    return "422" if stored.chroma_height(16) == 16 else "420"
