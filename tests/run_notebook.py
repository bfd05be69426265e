"""Run every cell of the notebook, briefly, in the current folder. Usage: run_notebook.py [GIT_URL]"""

import json
import os
import sys
from pathlib import Path

NOTEBOOK = Path(__file__).parents[1] / "notebooks" / "tour.ipynb"
BRIEFLY = {"steps": 2, "batch_size": 1, "widths": [4], "algorithm": "adam", "val_crop": 32, "val_examples": 1}

os.environ["MPLBACKEND"] = "agg"
names = {}
for cell in json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]:
    if cell["cell_type"] == "code":
        source = "".join(cell["source"]).replace('URL = ""', f"URL = {''.join(sys.argv[1:])!r}")
        exec(compile(source, cell["id"], "exec"), names)
    if "parameters" in cell["metadata"].get("tags", ()):
        names |= {"SECONDS": 0.1, "TRAINING": BRIEFLY}

assert len(list(names["read_rgb"](Path("slow.mp4")))) >= 8
assert names["influence"][120:150, 225:255].mean() > 10 * names["influence"].mean()
assert names["result"].model.module.edges == "concat"
