import jax
import numpy as np
import pytest
import scipy.ndimage

from jaxvfi.compiling import COMPILER_OPTIONS, built_for
from jaxvfi.ops import splat
from jaxvfi.ops.cpu.barriers import hold


@pytest.mark.parametrize("size", [(1, 1), (7, 9), (16, 16)])
def test_the_nearest_source_wins_as_if_painted_from_back_to_front(size):
    rng = np.random.default_rng(0)
    flow, image = rng.normal(0, 2, (2, *size, 2)), rng.uniform(1, 2, (2, *size, 3)).astype(np.float32)
    nearness = rng.permutation(flow[..., 0].size).reshape(2, *size, 1) / flow[..., 0].size
    expected = np.zeros_like(image)
    for example, row, column in sorted(np.ndindex(2, *size), key=lambda index: nearness[index].item()):
        x, y = np.rint(flow[example, row, column]).astype(int) + np.array([column, row])
        if 0 <= y < size[0] and 0 <= x < size[1]:
            expected[example, y, x] = image[example, row, column]
    buffer = splat.splat(flow, nearness)
    np.testing.assert_array_equal(splat.carried(buffer, image), expected)
    np.testing.assert_array_equal(splat.landed(buffer), expected[..., :1] > 0)


def test_dilating_is_a_maximum_filter_even_where_the_compiler_may_work_in_place():
    def between_other_steps(buffer):
        return hold(splat.dilate(hold(buffer + 1))).swapaxes(1, 2) - 1

    buffer = np.random.default_rng(0).integers(-1, 1000, (1, 45, 80, 1))
    program = jax.jit(built_for("cpu", between_other_steps), compiler_options=COMPILER_OPTIONS)
    dilated = program(buffer).swapaxes(1, 2)
    np.testing.assert_array_equal(dilated, scipy.ndimage.maximum_filter(buffer, (1, 3, 3, 1)))
