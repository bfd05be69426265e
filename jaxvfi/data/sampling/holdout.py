"""Keeping validation apart from training."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from jaxvfi.data.config import DataConfig
from jaxvfi.data.sampling.footage import Stretch
from jaxvfi.data.sampling.order import Stream, generator
from jaxvfi.data.sampling.screening import Recent
from jaxvfi.data.sampling.tiles import resize, scaled_size
from jaxvfi.data.sets.clips import Clip, DamagedClip, FrameClip
from jaxvfi.data.sets.dataset import Dataset
from jaxvfi.data.sets.examples import Example
from jaxvfi.data.sets.omissions import Omissions
from jaxvfi.data.sets.triplets import Triplet, time_of
from jaxvfi.errors import UserError
from jaxvfi.reporting import Reporter

CHECKED_CLIPS = 64
"""How many clips are opened at the start of any run, however short."""
_LONGEST_SEQUENCE = 16
_CLIP_SHARE, _TIME_SHARE = 0.1, 0.15
# Frames read for each validation example, so that a long clip costs no more than a short one.
_FRAMES_PER_EXAMPLE = 20


@dataclass(frozen=True)
class Split:
    train: list[Stretch]
    """In a seeded order, so that the first few are a fair sample."""
    held_out: list[Stretch]
    validation: list[Example]

    @property
    def is_of_sequences(self) -> bool:
        """Whether training is on short runs of frames, chosen by the set's makers, rather than on footage."""
        return all(stretch.start == 0 and _is_sequence(stretch.clip) for stretch in self.train)


def split_dataset(
    dataset: Dataset, val: Dataset | None, config: DataConfig, omissions: Omissions, reporter: Reporter
) -> Split:
    """`val` is what the user has named to validate on."""
    clips = dataset.train
    if not clips:
        reporter.say(f"{dataset.name} holds only test examples. Scores on it mean nothing after this run.")
        clips = dataset.test
    given = dataset.val
    if val:
        given = val.val or val.test or val.train
        taken = {clip.identity for clip in given}
        clips = [clip for clip in clips if clip.identity not in taken]
        if not clips:
            raise UserError(f"{dataset.name}: every clip of it is also in the validation data.")
    clips, given = (_in_seeded_order(each, config, omissions) for each in (clips, given))
    if not clips or (val and not given):
        raise omissions.nothing_left(dataset.name)

    # A clip that proves damaged is dropped, and another is held out in its place.
    while clips:
        if given:
            held_out, train = given[: config.val_examples], [Stretch(clip) for clip in clips]
        elif len(clips) > 1:
            count = min(math.ceil(_CLIP_SHARE * len(clips)), config.val_examples)
            held_out, train = clips[:count], [Stretch(clip) for clip in clips[count:]]
        else:
            return _split_by_time(clips[0], config, reporter)
        if validation := _validation(held_out, config, omissions):
            reporter.say(f"Validating on {len(validation)} triplets from {len(held_out)} held-out clips.")
            return Split(train, [Stretch(clip) for clip in held_out], validation)
        if given:
            break
        clips = clips[len(held_out) :]
    raise omissions.nothing_left(dataset.name)


def _is_sequence(clip: Clip) -> bool:
    return isinstance(clip, FrameClip) and clip.length <= _LONGEST_SEQUENCE


def _in_seeded_order(clips: Sequence[Clip], config: DataConfig, omissions: Omissions) -> list[Clip]:
    clips = [clips[index] for index in generator(config.sampling_seed, Stream.SPLIT).permutation(len(clips))]
    return omissions.usable(clips[:CHECKED_CLIPS]) + clips[CHECKED_CLIPS:]


def _split_by_time(clip: Clip, config: DataConfig, reporter: Reporter) -> Split:
    """The start is held out, since reaching the end of a long video would mean decoding all of it."""
    held = max(3, min(round(_TIME_SHARE * clip.length), _FRAMES_PER_EXAMPLE * config.val_examples))
    start = held + max(1, min(config.max_gap, clip.length // 10))
    if clip.length - start < 3:
        raise UserError(f"{clip.files[0]}: too few frames to hold some out. Give --val-data, or more frames.")
    validation = _examples(clip, range(held), config.val_examples, config)
    reporter.say(
        f"Validating on {len(validation)} triplets in frames 0-{held - 1}; training from frame {start}."
    )
    return Split([Stretch(clip, start)], [Stretch(clip, 0, held)], validation)


def _validation(clips: list[Clip], config: DataConfig, omissions: Omissions) -> list[Example]:
    examples = []
    for position, clip in enumerate(omissions.usable(clips)):
        count = len(range(position, config.val_examples, len(clips)))
        try:
            examples += _examples(
                clip, range(min(clip.length, _FRAMES_PER_EXAMPLE * (count + 1))), count, config
            )
        except DamagedClip as error:
            if _is_sequence(clip):
                raise
            omissions.clips[clip] = str(error)
    return examples


def _examples(clip: Clip, span: range, count: int, config: DataConfig) -> list[Example]:
    """Flawed triplets serve only if the clip has no others."""
    examples = list(islice(_spread(clip, span, count, config, screen=clip.length > 3), count))
    return examples or list(islice(_spread(clip, span, count, config, screen=False), count))


def _spread(clip: Clip, span: range, count: int, config: DataConfig, screen: bool) -> Iterator[Example]:
    recent, spacing, due = Recent(3), max(1, (len(span) - 2) / count), 2.0
    for index in recent.read(clip, span):
        triplet = Triplet(index - 2, index - 1, index)
        if index < due or (screen and recent.flaw(triplet, config.timing_tolerance)):
            continue
        due += spacing
        three = recent.pick(triplet)
        first, target, last = (_bounded(frame.picture, config) for frame in three)
        t = time_of([frame.stamp for frame in three])
        yield Example(f"{clip.name}@{triplet.first}", first, last, (target,), (round(t, 6),))


def _bounded(frame: np.ndarray, config: DataConfig) -> np.ndarray:
    frame = resize(frame, scaled_size(frame.shape, config.max_pixels))
    side = config.val_crop or max(frame.shape)
    top, left = (max(0, extent - side) // 2 for extent in frame.shape[:2])
    return frame[top : top + side, left : left + side].copy()
