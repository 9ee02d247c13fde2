"""A table's measurements in long form, with what the rules and a patient's other visits say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.marginal import FEW_VALUES
from app.engine.detect.cells.sparse import CellIndex, Ragged, pick
from app.engine.measures.measure import Relation, RelationKind, Zero
from app.engine.tables.columns import CATEGORIES, Column
from app.engine.tables.measured import Breach, ages, find_breaches, is_doubted, written_cells
from app.engine.tables.table import Table

ORDERS = (RelationKind.ABOVE, RelationKind.AT_LEAST)
_MAX_LEVELS, _MAX_INDICATORS = 6, 60


@dataclass(frozen=True)
class Design:
    """A cell is left out where it is blank, censored, estimated or a 0 that the rules settle."""

    columns: Sequence[Column]
    # For each cell.
    column: Indexes
    row: Indexes
    values: Floats
    impossible: Mask
    unusual: Mask
    critical: Mask
    # For each row.
    breaches: tuple[Breach, ...]
    indicators: Floats  # A line for each common level of a category.
    ages: Floats  # In years; or NaN.
    patients: Indexes | None  # Where patients have several rows, which then lie together.

    @classmethod
    def read(
        cls,
        table: Table,
        columns: Sequence[Column],
        levels: Mapping[str, Sequence[object]],
        patients: Indexes | None,
    ) -> "Design":
        years, parts = ages(table), []
        for at, column in enumerate(columns):
            rows, values = written_cells(table, column)
            kept = ~is_doubted(column, values)
            # A 0 that cannot be meant here may belong next door.
            neighbours = columns[max(at - 1, 0) : at + 2]
            if column.zero is Zero.MISSING and any(each.zero is Zero.REAL for each in neighbours):
                kept |= values == 0
            rows, values = rows[kept], values[kept]
            found = column.assess(values, years[rows])
            verdicts = found.impossible, found.unusual, found.critical
            parts.append((np.full(len(rows), at), rows, values, *verdicts))
        indicators = [np.empty((0, table.row_count))]
        for name, labels in levels.items():
            series = table.values[name].to_pandas()
            indicators.append(np.where(series.isna(), np.nan, [series == each for each in labels]))
        owner, rows, values, impossible, unusual, critical = map(
            np.concatenate, zip(*parts, strict=True)
        )
        cells = owner, rows, values, impossible, unusual, critical
        design = cls(columns, *cells, (), np.vstack(indicators), years, patients)
        # An impossible value accounts for a broken rule, and says nothing about the others in it.
        return replace(design, breaches=design.find_breaches(table.relations, design.possible))

    @property
    def row_count(self) -> int:
        return len(self.ages)

    @cached_property
    def by_column(self) -> Ragged:
        return Ragged(self.column, self.values, len(self.columns))

    @cached_property
    def index(self) -> CellIndex:
        return CellIndex(self.column, self.row, (len(self.columns), self.row_count))

    @property
    def possible(self) -> Floats:
        return np.where(self.impossible, np.nan, self.values)

    def beside(self, cells: Indexes, offsets: Indexes) -> Indexes:
        """The cells this many columns further on in the same rows; or -1."""
        column = (self.column[cells] + offsets).clip(-1, len(self.columns))
        return self.index.find(column, self.row[cells])

    def rows_of(self, cells: Mask | Indexes) -> Mask:
        """The rows that hold any of these cells."""
        rows = np.zeros(self.row_count, bool)
        rows[self.row[cells]] = True
        return rows

    def patients_of(self, cells: Mask | Indexes) -> Mask:
        """The rows that hold any of these cells, and the same patients' other rows."""
        if self.patients is None:
            return self.rows_of(cells)
        return np.isin(self.patients, self.patients[self.row[cells]], kind="table")

    @cached_property
    def spans(self) -> Indexes:
        """For each row, where its patient's rows start and stop."""
        if self.patients is None:
            return np.arange(self.row_count) + np.array([[0], [1]])
        return np.array([self.patients.searchsorted(self.patients, s) for s in ("left", "right")])

    def first_of_series(self, cells: Indexes) -> Indexes:
        """One of these cells for each column and patient."""
        series = self.column[cells] * self.row_count + self.spans[0, self.row[cells]]
        return cells[np.diff(series, prepend=-1) != 0]

    def find_breaches(self, relations: Sequence[Relation], values: Floats) -> tuple[Breach, ...]:
        """The rules, tested on these values in place of the cells' own."""
        names, lines = {name for each in relations for name in each.names}, {}
        for at in (at for at, column in enumerate(self.columns) if column.name in names):
            own, lines[at] = self.by_column.slices[at], np.full(self.row_count, np.nan)
            lines[at][self.row[own]] = values[own]
        return find_breaches(relations, self.columns, lines)

    def cells_of(self, breach: Breach, rows: Mask | None = None) -> Indexes:
        """A line for each of the rule's columns, in the rows that break it or in these."""
        chosen = np.flatnonzero(breach.broken if rows is None else rows)
        return self.index.find(np.array(breach.columns)[:, None], chosen)

    def contradicted(self, *kinds: RelationKind) -> Mask:
        cells = np.zeros(len(self.values), bool)
        for breach in self.breaches:
            if breach.relation.kind in kinds:
                cells[self.cells_of(breach)] = True
        return cells

    def obeys_a_formula(self, cells: Indexes) -> Mask:
        obeys, rows = np.zeros(len(self.values), bool), self.rows_of(cells)
        for breach in self.breaches:
            if breach.relation.kind is RelationKind.PRODUCT:
                terms = self.cells_of(breach, rows & ~breach.broken)
                obeys[terms[:, ~pick(self.impossible, terms, True).any(axis=0)]] = True
        return obeys[cells]

    def mending_bounds(self, cells: Indexes, *, if_broken: bool) -> Floats:
        """What each cell's correction must lie between to keep its row's orders; or NaN."""
        bounds = np.full((2, len(cells)), np.nan)
        by_column = Ragged(self.column[cells], cells, len(self.columns))
        for breach in (each for each in self.breaches if each.relation.kind in ORDERS):
            for side, (own, other) in enumerate((breach.columns, breach.columns[::-1])):
                at = np.arange(*by_column.bounds[own : own + 2])
                at = at[breach.broken[self.row[cells[at]]]] if if_broken else at
                others = self.beside(cells[at], np.array(other - own))
                others[pick(self.impossible, others, True)] = -1
                base = self.columns[other].to_base(pick(self.values, others, np.nan))
                unit = self.columns[own].unit
                bounds[side, at] = unit.from_base(base) if unit else base
        return bounds


class Visits:
    """A patient's nearest entries that are not NaN. `entries` has one for each cell."""

    def __init__(self, design: Design, entries: Floats):
        self._design = design
        if design.patients is not None:
            is_known = ~np.isnan(entries)
            self._counts = np.append(0, is_known.cumsum())
            self._known = np.append(entries[is_known], np.nan)

    def around(self, column: Indexes, row: Indexes) -> Floats:
        """The lines are the nearest earlier and later entry, then the next nearest of each."""
        if self._design.patients is None:
            return np.full((1, len(row)), np.nan)
        edges, before = (
            (row, row + 1, *self._design.spans.take(row, axis=1)),
            self._design.index.before,
        )
        own, later, first, stop = (self._counts[before(column, each)] for each in edges)
        places = np.array([own - 1, later, own - 2, later + 1])
        return self._known[np.where((places >= first) & (places < stop), places, -1)]


def common_levels(table: Table) -> dict[str, list[object]]:
    """The levels of the categories that are frequent enough to inform a measurement."""
    levels: dict[str, list[object]] = {}
    for column in table.with_role(*CATEGORIES):
        if sum(map(len, levels.values())) >= _MAX_INDICATORS:
            break
        counts: pd.Series = table.values[column.name].to_pandas().value_counts()
        common = list(counts.index[counts >= FEW_VALUES / 2][:_MAX_LEVELS])
        if len(common) > 1:
            levels[column.name] = common[1:] if len(common) == 2 else common
    return levels
