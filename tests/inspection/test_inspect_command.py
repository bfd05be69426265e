import av
import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

import jaxvfi
from jaxvfi.cli.main import main
from jaxvfi.images import read_image, write_image
from jaxvfi.inspection.pictures import flow_key, flow_picture, map_picture, panel_grid
from jaxvfi.weights.file import save_weights
from tests.pictures import panning


@pytest.fixture
def frames(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pictures = panning(31, 47, [0, 1, 4])
    for name, picture in zip(("a.png", "truth.png", "b.png"), pictures, strict=True):
        write_image(tmp_path / name, picture)
    return pictures


def test_figures_show_what_the_models_give(frames, small, tmp_path, capsys):
    save_weights(tmp_path / "net.safetensors", small.module, small.variables)
    options = "--model net.safetensors blend --truth truth.png -t 0.25 -o out"
    assert main(["inspect", "a.png", "b.png", *options.split()]) == 0
    out = tmp_path / "out"
    for name, model in {"net.safetensors": small, "blend": jaxvfi.load("blend")}.items():
        drawn = read_image(out / name / "prediction.png").astype(int)
        assert np.abs(drawn - model(frames[0], frames[2], 0.25)).max() <= 1
        with av.open(out / f"{name}.gif") as animation:
            assert len({frame.to_ndarray().tobytes() for frame in animation.decode()}) == 9
    names = {path.stem for path in (out / "net.safetensors").iterdir()}
    assert {"overlay", "flow_to_frame_0", "flow_key", "mask", "error", "error_scale", "layers"} <= names
    assert {"edges_of_frame_0", "stage_2_flow_to_frame_1", "flow_from_frame_1_to_0"} <= names
    score = peak_signal_noise_ratio(frames[1], read_image(out / "blend/prediction.png"))
    assert f"blend: PSNR {score:.2f} dB" in capsys.readouterr().err
    assert (read_image(out / "blend" / "mask.png") == 191).all()
    assert read_image(out / "crops.png").shape[1] > 5 * 320


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("a.png missing.png -o out", "missing.png: No such file"),
        ("a.png small.png -o out", "small.png: it is 8x8, but a.png is 47x31"),
        ("a.png b.png -o out -t 2", "t must lie between 0 and 1"),
        ("a.png b.png -o out --zoom 99 0", "outside the 47x31 frames"),
        ("a.png b.png -o out --layers head", "It has no layers"),
        ("a.png b.png -o .", "already holds files"),
        ("a.png b.png -o truth.png", "is a file"),
    ],
)
def test_bad_input_writes_nothing(frames, tmp_path, capsys, options, message):
    write_image(tmp_path / "small.png", frames[0][:8, :8])
    before = sorted(tmp_path.iterdir())
    assert main(["inspect", *options.split(), "--model", "blend"]) == 1
    assert message in capsys.readouterr().err
    assert sorted(tmp_path.iterdir()) == before


def test_flow_has_the_colours_of_its_key():
    flow = np.array([[[0, 0], [5, 0], [0, -2.5]]], np.float32)
    picture, key = flow_picture(flow, 5), flow_key(101)
    np.testing.assert_allclose(picture[0], [key[50, 50], key[50, 100], key[25, 50]], atol=1)
    assert picture[0, :2].tolist() == [[255, 255, 255], [255, 0, 0]]


def test_odd_maps_still_make_a_grid():
    maps = {
        "nan": np.full((1, 500, 2), np.nan),
        "wide": np.arange(70.0).reshape(2, 5, 7),
        "flat": np.ones((3, 3)),
    }
    pictures = {name: map_picture(values) for name, values in maps.items()}
    assert (pictures["wide"].min(), pictures["wide"].max()) == (0, 255)
    assert panel_grid(pictures).dtype == np.uint8
