import shutil

import pytest

from tests.video.tools import squares, write


@pytest.fixture(scope="session", autouse=True)
def needs_ffmpeg():
    if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
        pytest.skip("these tests judge their results with the ffmpeg and ffprobe programs")


@pytest.fixture(scope="session")
def moving(tmp_path_factory, needs_ffmpeg):
    """Twelve frames at 24 fps of a square that moves 6 pixels a frame."""
    return write(tmp_path_factory.mktemp("video") / "moving.mp4", squares(range(0, 72, 6)))
