"""Columns of numbers and labels as one standardised matrix, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.arrays import Indexes
from app.engine.repair.support import (
    find_gaps,
    leave_gaps,
    recorded_precision,
    round_inwards,
    without_stray_signs,
)

Matrix = NDArray[Any]  # Of floats.

MOST_LABELS = 20  # Rarer labels are never offered as estimates.
# How far beyond the middle 90% a number may lie, in widths of it, before it is drawn in. One
# uncorrected pressure of 16,020 would otherwise decide every regression.
REACH = 3.0


@dataclass(frozen=True)
class NumberCoding:
    """A numeric column is one column of the matrix, with mean 0 and variance 1."""

    centre: float
    scale: float
    low: float
    high: float
    decimals: int | None
    gaps: tuple[float, ...] = ()
    width = 1

    @classmethod
    def learn(cls, values: Matrix) -> "NumberCoding":
        decimals, values = recorded_precision(without_stray_signs(values))
        low, p5, p95, high = np.quantile(values, [0, 0.05, 0.95, 1])
        if reach := REACH * (p95 - p5):
            low, high = max(low, p5 - reach), min(high, p95 + reach)
        held = values.clip(low, high)
        centre, scale = held.mean(), held.std() or 1.0
        first, last = map(float, round_inwards(low, high, decimals))
        if first >= last:  # The values differ by less than any precision that is written.
            return cls(centre, scale, low, high, None)
        gaps = find_gaps(held.clip(first, last), decimals)
        return cls(centre, scale, first, last, decimals, gaps)

    def encode(self, values: Matrix) -> Matrix:
        return ((values.clip(self.low, self.high) - self.centre) / self.scale)[:, None]

    def decode(self, block: Matrix) -> Matrix:
        return self.as_recorded(block[:, 0] * self.scale + self.centre)

    def as_recorded(self, values: Matrix) -> Matrix:
        """Within the range, outside the gaps, and at the precision of the values learnt from."""
        values = leave_gaps(values.clip(self.low, self.high), self.gaps)
        return values if self.decimals is None else values.round(self.decimals)


@dataclass(frozen=True, eq=False)
class LabelCoding:
    """A column of categories is one 0-or-1 column of the matrix for each label."""

    labels: NDArray[Any]  # The commonest first.

    @classmethod
    def learn(cls, values: NDArray[Any]) -> "LabelCoding":
        counts = pd.Series(values, dtype=values.dtype).value_counts()
        return cls(counts.index.to_numpy()[:MOST_LABELS])

    @property
    def width(self) -> int:
        return len(self.labels)

    def encode(self, values: NDArray[Any]) -> Matrix:
        codes, distinct = pd.factorize(values)
        matches = np.asarray(distinct)[:, None] == self.labels
        # A blank has the code -1, which picks the last row.
        return np.vstack([matches, np.full(self.width, np.nan)])[codes]

    def decode(self, block: Matrix) -> NDArray[Any]:
        return self.labels[block.argmax(axis=1)]


@dataclass(frozen=True)
class Coding:
    """The coding of each column, by position. A column with no value at all has none."""

    columns: dict[int, NumberCoding | LabelCoding]

    @classmethod
    def learn(cls, columns: Sequence[NDArray[Any]], categorical: Sequence[bool]) -> "Coding":
        codings: dict[int, NumberCoding | LabelCoding] = {}
        for position, values in enumerate(columns):
            recorded = values[pd.notna(values)]
            if len(recorded):
                kind = LabelCoding if categorical[position] else NumberCoding
                codings[position] = kind.learn(recorded)
        return cls(codings)

    @cached_property
    def blocks(self) -> dict[int, slice]:
        """Where each column lies in the matrix."""
        blocks, start = {}, 0
        for position, coding in self.columns.items():
            blocks[position] = slice(start, start + coding.width)
            start += coding.width
        return blocks

    @property
    def owners(self) -> Indexes:
        """For each column of the matrix, the position of the column that it comes from."""
        widths = [coding.width for coding in self.columns.values()]
        return np.repeat(np.array(list(self.columns), np.intp), widths)

    def encode(self, columns: Mapping[int, NDArray[Any]], count: int) -> Matrix:
        matrix = np.empty((count, len(self.owners)))
        for position, coding in self.columns.items():
            matrix[:, self.blocks[position]] = coding.encode(columns[position])
        return matrix


def place_among(kept: Indexes, block: slice) -> slice:
    """Where a block lies in a matrix that has only the sorted `kept` columns."""
    return slice(*np.searchsorted(kept, [block.start, block.stop]).tolist())


def column_means(matrix: Matrix) -> Matrix:
    """The mean of each column's recorded values; 0 where it has none."""
    recorded = ~np.isnan(matrix)
    return np.asarray(np.nansum(matrix, axis=0) / recorded.sum(axis=0).clip(min=1))
