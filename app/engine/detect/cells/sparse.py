"""Arrays for cells in long form: lists of unequal length, and finding a cell by column and row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from app.engine.arrays import Floats, Indexes, Mask

_BLOCK = 16_384  # Temporary arrays of this length stay in the processor's cache.
_LINES_AT_ONCE = 256  # Of a product. They cost far less together than one at a time.
_DENSE_SHARE = 0.1  # From here on, a dense product is faster than a sparse one.


def blocks(count: int, cost: int = 1) -> Iterator[slice]:
    """At least one. `cost` is the number of entries that the work makes of each item."""
    size = max(_BLOCK // cost, 1)
    return (slice(start, start + size) for start in range(0, max(count, 1), size))


def in_blocks(function: Callable[..., NDArray[Any]], *arrays: NDArray[Any]) -> NDArray[Any]:
    """Apply a function that treats each entry of the last axis alone."""
    parts = blocks(arrays[0].shape[-1])
    return np.concatenate([function(*(each[..., at] for each in arrays)) for at in parts], axis=-1)


def expand(starts: Indexes, stops: Indexes) -> tuple[Indexes, Indexes]:
    """For every position within these ranges: the number of its range, and the position."""
    sizes = stops - starts
    which = np.arange(len(sizes)).repeat(sizes)
    return which, np.arange(len(which)) + (stops - sizes.cumsum()).repeat(sizes)


@dataclass(frozen=True)
class Ragged:
    """A list for each column."""

    column: Indexes  # It ascends.
    values: NDArray[Any]
    count: int  # Of columns.

    @classmethod
    def of(cls, lists: Sequence[NDArray[Any]]) -> "Ragged":
        column = np.arange(len(lists)).repeat([len(each) for each in lists])
        return cls(column, np.concatenate(lists), len(lists))

    def __getitem__(self, chosen: Mask | Indexes) -> "Ragged":
        return Ragged(self.column[chosen], self.values[chosen], self.count)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self.values[own] for own in self.slices)

    @cached_property
    def bounds(self) -> Indexes:
        return np.searchsorted(self.column, np.arange(self.count + 1))

    @cached_property
    def slices(self) -> list[slice]:
        return list(map(slice, self.bounds[:-1].tolist(), self.bounds[1:].tolist()))

    @cached_property
    def sizes(self) -> Indexes:
        return np.diff(self.bounds)

    def sum(self, amounts: NDArray[Any]) -> Floats:
        sums, filled = np.zeros(self.count), np.flatnonzero(self.sizes)
        sums[filled] = np.add.reduceat(amounts, self.bounds[filled], dtype=np.float64)
        return sums

    def entries(self, column: Indexes) -> tuple[Indexes, NDArray[Any]]:
        """The lists of these columns, joined, after the place in `column` of each entry's own."""
        which, positions = expand(self.bounds[column], self.bounds[column + 1])
        return which, self.values[positions]

    def sorted(self, *added: "Ragged") -> "Ragged":
        """With each list in ascending order, as the methods below need it."""
        lists = list(map(np.concatenate, zip(self, *added, strict=True))) if added else self
        return Ragged.of([np.sort(each) for each in lists])

    def at(self, column: Indexes, places: Indexes) -> Floats:
        """A place beyond a list's end takes that end. An empty list gives NaN."""
        sizes = self.sizes[column]
        positions = self.bounds[column] + np.clip(places, 0, sizes - 1)
        found = self.values.take(positions, mode="clip") if len(self.values) else np.nan
        return np.where(sizes > 0, found, np.nan)

    def quantile(self, shares: ArrayLike) -> Floats:
        """As `np.quantile` gives them, with columns on the last axis."""
        weights, places = np.modf(np.multiply.outer(shares, np.maximum(self.sizes - 1, 0)))
        low, high = (self.at(np.arange(self.count), places.astype(np.intp) + up) for up in (0, 1))
        gap = high - low
        return np.where(weights < 0.5, low + gap * weights, high - gap * (1 - weights))

    def ranks(self, column: Indexes, values: Floats) -> Indexes:
        """How many of its column's list lie below each value, on the last axis."""
        ranks, asked = np.empty(values.shape, np.intp), Ragged(column, values, self.count)
        for at in np.flatnonzero(asked.sizes).tolist():
            own = asked.slices[at]
            ranks[..., own] = self.values[self.slices[at]].searchsorted(values[..., own])
        return ranks


class CellIndex:
    """A bitmap with ranks: it finds a cell in constant time, and takes two bits for a blank.

    Columns -1 and `shape[0]` may be asked for, and are empty.
    """

    def __init__(self, column: Indexes, row: Indexes, shape: tuple[int, int]):
        self._rows = shape[1]
        self._words = np.zeros((shape[0] + 2) * self._rows // 64 + 1, np.uint64)
        for at in blocks(len(row)):
            keys = (column[at] + 1) * self._rows + row[at]
            np.add.at(self._words, keys >> 6, (1 << (~keys & 63)).view(np.uint64))
        counts = np.bitwise_count(self._words)
        self._ranks = counts.cumsum(dtype=np.intp) - counts

    def find(self, column: Indexes, row: Indexes) -> Indexes:
        """The number of each cell, or -1 for a blank."""
        count, is_filled = self._count_through(column, row)
        return count * is_filled - 1

    def before(self, column: Indexes, row: Indexes) -> Indexes:
        """How many cells come before this place."""
        return np.subtract(*self._count_through(column, row))

    def _count_through(self, column: Indexes, row: Indexes) -> tuple[Indexes, Indexes]:
        keys = (column + 1) * self._rows + row
        words = keys >> 6
        leading = self._words.take(words) >> (~keys & 63).view(np.uint64)
        return self._ranks.take(words) + np.bitwise_count(leading), (leading & 1).view(np.intp)


def pick(entries: NDArray[Any], cells: Indexes, blank: Any) -> NDArray[Any]:
    """The entries of these cells, and `blank` for -1."""
    return np.where(cells < 0, blank, entries.take(cells, mode="clip") if len(entries) else blank)


class Entries(NamedTuple):
    """The filled places of a matrix."""

    line: Indexes
    row: Indexes
    values: Floats


class Products:
    """Lines of `A @ A.T`, worked out when first needed. A blank counts as 0.

    `A` is given in parts, one below the other, each with its number of lines.
    """

    def __init__(self, parts: Sequence[Entries], sizes: Sequence[int], rows: int):
        self._matrix: Any
        if sum(len(part.line) for part in parts) >= _DENSE_SHARE * sum(sizes) * rows:
            self._matrix = np.zeros((sum(sizes), rows))
            for part, own in zip(parts, np.split(self._matrix, np.cumsum(sizes)), strict=False):
                own[part.line, part.row] = part.values
            self._transposed = self._matrix.T
        else:
            from scipy import sparse  # Slow to import, and most tables are dense.

            self._matrix = sparse.vstack(
                [
                    sparse.csr_array((part.values, (part.line, part.row)), (size, rows))
                    for part, size in zip(parts, sizes, strict=True)
                ]
            )
            self._transposed = self._matrix.T.tocsr()
        self._known: dict[int, Floats] = {}

    def __getitem__(self, line: int) -> Floats:
        group, place = divmod(line, _LINES_AT_ONCE)
        if group not in self._known:
            found = self._matrix[line - place : line - place + _LINES_AT_ONCE] @ self._transposed
            self._known[group] = found if isinstance(found, np.ndarray) else found.toarray()
        return np.asarray(self._known[group][place])
