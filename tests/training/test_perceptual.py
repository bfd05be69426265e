import pytest

from jaxvfi.training import loop
from tests.training.runs import logged, train, write_clips, write_config


@pytest.mark.slow
def test_a_perceptual_run_keeps_the_weights_that_look_best(vgg, tmp_path, monkeypatch, capsys):
    looks, decibels = iter([0.3, 0.1, 0.2]), iter([20.0, 33.0, 31.0, 32.0])
    monkeypatch.setattr(loop, "held_out", lambda *_: next(looks))
    monkeypatch.setattr(loop, "held_out_psnr", lambda *_: next(decibels))
    arguments = ["--config", write_config(tmp_path, "fastrife"), "--data", write_clips(tmp_path / "clips")]
    losses = ["--perceptual", 1, "--gram", 2, "--perceptual-crop", 8]
    assert train(arguments, tmp_path / "run", *losses, "--steps", 3, "--validate-every", 1) == 0
    assert min(logged(tmp_path / "run", "perceptual") + logged(tmp_path / "run", "gram")) > 0
    assert "31.00 dB at step 2 (the best)" in " ".join("".join(capsys.readouterr()).split())
