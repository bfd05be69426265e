"""What can be measured: the rows of the table of targets, and the sweeps over models, sizes and lengths."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import jaxvfi
from benchmarks.commands import python
from benchmarks.fetch_peers import RIFE_WEIGHTS
from benchmarks.footage import Footage
from benchmarks.timing import Case, Work

SIZES = {"360p": "640x360", "480p": "854x480", "720p": "1280x720", "1080p": "1920x1080", "4k": "3840x2160"}
SHIPPED = sorted(path.stem for path in (Path(jaxvfi.__file__).parent / "weights").glob("*.safetensors"))
SHIPPED.remove("lpips")
RECIPES = ("swift", "eanet_aug", "fastrife_gf", "fastrife_lk", "rife", "rife4")

_PYTORCH = "RIFE 4.0, PyTorch"
_UNTRAINED = "import sys, benchmarks.calls; benchmarks.calls.untrained_weights(*sys.argv[1:])"


@dataclass(frozen=True)
class Settings:
    """Where a field is empty, each case has its own."""

    video: Path
    folder: Path
    models: list[str]
    sizes: list[str]
    lengths: list[int]
    batch_size: int
    crop: int

    def footage(self, *sizes: str) -> list[Footage]:
        sides = (SIZES.get(size.lower(), size).split("x") for size in self.sizes or sizes)
        return [Footage(self.video, self.folder, int(width), int(height)) for width, height in sides]

    def loadable(self, *models: str) -> Iterator[tuple[str, str]]:
        """Each model's name, and what to load for it."""
        for model in self.models or models:
            path = self.folder / f"{model}.safetensors"
            needs_weights = model in RECIPES and model != "swift"
            if needs_weights and not path.exists():
                python("-c", _UNTRAINED, model, path)
            yield model, str(path) if needs_weights else model


def work(name: str, *arguments: Any) -> Callable[[], Work]:
    """By name, so that JAX and PyTorch are each imported only by the worker that needs them."""
    return partial(_make, name, *arguments)


def _make(name: str, *arguments: Any) -> Work:
    module, function = name.split(".")
    return getattr(import_module(f"benchmarks.{module}"), function)(*arguments)


def _new_frames(models: list[tuple[str, str]], footages: list[Footage], target: str) -> Iterator[Case]:
    for name, model in models:
        for footage in footages:
            ours, peer = work("calls.new_frame", model, footage), work("torch_calls.new_frame", footage)
            yield Case(f"A new frame, {footage}", {name: ours, _PYTORCH: peer}, target)


def swift(settings: Settings) -> Iterator[Case]:
    for footage in settings.footage("448x256", "720x480", "720p", "1080p"):
        target = "7x" if footage.height >= 720 else "4x"
        yield from _new_frames(list(settings.loadable("swift")), [footage], target)


def rife(settings: Settings) -> Iterator[Case]:
    return _new_frames([("RIFE 4.0", str(RIFE_WEIGHTS))], settings.footage("720p", "1080p"), "2x")


def video(settings: Settings) -> Iterator[Case]:
    for name, model, footage, count in _grid(settings, ["swift"], ["720p"], [200]):
        contenders = {
            name: work("commands.interpolate", model, footage, count),
            "ffmpeg minterpolate": work("commands.minterpolate", footage, count),
            "on one core": work("commands.interpolate_on_one_core", model, footage, count),
        }
        title = f"interpolate, {count} frames of {footage} doubled"
        yield Case(title, contenders, "4.5x and, on two cores, 1.8x", is_long=True)


def batch(settings: Settings) -> Iterator[Case]:
    for name, model, footage, count in _grid(settings, ["swift"], ["720p"], [200]):
        ours, whole = (work(f"commands.{kind}", model, footage, count) for kind in ("batch", "one_clip"))
        title = f"interpolate, ten clips with {count} frames of {footage} in all"
        yield Case(title, {name: ours, "one clip": whole}, "near 1x", is_long=True)


def pipe(settings: Settings) -> Iterator[Case]:
    for name, model, footage, count in _grid(settings, ["swift"], ["720p"], [200]):
        ours, files = (work("commands.raw_frames", model, footage, count, piped) for piped in (True, False))
        title = f"interpolate, {count} frames of {footage} through pipes"
        yield Case(title, {name: ours, "from file to file": files}, "1x", is_long=True)


def seven(settings: Settings) -> Iterator[Case]:
    for name, model in settings.loadable("swift"):
        for footage in settings.footage("720p"):
            together, apart = (work("calls.seven_frames", model, footage, flag) for flag in (True, False))
            yield Case(f"Seven frames from a pair, {footage}", {name: together, "seven calls": apart}, "1.5x")


def rife_step(settings: Settings) -> Iterator[Case]:
    size, crop = settings.batch_size, settings.crop
    fields = {"model.version": "4.0", "loss.census": 0.0, "batch_size": size, "data.crop": crop}
    fields |= dict.fromkeys(("flip", "turn", "reverse"), False)  # The peer does not augment.
    ours, peer = work("calls.train_step", "rife4", fields), work("torch_calls.train_step", size, crop)
    yield Case(f"A train step, {size} crops of {crop}", {"RIFE 4.0": ours, _PYTORCH: peer}, "1.5x")


def eanet_step(settings: Settings) -> Iterator[Case]:
    size, crop = settings.batch_size, settings.crop
    ours = work("calls.train_step", "eanet_aug", {"batch_size": size, "data.crop": crop})
    contenders = {"eanet_aug": ours, "its PyTorch twin": work("torch_calls.eanet_step", size, crop)}
    yield Case(f"A train step, {size} crops of {crop}", contenders, "2x")


def warp(settings: Settings) -> Iterator[Case]:
    kinds = {"": (), " and its gradient in the flow": (1,), " and its gradients in flow and image": (0, 1)}
    for footage in settings.footage("720p"):
        for kind, gradients in kinds.items():
            ours, peer = work("calls.warp", footage, gradients), work("torch_calls.warp", footage, gradients)
            yield Case(f"Warp{kind}, {footage}", {"warp": ours, "grid_sample": peer}, "2x")


def start_up(settings: Settings) -> Iterator[Case]:
    yield Case("--help", {"jaxvfi": work("commands.help_text")}, "under 0.5 s")
    for name, model in settings.loadable("swift"):
        for footage in settings.footage("720p"):
            ours = work("commands.first_frame", model, footage)
            yield Case(f"A second run's first frame, {footage}", {name: ours}, "under 3 s")


def sweep_call(settings: Settings) -> Iterator[Case]:
    for name, model in settings.loadable(*SHIPPED):
        for footage in settings.footage(*SIZES):
            yield Case(f"A new frame, {footage}", {name: work("calls.new_frame", model, footage)})


def sweep_interpolate(settings: Settings) -> Iterator[Case]:
    for name, model, footage, count in _grid(settings, SHIPPED, list(SIZES), [12]):
        ours = work("commands.interpolate", model, footage, count)
        yield Case(f"interpolate, {count} frames of {footage} doubled", {name: ours}, is_long=True)


def sweep_eval(settings: Settings) -> Iterator[Case]:
    for name, model, footage, count in _grid(settings, SHIPPED, list(SIZES), [12], step=1):
        ours = work("commands.evaluate", model, footage, count)
        yield Case(f"eval, every tenth of {count} frames of {footage}", {name: ours}, is_long=True)


def sweep_flow(settings: Settings) -> Iterator[Case]:
    for recipe in settings.models or ["swift", "fastrife_gf", "fastrife_lk", "rife"]:
        for footage in settings.footage(*SIZES):
            for count in settings.lengths or [200, 2000]:
                ours = work("calls.precompute", recipe, footage.video(count), count)
                yield Case(f"Precomputing {count} tiles from {footage}", {recipe: ours}, is_long=True)


def sweep_train(settings: Settings) -> Iterator[Case]:
    size, crop = settings.batch_size, settings.crop
    for recipe in settings.models or RECIPES:
        ours = work("calls.train_step", recipe, {"batch_size": size, "data.crop": crop})
        yield Case(f"A train step, {size} crops of {crop}", {recipe: ours})


def _grid(
    settings: Settings, models: list[str], sizes: list[str], lengths: list[int], step: int = 2
) -> Iterator[tuple[str, str, Footage, int]]:
    for name, model in settings.loadable(*models):
        for footage in settings.footage(*sizes):
            for count in settings.lengths or lengths:
                # Made here, or the memory of making it would count as a worker's.
                footage.video(count, step)
                yield name, model, footage, count


TARGETS = (swift, rife, video, eanet_step)
OTHERS = (batch, pipe, seven, rife_step, warp, start_up)
SWEEPS = (sweep_call, sweep_interpolate, sweep_eval, sweep_flow, sweep_train)
