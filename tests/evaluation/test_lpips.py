import sys
from types import SimpleNamespace

import huggingface_hub
import pytest

from jaxvfi import UserError
from jaxvfi.evaluation import lpips as module
from jaxvfi.evaluation.lpips import lpips
from jaxvfi.weights import hub
from tests.pictures import panning


def torchvisions_vgg16(torch):
    """Its layers, numbered as the stored weights are. The reference needs no more of torchvision."""
    layers, channels = [], 3
    for width, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(depth):
            layers += [torch.nn.Conv2d(channels, channels := width, 3, padding=1), torch.nn.ReLU()]
        layers.append(torch.nn.MaxPool2d(2))
    return SimpleNamespace(features=layers)


def test_it_matches_the_authors_implementation(vgg, torch, monkeypatch):
    models = SimpleNamespace(vgg16=lambda pretrained: torchvisions_vgg16(torch))
    monkeypatch.setitem(sys.modules, "torchvision", SimpleNamespace(models=models))
    reference = pytest.importorskip("lpips", reason="the lpips package is not installed")
    from safetensors.torch import load_file

    network = reference.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    stored = load_file(huggingface_hub.hf_hub_download(*hub.VGG[:2], revision=hub.VGG[2]))
    own = network.net.state_dict()
    network.net.load_state_dict({name: stored[f"features.{name.partition('.')[2]}"] for name in own})
    pictures = panning(75, 101, [0, 3])
    expected = network(*(torch.tensor(x).permute(2, 0, 1)[None] / 255 for x in pictures), normalize=True)
    assert lpips(*pictures) == pytest.approx(expected.item(), rel=1e-4)
    assert lpips(pictures[0], pictures[0]) < 1e-12


def test_a_picture_that_is_scored_in_bands_scores_the_same(vgg, monkeypatch):
    pictures = panning(301, 20, [0, 3])
    whole = lpips(*pictures)
    monkeypatch.setattr(module, "_BAND_PIXELS", 1)
    assert lpips(*pictures) == pytest.approx(whole, rel=1e-5)


def test_a_picture_too_small_for_vgg_is_refused():
    with pytest.raises(UserError, match="at least 16"):
        lpips(*panning(15, 40, [0, 3]))


def test_a_failed_download_says_what_needs_it(monkeypatch):
    def fail(*arguments, **options):
        raise OSError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    with pytest.raises(UserError, match="need VGG-16"):
        hub.vgg16.__wrapped__()
