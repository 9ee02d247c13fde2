"""The pairs of measures that move together most: the heat map in words."""

from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats
from app.engine.caching import cached_on_argument
from app.engine.plots.heat_maps import MOST_CORRELATED, correlations
from app.engine.plots.plotted import Plotted
from app.engine.tables.columns import Column
from app.groups.stages import Stages

_MOST_PAIRS = 8


@dataclass(frozen=True)
class Pair:
    first: Column
    second: Column
    before: float
    after: float


@cached_on_argument
def _correlations(cohort: Plotted) -> Floats:
    return correlations(cohort, [each.name for each in cohort.table.measurements[:MOST_CORRELATED]])


def strongest_pairs(stages: Stages) -> list[Pair]:
    columns = stages.before.table.measurements[:MOST_CORRELATED]
    if len(columns) < 2:
        return []
    before = _correlations(stages.before)
    after = _correlations(stages.after) if stages.differ else before
    strength = np.triu(np.nan_to_num(np.fmax(np.abs(before), np.abs(after))), 1)
    order = np.argsort(-strength, axis=None, kind="stable")[:_MOST_PAIRS]
    return [
        Pair(columns[i], columns[j], before[i, j], after[i, j])
        for i, j in zip(*np.unravel_index(order, strength.shape), strict=True)
        if strength[i, j]
    ]
