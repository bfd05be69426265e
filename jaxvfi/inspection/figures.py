"""The papers' kinds of figure, for one pair of frames and any number of models."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import jax
import numpy as np

from jaxvfi.compiling import built_for, compiler_options
from jaxvfi.errors import UserError
from jaxvfi.evaluation.frame_folders import distinct_folder_names
from jaxvfi.evaluation.metrics import psnr
from jaxvfi.files import write_atomically
from jaxvfi.images import read_image, write_image
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.inspection.layers import layer_table
from jaxvfi.inspection.pictures import Picture, panel_grid, prediction_panels, title
from jaxvfi.inspection.tracing import intermediates
from jaxvfi.models.contract import Prediction
from jaxvfi.reporting import SILENT, Reporter

_ANIMATION_STEPS = 8
_ZOOM_SIDE = 320


def model_panels(
    model: Interpolator,
    frame0: Picture,
    frame1: Picture,
    t: float = 0.5,
    truth: Picture | None = None,
    layers: Sequence[str] = (),
) -> dict[str, Picture]:
    """Labelled pictures of the inputs, the prediction and every named intermediate. See `panel_grid`."""
    if not 0 < t < 1:
        raise UserError(f"t must lie between 0 and 1, not {t}.")
    if model.module.midpoint_only and t != 0.5:
        raise UserError(
            f"{model.name}: it predicts only the middle frame, so it can be inspected only at 0.5."
        )
    options = compiler_options(model.device.platform)
    function = built_for(model.device.platform, partial(intermediates, model.module, layers=layers))
    trace = jax.jit(function, compiler_options=options)
    named = jax.device_get(trace(model.variables, *model.inputs(frame0, frame1, t)))
    frame, flow, mask = (named.pop(name) for name in ("frame", "flow", "mask"))
    return prediction_panels(frame0, frame1, Prediction(frame, flow, mask, extras=_maps(named)), truth)


def zoomed_crops(pictures: Mapping[str, Picture], centre: tuple[int, int]) -> Picture:
    """The same square of each picture, enlarged, beside the first picture with that square marked."""
    first = next(iter(pictures.values()))
    side = _crop_side(first)
    left, top = (
        int(np.clip(middle - side // 2, 0, size - side))
        for middle, size in zip(centre, first.shape[1::-1], strict=True)
    )
    panels = {
        label: cv2.resize(
            picture[top : top + side, left : left + side], (_ZOOM_SIDE,) * 2, interpolation=cv2.INTER_NEAREST
        )
        for label, picture in pictures.items()
    }
    corners = (left, top), (left + side - 1, top + side - 1)
    panels[f"crop, at x {left} and y {top}"] = cv2.rectangle(
        first.copy(), *corners, (255, 0, 0), 1 + side // 48
    )
    return panel_grid(panels, columns=min(len(panels), 5))


def write_figures(
    models: Sequence[Interpolator],
    inputs: tuple[Path, Path],
    folder: Path,
    *,
    t: float = 0.5,
    truth: Path | None = None,
    zoom: tuple[int, int] | None = None,
    layers: Sequence[str] = (),
    reporter: Reporter = SILENT,
) -> None:
    """What `jaxvfi inspect` writes. Every model has run before the first file is written."""
    from jaxvfi.video.job import interpolate_video

    frame0, frame1, *target = _read_alike([*inputs, truth] if truth else inputs)
    height, width = frame0.shape[:2]
    if zoom and not (0 <= zoom[0] < width and 0 <= zoom[1] < height):
        raise UserError(f"The zoom's centre {zoom[0]}, {zoom[1]} lies outside the {width}x{height} frames.")
    named = dict(zip(distinct_folder_names([model.name for model in models], ["crops"]), models, strict=True))
    panels = {}
    for name, model in named.items():
        reporter.say(f"Running {model.name}.")
        panels[name] = model_panels(model, frame0, frame1, t, target[0] if target else None, layers)

    by_title = {name: {title(label): picture for label, picture in panels[name].items()} for name in named}
    shared = next(iter(by_title.values()))
    compared = {"overlaid inputs": shared["overlay"]}
    for name, frame in ((name, by_title[name]["prediction"]) for name in named):
        compared[f"{name}, whole frame {psnr(frame, target[0]):.2f} dB" if target else name] = frame
        if target:
            reporter.say(f"{named[name].name}: PSNR {psnr(frame, target[0]):.2f} dB.")
    compared |= {"ground truth": target[0]} if target else {}
    centre = zoom or _most_different(*((shared["prediction"], *target) if target else (frame0, frame1)))
    write_image(folder / "crops.png", zoomed_crops(compared, centre))
    for name, model in named.items():
        write_image(folder / f"{name}.png", panel_grid(panels[name]))
        for label, picture in by_title[name].items():
            write_image(folder / name / f"{_file_name(label)}.png", picture)
        write_atomically(
            folder / name / "layers.txt", f"{layer_table(model.module, height, width)}\n".encode()
        )
        animation = folder / f"{name}.gif"
        interpolate_video(
            inputs, animation, model=model, factor=_ANIMATION_STEPS, input_fps=1, overwrite=True
        )


def _maps(named: dict[str, Any]) -> dict[str, Any]:
    """Everything that is a batch of pictures, with the members of sequences numbered."""
    activations = {f"layer {path}": output for path, output in named.pop("layers", {}).items()}
    for field in ("flow", "frame"):
        named |= {f"stage {n} {field}": each for n, each in enumerate(named.pop(f"stage_{field}s", ()), 1)}
    for number, candidate in enumerate(named.pop("candidates", ()), 1):
        named[f"probability of motion {number}"] = candidate.probability
        named[f"motion {number} estimate"] = candidate.frames
    maps = {}
    for name, value in (named | activations).items():
        arrays = [array for array in jax.tree.leaves(value) if array.ndim == 4]
        for index, array in enumerate(arrays, 1):
            # A layer's channels are features, however few: not flow or colour.
            picture = array.mean(axis=-1, keepdims=True) if name in activations else array
            maps[f"{name} {index}" if len(arrays) > 1 else name] = picture
    return maps


def _read_alike(paths: Sequence[Path]) -> list[Picture]:
    frames = [read_image(path) for path in paths]
    sizes = [f"{frame.shape[1]}x{frame.shape[0]}" for frame in frames]
    for path, size in zip(paths, sizes, strict=True):
        if size != sizes[0]:
            raise UserError(f"{path}: it is {size}, but {paths[0]} is {sizes[0]}")
    return frames


def _crop_side(picture: Picture) -> int:
    shorter = min(picture.shape[:2])
    return min(shorter, max(32, shorter // 4))


def _most_different(first: Picture, last: Picture) -> tuple[int, int]:
    difference = cv2.absdiff(first, last).mean(axis=-1, dtype=np.float32)
    x, y = cv2.minMaxLoc(cv2.blur(difference, (_crop_side(first),) * 2, borderType=cv2.BORDER_CONSTANT))[3]
    return x, y


def _file_name(label: str) -> str:
    return re.sub(r"[^\w.-]+", "_", label).strip("._") or "model"
