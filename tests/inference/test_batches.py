import jax
import numpy as np
import pytest

import jaxvfi
from tests.pictures import panning

FIRSTS, LASTS = np.stack([panning(32, 48, [0, 2], seed) for seed in range(2)], axis=1)


def test_a_batch_is_its_pairs_and_apply_takes_its_inputs():
    model, times = jaxvfi.load("dis"), [0.25, 0.75]
    expected = np.stack([model(*pair) for pair in zip(FIRSTS, LASTS, times, strict=True)])
    np.testing.assert_array_equal(model(FIRSTS, LASTS, times), expected)
    np.testing.assert_array_equal(model(FIRSTS, LASTS, 0.25)[0], expected[0])
    first, last, t, flow = model.inputs(FIRSTS, LASTS, times)
    assert t.shape == (2, 1, 1, 1)
    np.testing.assert_array_equal(model(FIRSTS, LASTS, t), expected)
    frames = jax.jit(model.module.apply)(model.variables, first, last, t, flow).frame
    np.testing.assert_allclose(255 * frames[:, :32, :48], expected, atol=0.51)
    with pytest.raises(ValueError, match=r"of shape \(2, 1, 1, 1\)"):
        model.module.apply(model.variables, first, last, np.zeros(3), flow)


@pytest.mark.parametrize(
    ("lasts", "t", "message"), [(LASTS, [0.1] * 3, "one for each"), (LASTS[0], 0.5, "one shape")]
)
def test_a_batch_that_does_not_match_is_refused(lasts, t, message):
    with pytest.raises(jaxvfi.UserError, match=message):
        jaxvfi.load("blend")(FIRSTS, lasts, t)
