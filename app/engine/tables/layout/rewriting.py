"""Carrying changes to a table back to their cells in the grid."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.tables.changes import ColumnChanges
from app.engine.tables.grid import Grid, Rows, mask, replace_cells, text_array
from app.engine.tables.layout.arrangement import Arrangement, Field, distinct_names, flag_name
from app.engine.tables.layout.pairs import replace_side


@dataclass(frozen=True, eq=False)
class Trace:
    origins: NDArray[np.int64]  # The old row that each new row is, or follows.
    added: NDArray[np.int64]  # The new rows that only follow one.
    changed: dict[str, NDArray[np.int64]]  # The new rows in which each field was changed.


class Rewrite:
    """A grid that is being changed."""

    def __init__(self, grid: Grid, arranged: Arrangement) -> None:
        self._grid, self._arranged = grid, arranged
        self._fields = {field.name: field for field in arranged.fields}
        self._columns = list(grid.columns)
        # A pivot's measures share one column of the grid, which is copied once for them all.
        self._edits: defaultdict[int, list[tuple[Rows, pa.Array]]] = defaultdict(list)
        self._owners = arranged.owners
        self._after = np.arange(grid.height)  # The row of the file that each row is, or follows.
        self._flags: dict[tuple[int, int | None], list[NDArray[np.int64]]] = {}
        self._changed: list[tuple[Field, NDArray[np.int64]]] = []

    def change(self, change: ColumnChanges, completed: bool) -> None:
        field = self._fields[change.column.name]
        texts = change.typed if completed else pc.if_else(change.estimated, "", change.typed)
        rows = self._rows_of(field, change.positions[mask(pc.not_equal(texts, ""))])
        lines = np.full(len(field.held), -1)
        lines[change.positions] = np.arange(len(texts))
        rows = rows[lines[self._owners[rows]] >= 0]
        chosen = lines[self._owners[rows]]
        new = texts.take(chosen)
        if field.part is not None:
            new = replace_side(self._edited()[field.source].take(rows), field.part, new)
        self._edits[field.source].append((rows, new))
        self._changed.append((field, rows))
        if change.column.estimate_flag:
            source = self._fields[change.column.estimate_flag].source
            flags = text_array(["0", "1"]).take((change.estimated[chosen] & completed).astype(int))
            self._edits[source].append((rows, flags))
        elif completed and change.estimated.any():
            flagged = self._flags.setdefault((field.source, field.part), [])
            flagged.append(rows[change.estimated[chosen]])

    def finish(self, excluded: NDArray[np.int64]) -> tuple[Grid, list[int]]:
        """The new grid, and for each of its columns the old one that it was, or -1 for a flag."""
        columns, sources = [], []
        flags = dict(zip(self._flags, self._flag_names(), strict=True))
        for source, cells in enumerate(self._edited()):
            beside = [
                self._flag(key, flags[key]) for key in sorted(flags, key=str) if key[0] == source
            ]
            columns += [cells, *beside]
            sources += [source, *[-1] * len(beside)]
        order = self._order(excluded)
        if not np.array_equal(order, np.arange(len(self._after))):
            columns = [cells.take(order) for cells in columns]
        widths = self._widths()[self._after[order]]
        return replace(self._grid, columns=columns, widths=widths), sources

    def trace(self, excluded: NDArray[np.int64]) -> Trace:
        """Where the cells of the new grid come from."""
        order = self._order(excluded)
        places = np.full(len(self._after), -1)
        places[order] = np.arange(len(order))
        changed = {field.name: places[rows][places[rows] >= 0] for field, rows in self._changed}
        return Trace(self._after[order], np.flatnonzero(order >= self._grid.height), changed)

    def _edited(self) -> list[pa.Array]:
        """The columns, with the edits so far."""
        while self._edits:
            source, edits = self._edits.popitem()
            rows, new = zip(*edits, strict=True)
            cells = self._columns[source]
            self._columns[source] = replace_cells(
                cells, np.concatenate(rows), pa.concat_arrays(new)
            )
        return self._columns

    def _order(self, excluded: NDArray[np.int64]) -> NDArray[np.int64]:
        order = np.argsort(self._after, kind="stable")
        return order[~np.isin(self._owners[order], excluded[excluded >= 0])]

    def _rows_of(self, field: Field, needed: NDArray[np.int64]) -> NDArray[np.int64]:
        """The field's grid rows. A measurement that had no row of its own is given one."""
        if field.source_rows is None:
            return np.flatnonzero(self._owners >= 0)
        lacking = np.setdiff1d(needed, self._owners[field.source_rows])
        if not len(lacking):
            return field.source_rows
        last_rows = np.zeros(len(field.held), np.int64)
        owned = np.flatnonzero(self._arranged.owners >= 0)
        last_rows[self._arranged.owners[owned]] = owned
        visits, example = last_rows[lacking], np.full(len(lacking), field.source_rows[0])
        of_visit = {other.source for other in self._fields.values() if other.source_rows is None}
        for source, cells in enumerate(self._edited()):
            if source in of_visit or source in self._arranged.measure_sources:
                added = cells.take(visits if source in of_visit else example)
            else:
                added = pa.repeat("", len(lacking))
            self._columns[source] = pa.concat_arrays([cells, added])
        new_rows = len(self._owners) + np.arange(len(lacking))
        self._owners = np.concatenate([self._owners, lacking])
        self._after = np.concatenate([self._after, visits])
        rows = np.concatenate([field.source_rows, new_rows])
        for name, other in self._fields.items():
            if other.source_rows is field.source_rows:  # Both sides of a pressure share their rows.
                self._fields[name] = replace(other, source_rows=rows)
        return rows

    def _flag_names(self) -> list[str]:
        header = self._arranged.header
        taken = [] if header is None else self._grid.rows([header])[0]
        names = []
        for source, part in self._flags:
            field = next(f for f in self._fields.values() if (f.source, f.part) == (source, part))
            shared = field.source_rows is not None and part is None and taken
            names.append(flag_name(taken[source] if shared else field.name))
        return distinct_names([*taken, *names])[len(taken) :]

    def _flag(self, key: tuple[int, int | None], name: str) -> pa.Array:
        choices = np.where(self._owners >= 0, 1, 0)
        choices[np.concatenate(self._flags[key])] = 2
        if self._arranged.header is not None:
            choices[self._arranged.header] = 3
        return text_array(["", "0", "1", name]).take(choices)

    def _widths(self) -> NDArray[np.int32]:
        grid = self._grid
        full = np.full(grid.height, len(grid.columns), np.int32)
        widths = full if grid.widths is None else grid.widths.copy()
        widths[self._arranged.owners >= 0] += len(self._flags)
        if grid.dialect and grid.dialect.bare_empty_lines:
            widths[grid.empty_rows()] = 0
        return widths
