"""Our side of the work that is timed inside one Python process."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxvfi
from benchmarks.footage import Footage, warp_inputs
from benchmarks.timing import Work, warm
from jaxvfi.allocator import reusing_memory, use_one_heap
from jaxvfi.compiling import COMPILER_OPTIONS, built_for
from jaxvfi.inspection.layers import layer_table
from jaxvfi.ops import warp as warping
from jaxvfi.reporting import SILENT
from jaxvfi.training.config import Config
from jaxvfi.training.plan import plan_run
from jaxvfi.training.run import open_data, place
from jaxvfi.training.warm_start import starting_variables
from jaxvfi.weights.file import save_weights


def _finished(function: Callable[..., Any], *arguments: Any) -> Callable[[], object]:
    use_one_heap()  # As `load` and the trainer do.
    compiled = jax.jit(built_for(jax.default_backend(), function), compiler_options=COMPILER_OPTIONS)
    arguments = jax.device_put(arguments)
    return warm(lambda: jax.block_until_ready(compiled(*arguments)))


def matrix_product(side: int) -> Work:
    matrix = np.random.default_rng(0).random((side, side), np.float32)
    device = jax.devices()[0].device_kind
    return Work(
        _finished(jax.numpy.matmul, matrix, matrix), 2 * side**3, lambda: f"JAX {jax.__version__}, {device}"
    )


def new_frame(model: str, footage: Footage) -> Work:
    interpolator, frames = jaxvfi.load(model), footage.pair()
    flops = layer_table(interpolator.module, footage.height, footage.width).flops
    return Work(warm(lambda: interpolator(*frames)), flops)


def seven_frames(model: str, footage: Footage, together: bool) -> Work:
    interpolator, frames, times = jaxvfi.load(model), footage.pair(), [step / 8 for step in range(1, 8)]
    interpolator(*frames)
    return Work(
        lambda: interpolator(*frames, times) if together else [interpolator(*frames, t) for t in times]
    )


def warp(footage: Footage, gradients: tuple[int, ...]) -> Work:
    """`gradients` names the arguments to differentiate in: 0 the image, 1 the flow."""

    def with_gradients(image: Any, flow: Any, cotangent: Any) -> Any:
        warped, backward = jax.vjp(warping.warp, image, flow)
        return warped, [backward(cotangent)[index] for index in gradients]

    return Work(_finished(with_gradients, *warp_inputs(footage)))


def train_step(recipe: str, fields: dict[str, Any]) -> Work:
    config = _config(recipe, fields)
    placement, rng = place(config), np.random.default_rng(0)
    step, state = placement.compile_step(), placement.new_state(_fresh_variables(config))
    examples = jax.tree.map(
        lambda x: (rng.random(x.shape) * (255 if x.dtype == np.uint8 else 1)).astype(x.dtype),
        placement.step_arguments()[1],
    )
    batch = placement.put(examples)

    @reusing_memory(placement.device)  # As the trainer does, which also hands back what piles up.
    def run() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(step(state, batch, np.float32(1e-5)))

    forward = layer_table(config.model, config.data.crop, config.data.crop).flops
    return Work(warm(run), 3 * forward * config.batch_size)


def precompute(recipe: str, video: Path, count: int) -> Work:
    """Decoding, screening, flow and writing, for as many tiles as the video has frames."""
    config = _config(recipe, {"data": str(video)})

    def run() -> None:
        with tempfile.TemporaryDirectory(dir=video.parent) as os.environ["JAXVFI_CACHE"]:
            open_data(replace(config, steps=count, batch_size=1), SILENT)

    return Work(run)


def untrained_weights(recipe: str, path: str) -> None:
    """Speed does not depend on what a network has learned."""
    config = _config(recipe, {})
    save_weights(Path(path), config.model, _fresh_variables(config))


def _config(recipe: str, fields: dict[str, Any]) -> Config:
    # Naming some data selects the full recipe, not its demonstration.
    return plan_run(recipe, {"data": "unused", **fields}).config


def _fresh_variables(config: Config) -> Any:
    return starting_variables(config.model, "", 0, SILENT)
