"""Choosing the encoder and the channel layout in which a sound track survives best."""

import io
from dataclasses import dataclass, field
from typing import Any

import av
from av.container import OutputContainer

from jaxvfi.video.write.containers import ContainerKind

_BITS_PER_CHANNEL = 96_000
_USUAL_LAYOUTS = ("mono", "stereo", "3.0", "quad", "4.0", "5.0", "5.1", "6.1", "7.1")
_MOST_PLACED = 8


@dataclass(frozen=True)
class SoundFormat:
    encoder: str
    layout: str
    rate: int
    options: dict[str, str] = field(default_factory=dict)

    def add_to(self, output: OutputContainer) -> Any:
        bits = _BITS_PER_CHANNEL * av.AudioLayout(self.layout).nb_channels
        return output.add_stream(
            self.encoder, self.rate, dict(self.options), layout=self.layout, bit_rate=bits
        )


def choose_sound_format(layout: av.AudioLayout, rate: int, kind: ContainerKind) -> SoundFormat:
    """The layout itself; or else a usual one that has all its speakers; or else the fullest that works."""

    def using(encoder: str, name: str, **options: str) -> SoundFormat:
        return SoundFormat(
            encoder, name, rate if rate in (av.Codec(encoder, "w").audio_rates or [rate]) else 48_000, options
        )

    wanted, count = speakers(layout), layout.nb_channels
    if count > _MOST_PLACED:
        many = [using("libopus", layout.name, mapping_family="255"), using("pcm_s24le", layout.name)]
        if (choice := many[kind.audio_encoder != "libopus" and kind.muxer != "mp4"]) and _read_back(
            choice, kind
        ):
            return choice
    same = [name for name in _USUAL_LAYOUTS if speakers(av.AudioLayout(name)) == wanted]
    fuller = [name for name in _USUAL_LAYOUTS if speakers(av.AudioLayout(name)) > wanted]
    for name in [*same, layout.name, *fuller, "7.1", "5.1"] if wanted or count <= _MOST_PLACED else []:
        choice = using(kind.audio_encoder, name)
        if name in ("mono", "stereo") or (
            (held := _read_back(choice, kind)) and speakers(held) == speakers(av.AudioLayout(name))
        ):
            return choice
    return using(kind.audio_encoder, "stereo")


def speakers(layout: av.AudioLayout) -> frozenset[str]:
    """A single pair of surround speakers is the same, be it called side or back."""
    names = {channel.name for channel in layout.channels} - {"NONE"}
    if not names and layout.nb_channels <= _MOST_PLACED:
        names = {channel.name for channel in av.AudioLayout(f"{layout.nb_channels}c").channels}
    if "BL" not in names:
        names = {{"SL": "BL", "SR": "BR"}.get(name, name) for name in names}
    return frozenset(names)


def _read_back(choice: SoundFormat, kind: ContainerKind) -> av.AudioLayout | None:
    """Only writing it tells. Encoders take layouts that they cannot signal."""
    file = io.BytesIO()
    try:
        with av.open(file, "w", kind.muxer) as trial:
            stream = choice.add_to(trial)
            silence = av.AudioFrame(stream.format.name, choice.layout, 32_768)
            silence.sample_rate, silence.pts = choice.rate, 0
            for plane in silence.planes:
                plane.update(bytes(plane.buffer_size))
            trial.mux(stream.encode(silence) + stream.encode(None))
        file.seek(0)
        with av.open(file, "r") as written:
            return av.AudioLayout(next(written.decode(audio=0)).layout.name)
    except (av.FFmpegError, ValueError, StopIteration, IndexError):
        return None
