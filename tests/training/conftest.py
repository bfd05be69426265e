from contextlib import contextmanager, nullcontext

import jax
import pytest

from tests.training.runs import train, write_clips, write_config


@contextmanager
def unoptimised():
    """A miniature run is nearly all compiling, which this halves. New processes follow suit."""
    before = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", True)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
            yield
    finally:
        jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture(scope="module", autouse=True)
def quick_compiling(request):
    """The demonstrations really train, and are compiled as a user's run is."""
    with nullcontext() if request.path.stem == "test_demonstration" else unoptimised():
        yield


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    return write_clips(tmp_path_factory.mktemp("clips"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, clips):
    """The arguments of a miniature EA-Net run, with both discriminators."""
    return ["--config", write_config(tmp_path_factory.mktemp("configs"), "eanet"), "--data", clips]


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory, tiny):
    """That run's directory, trained in one go."""
    workdir = tmp_path_factory.mktemp("unbroken")
    with unoptimised():
        assert train(tiny, workdir) == 0
    return workdir
