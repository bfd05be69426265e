"""Arrays as pictures. Every function returns 8-bit RGB and runs on the host."""

import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from numpy.typing import ArrayLike

from jaxvfi.evaluation.metrics import psnr

if TYPE_CHECKING:
    from jaxvfi.models.contract import Prediction

Picture = UInt8[np.ndarray, "h w 3"]

ERROR_GAIN = 4

_BACKGROUND = 24
_GAP = 4
_LINE_HEIGHT = 16
_LABEL_HEIGHT = 2 * _LINE_HEIGHT + 6
_MIN_CELL_WIDTH = 224
_BETWEEN_INPUTS = {"pair_flow": "flow", "host_flow": "OpenCV's flow"}
"""The maps of four channels that lead from each input to the other. The rest lead from t to each."""


def frame_picture(frame: ArrayLike) -> Picture:
    """8-bit RGB as it is; floats in [0, 1] clipped and rounded."""
    frame = np.asarray(frame)
    if frame.dtype == np.uint8:
        return frame
    return np.round(np.clip(_finite(frame), 0, 1) * 255).astype(np.uint8)


def longest_flow(flow: ArrayLike) -> float:
    """The length that gets full colour: at least a pixel, and not set by a few stray vectors."""
    lengths = np.linalg.norm(_finite(flow).reshape(-1, 2), axis=-1)
    return max(1.0, float(np.percentile(lengths, 99.5)))


def flow_picture(flow: Float[np.ndarray, "h w 2"], longest: float | None = None) -> Picture:
    """Hue is direction and saturation is length, so that rest is white."""
    x, y = np.moveaxis(_finite(flow), -1, 0)
    saturation = np.minimum(np.hypot(x, y) / (longest or longest_flow(flow)), 1)
    hsv = np.stack([np.degrees(np.arctan2(y, x)) % 360, saturation, np.ones_like(x)], axis=-1)
    return frame_picture(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB))


def flow_key(side: int = 128) -> Picture:
    """The colour of the vector from the centre to each point. The rim is the longest flow."""
    steps = np.linspace(-1, 1, side, dtype=np.float32)
    vectors = np.stack(np.meshgrid(steps, steps), axis=-1)
    picture = flow_picture(vectors, 1)
    picture[np.linalg.norm(vectors, axis=-1) > 1] = _BACKGROUND
    return picture


def map_picture(values: Float[np.ndarray, "h w c"], longest: float | None = None) -> Picture:
    """Two channels as flow, three as colour, any other number as their mean in grey.

    Values that lie in [0, 1] are shown as they are; others are stretched to it.
    """
    values = np.atleast_3d(_finite(values))
    if values.shape[-1] == 2:
        return flow_picture(values, longest)
    if values.shape[-1] != 3:
        values = values.mean(axis=-1, keepdims=True).repeat(3, axis=-1)
    low, high = map_range(values)
    return frame_picture((values - low) / max(high - low, 1e-12))


def map_range(values: np.ndarray) -> tuple[float, float]:
    """The values that `map_picture` draws black and white."""
    values = values if values.shape[-1] == 3 else values.mean(axis=-1)
    low, high = float(values.min()), float(values.max())
    # The margin admits a warped frame's overshoot, but not a faint map of either sign.
    return (low, high) if low < -min(0.2, high / 4) or high > 1.2 else (0, 1)


def error_picture(frame: Picture, truth: Picture) -> Picture:
    """The mean absolute error, from black through red to yellow at 255 / `ERROR_GAIN` levels."""
    error = cv2.convertScaleAbs(cv2.absdiff(frame, truth).mean(axis=-1), alpha=ERROR_GAIN)
    return cv2.cvtColor(cv2.applyColorMap(error, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)


def error_scale(height: int, width: int) -> Picture:
    """The colours of `error_picture` over their values, for a panel of this shape."""
    height, width = max(64, round(height * 320 / width)), 320
    picture, top = np.full((height, width, 3), _BACKGROUND, np.uint8), 256 // ERROR_GAIN
    levels = np.broadcast_to(np.arange(256, dtype=np.uint8)[:, None] // ERROR_GAIN, (32, 256, 3)).copy()
    picture[:32, 24:280] = error_picture(levels, np.zeros_like(levels))
    for level in range(0, top + 1, top // 4):
        _write(picture, str(level), 18 + level * ERROR_GAIN, 50)
    return picture


def prediction_panels(
    frame0: ArrayLike, frame1: ArrayLike, prediction: "Prediction", truth: ArrayLike | None = None
) -> dict[str, Picture]:
    """Labelled pictures of the first example in `prediction`, cropped to the size of the (h, w, 3) frames.

    A label is a title and, after a comma, a score or a scale. An extra with four channels is a pair of flows;
    `map_picture` draws the others.
    """
    first, last = frame_picture(frame0), frame_picture(frame1)
    padded_height, padded_width = prediction.frame.shape[1:3]

    def visible(batch: Any) -> np.ndarray:
        values = np.atleast_3d(_finite(batch[0]))
        rows = np.arange(first.shape[0]) * values.shape[0] // padded_height
        columns = np.arange(first.shape[1]) * values.shape[1] // padded_width
        return values[rows][:, columns]

    frame, flow = frame_picture(visible(prediction.frame)), visible(prediction.flow)
    overlay = cv2.addWeighted(first, 0.5, last, 0.5, 0)
    panels = {"frame 0": first, "frame 1": last, "overlay, of both inputs": overlay}
    if truth is None:
        panels["prediction"] = frame
    else:
        panels[f"prediction, PSNR {psnr(frame, truth := frame_picture(truth)):.2f} dB"] = frame
        panels |= {"truth": truth, "error, mean of R G B": error_picture(frame, truth)}
        panels["error scale, in 8-bit levels"] = error_scale(*first.shape[:2])
    longest = longest_flow(flow)
    panels["flow to frame 0"] = flow_picture(flow[..., :2], longest)
    panels["flow to frame 1"] = flow_picture(flow[..., 2:], longest)
    panels[f"flow key, rim {longest:.1f} px"] = flow_key(min(first.shape[:2]))
    panels["mask, white takes frame 0"] = map_picture(visible(prediction.mask))
    for name, extra in prediction.extras.items():
        panels |= {label: map_picture(values, longest) for label, values in _labelled(name, visible(extra))}
    return panels


def title(label: str) -> str:
    return label.partition(",")[0]


def _labelled(name: str, values: np.ndarray) -> list[tuple[str, np.ndarray]]:
    words = re.sub(r"^([a-z]+)_?([01])$", r"\1 of frame \2", name).replace("warped of", "warped")
    words = words if name.startswith("layer ") else words.replace("_", " ")
    if values.shape[-1] == 4:
        ways = (
            ("from frame 0 to 1", "from frame 1 to 0")
            if name in _BETWEEN_INPUTS
            else ("to frame 0", "to frame 1")
        )
        labels = (f"{_BETWEEN_INPUTS.get(name, words)} {way}" for way in ways)
        return list(zip(labels, np.split(values, 2, axis=-1), strict=True))
    low, high = map_range(values)
    has_no_scale = values.shape[-1] == 2 or (values.shape[-1] == 3 and (low, high) == (0, 1))
    return [(words if has_no_scale else f"{words}, black {low:.3g} to white {high:.3g}", values)]


def panel_grid(panels: Mapping[str, Picture], columns: int | None = None, max_width: int = 640) -> Picture:
    """One picture of all the panels under their labels, in cells shaped like the first."""
    height, width = next(iter(panels.values())).shape[:2]
    zoom = min(math.ceil(_MIN_CELL_WIDTH / width), max_width / max(height, width))
    height, width = max(1, round(height * zoom)), max(_MIN_CELL_WIDTH, round(width * zoom))
    columns = columns or math.ceil(math.sqrt(len(panels)))
    cells = [_cell(label, picture, height, width) for label, picture in panels.items()]
    cells += [np.full_like(cells[0], _BACKGROUND)] * (-len(cells) % columns)
    return np.vstack([np.hstack(cells[start : start + columns]) for start in range(0, len(cells), columns)])


def _cell(label: str, picture: Picture, height: int, width: int) -> Picture:
    zoom = min(height / picture.shape[0], width / picture.shape[1])
    rows, columns = (max(1, round(side * zoom)) for side in picture.shape[:2])
    cell = np.full((_LABEL_HEIGHT + height + _GAP, width + 2 * _GAP, 3), _BACKGROUND, np.uint8)
    cell[_LABEL_HEIGHT : _LABEL_HEIGHT + rows, _GAP : _GAP + columns] = cv2.resize(
        picture, (columns, rows), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_NEAREST
    )
    for line, text in enumerate(reversed(label.split(", ", 1))):
        _write(cell, text, _GAP, _LABEL_HEIGHT - 6 - line * _LINE_HEIGHT)
    return cell


def _write(picture: Picture, text: str, x: int, y: int) -> None:
    """Smaller if it would not fit."""
    font, room = cv2.FONT_HERSHEY_SIMPLEX, picture.shape[1] - x
    scale = 0.45 * min(1, room / max(1, cv2.getTextSize(text, font, 0.45, 1)[0][0]))
    cv2.putText(picture, text, (x, y), font, scale, (235, 235, 235), 1, cv2.LINE_AA)


def _finite(values: ArrayLike) -> np.ndarray:
    # A diverged model is worth looking at too.
    return np.nan_to_num(np.asarray(values, np.float32), posinf=0, neginf=0)
