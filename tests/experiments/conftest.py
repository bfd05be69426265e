from tests.training.conftest import clips, quick_compiling, tiny, unbroken

__all__ = ["clips", "quick_compiling", "tiny", "unbroken"]
