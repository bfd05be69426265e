"""`jaxvfi.interpolate_video`: a whole job, from paths to a finished file."""

import dataclasses
import hashlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import av
import jax
import numpy as np

from jaxvfi.errors import UserError
from jaxvfi.inference.formats import Frame
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.reporting import SILENT, Reporter
from jaxvfi.video.pixels.conversion import Converter
from jaxvfi.video.pixels.rendering import ModelChoice, as_interpolator, describe_devices, render
from jaxvfi.video.read.source import Source
from jaxvfi.video.read.sources import PathName, as_paths, open_source
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.retime.summary import Summary, rate_text
from jaxvfi.video.retime.timeline import Moment
from jaxvfi.video.write.destination import check_destination, sink_class
from jaxvfi.video.write.encoding import Encoding
from jaxvfi.video.write.image_files import IMAGE_KINDS, write_frame
from jaxvfi.video.write.losses import image_losses, picture_losses
from jaxvfi.video.write.sinks import Sink
from jaxvfi.video.write.workspace import workspace
from jaxvfi.weights.sources import DEFAULT_MODEL


def interpolate_video(
    source: PathName | Sequence[PathName],
    output: PathName,
    *,
    model: ModelChoice = DEFAULT_MODEL,
    codec: str | None = None,
    quality: int | None = None,
    preset: str | None = None,
    compare: bool = False,
    overwrite: bool = False,
    strict: bool = False,
    reporter: Reporter = SILENT,
    **timing_options: Any,
) -> Summary:
    """What `jaxvfi interpolate` does, with its options as keywords.

    `source` is a video, a GIF, a folder of frames or a list of images, and `output` a video, a GIF or a
    folder. The timing options are `fps`, `factor`, `slowmo`, `start`, `duration`, `loop`, `dedup`,
    `keep_repeats`, `cut_threshold` and `input_fps`. The same call continues a job that was interrupted.
    """
    timing, wishes = Timing.parse(**timing_options), Encoding(codec, quality, preset, compare)
    paths, target = as_paths(source), Path(output)
    try:
        check_destination(target, paths, overwrite)
        if target.suffix.lower() in IMAGE_KINDS:
            return _write_middle(open_source(paths, timing, reporter), target, model, timing, wishes)
        make_sink = sink_class(output)
        opened = open_source(paths, timing, reporter, strict)
        check_destination(target, opened.files, overwrite)
        sink = make_sink(opened, target, timing, wishes)
        job = _VideoJob(opened, sink, as_interpolator(model), timing, wishes, reporter)
        return job.run(target, overwrite)
    except (OSError, av.FFmpegError) as error:
        raise UserError(f"{target}: cannot write it: {error.strerror or error}") from error


@dataclasses.dataclass(frozen=True)
class _VideoJob:
    source: Source
    sink: Sink
    model: Interpolator
    timing: Timing
    wishes: Encoding
    reporter: Reporter

    def run(self, output: Path, overwrite: bool) -> Summary:
        source, sink, layout = self.source, self.sink, self.source.picture.layout
        timeline = source.timeline(self.timing, sink.rate)
        total = None if source.expected_end is None else timeline.count(source.expected_end)
        place, early_damage = output.resolve(), source.damage.notes if source.damage else []
        with workspace(place, self._identity(), sink.finished_frames, overwrite, self.reporter) as work:
            summary = Summary(reused_frames=sink.finished_frames(work))
            self._announce(summary)
            # Finished frames are decoded again but not made again, so every decision falls as it did.
            moments = timeline.moments(source.read(), layout, self.timing, summary)
            remaining = itertools.islice(moments, summary.reused_frames, None)
            with closing(render(remaining, self.model, layout)) as rendered:
                frames = self._counted(self._composed(rendered), summary, total)
                sink.write(work, frames, summary.reused_frames)
            self.reporter.progress("Interpolating", summary.frames, summary.frames)
            check_destination(output, source.files, overwrite)
            sink.finish(work, place)
        summary.note(*source.notes, *sink.notes)
        if source.damage:
            summary.damage_times = source.damage.times
            summary.notes = (
                *(note for note in summary.notes if note not in early_damage),
                *source.damage.notes,
            )
        return summary

    def _announce(self, summary: Summary) -> None:
        picture, say = self.source.picture, self.reporter.say
        say(f"Model {self.model.name} on {describe_devices(self.model)}")
        slower = f", {float(self.timing.slowmo):g} times slower" if self.timing.slowmo != 1 else ""
        rates = f"{rate_text(self.source.rate)} to {rate_text(self.sink.rate)} fps{slower}"
        say(f"{picture.width}x{picture.height}, {rates}, as {self.sink.name}")
        summary.note(
            *self.source.notes, *(self.source.damage.notes if self.source.damage else ()), *self.sink.notes
        )
        for note in summary.notes:
            say(note)
        if summary.reused_frames:
            say(f"Resuming: {summary.reused_frames} finished frames are reused.")

    def _composed(self, rendered: Iterable[tuple[Moment, Frame]]) -> Iterator[Frame]:
        convert = Converter(self.source.picture, self.sink.panel)
        for moment, frame in rendered:
            if self.wishes.compare:
                yield jax.tree.map(lambda *sides: np.hstack(sides), convert(moment.first), convert(frame))
            else:
                yield convert(frame)

    def _counted(self, frames: Iterable[Frame], summary: Summary, total: int | None) -> Iterator[Frame]:
        """Also says what is found on the way."""
        done, said = summary.reused_frames, len(summary.notes)
        self.reporter.progress("Interpolating", done, total)
        for count, frame in enumerate(frames, done + 1):
            for note in summary.notes[said:]:
                self.reporter.say(note)
                said += 1
            yield frame
            self.reporter.progress("Interpolating", count, total and max(count, total))

    def _identity(self) -> dict[str, str]:
        """Everything that decides the frames, in words that can be shown."""
        options = dataclasses.asdict(self.timing) | dataclasses.asdict(self.wishes)
        files = [
            (path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in self.source.files
        ]
        weights = (np.asarray(array).tobytes() for array in jax.tree.leaves(self.model.variables))
        model = _digest(itertools.chain([repr(self.model.module).encode()], weights))
        return {
            f"--{name.replace('_', '-')}": "unset" if value is None else str(value)
            for name, value in options.items()
        } | {
            "--model": f"{self.model.module.kind} [{model}]",
            "the input": f"{files[0][0]} [{_digest([ascii(files).encode()])}]",
            "PyAV": av.__version__,
        }


def _write_middle(
    source: Source, output: Path, model: ModelChoice, timing: Timing, wishes: Encoding
) -> Summary:
    if not source.is_pair or timing != Timing.parse() or wishes != Encoding():
        raise UserError(f"{output}: one image holds only the middle of two images; name a folder for more")
    picture, kind = source.picture, IMAGE_KINDS[output.suffix.lower()]
    panel = kind.fitted(picture)
    if picture.alpha > panel.alpha or min(picture.depth, 16) > panel.depth:
        raise UserError(f"{output}: use .png or .tif to keep the images' depth and alpha")
    first, last = (one.frame for one in source.read())
    middle = as_interpolator(model).pair(first, last, picture.layout).at(0.5)
    write_frame(output, Converter(picture, panel)(middle), panel, marked=False)
    notes = source.notes + picture_losses(source, panel, kind.name) + image_losses(source, kind.name)
    notes += ["Left out, since PGM cannot hold it: colour."] * (kind.name == "PGM")
    return Summary(source_frames=2, frames=1, new_frames=1, notes=tuple(notes))


def _digest(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:12]
