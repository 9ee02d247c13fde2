"""The lines of a decision: one for each cell or row that it is about."""

from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.tables.columns import Mark
from app.engine.tables.table import Table

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Action(StrEnum):
    ACCEPT = "accept"
    CORRECT = "correct"
    REPAIR = "repair"
    BLANK = "blank"
    QUERY = "query"
    EXCLUDE = "exclude"
    CLOSE = "close"  # A query, whose value a newer export has fixed. Only a carry-over does it.

    @property
    def verb(self) -> str:
        return "estimate" if self is Action.REPAIR else self.value

    @property
    def done(self) -> str:
        return "queried" if self is Action.QUERY else f"{self.verb.removesuffix('e')}ed"


CHANGING = (Action.CORRECT, Action.REPAIR, Action.BLANK)

SCHEMA = pa.schema(
    {
        "row": pa.int64(),  # From 1; 0 for a whole column.
        "column": pa.large_string(),  # Empty for a whole row.
        "action": pa.large_string(),
        "typed": pa.large_string(),  # As in the upload.
        "old": pa.large_string(),  # As it stood before this line.
        "new": pa.large_string(),  # Canonical, and empty unless it corrects, repairs or closes.
        "low": pa.float64(),  # An estimate's 90% interval.
        "high": pa.float64(),
        "cause": pa.large_string(),  # Of the finding that it settles, if any.
        "breaches": pa.large_string(),  # The patterns of the protocol's findings on its cell.
        "partner": pa.large_string(),  # The other column of a swap.
        "trusted": pa.bool_(),  # Whether estimates could draw on the old value.
        "basis": pa.int64(),  # The revision that the reviewer saw.
        "reading": pa.int64(),  # How the column was read: see `premises`.
        "query": pa.int64(),  # The number of the query that it raises or closes, or 0.
    }
)
_WRITING = pa.ipc.IpcWriteOptions(compression="zstd")


def pack(lines: pd.DataFrame, schema: pa.Schema | None = SCHEMA) -> bytes:
    sink, cells = pa.BufferOutputStream(), pa.Table.from_pandas(lines, schema, preserve_index=False)
    with pa.ipc.new_stream(sink, schema or cells.schema, options=_WRITING) as writer:
        writer.write_table(cells.replace_schema_metadata())
    return bytes(sink.getvalue())


def unpack(packed: bytes) -> pa.Table:
    return pa.ipc.open_stream(packed).read_all()


def unpack_lines(packed: bytes) -> pa.Table:
    """Release 1.0.0 stored no `breaches`, and has a `query` only where it raised one."""
    lines = unpack(packed)
    if "breaches" not in lines.column_names:
        none = pa.repeat(pa.scalar("", pa.large_string()), len(lines))
        lines = lines.append_column("breaches", none)
    if "query" not in lines.column_names:
        lines = lines.append_column("query", pa.array(np.zeros(len(lines), np.int64)))
    return lines.select(SCHEMA.names)


def places(table: Table, names: Any) -> Integers:
    """Columns numbered from 1, with 0 for a whole row and -1 for a name that the table lacks."""
    known = pa.array(["", *table.typed.column_names], pa.large_string())
    found = pc.index_in(pa.array(names, pa.large_string()), known).fill_null(-1)
    return np.asarray(found, dtype=np.int64)


def cell_keys(table: Table, cells: pd.DataFrame) -> Integers:
    """One number for each cell, whole row or whole column."""
    return np.asarray(
        cells["row"].to_numpy() * (len(table.columns) + 2) + places(table, cells["column"]) + 1
    )


def find_sorted(sorted_keys: Integers, keys: Integers) -> Integers:
    """Where each key is among the sorted ones, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1)
    at = np.searchsorted(sorted_keys, keys).clip(max=len(sorted_keys) - 1)
    return np.where(sorted_keys[at] == keys, at, -1)


def has_mark(table: Table, cells: pd.DataFrame, *marks: Mark) -> Flags:
    found, positions = np.full(len(cells), -1, np.int8), cells["row"].to_numpy() - 1
    for name, at in cells.groupby("column", sort=False).indices.items():
        if name:
            # The position of a whole column is -1.
            found[at] = table.marks.at(str(name), positions[at] % table.row_count).to_numpy()
    return np.isin(found, marks)


def is_missing(table: Table, cells: pd.DataFrame) -> Flags:
    return has_mark(table, cells, Mark.BLANK, Mark.MISSING_CODE)
