"""A table's measurements without the cells that must not shape clusters or fences."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from app.engine.arrays import Floats, Indexes
from app.engine.tables.columns import Column, Mark
from app.engine.tables.table import Table


class Measurements:
    """Wrong and estimated cells read as missing.

    A repeated slip would otherwise form a cluster of its own, and look normal there.
    """

    def __init__(self, table: Table, wrong_cells: pd.DataFrame) -> None:
        self.table = table
        self.columns = table.measurements
        cells = wrong_cells[wrong_cells["row"] > 0]
        positions = cells["row"].to_numpy(np.intp) - 1
        self._wrong = {name: positions[at] for name, at in cells.groupby("column").indices.items()}
        self._hidden: dict[str, Indexes] = {}

    def cells(self, name: str) -> tuple[Indexes, Floats]:
        """The positions that have a value, in order, and the values."""
        positions, marks = self.table.filled(name)
        values = self.table.numbers_at(name, positions)
        is_kept = (marks != Mark.ESTIMATED.value) & np.isfinite(values)
        if name in self._wrong:
            is_kept[_places(positions, self._wrong[name])] = False
        return (positions, values) if is_kept.all() else (positions[is_kept], values[is_kept])

    def matrix(self, positions: Indexes, columns: Sequence[Column] | None = None) -> Floats:
        """These rows, which ascend, with a column for each measurement and NaN for a blank."""
        columns = self.columns if columns is None else columns
        lines = np.empty((len(columns), len(positions)))
        for line, column in zip(lines, columns, strict=True):
            line[:] = self.table.numbers_at(column.name, positions)
            if len(hidden := self._hidden_in(column.name)):
                line[_places(positions, hidden)] = np.nan
        lines[np.isinf(lines)] = np.nan
        return lines.T

    def _hidden_in(self, name: str) -> Indexes:
        if name not in self._hidden:
            estimated = self.table.marked(name, Mark.ESTIMATED)
            self._hidden[name] = np.append(estimated, self._wrong.get(name, estimated[:0]))
        return self._hidden[name]


def _places(ascending: Indexes, wanted: Indexes) -> Indexes:
    """Where those of `wanted` stand that are present."""
    places = ascending.searchsorted(wanted)
    return places[ascending.searchsorted(wanted, "right") > places]
