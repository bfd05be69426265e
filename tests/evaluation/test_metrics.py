import numpy as np
import pytest
import scipy.ndimage
from scipy.ndimage import gaussian_filter
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from jaxvfi.evaluation.metrics import MAX_PSNR, detail, interpolation_error, psnr, ssim
from tests.pictures import texture


@pytest.fixture(params=[(11, 12, 0), (97, 40, 0), (203, 65, 0), (64, 64, 250)], ids=str)
def pictures(request):
    """The last is nearly flat and bright, where float32 variances are at their worst."""
    height, width, floor = request.param
    truth = np.maximum(texture(height, width), floor)
    noise = np.random.default_rng(height).normal(0, 1 if floor else 12, truth.shape)
    return np.clip(truth + noise, 0, 255).astype(np.uint8), truth


def test_psnr_and_interpolation_error(pictures):
    prediction, truth = pictures
    assert psnr(prediction, truth) == pytest.approx(peak_signal_noise_ratio(truth, prediction))
    assert interpolation_error(prediction, truth) == pytest.approx(abs(prediction - truth.astype(int)).mean())


def test_matlab_ssim_is_a_gaussian_filter_over_the_volume(pictures):
    def mean(volume):
        return gaussian_filter(volume, 1.5, mode="nearest", radius=5)

    x, y = (picture / 255 for picture in pictures)
    squares, product = mean(x) ** 2 + mean(y) ** 2, mean(x) * mean(y)
    contrast = (2 * (mean(x * y) - product) + 0.03**2) / (mean(x * x + y * y) - squares + 0.03**2)
    expected = ((2 * product + 0.01**2) / (squares + 0.01**2) * contrast).mean()
    assert ssim(*pictures) == pytest.approx(expected, abs=1e-5)


def test_per_channel_ssim_is_that_of_scikit_image(pictures):
    expected = structural_similarity(
        *pictures, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert ssim(*pictures, "per-channel") == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("size", [(1, 1), (30, 40)])
def test_identical_pictures(size):
    picture = texture(*size)
    assert (psnr(picture, picture), interpolation_error(picture, picture)) == (MAX_PSNR, 0)
    assert ssim(picture, picture) == ssim(picture, picture, "per-channel") == 1


@pytest.mark.parametrize("metric", [psnr, ssim, interpolation_error])
def test_floats_and_unequal_sizes_are_refused(metric):
    picture = texture(16, 16)
    for other in (picture / 255, picture[:8]):
        with pytest.raises(ValueError, match="Expected"):
            metric(other, picture)


def test_detail_is_the_laplacian_of_a_frame_over_that_of_its_sources():
    sharp = np.random.default_rng(0).integers(256, size=(40, 50, 1), dtype=np.uint8).repeat(3, axis=-1)
    soft, flat = scipy.ndimage.uniform_filter(sharp, (3, 3, 1)), np.zeros_like(sharp)
    levels = [np.abs(scipy.ndimage.laplace(1.0 * x[..., 0], mode="mirror")).mean() for x in (soft, sharp)]
    assert detail(soft, sharp, flat, 0.25) == pytest.approx(levels[0] / (0.75 * levels[1]), rel=1e-3)
    assert detail(flat, flat, flat) == 1
