"""`jaxvfi.interpolate_video`: a whole job, from paths to a finished file."""

import dataclasses
import hashlib
import itertools
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import av
import jax
import numpy as np

from jaxvfi.errors import UserError
from jaxvfi.inference.formats import Frame
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.precision import real_precision
from jaxvfi.reporting import SILENT, Reporter
from jaxvfi.video.batch import batch_of, new_name, run_batch
from jaxvfi.video.middle import write_middle
from jaxvfi.video.numbering import Numbering
from jaxvfi.video.pixels.conversion import Converter
from jaxvfi.video.pixels.exposure import develop
from jaxvfi.video.pixels.rendering import ModelChoice, as_interpolator, describe_devices, render
from jaxvfi.video.read.paths import PathName, as_paths, open_source
from jaxvfi.video.read.source import Source
from jaxvfi.video.report import check_report, write_report
from jaxvfi.video.retime.moment import Moment
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.retime.summary import Summary, rate_text
from jaxvfi.video.write.codecs import Encoding
from jaxvfi.video.write.destination import check_destination, sink_class
from jaxvfi.video.write.image_files import IMAGE_KINDS
from jaxvfi.video.write.sinks import Sink
from jaxvfi.video.write.workspace import workspace
from jaxvfi.weights.sources import DEFAULT_MODEL


def interpolate_video(
    source: PathName | Sequence[PathName],
    output: PathName | None = None,
    *,
    model: ModelChoice = DEFAULT_MODEL,
    codec: str | None = None,
    quality: int | None = None,
    preset: str | None = None,
    bitrate: str | float | None = None,
    profile: str | None = None,
    encoder_option: Mapping[str, Any] | Iterable[str] | None = None,
    format: str | None = None,
    compare: bool = False,
    overwrite: bool = False,
    strict: bool = False,
    report: PathName | None = None,
    reporter: Reporter = SILENT,
    **timing_options: Any,
) -> Any:
    """What `jaxvfi interpolate` does, with its options as keywords.

    It returns a `Summary`; for several videos or a folder of them, a list with one for each. The timing
    options are those of `Timing.parse`. The same call continues a job that was interrupted.
    """
    timing, paths = Timing.parse(**timing_options), as_paths(source)
    wishes = Encoding.parse(
        bitrate,
        profile,
        encoder_option,
        codec=codec,
        quality=quality,
        preset=preset,
        compare=compare,
        format=format,
    )
    if format and str(output) != "-":
        raise UserError("--format is for a pipe; a file's suffix names its format.")
    if not paths:
        raise UserError("Give a video, a folder or some images.")
    if report:
        check_report(Path(report), overwrite)
    run = partial(
        _run,
        model=as_interpolator(model),
        timing=timing,
        wishes=wishes,
        overwrite=overwrite,
        strict=strict,
        reporter=reporter,
    )
    result: Summary | list[Summary]
    if videos := batch_of(paths):
        result = run_batch(
            videos, output, timing, wishes, overwrite, lambda video, target: run([video], target), reporter
        )
    else:
        result = run(paths, new_name(paths, timing, wishes) if output is None else output)
    if report:
        write_report(Path(report), result)
    return result


def _run(
    paths: list[Path],
    output: PathName,
    *,
    model: Interpolator,
    timing: Timing,
    wishes: Encoding,
    overwrite: bool,
    strict: bool,
    reporter: Reporter,
) -> Summary:
    target = Path(output)
    is_plain = timing == Timing.parse() and wishes == Encoding()
    may_be_middle = is_plain and target.suffix.lower() in IMAGE_KINDS and not Numbering.of(target)
    try:
        check_destination(target, paths, overwrite)
        choose_sink = partial(sink_class, output, str(paths[0]) == "-")
        if not may_be_middle:
            choose_sink()  # So that a wrong name is refused before a long input is read.
        source = open_source(paths, timing, reporter, strict)
        check_destination(target, source.files, overwrite)
        if may_be_middle and source.is_pair:
            summary = write_middle(source, target, model)
        else:
            sink = choose_sink()(source, target, timing, wishes)
            summary = _VideoJob(source, sink, model, timing, wishes, reporter).run(target, overwrite)
    except BrokenPipeError:
        raise
    except (OSError, av.FFmpegError) as error:
        raise UserError(f"{target}: cannot write it: {error.strerror or error}") from error
    return dataclasses.replace(summary, source=paths[0], output=target)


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
        # Work on a piped input cannot be taken up again, so none is worth keeping.
        starts_again = overwrite or source.is_piped
        folder = workspace(place, self._identity(), sink.finished_frames, starts_again, self.reporter)
        with nullcontext(place) if str(output) == "-" else folder as work:
            summary = Summary(reused_frames=sink.finished_frames(work))
            self._announce(summary)
            # Finished frames are decoded again but not made again, so every decision falls as it did.
            moments = timeline.moments(source.read(), layout, self.timing, summary)
            remaining = itertools.dropwhile(lambda moment: moment.index < summary.reused_frames, moments)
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
        precision = real_precision(self.model.precision, self.model.device)
        say(f"Model {self.model.name} on {describe_devices(self.model)}, in {precision}")
        slower = f", {float(self.timing.slowmo):g} times slower" if self.timing.slowmo != 1 else ""
        slower += ", at a changing speed" * (len(self.timing.speed) > 1)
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
        if self.timing.shutter:
            rendered = develop(rendered, self.source.picture.layout, self.source.picture.space)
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
            f"--{name.replace('_', '-')}": "unset" if value is None else _text(value)
            for name, value in options.items()
        } | {
            "--model": f"{self.model.module.kind} [{model}]",
            "the input": f"{files[0][0]} [{_digest([ascii(files).encode()])}]"
            if files
            else f"a pipe [{uuid.uuid4()}]",
            "PyAV": av.__version__,
        }


def _text(value: object) -> str:
    return f"({', '.join(map(_text, value))})" if isinstance(value, tuple) else str(value)


def _digest(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:12]
