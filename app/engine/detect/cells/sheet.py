"""A table's measurements as matrices, with what the rules say about them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.outline import Outline
from app.engine.detect.cells.regression import Features, score_features
from app.engine.detect.cells.visits import history
from app.engine.measures.measure import ADULT_YEARS, RelationKind, Zero
from app.engine.tables.columns import Column, Role
from app.engine.tables.measured import Breach, ages, find_breaches, measured, written
from app.engine.tables.table import Table

_MAX_LEVELS, _MAX_INDICATORS = 6, 60
_LEAST_LEVEL_ROWS = 15


@dataclass(frozen=True)
class Sheet:
    values: Floats  # NaN where a cell is blank, censored, estimated or a 0 that the rules settle.
    impossible: Mask
    breaches: tuple[Breach, ...]
    indicators: Floats  # A line for each common level of a category.
    ages: Floats  # For each row, in years; or NaN.
    patients: Indexes | None  # Where patients have several rows, which then lie together.

    @classmethod
    def read(
        cls,
        table: Table,
        columns: Sequence[Column],
        levels: Mapping[str, Sequence[object]],
        patients: Indexes | None,
    ) -> "Sheet":
        values, years = np.array([measured(table, column) for column in columns]), ages(table)
        impossible = [
            column.assess(line, years).impossible
            for column, line in zip(columns, values, strict=True)
        ]
        indicators = [np.empty((0, table.row_count))]
        for name, labels in levels.items():
            series = table.values[name].to_pandas()
            lines = np.array([series == label for label in labels], float)
            indicators.append(np.where(series.isna(), np.nan, lines))
        # An impossible value accounts for a broken rule, and says nothing about the others in it.
        breaches = find_breaches(table.relations, columns, np.where(impossible, np.nan, values))
        for at, column in enumerate(columns):
            # A 0 that cannot be meant here may belong next door.
            neighbours = columns[max(at - 1, 0) : at + 2]
            if column.zero is Zero.MISSING and any(each.zero is Zero.REAL for each in neighbours):
                is_zero = written(table, column) == 0
                values[at, is_zero], impossible[at][is_zero] = 0, True
        return cls(values, np.array(impossible), breaches, np.vstack(indicators), years, patients)

    def take(self, rows: Indexes) -> "Sheet":
        return Sheet(
            self.values[:, rows],
            self.impossible[:, rows],
            tuple(breach._replace(broken=breach.broken[rows]) for breach in self.breaches),
            self.indicators[:, rows],
            self.ages[rows],
            None if self.patients is None else self.patients[rows],
        )

    def with_other_visits(self, rows: Indexes) -> Indexes:
        if self.patients is None:
            return rows
        return np.flatnonzero(np.isin(self.patients, self.patients[rows]))

    def contradicted(self, *kinds: RelationKind) -> Mask:
        cells = np.zeros(self.values.shape, bool)
        for breach in self.breaches:
            if breach.relation.kind in kinds:
                cells[breach.columns] |= breach.broken
        return cells

    def scores(self, outlines: Sequence[Outline], masked: Mask) -> Floats:
        lines = zip(outlines, self.values, strict=True)
        return np.where(masked, np.nan, [outline.scale.forward(line) for outline, line in lines])

    def features(self, outlines: Sequence[Outline], masked: Mask) -> Features:
        """Each column's z-score and its curvature, the other visits' z-scores, the categories."""
        blocks = score_features(self.scores(outlines, masked))
        if self.patients is not None:
            blocks += history(blocks[0], self.patients)
        return Features.of(np.vstack([*blocks, self.indicators]), self.ages < ADULT_YEARS)

    def feature_sources(self) -> Indexes:
        """The column of the same row from which each feature comes; -1 for the others."""
        own = np.arange(len(self.values))
        others = len(self.indicators) + (0 if self.patients is None else 2 * len(own))
        return np.concatenate([own, own, np.full(others, -1)])

    def is_history(self, features: Indexes, column: int) -> bool:
        """Whether any of these features holds the column's other visits."""
        own = np.array([2, 3]) * len(self.values) + column
        return self.patients is not None and bool(np.isin(features, own).any())


def mending_bounds(breaches: Iterable[Breach], columns: Sequence[Column], values: Floats) -> Floats:
    """What a cell's correction must lie between to mend an order that it breaks; or NaN.

    The axes are column, lower or upper, and row.
    """
    bounds = np.full((len(columns), 2, values.shape[1]), np.nan)
    for breach in breaches:
        if breach.relation.kind is not RelationKind.PRODUCT:
            for side, (own, other) in enumerate((breach.columns, breach.columns[::-1])):
                base, unit = columns[other].to_base(values[other, breach.broken]), columns[own].unit
                bounds[own, side, breach.broken] = unit.from_base(base) if unit else base
    return bounds


def common_levels(table: Table) -> dict[str, list[object]]:
    """The levels of the categories that are frequent enough to inform a measurement."""
    levels: dict[str, list[object]] = {}
    for column in table.with_role(Role.CATEGORY):
        counts: pd.Series = table.values[column.name].to_pandas().value_counts()
        common = list(counts.index[counts >= _LEAST_LEVEL_ROWS][:_MAX_LEVELS])
        if len(common) > 1 and sum(map(len, levels.values())) < _MAX_INDICATORS:
            levels[column.name] = common[1:] if len(common) == 2 else common
    return levels
