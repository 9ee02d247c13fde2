"""What a cell may be predicted from, and the choice of each column's predictors."""

from functools import cached_property

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.detect.cells.design import Design, Visits
from app.engine.detect.cells.regression import LEAST_VARIANCE, MAX_PREDICTORS
from app.engine.detect.cells.sparse import (
    Entries,
    Products,
    Ragged,
    blocks,
    expand,
    in_blocks,
)

NO_PREDICTOR = -1
# Covariates are numbered in blocks, each with one for every column. The categories' follow.
SCORE, CURVATURE, NEAREST_VISITS, OTHER_VISITS, CATEGORY = range(5)
_FARTHEST_SCORE = 8.0  # Beyond it, a farther value says nothing more about its row.
# Rare tests in long records have a history in nearly every row. Beyond this many, predictors are
# chosen on the history of the rows in which a test was made.
_MOST_HISTORY = 2_000_000
_STAND_INS = 2  # Of the predictors, for rows in which the best ones are blank or wrong.


def sources(predictors: Indexes, count: int, *kinds: int) -> Indexes:
    """The column, of `count`, from which each predictor of these kinds comes; or -1."""
    return np.where(np.isin(predictors // count, kinds), predictors % count, -1)


class Covariates:
    """Each column's z-score and its curvature, the other visits' z-scores, and the categories.

    `scores` has NaN for a cell that is not to be read.
    """

    def __init__(self, design: Design, scores: Floats):
        self._design, self._count = design, len(design.columns)
        self._scores = np.append(scores, np.nan)  # The last is what a blank's -1 takes.
        self._scores.clip(-_FARTHEST_SCORE, _FARTHEST_SCORE, out=self._scores)

    @cached_property
    def _visits(self) -> Visits:
        return Visits(self._design, self._scores[:-1])

    def select(self, predictors: Indexes, column: Indexes, row: Indexes) -> Floats:
        """A line for each rank of predictor, with NaN where a cell's row lacks it."""
        X, design = np.full((len(predictors), len(row)), np.nan), self._design
        for at in blocks(len(row)) if len(row) else ():
            first, rows = column[at][0], row[at]
            own, present = column[at] - first, predictors[:, first : column[at][-1] + 1]
            own = own[:1] if present.shape[1] == 1 else own  # It broadcasts.
            kinds = np.minimum(present // self._count, CATEGORY)
            for line, ids, kind in zip(X[:, at], present, kinds, strict=True):
                if (is_in_row := (kind == SCORE) | (kind == CURVATURE)).any():
                    source = np.where(is_in_row, ids % self._count, -1)[own]
                    self._scores.take(design.index.find(source, rows), out=line, mode="wrap")
                for each in set(kind[kind > SCORE].tolist()):
                    is_all = (kind == each).all()
                    cells = slice(None) if is_all else np.flatnonzero((kind == each)[own])
                    source = ids[own[cells]] - each * self._count
                    if each == CURVATURE:
                        line[cells] = _curvature(line[cells])
                    elif each == CATEGORY:
                        line[cells] = design.indicators[source, rows[cells]]
                    else:
                        line[cells] = _median(self._visits.around(source, rows[cells]), each)
        return X

    def choose_predictors(self, targets: Indexes) -> Indexes:
        """A line for each rank, best first. Columns that are no targets get none."""
        design, count = self._design, self._count
        cells = np.flatnonzero(~np.isnan(self._scores))
        scores = Entries(design.column[cells], design.row[cells], self._scores[cells])
        level, row = np.nonzero(~np.isnan(design.indicators))
        parts = [scores, scores._replace(values=_curvature(scores.values)), *self._histories(cells)]
        lines = np.arange(len(parts) * count + len(design.indicators))
        lines[len(parts) * count :] += (CATEGORY - len(parts)) * count
        sizes = [*(count for _ in parts), len(design.indicators)]
        parts.append(Entries(level, row, design.indicators[level, row]))
        # Absent entries count as the mean, so that a seldom present covariate counts for little.
        standardised, variances = zip(*map(_standardised, parts, sizes), strict=True)
        correlations = Products(standardised, sizes, design.row_count)
        counts, variance = np.bincount(scores.line, minlength=count), np.concatenate(variances)
        predictors = np.full((MAX_PREDICTORS, self._count), NO_PREDICTOR)
        for target in targets.tolist():
            chance = 2 * (2 + np.log(len(lines) - 1)) / max(counts[target], 1)
            own = [target, target + CURVATURE * self._count]
            chosen = _select_forward(correlations, variance, own, chance)
            predictors[: len(chosen), target] = lines[chosen]
        return predictors[: max((predictors != NO_PREDICTOR).any(axis=1).sum(), 1)]

    def _histories(self, cells: Indexes) -> list[Entries]:
        """The two blocks of other visits, from these cells."""
        design = self._design
        if design.patients is None:
            return []
        series = design.first_of_series(cells)
        starts, stops = design.spans[:, design.row[series]]
        column, row = design.column[cells], design.row[cells]
        if (stops - starts).sum() <= max(_MOST_HISTORY, 2 * len(cells)):
            which, row = expand(starts, stops)
            column = design.column[series][which]

        def medians(column: Indexes, row: Indexes) -> Floats:
            visits = self._visits.around(column, row)
            return np.array([_median(visits, kind) for kind in (NEAREST_VISITS, OTHER_VISITS)])

        found = in_blocks(medians, column, row)
        known = np.flatnonzero(~np.isnan(found[0]))
        return [Entries(column[known], row[known], line[known]) for line in found]


def _select_forward(
    correlations: Products, variance: Floats, own: list[int], chance: float
) -> list[int]:
    """Forward selection, then the covariates that are best alone. Chance links are left out."""
    link, variance, left = correlations[own[0]].copy(), variance.copy(), variance[own[0]]
    alone = link**2
    alone[own], variance[own] = 0, 0
    directions = np.empty((MAX_PREDICTORS, len(link)))
    chosen: list[int] = []
    for step in range(MAX_PREDICTORS - _STAND_INS):
        variance[variance <= LEAST_VARIANCE] = np.inf
        gains = link * link / variance
        best = int(gains.argmax())
        if gains[best] <= chance * max(left, LEAST_VARIANCE):
            break
        direction = correlations[best] - directions[:step, best] @ directions[:step]
        direction = np.divide(direction, np.sqrt(variance[best]), out=directions[step])
        link -= direction[own[0]] * direction
        variance -= direction * direction
        left -= direction[own[0]] ** 2
        chosen.append(best)
    alone[chosen] = 0
    while len(chosen) < MAX_PREDICTORS and alone[best := int(alone.argmax())] > chance:
        chosen.append(best)
        alone[best] = 0
    return chosen


def _standardised(entries: Entries, count: int) -> tuple[Entries, Floats]:
    """Each line centred and scaled to a length of 1, or 0 if it is constant; and its square."""
    lines = Ragged(entries.line, entries.values, count)
    centred = lines.values - (lines.sum(lines.values) / np.maximum(lines.sizes, 1))[lines.column]
    norms = np.sqrt(lines.sum(centred**2))
    centred /= (norms + LEAST_VARIANCE)[lines.column]
    return entries._replace(values=centred), (norms / (norms + LEAST_VARIANCE)) ** 2


def _curvature(scores: Floats) -> Floats:
    return np.sqrt(1 + scores**2)


def _median(visits: Floats, kind: int) -> Floats:
    """Of the nearest two visits, which follow a trend; or of four, which ignores a slip."""
    if kind == NEAREST_VISITS:
        return (np.fmin(*visits[:2]) + np.fmax(*visits[:2])) / 2
    count, ends = (~np.isnan(visits)).sum(axis=0), np.fmin.reduce(visits) + np.fmax.reduce(visits)
    inner = (np.nansum(visits, axis=0) - ends) / np.maximum(count - 2, 1)
    return np.where(count > 2, inner, ends / 2)
