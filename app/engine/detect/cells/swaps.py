"""Two values that changed places. The pair is judged together, since each predicts the other."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.regression import Features
from app.engine.detect.cells.weighing import ColumnModel, Evidence, Readings, materiality

_LEAST_ODDS = 1e-3
_BOTH_ORDINARY = 0.1


class Swap(NamedTuple):
    columns: tuple[int, int]
    rows: Indexes
    restored: Floats  # The probability of the two numbers, each in the other's place.
    as_typed: Floats  # For each column, the probability of its number if the other is unknown.


def find_swaps(
    models: Sequence[ColumnModel],
    values: Floats,
    real: Floats,
    suspect: Mask,
    contradicted: Mask,
    features: Features,
) -> Iterator[Swap]:
    """The rows of each pair of columns in which a swap is worth weighing."""
    for first, model in enumerate(models):
        for second, mechanism in model.swap_mechanisms.items():
            if second < first:
                continue
            pair, other = [first, second], models[second]
            rows = np.flatnonzero(suspect[first] | suspect[second])
            mine, theirs = values[first, rows], values[second, rows]
            is_wild = model.density.outline.is_wild(theirs) | other.density.outline.is_wild(mine)
            rows = rows[(np.abs(mine - theirs) > 0) & ~is_wild]
            if not len(rows):
                continue
            restored, as_typed = _probabilities(models, pair, values[:, rows], features.take(rows))
            # Two values that many patients have are little sign of a swap, however odd the pair.
            ordinary = [models[at].density.outline.is_ordinary(values[at, rows]) for at in pair]
            restored[ordinary[0] & ordinary[1] & ~contradicted[first, rows]] *= _BOTH_ORDINARY
            kept = restored * model.rates[mechanism] > _LEAST_ODDS * real[pair][:, rows].prod(
                axis=0
            )
            if kept.any():
                yield Swap((first, second), rows[kept], restored[kept], as_typed[:, kept])


def _probabilities(
    models: Sequence[ColumnModel], pair: list[int], values: Floats, features: Features
) -> tuple[Floats, Floats]:
    (model, other), (mine, theirs) = (models[at] for at in pair), values[pair]
    for at in pair:
        features.rewrite(at, len(models), np.full(len(mine), np.nan))
    forecast, their_forecast = (each.density.forecast(features) for each in (model, other))
    as_typed = np.array([model.real(mine, forecast), other.real(theirs, their_forecast)])
    if np.isin(other.density.regression.predictors, [pair[0], len(models) + pair[0]]).any():
        features.rewrite(pair[0], len(models), model.density.outline.scale.forward(theirs))
        their_forecast = other.density.forecast(features)
    spread = max(model.density.outline.spread, other.density.outline.spread)
    restored = model.real(theirs, forecast) * other.real(mine, their_forecast)
    return restored * materiality((mine - theirs) / spread), as_typed


def add_swaps(
    models: Sequence[ColumnModel],
    values: Floats,
    impossible: Mask,
    swaps: Sequence[Swap],
    evidence: Sequence[Evidence],
) -> None:
    """Enter each swap in both cells' evidence, against every other account of the partner."""
    slipped = [found.masses @ model.rates for model, found in zip(models, evidence, strict=True)]
    for swap in swaps:
        cells = [np.searchsorted(evidence[at].rows, swap.rows) for at in swap.columns]
        for own, partner in ((0, 1), (1, 0)):
            at, other = swap.columns[own], swap.columns[partner]
            real = swap.as_typed[partner] * ~impossible[other, swap.rows]
            mass = swap.restored / (real + slipped[other][cells[partner]] + 1e-300)
            mechanism = models[at].swap_mechanisms[other]
            evidence[at].masses[cells[own], mechanism] = mass
            mechanisms = np.full(len(mass), mechanism)
            evidence[at].readings.append(
                Readings(cells[own], mechanisms, values[other, swap.rows], mass)
            )
