from jaxvfi.flow.settings import FlowSettings
from jaxvfi.models.contract import variable_shapes
from jaxvfi.models.swift import Swift


def test_the_polish_that_training_uses_exists_however_coarse_the_flow():
    assert "polish" in variable_shapes(Swift(flow=FlowSettings(min_shrink=4), polish_depth=1))["params"]
