"""A small model of each kind, with every optional part that has code of its own."""

from jaxvfi.flow.settings import FlowSettings
from jaxvfi.models.baselines import FlowBlend
from jaxvfi.models.eanet import EANet
from jaxvfi.models.fastrife import FastRife
from jaxvfi.models.rife import Rife
from jaxvfi.models.rife4 import Rife4
from jaxvfi.models.swift import Swift

_SWIFT = {"coarse_widths": (4,), "coarse_depths": (1,), "fine_width": 4, "fine_depth": 1}
_REFINED = {"refinement_depth": 1, "refinement_alternatives": True, "keeps_detail": False, "splats": False}
MODELS = {
    "swift": Swift(**_SWIFT),
    "swift_psnr": Swift(flow=FlowSettings(min_shrink=2), **_SWIFT, **_REFINED),
    "eanet": EANet(widths=(4, 4), kernels=(5,)),
    "fastrife": FastRife(width=4),
    "rife": Rife(width=4, flow_widths=(4, 4, 4), flow_depth=1),
    "rife4": Rife4(),
    "dis": FlowBlend(),
}
