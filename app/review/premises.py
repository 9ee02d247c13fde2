"""What a decision takes for granted about its column. It lapses only when that changes.

Each line stores a hash of its premises. It is in force while a reading still gives that hash.
"""

import hashlib

import msgspec
import numpy as np
import pandas as pd

from app.engine.caching import cached_on_argument
from app.engine.measures.measure import Zero
from app.engine.tables.columns import Column, ColumnRole, Kind
from app.engine.tables.table import Table
from app.review.lines import CHANGING, Action, Flags, Integers, places

_IS_ESTIMATE, _DISBELIEVES_ZERO = 1, 2
_KINDS = range(4)  # Every combination of the two.


def premise_marks(table: Table, lines: pd.DataFrame) -> Integers:
    changes_zero = np.zeros(len(lines), bool)
    changing, positions = lines["action"].isin(CHANGING).to_numpy(), lines["row"].to_numpy() - 1
    for name, at in lines.groupby("column", sort=False).indices.items():
        column = table.column(str(name)) if name else None
        if column and column.kind is Kind.NUMBER and column.zero is not Zero.REAL:
            changes_zero[at] = changing[at] & (table.numbers(column.name)[positions[at]] == 0)
    estimates = (lines["action"] == Action.REPAIR).to_numpy()
    kinds = _IS_ESTIMATE * estimates + _DISBELIEVES_ZERO * changes_zero
    return np.asarray(_marks(table)[places(table, lines["column"]), kinds])


def still_hold(table: Table, lines: pd.DataFrame) -> Flags:
    place, stored = places(table, lines["column"]), lines["reading"].to_numpy()
    matches = [marks[place] == stored for marks in _marks(table).T]
    return np.asarray(np.logical_or.reduce(matches) & (place >= 0))


@cached_on_argument
def _marks(table: Table) -> Integers:
    """For each of `places`, the mark of each kind of line, and then that of release 1.0.0."""
    layout = table.sheet, table.header_row, table.row_count, table.answers.encoding
    marks = [
        hashlib.sha256(msgspec.json.encode([layout, premises])).digest()[:8]
        for column in (None, *table.columns)
        for premises in (_premises(column) if column else [None] * (len(_KINDS) + 1))
    ]
    return np.frombuffer(b"".join(marks), "<i8").reshape(-1, len(_KINDS) + 1)


def _premises(column: Column) -> list[tuple[object, ...]]:
    measure = column.measure.key if column.measure else None
    # Release 1.0.0 knew no notation, so what was decided about 0.064 lapses once it reads 6.4%.
    written = column.decimal_mark, column.day_first, *column.declared.notations
    role = (
        ColumnRole.CATEGORY if column.role is ColumnRole.SITE else column.role
    )  # As 1.0.0 called it.
    by_kind = [
        (
            *(column.kind, measure, column.symbol, *written),
            role if kind & _IS_ESTIMATE else None,
            column.zero is Zero.REAL if kind & _DISBELIEVES_ZERO else None,
        )
        for kind in _KINDS
    ]
    return [*by_kind, (column.kind, role, measure, column.symbol, column.zero, *written)]
