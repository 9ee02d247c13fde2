"""A table in runs of rows, each of which can be worked on alone, here or on another machine."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from app.engine.arrays import Indexes
from app.engine.progress import Progress, counting
from app.engine.tables.columns import ColumnRole
from app.engine.tables.sparse import held_cells
from app.engine.tables.table import Table

MOST_ROWS = 100_000
_MOST_CELLS = 2_000_000


class Partition(NamedTuple):
    start: int  # The position of its first row in the whole table.
    table: Table
    cells: pd.DataFrame  # Those of the chosen cells (row, column) that it holds, by its own rows.


def without_names(table: Table, kept: Collection[str] = ()) -> Table:
    """Identifiers, personal details and notes, which no model reads, need not travel."""
    unread = table.with_role(
        ColumnRole.IDENTIFIER, ColumnRole.PERSONAL, ColumnRole.NOTE, ColumnRole.IGNORED
    )
    read = table.select({c.name for c in table.columns if c not in unread}.union(kept))
    # What was assumed may quote a title or a name.
    return replace(read, assumptions=(), questions=())


def partitions(
    table: Table,
    cells: pd.DataFrame | None,
    progress: Progress,
    step: str,
    rows: int = 0,
    patients: Indexes | None = None,
    *,
    expands: bool = True,
) -> Iterator[Partition]:
    """At least one, even of an empty table. They are the same wherever the work is done.

    `patients` has an ascending number for each row. Rows with the same one stay together.
    Unless the work `expands` sparse columns, their blanks do not count toward a partition's size.
    """
    width = len(table.columns)
    if not expands:
        held = sum(len(held_cells(table.marks.held(column.name))) for column in table.columns)
        width = min(width, -(-held // max(table.row_count, 1)))
    rows = min(rows or MOST_ROWS, _MOST_CELLS // max(width, 1))
    if cells is None:
        cells = pd.DataFrame({"row": np.empty(0, np.int64), "column": pd.array([], "str")})
    cells = cells[["row", "column"]].sort_values("row", kind="stable")
    runs = list(whole_runs(np.arange(table.row_count) if patients is None else patients, rows))
    for run in counting(runs or [slice(0, 0)], progress, step):
        start, stop = run.start, run.stop
        own = cells.iloc[np.arange(*cells["row"].searchsorted([start + 1, stop + 1]))]
        yield Partition(start, table.slice(start, stop), own.assign(row=own["row"] - start))


def whole_runs(patients: Indexes, size: int) -> Iterator[slice]:
    """Slices of about `size` rows that never part one patient's rows."""
    start = 0
    while start < len(patients):
        last = patients[min(start + size, len(patients)) - 1]
        end = int(np.searchsorted(patients, last, side="right"))
        yield slice(start, end)
        start = end
