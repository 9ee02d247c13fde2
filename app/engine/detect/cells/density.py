"""The probability that a real patient's cell holds a given number, given the rest of the row."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.covariates import (
    CURVATURE,
    NEAREST_VISITS,
    NO_PREDICTOR,
    OTHER_VISITS,
    SCORE,
    Covariates,
    sources,
)
from app.engine.detect.cells.design import Design
from app.engine.detect.cells.marginal import (
    FEW_VALUES,
    SELDOM,
    Marginal,
    Rounding,
    TailPrior,
    rounded,
    steps_of,
)
from app.engine.detect.cells.regression import Regression
from app.engine.detect.cells.sparse import Ragged, in_blocks
from app.engine.measures.measure import ADULT_YEARS

# Student's t on each side: degrees of freedom, height at 0, and 97.5% quantile.
_FREEDOM, _HEIGHT, _REACH = np.array([(2, 0.3536, 4.303), (4, 0.375, 2.776), (9, 0.388, 2.262)]).T
_SCALES, _LEAST_DEVIATION = np.geomspace(0.25, 1.5, 16), 0.02
# Each side starts with these residuals, twice over, so that a few cannot make it narrow.
_MOST_RESIDUALS, _PRIOR_RESIDUALS = 1000, np.array([0.15, 0.5, 0.9, 1.4, 2.4])
_TIE = 1e-9  # A column's median value lies on the upper side, whatever the rounding error.
# The lines of a forecast, which has one column for each cell. The first three are in z-scores.
CENTRE, BELOW, ABOVE, SPIKE, RARE = FORECAST_LINES = range(5)
# The lines of placed numbers: the part of their probability that no patient changes. `WIDTH` is
# the stretch of z-scores that is written as the number, and 0 for a spike.
Z_SCORE, WIDTH, TAIL_MASS = range(3)


class Sides(NamedTuple):
    """A two-piece Student's t for each column's residuals, in deviations."""

    shape: Floats  # The median and the two scales.
    students: Indexes  # For each side, a place in `_FREEDOM`.


def standardise(scores: Floats, forecast: Floats) -> tuple[Floats, Floats]:
    """The residuals, and the scale of the side on which each lies."""
    gaps = scores - forecast[CENTRE]
    sides = np.where(gaps < -_TIE, forecast[BELOW], forecast[ABOVE])
    return gaps / sides, sides


@dataclass(frozen=True)
class Density:
    """Regression on the other columns, with a two-piece Student's t for its residuals."""

    marginal: Marginal
    rounding: Rounding
    tail: TailPrior
    predictors: Indexes  # A line for each rank.
    regression: Regression
    spike_chance: Regression
    has_spike: Mask
    sides: Sides  # With the usual predictors.
    sides_alone: Sides
    usual_deviation: Floats
    least_deviation: Floats

    @classmethod
    def fit(cls, design: Design, marginal: Marginal, scores: Floats, trust: Floats) -> "Density":
        """`trust` is the probability that each value is real."""
        columns, count = design.columns, len(design.columns)
        covariates = Covariates(design, np.where(trust < 0.5, np.nan, scores))
        is_informed = (design.by_column.sizes >= FEW_VALUES) & (marginal.borrowed.sizes == 0)
        predictors = covariates.choose_predictors(np.flatnonzero(is_informed))
        sizes, cells = (predictors != NO_PREDICTOR).sum(axis=0), np.flatnonzero(trust > SELDOM)
        values, trust, rows = design.by_column[cells], trust[cells], design.row[cells]
        X = covariates.select(predictors, values.column, rows)
        is_child = Ragged(values.column, design.ages[rows] < ADULT_YEARS, count)
        tail = TailPrior.fit(columns, marginal.median, is_child)
        is_spike = marginal.is_spike(values.column, values.values)
        has_spike = values.sum(is_spike) > 0
        own, spikes = has_spike[values.column], Ragged(values.column, is_spike * 1.0, count)
        spike_chance = Regression.fit(
            sizes * has_spike, X.compress(own, axis=1), spikes[own], trust[own]
        )
        if is_spike.any():
            X, values, trust = X.compress(~is_spike, axis=1), values[~is_spike], trust[~is_spike]
        X, values, trust, written = _with_stand_ins(design, marginal, X, values, trust)
        rounding = Rounding.fit(*written, marginal.spread, steps_of(columns))
        column, each = values.column, np.arange(count)
        y = Ragged(column, in_blocks(marginal.scale.forward, column, values.values), count)
        regression = Regression.fit(sizes, X, y, trust)
        means, deviations = in_blocks(lambda *part: np.array(regression.predict(*part)), column, X)
        sides = _fit_sides(Ragged(column, (y.values - means) / deviations, count), trust)
        alone = y.values - regression.means[column]
        alone /= regression.deviations[regression.starts][column]
        sides_alone = _fit_sides(Ragged(column, alone, count), trust)
        step = rounding.usual_width * marginal.scale.slope(each, marginal.median)
        # Even an exact formula is fed with rounded numbers, and a few values may agree by chance.
        least = np.maximum(np.maximum(step / 3, 2 / (y.sum(trust) + 2)), _LEAST_DEVIATION)
        usual = Ragged(column, deviations, count).sorted().quantile(0.5)
        means_and_spikes = predictors, regression, spike_chance, has_spike
        return cls(marginal, rounding, tail, *means_and_spikes, sides, sides_alone, usual, least)

    @cached_property
    def in_row(self) -> Indexes:
        """For each predictor, the column of the same row from which it comes; or -1."""
        return sources(self.predictors, self.predictors.shape[1], SCORE, CURVATURE)

    @cached_property
    def in_history(self) -> Indexes:
        """For each predictor, the column whose other visits it holds; or -1."""
        return sources(self.predictors, self.predictors.shape[1], NEAREST_VISITS, OTHER_VISITS)

    def forecast(self, design: Design, scores: Floats, cells: Indexes) -> Floats:
        """What is expected of these cells, from the `scores` that are not NaN."""
        covariates = Covariates(design, scores)

        def forecast(column: Indexes, row: Indexes) -> Floats:
            X = covariates.select(self.predictors, column, row)
            return self._forecast(column, X, design.ages[row] < ADULT_YEARS)

        return in_blocks(forecast, design.column[cells], design.row[cells])

    def _forecast(self, column: Indexes, X: Floats, is_child: Mask) -> Floats:
        regression, forecast = self.regression, np.zeros((len(FORECAST_LINES), len(column)))
        means, deviations = regression.predict(column, X)
        # The residuals of a near-exact relation say nothing about rows that lack one of its terms.
        is_informed = deviations < 1.5 * self.usual_deviation[column]
        shapes = np.hstack([self.sides_alone.shape, self.sides.shape])
        forecast[:SPIKE] = shapes.take(column + is_informed * len(self.has_spike), 1) * deviations
        forecast[CENTRE] += means
        extrapolation = np.maximum(np.abs(means) - 2, 0) / 10
        least = self.least_deviation[column] ** 2 + extrapolation**2
        forecast[BELOW:SPIKE] = np.sqrt(forecast[BELOW:SPIKE] ** 2 + least)
        if len(at := np.flatnonzero(self.has_spike[column])):
            chance = self.spike_chance.predict(column[at], X.take(at, axis=1))[0]
            least = SELDOM * self.spike_chance.means[column[at]]
            forecast[SPIKE, at] = np.clip(chance, least, 1 - SELDOM)
        narrowing = deviations / regression.deviations[regression.starts][column]
        forecast[RARE] = self.tail.chance(column, is_child, narrowing)
        return forecast

    @cached_property
    def alone(self) -> Floats:
        """For each column, the forecast in a row about which nothing else is known."""
        each, nothing = np.arange(len(self.has_spike)), np.full(self.predictors.shape, np.nan)
        return self._forecast(each, nothing, np.zeros(len(each), bool))

    def place(self, column: Indexes, values: Floats) -> Floats:
        scale, widths = self.marginal.scale, self.rounding.width(column, values)
        on_axis = scale.slope(column, values) * widths * ~self.marginal.is_spike(column, values)
        rare = self.tail.density(column, values) * widths
        return np.array([scale.forward(column, values), on_axis, rare])

    def common(self, column: Indexes, placed: Floats, forecast: Floats) -> Floats:
        """The probability of each number for a patient like those in the file."""
        residuals, sides = standardise(placed[Z_SCORE], forecast)
        student = self.sides.students.take(
            column + (residuals * sides >= -_TIE) * len(self.has_spike)
        )
        heights = _HEIGHT[student] * np.exp(_log_student(residuals**2, _FREEDOM[student]))
        masses = np.minimum(heights * placed[WIDTH] / sides, 1)
        return np.where(placed[WIDTH] == 0, forecast[SPIKE], masses * (1 - forecast[SPIKE]))

    def probability(self, column: Indexes, placed: Floats, forecast: Floats) -> Floats:
        return self.common(column, placed, forecast) + forecast[RARE] * placed[TAIL_MASS]

    @cached_property
    def _peaks(self) -> Floats:
        slopes = self.marginal.scale.slope(np.arange(len(self.has_spike)), self.marginal.median)
        return _HEIGHT[self.sides.students].sum(axis=0) * self.rounding.usual_width * slopes

    def peak(self, column: Indexes, forecast: Floats) -> Floats:
        """About the probability of the likeliest number for each cell."""
        body = np.minimum(self._peaks[column] / (forecast[BELOW] + forecast[ABOVE]), 1)
        return body * (1 - forecast[SPIKE])

    def expected_range(self, column: Indexes, forecast: Floats) -> tuple[Floats, Floats]:
        """The 95% prediction interval."""
        reach = _REACH[self.sides.students[:, column]] * forecast[BELOW:SPIKE] * [[-1], [1]]
        low, high = self.marginal.scale.backward(column, forecast[CENTRE] + reach)
        spikes = np.where(forecast[SPIKE] > SELDOM, self.marginal.spikes[:, column], np.nan)
        return np.fmin.reduce([low, *spikes]), np.fmax.reduce([high, *spikes])


def _with_stand_ins(
    design: Design, marginal: Marginal, X: Floats, values: Ragged, trust: Floats
) -> tuple[Floats, Ragged, Floats, tuple[Ragged, Floats]]:
    """Add values to the columns that have too few. The last pair tells of their rounding."""
    is_empty = values.sizes == 0
    if not (is_empty.any() or len(marginal.borrowed.values)):
        return X, values, trust, (values, trust)
    ordinary = marginal.ordinary.T
    lists = zip(marginal.borrowed, ordinary, is_empty, strict=True)
    lent = Ragged.of([usual if empty and not len(own) else own for own, usual, empty in lists])
    strength, at = (1 - values.sum(trust) / FEW_VALUES) / 2, values.bounds[lent.column + 1]
    is_written = np.insert(np.ones(len(trust), bool), at, is_empty[lent.column])
    column = np.insert(values.column, at, lent.column)
    decimals = np.array([each.decimals for each in design.columns])[lent.column]
    written = np.insert(values.values, at, rounded(lent.values, decimals))
    joined = Ragged(column, np.insert(values.values, at, lent.values), values.count)
    X, trust = np.insert(X, at, np.nan, axis=1), np.insert(trust, at, strength[lent.column])
    return X, joined, trust, (Ragged(column, written, values.count)[is_written], trust[is_written])


def _log_student(squares: Floats, freedom: Floats) -> Floats:
    """The logarithm of the density, as a share of its height at 0."""
    return -(freedom + 1) / 2 * np.log1p(squares / freedom)


def _fit_sides(residuals: Ragged, weights: Floats) -> Sides:
    """Each side's t by maximum likelihood."""
    median, best = residuals.sorted().quantile(0.5), np.empty((2, residuals.count), np.intp)
    widths = (_FREEDOM[:, None] * _SCALES**2).reshape(-1, 1)
    powers = -(_FREEDOM.repeat(len(_SCALES)) + 1) / 2
    heights = np.log(_HEIGHT[:, None] / _SCALES).ravel()
    prior = 2 * (heights + powers * np.log1p(_PRIOR_RESIDUALS**2 / widths).T).sum(axis=0)
    for at, own in enumerate(residuals.slices):
        gaps, trust = residuals.values[own] - median[at], weights[own]
        if len(gaps) >= _MOST_RESIDUALS:
            some = np.argsort(gaps)[:: len(gaps) // _MOST_RESIDUALS + 1]
            gaps, trust = gaps[some], trust[some]
        trust = np.array([gaps <= 0, gaps >= 0]) * trust
        logs = np.multiply.outer(1 / widths[:, 0], gaps**2)
        likelihoods = powers * (trust @ np.log(np.add(logs, 1, out=logs), out=logs).T) + prior
        best[:, at] = (likelihoods + trust.sum(axis=1, keepdims=True) * heights).argmax(axis=1)
    students, scales = np.divmod(best, len(_SCALES))
    return Sides(np.vstack([median, _SCALES[scales]]), students)
