"""What in its row, or in the patient's other visits, speaks for a suspect value as it was typed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.blame import EXTREME_SCORE
from app.engine.detect.cells.sheet import Sheet
from app.engine.detect.cells.visits import beside
from app.engine.detect.cells.weighing import ColumnModel
from app.engine.measures.measure import RelationKind

_TOGETHER, _LEAST_STRAYS = 0.75, 3
_ALIKE = 0.2  # The share of a value by which another visit may differ and still agree.


@dataclass(frozen=True, eq=False)
class Panel:
    """The columns that are filled in the same rows as one column, as a blood count's are."""

    companions: Indexes
    is_mixed: bool = False  # Most of the column's odd values lie in rows without them.

    def is_absent(self, sheet: Sheet) -> Mask:
        return np.isnan(sheet.values[self.companions]).sum(axis=0) > len(self.companions) / 2


def find_panels(models: Sequence[ColumnModel], sheet: Sheet) -> list[Panel]:
    filled = (~np.isnan(sheet.values)).astype(np.float32)
    possible = filled * ~sheet.impossible
    together = possible @ filled.T >= _TOGETHER * np.maximum(possible.sum(axis=1), 1)[:, None]
    together &= together.T & ~np.eye(len(filled), dtype=bool)
    panels = []
    for at, model in enumerate(models):
        is_odd = sheet.impossible[at] | model.density.outline.is_wild(sheet.values[at])
        panel, rows = Panel(np.flatnonzero(together[at])), np.flatnonzero(is_odd)
        absent = panel.is_absent(sheet.take(rows)).sum()
        is_mixed = absent >= _LEAST_STRAYS and absent > len(rows) / 2
        panels.append(Panel(panel.companions, bool(is_mixed)))
    return panels


def find_support(
    models: Sequence[ColumnModel], sheet: Sheet, queued: Mask, panels: Sequence[Panel]
) -> Mask:
    """The queued cells that may be real after all, or are at least no slip of the pen."""
    borne_out = np.zeros(queued.shape, bool)
    rows = sheet.with_other_visits(np.flatnonzero(queued.any(axis=0)))
    part, sources = sheet.take(rows), sheet.feature_sources()
    scores = part.scores([model.density.outline for model in models], part.impossible)
    agrees = _agrees_with_a_formula(part) | _agrees_with_another_visit(part)
    for at in np.flatnonzero(queued.any(axis=1)).tolist():
        linked = sources[models[at].density.regression.predictors]
        is_ill = (np.abs(scores[linked[linked >= 0]]) > EXTREME_SCORE).any(axis=0)
        # No illness and no agreement makes up for being many times past a limit.
        supported = (is_ill | agrees[at]) & ~_is_far_past_the_limits(models[at], part.values[at])
        # A row without the rest of its panel may be of another specimen.
        borne_out[at, rows] = supported | panels[at].is_absent(part) | panels[at].is_mixed
    return borne_out & queued


def _is_far_past_the_limits(model: ColumnModel, values: Floats) -> Mask:
    limits = model.column.limits
    return limits.excludes(values) & limits.excludes(2 * values) & limits.excludes(values / 2)


def _agrees_with_a_formula(sheet: Sheet) -> Mask:
    agrees = np.zeros(sheet.values.shape, bool)
    for breach in sheet.breaches:
        if breach.relation.kind is RelationKind.PRODUCT:
            tested = ~(np.isnan(sheet.values) | sheet.impossible)[breach.columns].any(axis=0)
            agrees[breach.columns] |= tested & ~breach.broken
    return agrees


def _agrees_with_another_visit(sheet: Sheet) -> Mask:
    if sheet.patients is None:
        return np.zeros(sheet.values.shape, bool)
    gaps = np.abs(beside(sheet.values, sheet.patients) - sheet.values)
    return np.logical_or.reduce(gaps <= _ALIKE * np.abs(sheet.values))
