import jax
import numpy as np
import pytest

import jaxvfi
from jaxvfi.images import read_image
from tests.pictures import panning, psnr


def largest_difference(first, last):
    return np.abs(first.astype(int) - last).max()


def test_trained_weights_give_the_same_frames_at_an_odd_size(peer):
    first, middle, last = panning(75, 117, [0, 3, 6])
    model, reference = jaxvfi.load(peer.RIFE_WEIGHTS), peer.Runner(peer.trained(), 75, 117)
    for t in (0.13, 0.5, 0.8):
        assert largest_difference(model(first, last, t), reference(first, last, t)) <= 1
    assert psnr(model(first, last), middle) > 30


@pytest.mark.slow
def test_trained_weights_give_the_same_frames_on_real_footage(peer, shared_data):
    """At a size where the wider layers take Winograd's path."""
    folder = shared_data / "middlebury" / "other-data" / "Walking"
    first, last = (read_image(folder / name)[:471, :633] for name in ("frame10.png", "frame11.png"))
    expected = peer.Runner(peer.trained(), 471, 633)(first, last, 0.3)
    assert largest_difference(jaxvfi.load(peer.RIFE_WEIGHTS)(first, last, 0.3), expected) <= 1


@pytest.mark.slow
@pytest.mark.parametrize(("version", "coarsening"), [("4.6", 1), ("4.6", 2), ("4.25", 1), ("4.26", 1)])
def test_other_versions_match_on_random_weights(peer, torch, tmp_path, version, coarsening):
    torch.manual_seed(0)
    network = peer.definition(version, 1 / coarsening)
    for name, parameter in network.named_parameters():
        if name.endswith("beta"):
            parameter.data.uniform_(0.5, 1.5)
        if "lastconv" in name:
            parameter.data *= 5
    torch.save({f"module.{name}": x for name, x in network.state_dict().items()}, tmp_path / "flownet.pkl")
    loaded = jaxvfi.load(tmp_path)
    model = jaxvfi.Interpolator(loaded.module.clone(coarsening=coarsening), loaded.variables)
    first, last = panning(75, 117, [0, 6])
    expected = peer.Runner(network, 75, 117, model.module.size_multiple)(first, last, 0.3)
    assert largest_difference(model(first, last, 0.3), expected) <= 1
    assert largest_difference(jaxvfi.load("blend")(first, last, 0.5), expected) > 20


@pytest.mark.parametrize("version", ["4.4", "4.7", "4.22", "4.25.lite", "4.26.heavy"])
def test_other_networks_are_refused(peer, torch, tmp_path, version):
    torch.save(peer.definition(version).state_dict(), tmp_path / "other.pkl")
    with pytest.raises(jaxvfi.UserError, match=r"other\.pkl: not one of RIFE 4\.0, 4\.6"):
        jaxvfi.load(tmp_path / "other.pkl")


@pytest.mark.slow
def test_gradients_match_through_the_coarse_blocks_and_the_encoder(peer, torch, tmp_path):
    torch.manual_seed(0)
    network = peer.definition("4.26")
    torch.save(network.state_dict(), tmp_path / "flownet.pkl")
    frames = [frame[None] / np.float32(255) for frame in panning(64, 64, [0, 3])]
    first, last = (torch.from_numpy(frame).permute(0, 3, 1, 2) for frame in frames)
    (peer.Runner(network, 64, 64).forward(first, last, 0.3) ** 2).sum().backward()
    model = jaxvfi.load(tmp_path)

    def loss(encoder, rest, frames):
        return (model.module.apply({"params": rest | {"encoder": encoder}}, *frames, 0.3).frame ** 2).sum()

    gradient = jax.jit(jax.grad(loss), compiler_options={"xla_backend_optimization_level": 0})
    parameters = model.variables["params"]
    ours = gradient(parameters["encoder"], parameters, frames)["conv0"]["kernel"]
    expected = network.encode.cnn0.weight.grad.permute(2, 3, 1, 0).numpy()
    np.testing.assert_allclose(ours, expected, atol=0.01 * np.abs(expected).max())
