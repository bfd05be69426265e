"""A video encoder with its settings."""

import os
from collections.abc import Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import av
import cv2
from av.codec.context import Flags, ThreadType

from jaxvfi.inference.formats import Frame
from jaxvfi.video.pixels.conversion import to_av
from jaxvfi.video.pixels.picture import Picture
from jaxvfi.video.write.codecs import CODECS, Codec, Encoding
from jaxvfi.video.write.containers import ContainerKind

_DEFAULT_PRESET = "veryfast"
_MAX_THREADS = 8
_BITS_PER_PIXEL, _LEAST_BITRATE = 0.3, 2_000_000
"""For encoders without settings here, whose own default is often 200 kbit/s at any size."""
_CONSTANT_QUALITY = 18


@dataclass(frozen=True)
class VideoEncoder:
    codec: Codec
    container: ContainerKind
    panel: Picture
    """What each frame is converted to. A comparison has two side by side."""
    pixel_format: str
    """As the encoder takes it: the panel's, or the same samples in another order."""
    rate: Fraction
    wishes: Encoding

    @property
    def picture(self) -> Picture:
        return replace(self.panel, width=self.panel.width * (1 + self.wishes.compare))

    def open(self) -> av.VideoCodecContext:
        context: av.VideoCodecContext = av.CodecContext.create(self.codec.encoder, "w")  # type: ignore[assignment]
        if self.container.muxer not in ("avi", "mpegts"):
            context.flags |= Flags.global_header
        self.configure(context)
        context.open()
        return context

    def encode(self, frames: Iterable[Frame]) -> Generator[av.Packet, None, None]:
        """The packets in decoding order, each with its frame's number as `pts`."""
        context, picture = self.open(), self.picture
        try:
            for pts, frame in enumerate(frames):
                ready = to_av(frame, picture)
                ready.pts = pts
                yield from context.encode(ready)
        except BaseException:
            # x265 can wait for ever if it is closed while it still has frames to look at.
            with suppress(av.FFmpegError):
                context.encode(None)
            raise
        yield from context.encode(None)

    def trial(self) -> list[av.Packet]:
        """One plain frame, encoded."""
        context, picture = self.open(), self.picture
        frame = av.VideoFrame(picture.width, picture.height, picture.pixel_format)
        for plane in frame.planes:
            plane.update(b"\1" * plane.buffer_size)
        frame.pts = 0
        frame.colorspace, frame.color_range = picture.matrix, picture.range
        frame.color_primaries, frame.color_trc = picture.primaries, picture.transfer
        return context.encode(frame) + context.encode(None)

    def configure(self, context: av.VideoCodecContext) -> None:
        os.environ.setdefault("SVT_LOG", "0")
        picture = self.picture
        context.width, context.height, context.pix_fmt = picture.width, picture.height, self.pixel_format
        context.framerate, context.time_base = self.rate, 1 / self.rate
        context.sample_aspect_ratio = picture.aspect
        context.colorspace, context.color_range = picture.matrix, picture.range
        context.color_primaries, context.color_trc = picture.primaries, picture.transfer
        context.bit_rate = self.wishes.bitrate or 0
        context.thread_type, context.thread_count = ThreadType.AUTO, min(_MAX_THREADS, cv2.getNumberOfCPUs())
        options = {"field_order": "progressive"} | (
            self._options() if self.codec.name in CODECS else self._plain_options()
        )
        if picture.chroma_location:
            options["chroma_sample_location"] = picture.chroma_location
        if self.wishes.profile:
            options.setdefault("profile", self.wishes.profile)
        given = dict(self.wishes.encoder_option)
        if self.wishes.bitrate or given.keys() & {"b", "qp"}:
            options.pop("crf", None)
        for key, value in given.items():
            options[key] = (
                f"{options[key]}:{value}" if key.endswith("-params") and options.get(key) else value
            )
        context.options = options
        if self.container.is_quicktime and av.Codec(self.codec.encoder, "w").canonical_name == "hevc":
            context.codec_tag = "hvc1"  # Apple's players take no other.

    def _plain_options(self) -> dict[str, str]:
        wishes, scale = self.wishes, self.codec.quality_option
        options = {"preset": wishes.preset} if wishes.preset else {}
        if wishes.bitrate or dict(wishes.encoder_option).keys() & {"b", "crf", "cq", "qp", "global_quality"}:
            return options
        if scale and (wishes.quality is not None or self.codec.is_mpeg):
            return options | {scale: str(_CONSTANT_QUALITY if wishes.quality is None else wishes.quality)}
        bits = _BITS_PER_PIXEL * self.picture.width * self.picture.height * self.rate
        bits *= 4 if av.Codec(self.codec.encoder, "w").intra_only else 1
        return options | {"b": str(min(2 * 10**9, max(_LEAST_BITRATE, round(bits))))}

    def _options(self) -> dict[str, str]:
        quality = self.codec.crf if self.wishes.quality is None else self.wishes.quality
        picture, profile = self.picture, self.wishes.profile_of(self.codec)
        lossless, hdr = quality == 0, picture.hdr
        preset = {"crf": str(quality), "preset": self.wishes.preset or _DEFAULT_PRESET}
        # Left to themselves, the encoders take grain for noise and smooth it away, most of all in B-frames.
        keeps_grain = not lossless and self.wishes.bitrate is None
        tune = {"tune": "grain"} if keeps_grain else {}
        shuns_b_frames = keeps_grain and self.wishes.preset is None
        match self.codec.name:
            case "h264":
                # Without the second, x264's AVX-512 code reads unset memory, and runs differ.
                parameters = ["stitchable=1", "cpu-independent=1"] + ["qp=0"] * lossless
                # AVI has no timestamps with which to reorder frames.
                parameters += ["bframes=0"] * (self.container.muxer == "avi")
                parameters += hdr.parameters("mastering-display", "cll")
                parameters += [f"frame-packing={picture.stereo + 2}"] * (picture.stereo in (1, 2))
                tune |= {"bf": "0"} if shuns_b_frames else {}
                return preset | tune | {"x264-params": ":".join(parameters)}
            case "hevc":
                parameters = ["log-level=none", "open-gop=0", "info=0", f"lossless={lossless:d}"]
                if self.wishes.preset is None:
                    # Each frame that x265 holds costs several times its own size.
                    parameters += [
                        "rc-lookahead=4",
                        f"bframes={0 if shuns_b_frames else 3}",
                        "frame-threads=1",
                    ]
                parameters += hdr.parameters("master-display", "max-cll")
                return preset | tune | {"x265-params": ":".join(parameters)}
            case "vp9":
                return {"crf": str(quality), "lossless": f"{lossless:d}", "cpu-used": "5", "row-mt": "1"}
            case "av1":
                parameters = hdr.parameters("mastering-display", "content-light", in_code_units=False)
                parameters += ["enable-tf=0", "tune=0"] * keeps_grain
                return {"crf": str(quality or 1), "preset": "9", "svtav1-params": ":".join(parameters)}
            case "prores":
                return {
                    "profile": profile or ("hq" if picture.sampling == "422" else "4444"),
                    "vendor": "apl0",
                }
            case "dnxhr":
                usual = "444" if picture.sampling == "444" else "hqx" if picture.depth > 8 else "hq"
                return {"profile": f"dnxhr_{profile or usual}"}
        return {"g": "1"}
