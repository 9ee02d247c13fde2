"""Which cell of a row is at fault: a wrong weight makes the BMI look wrong too."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.density import FORECAST_LINES
from app.engine.detect.cells.design import ORDERS, Design
from app.engine.detect.cells.likelihood import NEVER, ColumnModel, weigh_cells
from app.engine.plausibility.slips import FAMILIES, Slip
from app.engine.tables.measured import Breach

_ROUNDS = 3
_ODDS_TO_HIDE = 0.3
_IS_OF_FAMILY = np.array([[slip in family for slip in Slip] for family in FAMILIES.values()])


@dataclass(frozen=True)
class Posterior:
    forecasts: Floats  # For each column, what the trusted rest of each row leads one to expect.
    hidden: Mask  # The cells that were not trusted.
    by_family: Floats  # The odds of each family of slips, on the middle axis.
    odds: Floats  # That each cell is wrong; 0 where it was not worth weighing.
    first_odds: Floats  # The same, while only wild and impossible cells were hidden.

    def given_breach(self, breach: Breach, scores: Floats) -> Floats:
        """The scores of the cells that break a rule, given that they are not all real."""
        cells = np.ix_(np.array(breach.columns), np.flatnonzero(breach.broken))
        swapped = self.by_family[:, list(FAMILIES).index("swapped")][cells]
        if breach.relation.kind not in ORDERS:  # One wrong term breaks a formula; a swap makes two.
            odds = scores[cells] / (1 - scores[cells] + 1e-6) + NEVER
            return np.maximum(odds / odds.sum(axis=0), swapped / (1 + swapped))
        alone = np.maximum(self.odds[cells] - swapped, NEVER)
        both = swapped[0] * (1 + alone[1]) + alone.prod(axis=0)
        return (both + alone) / (both + alone.sum(axis=0))


def infer(models: Sequence[ColumnModel], design: Design) -> Posterior:
    """Hide the worst of each set of linked cells and weigh the rest again, a few times."""
    links, hidden = find_links(models, design), design.impossible | design.contradicted(*ORDERS)
    for at, model in enumerate(models):
        hidden[at] |= model.density.marginal.is_wild(design.values[at])
    forecasts, by_family = _assess(models, design, hidden)
    odds = by_family.sum(axis=1)
    first_odds = odds.copy()
    for round_ in range(_ROUNDS):
        if not len(rows := design.rows_with((odds > _ODDS_TO_HIDE) & ~hidden)):
            break
        part, before = design.take(rows), hidden[:, rows]
        open_odds = odds[:, rows] * ~before
        hidden[:, rows] = after = before | _worst(open_odds, links, part)
        forecasts[:, :, rows], by_family[:, :, rows] = _assess(models, part, after)
        # Where hiding the worst leaves the row odd, the runner-up may account for all of it.
        left = _unexplained(by_family[:, :, rows], after)
        second = _worst(open_odds * ~after, links, part) & (left > 1)
        if not round_ and len(tried := part.rows_with(second)):
            other = (before | second)[:, tried]
            found = _assess(models, part.take(tried), other)
            wins = second[:, tried].any(axis=0) & (_unexplained(found[1], other) < left[tried] - 1)
            hidden[:, rows[tried[wins]]] = other[:, wins]
            again = rows[tried]  # The same patient's other visits rest on what is hidden, too.
            found = _assess(models, part.take(tried), hidden[:, again])
            forecasts[:, :, again], by_family[:, :, again] = found
        odds[:, rows] = by_family[:, :, rows].sum(axis=1)
    return Posterior(forecasts, hidden, by_family, odds, first_odds)


def _worst(odds: Floats, links: list[Indexes], design: Design) -> Mask:
    return (odds >= most_among_links(odds, links, design)) & (odds > _ODDS_TO_HIDE)


def _unexplained(by_family: Floats, hidden: Mask) -> Floats:
    """For each row, the log-odds that are left against the cells in view."""
    return np.asarray((np.log1p(by_family.sum(axis=1)) * ~hidden).sum(axis=0))


def forecast_cells(models: Sequence[ColumnModel], design: Design, hidden: Mask) -> Floats:
    covariates = design.covariates([model.density.marginal for model in models], hidden)
    forecasts = np.ones((len(models), len(FORECAST_LINES), hidden.shape[1]))
    for at, rows in enumerate(design.filled):
        forecasts[at][:, rows] = models[at].density.forecast(covariates, rows)
    return forecasts


def _assess(models: Sequence[ColumnModel], design: Design, hidden: Mask) -> tuple[Floats, Floats]:
    forecasts = forecast_cells(models, design, hidden)
    by_family = np.zeros((len(models), len(FAMILIES), hidden.shape[1]))
    for at, found in enumerate(weigh_cells(models, design, forecasts)):
        rates = _IS_OF_FAMILY[:, models[at].slips] * models[at].rates
        by_family[at][:, found.rows] = rates @ found.masses.T / found.real
    return forecasts, by_family


def find_links(models: Sequence[ColumnModel], design: Design) -> list[Indexes]:
    """For each column, the columns that predict it or that it predicts."""
    linked = np.zeros((len(models), len(models)), bool)
    for at, model in enumerate(models):
        linked[at, design.source_columns(model.density.predictors)] = True
    return [np.flatnonzero(line) for line in linked | linked.T]


def most_among_links(matrix: Floats, links: list[Indexes], design: Design) -> Floats:
    """For each cell, the largest entry among its linked columns and its neighbouring visits."""
    in_row = np.array([matrix[linked].max(axis=0, initial=0) for linked in links])
    if design.patients is None:
        return in_row
    visits = design.other_visits(np.where(np.isnan(design.values), np.nan, matrix))
    return np.fmax(in_row, np.fmax.reduce(visits))
