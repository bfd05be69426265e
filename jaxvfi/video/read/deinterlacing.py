"""Interlaced frames to whole ones. The rows of each field stay as they are, so film can be woven again."""

import itertools
from collections import deque
from collections.abc import Iterator

import av

from jaxvfi.video.filtering import FilterChain


def deinterlace(
    frames: Iterator[av.VideoFrame], each_field: bool, field_order: str | None
) -> Iterator[tuple[av.VideoFrame, int | None]]:
    """Each frame, and the first row of the field that it was made from, if it stands for one field."""
    for frame in frames:
        if frame.interlaced_frame or field_order:
            break
        yield frame, None
    else:
        return
    rest, mode = itertools.chain([frame], frames), "send_field" if each_field else "send_frame"
    flagging = [f"setfield={field_order}"] if field_order else []
    for _, run in itertools.groupby(rest, lambda frame: (frame.width, frame.height, frame.format.name)):
        first = next(run)
        chain = FilterChain(first, [*flagging, f"bwdif=mode={mode}:deint=interlaced"])
        # PyAV does not tell which field comes first, but a filter does.
        if_top_first = FilterChain(first, [*flagging, "select=eq(interlace_type,TOPFIRST)"])
        fields: deque[int | None] = deque()
        for woven in itertools.chain([first], run, [None]):
            if woven and each_field and (woven.interlaced_frame or field_order):
                fields += (0, 1) if list(if_top_first.feed(woven)) else (1, 0)
            elif woven:
                fields.append(None)
            for whole in chain.feed(woven):
                yield whole, fields.popleft() if fields else None
