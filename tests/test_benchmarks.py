import json

import pytest

from benchmarks.__main__ import main


@pytest.mark.slow
def test_a_comparison_reports_both_sides(tmp_path, capsys, monkeypatch):
    for name in "JAXVFI_CACHE", "PYTHONPYCACHEPREFIX":  # It sets them.
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    options = ["video", "--model", "blend", "--size", "96x64", "--frames", "6", "--repeats", "1", "--json"]
    assert main([*options, str(tmp_path / "speed.json")]) == 0
    (case,) = json.loads((tmp_path / "speed.json").read_text())["cases"]
    ours, peer, _ = case["timings"]
    assert f"{peer['seconds'] / ours['seconds']:.2f}x (" in capsys.readouterr().out
    assert all(float(timing["note"].split()[0]) > 25 and timing["peak_bytes"] for timing in (ours, peer))
