"""What a job found and did."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

_TIMES_NAMED = 5


@dataclass
class Summary:
    """Times are in seconds from the start of the source video."""

    source_frames: int = 0
    frames: int = 0
    new_frames: int = 0
    cuts: int = 0
    duplicates: int = 0
    reused_frames: int = 0
    """Frames that an interrupted run had finished."""
    notes: tuple[str, ...] = ()
    """What was found, converted or left out."""
    cut_times: list[float] = field(default_factory=list)
    repeat_times: list[float] = field(default_factory=list)
    pause_times: list[float] = field(default_factory=list)
    damage_times: list[float] = field(default_factory=list)
    source: Path | None = None
    output: Path | None = None
    skipped: bool = False
    """In a batch: its output was there already."""
    error: str | None = None
    """In a batch: why it failed."""

    @property
    def status(self) -> str:
        return "failed" if self.error else "skipped" if self.skipped else "done"

    def note(self, *notes: str) -> None:
        self.notes = tuple(dict.fromkeys((*self.notes, *notes)))


def list_times(times: Sequence[float]) -> str:
    """The first few, as `--start` takes them."""
    named = ", ".join(map(_time_text, times[:_TIMES_NAMED]))
    return named + (f" and {len(times) - _TIMES_NAMED} more" if len(times) > _TIMES_NAMED else "")


def rate_text(rate: Fraction) -> str:
    return f"{round(float(rate), 3):g}"


def _time_text(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 2), 60)
    if not minutes:
        return f"{rest:.2f} s"
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}:{minutes:02d}:{rest:05.2f}" if hours else f"{minutes}:{rest:05.2f}"
