"""FFmpeg's own messages, which PyAV discards by default."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import av

_LOCK = threading.RLock()


@contextmanager
def ffmpeg_messages() -> Iterator[list[tuple[int, str, str]]]:
    """The level, source and text of each. Keep it brief: FFmpeg's threads then wait for the interpreter."""
    with _LOCK, av.logging.Capture(local=False) as messages:
        level, skips = av.logging.get_level(), av.logging.get_skip_repeated()
        av.logging.set_level(av.logging.VERBOSE)
        av.logging.set_libav_level(av.logging.VERBOSE)
        av.logging.set_skip_repeated(False)
        try:
            yield messages
        finally:
            av.logging.set_level(level)
            av.logging.set_libav_level(av.logging.INFO)
            av.logging.set_skip_repeated(skips)
