"""The `[data]` table of a config."""

from dataclasses import dataclass

from jaxvfi.data.batch import FLOW_STRIDE
from jaxvfi.errors import UserError

MAX_GAP = 64


@dataclass(frozen=True)
class DataConfig:
    path: str = ""
    """A data set in its official layout, a video, a tree of videos or frames, a pack, or a TFDS name."""
    val_path: str = ""
    """What to validate on. Without it, part of `path` is held out."""
    crop: int = 224
    """The side of a training example. Smaller frames are enlarged to it."""
    min_gap: int = 2
    """The least distance, in frames, from an example's first frame to its last."""
    max_gap: int = 4
    """The largest such distance. Each gap is as likely."""
    scales: tuple[float, ...] = (1.0,)
    """Each triplet is shrunk by one of these, drawn at random, but not below the tile."""
    max_pixels: int = 0
    """Frames are shrunk to at most this many pixels before `scales`; 0 sets no limit."""
    synthetic: float = 0.0
    """The share of examples that are generated scenes, painted with pieces of the training clips."""
    compressed: float = 0.0
    """The share of real triplets that pass through H.264 or MPEG-4 after they are shrunk. Packs ignore it."""
    tile: int = 0
    """The side of the cached tiles that crops are cut from; 0 means an eighth over `crop`."""
    tiles_per_triplet: int = 6
    """The most tiles that are cut from one triplet, and so from one computation of flow."""
    motion_bias: float = 0.7
    """The share of tiles that are placed where the picture changes, rather than anywhere."""
    timing_tolerance: float = 0.1
    """A video's triplet is left out if its motion puts the target further than this from t; 1 keeps all."""
    cache_gigabytes: float = 4.0
    """The most that tiles take on disk. Sets of short sequences cache the flow of every sequence anyway."""
    sampling_seed: int = 0
    """Chooses the held-out clips and the cached tiles, so runs that differ only in `seed` share both."""
    val_examples: int = 16
    """The most triplets to validate on."""
    val_crop: int = 448
    """Validation frames are cut to at most this side, around their centre; 0 keeps them whole."""
    teacher_path: str = ""
    """A folder of your own flow for distillation, as CLIP/FROM_TO.flo with frames counted from 0."""

    def __post_init__(self) -> None:
        rules = {
            "crop": (self.crop > 0 and self.crop % FLOW_STRIDE == 0, "positive and even"),
            "max_gap": (2 <= self.max_gap <= MAX_GAP, f"from 2 to {MAX_GAP}"),
            "min_gap": (2 <= self.min_gap <= self.max_gap, f"from 2 to max_gap ({self.max_gap})"),
            "scales": (self.scales and all(0 < scale <= 1 for scale in self.scales), "above 0 and at most 1"),
            "max_pixels": (self.max_pixels >= 0, "0 or more"),
            "synthetic": (0 <= self.synthetic <= 1, "from 0 to 1"),
            "compressed": (0 <= self.compressed <= 1, "from 0 to 1"),
            "tile": (self.tile_side >= self.crop and self.tile % FLOW_STRIDE == 0, "even and at least crop"),
            "tiles_per_triplet": (self.tiles_per_triplet > 0, "positive"),
            "motion_bias": (0 <= self.motion_bias <= 1, "from 0 to 1"),
            "timing_tolerance": (self.timing_tolerance > 0, "positive"),
            "cache_gigabytes": (0 < self.cache_gigabytes < float("inf"), "positive and finite"),
            "sampling_seed": (self.sampling_seed >= 0, "0 or more"),
            "val_examples": (self.val_examples > 0, "positive"),
            "val_crop": (self.val_crop >= 0, "0 or more"),
        }
        for name, (holds, rule) in rules.items():
            if not holds:
                raise UserError(f"Field 'data.{name}' must be {rule}, not {getattr(self, name)}.")

    @property
    def gaps(self) -> range:
        return range(self.min_gap, self.max_gap + 1)

    @property
    def tile_side(self) -> int:
        return self.tile or self.crop + self.crop // (8 * FLOW_STRIDE) * FLOW_STRIDE
