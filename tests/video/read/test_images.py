"""Animations, pages and folders of frames. Pillow writes what ffmpeg cannot."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from jaxvfi.images import read_image
from tests.pictures import texture
from tests.video.tools import (
    DOUBLED,
    assert_positions,
    ffmpeg,
    interpolate,
    rate,
    read,
    read_folder,
    refusal,
    squares,
)


def test_an_animated_webp(moving, tmp_path):
    ffmpeg("-i", moving, "-quality 95", source := tmp_path / "in.webp")
    output = interpolate(source, tmp_path / "out.mp4")
    assert rate(output) == 48
    assert_positions(read(output), DOUBLED)


@pytest.mark.parametrize("lossless", [True, False])
def test_the_patches_of_a_webp_are_laid_as_pillow_lays_them(tmp_path, lossless):
    frames = np.zeros((4, 32, 48, 4), np.uint8)
    frames[:, :8] = (0, 90, 200, 255)
    for index, frame in enumerate(frames):
        frame[12:20, 6 * index : 6 * index + 10] = (250, 30, 30, 128)
    first, *rest = map(Image.fromarray, frames)
    first.save(
        source := tmp_path / "in.webp", save_all=True, append_images=rest, duration=100, lossless=lossless
    )
    output = interpolate(source, tmp_path / "out", "--factor 1")
    with Image.open(source) as animation:
        for index, path in enumerate(sorted(output.iterdir())):
            animation.seek(index)
            ours, theirs = (np.array(image.convert("RGBa"), int) for image in (Image.open(path), animation))
            np.testing.assert_allclose(ours, theirs, atol=1)
    assert index == 3


@pytest.mark.parametrize("big", [False, True])
def test_every_page_of_a_tiff(tmp_path, big):
    first, *rest = map(Image.fromarray, squares(range(0, 72, 6)))
    first.save(source := tmp_path / "in.tif", save_all=True, append_images=rest, big_tiff=big)
    assert_positions(read(interpolate(source, tmp_path / "out.mp4")), DOUBLED)


def test_a_folder_of_any_formats_names_what_it_skips(tmp_path, capsys):
    (folder := tmp_path / "in").mkdir()
    for name, frame in zip(
        ["1.png", "2.gif", "3.tga", "4.png", "7.png"], squares(range(0, 30, 6)), strict=True
    ):
        Image.fromarray(frame).save(folder / name)
    (folder / "5.psd").write_bytes(b"8BPS")
    assert_positions(read_folder(interpolate(folder, tmp_path / "out")), np.minimum(3 * np.arange(10), 24))
    messages = capsys.readouterr().err
    assert "5.psd" in messages and "skip after 4.png" in messages


def test_a_folder_without_frames_names_what_it_holds(tmp_path, capsys):
    (folder := tmp_path / "in").mkdir()
    (folder / "1.heic").write_bytes(b"?")
    assert "only 1.heic" in refusal(capsys, folder, tmp_path / "out.mp4")


def test_a_folder_of_exr_files_is_linear_light(tmp_path):
    (folder := tmp_path / "in").mkdir()
    light = np.full((2, 3, 16, 16), 0.216, np.float32)
    ffmpeg("-f rawvideo -pix_fmt gbrpf32le -s 16x16 -i -", folder / "%d.exr", stdin=light.tobytes())
    frames = read(interpolate(folder, tmp_path / "out.mp4", model="blend"), (16, 16))
    np.testing.assert_allclose(frames.astype(int), np.full((4, 16, 16, 3), 128), atol=3)


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_half_transparent_colours_keep_their_brightness(tmp_path, suffix):
    image = np.full((16, 16, 4), (200, 100, 50, 128), np.uint8)
    Image.fromarray(image).save(source := tmp_path / f"in{suffix}")
    middle = interpolate([source, source], tmp_path / f"out{suffix}", model="blend")
    np.testing.assert_array_equal(Image.open(middle), image)
    np.testing.assert_array_equal(read_image(source), image[..., :3])


@pytest.mark.parametrize("suffix", [".png", ".webp", ".tif"])
def test_every_exif_orientation_turns_rgba(tmp_path, suffix):
    image = np.dstack([texture(8, 12), np.full((8, 12), 128, np.uint8)])
    for orientation in range(1, 9):
        exif, path = Image.Exif(), tmp_path / f"{orientation}{suffix}"
        exif[0x112] = orientation
        (stored := Image.fromarray(image)).save(path, exif=exif, lossless=True)
        stored.info["exif"] = exif.tobytes()
        np.testing.assert_array_equal(
            read_image(path, keep_depth_and_alpha=True), ImageOps.exif_transpose(stored)
        )
