"""What is wrong with a recording. It is noted and survived, as in a player, unless the caller is strict."""

from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from jaxvfi.errors import UserError
from jaxvfi.video.retime.summary import list_times

_SAME_DAMAGE = 0.5
"""Seconds within which two faults count as one."""


@dataclass
class Damage:
    path: Path
    strict: bool = False
    zero: Fraction = Fraction(0)
    """The start of the video on the file's clock."""
    span: tuple[Fraction | None, Fraction | None] = (None, None)
    """The part that is used."""
    is_truncated: bool = False
    starts_late: bool = False
    unplaced_frames: int = 0
    undecoded_frames: int = 0
    _found: set[float] = field(default_factory=set)

    def at(self, time: Fraction | float) -> None:
        start, stop = self.span
        if (start is None or time >= start) and (stop is None or time < stop):
            seconds = round(max(0.0, float(time - self.zero)), 3)
            if self.strict:
                raise UserError(f"{self.path}: the video is damaged at {list_times([seconds])}")
            self._found.add(seconds)

    def stops_short(self) -> None:
        if self.strict:
            raise UserError(f"{self.path}: the file is truncated")
        self.is_truncated = True

    @property
    def times(self) -> list[float]:
        """Where each damaged stretch begins, in seconds from the start of the video."""
        found = sorted(self._found)
        return [time for i, time in enumerate(found) if not i or time - found[i - 1] > _SAME_DAMAGE]

    @property
    def notes(self) -> list[str]:
        notes = {
            "The file is truncated; it is used up to its last whole frame.": self.is_truncated,
            "Left out: the frames before the first key frame, which cannot be decoded.": self.starts_late,
            f"Left out: {self.unplaced_frames} frames whose times run backwards.": self.unplaced_frames,
            f"Left out: {self.undecoded_frames} frames that cannot be decoded.": self.undecoded_frames > 1,
            f"The recording is damaged at {list_times(self.times)}; it plays on as in a player.": self._found,
        }
        return [note for note, applies in notes.items() if applies]
