"""Drawing triplets from short sequences, which can be read in any order."""

from collections.abc import Sequence

import numpy as np

from jaxvfi.data.batch import Needs
from jaxvfi.data.config import DataConfig
from jaxvfi.data.parallel import ordered_map
from jaxvfi.data.records import Record
from jaxvfi.data.sampling.compression import resized_and_compressed
from jaxvfi.data.sampling.order import Stream, generator, shuffled
from jaxvfi.data.sampling.teacher import frames_with_flows, taught, teacher_folder
from jaxvfi.data.sampling.tiles import (
    Frames,
    Size,
    compact,
    cut_texture,
    draw_size,
)
from jaxvfi.data.sets.clips import FrameClip
from jaxvfi.data.sets.triplets import Triplet, draw_triplet, time_of
from jaxvfi.errors import UserError


class SequenceSampler:
    """Draw n is a pure function of n: passes over all the sequences, with a triplet and a size for each."""

    def __init__(self, clips: Sequence[FrameClip], config: DataConfig, needs: Needs, seed: int) -> None:
        self.clips, self.config, self.needs, self._seed = clips, config, needs, seed
        self._teacher = teacher_folder(config, needs)

    def whole(self, number: int) -> Record:
        """Whole frames with their flow, and the `triplet` and `size` that say how to get the frames again."""
        clip, rng = self._clip(number), generator(self._seed, Stream.SEQUENCES, number)
        if not (choices := clip.triplets(self.config.gaps, self.needs.midpoint_only)):
            raise UserError(f"{clip.name}: no triplet has a min_gap of {self.config.min_gap}. Lower it.")
        if not (choices := taught(choices, clip, self._teacher)):
            raise UserError(f"{self._teacher}: no flow files for any triplet of {clip.name}.")
        triplet = draw_triplet(rng, choices)
        frames = clip.read(triplet)
        size = draw_size(rng, frames[0].shape, self.config)
        whole = frames_with_flows(
            self._prepared(number, frames, size), size, self.needs, clip, triplet, self._teacher
        )
        t = 0.5 if self.needs.midpoint_only else time_of([clip.stamps()[index] for index in triplet])
        return compact(whole | {"t": np.array(t), "triplet": np.array(triplet), "size": np.array(size)})

    def flows(self, number: int) -> Record:
        return {key: array for key, array in self.whole(number).items() if key != "frames"}

    def with_frames(self, number: int, flows: Record) -> Record:
        size: Size = tuple(flows["size"].tolist())
        frames = self._clip(number).read(Triplet(*flows["triplet"].tolist()))
        return flows | {"frames": self._prepared(number, frames, size)}

    def textures(self, count: int) -> list[np.ndarray]:
        def texture(number: int) -> np.ndarray:
            rng = generator(self.config.sampling_seed, Stream.TEXTURES, number)
            return cut_texture(rng, self.clips[number].read([1])[0], self.config.max_pixels)

        return list(ordered_map(texture, range(min(count, len(self.clips)))))

    def _prepared(self, number: int, frames: Sequence[np.ndarray], size: Size) -> Frames:
        return resized_and_compressed(frames, size, self.config.compressed, self._seed, number)

    def _clip(self, number: int) -> FrameClip:
        return self.clips[shuffled(number, len(self.clips), self._seed)]
