"""A mostly blank column as its filled cells alone, and what can be done to either form."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from app.engine.arrays import Indexes
from app.engine.tables.grid import one_chunk, replace_cells

_LEAST_ROWS = 5_000  # A shorter column costs less to keep whole than to expand.
_MOST_FILLED = 0.25


@dataclass(frozen=True, eq=False)
class Sparse:
    """A column in coordinate form.

    The last of `cells` is the blank that stands in every other row. So a function of single cells,
    such as a parser, is applied to the whole column by applying it to `cells`.
    """

    positions: Indexes  # Ascending.
    cells: pa.Array  # One for each position, and then the blank.
    length: int

    def __len__(self) -> int:
        return self.length

    def take(self, positions: ArrayLike) -> pa.Array:
        """The cells at the positions, as an ordinary array."""
        wanted, count = np.asarray(positions, np.intp), len(self.positions)
        _require_within(wanted, self.length)
        places = self.positions.searchsorted(wanted)
        if count:
            places[self.positions.take(places, mode="clip") != wanted] = count
        return self.cells.take(places)

    def slice(self, start: int, length: int) -> "Sparse":
        first, last = self.positions.searchsorted([start, start + length])
        return self._keeping(np.arange(first, last), self.positions[first:last] - start, length)

    def choose(self, rows: "Selection") -> "Sparse":
        starts, stops = (rows.ascending.searchsorted(self.positions, side) for side in _SIDES)
        copies = stops - starts
        places = np.repeat(np.arange(len(copies)), copies)
        moved = rows.order[np.arange(len(places)) + (stops - copies.cumsum())[places]]
        order = moved.argsort(kind="stable")
        return self._keeping(places[order], moved[order], len(rows.positions))

    def _keeping(self, places: Indexes, positions: Indexes, length: int) -> "Sparse":
        return Sparse(positions, self.cells.take(np.append(places, len(self.positions))), length)


Held: TypeAlias = pa.Array | Sparse  # A column, in the form in which it is kept.
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


class Selection:
    """Rows in any order, perhaps repeated. They are sorted once for all sparse columns."""

    def __init__(self, positions: ArrayLike, length: int) -> None:
        self.positions = np.array(positions, np.intp)
        _require_within(self.positions, length)

    @cached_property
    def order(self) -> Indexes:
        return self.positions.argsort(kind="stable")

    @cached_property
    def ascending(self) -> Indexes:
        return self.positions[self.order]


def held_count(filled: int, length: int) -> int:
    """How many cells a column keeps."""
    return filled if length >= _LEAST_ROWS and filled <= _MOST_FILLED * length else length


def scattered(positions: Indexes, cells: pa.Array, blank: pa.Array, length: int) -> Held:
    """A column with `cells` at the positions, which may come in any order."""
    order = np.append(positions.argsort(kind="stable"), len(positions))
    column = Sparse(positions[order[:-1]], pa.concat_arrays([cells, blank]).take(order), length)
    return column if held_count(len(positions), length) < length else expanded(column)


def is_mostly_empty(texts: Held) -> bool:
    """Whether a dense column of text would be better kept sparse."""
    if isinstance(texts, Sparse) or not len(texts):
        return False
    return held_count(int(np.count_nonzero(np.diff(_offsets(texts)))), len(texts)) < len(texts)


def filled_texts(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The `positions` and `cells` of a mostly empty column's sparse form."""
    lengths = np.diff(_offsets(texts))
    positions = np.flatnonzero(lengths)
    return pa.array(positions), texts.take(np.append(positions, lengths.argmin()))


def expanded(column: Held) -> pa.Array:
    """With a cell for every row."""
    if not isinstance(column, Sparse):
        return one_chunk(column)
    cells, positions, length = column.cells, column.positions, column.length
    if not cells.null_count and cells.type == pa.string() and not cells[-1].as_py():
        # An empty text takes no bytes, so only the offsets are new.
        offsets = np.repeat(_offsets(cells)[:-1], np.diff(positions, prepend=-1, append=length))
        return pa.StringArray.from_buffers(length, pa.py_buffer(offsets), cells.buffers()[2])
    if not cells.null_count and pa.types.is_primitive(cells.type):
        values = cells.to_numpy()
        spread = np.full(length, values[-1])
        spread[positions] = values[:-1]
        return pa.array(spread)
    places = np.full(length, len(positions))
    places[positions] = np.arange(len(positions))
    return cells.take(places)


def held_cells(column: Held) -> pa.Array:
    """The cells in their order, but with a sparse column's blank only once, and last."""
    return column.cells if isinstance(column, Sparse) else one_chunk(column)


def in_form_of(column: Held, cells: pa.Array) -> Held:
    """The column whose `held_cells` are these."""
    return replace(column, cells=cells) if isinstance(column, Sparse) else cells


def with_cells(column: Held, positions: Indexes, new: pa.Array) -> Held:
    """The column with `new` at the positions, which may come in any order."""
    if not isinstance(column, Sparse):
        return replace_cells(one_chunk(column), positions, new)
    added = np.unique(positions[~np.isin(positions, column.positions)])
    every = np.sort(np.append(column.positions, added), kind="stable")
    cells = replace_cells(column.take(every), every.searchsorted(positions), new)
    return scattered(every, cells, column.cells[-1:], column.length)


def _offsets(texts: pa.Array) -> NDArray[np.int32]:
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)


def _require_within(positions: Indexes, length: int) -> None:
    if len(positions) and not 0 <= positions.min() <= positions.max() < length:
        raise IndexError(f"A position is not among the {length:,} rows.")
