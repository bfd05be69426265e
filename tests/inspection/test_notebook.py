import json
from pathlib import Path

import matplotlib
import pytest

from jaxvfi.video.reader import count_frames

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "tour.ipynb"
TINY = {
    "steps": 2,
    "batch_size": 1,
    "model.widths": [4],
    "algorithm": "adam",
    "val_crop": 32,
    "val_examples": 1,
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_every_cell_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {}
    for cell in json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec(compile("".join(cell["source"]), cell["id"], "exec"), names)
        if "parameters" in cell["metadata"].get("tags", ()):
            names |= {"SECONDS": 0.1, "TRAINING": TINY}
    assert count_frames(tmp_path / "slow.mp4") >= 8
    assert names["influence"][120:150, 225:255].mean() > 10 * names["influence"].mean()
    assert names["tuned"].module.edges == "concat"
