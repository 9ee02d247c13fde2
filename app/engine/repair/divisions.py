"""The ways to divide a table's rows: by visit, by label, by the zeros of a count."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from app.engine.arrays import Indexes, Mask
from app.engine.measures.measure import Zero
from app.engine.repair.eligibility import PLACE, SCHEDULE, plain_words
from app.engine.tables.columns import CATEGORIES, Column, ColumnRole, Kind
from app.engine.tables.table import Table
from app.engine.wording import plain_number

MOST_PLANNED_LEVELS = 2_000  # With more, a level must show its blanks beyond chance.
MOST_VISITS = 60
SAMPLE_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Division:
    """The rows divided into levels, numbered from 1. Level 0 is the rows with no value."""

    columns: tuple[str, ...]
    levels: NDArray[np.int32]
    labels: list[str]
    planned: bool = False  # A study's schedule, where even one row shows what was collected.
    absent: int = 0  # Pairs of levels that no row has. They are not listed.

    def count(self, rows: Mask | slice = slice(None)) -> Indexes:
        """How many of these rows each level has."""
        return np.bincount(self.levels[rows], minlength=len(self.labels))


class Levels:
    """The levels of many divisions in one numbering, so that one pass counts them all.

    Each array has an entry for every level.
    """

    def __init__(self, divisions: list[Division], row_count: int) -> None:
        self.divisions, self.stride = divisions, max(row_count // SAMPLE_ROWS, 1)
        counts = np.array([len(it.labels) for it in divisions], np.intp)
        self._starts = np.append(0, counts.cumsum())
        self.owners = np.repeat(np.arange(len(divisions)), counts)
        self.siblings = (counts + np.array([it.absent for it in divisions], np.intp))[self.owners]
        self.is_blank = np.arange(len(self.owners)) == self._starts[self.owners]
        self.planned = np.array([it.planned for it in divisions], bool)[self.owners]
        self.sizes = np.concatenate([counts[:0], *(it.count() for it in divisions)])
        sample = np.empty((len(range(0, row_count, self.stride)), len(divisions)), np.int32)
        for at, division in enumerate(divisions):
            sample[:, at] = division.levels[:: self.stride] + self._starts[at]
        # Most of a wide export is blank, so only a row's other levels are listed.
        is_listed = sample != self._starts[:-1]
        levels, ends = sample[is_listed], np.append(0, is_listed.sum(axis=1).cumsum())
        self._sample = csr_array(
            (np.ones(len(levels), bool), levels, ends), (len(sample), len(self.owners))
        )

    def span(self, at: int) -> slice:
        """The levels of one division."""
        return slice(*self._starts[at : at + 2])

    def count_sample(self, rows: Mask) -> Indexes:
        """How many of these rows each level has, among every `stride`th row."""
        chosen = np.flatnonzero(rows[:: self.stride])
        counts = np.bincount(self._sample[chosen].indices, minlength=len(self.sizes))
        counts[self.is_blank] = len(chosen) - np.add.reduceat(counts, self._starts[:-1])
        return counts


def find_divisions(table: Table) -> list[Division]:
    """Those that may explain a column's blanks."""
    every = (divide(table, column) for column in table.columns if _divides(column))
    found = [it for it in every if _can_explain(it)]
    plans = [it for it in found if it.planned]
    places = [it for it in found if _is_place(table.column(it.columns[0]))]
    # A form may be missing from one event alone, and a test from one site's second visit.
    others = [it for it in plans[1:] + places if plans]
    return found + [cross(plans[0], it) for it in others]


def divide(table: Table, column: Column) -> Division:
    name = column.name
    if column.role is ColumnRole.MEASUREMENT:
        return Division((name,), (table.numbers(name) == 0).astype(np.int32), ["", "0"])
    codes, distinct = pd.factorize(table.values[name].to_pandas())
    labels = [plain_number(it) if isinstance(it, float) else str(it) for it in distinct]
    planned = _is_schedule(column) and len(labels) < MOST_PLANNED_LEVELS
    if column.kind is Kind.NUMBER or not SCHEDULE.search(plain_words(name)):
        # A day of follow-up or a trial's own code is no schedule: few rows share one.
        planned &= len(labels) <= min(table.row_count / 2, MOST_VISITS)
    return Division((name,), (codes + 1).astype(np.int32), ["blank", *labels], planned)


def cross(one: Division, other: Division) -> Division:
    size = len(other.labels)
    pairs = np.append(0, one.levels.astype(np.int64) * size + other.levels)
    levels, present = pd.factorize(pairs, sort=True)
    labels = [f"{one.labels[at // size]} / {other.labels[at % size]}" for at in present.tolist()]
    possible = len(one.labels) * size
    return Division(
        one.columns + other.columns,
        levels[1:].astype(np.int32),
        labels,
        other.planned and possible <= MOST_PLANNED_LEVELS,
        possible - len(labels),
    )


def _can_explain(division: Division) -> bool:
    """Among thousands of levels, one row alone is never beyond chance."""
    fewest = 2 if len(division.labels) > MOST_PLANNED_LEVELS else 1
    return bool(division.count()[1:].max(initial=0) >= fewest)


def _divides(column: Column) -> bool:
    if column.role is ColumnRole.MEASUREMENT:
        return column.zero is Zero.REAL
    return column.kind is not Kind.DATE and (
        column.role in (*CATEGORIES, ColumnRole.OUTCOME)
        or _is_schedule(column)
        or _is_place(column)
    )


def _is_place(column: Column) -> bool:
    return column.role is ColumnRole.SITE or bool(PLACE.search(plain_words(column.name)))


def _is_schedule(column: Column) -> bool:
    return column.role is ColumnRole.VISIT or bool(SCHEDULE.search(plain_words(column.name)))
