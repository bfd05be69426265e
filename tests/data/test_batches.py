import shutil

import cv2
import numpy as np
import pytest

from jaxvfi import UserError
from jaxvfi.data.batch import Needs
from jaxvfi.data.config import DataConfig
from jaxvfi.flow.settings import FlowSettings
from tests.data.making import (
    SPEED,
    Log,
    labelled,
    labels,
    open_data,
    pan,
    same,
    take,
    write_frames,
    write_video,
    write_vimeo,
)
from tests.pictures import panning, texture

BOTH_FLOWS = Needs(FlowSettings(), teacher=True)


def warp_error(source, target, flow):
    """The mean error of `source` sampled along `flow`, where that stays inside the crop."""
    side = len(source)
    places = np.dstack(np.meshgrid(range(side), range(side))) + cv2.resize(flow.astype("f4"), (side, side))
    warped = cv2.remap(source, places.astype("f4"), None, cv2.INTER_LINEAR)
    return cv2.absdiff(warped, target)[((places >= 0) & (places <= side - 1)).all(axis=-1)].mean()


def swirl(count, seed):
    """Rotation, so that the flow differs from place to place and a misplaced crop of it would show."""
    picture = texture(128, 160, seed)
    turns = (cv2.getRotationMatrix2D((80, 64), 1.5 * index, 1) for index in range(count))
    return [cv2.warpAffine(picture, turn, (160, 128), borderMode=cv2.BORDER_REFLECT) for turn in turns]


@pytest.mark.parametrize(("length", "min_shrink"), [(20, 1), (20, 4), (5, 1)])
def test_cropped_flow_warps_each_frame_onto_the_other(tmp_path, length, min_shrink):
    for clip in range(3):
        write_frames(tmp_path / "clips" / str(clip), swirl(length, clip))
    needs = Needs(FlowSettings(min_shrink=min_shrink), teacher=True)
    batch = take(open_data(tmp_path / "clips", needs, scales=(1.0, 0.77)), 6)
    assert [(array.shape[1:], array.dtype) for array in batch] == [
        ((3, 32, 32, 3), np.uint8),
        ((), np.float32),
        ((16, 16, 4), np.float16),
        ((16, 16, 4), np.float16),
    ]
    flows = {(2, 0): batch.flow[..., :2], (0, 2): batch.flow[..., 2:]}
    flows |= {(0, 1): batch.teacher[..., :2], (2, 1): batch.teacher[..., 2:]}
    for (source, target), flow in flows.items():
        errors = [
            [warp_error(frames[source], frames[target], field) for field in (own, 0 * own, others)]
            for frames, own, others in zip(batch.frames, flow, np.roll(flow, 1, axis=0), strict=True)
        ]
        own, none, others = np.median(errors, axis=0)
        assert own < 0.3 * min(none, others)


@pytest.mark.parametrize("midpoint_only", [False, True])
def test_gaps_vary_with_the_right_t(videos, midpoint_only):
    batch = take(open_data(videos, Needs(midpoint_only=midpoint_only), steps=40, max_gap=5), 40)
    first, target, last = labels(batch.frames).T
    np.testing.assert_allclose(batch.t, (target - first) / (last - first), atol=1e-6)
    assert set(last - first) == ({2, 4} if midpoint_only else {2, 3, 4, 5})
    assert (batch.t == 0.5).all() == midpoint_only
    assert batch.flow is None and batch.teacher is None


def test_min_gap_fixes_the_distance_between_the_inputs(videos, tmp_path):
    first, target, last = labels(take(open_data(videos, steps=20, min_gap=5, max_gap=5), 20).frames).T
    assert set(last - first) == {5} and set(target - first) == {1, 2, 3, 4}
    with pytest.raises(UserError, match="min_gap"):
        take(open_data(write_vimeo(tmp_path / "vimeo", 6), min_gap=3), 1)


@pytest.mark.parametrize("kind", ["videos", "sequences"])
def test_an_example_depends_only_on_seed_step_and_place(videos, tmp_path, kind):
    path = videos if kind == "videos" else write_vimeo(tmp_path / "vimeo", 6, length=7)
    data = open_data(path, BOTH_FLOWS, synthetic=0.3)
    whole = take(data, 12)
    assert same(take(data, 2, start=9), [array[36:44] for array in whole])
    assert same(take(data, 1, start=3, host_index=1, host_count=2), [array[14:16] for array in whole])
    shutil.rmtree(tmp_path / "cache")
    assert same(take(open_data(path, BOTH_FLOWS, synthetic=0.3), 12), whole)
    assert not same(take(open_data(path, BOTH_FLOWS, synthetic=0.3, seed=1), 12), whole)
    with pytest.raises(UserError, match="over 3 hosts"):
        take(data, 1, host_count=3)


@pytest.mark.parametrize("share", [0.25, 1.0])
def test_the_share_of_generated_scenes(videos, share):
    frames = take(open_data(videos, synthetic=share), 8).frames
    real = [np.ptp(example[0, ..., 2]) == 0 and 1 < np.ptp(labels(example)) <= 4 for example in frames]
    assert len(real) * (1 - share) <= sum(real) <= len(real) * (1 - share) + 2


def test_whole_clips_are_held_out(videos):
    data = open_data(videos, steps=20)
    held = {int(labels(example.first)) // 50 for example in data.validation}
    assert len(data.validation) == 2 and len(held) == 1
    assert set(labels(take(data, 20).frames).ravel() // 50) == {0, 1, 2} - held


def test_validation_data_inside_the_training_folder_is_not_trained_on(videos):
    data = open_data(videos, steps=20, val_path=str(videos / "1.mkv"))
    assert {int(labels(example.first)) // 50 for example in data.validation} == {1}
    assert set(labels(take(data, 20).frames).ravel() // 50) == {0, 2}


def test_a_single_clip_is_split_by_time_with_a_gap(videos):
    data = open_data(videos / "0.mkv", steps=20)
    assert max(labels(example.last) for example in data.validation) + 1 < labels(take(data, 20).frames).min()


def flawed_clip(flaw):
    """Frames and timestamps with one flaw, between frames 19 and 20."""
    steady = range(40)
    if flaw == "a cut":
        return pan(20, 1) + pan(20, 2), steady
    if flaw == "a stall in the clock":
        return pan(40), [index + 6 * (index >= 20) for index in steady]
    jump = {"a repeated frame": -SPEED, "a jump": 4 * SPEED}[flaw]
    return panning(64, 96, [SPEED * index + jump * (index >= 20) for index in steady]), steady


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ("a cut", "a cut"),
        ("a repeated frame", "a repeated frame"),
        ("a jump", "uneven timing"),
        ("a stall in the clock", "uneven timing"),
    ],
)
def test_flawed_triplets_are_left_out(tmp_path, flaw, reason):
    frames, ticks = flawed_clip(flaw)
    path, log = write_video(tmp_path / "a.mkv", labelled(frames, range(40)), ticks), Log()
    first, _, last = labels(take(open_data(path, steps=40, reporter=log), 40).frames).T
    assert not ((first < 20) & (last >= 20)).any()
    assert (last < 20).any() and (first >= 20).any()
    assert f"for {reason}" in log.text


def test_a_still_video_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"a\.mkv: no triplet .* a repeated frame"):
        open_data(write_video(tmp_path / "a.mkv", [texture(48, 48)] * 20))


def test_tiles_lie_where_the_picture_moves(tmp_path):
    frames = [texture(160, 240) // 2 for _ in range(24)]
    for frame, patch in zip(frames, pan(24, size=(24, 24)), strict=True):
        frame[100:124, 30:54] = patch
    path = write_video(tmp_path / "a.mkv", frames)

    def share_in_motion(bias):
        crops = take(open_data(path, motion_bias=bias, timing_tolerance=1), 8).frames
        return np.mean([(crop[0] != crop[2]).any() for crop in crops])

    assert share_in_motion(0) < 0.4 and share_in_motion(1) > 0.9


def test_frames_smaller_than_the_crop_are_enlarged(videos):
    assert take(open_data(videos, crop=80, tile=0), 1).frames.shape == (4, 3, 80, 80, 3)


@pytest.mark.parametrize("damage", ["truncated", "not a video", "a bad frame", "another size"])
def test_a_damaged_clip_is_named_counted_and_not_used(videos, tmp_path, damage):
    folder, frames, log = shutil.copytree(videos, tmp_path / "clips"), labelled(pan(24), 200), Log()
    if damage in ("truncated", "not a video"):
        content = (path := write_video(folder / "bad.mkv", frames)).read_bytes()
        path.write_bytes(content[: len(content) * 2 // 3] if damage == "truncated" else b"text")
    else:
        path = write_frames(folder / "bad", [*frames[:-1], frames[-1][:40]]) / "23.png"
        if damage == "a bad frame":
            path.write_bytes(b"text")
    data = open_data(folder, steps=40, reporter=log)
    assert str(path) in log.text and "clips left out: 1." in log.text
    assert labels(take(data, 40).frames).max() < 200
    with pytest.raises(UserError, match=path.name):
        open_data(path if path.suffix == ".mkv" else path.parent)


@pytest.mark.parametrize("needs", [Needs(), BOTH_FLOWS])
def test_every_sequence_is_trained_on_whatever_the_cache_limit(tmp_path, needs):
    data = open_data(write_vimeo(tmp_path / "vimeo", 14), needs, steps=100, cache_gigabytes=1e-6)
    held = [int(labels(example.first)) for example in data.validation]
    for epoch in range(2):
        assert sorted([*labels(take(data, 3, start=3 * epoch).frames)[:, 0], *held]) == list(range(14))


def test_a_bad_picture_in_a_sequence_stops_training_with_its_name(tmp_path):
    data = open_data(write_vimeo(tmp_path / "vimeo", 6))
    number = labels(take(data, 1).frames)[2, 0]
    (path := tmp_path / f"vimeo/sequences/00001/{number:04}/im3.png").write_bytes(b"text")
    with pytest.raises(UserError, match=f"^{path}: not a readable image$"):
        take(data, 1)


def test_own_teacher_flow_is_scaled_and_only_its_triplets_are_drawn(videos, tmp_path):
    for clip in range(3):
        (folder := tmp_path / "flow" / f"{clip}.mkv").mkdir(parents=True)
        for end, vector in ((9, (-1, 3)), (11, (2, 5))):
            cv2.writeOpticalFlow(str(folder / f"10_{end}.flo"), np.full((32, 48, 2), vector, np.float32))
    batch = take(open_data(videos, Needs(teacher=True), teacher_path=str(tmp_path / "flow")), 2)
    assert (labels(batch.frames) % 50 == [9, 10, 11]).all() and (batch.teacher == [-2, 6, 4, 10]).all()
    for path in tmp_path.rglob("10_9.flo"):
        path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(UserError, match=r"10_9\.flo: not a whole"):
        open_data(videos, Needs(teacher=True), teacher_path=str(tmp_path / "flow"))


def test_a_teacher_folder_without_flow_is_refused(videos):
    with pytest.raises(UserError, match=r"no \.flo files"):
        open_data(videos, Needs(teacher=True), teacher_path=str(videos))


def test_the_fingerprint_follows_the_content_and_not_the_place(videos, tmp_path):
    moved = shutil.copytree(videos, tmp_path / "moved", copy_function=shutil.copy)
    before = open_data(videos).fingerprint
    assert open_data(moved).fingerprint == before
    write_video(moved / "1.mkv", pan(24, 9))
    assert open_data(moved).fingerprint != before


@pytest.mark.parametrize(
    "field", [{"crop": 33}, {"max_gap": 1}, {"scales": ()}, {"synthetic": float("nan")}, {"tile": 100}]
)
def test_an_impossible_setting_is_named(field):
    with pytest.raises(UserError, match=f"data.{next(iter(field))}"):
        DataConfig(**field)
