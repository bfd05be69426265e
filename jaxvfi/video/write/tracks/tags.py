"""Tags and chapters."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from av.container import InputContainer, OutputContainer
from av.stream import Stream

from jaxvfi.video.ratios import fraction
from jaxvfi.video.read.opening import is_cover
from jaxvfi.video.retime.time_map import TimeMap
from jaxvfi.video.write.containers import ContainerKind

# Tags that describe the old encoding, by the beginnings of their names.
_STALE = (
    *("encoder", "major_brand", "minor_version", "compatible_brands", "vendor_id", "alpha_mode", "software"),
    *("duration", "bps", "number_of_", "_statistics_"),
)
# What FFmpeg writes to the tag lists that all players read.
_MOV_TAGS = frozenset(
    {"title", "artist", "album", "date", "comment", "genre", "copyright", "location", "creation_time"}
)
_MP4_TAGS = _MOV_TAGS | {
    *(
        "album_artist",
        "composer",
        "description",
        "synopsis",
        "grouping",
        "lyrics",
        "keywords",
        "track",
        "disc",
    ),
    *("show", "episode_id", "network", "episode_sort", "season_number", "media_type", "hd_video"),
}
_CHAPTER_TICK = Fraction(1, 1000)


def copy_stream_tags(source: Stream, target: Stream, kind: ContainerKind) -> None:
    tags = _copied(source.metadata)
    names = {key.lower(): value for key, value in tags.items()}
    # FFmpeg reads a QuickTime track's title as "name"; many players show only the handler's name.
    if title := names.get("title") or tags.pop("name", None):
        tags = {key: value for key, value in tags.items() if key.lower() != "title"} | {"title": title}
        if kind.is_quicktime and "handler_name" not in tags:
            tags = {key: value for key, value in tags.items() if key != "HANDLER_NAME"} | {
                "handler_name": title
            }
    target.metadata.update(tags)
    target.disposition = source.disposition


def copy_file_tags(source: InputContainer, output: OutputContainer, kind: ContainerKind) -> None:
    tags = _copied(source.metadata)
    output.metadata.update(tags)
    usual = _MP4_TAGS if kind.muxer == "mp4" else _MOV_TAGS
    is_unusual = any(key.lower().removesuffix("-eng") not in usual for key in tags)
    # The list that takes any tag replaces the one that holds cover art.
    if kind.is_quicktime and is_unusual and not (kind.muxer == "mp4" and any(map(is_cover, source.streams))):
        options = output.container_options
        options["movflags"] = options.get("movflags", "") + "+use_metadata_tags"


def timecode_of(source: InputContainer, main: Stream) -> str | None:
    every_tag = (main.metadata, source.metadata, *(stream.metadata for stream in source.streams))
    return next(
        (value for tags in every_tag for key, value in tags.items() if key.lower() == "timecode"), None
    )


def retimed_chapters(source: InputContainer, time_map: TimeMap) -> list[Any]:
    chapters = []
    for chapter in source.chapters():
        tick = fraction(chapter["time_base"])
        if span := time_map.span(chapter["start"] * tick, chapter["end"] * tick):
            start, end = (round(time / _CHAPTER_TICK) for time in span)
            chapters.append(chapter | {"start": start, "end": end, "time_base": _CHAPTER_TICK})
    return chapters


def lasting(tags: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if not key.lower().startswith(_STALE)}


def _copied(tags: Mapping[str, str]) -> dict[str, str]:
    """The timecode is written anew."""
    return {key: value for key, value in lasting(tags).items() if key.lower() != "timecode"}
