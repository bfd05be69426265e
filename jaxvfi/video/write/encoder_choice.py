"""Choosing a video encoder, and the pixel format nearest to the source's that it takes."""

from dataclasses import replace
from fractions import Fraction

import av
from av.codec import find_best_pix_fmt_of_list

from jaxvfi.errors import UserError
from jaxvfi.video.messages import ffmpeg_messages
from jaxvfi.video.pixels import colour
from jaxvfi.video.pixels.picture import Picture
from jaxvfi.video.write.codecs import CODECS, PROFILES, Codec, Encoding, find_codec
from jaxvfi.video.write.containers import ContainerKind
from jaxvfi.video.write.encoding import VideoEncoder


def choose_encoder(
    container: ContainerKind, picture: Picture, rate: Fraction, wishes: Encoding, source_codec: str | None
) -> VideoEncoder:
    """The most widely played codec that keeps the alpha and the depth, and that really opens."""
    encoders = [
        VideoEncoder(
            codec, container, *_stored(codec, _panel(codec, container, picture, wishes)), rate, wishes
        )
        for codec in _candidates(container, picture, wishes, source_codec)
        if codec.encoder in av.codecs_available
    ]
    encoders.sort(key=lambda encoder: (not encoder.panel.alpha, encoder.panel.depth < min(picture.depth, 16)))
    failures = []
    for encoder in encoders:
        wishes.check(encoder.codec)
        if not (reason := _reason_to_fail(encoder)):
            return encoder
        failures.append(f"{encoder.codec.name}: {reason}")
        if wishes.encoder_option or wishes.profile:
            break
    raise UserError(
        f"Frames of {picture.width}x{picture.height} cannot be encoded as {'; or '.join(failures)}"
    )


def _reason_to_fail(encoder: VideoEncoder) -> str | None:
    if encoder.codec.max_rate and encoder.rate > encoder.codec.max_rate:
        return f"its encoder takes at most {encoder.codec.max_rate} frames a second"
    with ffmpeg_messages() as messages:
        try:
            context = encoder.open()
        except (av.FFmpegError, ValueError) as error:
            reasons = [" ".join(text.split()) for level, _, text in messages if level <= av.logging.ERROR]
            return " ".join(dict.fromkeys(reasons)) or str(error)
    context.encode(None)
    # FFmpeg hands back the options that it does not know, and only warns of those in a list.
    given = [*dict(encoder.wishes.encoder_option), *["profile"] * bool(encoder.wishes.profile)]
    unknown = [f"it has no option '{key}'" for key in given if key in context.options]
    unknown += [
        text.strip()
        for _, _, text in messages
        if text.startswith(("Error parsing", "Unknown option", "Invalid value"))
    ]
    return "; ".join(unknown) if given else None


def _candidates(
    container: ContainerKind, picture: Picture, wishes: Encoding, source: str | None
) -> list[Codec]:
    if wishes.codec:
        codec = find_codec(wishes.codec)
        if codec.name in CODECS and codec.name not in container.codecs:
            raise UserError(
                f"{container.name} cannot hold {codec.name}. Choose from: {', '.join(container.codecs)}."
            )
        return [codec]
    # An editing or archive master stays one, unless the options are those of another codec.
    is_master = (
        source in ("prores", "ffv1") and (wishes.quality, wishes.preset, wishes.bitrate) == (None,) * 3
    )
    if source and is_master and source in container.codecs:
        return [CODECS[source]]
    # Few players decode H.264 of more than 8 bits, and raw frames are for pipes.
    names = [name for index, name in enumerate(container.codecs) if name != "raw" or not index]
    return [CODECS[name] for name in sorted(names, key=lambda name: name == "h264" and picture.depth > 8)]


def _panel(codec: Codec, container: ContainerKind, picture: Picture, wishes: Encoding) -> Picture:
    picture, compare, is_y4m = picture.with_colour_tags(), wishes.compare, container.muxer == "yuv4mpegpipe"
    if compare:
        picture = replace(picture, stereo=0)
    if compare or not container.is_quicktime:
        picture = picture.upright()
    if not (container.is_quicktime or codec.is_mpeg or is_y4m):
        picture = picture.with_square_pixels()
    picture = replace(
        picture, alpha=picture.alpha and codec.holds_alpha and container.muxer != "mp4" and not is_y4m
    )
    formats = av.Codec(codec.encoder, "w").video_formats or ()
    takes_rgb = codec.name in ("ffv1", "raw") or (
        codec.name not in CODECS and codec.holds_alpha and any(one.is_rgb for one in formats)
    )
    if (picture.sampling == "rgb" and takes_rgb and not is_y4m) or (
        formats and not any(map(_is_yuv, formats))
    ):
        return picture.as_rgb()
    if picture.sampling == "rgb":
        picture = replace(picture.as_yuv(), sampling="444" if codec.name in ("prores", "raw") else "420")
    if profile := wishes.profile_of(codec):
        sampling, depth = PROFILES[codec.name][profile]
        return replace(picture, sampling=sampling, depth=depth, alpha=picture.alpha and sampling == "444")  # type: ignore[arg-type]
    if codec.name == "vp9" and picture.alpha:
        picture = replace(picture, sampling="420")
    if codec.name.startswith("mjpeg"):
        picture = replace(picture, range=colour.FULL_RANGE)
    if (codec.is_mpeg or compare or is_y4m) and not picture.has_whole_chroma:
        picture = replace(picture, sampling="444")
    return picture


def _stored(codec: Codec, picture: Picture) -> tuple[Picture, str]:
    """The nearest picture that the encoder takes, and its pixel format."""
    formats = [one for one in av.Codec(codec.encoder, "w").video_formats or () if one.components]
    if not formats:
        return picture, picture.pixel_format
    if picture.sampling == "rgb":
        best = _best([one for one in formats if not _is_yuv(one)], picture)
        is_deep = best.components[0].bits > 8 and not best.has_palette
        return replace(picture, depth=picture.depth if is_deep else 8), best.name
    # Hardware encoders take the chroma planes interleaved.
    interleaved = {"nv12": "yuv420p", "p010le": "yuv420p10le"}
    names = {planar: name for name, planar in interleaved.items() if any(one.name == name for one in formats)}
    names |= {one.name: one.name for one in formats}
    options = [
        replace(picture, sampling=sampling, depth=depth, alpha=alpha)
        for alpha in (picture.alpha, False)
        for depth in (picture.depth, 10, 8)
        for sampling in (picture.sampling, "422", "444", "420")
    ]
    if nearest := next((option for option in options if option.pixel_format in names), None):
        return nearest, names[nearest.pixel_format]
    return picture, _best(formats, picture).name


def _best(formats: list[av.VideoFormat], picture: Picture) -> av.VideoFormat:
    return find_best_pix_fmt_of_list(formats, picture.pixel_format, picture.alpha)[0] or formats[0]


def _is_yuv(stored: av.VideoFormat) -> bool:
    return len(stored.components) > 2 and not stored.is_rgb
