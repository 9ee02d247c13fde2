"""Named columns of one length, of which the mostly blank ones are sparse."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from app.engine.tables.limits import DEFAULT_LIMITS
from app.engine.tables.sparse import Held, Selection, Sparse, expanded

_SHAPE = b"shape"


class ColumnStore:
    """Read like an Arrow table, one column at a time. Only `expanded` expands them all.

    Choosing rows costs a sparse column nothing until it is read, and then only its filled cells.
    """

    def __init__(
        self,
        names: Sequence[str],
        length: int,
        dense: pa.Table,
        sparse: Callable[[str], Sparse],
    ) -> None:
        self._names, self.num_rows, self._dense, self._sparse = names, length, dense, cache(sparse)

    @classmethod
    def of(cls, columns: Mapping[str, Held]) -> "ColumnStore":
        sparse = {name: cells for name, cells in columns.items() if isinstance(cells, Sparse)}
        dense = pa.table({name: cells for name, cells in columns.items() if name not in sparse})
        length = len(next(iter(columns.values()), ()))
        return cls(list(columns), length, dense, sparse.__getitem__)

    @property
    def column_names(self) -> list[str]:
        return list(self._names)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self._names)}

    @cached_property
    def _dense_places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self._dense.column_names)}

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def place(self, name: str) -> int:
        """The column's number, from 0; -1 if there is none of that name."""
        return self._places.get(name, -1)

    def held(self, name: str) -> Held:
        if name in self._dense_places:
            return self._dense.column(self._dense_places[name])
        if name not in self:
            raise KeyError(name)
        return self._sparse(name)

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        """The whole column. For a few of its rows, `at` is cheaper."""
        column = self.held(name)
        return pa.chunked_array([expanded(column)]) if isinstance(column, Sparse) else column

    def at(self, name: str, positions: ArrayLike) -> pa.ChunkedArray:
        cells = self.held(name).take(positions)
        return pa.chunked_array([cells]) if isinstance(cells, pa.Array) else cells

    def with_columns(self, changed: Mapping[str, Held]) -> "ColumnStore":
        return self.of({name: self.held(name) for name in self._names} | dict(changed))

    def select(self, names: Iterable[str]) -> "ColumnStore":
        names = list(names)
        dense = self._dense.select([name for name in names if name in self._dense_places])
        return ColumnStore(names, self.num_rows, dense, self._sparse)

    def slice(self, start: int, stop: int | None = None) -> "ColumnStore":
        rows = range(self.num_rows)[start:stop]
        dense, sparse = self._dense.slice(rows.start, len(rows)), self._sparse
        return ColumnStore(
            self._names, len(rows), dense, lambda name: sparse(name).slice(rows.start, len(rows))
        )

    def take(self, rows: Selection) -> "ColumnStore":
        dense = self._dense.take(rows.positions) if self._dense.num_columns else self._dense
        sparse = self._sparse
        return ColumnStore(
            self._names, len(rows.positions), dense, lambda name: sparse(name).choose(rows)
        )

    def equals(self, other: "ColumnStore") -> bool:
        """Whether the cells are the same, in whichever form they are kept."""

        def is_same(name: str) -> bool:
            ours, theirs = self.held(name), other.held(name)
            if isinstance(ours, Sparse) and isinstance(theirs, Sparse):
                is_aligned = np.array_equal(ours.positions, theirs.positions)
                if is_aligned and ours.cells.equals(theirs.cells):
                    return True
            return bool(self[name].equals(other[name]))

        shapes = [(each.column_names, each.num_rows) for each in (self, other)]
        return shapes[0] == shapes[1] and all(map(is_same, self._names))

    def expanded(self) -> pa.Table:
        """Every cell, blanks included, which is refused where they are too many."""
        if self._dense.num_columns == len(self._names):
            return self._dense
        DEFAULT_LIMITS.check_expansion(self.num_rows * len(self._names))
        return pa.table({name: self[name] for name in self._names})

    def pack(self) -> tuple[pa.Table, pa.Table | None]:
        """The dense columns, and any sparse ones as a single row of lists."""
        lists = {
            name: _as_list(self._sparse(name))
            for name in self._names
            if name not in self._dense_places
        }
        if self._dense.num_columns and not lists:
            return self._dense, None
        shape = json.dumps([self.column_names, self.num_rows])
        return self._dense, pa.table(lists, metadata={_SHAPE: shape})

    @classmethod
    def unpack(cls, dense: pa.Table, lists: pa.Table | None = None) -> "ColumnStore":
        """Nothing is copied, so mapped files stay mapped."""
        if lists is None:
            return cls(dense.column_names, dense.num_rows, dense, dict[str, Sparse]().__getitem__)
        names, length = json.loads(lists.schema.metadata[_SHAPE])
        return cls(names, length, dense, lambda name: _from_list(lists[name].chunk(0), length))

    def __reduce__(self) -> tuple[Any, ...]:
        return ColumnStore.unpack, self.pack()


def _as_list(column: Sparse) -> pa.Array:
    positions = pa.array(np.append(column.positions, column.length))
    pairs = pa.StructArray.from_arrays([positions, column.cells], ["position", "cell"])
    return pa.ListArray.from_arrays([0, len(pairs)], pairs)


def _from_list(listed: pa.Array, length: int) -> Sparse:
    positions, cells = listed.values.flatten()
    return Sparse(positions.to_numpy()[:-1], cells, length)
