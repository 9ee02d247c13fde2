"""Linear prediction of each column from a few covariates, whichever of them a row has."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from app.engine.arrays import Floats, Indexes
from app.engine.detect.cells.sparse import Ragged, blocks

MAX_PREDICTORS = 8  # There is one regression for each subset, so the cost is 2 to this power.
LEAST_VARIANCE = 1e-4
_ROWS_PER_PREDICTOR = 8
_RIDGE = 0.05


@dataclass(frozen=True)
class Regression:
    """Pattern submodels: each subset of the predictors is fitted on all the rows that have it.

    Nothing is imputed, so an exact relation stays exact however many cells are blank.
    """

    starts: Indexes  # Where each column's patterns begin. The first has no predictor.
    coefficients: Floats  # A line for each pattern: the slopes, then the intercept.
    deviations: Floats  # The residual standard deviation of each pattern.

    @classmethod
    def fit(cls, sizes: Indexes, X: Floats, y: Ragged, weights: Floats) -> "Regression":
        """`sizes` has the number of each column's predictors, which are the first lines of `X`."""
        ends = (1 << sizes).cumsum()
        starts, patterns = ends - (1 << sizes), _patterns(X)
        coefficients, deviations = np.zeros((ends[-1], len(X) + 1)), np.empty(ends[-1])
        for size in np.unique(sizes).tolist():
            columns = np.flatnonzero(sizes == size)
            for chosen in (columns[block] for block in blocks(len(columns), 4 << size)):
                grams = [
                    _gram_matrices(X[:size, own], patterns[own], y.values[own], weights[own])
                    for own in (y.slices[at] for at in chosen)
                ]
                at = starts[chosen, None] + np.arange(1 << size)
                solved, deviations[at] = _solve(np.array(grams))
                coefficients[at, :size], coefficients[at, -1] = solved[..., :-1], solved[..., -1]
        return cls(starts, coefficients, deviations)

    @property
    def means(self) -> Floats:
        """For each column, the prediction in a row that has no predictor."""
        return self.coefficients[self.starts, -1]

    @property
    def slopes_alone(self) -> Floats:
        """For each predictor that a column has, its coefficient in a row that has no other."""
        bits, last = np.arange(self.coefficients.shape[1] - 1)[:, None], len(self.deviations) - 1
        return self.coefficients[np.minimum(self.starts + (1 << bits), last), bits]

    def predict(self, column: Indexes, X: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation for each cell."""
        at = self.starts[column] + _patterns(X)
        *slopes, mean = self.coefficients.take(at, axis=0).T
        for slope, line in zip(slopes, X, strict=True):
            mean = mean + slope * _or_zero(line)
        return mean, self.deviations[at]


def _patterns(X: Floats) -> NDArray[np.uint8]:
    """Which predictors each row has, one bit for each."""
    codes = np.zeros(X.shape[1], np.uint8)
    for bit, line in enumerate(X):
        codes += (~np.isnan(line)).view(np.uint8) * np.uint8(1 << bit)
    return codes


def _or_zero(values: Floats) -> Floats:
    """0 in place of NaN. It has no branch to mispredict, as `np.where` has."""
    return np.fmax(values, 0) + np.fmin(values, 0)


@cache
def _subsets(size: int) -> tuple[Floats, list[tuple[Indexes, Indexes]]]:
    """Whether each pattern holds each subset; and by their length, subsets with their terms."""
    subsets = np.arange(1 << size)
    used = (subsets[:, None] | 1 << size) >> np.arange(size + 1) & 1
    groups = (np.flatnonzero(used.sum(axis=1) == terms + 1) for terms in range(size + 1))
    holds = subsets[:, None] & subsets == subsets
    return holds * 1.0, [(own, np.nonzero(used[own])[1].reshape(len(own), -1)) for own in groups]


def _gram_matrices(X: Floats, patterns: NDArray[np.uint8], y: Floats, weights: Floats) -> Floats:
    """For each subset, the products of (predictors, 1, target) over the rows that have it."""
    size, counts = len(X), np.bincount(patterns)
    design = np.ones((size + 2, len(y)))
    design[:size], design[-1] = _or_zero(X), y
    design = (design * np.sqrt(weights)).T[patterns.argsort(kind="stable")]
    present = counts.nonzero()[0]
    grams, start = np.empty((len(present), size + 2, size + 2)), 0
    for gram, stop in zip(grams, counts[present].cumsum().tolist(), strict=True):
        block, start = design[start:stop], stop
        block.T.dot(block, out=gram)
    summed = _subsets(size)[0][present].T @ grams.reshape(-1, (size + 2) ** 2)
    return summed.reshape(-1, size + 2, size + 2)


def _solve(grams: Floats) -> tuple[Floats, Floats]:
    """The coefficients and the deviation of every column and pattern."""
    size = grams.shape[-1] - 2
    subsets, ridge = np.arange(1 << size), np.append(np.full(size, _RIDGE), LEAST_VARIANCE)
    solved = np.zeros((len(grams), len(subsets), size + 1))
    for own, used in _subsets(size)[1]:
        left = grams[:, own[:, None, None], used[:, :, None], used[:, None, :]]
        left += ridge[used, None] * np.eye(used.shape[1])
        right = grams[:, own[:, None], used, -1:]
        solved[:, own[:, None], used] = np.linalg.solve(left, right)[..., 0]
    rows, terms = np.maximum(grams[..., size, size], 1), np.bitwise_count(subsets) + 1.0
    squares = grams[..., -1, -1] - np.einsum("csp,csp->cs", solved, grams[..., :-1, -1])
    variances = (
        np.maximum(squares, LEAST_VARIANCE) / np.maximum(rows - terms, 1) * (1 + terms / rows)
    )
    # A row uses the best subset of what it has, judged with caution where rows are few.
    cost = variances * (1 + terms / rows + 2 / np.sqrt(rows))
    cost[(rows < _ROWS_PER_PREDICTOR * (terms + 1)) & (subsets > 0)] = np.inf
    best = np.arange(cost.size).reshape(cost.shape)
    for bit in range(size):
        without = best[:, subsets & ~(1 << bit)]
        best = np.where(cost.take(without) <= cost.take(best), without, best)
    return solved.reshape(-1, size + 1)[best], np.sqrt(variances.take(best))
