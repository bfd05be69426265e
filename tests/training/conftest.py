import pytest

from tests.training.runs import train, write_clips, write_config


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
    assert train(tiny, workdir) == 0
    return workdir
