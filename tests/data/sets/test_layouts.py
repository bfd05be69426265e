import numpy as np
import pytest

from jaxvfi import UserError
from jaxvfi.data.opening import open_dataset
from tests.data import making
from tests.data.making import labels, pan, write_frames, write_video


def frame_labels(clip):
    return labels(np.stack([frame for _, frame in clip.frames()])).tolist()


@pytest.mark.parametrize("length", [3, 7])
def test_vimeo_lists_with_a_byte_order_mark_and_blank_lines(tmp_path, length):
    making.write_vimeo(tmp_path / "unpacked", train=2, length=length)
    for path in (tmp_path, tmp_path / "unpacked"):
        dataset = open_dataset(path)
        assert [frame_labels(clip) for clip in dataset.train] == [[0] * length, [1] * length]
        assert [clip.name for clip in dataset.test] == ["00001/0002"]
        assert dataset.protocol.gap == length - 1


def test_vimeo_test_only_download(tmp_path):
    making.write_vimeo(tmp_path, train=1)
    (tmp_path / "sequences").rename(tmp_path / "target")
    (tmp_path / "tri_trainlist.txt").unlink()
    dataset = open_dataset(tmp_path)
    assert not dataset.train and frame_labels(dataset.test[0]) == [1, 1, 1]


@pytest.mark.parametrize("write", [making.write_ucf101, making.write_middlebury])
def test_benchmarks_ignore_their_other_pictures(tmp_path, write):
    dataset = open_dataset(write(tmp_path))
    assert not dataset.train and frame_labels(dataset.test[0]) == [0, 1, 2]


@pytest.mark.parametrize("lists", [".", "eval_modes"])
def test_snu_film_levels(tmp_path, lists):
    easy, hard = open_dataset(making.write_snu_film(tmp_path, lists)).subsets
    assert (frame_labels(easy.test[0]), frame_labels(hard.test[0])) == ([0, 1, 2], [0, 2, 4])
    assert frame_labels(open_dataset(tmp_path / lists / "test-hard.txt").test[0]) == [0, 2, 4]


def test_adobe240_videos(tmp_path):
    dataset = open_dataset(making.write_adobe240(tmp_path))
    assert [clip.name for clip in dataset.test] == ["GOPR9635.MOV"]
    assert (len(dataset.train), dataset.protocol.gap) == (2, 8)


def test_adobe240_frames(tmp_path):
    for label, split in enumerate(["train", "validation", "test"]):
        write_frames(tmp_path / split / "0", making.labelled(pan(12), label))
    dataset = open_dataset(tmp_path)
    assert [frame_labels(clips[0])[0] for clips in (dataset.train, dataset.val, dataset.test)] == [0, 1, 2]
    assert dataset.protocol.gap == 8


def test_a_tree_of_videos_and_frames(tmp_path):
    write_frames(tmp_path / "a/b", making.labelled(pan(11), range(11)))
    write_frames(tmp_path / "__MACOSX", pan(3))
    write_video(tmp_path / "Clip.MKV", pan(3))
    (tmp_path / "._Clip.MKV").write_bytes(b"shadow")
    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    video, frames = open_dataset(tmp_path).train
    assert (video.name, video.length, frames.name) == ("Clip.MKV", 3, "a/b")
    assert frame_labels(frames) == list(range(11))


@pytest.mark.parametrize("name", ["missing", "missing/deeper/still", "empty"])
def test_nothing_to_read(tmp_path, monkeypatch, name):
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=f"^{name}: no "):
        open_dataset(name)
