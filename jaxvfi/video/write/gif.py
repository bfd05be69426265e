"""Writing a GIF with one palette for all its frames, so that still areas do not flicker."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
from av.filter import Graph

from jaxvfi.images import read_image
from jaxvfi.video.filtering import FilterChain, add_source, drain
from jaxvfi.video.read.source import Source
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.write.encoding import Encoding
from jaxvfi.video.write.folders import FolderSink, frame_paths
from jaxvfi.video.write.image_files import ImageKind

MAX_GIF_RATE = Fraction(50)
"""Players stretch a delay of less than two hundredths of a second to ten."""

_TICK = Fraction(1, 100)


class GifSink(FolderSink):
    name = "GIF"
    kind = ImageKind("GIF", holds_alpha=True)

    def __init__(self, source: Source, output: Path, timing: Timing, wishes: Encoding) -> None:
        super().__init__(source, output, timing, wishes)
        if self.rate > MAX_GIF_RATE:
            self.rate = MAX_GIF_RATE
            self.notes.append(f"The rate is {MAX_GIF_RATE} frames a second, the most at which a GIF plays.")

    def finish(self, work: Path, output: Path) -> None:
        write_gif(work / "result", frame_paths(work), self.rate)
        (work / "result").replace(output)


def write_gif(target: Path, images: Sequence[Path], rate: Fraction) -> None:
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
