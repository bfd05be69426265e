"""The precisions that users can ask for, and what each comes to on a device. Importing it loads no JAX."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, get_args

Precision = Literal["float32", "bfloat16", "highest"]
"""`float32` lets an accelerator round the factors of its products, as JAX does; `highest` does not."""
PRECISIONS: tuple[Precision, ...] = get_args(Precision)

_FIRST_TF32_GPU = 8.0


def compute_type(precision: Precision) -> Any:
    """The `dtype` of a model."""
    import jax.numpy as jnp

    return jnp.dtype("bfloat16" if precision == "bfloat16" else "float32")


def products(precision: Precision) -> AbstractContextManager[Any]:
    """The context to trace a model in."""
    import jax

    return jax.default_matmul_precision("highest") if precision == "highest" else nullcontext()


def real_precision(precision: Precision, device: Any) -> str:
    """For reports. It follows `jax.lax.Precision`, and heeds `JAX_DEFAULT_MATMUL_PRECISION`."""
    import jax

    if precision == "bfloat16":
        return precision
    asked = jax.config.values["jax_default_matmul_precision"] or "default"
    if precision == "highest" or asked in ("highest", "float32") or device.platform == "cpu":
        return "float32"
    if asked != "default":
        return f"float32 with '{asked}' products"
    if device.platform == "tpu":
        return "float32 with bfloat16 products"
    capability = str(getattr(device, "compute_capability", ""))
    if not capability[:1].isdecimal():  # Not NVIDIA's.
        return "float32 with the device's default products"
    return "float32 with TF32 products" if float(capability) >= _FIRST_TF32_GPU else "float32"
