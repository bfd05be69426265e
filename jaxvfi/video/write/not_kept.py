"""Whatever of the input did not reach the output, found by comparing the two."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from jaxvfi.errors import UserError
from jaxvfi.video.pixels import colour
from jaxvfi.video.pixels.icc import profile_space
from jaxvfi.video.pixels.picture import Picture
from jaxvfi.video.read.header import ICC_PROFILE, Header, extras
from jaxvfi.video.read.opening import LENIENT_TAGS, is_cover
from jaxvfi.video.read.source import Source
from jaxvfi.video.retime.time_map import TimeMap
from jaxvfi.video.write.tracks.carrying import describe, is_written_anew
from jaxvfi.video.write.tracks.tags import lasting, retimed_chapters

_COLOUR_TAGS = {
    "matrix": "colour matrix",
    "range": "colour range",
    "primaries": "colour primaries",
    "transfer": "transfer curve",
    "chroma_location": "chroma location",
}
_UNSET = (None, 0, colour.UNSPECIFIED)
# Muxers write these as they see fit, or hold them in another form.
_INCIDENTAL_TAGS = frozenset({"handler_name", "stereo_mode", "filename", "mimetype", "variant_bitrate"})


def picture_losses(source: Source, target: Picture, holder: str) -> list[str]:
    """What was given up in fitting the frames to the format."""
    picture = source.picture
    is_profile_read = profile_space(picture.profile) is not None
    notes = {
        f"Left out: alpha, which {holder} cannot hold; the picture is laid over black.": picture.alpha
        > target.alpha,
        f"The depth falls from {picture.depth} to {target.depth} bits for {holder}.": target.depth
        < picture.depth,
        f"The chroma falls from {':'.join(picture.sampling)} to {':'.join(target.sampling)} for {holder}.": (
            target.sampling < picture.sampling != "rgb"
        ),
        f"Stretched to square pixels, {target.width}x{target.height}, for {holder}.": picture.aspect
        != 1
        == target.aspect,
        f"Left out: {ICC_PROFILE}.": ICC_PROFILE in source.extras and not (target.profile or is_profile_read),
    }
    if holder == "PGM":
        notes["Left out, since PGM cannot hold it: colour."] = True
    if picture.space != target.space and not target.peak:
        if picture.transfer in colour.HDR_TRANSFERS:
            notes[f"The HDR picture is tone-mapped to sRGB for {holder}."] = True
        else:
            clipped = ", and values above 1 are clipped" * (picture.peak > 1)
            notes[f"The colours are converted to sRGB for {holder}{clipped}."] = True
    return [note for note, applies in notes.items() if applies]


def image_losses(source: Source, holder: str) -> list[str]:
    """Images hold the picture and nothing else."""
    lost = sorted(source.extras - {ICC_PROFILE})
    if source.recording:
        with source.recording.open() as container:
            main = container.streams[source.recording.main]
            others = (one for one in container.streams if one.index != main.index)
            lost += [describe(stream) for stream in others if not is_written_anew(stream, container)]
            lost += ["the chapters"] * bool(container.chapters())
            lost += _lost_tags({**container.metadata, **main.metadata}, {}, set())
    return [f"Left out, since {holder} cannot hold it: {what}." for what in lost]


def file_losses(
    source: Source,
    written: Path | BinaryIO,
    encoded: Picture,
    time_map: TimeMap,
    carried: Mapping[int, bool],
    holder: str,
) -> list[str]:
    """`carried` has the source's tracks that were handed to the muxer, and whether each had any packet."""
    file = str(written.absolute()) if isinstance(written, Path) else written
    with av.open(file, "r", **LENIENT_TAGS) as output:
        video = next((stream for stream in output.streams.video if not is_cover(stream)), None)
        if video is None or video.codec_context is None:
            raise UserError(f"{holder} cannot be read back, so it is not written; choose another container.")
        header = Header.of(output, video.index)
        lost = _container_losses(source, output, video, time_map, carried) if source.recording else []
        video.thread_count = 1
        if (frame := next(output.decode(video), None)) is not None:
            found = replace(Picture.of(frame), chroma_location=header.chroma_location)
            lost += sorted(source.extras - extras(frame, header) - {ICC_PROFILE})
            lost += [
                f"the tag of the {words}"
                for name, words in _COLOUR_TAGS.items()
                if _is_lost_colour_tag(name, source.picture, encoded, found)
            ]
    return [f"Left out, since {holder} does not hold it: {what}." for what in lost]


def _is_lost_colour_tag(name: str, source: Picture, encoded: Picture, found: Picture) -> bool:
    wanted, held = getattr(encoded, name), getattr(found, name)
    if name == "range":
        return (wanted == colour.FULL_RANGE) != (held == colour.FULL_RANGE)
    if name == "chroma_location":
        return encoded.sampling == "420" and (wanted or held) != held and (held or "left") != wanted
    return getattr(source, name) not in _UNSET and wanted not in _UNSET and held != wanted


def _container_losses(
    source: Source, output: InputContainer, video: Stream, time_map: TimeMap, carried: Mapping[int, bool]
) -> list[str]:
    assert source.recording
    every_tag = [output.metadata, *(stream.metadata for stream in output.streams)]
    values = {value for tags in every_tag for value in tags.values()}
    timecode = {key: value for tags in every_tag for key, value in tags.items() if key.lower() == "timecode"}
    with source.recording.open() as container:
        lost = _lost_tags(container.metadata, output.metadata | timecode, values)
        if len(output.chapters()) < len(retimed_chapters(container, time_map)):
            lost.append("the chapters")
        pairs = [(container.streams[source.recording.main], video)]
        for kind in sorted({_kind(container.streams[index]) for index in carried}):
            given = [container.streams[index] for index in carried if _kind(container.streams[index]) == kind]
            held = [stream for stream in output.streams if _kind(stream) == kind]
            # Some muxers drop a track that has no packet.
            filled = given if len(held) == len(given) else [one for one in given if carried[one.index]]
            filled = filled if len(held) == len(filled) else []
            lost += [
                describe(one) + ", which is empty" * (not carried[one.index])
                for one in given
                if one not in filled
            ]
            pairs += zip(filled, held, strict=False)
        for before, after in pairs:
            parts = _lost_tags(before.metadata, after.metadata | timecode, values) + _lost_properties(
                before, after
            )
            lost += [f"{part} of {describe(before)}" for part in parts]
    return lost


def _kind(stream: Stream) -> str:
    return "cover" if is_cover(stream) else stream.type


def _lost_tags(tags: Mapping[str, str], held: Mapping[str, str], values: set[str]) -> list[str]:
    """A tag counts as kept under its own name, or if its value is found under any."""
    names = {key.lower() for key in held} | _INCIDENTAL_TAGS
    lost = [
        key
        for key, value in lasting(tags).items()
        if key.lower() not in names and value not in {*values, "", "und"}
    ]
    return [f"the tag{'s' * (len(lost) > 1)} {', '.join(map(repr, lost))}"] if lost else []


def _lost_properties(before: Any, after: Any) -> list[str]:
    flags = Disposition(before.disposition & ~after.disposition & ~Disposition.default)
    lost = [f"the flag '{flag.name}'" for flag in flags]
    if before.type == "audio" and after.codec_context:
        had, has = (stream.codec_context.layout.nb_channels for stream in (before, after))
        lost += [f"{had - has} channels"] * (0 < has < had)
    return lost
