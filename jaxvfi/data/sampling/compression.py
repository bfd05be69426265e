"""Frames as a video codec leaves them. Shrunken footage is cleaner than video made at that size."""

from collections.abc import Sequence
from fractions import Fraction
from typing import cast

import numpy as np

from jaxvfi.data.sampling.order import Stream, generator
from jaxvfi.data.sampling.tiles import Frames, Size, resize_frames

# For each encoder: its settings, with the quantiser to fill in, and the range that this is drawn from.
_ENCODERS = {
    "libx264": ({"qp": "{}", "preset": "veryfast"}, range(16, 33)),
    "mpeg4": ({"qmin": "{}", "qmax": "{}"}, range(2, 7)),
}


def resized_and_compressed(
    frames: Sequence[np.ndarray], size: Size, share: float, seed: int, *place: int
) -> Frames:
    """A real triplet as training sees it. `seed` and `place` decide whether and how it is compressed."""
    rng = generator(seed, Stream.COMPRESSION, *place)
    return sometimes_compressed(rng, resize_frames(frames, size), share)


def sometimes_compressed(rng: np.random.Generator, frames: Frames, share: float) -> Frames:
    """With the chance `share`: encoded as one 4:2:0 video, by a random encoder and quality, and decoded."""
    if rng.random() >= share:
        return frames
    import av  # A machine that trains on a pack may lack it.

    name = str(rng.choice(list(_ENCODERS)))
    settings, quantisers = _ENCODERS[name]
    encoder = cast(av.VideoCodecContext, av.CodecContext.create(name, "w"))
    encoder.height, encoder.width = frames.shape[1:3]
    encoder.pix_fmt, encoder.thread_count, encoder.time_base = "yuv420p", 1, Fraction(1, 25)
    quantiser, b_frames = rng.choice(quantisers), str(rng.integers(2))
    encoder.options = {key: value.format(quantiser) for key, value in settings.items()} | {"bf": b_frames}
    pictures = (av.VideoFrame.from_ndarray(frame, "rgb24") for frame in frames)
    packets = [packet for picture in (*pictures, None) for packet in encoder.encode(picture)]
    decoder = cast(av.VideoCodecContext, av.CodecContext.create(encoder.codec.canonical_name, "r"))
    decoded = (picture for packet in (*packets, None) for picture in decoder.decode(packet))
    return np.stack([picture.to_ndarray(format="rgb24") for picture in decoded])
