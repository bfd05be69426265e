import cv2
import jax
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from jaxvfi.errors import UserError
from jaxvfi.models.baselines import Blend
from jaxvfi.models.contract import Candidate, Prediction
from jaxvfi.ops.resize import resize_to
from jaxvfi.training.config import LossConfig, OptimizerConfig
from jaxvfi.training.losses import LOSSES, Truth, distances, register_loss, terms
from jaxvfi.training.losses.objective import check_losses, loss_terms, unsupported_terms
from jaxvfi.training.losses.perceptual import perceptual_terms
from jaxvfi.training.optimizers import build_optimizer
from tests.pictures import panning

FRAME, TARGET = np.random.default_rng(0).random((2, 2, 12, 16, 3), np.float32)


def truth(frame=TARGET, frame0=None, frame1=None, teacher=None, **weights):
    return Truth(frame, frame0, frame1, None, teacher, None, LossConfig(**weights))


def predicted(frame=FRAME, **fields):
    return Prediction(frame, None, None, **fields)


def reference_census(frame, target):
    def signature(image):
        grey = image @ [0.2989, 0.5870, 0.1140]
        windows = sliding_window_view(np.pad(grey, ((0, 0), (3, 3), (3, 3))), (7, 7), axis=(1, 2))
        difference = windows - grey[..., None, None]
        return difference / np.sqrt(0.81 + difference**2)

    error = (signature(frame) - signature(target)) ** 2
    distance = (error / (0.1 + error)).mean(axis=(3, 4))
    return distance[:, 1:-1, 1:-1].sum() / distance.size


def test_census_and_its_gradient_match_the_definition():
    value, gradient = jax.jit(jax.value_and_grad(distances.census))(FRAME, TARGET)
    assert value == pytest.approx(reference_census(FRAME, TARGET), rel=1e-5)
    step = 1e-5 * np.random.default_rng(1).normal(size=FRAME.shape)
    change = (reference_census(FRAME + step, TARGET) - reference_census(FRAME - step, TARGET)) / 2
    assert (np.asarray(gradient) * step).sum() == pytest.approx(change, rel=1e-3)


def test_reconstruction_terms_match_their_definitions():
    weighted = truth(l1=2, charbonnier=1, psnr=0.5, stage_frames=1)
    half = TARGET.reshape(2, 6, 2, 8, 2, 3).mean(axis=(2, 4))
    prediction = Prediction(FRAME, None, None, stage_frames=(half + 0.1,))
    values = jax.jit(lambda: loss_terms(prediction, weighted))()
    error = FRAME - TARGET
    assert jax.device_get(values) == pytest.approx(
        {
            "l1": np.abs(error).mean(),
            "charbonnier": np.sqrt(error**2 + 1e-6).mean(),
            "psnr": np.mean([np.log(np.mean(image**2) + 1e-5) for image in error]),
            "stage_frames": 2 * 0.1 + np.sqrt(0.01 + 1e-6) + 0.5 * np.log(0.01 + 1e-5),
        },
        rel=1e-4,
    )


def test_the_warping_loss_is_least_for_the_true_flow():
    first, last = (frame[None] / np.float32(255) for frame in panning(32, 64, [0, 2]))
    flow = np.broadcast_to(np.float32([2, 0, -2, 0]), (1, 32, 64, 4))
    warping = jax.jit(lambda flow: terms.warping(predicted(pair_flow=flow), truth(None, first, last)))
    right, wrong = warping(flow), warping(-flow)
    assert right < 0.03 * wrong


def test_distillation_sums_stages_and_directions_on_their_own_grids():
    teacher = np.broadcast_to(np.float32([6, 8, 0, 4]), (1, 8, 8, 4))
    stages = tuple(np.zeros((1, side, side, 4), np.float32) for side in (4, 8, 16))
    value = jax.jit(lambda: terms.distillation(predicted(stage_flows=stages), truth(teacher=teacher)))()
    assert value == pytest.approx(3 * (5 + 2))


def test_terms_that_a_model_cannot_feed_are_found():
    assert unsupported_terms(Blend(), LossConfig(l1=1, warping=1)) == {"warping": "pair_flow"}


def test_the_laplacian_loss_matches_opencvs_pyramid():
    frame, target = np.random.default_rng(2).random((2, 1, 64, 96, 3), np.float32)

    def bands(image):
        for _ in range(5):
            yield image - cv2.pyrUp(coarse := cv2.pyrDown(image))
            image = coarse

    expected = sum(np.abs(a - b).mean() for a, b in zip(bands(frame[0]), bands(target[0]), strict=True))
    assert jax.jit(distances.laplacian)(frame, target) == pytest.approx(expected, rel=1e-5)


def test_a_registered_loss_and_a_models_own_are_terms_like_any_other(monkeypatch):
    monkeypatch.setitem(LOSSES, "mine", LOSSES["l1"].__class__(truth))
    register_loss("mine")(lambda prediction, truth: (prediction.frame - truth.frame).max())
    prediction = predicted(losses={"sparse": 2.0, "unwanted": 3.0})
    values = loss_terms(prediction, truth(mine=1, unwanted=0))
    assert values == {"mine": (FRAME - TARGET).max(), "sparse": 2}
    with pytest.raises(UserError, match="'sparse' gave an array of shape"):
        loss_terms(predicted(losses={"sparse": FRAME}), truth())
    with pytest.raises(UserError, match=r"Did you mean 'mine'\?.*--import"):
        check_losses(Blend(), LossConfig(mien=1))
    for name in ("l1", "loss", "a.b"):
        with pytest.raises(UserError, match="cannot be called"):
            register_loss(name)(truth)


def first_update(gradients, **settings):
    optimizer = build_optimizer(OptimizerConfig(**settings))
    params = jax.tree.map(np.ones_like, gradients)
    return jax.jit(lambda: optimizer.update(gradients, optimizer.init(params), params)[0])()


def test_adamw_decays_apart_from_the_gradient():
    gradients = np.float32([3, -0.01])
    np.testing.assert_allclose(
        first_update(gradients, algorithm="adamw", weight_decay=0.1), [-1.1, 0.9], 1e-4
    )
    np.testing.assert_allclose(first_update(gradients, algorithm="adam", weight_decay=0.1), [-1, -1], 1e-4)


def test_muon_evens_out_a_kernels_directions():
    kernel = np.random.default_rng(0).normal(size=(3, 3, 4, 3)).astype(np.float32) * np.float32([1, 5, 25])
    updates = first_update({"kernel": kernel, "bias": np.float32([2, -7])}, algorithm="muon")
    singular = np.linalg.svd(np.reshape(updates["kernel"], (-1, 3)), compute_uv=False)
    assert singular.max() < 2 * singular.min()
    assert updates["bias"][0] == pytest.approx(-updates["bias"][1])


def test_selection_leads_to_an_unlikely_candidate_that_explains_the_target():
    def loss(logit):
        odds = jax.nn.sigmoid(logit) * np.ones((2, 6, 8, 1))
        right = resize_to(TARGET, 6)
        candidates = Candidate(odds, (1 - right, right)), Candidate(1 - odds, (right + 0.3,))
        return terms.selection(predicted(candidates=candidates), truth())

    assert loss(-6.0) > loss(0.0) > loss(6.0) > 0
    assert jax.grad(loss)(-6.0) < 10 * jax.grad(loss)(2.0) < 0


def test_the_perceptual_terms_and_their_gradient_match_pytorch(vgg, torch):
    frame, target = (picture[None] / np.float32(255) for picture in panning(24, 32, [0, 2]))

    def features(picture):
        x = (picture[:, 4:20, 8:24] - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor(
            [0.229, 0.224, 0.225]
        )
        x = x.permute(0, 3, 1, 2)
        for name in ("relu1_1", "relu1_2", "relu2_1", "relu2_2", "relu3_1"):
            kernel, bias = map(torch.tensor, vgg[name])
            x = torch.max_pool2d(x, 2) if name in ("relu2_1", "relu3_1") else x
            x = torch.conv2d(x, kernel.permute(3, 2, 0, 1), bias, padding=1).relu()
            if name in ("relu1_2", "relu2_2", "relu3_1"):
                yield torch.nn.functional.normalize(x[0].flatten(1), dim=0)

    made = torch.tensor(frame, requires_grad=True)
    pairs = list(zip(features(made), features(torch.tensor(target)), strict=True))
    distance = sum((a - b).square().sum(0).mean() for a, b in pairs)
    gram = sum((a @ a.T - b @ b.T).norm() / a.shape[1] for a, b in pairs)
    (distance + 2 * gram).backward()

    def ours(frame):
        terms = perceptual_terms(predicted(frame), truth(target, perceptual_crop=16))
        return terms["perceptual"] + 2 * terms["gram"], terms

    gradient, terms = jax.jit(jax.grad(ours, has_aux=True))(frame)
    assert terms == pytest.approx({"perceptual": distance.item(), "gram": gram.item()}, rel=1e-4)
    np.testing.assert_allclose(gradient, made.grad, atol=1e-3 * np.abs(gradient).max())
