"""Tables of plain text."""

from collections.abc import Sequence


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]], names: int) -> str:
    """The first `names` columns are set left and the rest right. Nothing is wrapped or cut short."""
    # A file's name may hold control characters, which a terminal would obey.
    lines = [[cell if cell.isprintable() else ascii(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join(
            f"{cell:{'<' if column < names else '>'}{widths[column]}}" for column, cell in enumerate(line)
        )
        for line in lines
    )
