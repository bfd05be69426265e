"""Square convolutions."""

from jax import lax
from jaxtyping import Array, Float

from jaxvfi.ops.forms import Op

LAYOUT = ("NHWC", "HWIO", "NHWC")


@Op
def convolve(
    x: Float[Array, "b h w c"], kernel: Float[Array, "k k c o"], stride: int = 1
) -> Float[Array, "b H W o"]:
    """With zeros on every side, as far as the kernel reaches."""
    padding = [((len(kernel) - 1) // 2, len(kernel) // 2)] * 2
    return lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=LAYOUT)
