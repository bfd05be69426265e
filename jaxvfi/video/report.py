"""`--report`: what a job found, as JSON."""

from pathlib import Path
from typing import Any

from jaxvfi.errors import UserError
from jaxvfi.files import check_writable, write_json
from jaxvfi.video.retime.summary import Summary


def check_report(path: Path, overwrite: bool) -> None:
    """An earlier report may always be replaced."""
    check_writable(path)
    if path.suffix.lower() != ".json":
        raise UserError(f"{path}: a report's name must end in .json")
    if path.exists() and not overwrite and b'"source_frames"' not in path.read_bytes():
        raise UserError(f"{path}: it exists already; pass --overwrite to replace it")


def write_report(path: Path, result: Summary | list[Summary]) -> None:
    write_json(path, list(map(_entry, result)) if isinstance(result, list) else _entry(result))


def _entry(summary: Summary) -> dict[str, Any]:
    return {
        "source": str(summary.source),
        "output": str(summary.output),
        "status": summary.status,
        "error": summary.error,
        "source_frames": summary.source_frames,
        "frames": summary.frames,
        "new_frames": summary.new_frames,
        "cuts": summary.cut_times,
        "repeats": summary.repeat_times,
        "pauses": summary.pause_times,
        "damage": summary.damage_times,
        "notes": summary.notes,
    }
