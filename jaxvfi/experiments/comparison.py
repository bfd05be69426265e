"""Several configs trained at an equal budget, then scored alike."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxvfi.data.sets.dataset import Dataset
from jaxvfi.errors import UserError
from jaxvfi.evaluation.evaluate import evaluate_together
from jaxvfi.files import resolved
from jaxvfi.inference.loading import load
from jaxvfi.reporting import SILENT, Reporter
from jaxvfi.training.config import differences
from jaxvfi.training.plan import Plan, plan_run
from jaxvfi.training.run import place, train
from jaxvfi.training.storage.directory import RunDirectory

HELD_OUT = "held out"
_BUDGET = ("steps", "schedule_minutes", "batch_size", "data.crop", "data.path", "data.val_path")


@dataclass(frozen=True)
class Trial:
    name: str
    plan: Plan


@dataclass(frozen=True)
class Outcome:
    config: str
    seed: int
    steps: int
    directory: str
    psnr: dict[str, float]
    """On the held-out frames and on each test set."""


def plan_trials(
    configs: Sequence[str],
    seeds: Sequence[int],
    fields: Mapping[str, Any],
    folder: Path,
    reduced: bool = False,
) -> list[Trial]:
    """`seeds` says how many runs each config gets. Every problem shows here, before any training."""
    names = [Path(config).stem for config in configs]
    if len(set(names)) < len(names):
        raise UserError(f"Two configs share the name '{max(names, key=names.count)}'.")
    if min(seeds) < 1:
        raise UserError(f"--seeds must be at least 1, not {min(seeds)}.")
    plans = [plan_run(config, fields, folder, reduced=reduced) for config in configs]
    trials = []
    for name, plan, count in zip(names, plans, seeds, strict=True):
        place(plan.config)
        for field, (first, own) in differences(plans[0].config, plan.config).items():
            if field in _BUDGET:
                raise UserError(
                    f"The budgets differ: {field} is {first} for {names[0]} and {own} for {name}. "
                    f"Set --{field} for all."
                )
        for seed in range(plan.config.seed, plan.config.seed + count):
            config = replace(plan.config, seed=seed, run=replace(plan.config.run, final_check=False))
            seeded = Plan(config, folder / f"{name}-seed{seed}")
            RunDirectory(seeded.directory).refuse_changes(seeded.config)
            trials.append(Trial(name, seeded))
    trials[0] = Trial(names[0], replace(trials[0].plan, notes=plans[0].notes))
    return trials


def train_trials(trials: Sequence[Trial], reporter: Reporter = SILENT) -> str:
    """Train whatever is unfinished. Returns what stopped it early, if anything; the time limit is for all."""
    started = time.monotonic()
    for number, trial in enumerate(trials, 1):
        config = trial.plan.config
        if config.run.minutes:
            left = config.run.minutes - (time.monotonic() - started) / 60
            # A finished run still returns its result, and any other takes one step.
            config = replace(config, run=replace(config.run, minutes=max(left, 1e-9)))
        reporter.say(f"Run {number} of {len(trials)}: {trial.name}, seed {config.seed}.")
        if stopped_by := train(replace(trial.plan, config=config), reporter).stopped_by:
            return stopped_by
    return ""


def score_trials(
    trials: Sequence[Trial], test_sets: Sequence[Dataset], reporter: Reporter = SILENT
) -> list[Outcome]:
    """The best weights of each finished run, and last the baseline `blend`."""
    outcomes, blend_psnr = [], 0.0
    for trial in trials:
        result = RunDirectory(trial.plan.directory).read_result()
        if result is None or result.record.best_psnr is None:
            raise UserError(f"{trial.plan.directory}: this run has not trained to its end.")
        psnr, blend_psnr = {HELD_OUT: result.record.best_psnr}, result.blend_psnr
        path = str(resolved(trial.plan.directory))
        outcomes.append(Outcome(trial.name, trial.plan.config.seed, result.record.step, path, psnr))
    outcomes.append(Outcome("blend", 0, 0, "", {HELD_OUT: blend_psnr}))
    models = [load(outcome.directory or "blend") for outcome in outcomes] if test_sets else []
    for dataset in test_sets:
        for outcome, scores in zip(
            outcomes, evaluate_together(models, dataset, reporter=reporter), strict=True
        ):
            outcome.psnr[dataset.name] = scores.psnr
    return outcomes
