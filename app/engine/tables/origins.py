"""Where a table's rows stand in the user's own file, and how they are named to a person."""

import numpy as np
import pandas as pd
import pyarrow as pa

from app.engine.arrays import Indexes
from app.engine.tables.grid import Grid
from app.engine.tables.layout.arrangement import Arrangement
from app.engine.tables.table import Table

WHOLE_ROW = ""


def trace_lines(grid: Grid, arranged: Arrangement) -> pa.Table:
    """`Table.lines`. A pivoted row begins on its first line, and each of its cells has its own."""
    # SPSS and the like store no header row, so their first record is the first.
    first_line = grid.line(0) - grid.has_names
    grid_rows = np.flatnonzero(arranged.owners >= 0)[::-1]
    starts = np.zeros(len(arranged.fields[0].cells), np.int32)
    starts[arranged.owners[grid_rows]] = grid_rows + first_line
    lines = {WHOLE_ROW: starts}
    for field in arranged.fields:
        if field.source_rows is not None:
            lines[field.name] = starts.copy()
            lines[field.name][arranged.owners[field.source_rows]] = field.source_rows + first_line
    return pa.table(lines)


def line_noun(table: Table) -> str:
    return "row" if table.lines is None else "column" if table.answers.transposed else "line"


def lines_at(table: Table, positions: Indexes, name: str = WHOLE_ROW) -> Indexes:
    """The file's lines for these rows, or for their cells in one column."""
    if table.lines is None:
        return np.asarray(positions + 1)
    own = table.lines[name if name in table.lines.column_names else WHOLE_ROW]
    return np.asarray(own.take(positions), np.intp)


def name_line(table: Table, row: int, name: str = WHOLE_ROW) -> str:
    """Such as `line 61`."""
    return f"{line_noun(table)} {lines_at(table, np.array([row - 1]), name)[0]:,}"


def locate(table: Table, cells: pd.DataFrame) -> pd.DataFrame:
    """The `patient`, `visit` and `line` of each row and column. A whole column has none."""
    positions = cells["row"].to_numpy() - 1
    taken = pa.array(positions, mask=positions < 0)
    found = pd.DataFrame(index=range(len(cells)))
    for key, column in (("patient", table.identifier), ("visit", table.occasion)):
        texts = table.typed[column.name].take(taken).fill_null("").to_pandas() if column else ""
        found[key] = texts
    lines = np.zeros(len(cells), np.intp)
    for name, at in cells.groupby("column", sort=False).indices.items():
        lines[at] = lines_at(table, positions[at].clip(0), str(name))
    found["line"] = pd.arrays.IntegerArray(lines, positions < 0)
    return found.set_axis(cells.index)
