"""FFmpeg's filters as iterators. Their arguments are numbers and fixed words, never a user's text."""

from collections.abc import Iterable, Iterator
from typing import Any

import av
from av.filter import Graph
from av.filter.context import FilterContext

from jaxvfi.video.ratios import fraction


class FilterChain:
    """Filters in a row, written `name=arguments`, for frames like `template`."""

    def __init__(self, template: av.VideoFrame | av.AudioFrame, filters: Iterable[str]) -> None:
        self._graph = Graph()
        nodes = [add_source(self._graph, template)]
        nodes += [self._graph.add(*text.split("=", 1)) for text in filters]
        nodes.append(self._graph.add("buffersink" if isinstance(template, av.VideoFrame) else "abuffersink"))
        self._graph.link_nodes(*nodes).configure()

    def feed(self, frame: av.VideoFrame | av.AudioFrame | None) -> Iterator[Any]:
        """The frames that are ready after this one. None ends the stream."""
        self._graph.push(frame)
        return drain(self._graph)


def add_source(graph: Graph, frame: av.VideoFrame | av.AudioFrame) -> FilterContext:
    if isinstance(frame, av.AudioFrame):
        return graph.add_abuffer(
            sample_rate=frame.sample_rate,
            format=frame.format.name,
            layout=frame.layout.name,
            time_base=fraction(frame.time_base),
        )
    return graph.add(
        "buffer",
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:pixel_aspect=1"
        f":time_base={fraction(frame.time_base)}:colorspace={frame.colorspace}:range={frame.color_range}",
    )


def drain(graph: Graph) -> Iterator[Any]:
    while True:
        try:
            yield graph.pull()
        except (av.BlockingIOError, av.EOFError):
            return
