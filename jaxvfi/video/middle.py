"""The one frame between two images."""

from pathlib import Path

from jaxvfi.errors import UserError
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.video.pixels.conversion import Converter
from jaxvfi.video.read.source import Source
from jaxvfi.video.retime.summary import Summary
from jaxvfi.video.write.image_files import IMAGE_KINDS, write_frame
from jaxvfi.video.write.not_kept import image_losses, picture_losses


def write_middle(source: Source, output: Path, model: Interpolator) -> Summary:
    picture, kind = source.picture, IMAGE_KINDS[output.suffix.lower()]
    panel = kind.fitted(picture)
    if picture.alpha > panel.alpha or min(picture.depth, 16) > panel.depth:
        raise UserError(f"{output}: use .png or .tif to keep the images' depth and alpha")
    first, last = (one.frame for one in source.read())
    middle = model.pair(first, last, picture.layout).at(0.5)
    write_frame(output, Converter(picture, panel)(middle), panel, marked=False)
    notes = source.notes + picture_losses(source, panel, kind.name) + image_losses(source, kind.name)
    return Summary(source_frames=2, frames=1, new_frames=1, notes=tuple(notes))
