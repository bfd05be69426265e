import pytest

from tests.data.making import labelled, pan, write_video


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache for each test."""
    monkeypatch.setenv("JAXVFI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    return tmp_path / "cache" / "data"


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """Three clips of 24 frames. Frame i of clip c is labelled 50 c + i."""
    folder = tmp_path_factory.mktemp("videos")
    for clip in range(3):
        write_video(folder / f"{clip}.mkv", labelled(pan(24, clip), range(50 * clip, 50 * clip + 24)))
    return folder
