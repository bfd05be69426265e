"""Geometry, colour, depth and alpha."""

from fractions import Fraction

import cv2
import jax
import numpy as np
import pytest

from jaxvfi.video.pixels.planar import Planar
from jaxvfi.video.reader import count_frames, read_rgb
from tests.pictures import panning, psnr, texture
from tests.video.tools import (
    HEIGHT,
    LOSSLESS,
    WIDTH,
    assert_positions,
    ffmpeg,
    interpolate,
    probe,
    raw,
    read,
    squares,
    video_stream,
    write,
)

COLOUR_TAGS = ("color_space", "color_range", "color_primaries", "color_transfer")


def colour_tags(path):
    stream = video_stream(path)
    return [stream.get(tag) for tag in COLOUR_TAGS]


def pngs(folder):
    return np.stack([cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in sorted(folder.iterdir())])


def save_pngs(folder, frames):
    folder.mkdir()
    for index, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{index}.png"), frame)
    return folder


def rotated(tmp_path, degrees):
    """A phone video: the rotation is only a matrix in its header."""
    path = write(tmp_path / "in.mp4", panning(HEIGHT, WIDTH, [0, 4]))
    cos, sin = {90: (0, 1), 180: (-1, 0), 270: (0, -1)}[degrees]
    identity, turned = (
        np.array([c << 16, s << 16, 0, -s << 16, c << 16, 0, 0, 0, 1 << 30], ">i4").tobytes()
        for c, s in ((1, 0), (cos, sin))
    )
    path.write_bytes(turned.join(path.read_bytes().rsplit(identity, 1)))
    return path, (HEIGHT, WIDTH) if degrees == 180 else (WIDTH, HEIGHT)


@pytest.mark.parametrize(("degrees", "name"), [(90, "o.mp4"), (90, "o.mkv"), (180, "o.webm"), (270, "o")])
def test_rotated_video_displays_the_same(tmp_path, degrees, name):
    source, shape = rotated(tmp_path, degrees)
    output = interpolate(source, tmp_path / name)
    shown = read(output, shape) if output.suffix else pngs(output)[..., ::-1]
    assert psnr(np.ascontiguousarray(shown[0]), read(source, shape)[0]) > 26
    assert psnr(next(read_rgb(source))[1], read(source, shape)[0]) > 40


@pytest.mark.parametrize("options", ["o.mp4", "o.mkv", "o.webm", "o.mkv --codec ffv1"])
def test_anamorphic_video_keeps_its_shape(tmp_path, options):
    source = write(tmp_path / "in.mp4", squares([0, 4]), "-vf setsar=3/2", LOSSLESS)
    name, _, rest = options.partition(" ")
    stream = video_stream(interpolate(source, tmp_path / name, rest))
    assert stream.get("display_aspect_ratio", "15:2") == "15:2"
    assert stream["width"] == 480 or stream["sample_aspect_ratio"] == "3:2"


@pytest.mark.parametrize(
    ("width", "height"), [(175, 315), (16, 16), pytest.param(3840, 2160, marks=pytest.mark.slow)]
)
def test_any_size_is_kept(tmp_path, width, height):
    source = write(tmp_path / "in.mkv", panning(height, width, [0, 2]), "-c:v ffv1 -pix_fmt yuv420p")
    output = interpolate(source, tmp_path / "out.mp4")
    stream = video_stream(output)
    assert (stream["width"], stream["height"], stream["nb_frames"]) == (width, height, "4")
    assert psnr(read(output, (height, width))[2], read(source, (height, width))[1]) > 27


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_interlaced_fields_become_frames(tmp_path, capsys, order):
    options = f"-vf interlace=scan={order}:lowpass=0 -flags +ildct+ilme -c:v libx264 -crf 8 -pix_fmt yuv420p"
    source = write(tmp_path / "in.mp4", squares(range(0, 96, 8)), options, fps=50)
    output = interpolate(source, tmp_path / "out.mp4", "--fps 100")
    assert "deinterlaced" in capsys.readouterr().err
    assert video_stream(output)["field_order"] == "progressive"
    assert_positions(read(output), np.minimum(4 * np.arange(24), 88), tolerance=1)
    assert len(list(read_rgb(source))) == count_frames(source) == 6


@pytest.mark.parametrize(
    "tagging",
    [
        "-colorspace smpte170m -color_primaries smpte170m -color_trc smpte170m -color_range tv",
        "-colorspace bt709 -color_primaries bt709 -color_trc bt709 -color_range tv",
        "-colorspace bt470bg -color_range pc",
        "",
    ],
)
def test_still_colours_do_not_move(tmp_path, tagging):
    # Every code, legal or not; one sample flickers, so that the model really runs.
    rows = np.tile(np.linspace(0, 255, WIDTH), (HEIGHT, 1))
    bars = np.repeat([[16, 240, 128, 54, 202, 90, 166, 34]], HEIGHT // 2, 0).repeat(WIDTH // 16, 1)
    frames = np.tile(np.concatenate([rows, bars, bars[:, ::-1]], axis=None).astype(np.uint8), (4, 1))
    frames[1::2, 0] = 2
    source = tmp_path / "in.mp4"
    ffmpeg(
        f"-f rawvideo -pix_fmt yuv420p -s {WIDTH}x{HEIGHT} -i -",
        LOSSLESS,
        tagging,
        source,
        stdin=frames.tobytes(),
    )
    stored = video_stream(source)["pix_fmt"]
    truth = np.frombuffer(raw(source, stored), np.uint8).reshape(4, -1)[0]
    for options, measure in (("--quality 0", np.max), ("--overwrite", np.mean)):
        output = interpolate(source, tmp_path / "out.mp4", options)
        assert colour_tags(output) == colour_tags(source)
        errors = np.frombuffer(raw(output, stored), np.uint8).reshape(8, -1).astype(int) - truth
        assert measure(np.abs(errors[:, 8 * WIDTH :]), axis=1).max() < 0.5


@pytest.mark.parametrize(
    "tagging", ["bt709 -color_range tv", "smpte170m -color_range tv", "bt709 -color_range pc"]
)
def test_colours_survive_to_rgb_and_back(tmp_path, tagging):
    colours = np.array([[200, 30, 30], [30, 200, 30], [30, 30, 200], [250, 250, 250]], np.uint8)
    frame = np.tile(colours.repeat(WIDTH // 4, 0), (HEIGHT, 1, 1))
    matrix, _, levels = tagging.split()
    scale = f"-vf scale=out_color_matrix={matrix}:out_range={levels}"
    source = write(tmp_path / "in.mp4", [frame], scale, LOSSLESS, "-colorspace", tagging)
    folder = interpolate(source, tmp_path / "frames")
    back = interpolate(folder, tmp_path / "back.mp4")
    for picture in (next(read_rgb(source))[1], pngs(folder)[0, ..., ::-1], read(back)[0]):
        np.testing.assert_allclose(picture[32, 40::80].astype(int), colours, atol=4)


@pytest.mark.parametrize(
    ("depth", "steps", "full_range", "planes"),
    [(8, (2, 2), False, 3), (10, (1, 2), True, 3), (16, (1, 1), False, 4)],
)
def test_planar_encode_undoes_decode(depth, steps, full_range, planes):
    layout, rng = Planar(depth, steps, (0.2126, 0.0722), full_range), np.random.default_rng(depth)
    noise = rng.integers(0, 2**depth, (planes, 16, 16)).astype(np.uint8 if depth == 8 else np.uint16)
    frame = layout.fit(tuple(noise), 16, 16)
    for plane, again in zip(frame, jax.jit(lambda f: layout.encode(layout.decode(f)))(frame), strict=True):
        np.testing.assert_array_equal(again, plane)


def test_planar_decode_agrees_with_opencv():
    rgb = texture(16, 16)
    y, v, u = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    decoded = jax.jit(Planar(8, (1, 1), (0.299, 0.114), True).decode)((y, u, v))
    np.testing.assert_allclose(255 * np.asarray(decoded), rgb, atol=2)


@pytest.mark.parametrize("options", ["o.mp4", "o.mkv --quality 0", "o.webm"])
def test_hdr_is_kept(tmp_path, options):
    ramps = [np.tile(np.arange(WIDTH) * 2 + 100 + 4 * shift, (HEIGHT, 1)) for shift in range(3)]
    frames = np.array([np.append(ramp, np.full(HEIGHT * WIDTH // 2, 512)) for ramp in ramps], np.uint16)
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    source = tmp_path / "in.mp4"
    ffmpeg(
        f"-f rawvideo -pix_fmt yuv420p10le -s {WIDTH}x{HEIGHT} -i - -c:v libx265 -preset ultrafast",
        "-colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084",
        f"-x265-params log-level=none:lossless=1:master-display={display}:max-cll=1000,400",
        source,
        stdin=frames.tobytes(),
    )
    name, _, rest = options.partition(" ")
    output = interpolate(source, tmp_path / name, rest, model="blend")
    assert video_stream(output)["pix_fmt"] == "yuv420p10le"
    assert colour_tags(output) == ["bt2020nc", "tv", "bt2020", "smpte2084"]
    middle = np.frombuffer(raw(output, "yuv420p10le"), np.uint16).reshape(6, -1)[1, : HEIGHT * WIDTH]
    assert len(np.unique(middle)) > 256

    def static_metadata(path):
        entries = probe(path, "-show_frames")["frames"][0]["side_data_list"]
        wanted = (
            "red_x",
            "green_y",
            "blue_x",
            "white_point_y",
            "max_luminance",
            "min_luminance",
            "max_content",
            "max_average",
        )
        return {key: float(Fraction(entry[key])) for entry in entries for key in wanted if key in entry}

    assert len(static_metadata(source)) == 8
    assert static_metadata(output) == pytest.approx(static_metadata(source), abs=1e-4)


def test_16_bit_frames_keep_their_depth(tmp_path):
    ramp = np.tile(np.arange(WIDTH, dtype=np.uint16)[:, None] * 7 + 1001, (HEIGHT, 1, 3))
    folder = save_pngs(tmp_path / "in", [ramp, ramp + 10])
    frames = pngs(interpolate(folder, tmp_path / "out", model="blend"))
    np.testing.assert_array_equal(frames[:3], [ramp, ramp + 5, ramp + 10])
    archive = interpolate(folder, tmp_path / "out.mkv", model="blend")
    np.testing.assert_array_equal(np.frombuffer(raw(archive, "rgb48le"), np.uint16), frames.ravel())


def test_deep_white_and_black_are_exact_between_rgb_and_yuv(tmp_path):
    frame = np.zeros((HEIGHT, WIDTH, 3), np.uint16)
    frame[:, :160] = 65535
    video = interpolate(save_pngs(tmp_path / "in", [frame]), tmp_path / "out.mp4", "--factor 1 --quality 0")
    assert set(np.frombuffer(raw(video, "yuv420p10le"), np.uint16)) == {64, 512, 940}
    np.testing.assert_array_equal(pngs(interpolate(video, tmp_path / "out"))[0], frame)


def disc(x):
    """Half-transparent orange. The clear pixels hide green, which a fringe would show."""
    frame = np.full((HEIGHT, WIDTH, 4), (0, 255, 0, 0), np.uint8)
    return cv2.circle(frame, (x, 32), 20, (240, 120, 20, 128), -1)


@pytest.mark.parametrize(
    ("kind", "name"), [("png", "o"), ("png", "o.mov"), ("mov", "o.mov"), ("png", "o.mkv")]
)
def test_alpha_moves_without_a_fringe(tmp_path, kind, name):
    discs = [disc(60), disc(68)]
    if kind == "png":
        source = save_pngs(tmp_path / "in", [frame[..., [2, 1, 0, 3]] for frame in discs])
    else:
        source = write(tmp_path / "in.mov", discs, "-c:v prores_ks -pix_fmt yuva444p10le", pix_fmt="rgba")
    output = interpolate(source, tmp_path / name)
    middle = (read(output, pix_fmt="rgba") if output.suffix else pngs(output)[..., [2, 1, 0, 3]])[1].astype(
        int
    )
    assert np.abs(middle[..., 3] - disc(64)[..., 3])[8:56, 40:90].mean() < 3
    assert np.abs(middle[middle[..., 3] > 16][:, :3] - (240, 120, 20)).max() < 12


def test_alpha_in_webm_and_over_black_in_mp4(tmp_path, capsys):
    source = save_pngs(tmp_path / "in", [disc(x)[..., [2, 1, 0, 3]] for x in (60, 68)])
    webm = interpolate(interpolate(source, tmp_path / "a.webm", "--factor 1"), tmp_path / "b.webm")
    alpha = read(webm, (HEIGHT, WIDTH), "rgba", "-c:v libvpx-vp9")[1, ..., 3].astype(int)
    assert np.abs(alpha - disc(64)[..., 3])[8:56, 40:90].mean() < 4
    flat = read(interpolate(source, tmp_path / "c.mp4"))[1].astype(int)
    assert "Left out: alpha" in capsys.readouterr().err
    np.testing.assert_allclose(flat[32, [64, 200]], [(120, 60, 10), (0, 0, 0)], atol=5)


@pytest.mark.parametrize("stored", ["gray", "gray12le", "yuyv422", "yuv411p", "pal8", "gbrp", "yuvj422p"])
def test_other_pixel_formats(tmp_path, stored):
    codec = "mjpeg -q:v 1" if "yuvj" in stored else "rawvideo"
    source = write(tmp_path / "in.nut", squares([0, 4]), f"-c:v {codec} -pix_fmt {stored}")
    output = interpolate(source, tmp_path / "out.mp4", "--factor 1")
    assert psnr(*(cv2.cvtColor(read(path)[0], cv2.COLOR_RGB2GRAY) for path in (output, source))) > 32


def test_comparison_holds_the_input_on_the_left(moving, tmp_path):
    frames = read(interpolate(moving, tmp_path / "out.mp4", "--compare"), (HEIGHT, 2 * WIDTH))
    assert_positions(frames[:, :, :WIDTH], np.repeat(range(0, 72, 6), 2))
    assert_positions(frames[:, :, WIDTH:], np.minimum(3 * np.arange(24), 66))


@pytest.mark.slow
def test_bfloat16_is_as_good_at_the_far_edge(tmp_path):
    first, truth, last = (np.tile(frame, (1, 16, 1)) for frame in panning(HEIGHT, 256, [0, 3, 6]))
    output = interpolate(
        save_pngs(tmp_path / "in", [first, last]),
        tmp_path / "out",
        "--precision bfloat16",
        model="swift",
    )
    errors = np.abs(pngs(output)[1].astype(int) - truth).reshape(HEIGHT, 16, 256, 3)[:, :, 32:-32]
    assert errors[:, -2].mean() < errors[:, 1].mean() + 0.25 < 2


@pytest.mark.slow
def test_still_overlays_stay_still(tmp_path):
    mask = cv2.putText(np.zeros((HEIGHT, WIDTH), np.uint8), "Still text", (60, 42), 0, 1, 255, 2) > 200
    mask[:, 260:262] = mask[:, 280:282] = True
    frames = [
        np.where(mask[..., None], np.uint8(255), frame // 2) for frame in panning(HEIGHT, WIDTH, [0, 8])
    ]
    middle = pngs(interpolate(save_pngs(tmp_path / "in", frames), tmp_path / "out", model="swift"))[1].min(
        axis=2
    )
    assert (middle[mask] > 200).mean() > 0.97
    assert (middle[~mask] > 180).mean() < 0.002
