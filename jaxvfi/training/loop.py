"""The training loop: resume or begin, then step, log, validate and save until the schedule ends."""

import signal
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any

import jax

from jaxvfi.allocator import release_freed_memory
from jaxvfi.data.training_data import TrainingData
from jaxvfi.errors import UserError
from jaxvfi.evaluation.lpips import lpips
from jaxvfi.images import write_image
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.models.contract import Variables
from jaxvfi.precision import real_precision
from jaxvfi.reporting import Reporter
from jaxvfi.training.hosts import is_primary, on_primary, to_host
from jaxvfi.training.optimizers import learning_rate
from jaxvfi.training.placement import Placement
from jaxvfi.training.stepper import Stepper
from jaxvfi.training.stopping import Clock, Reading, hosts_meet_after
from jaxvfi.training.storage.checkpoints import Progress
from jaxvfi.training.storage.directory import Result, RunDirectory
from jaxvfi.training.storage.logs import Logs, profiling
from jaxvfi.training.validation import cross_fade, draw, held_out, held_out_psnr
from jaxvfi.training.warm_start import starting_variables
from jaxvfi.weights.file import save_weights

_PROFILED_STEPS = range(2, 7)
"""Counted from this start."""


class Loop:
    def __init__(
        self,
        placement: Placement,
        data: TrainingData,
        directory: RunDirectory,
        record: Progress,
        reporter: Reporter,
        variables: Variables | None = None,
    ) -> None:
        """A `record` at step 0 begins the run, from `variables` if given; any other names a checkpoint."""
        self._placement, self._config, self._data = placement, placement.config, data
        self._directory, self._record, self._reporter = directory, record, reporter
        self._logs = Logs(directory.metrics, directory.events)
        self._saved_at = 0.0
        self._note = ""
        if record.step:
            reporter.say(f"Resuming from step {record.step}.")
            self._state = directory.checkpoints.restore(record.step, placement.state)
        else:
            config = self._config
            variables = variables or starting_variables(config.model, config.init, config.seed, reporter)
            self._state = placement.new_state(variables)

    def run(self, clock: Clock) -> Result:
        blend_psnr = held_out_psnr(cross_fade, self._data.validation)
        details: dict[str, Any] = {
            "devices": self._placement.mesh.size,
            "hosts": jax.process_count(),
            "precision": real_precision(self._config.precision, self._placement.device),
            "blend_psnr": blend_psnr,
        }
        if not self._record.step and (self._config.init or not self._config.steps):
            details["start_psnr"] = self._validate()
        on_primary(lambda: self._logs.start(self._record.step, details))
        try:
            stopped_by = self._take_steps(clock) if self._progress() < 1 else ""
        finally:
            self._logs.flush()
        return Result(self._record, blend_psnr, int(self._state.skipped), stopped_by)

    def _take_steps(self, clock: Clock) -> str:
        """Returns what stopped the run early, if anything did."""
        config, begun = self._config, self._record
        batches = self._data.loader.batches(begun.step, jax.process_index(), jax.process_count())
        with clock.catching_signals(), ExitStack() as trace, closing(batches):
            self._reporter.say("Compiling the train step.")
            stepper = Stepper(self._placement, self._placement.compile_step(), self._state, batches)
            release_freed_memory()
            while True:
                if config.run.profile and self._record.step - begun.step == _PROFILED_STEPS.start:
                    trace.enter_context(profiling(self._directory.events))
                step, rate = self._record.step + 1, self._rate()
                stepper.start(rate, is_last=step == config.steps)
                if config.run.profile and step - begun.step == _PROFILED_STEPS.stop:
                    stepper.wait()
                    trace.close()
                if hosts_meet_after(step):  # Or the time that they wait for it would not count as the step's.
                    stepper.wait()
                reading = clock.read(step, stepper.seconds)
                self._state = stepper.state
                self._record = replace(self._record, step=step, seconds=begun.seconds + reading.on_steps)
                stopped_by = self._reason_to_stop(reading)
                if stopped_by or self._needs_result(stepper.skipped_in_a_row, reading):
                    self._after_step(stepper, rate, reading, bool(stopped_by))
                self._reporter.progress("Training", step, self._expected_steps(), self._note)
                if stopped_by or self._progress() >= 1:
                    return stopped_by

    def _needs_result(self, in_a_row: int, reading: Reading) -> bool:
        """Whether this step may be logged, scored or saved, or may be the last that can be skipped."""
        run, step = self._config.run, self._record.step
        is_due = step == 1 or any(
            step % every == 0 for every in (run.log_every, run.validate_every, run.save_every)
        )
        return is_due or self._is_overdue(reading) or self._progress() >= 1 or in_a_row + 1 >= run.max_skipped

    def _after_step(self, stepper: Stepper, rate: float, reading: Reading, stopping: bool) -> None:
        run, step, finished = self._config.run, self._record.step, self._progress() >= 1
        metrics, in_a_row = stepper.wait() | {"learning_rate": rate}, stepper.skipped_in_a_row
        diverged = in_a_row >= run.max_skipped or (finished and in_a_row == step)
        validating = not diverged and (finished or (step % run.validate_every == 0 and not in_a_row))
        if validating:
            metrics["val_psnr"] = self._validate()
        if validating or stopping or diverged or step == 1 or step % run.log_every == 0:
            self._log(metrics | stepper.report())
        if diverged:
            raise UserError(
                f"Stopped at step {step}: the last {in_a_row} updates were not finite. The checkpoints in "
                f"{self._directory.path} predate them. Try a lower --learning-rate in a new --workdir."
            )
        due = (self._is_overdue(reading) or step % run.save_every == 0) and not in_a_row
        if due or finished or stopping or self._record.best_step == step:
            self._save()
            self._saved_at = reading.since_start

    def _is_overdue(self, reading: Reading) -> bool:
        return 0 < self._config.run.save_minutes * 60 < reading.since_start - self._saved_at

    def _progress(self) -> float:
        """The share of the schedule that is done."""
        config, record = self._config, self._record
        by_time = record.seconds / (60 * config.schedule_minutes) if config.schedule_minutes else 0
        return max(record.step / config.steps if config.steps else 1, by_time)

    def _expected_steps(self) -> int:
        return max(self._record.step, round(self._record.step / self._progress()))

    def _rate(self) -> float:
        progress = self._progress()
        return learning_rate(self._config.optimizer, progress, progress + 1 / self._config.steps)

    def _reason_to_stop(self, reading: Reading) -> str:
        if self._progress() >= 1:
            return ""
        if reading.signal:
            return signal.Signals(reading.signal).name
        return "time limit" if 0 < self._config.run.minutes * 60 < reading.since_start else ""

    def _log(self, values: dict[str, Any]) -> None:
        self._note = f"loss {values['loss']:.4f}"
        if self._record.last_psnr is not None:
            self._note += f", held out {self._record.last_psnr:.2f} dB"
        if is_primary():
            self._logs.scalars(self._record.step, values)

    def _validate(self) -> float:
        """The starting weights compete too, so that a run never ends with worse ones than it was given."""
        variables, step = to_host(self._state.variables), self._record.step
        model = Interpolator(self._config.model, variables, full_products=self._config.precision == "highest")
        score = held_out_psnr(model, self._data.validation)
        is_best = self._record.best_psnr is None or score > self._record.best_psnr
        looks = None
        if self._config.loss.is_perceptual:  # PSNR would choose the blurriest.
            looks = held_out(lpips, model, self._data.validation)
            is_best = self._record.best_lpips is None or looks < self._record.best_lpips
        self._record = (
            replace(self._record, last_psnr=score) if step else replace(self._record, start_psnr=score)
        )
        if is_best:
            self._record = replace(self._record, best_psnr=score, best_step=step, best_lpips=looks)
        when = f"Step {step}: held-out PSNR" if step else "Held-out PSNR before training:"
        self._reporter.say(f"{when} {score:.2f} dB" + ("." if looks is None else f", LPIPS {looks:.4f}."))

        def write() -> None:
            picture = draw(model, self._data.validation)
            if step:  # The logs begin after the start is scored.
                self._logs.picture(step, "held_out", picture)
            else:
                save_weights(self._directory.start_weights, self._config.model, variables)
            if is_best:
                save_weights(self._directory.best_weights, self._config.model, variables)
                write_image(self._directory.picture, picture)

        on_primary(write)
        return score

    def _save(self) -> None:
        directory, variables = self._directory, to_host(self._state.variables)
        # Until something has been scored, the directory stands for its latest weights.
        for path in [directory.latest_weights] + [directory.best_weights] * (self._record.best_step is None):
            on_primary(partial(save_weights, path, self._config.model, variables))
        on_primary(self._logs.flush)
        directory.checkpoints.save(self._state, self._record)
