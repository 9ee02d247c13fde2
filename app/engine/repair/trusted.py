"""The values that an estimate may rest on."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.detect.protocol.choices import is_disallowed
from app.engine.repair.positions import Positions, Rows, among
from app.engine.tables.columns import Column, Kind, Mark
from app.engine.tables.declarations import Datatype
from app.engine.tables.table import Table


def trusted_frame(table: Table, names: list[str], rows: Rows, unknown: Positions) -> pd.DataFrame:
    columns = {name: trusted_values(table, table.column(name), rows, unknown) for name in names}
    series = {name: pd.Series(it, dtype=it.dtype, copy=False) for name, it in columns.items()}
    return pd.DataFrame(series, index=range(len(rows)), copy=False)


def trusted_values(
    table: Table, column: Column, rows: Rows, unknown: Positions, *, estimates: bool = False
) -> NDArray[Any]:
    """The column's values in these rows, blank where they are wrong, impossible or estimated."""
    name = column.name
    doubtful = among(rows, unknown.get(name, rows[:0]))
    if not estimates:
        doubtful |= table.cell_marks(name)[rows] == Mark.ESTIMATED.value
    if column.declared.datatype is Datatype.CHOICE:
        doubtful |= is_disallowed(table.select([name]).take(rows), column)
    if column.kind is not Kind.NUMBER:
        labels = table.values[name].take(rows).to_pandas().to_numpy(dtype=object)
        return np.where(doubtful, np.nan, labels)
    values = table.numbers(name)[rows]
    found = column.assess(values)
    doubtful |= found.impossible | found.asked | np.isinf(values)
    return np.where(doubtful, np.nan, values)
