"""The official RIFE 4.26 weights: the only thing that the package ever downloads, and only when named."""

import hashlib
from pathlib import Path

from jaxvfi.errors import UserError
from jaxvfi.models.contract import Model, Variables
from jaxvfi.weights.rife_checkpoint import load_checkpoint

REPOSITORY = "hzwer/RIFE"
ARCHIVE = "RIFEv4.26_0921.zip"
REVISION = "01fdc7e97404120c243c3ea7b427046e5dc7643e"
SHA256 = "1fa9b9cda3d9b8c3e301359e2595960902f97bf926c08598b0e9957a3f3f760e"


def official_rife() -> tuple[Model, Variables]:
    """Once the archive is in the Hugging Face cache, this needs no network."""
    import huggingface_hub

    try:
        # The file is public, so the user's token stays at home.
        path = Path(huggingface_hub.hf_hub_download(REPOSITORY, ARCHIVE, revision=REVISION, token=False))
    except Exception as error:  # Its errors, and those of its changing HTTP library, share no other base.
        raise UserError(
            f"rife-4.26: cannot download it ({type(error).__name__}). Get {ARCHIVE} from "
            f"https://huggingface.co/{REPOSITORY} and give that file's path as the model."
        ) from error
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != SHA256:
            raise UserError(
                f"{path.resolve()}: its checksum is not that of {ARCHIVE}. Delete it and try again."
            )
    return load_checkpoint(path)
