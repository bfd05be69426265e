import gc
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from jaxvfi import UserError
from jaxvfi.data.batch import Needs
from jaxvfi.data.opening import open_dataset
from jaxvfi.data.records import Records, write_shard
from jaxvfi.data.sampling import tiles
from jaxvfi.data.store import tile_cache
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
    write_video,
    write_vimeo,
)

FLOW = Needs(FlowSettings())
FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def flows(monkeypatch):
    """An entry for each time that flow is computed."""
    calls, original = [], tiles.pair_flow
    monkeypatch.setattr(tiles, "pair_flow", lambda *arguments: calls.append(1) or original(*arguments))
    return calls


def test_long_runs_of_any_length_and_seed_share_a_capped_cache(videos, cache, flows):
    log = Log()
    open_data(videos, FLOW, steps=1000, cache_gigabytes=0.002, synthetic=0.3, reporter=log)
    assert 1e6 < sum(path.stat().st_size for path in cache.rglob("*.records")) <= 2e6
    assert "Cache: up to 2.0 MB" in log.text and flows
    flows.clear()
    open_data(videos, FLOW, steps=5000, seed=1, cache_gigabytes=0.002, synthetic=0.3)
    assert not flows


def test_a_short_run_computes_little(videos, tmp_path, flows):
    open_data(videos, FLOW, steps=2)
    assert 0 < len(flows) <= 8
    flows.clear()
    open_data(write_vimeo(tmp_path / "vimeo", 20), FLOW, steps=2)
    assert 8 <= len(flows) <= 9


def test_a_stale_cache_is_not_used(tmp_path, flows):
    path = write_video(tmp_path / "a.mkv", labelled(pan(24), 1))
    assert (labels(take(open_data(path, FLOW), 2).frames) == 1).all()
    write_video(path, labelled(pan(24), 2))
    assert (labels(take(open_data(path, FLOW), 2).frames) == 2).all()
    flows.clear()
    open_data(path, Needs(FlowSettings(dis_descent_steps=4)))
    assert flows


def test_an_interrupted_build_continues(videos, cache, flows, monkeypatch):
    monkeypatch.setattr(tile_cache, "_TRIPLETS_PER_SHARD", 2)
    unbroken, all_flows = take(open_data(videos, FLOW, steps=16), 16), len(flows)
    shutil.rmtree(cache)

    class Interrupting(Log):
        def progress(self, task, done, total, note=""):
            if done > 0.8 * total:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        open_data(videos, FLOW, steps=16, reporter=Interrupting())
    flows.clear()
    assert same(take(open_data(videos, FLOW, steps=16), 16), unbroken)
    assert 0 < len(flows) < all_flows / 3


def test_clips_cached_side_by_side_give_the_same_tiles(videos, cache, monkeypatch):
    monkeypatch.setattr(tile_cache, "core_count", lambda: 1)
    in_turn = take(open_data(videos, FLOW, steps=16), 16)
    shutil.rmtree(cache)
    monkeypatch.setattr(tile_cache, "core_count", lambda: 16)
    assert same(take(open_data(videos, FLOW, steps=16), 16), in_turn)


def test_two_openers_build_it_once(videos, cache, flows):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: open_data(videos, FLOW), range(2))
    assert same(take(first, 4), take(second, 4))
    together = len(flows)
    shutil.rmtree(cache)
    open_data(videos, FLOW)
    assert len(flows) == 2 * together


def test_a_new_cache_pushes_out_old_ones_but_none_in_use(videos, cache, monkeypatch):
    monkeypatch.setenv("JAXVFI_CACHE_GIGABYTES", "1e-6")
    running, log = open_data(videos, synthetic=0.3), Log()
    before = take(running, 4)
    open_data(videos, sampling_seed=1)
    assert len(list(cache.glob("*-*"))) == 3
    gc.collect()
    open_data(videos, sampling_seed=2, reporter=log)
    assert len(list(cache.glob("*-*"))) == 3 and "of unused caches" in log.text
    assert same(take(running, 4), before)


def test_a_short_disk_is_refused_before_any_work(videos, flows, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100_000))
    with pytest.raises(UserError, match=r"only 0\.1 MB is free"):
        open_data(videos, FLOW)
    assert not flows


def test_a_damaged_shard_is_noticed_and_made_again(videos, cache):
    sound = take(open_data(videos), 8)
    shard = next(cache.rglob("0-0.records"))
    content = shard.read_bytes()
    shard.write_bytes(content[:-100])
    assert same(take(open_data(videos), 8), sound)
    shard.write_bytes(content[:5000] + bytes(50) + content[5050:])
    with pytest.raises(UserError, match="damaged"):
        take(open_data(videos), 8)
    assert same(take(open_data(videos), 8), sound)


def test_records_come_back_in_any_order(tmp_path):
    rng = np.random.default_rng(0)
    records = [{"a": rng.random((rng.integers(1, 9), 3)).T, "t": np.array(n, "f2")} for n in range(9)]
    shards = {tmp_path / "a": records[:4], tmp_path / "empty": [], tmp_path / "b": records[4:]}
    for path, part in shards.items():
        write_shard(path, part)
    stored = Records(shards)
    for n in rng.permutation(len(records)):
        assert np.array_equal(stored[n]["a"], records[n]["a"]) and stored[n]["t"] == n
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:-8] + (99).to_bytes(8, "little"))
    with pytest.raises(UserError, match="newer jaxvfi"):
        Records(shards)


def test_the_stored_cache_of_format_1_opens():
    stored = Records([FIXTURES / "cache-v1.records"])
    assert len(stored) == 2
    for tile in stored:
        first, target, last = labels(tile["frames"])
        assert tile["t"] == pytest.approx((target - first) / (last - first))
        shifts = SPEED * np.array([last - first, first - last, first - target, last - target])
        flows = np.concatenate([tile["flow"], tile["teacher"]], axis=-1)
        np.testing.assert_allclose(np.median(flows[..., ::2], axis=(0, 1)), shifts, atol=0.3)


def test_the_stored_pack_of_format_1_opens():
    path = FIXTURES / "pack-v1.pack"
    assert open_dataset(path).val
    batch = take(open_data(path, FLOW, max_gap=2), 2)
    assert np.median(batch.flow[..., 0]) == pytest.approx(2 * SPEED, abs=0.3)
