from tests.training.conftest import clips, tiny, unbroken

__all__ = ["clips", "tiny", "unbroken"]
