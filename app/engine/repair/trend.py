"""The straight-line part of an estimate: a Gaussian's mean, given whichever cells a row has.

Trees follow a slope only in steps, and cannot tell a filled-in mean from a measurement. The trend
does both, and leaves the forest the curves and the interactions.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from app.engine.arrays import Indexes
from app.engine.repair.coding import Matrix, column_means
from app.engine.repair.compiling import compiled

EM_ROUNDS = 12
EM_BUDGET = 5e7  # Multiplications a round. It bounds the rows used of a wide and gappy table.
FEWEST_EM_ROWS = 500


@dataclass(frozen=True, eq=False)
class Trend:
    mean: Matrix
    covariance: Matrix

    @classmethod
    def learn(cls, matrix: Matrix, sharers: int = 1) -> "Trend":
        """Expectation-maximisation, with a ridge worth one row of unrelated values.

        `sharers` is the number of trends that share the budget.
        """
        width, blanks = matrix.shape[1], np.isnan(matrix).sum(axis=1)
        rows = max(FEWEST_EM_ROWS, EM_BUDGET / sharers / _row_cost(matrix))
        matrix = matrix[:: max(1, int(len(matrix) / rows))]
        mean, covariance = column_means(matrix), np.eye(width)
        for _ in range(EM_ROUNDS if blanks.any() else 1):
            filled, _, unexplained = _condition(matrix - mean, covariance, 0)
            shift = filled.mean(axis=0)
            filled -= shift
            mean = mean + shift
            covariance = (filled.T @ filled + unexplained + np.eye(width)) / (len(matrix) + 1)
        return cls(mean, covariance)

    @staticmethod
    def is_affordable(matrix: Matrix) -> bool:
        return _row_cost(matrix) * FEWEST_EM_ROWS <= 2 * EM_BUDGET

    def among(self, columns: NDArray[np.intp]) -> "Trend":
        return Trend(self.mean[columns], self.covariance[np.ix_(columns, columns)])

    def predict_last(self, others: Matrix) -> tuple[Matrix, Matrix]:
        """The columns that follow `others`, and the standard deviation of the first of them."""
        given = others.shape[1]
        centred = np.full((len(others), len(self.mean)), np.nan)
        centred[:, :given] = others - self.mean[:given]
        filled, variances, _ = _condition(centred, self.covariance, given)
        return filled[:, given:] + self.mean[given:], np.sqrt(variances)


def _row_cost(matrix: Matrix) -> float:
    blanks = np.isnan(matrix).sum(axis=1)
    return float(np.mean(blanks**3.0 + blanks * matrix.shape[1]) + 1)


def _condition(centred: Matrix, covariance: Matrix, of: int) -> tuple[Matrix, Matrix, Matrix]:
    """The rows with each blank at its mean; one column's variances; the blanks' summed covariance.

    A row costs the cube of its blanks or of its recorded cells, whichever are fewer.
    """
    filled, covariance = np.array(centred, order="C"), np.ascontiguousarray(covariance)
    variances, unexplained = np.zeros(len(filled)), np.zeros_like(covariance)
    blanks = np.isnan(filled).sum(axis=1)
    is_sparse = 2 * blanks > len(covariance)
    if len(rows := np.flatnonzero(is_sparse)):
        _by_covariance(filled, rows, covariance, of, variances, unexplained)
        unexplained = len(rows) * covariance - covariance @ unexplained @ covariance
    if len(rows := np.flatnonzero(~is_sparse & (blanks > 0))):
        _by_precision(filled, rows, _precision(covariance), of, variances, unexplained)
    return filled, variances, unexplained


def _precision(covariance: Matrix) -> Matrix:
    """Cholesky's factor gives the inverse for three eighths of the work of `np.linalg.inv`."""
    lower, _ = lapack.dpotri(lapack.dpotrf(covariance.T, lower=True)[0], lower=True, overwrite_c=1)
    precision: Matrix = np.add(lower, lower.T, order="C")
    np.fill_diagonal(precision, lower.diagonal())
    return precision


@compiled(nogil=True)
def _by_precision(
    rows: Matrix, chosen: Indexes, precision: Matrix, of: int, variances: Matrix, summed: Matrix
) -> None:
    """With b for the blanks, their covariance is inv(P[b, b]), which is added to `summed`."""
    width = len(precision)
    blanks, pull, inverse = np.empty(width, np.int64), np.empty(width), np.empty((width, width))
    for row in chosen:
        count = 0
        for column in range(width):
            if np.isnan(rows[row, column]):
                rows[row, column], blanks[count] = 0.0, column
                count += 1
        for i in range(count):
            total = 0.0
            for column in range(width):
                total += precision[blanks[i], column] * rows[row, column]
            pull[i] = total
            for j in range(count):
                inverse[i, j] = precision[blanks[i], blanks[j]]
        _invert(inverse, count)
        for i in range(count):
            if blanks[i] == of:
                variances[row] = inverse[i, i]
            for j in range(count):
                rows[row, blanks[i]] -= inverse[i, j] * pull[j]
                summed[blanks[i], blanks[j]] += inverse[i, j]


@compiled(nogil=True)
def _by_covariance(
    rows: Matrix, chosen: Indexes, covariance: Matrix, of: int, variances: Matrix, summed: Matrix
) -> None:
    """With k for the known, the blanks' covariance is C - C[:, k] inv(C[k, k]) C[k, :].

    Only inv(C[k, k]) is added to `summed`: the products with C can wait for the sum.
    """
    width = len(covariance)
    known, means, inverse = np.empty(width, np.int64), np.empty(width), np.empty((width, width))
    for row in chosen:
        count = 0
        for column in range(width):
            if not np.isnan(rows[row, column]):
                known[count] = column
                count += 1
        for i in range(count):
            for j in range(count):
                inverse[i, j] = covariance[known[i], known[j]]
        _invert(inverse, count)
        means[:], variance = 0.0, covariance[of, of]
        for i in range(count):
            weight = slope = 0.0
            for j in range(count):
                weight += inverse[i, j] * rows[row, known[j]]
                slope += inverse[i, j] * covariance[of, known[j]]
                summed[known[i], known[j]] += inverse[i, j]
            variance -= slope * covariance[of, known[i]]
            for column in range(width):
                means[column] += weight * covariance[known[i], column]
        variances[row] = variance
        for column in range(width):
            if np.isnan(rows[row, column]):
                rows[row, column] = means[column]


@compiled()
def _invert(matrix: Matrix, size: int) -> None:
    """Gauss-Jordan in place, for a positive definite corner too small to repay a LAPACK call."""
    for pivot in range(size):
        scale = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for j in range(size):
            matrix[pivot, j] *= scale
        for i in range(size):
            if i != pivot:
                factor = matrix[i, pivot]
                matrix[i, pivot] = 0.0
                for j in range(size):
                    matrix[i, j] -= factor * matrix[pivot, j]
