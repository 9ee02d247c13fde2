"""Stray quotation marks, which would swallow later patients into one cell."""

import numpy as np
import pyarrow.compute as pc

from app.engine.errors import InputError
from app.engine.tables.grid import Grid, mask


def refuse_stray_quotes(grid: Grid, data: bytes, separator: str, width: int) -> None:
    last = next((cell for cell in reversed(grid.rows([grid.height - 1])[0]) if cell), "")
    swallowed = last.replace('"', '""').encode()
    if len(last.strip().splitlines()) > 1 and data.endswith(b'"' + swallowed):
        raise _unclosed(grid, grid.height - 1)
    if width < 2 or data.count(b"\n") + (not data.endswith(b"\n")) == grid.height:
        return
    for number, cells in enumerate(grid.columns):
        rows = np.flatnonzero(mask(pc.match_substring_regex(cells, r"[\r\n]")))
        rows = rows[pc.count_substring(cells.take(rows), separator).to_numpy() >= width - 1]
        for row, text in zip(rows, cells.take(rows).to_pylist(), strict=True):
            if _holds_rows(text, separator, number, width):
                raise _unclosed(grid, row)


def _holds_rows(text: str, separator: str, column: int, width: int) -> bool:
    """Whether a cell's lines are the end of one row, whole rows, and the start of another."""
    first, *others = (line.split(separator) for line in text.splitlines())
    if not others or len(first) < width - column:
        return False
    whole = [line for line in others[:-1] if len(line) >= width]
    # In prose a space follows a comma; between cells there is mostly a digit on one side.
    numbers = any(cell[:1].isdigit() for line in (first, *others) for cell in line[1:])
    return numbers and (bool(whole) or (len(others) == 1 and len(others[-1]) == column + 1))


def _unclosed(grid: Grid, row: int) -> InputError:
    return InputError(
        f"A quotation mark in row {grid.line(row):,} is never closed: remove or close it."
    )
