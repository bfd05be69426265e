"""Every setting of a training run. Each dataclass is a table of the TOML file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from flax.traverse_util import flatten_dict

from jaxvfi.data.batch import Needs
from jaxvfi.data.config import DataConfig
from jaxvfi.errors import UserError
from jaxvfi.models.baselines import Blend
from jaxvfi.models.contract import Model
from jaxvfi.models.registry import build_model, model_settings
from jaxvfi.precision import Precision
from jaxvfi.schema import from_mapping, to_mapping
from jaxvfi.training.losses import LossConfig
from jaxvfi.weights.checks import check_settings


def _check_range(section: Any, *names: str, low: float = 0, high: float = math.inf) -> None:
    for name in names:
        value = getattr(section, name)
        if not (math.isfinite(value) and low <= value <= high):
            allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise UserError(f"Field '{name}' must be {allowed}, not {value}.")


@dataclass(frozen=True)
class OptimizerConfig:
    algorithm: Literal["adam", "adamw", "muon"] = "adam"
    """`muon` serves convolution kernels, scaled to suit Adam's learning rates; AdamW does the rest."""
    learning_rate: float = 1e-4
    """The peak rate."""
    weight_decay: float = 0.0
    """Decoupled from the gradient for `adamw` and `muon`; added to the gradient for `adam`."""
    beta1: float = 0.9
    """The decay of Adam's mean gradient."""
    beta2: float = 0.999
    """The decay of Adam's mean squared gradient."""
    clip_norm: float = 0.0
    """The largest global norm of the gradient; 0 sets no limit."""
    schedule: Literal["constant", "step", "cosine", "linear"] = "cosine"
    """It stretches to fit the run."""
    warmup: float = 0.0
    """The share of the run over which the rate rises from 0."""
    decay_at: float = 0.2
    """The share of the run after which `step` drops and `linear` starts to fall."""
    decay_to: float = 0.0
    """The final rate, as a share of `learning_rate`."""
    ema: float = 0.0
    """Score and save a moving average of the parameters, with this decay, such as 0.999; 0 keeps none."""
    freeze: tuple[str, ...] = ()
    """Parts of the model that stay as they are, by their variables' paths, such as `encoder` or `*/bias`."""

    def __post_init__(self) -> None:
        _check_range(self, "learning_rate", "weight_decay", "clip_norm")
        _check_range(self, "beta1", "beta2", "warmup", "decay_at", "ema", high=0.99999)
        _check_range(self, "decay_to", high=1)
        if self.schedule == "step" and not self.decay_to:
            raise UserError("The 'step' schedule needs a 'decay_to' above 0, such as 0.1.")


@dataclass(frozen=True)
class AugmentConfig:
    flip: bool = True
    """Mirror the frames and their flow."""
    turn: bool = True
    """Swap the axes, which with flips gives every quarter turn."""
    reverse: bool = True
    """Swap the first and last frames, with their flow and t."""
    permute_colours: bool = False
    """Shuffle the colour channels."""


@dataclass(frozen=True)
class DiscriminatorConfig:
    features: int = 64
    """The first layer's channels; each of the other three doubles them."""
    rate_factor: float = 1.0
    """The discriminators' learning rate over the model's."""

    def __post_init__(self) -> None:
        _check_range(self, "features", low=1)
        _check_range(self, "rate_factor")


@dataclass(frozen=True)
class RunConfig:
    """How a run is carried out. These may change when it resumes."""

    minutes: float = 0.0
    """Save and stop after this long; 0 sets no limit."""
    log_every: int = 50
    """Steps between lines of metrics.jsonl."""
    validate_every: int = 2000
    """Steps between scores on the held-out frames. The last step is always scored."""
    save_every: int = 2000
    """Steps between checkpoints."""
    save_minutes: float = 5.0
    """Also save when this long has passed since the last save."""
    max_skipped: int = 20
    """Stop after this many non-finite updates in a row."""
    devices: int = 0
    """Use at most this many devices of a single host; 0 uses all."""
    shard_state: bool = False
    """Spread parameters and optimiser state over the devices."""
    remat: bool = False
    """Run each part of a network again in the backward pass, instead of keeping its activations."""
    profile: bool = False
    """Write a profiler trace of a few steps beside the TensorBoard events."""
    final_check: bool = True
    """End a run that has an `init` by scoring its start and its result on whole held-out frames."""

    def __post_init__(self) -> None:
        _check_range(self, "minutes", "save_minutes", "devices")
        _check_range(self, "log_every", "validate_every", "save_every", "max_skipped", low=1)


@dataclass(frozen=True)
class Config:
    model: Model = field(default_factory=Blend)
    data: DataConfig = field(default_factory=DataConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    optimizer: OptimizerConfig = OptimizerConfig()
    augment: AugmentConfig = AugmentConfig()
    discriminator: DiscriminatorConfig = DiscriminatorConfig()
    run: RunConfig = RunConfig()
    steps: int = 100_000
    """The length of the run."""
    schedule_minutes: float = 0.0
    """If `steps` would take longer, fit the whole schedule into this much time, over any number of starts."""
    batch_size: int = 16
    """Examples in a step, over all devices and hosts."""
    accumulation: int = 1
    """A step's batch is worked through in this many parts."""
    precision: Precision = "float32"
    """`bfloat16` is for convolutions. `highest` stops an accelerator from rounding float32 products."""
    seed: int = 0
    """Chooses the starting weights, the order of the data, crops and augmentation."""
    init: str = ""
    """A model whose weights the run starts from."""

    def __post_init__(self) -> None:
        _check_range(self, "steps", "schedule_minutes", "seed", high=2**31 - 1)
        _check_range(self, "batch_size", "accumulation", low=1)
        if self.batch_size % self.accumulation:
            raise UserError(f"batch_size {self.batch_size} does not divide into {self.accumulation} parts.")

    @property
    def needs(self) -> Needs:
        teacher = any(loss.teacher for loss in self.loss.registered.values())
        return Needs(self.model.host_flow, teacher, self.model.midpoint_only)


def build_config(table: Mapping[str, Any]) -> Config:
    if not isinstance(table.get("model"), Mapping):
        raise UserError("The config has no [model] table. Add one, extend another config, or give --init.")
    rest = {name: value for name, value in table.items() if name not in ("model", "loss")}
    model, loss = build_model(table["model"]), LossConfig(**table.get("loss", {}))
    config = replace(from_mapping(Config, rest), model=model, loss=loss)
    check_settings(config.model)
    return config


def config_table(config: Config) -> dict[str, Any]:
    """The inverse of `build_config`."""
    return {**to_mapping(config), "model": model_settings(config.model), "loss": config.loss.table()}


def differences(before: Config, after: Config) -> dict[str, tuple[Any, Any]]:
    """The fields that differ, by dotted name, with both values."""
    old, new = (flatten_dict(config_table(config), sep=".") for config in (before, after))
    return {name: (old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)}
