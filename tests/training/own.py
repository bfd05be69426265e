"""A user's file, small enough to compile in a moment."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import jax.numpy as jnp
from flax import linen as nn

import jaxvfi

GAIN = 1.0


class Mixer(jaxvfi.Model):
    widths: Sequence[int] = (4,)
    activation: Callable = nn.relu

    @nn.compact
    def synthesize(self, frame0, frame1, encoded, t, train):
        hidden = self.activation(nn.Dense(self.widths[0], name="stem")(frame0))
        hidden = nn.Dropout(0.5, deterministic=not train)(hidden)
        frame = (1 - t) * frame0 + t * frame1 + GAIN * nn.Dense(3, name="head")(hidden)
        return jaxvfi.Prediction(frame, jnp.zeros((*frame.shape[:3], 4)), frame[..., :1])


@jaxvfi.register_loss("squared")
def squared(prediction, truth):
    """The mean squared error."""
    return jnp.square(prediction.frame - truth.frame).mean()
