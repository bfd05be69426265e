import cv2
import jax
import numpy as np
import pytest

import jaxvfi
from jaxvfi.cli.main import main
from jaxvfi.models.contract import variable_shapes
from jaxvfi.models.fastrife import FastRife, midpoint_flow
from jaxvfi.models.rife import Rife
from jaxvfi.training.plan import plan_run
from tests.pictures import panning, psnr, texture
from tests.variables import random_variables


def test_fastrife_with_a_silent_network_follows_a_pan_up_to_the_borders():
    module = FastRife(width=1, neighbours=(4,))
    variables = random_variables(module)
    variables["params"]["fusion"]["head"] = jax.tree.map(np.zeros_like, variables["params"]["fusion"]["head"])
    first, middle, last = panning(47, 79, [0, 2, 4])
    assert psnr(jaxvfi.Interpolator(module, variables)(first, last), middle) > 34


def test_the_papers_fastrife_is_a_masked_mix_of_bilinear_warps_plus_a_residual():
    module = plan_run("fastrife_paper", {"data": "clips", "model.width": 1}).config.model
    variables, logits = random_variables(module), np.float32([-1, 0, 1, 0.7])
    head = variables["params"]["fusion"]["head"]
    head.update(kernel=np.zeros_like(head["kernel"]), bias=logits)
    first, last = (frame / np.float32(255) for frame in panning(32, 32, [0, 1]))
    # Not the true motion, so a vector search would change it.
    pair_flow = np.broadcast_to(np.float32([5, 0, -5, 0]), (1, 16, 16, 4))
    apply = jax.jit(module.apply, compiler_options={"xla_backend_optimization_level": 0})
    frame = apply(variables, first[None], last[None], 0.5, pair_flow).frame[0]

    def moved(image, x):
        return cv2.warpAffine(
            image, np.float32([[1, 0, x], [0, 1, 0]]), None, borderMode=cv2.BORDER_REPLICATE
        )

    residual, mask = np.tanh(logits[:3] / 2), 1 / (1 + np.exp(-logits[3]))
    expected = mask * moved(first, 2.5) + (1 - mask) * moved(last, -2.5) + residual
    assert expected.min() < 0 and expected.max() > 1
    np.testing.assert_allclose(frame, expected.clip(0, 1), atol=1e-5)


def test_the_papers_configs_fuse_alike_and_keep_the_papers_settings():
    fast, full = (plan_run(name, {"data": "clips"}).config for name in ("fastrife_paper", "rife_paper"))
    for field in ("kernel", "gains", "border_bias", "clamp"):
        assert getattr(full.model, field) == getattr(fast.model, field)
    assert fast.model.flow.max_pixels == 0
    assert full.loss.weights == {"charbonnier": 1, "census": 1, "distillation": 0.1}


def test_choosing_among_vectors_keeps_a_still_overlay_still():
    first, last = (frame[None] / np.float32(255) for frame in panning(32, 64, [0, 4]))
    first[0, 8:24, 20:44] = last[0, 8:24, 20:44] = texture(16, 24, seed=1) / 255
    pan = np.broadcast_to(np.float32([4, 0, -4, 0]), (1, 32, 64, 4))
    flow = jax.jit(midpoint_flow, static_argnums=3)(first, last, pan, (3,))[0]
    assert np.abs(flow[6:10, 13:19]).max() < 0.01
    assert np.abs(flow[:2, 4:-4] - np.float32([-1, 0])).max() < 0.01


def test_rife_is_fastrife_with_ifnet():
    full, fast = variable_shapes(Rife(flow_depth=1))["params"], variable_shapes(FastRife())["params"]
    assert full.pop("ifnet") and full == fast


@pytest.mark.parametrize(
    ("config", "method"),
    [
        ("fastrife_gf", "farneback"),
        ("fastrife_lk", "lucas_kanade"),
        ("fastrife_dis", "dis"),
        ("rife", None),
        ("rife4", None),
    ],
)
def test_recipes_and_their_demonstrations(config, method):
    for fields in ({}, {"data": "clips"}):
        recipe = plan_run(config, fields).config
        assert (recipe.needs.flow and recipe.needs.flow.method) == method
        assert recipe.needs.teacher == (config == "rife")
        assert recipe.data.crop % recipe.model.size_multiple == 0


@pytest.mark.slow
def test_distillation_alone_trains_ifnet_and_fastrife_starts_from_the_run(tmp_path):
    small = "--model.width 1 --flow-depth 0 --crop 32 --batch-size 2 --val-crop 32 --val-examples 1 --steps 3"
    options = f"--config rife {small} --charbonnier 0 --census 0 --weight-decay 0"
    assert main(["train", *options.split(), "--workdir", str(tmp_path / "rife")]) == 0
    trained = jaxvfi.load(tmp_path / "rife" / "latest.safetensors").variables["params"]
    assert all(trained["ifnet"][f"block{index}"]["head"]["kernel"].any() for index in range(3))
    assert not trained["fusion"]["head"]["kernel"].any()

    plan = plan_run("fastrife_gf", {"init": str(tmp_path / "rife"), "model.width": 1}, tmp_path / "fast")
    assert plan.config.model.kind == "fastrife"
