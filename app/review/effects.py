"""What the decisions did to the cohort's statistics. An estimate counts toward none of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.caching import cached_on_argument
from app.engine.detect.clusters.outcomes import outcome_classes
from app.engine.plausibility import limits
from app.engine.tables.columns import Column, Mark
from app.engine.tables.table import Table
from app.review.lines import Flags, Integers
from app.review.state import Review

Floats = NDArray[np.float64]
EVERYBODY = "All patients"


@dataclass(frozen=True)
class Statistics:
    count: int
    mean: float = np.nan
    deviation: float = np.nan
    low: float = np.nan
    high: float = np.nan


_NONE = Statistics(0)


@dataclass(frozen=True)
class Shift:
    column: Column
    strata: list[tuple[str, Statistics, Statistics]]  # Before and after.


@dataclass(frozen=True)
class Crossing:
    """Patients whose corrected or blanked value lies on another side of a clinical threshold."""

    column: Column
    threshold: str
    value: float  # In the column's unit.
    above: bool
    entered: int
    left: int
    blanked: int  # Of those who met it.


@dataclass(frozen=True)
class Effects:
    rows: list[tuple[str, int, int]]  # By outcome, before and after.
    shifts: list[Shift]
    crossings: list[Crossing]


@cached_on_argument
def effects(review: Review) -> Effects:
    table, changes, kept = review.table, review.ledger.corrected_changes, review.after.included
    touched, before = changes.groupby("column").indices, _strata(table)
    after = _strata(review.corrected) if table.outcome and table.outcome.name in touched else before
    after = {name: members & kept for name, members in after.items()}
    names, shifts, crossings = list(before | after), [], []
    for column in table.measurements:
        if column.name not in touched and kept.all():
            continue
        old, new = (
            _as_uploaded(table, column.name),
            _by_stratum(review.corrected, column.name, after),
        )
        shifts.append(Shift(column, [(n, old.get(n, _NONE), new.get(n, _NONE)) for n in names]))
        positions = changes["row"].to_numpy()[touched.get(column.name, [])] - 1
        crossings += _crossings(review, column, positions[kept[positions]])
    rows = [(name, _count(before, name), _count(after, name)) for name in names]
    return Effects(rows, shifts, crossings)


def patients_by_outcome(table: Table, rows: Integers) -> list[tuple[str, int, int]]:
    """For everybody and each outcome: the patients with one of these rows, and all its patients."""
    chosen = np.zeros(table.row_count, bool)
    chosen[rows[rows > 0] - 1] = True
    return [
        (
            name,
            _patients(table, np.flatnonzero(members & chosen)),
            _patients(table, np.flatnonzero(members)),
        )
        for name, members in _strata(table).items()
    ]


@cached_on_argument
def _strata(table: Table) -> dict[str, Flags]:
    strata = {EVERYBODY: np.ones(table.row_count, bool)}
    if classes := outcome_classes(table):
        codes = classes.codes(table)
        strata |= {
            f"{classes.column}: {name}": codes == at for at, name in enumerate(classes.names)
        }
    return strata


def _count(strata: dict[str, Flags], name: str) -> int:
    return int(np.count_nonzero(strata.get(name, False)))


@cached_on_argument
def _as_uploaded(table: Table, name: str) -> dict[str, Statistics]:
    return _by_stratum(table, name, _strata(table))


def _by_stratum(table: Table, name: str, strata: dict[str, Flags]) -> dict[str, Statistics]:
    values = table.numbers(name)
    measured = np.isfinite(values) & (table.cell_marks(name) != Mark.ESTIMATED.value)
    return {each: _statistics(values.compress(rows & measured)) for each, rows in strata.items()}


def _statistics(values: Floats) -> Statistics:
    if not len(values):
        return _NONE
    deviation = values.std(ddof=1) if len(values) > 1 else np.nan
    return Statistics(len(values), values.mean(), deviation, values.min(), values.max())


def _crossings(review: Review, column: Column, at: Integers) -> list[Crossing]:
    if not (column.measure and column.unit):
        return []
    table, crossings = review.table, []
    old, new = (stage.values(column.name, at) for stage in (review.before, review.after))
    blank = np.isnan(new)
    for threshold in column.measure.thresholds:
        met, meets = (limits.meets(threshold, column.unit, each) for each in (old, new))
        counts = [
            _patients(table, at[c]) for c in (meets & ~met, met & ~meets & ~blank, met & blank)
        ]
        if any(counts):
            value = column.unit.from_base(threshold.value)
            crossings.append(Crossing(column, threshold.name, value, threshold.above, *counts))
    return crossings


def _patients(table: Table, positions: Integers) -> int:
    """A row with no identifier counts as a patient of its own."""
    if table.identifier is None or table.visit is None:
        return len(positions)
    identifiers: pd.Series = table.typed[table.identifier.name].take(positions).to_pandas()
    return int(identifiers[identifiers != ""].nunique() + (identifiers == "").sum())
