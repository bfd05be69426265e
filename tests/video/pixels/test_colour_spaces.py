"""ICC profiles and HDR in formats that cannot hold them. Little CMS and zimg are the references."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms

from jaxvfi.video.pixels import colour
from jaxvfi.video.pixels.light import GAMUTS, WHITE_NITS, ColourSpace
from tests.video.tools import ffmpeg, interpolate, read, video_stream

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
P3 = [(0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)]
ADOBE = [(0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)]
COLOUR = (190, 90, 60)


def profile(primaries, gamma=None):
    """That of sRGB, with other primaries and perhaps a plain power for its curve."""
    content = bytearray(SRGB.tobytes())
    tags = {
        name: start for name, start, _ in struct.iter_unpack(">4sII", content[132 : 132 + 12 * content[131]])
    }
    for name, xyz in zip((b"rXYZ", b"gXYZ", b"bXYZ"), primaries, strict=True):
        struct.pack_into(">3i", content, tags[name] + 8, *(round(65536 * value) for value in xyz))
    if gamma:
        struct.pack_into(">4s4xIH", content, tags[b"rTRC"], b"curv", 1, round(256 * gamma))
    return bytes(content)


def pair(folder, suffix, icc):
    paths = [folder / f"{index}{suffix}" for index in range(2)]
    for path in paths:
        Image.new("RGB", (16, 16), COLOUR).save(path, icc_profile=icc)
    return paths


@pytest.mark.parametrize(
    ("suffix", "name"), [(".jpg", "o.jpg"), (".png", "o.tif"), (".jpg", "o"), (".tif", "o.png")]
)
def test_images_keep_their_profile(tmp_path, suffix, name):
    icc = profile(ADOBE, 2.2)
    output = interpolate(pair(tmp_path, suffix, icc), tmp_path / name, model="blend")
    with Image.open(output if output.suffix else output / "00000001.png") as image:
        assert image.info["icc_profile"] == icc
        assert image.getpixel((8, 8)) == pytest.approx(COLOUR, abs=2)


def test_video_is_tagged_where_tags_say_the_same(tmp_path):
    output = interpolate(pair(tmp_path, ".png", profile(P3)), tmp_path / "out.mp4", model="blend")
    stream = video_stream(output)
    assert (stream["color_primaries"], stream["color_transfer"]) == ("smpte432", "iec61966-2-1")
    assert tuple(read(output, (16, 16))[1, 8, 8].tolist()) == pytest.approx(COLOUR, abs=3)


@pytest.mark.parametrize("name", ["o.mp4", "o.gif"])
def test_other_profiles_are_converted(tmp_path, capsys, name):
    icc = profile(ADOBE, 2.2)
    output = interpolate(pair(tmp_path, ".png", icc), tmp_path / name, model="blend")
    wanted = ImageCms.profileToProfile(Image.new("RGB", (1, 1), COLOUR), io.BytesIO(icc), SRGB).getpixel(
        (0, 0)
    )
    assert tuple(read(output, (16, 16))[1, 8, 8].tolist()) == pytest.approx(wanted, abs=3)
    assert "converted to sRGB" in capsys.readouterr().err


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_is_tone_mapped_for_gif_and_tagged_in_png(tmp_path, capsys, transfer):
    shown = np.array([[0, 0, 0], [90, 90, 90], [150, 100, 70], [255, 255, 255]], np.uint8)
    to_hdr = f"zscale=tin=iec61966-2-1:pin=709:t={transfer}:p=2020:m=2020_ncl:r=tv:npl={WHITE_NITS}"
    tags = f"-colorspace bt2020nc -color_primaries bt2020 -color_trc {transfer}"
    bars = np.tile(shown.repeat(16, 0), (16, 1, 1))
    source = tmp_path / "in.mkv"
    ffmpeg(
        "-f rawvideo -pix_fmt rgb24 -s 64x16 -i - -vf",
        f"format=gbrp,{to_hdr},format=yuv420p10le",
        tags,
        "-c:v ffv1",
        source,
        stdin=bars.tobytes(),
    )
    found = read(interpolate(source, tmp_path / "out.gif", model="blend"), (16, 64))[0, 8, 8::16].astype(int)
    assert "tone-mapped" in capsys.readouterr().err
    # zimg applies HLG's system gamma to each channel, and not to their luminance, so only greys agree.
    count = 3 if transfer == "smpte2084" else 2
    np.testing.assert_allclose(found[:count], shown[:count], atol=3)
    assert 215 < found[3].min() < 250

    frames = interpolate(source, tmp_path / "frames", model="blend")
    assert (
        b"cICP" + bytes([9, 16 if transfer == "smpte2084" else 18, 0, 1])
        in (frames / "00000000.png").read_bytes()
    )
    assert (
        video_stream(interpolate(frames, tmp_path / "back.mkv", model="blend"))["color_transfer"] == transfer
    )


@pytest.mark.parametrize("transfer", [colour.SRGB_TRANSFER, colour.PQ, colour.HLG, colour.LOG_TRANSFER])
def test_light_goes_there_and_back(transfer):
    space, values = (
        ColourSpace(GAMUTS[colour.BT2020], transfer, peak=8),
        np.random.default_rng(0).random((8, 8, 3)),
    )
    np.testing.assert_allclose(space.from_light(space.to_light(values)), values, atol=1e-3)
