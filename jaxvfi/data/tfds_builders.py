"""TensorFlow Datasets builders for the layouts in `sets.layouts`. Importing this module registers them.

An example is a run of frames: `name`, `frames`, their `stamps`, and `sound_triplets`, which lists the frame
numbers that screening passed and is empty where none was needed.
"""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar
from unittest.mock import patch

import cv2
import numpy as np

from jaxvfi.data.config import DataConfig
from jaxvfi.data.sampling.footage import Stretch, sound_triplets
from jaxvfi.data.sampling.holdout import split_dataset
from jaxvfi.data.sampling.screening import Recent
from jaxvfi.data.sets.clips import Clip, FrameClip
from jaxvfi.data.sets.dataset import Dataset
from jaxvfi.data.sets.fingerprint import fingerprint
from jaxvfi.data.sets.layouts import open_path
from jaxvfi.data.sets.omissions import Omissions
from jaxvfi.data.sets.tfds_prepared import data_directory, import_tfds
from jaxvfi.data.sets.tfds_shards import has_array_record, write_parquet
from jaxvfi.data.sets.triplets import Triplet
from jaxvfi.errors import UserError, suggestion
from jaxvfi.reporting import SILENT

tfds = import_tfds()

Examples = Iterator[tuple[str, dict[str, Any]]]


class _Runs(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[name-defined,call-arg]
    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Unpack the official download in the folder for manual downloads."
    FOLDERS: ClassVar[tuple[str, ...]] = ()
    """The names that the unpacked download may have."""
    FRAMES = 3

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if not (options.get("file_format") or self.is_prepared()):
            # Both can be read in any order, as training does, and written without TensorFlow.
            self.info.set_file_format("array_record" if has_array_record() else "parquet", override=True)

    def download_and_prepare(self, *, download_config: Any = None, **options: Any) -> None:
        download_config = (download_config or tfds.download.DownloadConfig()).replace(try_download_gcs=False)
        adapter = tfds.core.file_adapters.ParquetFileAdapter
        with patch.object(adapter, "write_examples", staticmethod(write_parquet)):
            super().download_and_prepare(download_config=download_config, **options)

    @property
    def folders(self) -> tuple[str, ...]:
        return self.FOLDERS

    @property
    def frames_per_example(self) -> int:
        return self.FRAMES

    @property
    def gap(self) -> int:
        return self.frames_per_example - 1

    def _info(self) -> Any:
        features = {
            "name": tfds.features.Text(),
            "frames": tfds.features.Sequence(tfds.features.Image(encoding_format="png")),
            "stamps": tfds.features.Sequence(np.float32),
            "sound_triplets": tfds.features.Sequence(tfds.features.Tensor(shape=(3,), dtype=np.int32)),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=type(self).__doc__,
            features=tfds.features.FeaturesDict(features),
            metadata=tfds.core.MetadataDict(frames_per_example=self.frames_per_example, gap=self.gap),
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Examples]:
        splits = self._splits(self._open(dl_manager))
        return {
            split: self._generate_examples(stretches, screen=split != "test")
            for split, stretches in splits.items()
            if stretches
        }

    def _open(self, dl_manager: Any) -> Dataset:
        folder = self.unpacked_in(Path(dl_manager.manual_dir))
        return open_path(folder, str(folder))

    def unpacked_in(self, manual_dir: Path) -> Path:
        for folder in self.folders:
            if (manual_dir / folder).is_dir():
                return manual_dir / folder
        raise UserError(f"{manual_dir / self.folders[0]}: unpack the download of {self.name} there.")

    def _splits(self, dataset: Dataset) -> dict[str, list[Stretch]]:
        return {"train": _whole(dataset.train), "test": _whole(dataset.test)}

    def _generate_examples(self, stretches: list[Stretch], screen: bool) -> Examples:
        for stretch in stretches:
            clip, length = stretch.clip, self.frames_per_example
            if isinstance(clip, FrameClip) and len(stretch.span) == clip.length == length:
                yield _example(clip.name, clip.read(range(length)), clip.stamps(), [])
                continue
            recent = Recent(length)
            for index in recent.read(clip, stretch.span):
                # Neighbouring runs share an end frame, so that every frame between them is a target once.
                if len(recent.frames) < length or (index - stretch.start) % (length - 1):
                    continue
                sound = sound_triplets(recent, DataConfig.timing_tolerance) if screen else []
                if sound or not screen:
                    pictures, stamps = zip(
                        *((frame.picture, frame.stamp) for frame in recent.frames), strict=True
                    )
                    yield _example(f"{clip.name}@{recent.earliest}", pictures, stamps, sound)


def _whole(clips: Sequence[Clip]) -> list[Stretch]:
    return [Stretch(clip) for clip in clips]


def _example(
    name: str, frames: Sequence[np.ndarray], stamps: Sequence[float], sound: list[Triplet]
) -> tuple[str, dict[str, Any]]:
    files = [
        io.BytesIO(cv2.imencode(".png", cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))[1].data) for frame in frames
    ]
    return name, {
        "name": name,
        "frames": files,
        "stamps": [stamp - stamps[0] for stamp in stamps],
        "sound_triplets": [np.array(triplet, np.int32) for triplet in sound],
    }


def _configs(*names: str) -> list[Any]:
    return [tfds.core.BuilderConfig(name=name, description=name) for name in names]


class Vimeo90k(_Runs):
    """Vimeo90K (Xue et al., 2019): runs of three or seven frames."""

    BUILDER_CONFIGS = _configs("triplet", "septuplet")

    @property
    def folders(self) -> tuple[str, ...]:
        is_triplet = self.builder_config.name == "triplet"
        return ("vimeo_triplet", "vimeo_interp_test") if is_triplet else ("vimeo_septuplet",)

    @property
    def frames_per_example(self) -> int:
        return 3 if self.builder_config.name == "triplet" else 7


class Ucf101Triplets(_Runs):
    """The UCF101 test triplets of Deep Voxel Flow (Liu et al., 2017)."""

    FOLDERS = ("ucf101_interp_ours", "ucf101")


class MiddleburyOther(_Runs):
    """The Middlebury sequences with public middle frames (Baker et al., 2011)."""

    FOLDERS = ("middlebury",)


class SnuFilm(_Runs):
    """SNU-FILM (Choi et al., 2020): test triplets at four levels of motion."""

    BUILDER_CONFIGS = _configs("easy", "medium", "hard", "extreme")
    FOLDERS = ("SNU-FILM",)

    def _splits(self, dataset: Dataset) -> dict[str, list[Stretch]]:
        for subset in dataset.subsets:
            if subset.name.endswith(f":{self.builder_config.name}"):
                return {"test": _whole(subset.test)}
        raise UserError(f"{dataset.name}: it has no test-{self.builder_config.name}.txt.")


class _Footage(_Runs, skip_registration=True):  # type: ignore[call-arg]
    FRAMES = 9

    def _splits(self, dataset: Dataset) -> dict[str, list[Stretch]]:
        """Runs of one clip are alike, so validation is set apart here, by clip."""
        if not dataset.train:
            return super()._splits(dataset)
        omissions = Omissions()
        split = split_dataset(dataset, None, DataConfig(max_gap=self.FRAMES - 1), omissions, SILENT)
        if omissions.clips:
            raise omissions.nothing_left(dataset.name)
        test = [] if dataset.test is dataset.train else _whole(dataset.test)
        return {"train": split.train, "validation": split.held_out, "test": test}


class Adobe240(_Footage):
    """Adobe240 (Su et al., 2017): runs of nine frames at 240 frames a second."""

    FOLDERS = ("original_high_fps_videos", "DeepVideoDeblurring_Dataset_Original_High_FPS_Videos")


class VideoFolder(_Footage):
    """Runs of nine frames from your own videos or frames. The config's name changes with their content."""

    def __init__(self, folder: str | Path, **options: Any) -> None:
        if not (path := Path(folder).expanduser()).exists():
            raise UserError(f"{folder}: no such file or folder.")
        self._dataset = open_path(path, str(folder))
        content = fingerprint([*self._dataset.train, *self._dataset.test]).strict
        label = re.sub(r"[^a-z0-9]", "_", Path(folder).resolve().stem.lower())
        super().__init__(config=_configs(f"{label}_{content[:4]}{content[-8:]}")[0], **options)

    @property
    def gap(self) -> int:
        return 2

    def _open(self, dl_manager: Any) -> Dataset:
        return self._dataset


def prepare(name: str, config: str | None) -> Path:
    """Run a builder unless it has run before, and return the folder that it wrote."""
    builder_class = {
        each.name: each for each in (Adobe240, MiddleburyOther, SnuFilm, Ucf101Triplets, Vimeo90k)
    }[name]
    if config and config not in builder_class.builder_configs:
        hint = suggestion(config, builder_class.builder_configs) if builder_class.builder_configs else ""
        raise UserError(f"{name} has no config '{config}'. {hint}".strip())
    builder = builder_class(config=config, data_dir=str(data_directory()))
    if not builder.is_prepared():
        builder.unpacked_in(data_directory() / "downloads" / "manual")
        builder.download_and_prepare()
    return Path(builder.data_dir)
