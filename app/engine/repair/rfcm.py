"""Random forest with class mean (RFCM), in a form that keeps the outcome out of the estimates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular

from app.engine.arrays import Indexes
from app.engine.repair.coding import Matrix, column_means, place_among
from app.engine.repair.forest import Forest
from app.engine.repair.imputer import TableImputer
from app.engine.repair.trend import Trend
from app.engine.repair.trials import Filler

MOST_PREDICTORS = 24
MOST_CLASSES = 10  # An outcome with more values is cut at its quartiles.
SMALLEST_VARIANCE = 0.01  # Keeps an interval open where a forest's leaves happen to be exact.


class RFCMImputer(TableImputer):
    """Random forest with class mean.

    Blanks start at the mean of their outcome class. The columns are taken in order of their
    correlation with the outcome; for each, a forest learns from the rows that have it, and replaces
    its blanks. The forest corrects a linear trend, which makes it far more accurate at its size.

    As published, the class means stay in the rows that are estimated, and so write the outcome into
    them. Here they only train the forests: every estimate starts from the plain means, and
    `fit_transform(X, y)` equals `fit(X, y).transform(X)`. Without `y` this is RFM.

    The fitted forests take up to 0.6 MB a numeric column.

    Parameters
    ----------
    columns : the names or positions of the columns to fill; by default all.
    categorical : the names or positions of columns whose numbers are codes.
    max_samples : how many rows to learn from.
    random_state : the seed. It is fixed by default, so that a repair can be repeated.

    Attributes
    ----------
    accuracy_ : for each column's name or position, its error on cells that were hidden from it.
    """

    def _learn(self, matrix: Matrix, targets: list[slice], outcome: Any, seed: int) -> Filler:
        return Chain.learn(matrix, targets, _classes(outcome, len(matrix)), seed)


class RFMImputer(TableImputer):
    """Random forest with mean: RFCM that never sees the outcome."""

    def _learn(self, matrix: Matrix, targets: list[slice], outcome: Any, seed: int) -> Filler:
        return Chain.learn(matrix, targets, _classes(None, len(matrix)), seed)


@dataclass(frozen=True, eq=False)
class Link:
    """The model of one column. `matrix` holds the blanks, and `working` has them filled so far."""

    block: slice
    predictors: NDArray[np.intp]
    trend: Trend
    forest: Forest

    @classmethod
    def learn(
        cls,
        block: slice,
        predictors: NDArray[np.intp],
        trend: Trend,
        matrix: Matrix,
        working: Matrix,
        seed: int,
    ) -> "Link":
        rows = np.flatnonzero(~np.isnan(matrix[:, block.start]))
        expected, deviation = trend.predict_last(matrix[np.ix_(rows, predictors)])
        residuals = matrix[rows, block] - expected
        scaled = residuals[:, 0] / deviation
        forest = Forest.grow(
            np.column_stack([working[np.ix_(rows, predictors)], expected, deviation]),
            np.column_stack([residuals, scaled, scaled**2]),
            guiding=residuals.shape[1],
            seed=seed,
        )
        return cls(block, predictors, trend, forest)

    def fill(self, matrix: Matrix, working: Matrix, spread: Matrix) -> None:
        rows = np.flatnonzero(np.isnan(matrix[:, self.block.start]))
        if len(rows):
            cells = np.ix_(rows, self.predictors)
            known = matrix[cells]
            expected, deviation = self.trend.predict_last(known)
            leaves = self.forest.predict(np.column_stack([working[cells], expected, deviation]))
            # The forest takes filled-in cells for real, so it counts less the more there are.
            trust = (~np.isnan(known)).sum(axis=1, keepdims=True) / max(known.shape[1], 1)
            working[rows, self.block] = expected + trust * leaves[:, :-2]
            left = (leaves[:, -1] - leaves[:, -2] ** 2).clip(min=SMALLEST_VARIANCE)
            # The forest explains part of a complete row's variance, and none of what blanks add.
            _, complete = self.trend.predict_last(np.zeros((1, known.shape[1])))
            variance = (deviation**2 - complete**2).clip(min=0) + complete**2 * left
            spread[rows, self.block.start] = np.sqrt(variance)


@dataclass(frozen=True, eq=False)
class Chain:
    means: Matrix
    links: list[Link]

    @classmethod
    def learn(
        cls, matrix: Matrix, targets: list[slice], classes: NDArray[np.intp], seed: int
    ) -> "Chain":
        blank, means = np.isnan(matrix), column_means(matrix)
        targets = [block for block in targets if not blank[:, block.start].all()]
        if not targets:
            return cls(means, [])
        centred = matrix - means
        centred[blank] = 0.0
        predictors = _choose_predictors(centred, targets)
        members = [np.r_[chosen, block] for chosen, block in zip(predictors, targets, strict=True)]
        used = np.unique(np.concatenate(members))
        matrix, blank, centred = (it.take(used, axis=1) for it in (matrix, blank, centred))

        offsets = _class_offsets(centred, blank, classes)
        working = np.where(blank, means[used] + offsets, matrix)
        # The correlation ratio, which for two classes is the absolute correlation.
        relevance = offsets.std(axis=0) / (centred.std(axis=0) + 1e-12)
        order = sorted(
            zip(targets, predictors, strict=True),
            key=lambda pair: -relevance[place_among(used, pair[0])].max(),
        )
        # One trend serves all, unless rows have so many blanks that each column's own is cheaper.
        shared = Trend.learn(matrix) if Trend.is_affordable(matrix) else None
        links, spread = [], np.empty_like(matrix)
        for target, chosen in order:
            block, others = place_among(used, target), np.searchsorted(used, chosen)
            columns = np.r_[others, block]
            if shared:
                own_trend = shared.among(columns)
            else:
                recorded = np.flatnonzero(~blank[:, block.start])
                own_trend = Trend.learn(matrix[np.ix_(recorded, columns)], len(targets))
            link = Link.learn(block, others, own_trend, matrix, working, seed + target.start)
            links.append(replace(link, block=target, predictors=chosen))
            if len(links) < len(order):
                link.fill(matrix, working, spread)
        return cls(means, links)

    def reads(self) -> Indexes:
        return np.concatenate([np.empty(0, np.intp), *(link.predictors for link in self.links)])

    def among(self, kept: Indexes) -> "Chain":
        links = [
            replace(
                link,
                block=place_among(kept, link.block),
                predictors=np.searchsorted(kept, link.predictors),
            )
            for link in self.links
        ]
        return Chain(self.means[kept], links)

    def fill(self, matrix: Matrix) -> tuple[Matrix, Matrix]:
        working, spread = np.where(np.isnan(matrix), self.means, matrix), np.ones_like(matrix)
        for link in self.links:
            link.fill(matrix, working, spread)
        return working, spread


def _classes(outcome: Any, count: int) -> NDArray[np.intp]:
    """Each row's class, from 0; -1 where it has none."""
    if outcome is None:
        return np.full(count, -1)
    classes, distinct = pd.factorize(outcome)
    if len(distinct) > MOST_CLASSES and outcome.dtype.kind in "iuf":
        quartile = np.searchsorted(np.nanquantile(outcome, [0.25, 0.5, 0.75]), outcome)
        return np.where(classes < 0, -1, quartile)
    return np.where(classes < 2 * MOST_CLASSES, classes, -1)


def _class_offsets(centred: Matrix, blank: NDArray[np.bool_], classes: NDArray[np.intp]) -> Matrix:
    """For each cell, how far its class's mean lies from its column's."""
    offsets = np.zeros((classes.max() + 2, centred.shape[1]))  # The last row serves class -1.
    for label in range(len(offsets) - 1):
        members = classes == label
        offsets[label] = centred[members].sum(axis=0) / (~blank[members]).sum(axis=0).clip(min=1)
    return offsets[classes]


def _choose_predictors(centred: Matrix, targets: list[slice]) -> list[NDArray[np.intp]]:
    """For each target the columns that tell most about it, alone or given all the others.

    Height says little about BMI alone, and nearly everything once weight is known.
    """
    columns = np.r_[tuple(targets)]
    strength = np.maximum(*_correlations(centred, columns))
    chosen, start = [], 0
    for block in targets:
        others, stop = np.delete(np.arange(centred.shape[1]), block), start + len(np.r_[block])
        ranks = np.argsort(-strength[start:stop].max(axis=0)[others], kind="stable")
        chosen.append(np.sort(others[ranks[:MOST_PREDICTORS]]))
        start = stop
    return chosen


def _correlations(X: Matrix, columns: Indexes) -> Iterator[Matrix]:
    """Those of `columns` with every column: plain from C = X'X + I, and partial from inv(C)."""
    count, width = X.shape
    if width <= count:
        covariance = X.T @ X + np.eye(width)
        parts = [(it[columns], it.diagonal()) for it in (covariance, np.linalg.inv(covariance))]
    else:
        # Woodbury's identity, inv(C) = I - X' inv(XX' + I) X, factors the shorter side.
        factor = cholesky(X @ X.T + np.eye(count), lower=True, check_finite=False)
        W = solve_triangular(factor, X, lower=True, check_finite=False)
        parts = [
            (it[:, columns].T @ it, 1 + sign * np.einsum("ij,ij->j", it, it))
            for it, sign in ((X, 1), (W, -1))
        ]
    for products, diagonal in parts:
        scale = np.sqrt(diagonal)
        yield np.abs(products) / np.outer(scale[columns], scale)
