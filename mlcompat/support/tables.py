"""Plain-text tables."""

from collections.abc import Sequence


def width(text: str) -> int:
    """How many columns of a terminal the text takes."""
    if text.isascii():
        return len(text)
    # Its tables are slow to load, and most runs never need them.
    from wcwidth import wcswidth

    # It gives -1 for a text that holds a control character.
    columns: int = wcswidth(text)
    return columns if columns >= 0 else len(text)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """The rows as lines, with their cells below each other."""
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell + " " * (size - width(cell)) for cell, size in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)
