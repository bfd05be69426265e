import numpy as np
import pytest

from jaxvfi.data.batch import Needs
from jaxvfi.data.config import DataConfig
from jaxvfi.data.opening import open_dataset
from jaxvfi.data.sampling.compression import sometimes_compressed
from jaxvfi.data.store.flow_cache import SequenceSampler
from jaxvfi.flow.settings import FlowSettings
from tests.data.making import open_data, pan, same, take, write_video, write_vimeo
from tests.pictures import psnr


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(48, 64), (34, 50), (8, 8)])
def test_frames_come_back_in_order_with_a_loss(size):
    frames = np.stack(pan(7, size=size)[::3])
    for seed in range(12):
        results = sometimes_compressed(np.random.default_rng(seed), frames, 1)
        scores = np.array([[psnr(result, frame) for frame in frames] for result in results])
        assert scores.argmax(axis=1).tolist() == [0, 1, 2]
        assert scores.diagonal().min() > 18 and scores.max() < 50


def test_the_share_is_kept():
    rng, frames = np.random.default_rng(0), np.stack(pan(3, size=(16, 16)))
    assert 15 < sum(sometimes_compressed(rng, frames, 0.25) is not frames for _ in range(100)) < 35


def test_footage_gets_a_cache_of_its_own(tmp_path):
    path = write_video(tmp_path / "a.mkv", pan(40))
    clean, compressed = (take(open_data(path, compressed=share, motion_bias=0), 2) for share in (0, 1))
    assert 20 < psnr(clean.frames, compressed.frames) < 50
    assert same(take(open_data(path, motion_bias=0), 2), clean)


def test_a_sequence_is_read_again_as_its_cached_flow_saw_it(tmp_path):
    clips = open_dataset(str(write_vimeo(tmp_path, 2))).train
    sampler = SequenceSampler(clips, DataConfig(crop=32, compressed=1), Needs(FlowSettings()), seed=0)
    frames = sampler.whole(3)["frames"]
    np.testing.assert_array_equal(sampler.with_frames(3, sampler.flows(3))["frames"], frames)
    assert not any(np.array_equal(frames, clip.read([0, 1, 2])) for clip in clips)
