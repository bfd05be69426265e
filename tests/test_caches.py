import os
import subprocess
import sys

import pytest

from jaxvfi import caches
from jaxvfi.cli.main import main


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXVFI_CACHE", str(tmp_path))
    return tmp_path


def stored(path, size, day):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(size))
    for each in (path, path.parent):
        os.utime(each, (86400 * day,) * 2)
    return path


def data_cache(number, day):
    return stored(caches.data_folder() / f"tiles-{number:016x}" / "0.records", 100_000, day).parent


def program(number, size, day):
    return stored(caches.program_folder() / f"jit_f-{number:064x}-cache", size, day)


def test_the_unused_caches_used_longest_ago_go_first():
    newest, held, used_again, oldest = map(data_cache, range(4), (9, 1, 2, 3))
    caches.Lease([used_again])
    lease = caches.Lease([held])
    os.utime(held, (0, 0))
    assert [entry.path for entry in caches.trim_data(300_000)] == [oldest]
    assert [entry.path for entry in caches.trim_data(0)] == [newest, used_again]
    del lease
    assert [entry.path for entry in caches.trim_data(0)] == [held]


def test_programs_are_capped_and_empty_ones_go():
    paths = [program(0, 100, 3), program(1, 100, 1), program(2, 100, 2), program(3, 0, 4)]
    caches.trim_programs(250)
    assert [path.exists() for path in paths] == [True, False, True, False]


def test_the_command_lists_and_clears_only_what_is_ours_and_unused(root, capsys):
    held, unused, compiled = data_cache(0, 1), data_cache(1, 2), program(0, 300_000, 1)
    foreign = [stored(root / name, 1, 1) for name in ("data/photos/a.png", "compiled/notes-cache", "b.txt")]
    script = (
        "import sys, pathlib, jaxvfi.caches as c; l = c.Lease([pathlib.Path(sys.argv[1])]); print(); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-uc", script, held], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as run:
        run.stdout.readline()
        assert main(["cache"]) == 0
        listing = capsys.readouterr().out
        assert (
            "0.2 MB of at most 32.0 GB" in listing and unused.name in listing and listing.count("in use") == 1
        )
        assert main(["cache", "--clear"]) == 0
        assert "Removed 0.4 MB" in capsys.readouterr().out
        assert held.exists() and not unused.exists() and not compiled.exists()
        run.kill()
    assert main(["cache", "--clear"]) == 0
    assert not held.exists() and all(path.exists() for path in foreign)


def test_a_cap_that_is_no_number_is_named(monkeypatch, capsys):
    monkeypatch.setenv("JAXVFI_CACHE_GIGABYTES", "lots")
    assert main(["cache"]) == 1
    assert "JAXVFI_CACHE_GIGABYTES must be" in capsys.readouterr().err


DAMAGE_AND_COMPILE_AGAIN = """
import jax
from jaxvfi import caches
jax.config.update("jax_compilation_cache_dir", str(caches.program_folder()))
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
with caches.tending_programs():
    for kept in (0, 50, None):
        jax.clear_caches()
        assert jax.jit(lambda x: 2 * x)(1).item() == 2
        (entry,) = caches.programs()
        assert entry.size > 50
        entry.path.write_bytes(entry.path.read_bytes()[:kept])
"""


def test_a_program_that_a_full_disk_cut_short_is_written_anew_without_a_warning():
    done = subprocess.run([sys.executable, "-c", DAMAGE_AND_COMPILE_AGAIN], capture_output=True, text=True)
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
