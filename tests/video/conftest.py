import shutil
import struct

import cv2
import numpy as np
import pytest

from tests.video.tools import flash_and_beep, squares, write


@pytest.fixture(scope="session", autouse=True)
def needs_ffmpeg():
    if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
        pytest.skip("these tests judge their results with the ffmpeg and ffprobe programs")


@pytest.fixture(scope="session")
def moving(tmp_path_factory, needs_ffmpeg):
    """Twelve frames at 24 fps of a square that moves 6 pixels a frame."""
    return write(tmp_path_factory.mktemp("video") / "moving.mp4", squares(range(0, 72, 6)))


def exif_jpeg(image):
    """Stored on its side, with the orientation tag that turns it back."""
    content = cv2.imencode(".jpg", np.rot90(image), [cv2.IMWRITE_JPEG_QUALITY, 98])[1].tobytes()
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    return content[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + content[2:]


@pytest.fixture
def folder(tmp_path):
    folder, frames = tmp_path / "frames", squares(range(0, 72, 6))
    folder.mkdir()
    for number, frame in enumerate(frames, 1):
        name = {5: "5.jpg", 12: "12.PNG"}.get(number, f"{number}.png")
        png = cv2.imencode(".png", frame[..., 0] if number == 3 else frame)[1].tobytes()
        (folder / name).write_bytes(exif_jpeg(frame) if number == 5 else png)
    (folder / "notes.txt").write_text("not a frame")
    return folder


@pytest.fixture(scope="session")
def broadcast(tmp_path_factory, needs_ffmpeg):
    """Two seconds at 25 fps in a transport stream."""
    return flash_and_beep(tmp_path_factory.mktemp("broadcast") / "m.ts")
