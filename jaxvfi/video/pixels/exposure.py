"""Adding up the moments of an output frame in linear light, as a sensor does."""

from collections.abc import Iterable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxvfi.compiling import program
from jaxvfi.inference.formats import Frame, FrameFormat
from jaxvfi.video.pixels.light import ColourSpace
from jaxvfi.video.retime.moment import Moment

Light = Float[Array, "h w c"]


def develop(
    rendered: Iterable[tuple[Moment, Frame]], layout: FrameFormat, space: ColourSpace
) -> Iterator[tuple[Moment, Frame]]:
    """One frame for each output frame, with the first of its moments."""
    exposure = None
    for moment, frame in rendered:
        if exposure and moment.index != exposure.moment.index:
            yield exposure.moment, exposure.result()
        if not exposure or moment.restarts or moment.index != exposure.moment.index:
            exposure = _Exposure(moment, frame, layout, space)
        else:
            exposure.add(frame, moment.weight)
    if exposure and exposure.moment.weight:
        yield exposure.moment, exposure.result()


class _Exposure:
    """A picture that never changes comes out untouched."""

    def __init__(self, moment: Moment, frame: Frame, layout: FrameFormat, space: ColourSpace) -> None:
        self.moment, self._first, self._weight = moment, frame, moment.weight
        self._layout, self._space = layout, space
        self._light: Light | None = None

    def add(self, frame: Frame, weight: float) -> None:
        if self._light is None and not all(map(np.array_equal, *map(jax.tree.leaves, (frame, self._first)))):
            self._light = self._lit(self._first, self._weight)
        if self._light is not None:
            self._light = (self._light + self._lit(frame, weight)).block_until_ready()
        self._weight += weight

    def result(self) -> Frame:
        if self._light is None:
            return self._first
        frame = _encoded(self._layout, self._space, self._light, np.float32(self._weight))
        return self._layout.fit(jax.device_get(frame), *self._layout.size(self._first))

    def _lit(self, frame: Frame, weight: float) -> Light:
        layout = self._layout
        size = (side + -side % layout.size_multiple for side in layout.size(frame))
        return _light(layout, self._space, layout.fit(frame, *size), np.float32(weight))


@program(static=2)
def _light(layout: FrameFormat, space: ColourSpace, frame: Frame, weight: Array) -> Light:
    """Multiplied by alpha, if there is any."""
    picture = layout.decode(frame)
    alpha = picture[..., 3:]
    light = space.to_light(picture[..., :3])
    return weight * (jnp.concatenate([light * alpha, alpha], axis=-1) if alpha.size else light)


@program(static=2)
def _encoded(layout: FrameFormat, space: ColourSpace, total: Light, weight: Array) -> Frame:
    mean = total / weight
    alpha = mean[..., 3:]
    light = mean[..., :3] / jnp.maximum(alpha, 1e-6) if alpha.size else mean
    return layout.encode(jnp.concatenate([space.from_light(light), alpha], axis=-1))
