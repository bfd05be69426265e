"""A model with dropout, and a loss of its own. run.sh takes them from training to export."""

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array

import jaxvfi
from jaxvfi.ops.motion import flow_to_frames
from jaxvfi.ops.warp import warp_and_blend
from jaxvfi.training.losses import Truth


class MyModel(jaxvfi.Model):
    """Two convolutions estimate each pixel's velocity, and both frames are warped along it."""

    kind = "my_model"

    width: int = 16
    """Channels of the hidden layer."""
    dropout: float = 0.1
    """The share of them that training drops."""

    @nn.compact
    def encode(self, frame0: Array, frame1: Array, flow: Array | None, train: bool) -> Array:
        x = jnp.concatenate([frame0 + frame1 - 1, 8 * (frame1 - frame0)], axis=-1)
        x = nn.relu(nn.Conv(self.width, (5, 5), dtype=self.dtype, name="features")(x))
        x = nn.Dropout(self.dropout, deterministic=not train)(x)
        head = nn.Conv(2, (3, 3), kernel_init=nn.initializers.zeros, dtype=self.dtype, name="velocity")
        return head(x).astype(jnp.float32)

    def synthesize(
        self, frame0: Array, frame1: Array, encoded: Array, t: Array, train: bool
    ) -> jaxvfi.Prediction:
        flow = flow_to_frames(encoded, t)
        mask = jnp.broadcast_to(1 - t, (*frame0.shape[:3], 1))
        return jaxvfi.Prediction(warp_and_blend(frame0, frame1, flow, mask), flow, mask)


@jaxvfi.register_loss("gradients")
def gradients(prediction: jaxvfi.Prediction, truth: Truth) -> Array:
    """The mean absolute error in the differences between neighbouring pixels."""
    error = prediction.frame - truth.frame
    return jnp.abs(jnp.diff(error, axis=1)).mean() + jnp.abs(jnp.diff(error, axis=2)).mean()
