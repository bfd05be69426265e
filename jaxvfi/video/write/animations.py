"""GIF, WebP and APNG, made from the gathered frames. All of them loop."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
from av.container import OutputContainer
from av.filter import Graph

from jaxvfi.errors import UserError
from jaxvfi.images import read_image
from jaxvfi.video.filtering import FilterChain, add_source, drain
from jaxvfi.video.numbering import Numbering
from jaxvfi.video.read.source import Source
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.write.codecs import Encoding
from jaxvfi.video.write.image_files import ImageKind
from jaxvfi.video.write.image_folders import ImageSink

_TICK = Fraction(1, 100)


class _AnimationSink(ImageSink):
    kind: ImageKind
    max_rate: int
    """Players stretch a delay of a hundredth of a second or less to a tenth."""

    def __init__(self, source: Source, output: Path, timing: Timing, wishes: Encoding) -> None:
        self._check(output, wishes)
        self._settle(source, timing, self.kind, Numbering(output, "", 8, ".png"), 0)
        if self.rate > self.max_rate:
            self.rate = Fraction(self.max_rate)
            self.notes.append(
                f"The rate is {self.rate} frames a second, the most at which a {self.name} plays."
            )

    def finish(self, work: Path, output: Path) -> None:
        self._assemble(work / "result", self._gathered(work))
        (work / "result").replace(output)

    def _check(self, output: Path, wishes: Encoding) -> None:
        if wishes != Encoding(compare=wishes.compare):
            raise UserError(
                f"{output}: --codec, --quality and other encoder settings do not apply to {self.kind.name}"
            )

    @abstractmethod
    def _assemble(self, target: Path, images: Sequence[Path]) -> None: ...


class GifSink(_AnimationSink):
    kind, max_rate = ImageKind("GIF", holds_alpha=True), 50

    def _assemble(self, target: Path, images: Sequence[Path]) -> None:
        write_gif(target, images, self.rate)


class WebpSink(_AnimationSink):
    kind, max_rate = ImageKind("WebP", holds_alpha=True), 90

    def _check(self, output: Path, wishes: Encoding) -> None:
        """A quality of 0 is lossless here too."""
        self._options = {"lossless": "1"} if wishes.quality == 0 else {"quality": "90"}
        super()._check(output, replace(wishes, quality=wishes.quality or None))

    def _assemble(self, target: Path, images: Sequence[Path]) -> None:
        with av.open(str(target.absolute()), "w", "webp", container_options={"loop": "0"}) as output:
            _encode(output, "libwebp_anim", "bgra", self._options, images, self.rate)


class ApngSink(_AnimationSink):
    kind, max_rate = ImageKind("APNG", holds_alpha=True), 90

    def _assemble(self, target: Path, images: Sequence[Path]) -> None:
        with av.open(str(target.absolute()), "w", "apng", container_options={"plays": "0"}) as output:
            _encode(
                output, "apng", "rgba" if self.panel.alpha else "rgb24", {"pred": "paeth"}, images, self.rate
            )


ANIMATION_SINKS: dict[str, type[ImageSink]] = {".gif": GifSink, ".webp": WebpSink, ".apng": ApngSink}


def _encode(
    output: OutputContainer,
    encoder: str,
    pixel_format: str,
    options: dict[str, str],
    images: Sequence[Path],
    rate: Fraction,
) -> None:
    first = next(_frames(images))
    stream: Any = output.add_stream(
        encoder, rate, options, width=first.width, height=first.height, pix_fmt=pixel_format
    )
    for frame in _frames(images):
        frame.time_base, frame.duration = 1 / rate, 1
        output.mux(stream.encode(frame))
    output.mux(stream.encode(None))


def write_gif(target: Path, images: Sequence[Path], rate: Fraction) -> None:
    """With one palette for all its frames, so that still areas do not flicker."""
    first = next(_frames(images))
    counter = FilterChain(first, ["palettegen"])
    for frame in _frames(images):
        list(counter.feed(frame))
    palette = next(counter.feed(None))

    with av.open(str(target.absolute()), "w", "gif") as output:
        stream = output.add_stream(
            "gif", width=first.width, height=first.height, pix_fmt="pal8", time_base=_TICK
        )
        for index, frame in enumerate(_paletted(_frames(images), first, palette)):
            frame.pts, frame.time_base = round(index / rate / _TICK), _TICK
            for packet in stream.encode(frame):
                packet.duration = round((index + 1) / rate / _TICK) - frame.pts
                output.mux(packet)


def _frames(images: Sequence[Path]) -> Iterator[av.VideoFrame]:
    for index, path in enumerate(images):
        image = read_image(path, keep_depth_and_alpha=True)
        order = cv2.COLOR_RGBA2BGRA if image.shape[2] == 4 else cv2.COLOR_RGB2BGRA
        frame = av.VideoFrame.from_ndarray(cv2.cvtColor(image, order), "bgra")  # type: ignore[arg-type]
        frame.pts, frame.time_base = index, _TICK
        yield frame


def _paletted(
    frames: Iterator[av.VideoFrame], template: av.VideoFrame, palette: av.VideoFrame
) -> Iterator[av.VideoFrame]:
    graph = Graph()
    pictures, colours = add_source(graph, template), add_source(graph, palette)
    # An ordered dither stays put from frame to frame.
    mapper = graph.add("paletteuse", "dither=bayer:bayer_scale=5")
    pictures.link_to(mapper, 0, 0)
    colours.link_to(mapper, 0, 1)
    mapper.link_to(graph.add("buffersink"))
    graph.configure()
    colours.push(palette)
    colours.push(None)
    for frame in frames:
        pictures.push(frame)
        yield from drain(graph)
    pictures.push(None)
    yield from drain(graph)
