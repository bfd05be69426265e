"""An account of what training leaves out."""

from collections import Counter
from collections.abc import Iterable

from jaxvfi.data.sets.clips import Clip, DamagedClip
from jaxvfi.errors import UserError
from jaxvfi.reporting import Reporter


class Omissions:
    def __init__(self) -> None:
        self.clips: dict[Clip, str] = {}
        """Each clip that is left out, with a line that names its file and the cause."""
        self.triplets: Counter[str] = Counter()

    def usable(self, clips: Iterable[Clip]) -> list[Clip]:
        """Those that open and hold a triplet. Nothing is decoded."""
        kept = []
        for clip in clips:
            try:
                if clip.length < 3:
                    self.clips[clip] = f"{clip.files[0]}: fewer than three frames"
            except DamagedClip as error:
                self.clips[clip] = str(error)
            if clip not in self.clips:
                kept.append(clip)
        return kept

    def report(self, reporter: Reporter) -> None:
        for line in self.clips.values():
            reporter.say(f"Left out {line}")
        if self.clips:
            reporter.say(f"Damaged or unusable clips left out: {len(self.clips)}.")
        if self.triplets:
            reporter.say(f"Triplets left out: {self._flaws()}.")

    def nothing_left(self, name: str) -> UserError:
        if self.clips:
            others = f" ({len(self.clips)} clips are unusable)" if len(self.clips) > 1 else ""
            return UserError(next(iter(self.clips.values())) + others)
        reason = (
            f" Left out: {self._flaws()}." if self.triplets else " Check min_gap, max_gap and teacher_path."
        )
        return UserError(f"{name}: no triplet is fit to train on.{reason}")

    def _flaws(self) -> str:
        return ", ".join(f"{count} for {flaw}" for flaw, count in self.triplets.most_common())
