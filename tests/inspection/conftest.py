import pytest

import jaxvfi
from jaxvfi.models.eanet import EANet
from tests.variables import random_variables


@pytest.fixture(scope="session")
def small():
    """A small network for any t, with edges, attention and weights that are not zero."""
    module = EANet(widths=(4, 8), kernels=(3,))
    return jaxvfi.Interpolator(module, random_variables(module))
