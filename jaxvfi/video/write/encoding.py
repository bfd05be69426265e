"""Choosing a video encoder, and the pixel format nearest to the source's that it takes."""

import os
from dataclasses import dataclass, replace
from fractions import Fraction

import av
import cv2
from av.codec.context import Flags, ThreadType

from jaxvfi.errors import UserError, suggestion
from jaxvfi.video.messages import ffmpeg_messages
from jaxvfi.video.pixels.picture import Picture
from jaxvfi.video.write.containers import ContainerKind

PRESETS = ("ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow")
_DEFAULT_PRESET = "veryfast"
_MAX_THREADS = 8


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


CODECS = {
    codec.name: codec
    for codec in (
        Codec("h264", "libx264", 16, 51, is_mpeg=True),
        Codec("hevc", "libx265", 16, 51, is_mpeg=True),
        Codec("vp9", "libvpx-vp9", 18, 63, holds_alpha=True),
        Codec("av1", "libsvtav1", 20, 63, max_rate=240),
        Codec("prores", "prores_ks", holds_alpha=True),
        Codec("ffv1", "ffv1", holds_alpha=True),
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


@dataclass(frozen=True)
class VideoEncoder:
    codec: Codec
    container: ContainerKind
    panel: Picture
    """What each frame is converted to. A comparison has two side by side."""
    rate: Fraction
    wishes: Encoding

    @property
    def picture(self) -> Picture:
        return replace(self.panel, width=self.panel.width * (1 + self.wishes.compare))

    def open(self) -> av.VideoCodecContext:
        context: av.VideoCodecContext = av.CodecContext.create(self.codec.encoder, "w")  # type: ignore[assignment]
        if self.container.muxer != "avi":
            context.flags |= Flags.global_header
        self.configure(context)
        context.open()
        return context

    def trial(self) -> list[av.Packet]:
        """One plain frame, encoded."""
        context, frame = (
            self.open(),
            av.VideoFrame(self.picture.width, self.picture.height, self.picture.pixel_format),
        )
        for plane in frame.planes:
            plane.update(b"\1" * plane.buffer_size)
        frame.pts = 0
        return context.encode(frame) + context.encode(None)

    def configure(self, context: av.VideoCodecContext) -> None:
        os.environ.setdefault("SVT_LOG", "0")
        picture = self.picture
        context.width, context.height = picture.width, picture.height
        context.pix_fmt = _encoder_format(picture)
        context.framerate, context.time_base = self.rate, 1 / self.rate
        context.sample_aspect_ratio = picture.aspect
        context.colorspace, context.color_range = picture.matrix, picture.range
        context.color_primaries, context.color_trc = picture.primaries, picture.transfer
        context.bit_rate = 0
        context.thread_type, context.thread_count = ThreadType.AUTO, min(_MAX_THREADS, cv2.getNumberOfCPUs())
        location = {"chroma_sample_location": picture.chroma_location} if picture.chroma_location else {}
        context.options = {"field_order": "progressive"} | location | self._options()
        if self.codec.name == "hevc" and self.container.is_quicktime:
            context.codec_tag = "hvc1"  # Apple's players take no other.

    def _options(self) -> dict[str, str]:
        quality = self.codec.crf if self.wishes.quality is None else self.wishes.quality
        lossless, hdr = quality == 0, self.picture.hdr
        preset = {"crf": str(quality), "preset": self.wishes.preset or _DEFAULT_PRESET}
        match self.codec.name:
            case "h264":
                # AVI has no timestamps with which to reorder frames.
                parameters = ["bframes=0"] * (self.container.muxer == "avi") + ["qp=0"] * lossless
                parameters += hdr.parameters("mastering-display", "cll")
                parameters += [f"frame-packing={self.picture.stereo + 2}"] * (self.picture.stereo in (1, 2))
                # Without the second, x264's AVX-512 code reads unset memory, and runs differ.
                return preset | {"x264-params": ":".join(["stitchable=1", "cpu-independent=1", *parameters])}
            case "hevc":
                parameters = ["log-level=none", "open-gop=0", "info=0", f"lossless={lossless:d}"]
                if self.wishes.preset is None:
                    # Each frame that x265 holds costs several times its own size.
                    parameters += ["rc-lookahead=4", "bframes=3", "frame-threads=1"]
                parameters += hdr.parameters("master-display", "max-cll")
                return preset | {"x265-params": ":".join(parameters)}
            case "vp9":
                return {"crf": str(quality), "lossless": f"{lossless:d}", "cpu-used": "5", "row-mt": "1"}
            case "av1":
                parameters = hdr.parameters("mastering-display", "content-light", in_code_units=False)
                return {"crf": str(quality or 1), "preset": "9", "svtav1-params": ":".join(parameters)}
            case "prores":
                return {"profile": "hq" if self.picture.sampling == "422" else "4444", "vendor": "apl0"}
        return {"g": "1"}


def choose_encoder(
    container: ContainerKind, picture: Picture, rate: Fraction, wishes: Encoding, source_codec: str | None
) -> VideoEncoder:
    """The most widely played codec that keeps the alpha and the depth, and that really opens."""
    codecs = [CODECS[name] for name in _candidates(container, picture, wishes, source_codec)]
    encoders = [
        VideoEncoder(codec, container, _panel(codec, container, picture, wishes.compare), rate, wishes)
        for codec in codecs
        if codec.encoder in av.codecs_available
    ]
    encoders.sort(key=lambda encoder: (not encoder.panel.alpha, encoder.panel.depth < picture.depth))
    failures = []
    for encoder in encoders:
        _check_wishes(encoder.codec, wishes)
        if reason := _reason_to_fail(encoder):
            failures.append(f"{encoder.codec.name}: {reason}")
        else:
            return encoder
    raise UserError(f"Frames of {picture.width}x{picture.height} cannot be encoded. {'; '.join(failures)}")


def _reason_to_fail(encoder: VideoEncoder) -> str | None:
    if encoder.codec.max_rate and encoder.rate > encoder.codec.max_rate:
        return f"its encoder takes at most {encoder.codec.max_rate} frames a second"
    with ffmpeg_messages() as messages:
        try:
            context = encoder.open()
        except av.FFmpegError as error:
            reasons = [text.strip() for level, _, text in messages if level <= av.logging.ERROR]
            return " ".join(dict.fromkeys(reasons)) or error.strerror
    context.encode(None)
    return None


def _candidates(
    container: ContainerKind, picture: Picture, wishes: Encoding, source: str | None
) -> list[str]:
    if wishes.codec:
        name = _ALIASES.get(wishes.codec.lower(), wishes.codec.lower())
        if name not in CODECS:
            raise UserError(f"Unknown codec '{wishes.codec}'. {suggestion(name, CODECS)}")
        if name not in container.codecs:
            raise UserError(
                f"{container.name} cannot hold {name}. Choose from: {', '.join(container.codecs)}."
            )
        return [name]
    # An editing or archive master stays one, unless the options are those of another codec.
    is_master = source in ("prores", "ffv1") and wishes.quality is None and wishes.preset is None
    if source and is_master and source in container.codecs:
        return [source]
    # Few players decode H.264 of more than 8 bits.
    return sorted(container.codecs, key=lambda name: name == "h264" and picture.depth > 8)


def _check_wishes(codec: Codec, wishes: Encoding) -> None:
    if wishes.quality is not None and codec.crf is None and (wishes.quality or codec.name != "ffv1"):
        raise UserError(f"--quality does not apply to {codec.name}; choose another --codec.")
    if wishes.quality is not None and not 0 <= wishes.quality <= codec.max_crf:
        raise UserError(
            f"--quality must be from 0 to {codec.max_crf} for {codec.name}, not {wishes.quality}."
        )
    if wishes.preset is not None and not codec.is_mpeg:
        raise UserError(f"--preset does not apply to {codec.name}.")
    if wishes.preset not in (None, *PRESETS):
        raise UserError(f"Unknown preset '{wishes.preset}'. {suggestion(str(wishes.preset), PRESETS)}")


def _panel(codec: Codec, container: ContainerKind, picture: Picture, compare: bool) -> Picture:
    picture = picture.with_colour_tags()
    if compare:
        picture = replace(picture, stereo=0)
    if compare or not container.is_quicktime:
        picture = picture.upright()
    if not (container.is_quicktime or codec.is_mpeg):
        picture = picture.with_square_pixels()
    picture = replace(picture, alpha=picture.alpha and codec.holds_alpha and container.muxer != "mp4")
    if picture.sampling == "rgb" and codec.name == "ffv1":
        return picture
    if picture.sampling == "rgb":
        picture = replace(picture.as_yuv(), sampling="444" if codec.name == "prores" else "420")
    if codec.name == "vp9" and picture.alpha:
        picture = replace(picture, sampling="420")
    if (codec.is_mpeg or compare) and not picture.has_whole_chroma:
        picture = replace(picture, sampling="444")
    return _nearest_supported(codec, picture)


def _nearest_supported(codec: Codec, picture: Picture) -> Picture:
    if codec.encoder not in av.codecs_available:
        return picture
    supported = {stored.name for stored in av.Codec(codec.encoder, "w").video_formats or ()}
    options = [
        replace(picture, sampling=sampling, depth=depth)
        for depth in (picture.depth, 10, 8)
        for sampling in (picture.sampling, "422", "444", "420")
    ]
    return next(option for option in options if option.pixel_format in supported)


def _encoder_format(picture: Picture) -> str:
    return {"rgb24": "bgr0", "rgba": "bgra"}.get(picture.pixel_format, picture.pixel_format)
