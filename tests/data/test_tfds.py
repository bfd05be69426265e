import numpy as np
import pytest

from jaxvfi import UserError
from jaxvfi.data.batch import Needs
from jaxvfi.data.layouts import open_dataset
from jaxvfi.data.tfds_source import import_tfds
from jaxvfi.flow.settings import FlowSettings
from tests.data import making
from tests.data.making import labels, open_data, take

pytestmark = pytest.mark.slow


@pytest.fixture
def manual(tmp_path):
    return tmp_path / "tfds/downloads/manual"


def pictures(clips):
    return sorted(np.stack([frame for _, frame in clip.frames()]).tobytes() for clip in clips)


@pytest.mark.parametrize(
    ("name", "folder", "write"),
    [
        ("vimeo90k", "vimeo_triplet", lambda root: making.write_vimeo(root, 3)),
        ("vimeo90k/septuplet", "vimeo_septuplet", lambda root: making.write_vimeo(root, 3, length=7)),
        ("ucf101_triplets", "ucf101_interp_ours", making.write_ucf101),
        ("middlebury_other", "middlebury", making.write_middlebury),
        ("snu_film/hard", "SNU-FILM", making.write_snu_film),
    ],
)
def test_a_builder_holds_the_frames_of_its_layout(manual, name, folder, write):
    on_disk, built = open_dataset(write(manual / folder)), open_dataset(name)
    on_disk = on_disk.subsets[-1] if on_disk.subsets else on_disk
    assert pictures(built.train) == pictures(on_disk.train) and pictures(built.test) == pictures(on_disk.test)
    assert built.protocol == on_disk.protocol


def test_adobe240_keeps_its_test_videos_apart(manual):
    making.write_adobe240(manual)
    dataset = open_dataset("adobe240")
    train, val, test = (
        {int(labels(clip.read([0])[0])) for clip in clips}
        for clips in (dataset.train, dataset.val, dataset.test)
    )
    assert (train | val, train & val, test, dataset.protocol.gap) == ({1, 2}, set(), {0}, 8)


def test_own_videos_are_read_by_tfds_and_trained_on_by_name(videos, tmp_path):
    from jaxvfi.data.tfds_builders import VideoFolder

    builder = VideoFolder(videos, data_dir=tmp_path / "tfds")
    builder.download_and_prepare()
    assert np.shape(builder.as_data_source("train")[0]["frames"]) == (9, 64, 96, 3)
    data = open_data("video_folder", Needs(FlowSettings()))
    batch = take(data, 8)
    first, target, last = labels(batch.frames).T
    np.testing.assert_allclose(batch.t, (target - first) / (last - first), atol=1e-5)
    assert not {int(labels(example.first)) // 50 for example in data.validation} & set(first // 50)


def test_another_publishers_videos_in_tfrecord_files(tmp_path):
    tfds, frames = import_tfds(), making.pan(20)
    video = tfds.features.Sequence({"frames": tfds.features.Image(shape=(None, None, 3))})
    tfds.dataset_builders.store_as_tfds_dataset(
        name="others",
        version="1.0.0",
        features=tfds.features.FeaturesDict({"video": video}),
        split_datasets={"train": [(0, {"video": {"frames": frames}})]},
        data_dir=tmp_path / "tfds",
    )
    assert pictures(open_dataset("others").train) == [np.stack(frames).tobytes()]


def test_a_missing_download_or_config_is_named(manual):
    with pytest.raises(UserError, match=f"{manual / 'vimeo_triplet'}: unpack"):
        open_dataset("vimeo90k/triplet")
    with pytest.raises(UserError, match="Did you mean 'triplet'"):
        open_dataset("vimeo90k/triplets")
