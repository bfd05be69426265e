"""What every model takes and gives. Nothing outside this package knows one model from another."""

import math
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
from flax import linen as nn
from flax import struct
from jaxtyping import Array, ArrayLike, Float

from jaxvfi.errors import UserError
from jaxvfi.flow.settings import FlowSettings

Frames = Float[Array, "b h w 3"]
Times = Float[Array, "b 1 1 1"]
"""The shape of t everywhere, so that it broadcasts against frames."""
HostFlow = Float[Array, "b h_flow w_flow 4"]
"""Flow from frame 0 to frame 1 and back, on a grid that is a whole factor coarser than the frames."""
Variables = dict[str, Any]

MODEL_CLASSES: dict[str, type["Model"]] = {}


@struct.dataclass
class Candidate:
    """One of the motions that a model chose among, on a grid a whole factor coarser than the frames."""

    probability: Float[Array, "b h_grid w_grid 1"]
    frames: tuple[Float[Array, "b h_grid w_grid 3"], ...]
    """What it would make of the new frame, such as each input moved by it."""


@struct.dataclass
class Prediction:
    frame: Frames
    """Not clipped: whoever rounds or scores it clips it."""
    flow: Float[Array, "b h w 4"]
    """From time t to frame 0 (channels 0-1) and to frame 1 (2-3)."""
    mask: Float[Array, "b h w 1"]
    """The weight of frame 0."""
    pair_flow: Float[Array, "b h w 4"] | None = None
    """From frame 0 to frame 1 and back, where the model learns it."""
    stage_flows: tuple[Float[Array, "b h_stage w_stage 4"], ...] = ()
    """`flow` after each stage, coarsest first, for a teacher to correct."""
    stage_frames: tuple[Float[Array, "b h_stage w_stage 3"], ...] = ()
    """Other estimates of `frame` to train, each at its own resolution."""
    candidates: tuple[Candidate, ...] = ()
    """For a loss that rewards the choice of a motion, however far that lies from the others."""
    extras: dict[str, Array] = struct.field(default_factory=dict)
    """Further named maps, for people to look at. Compiled code drops what nobody reads."""
    losses: dict[str, Float[Array, ""]] = struct.field(default_factory=dict)
    """The model's own losses. Each is trained on with weight 1, unless `[loss]` gives it another."""


class Model(nn.Module):
    """A subclass's fields are its settings."""

    kind: ClassVar[str]
    """Its name in configs and weights files. Outside this package, the class's name unless it sets one."""
    midpoint_only: ClassVar[bool] = False
    """If so, the model trains on symmetric triplets, and other times are reached by bisection."""
    padding: ClassVar[Literal["edge", "zeros"]] = "edge"
    """What fills the right and bottom of a frame up to `size_multiple`."""

    dtype: Any = jnp.float32
    """The type that convolutions compute in. Parameters, coordinates and outputs stay float32."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "kind" not in vars(cls):
            if cls.__module__.startswith(("jaxvfi.", "flax.")):  # A base, or a lifted transform's class.
                return
            cls.kind = cls.__name__
        if is_built_in(MODEL_CLASSES.get(cls.kind, cls)) != is_built_in(cls):
            raise UserError(f"A model of your own cannot have the kind '{cls.kind}', which jaxvfi uses.")
        MODEL_CLASSES[cls.kind] = cls

    @property
    def size_multiple(self) -> int:
        return 1

    @property
    def host_flow(self) -> FlowSettings | None:
        """The OpenCV flow that the model needs, if any."""
        return None

    @nn.nowrap
    def padded_size(self, height: int, width: int, multiple: int = 1) -> tuple[int, int]:
        """The size that frames are padded to. Its sides are also divisible by `multiple`."""
        multiple = math.lcm(self.size_multiple, multiple)
        # Padding can carry a frame over the size at which the flow's stride doubles.
        while True:
            height, width = ((side + multiple - 1) // multiple * multiple for side in (height, width))
            stride = self.host_flow.stride(height, width) if self.host_flow else 1
            if multiple % stride == 0:
                return height, width
            multiple = math.lcm(multiple, stride)

    def encode(self, frame0: Frames, frame1: Frames, flow: HostFlow | None, train: bool) -> Any:
        """The work that does not depend on t, as a pytree of arrays. It is done once for a pair."""
        return None

    def synthesize(self, frame0: Frames, frame1: Frames, encoded: Any, t: Times, train: bool) -> Prediction:
        raise NotImplementedError

    def __call__(
        self,
        frame0: Frames,
        frame1: Frames,
        t: ArrayLike = 0.5,
        flow: HostFlow | None = None,
        train: bool = False,
    ) -> Prediction:
        """`t` is `Times`. A number, or a flat array with one for each example, is shaped to that."""
        if frame0.shape[1] % self.size_multiple or frame0.shape[2] % self.size_multiple:
            raise ValueError(f"Sides must be multiples of {self.size_multiple}, not {frame0.shape[1:3]}.")
        if flow is None and self.host_flow:
            raise ValueError(f"A '{self.kind}' model needs `flow`; `Interpolator.inputs` computes it.")
        times = jnp.asarray(t, jnp.float32)
        if times.size not in (1, len(frame0)):
            raise ValueError(f"t must be a number or of shape ({len(frame0)}, 1, 1, 1), not {times.shape}.")
        times = jnp.broadcast_to(times.reshape(-1, 1, 1, 1), (len(frame0), 1, 1, 1))
        return self.synthesize(frame0, frame1, self.encode(frame0, frame1, flow, train), times, train)


def is_built_in(cls: type[Model]) -> bool:
    return cls.__module__.startswith("jaxvfi.")


def blank_inputs(
    model: Model, size: tuple[int, int] | None = None
) -> tuple[Frames, Frames, float, HostFlow | None]:
    """Arguments for frames padded up from `size`; or small ones with flow as training has it."""
    height, width = model.padded_size(*size or (32, 32))
    frame, flow = jnp.zeros((1, height, width, 3)), None
    if model.host_flow:
        stride = model.host_flow.stride(height, width) if size else model.host_flow.training_stride
        flow = jnp.zeros((1, height // stride, width // stride, 4))
    return frame, frame, 0.5, flow


def initial_variables(model: Model, key: Array) -> Variables:
    return dict(jax.jit(model.init)(key, *blank_inputs(model)))


def variable_shapes(model: Model) -> Variables:
    """The shape and type of each variable, without computing any."""
    return jax.eval_shape(lambda: initial_variables(model, jax.random.key(0)))
