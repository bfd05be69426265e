"""The video files that can be written, and what each can hold."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class ContainerKind:
    name: str
    muxer: str
    codecs: tuple[str, ...]
    """The video codecs that it holds, the most widely played first."""
    audio_encoder: str
    """For sound that cannot be copied; empty if it holds none."""
    subtitle_encoder: str | None
    shunned_audio: tuple[str, ...] = ()
    """Beginnings of the names of codecs that FFmpeg would write, but players would not read."""
    max_rate: int | None = None

    @property
    def is_quicktime(self) -> bool:
        """These alone have a rotation and a pixel shape that all players follow, whatever the codec."""
        return self.muxer in ("mp4", "mov")


_MP4 = ContainerKind("MP4", "mp4", ("h264", "hevc", "av1", "vp9"), "aac", "mov_text", ("pcm_", "vorbis"))

_TS = ContainerKind(
    "MPEG-TS", "mpegts", ("h264", "hevc"), "aac", None, ("pcm_", "vorbis", "flac", "alac", "wma")
)

CONTAINERS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": ContainerKind(
        "MOV", "mov", ("h264", "hevc", "prores", "dnxhr"), "aac", "mov_text", ("vorbis", "wma")
    ),
    # Matroska's clock counts milliseconds.
    ".mkv": ContainerKind(
        "Matroska",
        "matroska",
        ("h264", "hevc", "ffv1", "av1", "vp9", "prores", "dnxhr", "raw"),
        "aac",
        "subrip",
        max_rate=1000,
    ),
    ".webm": ContainerKind("WebM", "webm", ("vp9", "av1"), "libopus", "webvtt", max_rate=1000),
    ".avi": ContainerKind("AVI", "avi", ("h264", "ffv1"), "ac3", None, ("vorbis", "flac", "opus"), 1000),
    ".ts": _TS,
    ".mts": _TS,
    ".m2ts": _TS,
    ".flv": ContainerKind(
        "FLV", "flv", ("h264",), "aac", None, ("pcm_", "vorbis", "flac", "opus", "ac3"), 1000
    ),
    ".nut": ContainerKind("NUT", "nut", ("raw", "ffv1", "h264", "hevc", "vp9"), "pcm_s24le", None),
    ".y4m": ContainerKind("Y4M", "yuv4mpegpipe", ("raw",), "", None),
}

# In a pipe, nothing is lost by default.
_PIPED_MATROSKA = replace(
    CONTAINERS[".mkv"],
    codecs=tuple(dict.fromkeys(("ffv1", *CONTAINERS[".mkv"].codecs))),
    audio_encoder="pcm_s24le",
)
STREAM_FORMATS = {
    "y4m": CONTAINERS[".y4m"],
    "nut": CONTAINERS[".nut"],
    "matroska": _PIPED_MATROSKA,
    "mkv": _PIPED_MATROSKA,
}
