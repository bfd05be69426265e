"""One clock for all the tracks of a file whose timestamps may start again or leap.

Joined recordings and broadcasts do that. The picture's steps divide the file into parts, each part gets one
offset, and every track takes the offset of the part in which its packets lie.
"""

import bisect
import itertools
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction

import av

from jaxvfi.video.ratios import fraction

# In seconds.
_LEAP = 10.0
"""As in the ffmpeg program: a shorter gap is time that really passed."""
_JITTER = 0.005
_PADDING = 0.1
"""Encoders add up to this much to the ends of a sound track, so it may be cut at a join."""
_DROPOUT_SKEW = 0.7
_AUDIBLE_SLIP = 0.03
_GAP_STEPS = 1.75
"""A step this many times the one before means that frames are missing."""
_SKEW_PACKETS = 15
"""How many frames apart the tracks can be in the file at a join."""


@dataclass
class _Run:
    """Packets of one track that follow on from each other. Times are as stamped, positions in bytes."""

    first_packet: int
    start: float
    jumped: bool
    end: float = -math.inf
    step: float = 0.0
    head: list[int] = field(default_factory=list)
    tail: deque[int] = field(default_factory=lambda: deque(maxlen=_SKEW_PACKETS))
    flagged: list[float] = field(default_factory=list)
    """Where the demuxer missed some bytes."""
    seams: list[float] = field(default_factory=list)
    """Where it only seemed to, because another recording begins."""
    gaps: list[float] = field(default_factory=list)
    part: int = 0
    offset: float = 0.0


class _Track:
    def __init__(self, kind: str, tick: Fraction, may_leap: bool) -> None:
        self.kind, self._tick, self._may_leap = kind, float(tick), may_leap
        self.runs: list[_Run] = []
        self._count = self._position = 0
        self._last: float | None = None
        self._waiting: av.Packet | None = None
        self._flagged_at, self._flagged_position, self._gap_at = -math.inf, -1, -math.inf

    def add(self, following: av.Packet | None) -> None:
        """Each packet waits for the next, which tells a single wrong stamp from a step of the clock."""
        packet, self._waiting = self._waiting, following
        if packet is None:
            return
        self._count += 1
        self._position = packet.pos or self._position
        last, now, then = self._last, self._stamp(packet), self._stamp(following) if following else None
        is_stray = (
            last is not None
            and now is not None
            and then is not None
            and last < then < last + 1
            and not last < now < then
        )
        if is_stray and self.kind == "video":
            return
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None:
            self._extend(packet, stamp * self._tick, now)

    def end(self) -> bool:
        """Whether the last packet was cut short, which is not damage within the recording."""
        self.add(None)
        is_short = self._flagged_position == self._position and bool(self.runs and self.runs[-1].flagged)
        if is_short:
            self.runs[-1].flagged.pop()
        return is_short

    def _stamp(self, packet: av.Packet) -> float | None:
        """A time that only grows, however frames are reordered."""
        stamp = packet.dts if self._may_leap else packet.pts if packet.is_keyframe else None
        return None if stamp is None else stamp * self._tick

    def _extend(self, packet: av.Packet, time: float, now: float | None) -> None:
        last, run = self._last, self.runs[-1] if self.runs else None
        jumped = False
        if run and last is not None and now is not None:
            leapt = self._may_leap and self.kind != "other" and now > run.end + _LEAP
            jumped = leapt or (now <= last if self.kind == "video" else now < last - _JITTER)
            if not jumped and now - last > _GAP_STEPS * run.step > 0:
                self._gap_at = self._count
                run.gaps.append(last)
            run.step = run.step if jumped or not self._may_leap else now - last
        may_be_seam = self.kind == "video" and (
            jumped or (packet.is_keyframe and self._count - self._gap_at >= 3)
        )
        if run and run.flagged and may_be_seam and self._count - self._flagged_at < 3:
            run.seams.append(run.flagged.pop())
        if not run or jumped or (self.kind != "video" and abs(time - run.end) > _JITTER):
            self.runs.append(run := _Run(self._count - 1, time, jumped))
        self._last = last if now is None else now
        length = (packet.duration or 0) * self._tick or run.step
        # A frame without a time of its own is shown after the reordered ones that follow it.
        delay = length if packet.pts is None and self.kind == "video" else 0
        run.start, run.end = min(run.start, time), max(run.end, time + delay + length)
        run.step = run.step or length
        run.head += [self._position] * (len(run.head) < _SKEW_PACKETS)
        run.tail.append(self._position)
        if packet.is_corrupt and self.kind != "other":
            run.flagged.append(time)
            self._flagged_at, self._flagged_position = self._count, self._position


@dataclass(frozen=True)
class FileClock:
    """Without arguments, the clock of a file whose stamps can be taken as they are."""

    steps: dict[int, list[tuple[int, float]]] = field(default_factory=dict)
    """For each track, the packets from which a new offset holds."""
    end: Fraction | None = None
    stops_short: bool = False
    joins: int = 0
    gapped: frozenset[int] = frozenset()
    """The sound tracks that would run ahead in a player that ignores their stamps."""
    damage: dict[int, list[float]] = field(default_factory=dict)

    @classmethod
    def survey(cls, packets: Iterable[av.Packet], main: int, may_leap: bool, seconds: float) -> "FileClock":
        """From the packets of every track, until the picture has lasted `seconds`."""
        tracks: dict[int, _Track] = {}
        is_whole = True
        for count, packet in enumerate(packets):
            stream = packet.stream
            if stream.index not in tracks:
                kind = "video" if stream.index == main else "sound" if stream.type == "audio" else "other"
                tracks[stream.index] = _Track(kind, fraction(stream.time_base), may_leap)
            tracks[stream.index].add(packet)
            runs = tracks[main].runs if count % 1000 == 999 and main in tracks else []
            if sum(run.end - run.start for run in runs) > seconds:
                is_whole = False
                break
        short_ends = [track.end() for track in tracks.values()]
        if main not in tracks or not (parts := tracks[main].runs):
            return cls()
        others = [track for index, track in tracks.items() if index != main]
        for track in others:
            _assign(track.runs, parts)
        sounds = [track.runs for track in others if track.kind == "sound"]
        _set_offsets(parts, sounds)
        for run in (run for track in others for run in track.runs):
            run.offset = parts[run.part].offset
        for runs in sounds:
            _flag_dropouts(runs, parts)
        seams = [part.end + part.offset for part in parts[:-1]]
        seams = sorted(seams + [time + part.offset for part in parts for time in part.seams])
        return cls(
            steps={index: _steps(track.runs) for index, track in tracks.items()},
            end=Fraction(parts[-1].end + parts[-1].offset) if is_whole else None,
            stops_short=is_whole and any(short_ends),
            joins=sum(first.offset != last.offset for first, last in itertools.pairwise(parts)),
            gapped=frozenset(
                i for i, track in tracks.items() if track.kind == "sound" and _slips(track.runs)
            ),
            damage={index: _damage(track, seams) for index, track in tracks.items()},
        )

    def restamp(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        """Takes the packets of any tracks, from the start of the file."""
        counts: dict[int, int] = defaultdict(int)
        for packet in packets:
            index = packet.stream.index
            if self.joins and (steps := self.steps.get(index)):
                _, offset = steps[max(0, bisect.bisect(steps, (counts[index], math.inf)) - 1)]
                shift(packet, offset)
                counts[index] += 1
            yield packet


def shift(packet: av.Packet, seconds: float) -> None:
    ticks = round(seconds * packet.time_base.denominator / packet.time_base.numerator)
    packet.pts, packet.dts = (None if stamp is None else stamp + ticks for stamp in (packet.pts, packet.dts))


def _assign(runs: list[_Run], parts: list[_Run]) -> None:
    """By their place in the file. A part's sound may be stored a little before its first frame."""
    positions, current = [part.head[0] for part in parts], -1
    for run in runs:
        index = max(0, current, bisect.bisect(positions, run.head[0]) - 1)
        tail = parts[index].tail
        is_due = run.head[0] >= tail[0] if index == current else run.head[0] > tail[-1]
        if run.jumped and is_due and index + 1 < len(parts):
            fits = parts[index].start - 1 < run.start < parts[index].end
            index += index == current or not fits
        run.part = current = index


def _set_offsets(parts: list[_Run], sounds: list[list[_Run]]) -> None:
    """The picture plays on without a gap, unless it has to wait for the sound."""
    by_part: dict[int, list[tuple[int, _Run]]] = defaultdict(list)
    for track, runs in enumerate(sounds):
        for run in runs:
            by_part[run.part].append((track, run))
    latest: dict[int, _Run] = {}
    for index, (before, part) in enumerate(itertools.pairwise(parts), 1):
        latest.update(by_part[index - 1])
        unbroken = [r for r in latest.values() if r.tail[-1] > part.head[0] and r.start < part.start < r.end]
        if unbroken and (part.start > before.end or unbroken[0].tail[-1] > part.head[-1]):
            # The sound plays on, so the clock did not move.
            part.offset = parts[unbroken[0].part].offset
            continue
        part.offset = before.end + before.offset - part.start
        overlaps = [
            latest[track].end + parts[latest[track].part].offset - run.start - part.offset
            for track, run in by_part[index]
            if track in latest
        ]
        if (overlap := max(overlaps, default=0)) > _PADDING:
            part.offset += math.ceil(overlap / before.step - 0.5) * before.step if before.step else overlap


def _flag_dropouts(sound: list[_Run], parts: list[_Run]) -> None:
    """Picture and sound that stop together were lost, even if the demuxer's counters happen to agree."""
    for before, after in itertools.pairwise(sound):
        if before.part == after.part and after.start - before.end > _PADDING:
            part = parts[before.part]
            index = bisect.bisect(part.gaps, before.end - _DROPOUT_SKEW)
            part.flagged += [
                time for time in part.gaps[index : index + 1] if time < after.start + _DROPOUT_SKEW
            ]


def _steps(runs: list[_Run]) -> list[tuple[int, float]]:
    groups = itertools.groupby(runs, lambda run: run.offset)
    return [(next(group).first_packet, offset) for offset, group in groups]


def _slips(runs: list[_Run]) -> bool:
    gaps = (b.start + b.offset - a.end - a.offset for a, b in itertools.pairwise(runs) if a.end > a.start)
    slips = itertools.accumulate(gaps, lambda slip, gap: max(0.0, slip + gap), initial=0.0)
    return max(slips) > _AUDIBLE_SLIP


def _damage(track: _Track, seams: list[float]) -> list[float]:
    """Counters start again at a seam, which the demuxer takes for a loss in the packets just before it."""

    times = (time + run.offset for run in track.runs for time in run.flagged)
    if track.kind == "video":
        return list(times)
    return [time for time in times if bisect.bisect(seams, time + 1) == bisect.bisect(seams, time - 1)]
