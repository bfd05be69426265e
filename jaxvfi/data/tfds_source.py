"""Data sets named as in TensorFlow Datasets."""

from jaxvfi.data.dataset import Dataset
from jaxvfi.errors import UserError


def open_tfds(name: str) -> Dataset:
    raise UserError(f"{name}: no such file or folder.")
