"""Which files in a folder are taken for videos."""

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif", ".y4m", ".ogv", ".flv", ".wmv", ".3gp"}
    | {".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".mxf"}
)
