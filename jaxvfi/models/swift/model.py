"""swift: cheap host flow, corrected by small networks that work far below the frame's resolution.

The flow's grid sets the scale. The coarse stage decides on that grid, the fine stage on one twice as fine,
and only the rendering sees full frames, so one set of weights serves every size.
"""

from dataclasses import replace
from typing import ClassVar

from flax import linen as nn

from jaxvfi.errors import UserError
from jaxvfi.flow.settings import FlowSettings
from jaxvfi.models.contract import Frames, HostFlow, Model, Prediction, Times
from jaxvfi.models.swift.coarse import CoarseStage
from jaxvfi.models.swift.cues import PairCues, grey, pair_cues
from jaxvfi.models.swift.detail import detail_level
from jaxvfi.models.swift.fine import FineStage
from jaxvfi.models.swift.refinement import Refinement
from jaxvfi.models.swift.render import render, render_softly
from jaxvfi.models.swift.splatting import salience
from jaxvfi.ops.resize import average_pool

_STORED_NAME = "polish"
"""Of the refinement's parameters, in weights and checkpoints."""


class Swift(Model):
    kind: ClassVar[str] = "swift"

    flow: FlowSettings = FlowSettings(
        min_shrink=4,
        max_pixels=140_000,
        dis_patch_stride=5,
        dis_descent_steps=8,
        dis_refinement_steps=0,
        dis_recovery_radius=12,
        dis_global_seed=True,
        match_reach=64,
    )
    coarse_widths: tuple[int, ...] = (48, 64, 96)
    """Channels at 1/2, 1/4, ... of the flow's resolution."""
    coarse_depths: tuple[int, ...] = (1, 2, 3)
    reaches: tuple[int, ...] = (5,)
    """How far away, in flow vectors, candidate motions are borrowed from."""
    splats: bool = True
    """Flow is also pushed forward to time t, and one motion wins where the candidates disagree."""
    keeps_detail: bool = True
    """New frames get their sources' fine detail. Otherwise they are softened where that raises PSNR."""
    fine_width: int = 32
    fine_depth: int = 2
    avoids_overlays: bool = True
    """Extra cues keep still things, such as captions, in place and out of what moves behind them."""
    refinement_depth: int = 0
    """Layers of a last stage for small frames, whose flow is at half resolution. 0 leaves it out."""
    refinement_widths: tuple[int, ...] = ()
    """Channels at each further halving inside the refinement."""
    refinement_alternatives: bool = False
    """The refinement may also mix in the frame a little earlier or later, and the unmoved sources."""

    def __post_init__(self) -> None:
        if not 0 < len(self.coarse_widths) == len(self.coarse_depths):
            raise UserError("coarse_widths and coarse_depths need one entry each for every level.")
        if self.refinement_depth and self.keeps_detail:
            raise UserError("refinement_depth needs keeps_detail = false, as in the config swift_psnr.")
        super().__post_init__()

    @property
    def size_multiple(self) -> int:
        return 4

    @property
    def host_flow(self) -> FlowSettings:
        return self.flow

    def encode(self, frame0: Frames, frame1: Frames, flow: HostFlow | None, train: bool) -> PairCues:
        assert flow is not None
        pair = pair_cues(frame0, frame1, flow)
        if self.splats:
            saliences = map(salience, pair.coarse, pair.coarse[::-1], pair.tracks, (1, -1))
            pair = replace(pair, saliences=tuple(saliences))
        if self.keeps_detail:
            stride = frame0.shape[1] // flow.shape[1]
            pair = replace(
                pair, details=tuple(detail_level(grey(frame), stride) for frame in (frame0, frame1))
            )
        return pair

    @nn.compact
    def synthesize(
        self, frame0: Frames, frame1: Frames, encoded: PairCues, t: Times, train: bool
    ) -> Prediction:
        coarse = CoarseStage(self.coarse_widths, self.coarse_depths, self.reaches, self.dtype, name="coarse")
        fine = FineStage(self.fine_width, self.fine_depth, self.avoids_overlays, self.dtype, name="fine")
        refinement = Refinement(
            self.fine_width,
            self.refinement_depth,
            self.refinement_widths,
            self.refinement_alternatives,
            self.dtype,
            name=_STORED_NAME,
        )

        def predict(pair: PairCues) -> Prediction:
            enlarged = frame0.shape[1] > pair.fine[0].shape[1]
            choice = coarse(pair, t)
            recipe = fine(pair, choice, t, enlarged)
            if self.keeps_detail:
                made = render(frame0, frame1, recipe, t, pair)
            else:
                refines = self.refinement_depth and not enlarged
                # Not in training, which would learn to undo it.
                favours_still = self.avoids_overlays and not train
                made = render_softly(
                    frame0, frame1, recipe, t, pair, refinement if refines else None, favours_still
                )
            return replace(made, stage_flows=(made.flow,), candidates=choice.candidates if train else ())

        prediction = predict(encoded)
        if train and self.flow.training_stride == 2:
            # Crops come with half-resolution flow, as small frames do. This pass teaches the large ones.
            flow = average_pool(encoded.flow * (frame0.shape[1] // encoded.flow.shape[1]), 2)
            large = predict(self.encode(frame0, frame1, flow, train))
            prediction = replace(prediction, stage_frames=(large.frame,))
        return prediction
