"""Which cell of a row is at fault: a wrong weight makes the BMI look wrong too."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.regression import Features
from app.engine.detect.cells.sheet import Sheet, mending_bounds
from app.engine.detect.cells.swaps import add_swaps, find_swaps
from app.engine.detect.cells.visits import beside, is_bystander
from app.engine.detect.cells.weighing import NEVER, ColumnModel, Evidence
from app.engine.measures.measure import RelationKind
from app.engine.plausibility.codes import EVIDENT
from app.engine.plausibility.slips import Slip

_ROUNDS = 3
_ODDS_TO_HIDE = 0.3
EXTREME_SCORE, _ALLIED_SLOPE = 3.5, 0.25
_BESIDE_BELIEVED, _BESIDE_ALLY = 0.2, 0.002  # What is left of the odds that a value is wrong.


@dataclass(frozen=True)
class Verdict:
    probability: Floats  # That each cell is wrong.
    forecasts: Floats  # For each column, what the trusted rest of each row leads one to expect.
    hidden: Mask  # The cells that were not trusted.

    def take(self, rows: Indexes) -> "Verdict":
        return Verdict(self.probability[:, rows], self.forecasts[:, :, rows], self.hidden[:, rows])

    def evidence(self, models: Sequence[ColumnModel], sheet: Sheet) -> list[Evidence]:
        features = sheet.features([model.density.outline for model in models], self.hidden)
        return _weigh(models, sheet, self.forecasts, features)


def _weigh(
    models: Sequence[ColumnModel], sheet: Sheet, forecasts: Floats, features: Features
) -> list[Evidence]:
    """The evidence about each column's doubtful cells."""
    values = sheet.values
    real = np.array([model.real(values[at], forecasts[at]) for at, model in enumerate(models)])
    real[sheet.impossible] = NEVER
    contradicted = sheet.contradicted(*RelationKind)
    suspect = sheet.impossible | contradicted
    for at, model in enumerate(models):
        suspect[at] |= model.screen(values[at], real[at], forecasts[at])
    swaps = list(find_swaps(models, values, real, suspect, contradicted, features))
    for swap in swaps:
        suspect[np.ix_(np.array(swap.columns), swap.rows)] = True
    bounds = mending_bounds(sheet.breaches, [model.column for model in models], values)
    evidence = [
        model.weigh(values[at], real[at], forecasts[at], bounds[at], np.flatnonzero(suspect[at]))
        for at, model in enumerate(models)
    ]
    add_swaps(models, values, sheet.impossible, swaps, evidence)
    return evidence


def judge(models: Sequence[ColumnModel], sheet: Sheet) -> Verdict:
    """Hide the worst of each set of linked cells and weigh the rest again, a few times.

    The suspicion that a cell loses when its neighbour is hidden is a rival account of the row, and
    the two share the blame in proportion to their odds.
    """
    links = _links(models, sheet)
    hidden = sheet.impossible | sheet.contradicted(RelationKind.ABOVE, RelationKind.AT_LEAST)
    for at, model in enumerate(models):
        hidden[at] |= model.density.outline.is_wild(sheet.values[at])
    forecasts, odds, unswapped = _assess(models, sheet, hidden)
    kept_share, as_rival = np.ones(odds.shape), np.zeros(odds.shape)
    rows = np.arange(odds.shape[1])
    for _ in range(_ROUNDS):
        rows = sheet.with_other_visits(rows[(odds * ~hidden)[:, rows].max(axis=0) > _ODDS_TO_HIDE])
        if not len(rows):
            break
        part = sheet.take(rows)
        before = odds[:, rows] * ~hidden[:, rows]
        if part.patients is not None:
            scores = part.scores([model.density.outline for model in models], hidden[:, rows])
            before *= ~is_bystander(scores, before > _ODDS_TO_HIDE, part.patients)
        worst = (before > _ODDS_TO_HIDE) & (before >= _over_links(np.maximum, before, links, part))
        hidden[:, rows] |= worst
        new_forecasts, after, unswapped[:, rows] = _assess(models, part, hidden[:, rows])
        lost = np.maximum(before - after, 0) * ~worst
        total = (1 + before + _over_links(np.add, lost, links, part)) * worst
        kept_share[:, rows] *= np.where(worst, (1 + before) / np.maximum(total, 1), 1)
        rival = lost / np.maximum(_over_links(np.add, total, links, part), 1 + before)
        as_rival[:, rows] = np.maximum(as_rival[:, rows], rival)
        # A cell that is suspect mainly as a rival is explained with its neighbour in view.
        stays = (as_rival[:, rows] > after / (1 + after))[:, None]
        forecasts[:, :, rows] = np.where(stays, forecasts[:, :, rows], new_forecasts)
        odds[:, rows] = after
    probability = as_rival + (1 - as_rival) * kept_share * odds / (1 + odds)
    probability = _allow_for_illness(models, sheet, probability)
    probability[sheet.impossible] = 1
    _share_contradictions(probability, unswapped, sheet)
    return Verdict(probability, forecasts, hidden)


def _allow_for_illness(models: Sequence[ColumnModel], sheet: Sheet, probability: Floats) -> Floats:
    """Slips come singly, whereas illness moves several values of a row at once.

    The forecasts miss this, because they hide a wild value from its neighbours. So a value is less
    suspect beside an extreme one that is believed, or that moves with it and has gone the same way.
    """
    scores = sheet.scores([model.density.outline for model in models], sheet.impossible)
    scores = np.where((np.abs(scores) > EXTREME_SCORE) & ~np.isin(sheet.values, EVIDENT), scores, 0)
    believed = (scores != 0) & (probability < 0.5)
    weights = np.where(believed.sum(axis=0) > believed, _BESIDE_BELIEVED, 1.0)
    for at, model in enumerate(models):
        for other, slope in model.density.regression.slopes_alone().items():
            if other < len(models) and abs(slope) > _ALLIED_SLOPE:
                weights[at, scores[at] * scores[other] * slope > 0] = _BESIDE_ALLY
    weights[(scores == 0) | sheet.contradicted(*RelationKind)] = 1
    return probability * weights / (1 - probability + probability * weights)


def _assess(
    models: Sequence[ColumnModel], sheet: Sheet, hidden: Mask
) -> tuple[Floats, Floats, Floats]:
    """The forecasts, the odds that each cell is wrong, and those odds if nothing was swapped."""
    features = sheet.features([model.density.outline for model in models], hidden)
    forecasts = np.array([model.density.forecast(features) for model in models])
    odds, unswapped = np.zeros((2, *hidden.shape))
    for at, found in enumerate(_weigh(models, sheet, forecasts, features)):
        rates = models[at].rates
        odds[at, found.rows] = found.odds(rates)
        unswapped[at, found.rows] = found.odds(rates * (models[at].slips != Slip.SWAPPED))
    return forecasts, odds, unswapped


def _links(models: Sequence[ColumnModel], sheet: Sheet) -> list[Indexes]:
    """For each column, the columns that predict it or that it predicts."""
    linked = np.zeros((len(models), len(models)), bool)
    sources = sheet.feature_sources()
    for at, model in enumerate(models):
        used = sources[model.density.regression.predictors]
        linked[at, used[used >= 0]] = True
    return [np.flatnonzero(line) for line in linked | linked.T]


def _over_links(combine: np.ufunc, matrix: Floats, links: list[Indexes], sheet: Sheet) -> Floats:
    """Combine, for each cell, the entries of its linked columns and its neighbouring visits."""
    combined = np.array([combine.reduce(matrix[linked], initial=0) for linked in links])
    if sheet.patients is None:
        return combined
    visits = beside(np.where(np.isnan(sheet.values), np.nan, matrix), sheet.patients)
    return combine(combined, combine.reduce(np.nan_to_num(visits)))


def _share_contradictions(probability: Floats, unswapped: Floats, sheet: Sheet) -> None:
    """Where values contradict each other, at least one of them is wrong."""
    for breach in sheet.breaches:
        cells = np.ix_(np.array(breach.columns), np.flatnonzero(breach.broken))
        chances = np.maximum(probability[cells], 1e-9)
        all_real = (1 - chances).prod(axis=0)
        if breach.relation.kind is not RelationKind.PRODUCT:
            # Given that one is real they were not swapped, so the other is less in doubt.
            all_real = ((1 - chances) / (1 + unswapped[cells][::-1])).mean(axis=0)
        probability[cells] = np.minimum(chances / (1 - all_real), 1)
