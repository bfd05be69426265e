"""The record of which clips a run trained on, so that scores on them are not taken for held-out ones."""

import json
from collections.abc import Sequence
from pathlib import Path

from jaxvfi.data.parallel import ordered_map
from jaxvfi.data.sampling.footage import Stretch
from jaxvfi.files import write_atomically

TrainedOn = dict[str, int]
"""From a clip's signature to the first of its frames that training could draw."""

TRAINED_ON_FILE = "trained_on.json"


def signatures(stretches: Sequence[Stretch]) -> TrainedOn:
    """Data from Python is left out: all of it would have to be read."""
    on_disk = (stretch for stretch in stretches if stretch.clip.files)
    return dict(ordered_map(lambda stretch: (stretch.clip.signature, stretch.start), on_disk))


def write_trained_on(run: Path, *records: TrainedOn) -> None:
    starts = sorted((item for record in records for item in record.items()), reverse=True)
    write_atomically(run / TRAINED_ON_FILE, json.dumps(dict(starts)).encode())


def read_trained_on(run: Path) -> TrainedOn:
    try:
        return {
            signature: int(start)
            for signature, start in json.loads((run / TRAINED_ON_FILE).read_bytes()).items()
        }
    except (AttributeError, OSError, TypeError, ValueError):  # Earlier releases wrote none.
        return {}
