"""All that the package ever downloads, and only when asked for: RIFE 4.26's weights, and VGG-16's."""

import hashlib
from functools import cache
from pathlib import Path

import safetensors

from jaxvfi.errors import UserError
from jaxvfi.models import vgg
from jaxvfi.models.contract import Model, Variables
from jaxvfi.weights.rife_checkpoint import load_checkpoint

REPOSITORY = "hzwer/RIFE"
ARCHIVE = "RIFEv4.26_0921.zip"
REVISION = "01fdc7e97404120c243c3ea7b427046e5dc7643e"
SHA256 = "1fa9b9cda3d9b8c3e301359e2595960902f97bf926c08598b0e9957a3f3f760e"

VGG = ("timm/vgg16.tv_in1k", "model.safetensors", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")
_VGG_CONVOLUTIONS = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)


def _download(repository: str, name: str, revision: str) -> Path:
    """Once the file is in the Hugging Face cache, this needs no network."""
    import huggingface_hub

    try:
        # The file is public, so the user's token stays at home.
        return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision, token=False))
    except Exception as error:  # Its errors, and those of its changing HTTP library, share no other base.
        raise ConnectionError(type(error).__name__) from error


@cache
def vgg16() -> vgg.Weights:
    """torchvision's ImageNet weights, on which LPIPS was calibrated."""
    try:
        path = _download(*VGG)
    except ConnectionError as error:
        raise UserError(
            f"LPIPS and the perceptual losses need VGG-16, which cannot be downloaded ({error}). Run "
            f"`hf download {VGG[0]}` on a machine with a network, and copy its Hugging Face cache here."
        ) from error
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return {
                name: (
                    file.get_tensor(f"features.{index}.weight").transpose(2, 3, 1, 0).copy(),
                    file.get_tensor(f"features.{index}.bias"),
                )
                for name, index in zip(vgg.LAYERS, _VGG_CONVOLUTIONS, strict=True)
            }
    except safetensors.SafetensorError as error:
        raise UserError(f"{path.resolve()}: it is damaged ({error}). Delete it and try again.") from error


def official_rife() -> tuple[Model, Variables]:
    try:
        path = _download(REPOSITORY, ARCHIVE, REVISION)
    except ConnectionError as error:
        raise UserError(
            f"rife-4.26: cannot download it ({error}). Get {ARCHIVE} from "
            f"https://huggingface.co/{REPOSITORY} and give that file's path as the model."
        ) from error
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != SHA256:
            raise UserError(
                f"{path.resolve()}: its checksum is not that of {ARCHIVE}. Delete it and try again."
            )
    return load_checkpoint(path)
