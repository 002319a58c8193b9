"""Results that print as a table."""

from collections.abc import Sequence


def as_table(rows: Sequence[Sequence[object]]) -> str:
    """The first column is aligned left and the others right, with floats to three places."""
    cells = [[f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    cells = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in cells]
    first, *others = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in cells)
