"""Stretching sound at its own pitch along any map of times, by overlapping pieces that match (WSOLA).

Each piece comes from within a few milliseconds of where the map says, so the sound cannot drift, however the
speed changes. FFmpeg's `atempo` knows only a tempo.
"""

from collections.abc import Callable, Iterator

import numpy as np

_PIECES_PER_SECOND = 80


class Stretcher:
    """Samples are (count, channels). `source_of` gives the input sample for an output sample."""

    def __init__(self, rate: int, channels: int, source_of: Callable[[int], int]) -> None:
        self._hop, self._source_of = rate // _PIECES_PER_SECOND, source_of
        self._reach = self._hop // 2
        self._window = np.hanning(2 * self._hop + 1)[:-1, None].astype(np.float32)
        self._start = -2 * self._hop
        self._samples = np.zeros((-self._start, channels), np.float32)
        self._index, self._following = 0, -self._hop
        self._tail = np.zeros((self._hop, channels), np.float32)

    def feed(self, samples: np.ndarray) -> Iterator[np.ndarray]:
        self._samples = np.concatenate([self._samples, samples])
        hop, reach = self._hop, self._reach
        while True:
            earliest = self._source_of(self._index * hop) - hop - reach
            if max(earliest + 2 * reach, self._following) + 2 * hop > self._start + len(self._samples):
                return
            if not earliest <= self._following <= earliest + 2 * reach:
                choices = self._piece(earliest, 2 * hop + 2 * reach).sum(axis=1)
                self._following = earliest + _best_offset(
                    choices, self._piece(self._following, 2 * hop).sum(axis=1)
                )
            piece = self._piece(self._following, 2 * hop) * self._window
            if self._index:
                yield self._tail + piece[:hop]
            self._tail, self._index, self._following = piece[hop:], self._index + 1, self._following + hop
            used = min(earliest, self._following) - self._start
            self._samples, self._start = self._samples[used:], self._start + used

    def _piece(self, start: int, length: int) -> np.ndarray:
        return self._samples[start - self._start :][:length]


def _best_offset(choices: np.ndarray, wanted: np.ndarray) -> int:
    """Where `choices` is most like `wanted`; in silence, the middle."""
    count, size = len(choices) - len(wanted) + 1, 1 << len(choices).bit_length()
    likeness = np.fft.irfft(np.fft.rfft(choices, size) * np.fft.rfft(wanted, size).conj(), size)[:count]
    energy = np.concatenate([[0], np.cumsum(np.square(choices, dtype=float))])
    likeness = likeness / np.sqrt(energy[len(wanted) :] - energy[:count] + 1e-6)
    return int(np.argmax(likeness)) if likeness.max() > 1e-4 else count // 2
