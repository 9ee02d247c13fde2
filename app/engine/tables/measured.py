"""A table's numbers as the checks read them, and the age of each row's patient."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.measures.measure import Relation, Zero
from app.engine.plausibility import messages
from app.engine.plausibility.relations import comparisons, is_broken
from app.engine.tables.columns import Column, Mark
from app.engine.tables.table import Table

_LARGEST_NUMBER = 1e30  # Anything larger is as wrong, and its square would overflow.


class Breach(NamedTuple):
    relation: Relation
    columns: list[int]  # The subject first.
    broken: Mask  # For each row.

    def describe(self, columns: Sequence[Column]) -> str:
        return messages.breach(self.relation, [columns[at].label for at in self.columns])


def written_cells(table: Table, column: Column) -> tuple[Indexes, Floats]:
    """The positions at which somebody wrote a number, and the numbers.

    A censored or an estimated cell is never a suspect.
    """
    positions, marks = table.filled(column.name)
    if marks.any():
        positions = positions[marks == Mark.VALUE.value]
    numbers = table.numbers_at(column.name, positions)
    return positions, numbers.clip(-_LARGEST_NUMBER, _LARGEST_NUMBER, out=numbers)


def written(table: Table, column: Column) -> Floats:
    """The written numbers, with NaN in the other rows."""
    positions, numbers = written_cells(table, column)
    if len(positions) == table.row_count:
        return numbers
    spread = np.full(table.row_count, np.nan)
    spread[positions] = numbers
    return spread


def is_doubted(column: Column, numbers: Floats) -> Mask:
    """The zeros and codes that are not, or may not be, measurements."""
    doubted = (*column.codes, *column.recurring, *([] if column.zero is Zero.REAL else [0]))
    return np.isin(numbers, doubted) if doubted else np.zeros(len(numbers), bool)


def measured_cells(table: Table, column: Column) -> tuple[Indexes, Floats]:
    """The written cells, less the doubted ones."""
    positions, numbers = written_cells(table, column)
    kept = ~is_doubted(column, numbers)
    return (positions, numbers) if kept.all() else (positions[kept], numbers[kept])


def measured(table: Table, column: Column) -> Floats:
    """The written numbers, less the doubted ones."""
    numbers = written(table, column)
    numbers[is_doubted(column, numbers)] = np.nan
    return numbers


def age_column(columns: Iterable[Column]) -> Column | None:
    """Limits by age never rest on a guess at the age."""
    return next((column for column in columns if column.is_age and column.is_established), None)


def ages(table: Table) -> Floats:
    """In years. An age is NaN where it is absent or impossible, or the body's size belies it."""
    column = age_column(table.measurements)
    if column is None:
        return np.full(table.row_count, np.nan)
    numbers = table.numbers(column.name)
    years = np.where(column.assess(numbers).impossible, np.nan, column.to_base(numbers))
    belied = np.zeros(table.row_count, np.intp)
    for size in table.measurements:
        if size.measure and size.measure.adult_limits:
            values = measured(table, size)
            found = size.assess(values, years)
            rows = np.flatnonzero(found.impossible | found.unusual)
            belied[rows] += ~size.assess(values[rows]).impossible
    # One wrong age is likelier than a wrong height and a wrong weight together.
    return np.where(belied > 1, np.nan, years)


def find_breaches(
    relations: Iterable[Relation], columns: Sequence[Column], values: Floats | Mapping[int, Floats]
) -> tuple[Breach, ...]:
    """One entry for each comparison that the columns allow, whether or not any row breaks it."""
    place = {column.name: at for at, column in enumerate(columns)}
    breaches = []
    for comparison in comparisons(relations, place):
        involved = [place[name] for name in comparison.names]
        base = [columns[at].to_base(values[at]) for at in involved]
        breaches.append(Breach(comparison, involved, is_broken(comparison, base)))
    return tuple(breaches)
