"""The losses. Each is one registered function of a `Prediction`, so it serves every model."""

from jaxvfi.training.losses import perceptual, terms  # noqa: F401  (They register themselves.)
from jaxvfi.training.losses.registry import LOSSES, LossConfig, Scalar, Truth, register_loss

__all__ = ["LOSSES", "LossConfig", "Scalar", "Truth", "register_loss"]
