"""The video files that can be written, and what each can hold."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ContainerKind:
    name: str
    muxer: str
    codecs: tuple[str, ...]
    """The video codecs that it holds, the most widely played first."""
    audio_encoder: str
    """For sound that cannot be copied."""
    subtitle_encoder: str | None
    shunned_audio: tuple[str, ...] = ()
    """Beginnings of the names of codecs that FFmpeg would write, but players would not read."""
    max_rate: int | None = None

    @property
    def is_quicktime(self) -> bool:
        """These alone have a rotation and a pixel shape that all players follow, whatever the codec."""
        return self.muxer in ("mp4", "mov")


_MP4 = ContainerKind("MP4", "mp4", ("h264", "hevc", "av1", "vp9"), "aac", "mov_text", ("pcm_", "vorbis"))

CONTAINERS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": ContainerKind("MOV", "mov", ("h264", "hevc", "prores"), "aac", "mov_text", ("vorbis", "wma")),
    # Matroska's clock counts milliseconds.
    ".mkv": ContainerKind(
        "Matroska",
        "matroska",
        ("h264", "hevc", "ffv1", "av1", "vp9", "prores"),
        "aac",
        "subrip",
        max_rate=1000,
    ),
    ".webm": ContainerKind("WebM", "webm", ("vp9", "av1"), "libopus", "webvtt", max_rate=1000),
    ".avi": ContainerKind("AVI", "avi", ("h264", "ffv1"), "ac3", None, ("vorbis", "flac", "opus"), 1000),
}
