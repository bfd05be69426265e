"""What a job knows of its input before any work starts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from jaxvfi.video.pixels.picture import Picture
from jaxvfi.video.read.damage import Damage
from jaxvfi.video.read.recording import Recording
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.retime.source_frame import SourceFrame
from jaxvfi.video.retime.speed import Ramp
from jaxvfi.video.retime.time_map import TimeMap
from jaxvfi.video.retime.timeline import Timeline


@dataclass(frozen=True)
class Source:
    """Times are on the file's own clock."""

    files: tuple[Path, ...]
    picture: Picture
    rate: Fraction
    read: Callable[[], Iterator[SourceFrame]]
    expected_end: Fraction | None
    zero: Fraction = Fraction(0)
    """The start of the video, from which `--start` and reported times count."""
    origin: Fraction = Fraction(0)
    """The time that becomes the output's zero."""
    begin: Fraction = Fraction(0)
    """The time of the first frame to show; later than `origin` if sound starts first."""
    skipped: Fraction = Fraction(0)
    """How much of the picture comes before `begin`."""
    recording: Recording | None = None
    """None for images."""
    codec: str | None = None
    damage: Damage | None = None
    extras: frozenset[str] = frozenset()
    """What travels with the frames, such as captions, in words."""
    first_number: int = 0
    """In the name of the first image."""
    is_pair: bool = False
    """Two images named one by one."""
    notes: list[str] = field(default_factory=list)
    """What `read` changes or leaves out; it adds to them as it goes."""

    def timeline(self, timing: Timing, rate: Fraction) -> Timeline:
        step = 1 / (rate * timing.slowmo)
        stop = None if timing.duration is None else self.origin + timing.duration
        if self.is_pair and stop is None and not timing.loop:
            stop = self.zero + 1 / self.rate + step
        return Timeline(self.begin, step, stop, not self.is_pair, self.zero, Ramp(timing.speed, self.zero))

    def time_map(self, timing: Timing, rate: Fraction) -> TimeMap:
        timeline = self.timeline(timing, rate)
        return TimeMap(self.origin, timeline.stop, timing.slowmo, timeline.ramp, timing.start > 0)

    @property
    def is_piped(self) -> bool:
        return self.recording is not None and self.recording.is_piped
