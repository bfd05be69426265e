"""A whole training run: the checks that come first, the loop, and the words that sum it up."""

import gc
from dataclasses import replace
from pathlib import Path

import jax

from jaxvfi.allocator import release_freed_memory, reusing_memory
from jaxvfi.data.opening import open_with_validation
from jaxvfi.data.sets.dataset import Dataset
from jaxvfi.data.training_data import TrainingData, open_training_data
from jaxvfi.errors import UserError
from jaxvfi.evaluation.trained_on import read_trained_on, signatures, write_trained_on
from jaxvfi.inference.loading import load, run_directory_of
from jaxvfi.precision import real_precision
from jaxvfi.reporting import SILENT, Reporter
from jaxvfi.training.code_digest import code_digest
from jaxvfi.training.config import Config, differences
from jaxvfi.training.hosts import is_primary, on_primary
from jaxvfi.training.loop import Loop
from jaxvfi.training.losses.objective import check_losses
from jaxvfi.training.placement import Placement
from jaxvfi.training.plan import Plan
from jaxvfi.training.stopping import Clock
from jaxvfi.training.storage.checkpoints import Progress
from jaxvfi.training.storage.directory import Result, RunDirectory
from jaxvfi.training.whole_frames import Gain, gain
from jaxvfi.weights.hub import vgg16


def train(plan: Plan, reporter: Reporter = SILENT) -> Result:
    """Begin the run, resume it, or return the result of a finished one. Every host makes the same call."""
    config, directory, clock = plan.config, RunDirectory(plan.directory), Clock()
    reporter = reporter if is_primary() else SILENT
    directory.refuse_changes(config)
    if not plan.sets and (result := _finished(directory, config)):
        _refuse_other_code(config, directory, reporter)
        reporter.say(f"{directory.path} is already finished.")
        return result
    for note in plan.notes:
        reporter.say(note)
    placement = place(config)
    with directory.claimed(), reusing_memory(placement.device):
        result = _run(plan, placement, directory, clock, reporter)
        gc.collect()
        release_freed_memory()
    return result


def _run(
    plan: Plan, placement: Placement, directory: RunDirectory, clock: Clock, reporter: Reporter
) -> Result:
    config = placement.config
    directory.refuse_changes(config)
    sets = plan.sets or open_with_validation(config.data)
    data = open_data(config, reporter, sets)
    result = directory.read_result()
    record = result.record if result else directory.checkpoints.newest_sound(reporter)
    directory.refuse_changes(config, same_data=not record or record.fingerprint == data.fingerprint)
    if result:
        _refuse_other_code(config, directory, reporter)
        return result
    code = code_digest(config)
    if record and _is_other_code(directory.read_code(), code):
        reporter.say(f"The code of the model or its losses has changed since step {record.step} was saved.")
    _introduce(placement, directory.path, reporter)
    loop = Loop(placement, data, directory, record or Progress(data.fingerprint), reporter, plan.variables)

    def describe() -> None:
        directory.write_config(config)
        directory.write_code(code)
        if not record:
            parent = run_directory_of(config.init) if config.init else None
            write_trained_on(
                directory.path, signatures(data.split.train), read_trained_on(parent) if parent else {}
            )

    on_primary(describe)
    result = loop.run(clock)
    if not result.stopped_by:
        finished = result = replace(result, gain=_gain(config, sets, directory, result.record, reporter))
        on_primary(lambda: directory.write_result(finished))
        clock.pass_on_signal()
    return result


def _gain(
    config: Config,
    sets: tuple[Dataset, Dataset | None],
    directory: RunDirectory,
    record: Progress,
    reporter: Reporter,
) -> Gain | None:
    if not (config.run.final_check and config.init and record.step and directory.start_weights.exists()):
        return None
    reporter.say("Scoring the starting and the trained weights on whole held-out frames.")
    paths = directory.start_weights, directory.best_weights if record.best_step else directory.latest_weights
    start, end = (
        load(path, precision="highest" if config.precision == "highest" else "float32") for path in paths
    )
    return gain(config, sets, start, end)


def _is_other_code(stored: dict[str, str], code: dict[str, str]) -> bool:
    return stored.get("libraries") == code["libraries"] and stored != code


def _refuse_other_code(config: Config, directory: RunDirectory, reporter: Reporter) -> None:
    stored, code = directory.read_code(), code_digest(config)
    if _is_other_code(stored, code):
        raise UserError(
            f"{directory.path} holds a finished run, but the code of the model or its losses differs from "
            "what trained it. Choose another --workdir to train the new code."
        )
    if stored != code:
        reporter.say(
            f"{directory.path} was trained with other libraries, so edits to its code cannot be seen."
        )


def place(config: Config) -> Placement:
    """Refuse a config whose parts do not fit together, and lay any other out on the devices."""
    model = config.model
    if config.data.crop % model.size_multiple:
        raise UserError(
            f"This model needs a crop that is a multiple of {model.size_multiple}, not {config.data.crop}."
        )
    check_losses(model, config.loss)
    if config.loss.is_perceptual:
        vgg16()  # A failed download comes before the work.
    return Placement.of(config)


def open_data(
    config: Config, reporter: Reporter, sets: tuple[Dataset, Dataset | None] | None = None
) -> TrainingData:
    return open_training_data(
        config.data,
        config.needs,
        seed=config.seed,
        steps=config.steps,
        batch_size=config.batch_size,
        reporter=reporter,
        sets=sets,
    )


def summary(result: Result, path: Path) -> str:
    record, directory = result.record, RunDirectory(path)
    lines = [
        f"Stopped at step {record.step} ({result.stopped_by}) and saved. The same command continues."
        if result.stopped_by
        else f"Finished after {record.step} steps."
    ]
    trained = f"at step {record.best_step} (the best)" if record.best_step else "at the last check"
    scores = {
        trained: record.best_psnr if record.best_step else record.last_psnr,
        "before training": record.start_psnr,
        "for plain blending": result.blend_psnr,
    }
    known = [f"{score:.2f} dB {label}" for label, score in scores.items() if score is not None]
    lines.append(f"Held-out PSNR: {', '.join(known)}.")
    if record.best_lpips is not None:
        lines.append(f"The best weights were chosen by held-out LPIPS: {record.best_lpips:.4f}.")
    if result.skipped:
        lines.append(f"Updates skipped as not finite: {result.skipped}.")
    if directory.picture.exists():
        lines.append(f"Picture: {directory.picture}")
    return "\n".join([*lines, *[str(result.gain)] * bool(result.gain), _verdict(result, directory)])


def _verdict(result: Result, directory: RunDirectory) -> str:
    record, on_whole_frames = result.record, result.gain and result.gain.outcome
    if record.best_step and on_whole_frames == "worse":
        return f"Keep to {directory.start_weights}, or train again with --val-crop 0 and more data."
    if record.best_step != 0 or not record.step:
        return f"Use it with: --model {directory.path}"
    where = f"{directory.path} keeps the starting weights; the trained ones are {directory.latest_weights}."
    if record.last_psnr is None:
        return f"No trained weights have been scored yet, so {where}"
    if on_whole_frames == "better":
        return f"On the crops that choose the best weights they were no better, so {where}"
    outcome = "no better" if record.last_psnr == record.start_psnr else "worse"
    return f"Training made the model {outcome}, so {where} Try a lower --learning-rate, or more data."


def _finished(directory: RunDirectory, config: Config) -> Result | None:
    """If the data's path has changed, only opening the data can tell whether it is the same run."""
    stored = directory.stored_config()
    same = stored and all(name.startswith("run.") for name in differences(stored, config))
    return directory.read_result() if same else None


def _introduce(placement: Placement, path: Path, reporter: Reporter) -> None:
    config = placement.config
    parameters = sum(array.size for array in jax.tree.leaves(placement.state.generator.params))
    length = f"{config.schedule_minutes:g} minutes" if config.schedule_minutes else f"{config.steps:,} steps"
    reporter.say(
        f"Training '{config.model.kind}' ({parameters:,} parameters) in {path}: {length}, batches of "
        f"{config.batch_size} at {config.data.crop}x{config.data.crop}, on {placement.description}, "
        f"in {real_precision(config.precision, placement.device)}."
    )
    if placement.mesh.size < (config.run.devices or jax.device_count()):
        reporter.say(f"Of {jax.device_count()} devices, only so many can share this batch size evenly.")
