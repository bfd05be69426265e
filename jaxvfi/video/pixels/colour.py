"""Colour tags, by their numbers in ITU-T H.273, which FFmpeg shares."""

RGB, BT709, UNSPECIFIED, BT601 = 0, 1, 2, 6
BT2020, DISPLAY_P3 = 9, 12
LOG_TRANSFER, SRGB_TRANSFER, PQ, HLG = 9, 13, 16, 18
HDR_TRANSFERS = frozenset({PQ, HLG})
LIMITED_RANGE, FULL_RANGE = 1, 2

LUMA_WEIGHTS = {
    1: (0.2126, 0.0722),
    4: (0.30, 0.11),
    5: (0.299, 0.114),
    6: (0.299, 0.114),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
}
"""The shares of red and blue in luma, for each matrix."""


def effective_matrix(tag: int, width: int, height: int) -> int:
    """The tagged matrix, or the one that players assume for the size."""
    if tag in LUMA_WEIGHTS:
        return tag
    return BT709 if width >= 1280 or height > 576 else BT601
