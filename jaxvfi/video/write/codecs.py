"""The codecs that have settings of their own here, any other encoder, and what the user asks of them."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import av

from jaxvfi.errors import UserError, suggestion

PRESETS = ("ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow")

# The chroma sampling and the depth that each takes.
PROFILES = {
    "prores": dict.fromkeys(("proxy", "lt", "standard", "hq"), ("422", 10))
    | dict.fromkeys(("4444", "4444xq"), ("444", 10)),
    "dnxhr": dict.fromkeys(("lb", "sq", "hq"), ("422", 8)) | {"hqx": ("422", 10), "444": ("444", 10)},
}


@dataclass(frozen=True)
class Codec:
    name: str
    encoder: str
    crf: int | None = None
    """The default; None where the codec has no such scale."""
    max_crf: int = 0
    holds_alpha: bool = False
    max_rate: int | None = None
    is_mpeg: bool = False
    """H.264 and HEVC state the pixel shape, take a preset, and cannot halve the chroma of an odd side."""

    @property
    def own_options(self) -> set[str]:
        return {option.name for option in av.CodecContext.create(self.encoder, "w").supported_options.private}

    @property
    def quality_option(self) -> str | None:
        """For an encoder that is not one of `CODECS`."""
        if self.encoder.endswith("_qsv"):
            return "global_quality"
        return next((name for name in ("crf", "cq", "qp") if name in self.own_options), None)


CODECS = {
    codec.name: codec
    for codec in (
        Codec("h264", "libx264", 16, 51, is_mpeg=True),
        Codec("hevc", "libx265", 12, 51, is_mpeg=True),
        Codec("vp9", "libvpx-vp9", 12, 63, holds_alpha=True),
        Codec("av1", "libsvtav1", 12, 63, max_rate=240),
        Codec("prores", "prores_ks", holds_alpha=True),
        Codec("dnxhr", "dnxhd"),
        Codec("ffv1", "ffv1", holds_alpha=True),
        Codec("raw", "rawvideo", holds_alpha=True),
    )
}
_ALIASES = {codec.encoder: name for name, codec in CODECS.items()} | {"h265": "hevc"}


@dataclass(frozen=True)
class Encoding:
    """The user's wishes; None leaves the choice open."""

    codec: str | None = None
    quality: int | None = None
    preset: str | None = None
    compare: bool = False
    bitrate: int | None = None
    profile: str | None = None
    encoder_option: tuple[tuple[str, str], ...] = ()
    format: str | None = None

    @classmethod
    def parse(
        cls,
        bitrate: str | float | None,
        profile: str | None,
        options: Mapping[str, Any] | Iterable[str] | None,
        **rest: Any,
    ) -> "Encoding":
        if not isinstance(options, Mapping):
            texts = [options] if isinstance(options, str) else list(options or ())
            if wrong := [text for text in texts if "=" not in text.lstrip("=")]:
                raise UserError(f"--encoder-option takes KEY=VALUE, not '{wrong[0]}'.")
            options = dict(text.split("=", 1) for text in texts)
        pairs = {str(key): str(value) for key, value in options.items()}
        if bitrate is not None and rest["quality"] is not None:
            raise UserError("Give --quality or --bitrate, not both.")
        profile = pairs.pop("profile", profile)
        return cls(
            bitrate=_bits(bitrate), profile=profile, encoder_option=tuple(sorted(pairs.items())), **rest
        )

    def check(self, codec: Codec) -> None:
        name, is_known = codec.name, codec.name in CODECS
        has_scale = codec.crf is not None if is_known else codec.quality_option is not None
        if self.quality is not None and not has_scale and (self.quality or name != "ffv1"):
            raise UserError(
                f"--quality does not apply to {name}; "
                + ("choose another --codec." if is_known else "use --bitrate.")
            )
        if self.quality is not None and is_known and not 0 <= self.quality <= codec.max_crf:
            raise UserError(f"--quality must be from 0 to {codec.max_crf} for {name}, not {self.quality}.")
        if self.bitrate and is_known and not has_scale:
            raise UserError(f"--bitrate does not apply to {name}.")
        if self.preset is not None and not (codec.is_mpeg if is_known else "preset" in codec.own_options):
            raise UserError(f"--preset does not apply to {name}.")
        if is_known and self.preset not in (None, *PRESETS):
            raise UserError(f"Unknown preset '{self.preset}'. {suggestion(str(self.preset), PRESETS)}")

    def profile_of(self, codec: Codec) -> str | None:
        """For ProRes and DNxHR: its name in `PROFILES`, from that, FFmpeg's name or FFmpeg's number."""
        if self.profile is None or codec.name not in PROFILES:
            return None
        names = list(PROFILES[codec.name])
        numbered = {str(number): name for number, name in enumerate(names, codec.name == "dnxhr")}
        profile = self.profile.lower().removeprefix("dnxhr_")
        if (profile := (numbered | {"422": "standard"}).get(profile, profile)) not in names:
            raise UserError(f"{codec.name} has no profile '{self.profile}'. {suggestion(profile, names)}")
        return profile


def find_codec(name: str) -> Codec:
    name = _ALIASES.get(name.lower(), name.lower())
    if name in CODECS:
        return CODECS[name]
    if not _is_video_encoder(name):
        others = [other for other in av.codecs_available if _is_video_encoder(other)]
        raise UserError(f"Unknown codec '{name}'. {suggestion(name, {*CODECS, *others})}")
    codec = av.Codec(name, "w")
    has_alpha = any(part.is_alpha for stored in codec.video_formats or () for part in stored.components)
    is_mpeg = codec.canonical_name in ("h264", "hevc")
    # Hardware encoders take frames with alpha, and ignore it.
    return Codec(
        name, codec.name, holds_alpha=has_alpha and not is_mpeg and codec.intra_only, is_mpeg=is_mpeg
    )


def _is_video_encoder(name: str) -> bool:
    with suppress(ValueError):
        return av.Codec(name, "w").type == "video"
    return False


def _bits(bitrate: str | float | None) -> int | None:
    if bitrate is None:
        return None
    match = re.fullmatch(r"(\d+(?:\.\d*)?) ?([kmg]?)(?:b|bps|b/s|bit/s)?", str(bitrate).lower())
    bits = round(float(match[1]) * 1000 ** " kmg".index(match[2] or " ")) if match else 0
    if not 1000 <= bits <= 2 * 10**9:
        raise UserError(f"--bitrate must be from 1k to 2G bits a second, such as 20M, not '{bitrate}'.")
    return bits
