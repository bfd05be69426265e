"""Small data sets on disk, with known motion."""

from contextlib import closing
from fractions import Fraction
from itertools import islice

import av
import numpy as np

from jaxvfi.data.batch import Batch, Needs
from jaxvfi.data.config import DataConfig
from jaxvfi.data.training_data import open_training_data
from jaxvfi.images import write_image
from jaxvfi.reporting import Reporter
from tests.pictures import panning

SPEED = 2
"""Pixels to the right in each frame."""


class Log(Reporter):
    def __init__(self):
        self.text = ""

    def say(self, message):
        self.text += message + "\n"


def pan(count, seed=0, size=(64, 96)):
    return panning(*size, range(0, SPEED * count, SPEED), seed)


def labelled(frames, labels):
    """With a number written all over the blue channel, so that any crop tells where it came from."""
    for frame, label in zip(frames, np.broadcast_to(labels, len(frames)), strict=True):
        frame[..., 2] = label
    return frames


def labels(frames):
    return frames[..., 0, 0, 2].astype(int)


def write_frames(folder, frames, names=None):
    for frame, name in zip(frames, names or [f"{index}.png" for index in range(len(frames))], strict=True):
        write_image(folder / name, frame)
    return folder


def write_video(path, frames, ticks=None):
    """Lossless RGB. `ticks` are timestamps in frames of 25 a second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", rate=25)
        (stream.height, stream.width), stream.pix_fmt = frames[0].shape[:2], "bgr0"
        for tick, picture in zip(ticks or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_vimeo(root, train, test=1, length=3):
    """Sequence n is labelled n."""
    names = [f"00001/{number:04}" for number in range(train + test)]
    for number, name in enumerate(names):
        frames = labelled(pan(length, number, (48, 64)), number)
        write_frames(root / "sequences" / name, frames, [f"im{index + 1}.png" for index in range(length)])
    prefix = "tri" if length == 3 else "sep"
    for split, lines in (("train", names[:train]), ("test", names[train:])):
        (root / f"{prefix}_{split}list.txt").write_bytes(
            ("\ufeff" + " \r\n\r\n".join(lines) + "\r\n").encode()
        )
    return root


def write_ucf101(root, count=2):
    for number in range(count):
        names = ["frame_00.png", "frame_01_gt.png", "frame_02.png", "frame_01_ours.png"]
        write_frames(root / str(number), labelled(pan(4, number), [0, 1, 2, 99]), names)
    return root


def write_middlebury(root):
    names = ["other-data/Any/frame10.png", "other-gt-interp/Any/frame10i11.png", "other-data/Any/frame11.png"]
    return write_frames(root, labelled(pan(4), [0, 1, 2, 99]), [*names, "other-data/Any/frame09.png"])


def write_snu_film(root, lists="eval_modes"):
    write_frames(root / "test/GOPRO_test/a", labelled(pan(5), range(5)))
    (root / lists).mkdir(exist_ok=True)
    for level, frames in (("easy", (0, 1, 2)), ("hard", (0, 2, 4))):
        line = " ".join(f"data/SNU-FILM/test/GOPRO_test/a/{frame}.png" for frame in frames)
        (root / lists / f"test-{level}.txt").write_text(line + "\n\n")
    return root


def write_adobe240(root):
    folder = root / "original_high_fps_videos"
    for number, name in enumerate(["GOPR9635.MOV", "GOPR9640.mov", "IMG_0001.mov"]):
        write_video(folder / "new.mkv", labelled(pan(17, number), number)).rename(folder / name)
    return root


def open_data(path, needs=Needs(), *, steps=8, batch_size=4, seed=0, reporter=None, **fields):  # noqa: B008
    config = DataConfig(**{"path": str(path), "crop": 32, "tile": 40, "val_examples": 2, **fields})
    return open_training_data(
        config, needs, seed=seed, steps=steps, batch_size=batch_size, reporter=reporter or Log()
    )


def take(data, steps, start=0, **host):
    """The batches of several steps, joined into one."""
    with closing(data.loader.batches(start, **host)) as batches:
        fields = zip(*islice(batches, steps), strict=True)
        return Batch(*(None if arrays[0] is None else np.concatenate(arrays) for arrays in fields))


def same(batch, other):
    return all(np.array_equal(a, b) for a, b in zip(batch, other, strict=True))
