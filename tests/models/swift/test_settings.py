from dataclasses import replace

import numpy as np
import pytest

from jaxvfi import UserError
from jaxvfi.flow.estimate import luma, pair_flow
from jaxvfi.flow.settings import FlowSettings
from jaxvfi.models.contract import variable_shapes
from jaxvfi.models.swift import Swift
from tests.pictures import panning


def test_the_refinement_that_training_uses_exists_however_coarse_the_flow():
    assert (
        "polish"
        in variable_shapes(Swift(flow=FlowSettings(min_shrink=4), refinement_depth=1, keeps_detail=False))[
            "params"
        ]
    )


def test_a_refinement_that_would_not_run_is_refused():
    with pytest.raises(UserError, match="keeps_detail"):
        Swift(refinement_depth=1)


def test_only_large_frames_get_the_sparser_flow():
    dense = FlowSettings(min_shrink=2, small_pixels=20_000, dis_patch_stride=3)
    sparse = replace(dense, large_patch_stride=5, large_descent_steps=8)
    small, large = ([luma(frame) for frame in panning(128, width, [0, 8])] for width in (128, 256))
    np.testing.assert_array_equal(pair_flow(*small, sparse), pair_flow(*small, dense))
    flow = pair_flow(*large, sparse)
    assert not np.array_equal(flow, pair_flow(*large, dense))
    np.testing.assert_allclose(abs(np.median(flow, axis=(0, 1))), [8, 0, 8, 0], atol=0.2)
