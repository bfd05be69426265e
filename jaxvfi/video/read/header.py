"""What a file states about its video and PyAV has no attribute for, from FFmpeg's description of it."""

import re
from dataclasses import dataclass

import av
from av.container import InputContainer

from jaxvfi.video.messages import ffmpeg_messages
from jaxvfi.video.pixels.side_data import side_data

ICC_PROFILE = "the ICC profile"

# By a part of FFmpeg's names for side data. Those without words are applied, or belong to the old encoding.
_EXTRAS = {
    "a53": "closed captions inside the video",
    "dovi": "Dolby Vision metadata",
    "hdrplus": "HDR10+ metadata",
    "hdrvivid": "HDR Vivid metadata",
    "mastering": "the static HDR metadata",
    "contentlight": "the static HDR metadata",
    "ambient": "the HDR viewing environment",
    "spherical": "360-degree metadata",
    "stereo3d": "the stereo 3D layout",
    "icc": ICC_PROFILE,
    "s12m": "the timecodes inside the video",
    "afd": "the active format description",
    "unknown31": "the EXIF data",
} | dict.fromkeys(["displaymatrix", "cropping", "cpb", "panscan", "gop", "seiunregistered", "filmgrain"], "")
_SITES = "left|center|topleft|top|bottomleft|bottom"


@dataclass(frozen=True)
class Header:
    chroma_location: str | None = None
    crop: tuple[int, ...] = ()
    """Pixels that are not shown: left, right, top and bottom."""
    dolby_profile: int | None = None
    """Set only where the picture cannot be shown without Dolby Vision."""
    side_data: tuple[str, ...] = ()
    """FFmpeg's names."""

    @classmethod
    def of(cls, container: InputContainer, index: int) -> "Header":
        with ffmpeg_messages():
            description = container.dumps_format()  # type: ignore[attr-defined]
        block = re.search(rf"^ +Stream #0:{index}\b(.*)\n((?:    (?! *Stream #).*\n)*)", description, re.M)
        if not block:
            return cls()
        side_data = block[2].partition("    Side data:\n")[2]
        site = re.search(rf"[(, ]({_SITES})\)", block[1])
        crop = re.search(r"Frame cropping: (\d+)/(\d+)/(\d+)/(\d+)", side_data, re.I)
        dolby = re.search(r"DOVI.*?profile: (\d+).*compatibility id: (\d+)", side_data)
        return cls(
            # JPEG has only one, whatever the container says.
            "center" if "Video: mjpeg" in block[1] else site[1] if site else None,
            tuple(map(int, crop.groups())) if crop else (),
            # A compatibility of 0 means that the picture is in Dolby's own colour space.
            int(dolby[1]) if dolby and dolby[2] == "0" else None,
            tuple(re.findall(r"^      (\w[^:\n]*)", side_data, re.M)),
        )


def extras(frame: av.VideoFrame, header: Header) -> frozenset[str]:
    """In words, everything that travels with the picture, whether or not it is known here."""

    def words(name: str) -> str:
        letters = re.sub(r"[^a-z0-9]", "", name.lower())
        return next((text for part, text in _EXTRAS.items() if part in letters), f"the side data '{name}'")

    names = [*header.side_data, *side_data(frame)]
    return frozenset(filter(None, map(words, names)))
