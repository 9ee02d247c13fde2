"""The space in which patients are compared: measurements on one robust scale, with no blanks."""

from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.detect.clusters.quantiles import quantiles_of_runs
from app.engine.sampling import sample_positions

_IQR_OF_NORMAL = 1.349
FEWEST_LEVELS = 6  # A score with fewer would cut any cohort into stripes.
_DONORS = 200
_NEIGHBOURS = 5
_BLOCK_ROWS = 2048
_MOST_DECOMPOSED = 500  # Columns. A whole decomposition is cubic in them, and Lanczos is linear.


def standardise(values: Floats, centre: Floats, spread: Floats) -> Floats:
    """Robust z-scores with softened tails, so that one skewed test does not decide every group."""
    return 3 * np.arcsinh((values - centre) / (3 * spread))


@dataclass(frozen=True, eq=False)
class Space:
    used: Indexes  # Which of the measurements take part.
    centre: Floats
    spread: Floats
    donors: Floats

    @classmethod
    def fit(cls, matrix: Floats) -> "Space | None":
        """None where no measurement varies."""
        ordered = np.sort(matrix.T, axis=1)  # NaN sorts last.
        counts = np.count_nonzero(~np.isnan(ordered), axis=1)
        used = _telling_columns(ordered, counts)
        if not len(used):
            return None
        values, runs = matrix[:, used], (used * len(matrix), counts[used])
        low, centre, high = quantiles_of_runs(ordered.ravel(), *runs, (0.25, 0.5, 0.75))
        spread = np.where(high > low, (high - low) / _IQR_OF_NORMAL, np.nanstd(values, axis=0))
        scaled = standardise(values, centre, spread)
        blanks = np.isnan(scaled).sum(axis=1)
        fullest = scaled[blanks <= np.quantile(blanks, 0.25)]
        donors = np.nan_to_num(fullest[sample_positions(len(fullest), _DONORS)])
        return cls(used, centre, spread, donors)

    def locate(self, matrix: Floats) -> Floats:
        """Each row's point, from all of the measurements."""
        return self.points(matrix[:, self.used])

    def points(self, values: Floats) -> Floats:
        """From the used ones. Here only, a blank takes the mean of the most similar donors."""
        points = standardise(values, self.centre, self.spread)
        gappy = np.flatnonzero(np.isnan(points).any(axis=1))
        for start in range(0, len(gappy), _BLOCK_ROWS):
            rows = gappy[start : start + _BLOCK_ROWS]
            points[rows] = self._fill(points[rows])
        return points

    def _fill(self, points: Floats) -> Floats:
        known = ~np.isnan(points)
        gaps = known @ (self.donors**2).T - 2 * np.nan_to_num(points) @ self.donors.T
        count = min(_NEIGHBOURS, len(self.donors))
        similar = gaps <= np.partition(gaps, count - 1, axis=1)[:, count - 1, None]
        return np.where(known, points, similar @ self.donors / similar.sum(axis=1, keepdims=True))


def _telling_columns(ordered: Floats, counts: Indexes) -> Indexes:
    """Columns that are mostly filled and finely graded; failing those, any that vary."""
    levels = np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1) + (counts > 0)
    telling = (levels >= FEWEST_LEVELS) & (2 * counts >= ordered.shape[1])
    return np.flatnonzero(telling if telling.any() else levels > 1)


@dataclass(frozen=True)
class Projection:
    """The two directions in which patients differ most: the first principal components."""

    columns: tuple[str, ...]
    centre: tuple[float, ...]
    spread: tuple[float, ...]
    axes: tuple[tuple[float, ...], ...]
    shares: tuple[float, ...]  # Of the variance, for each axis.

    @classmethod
    def fit(cls, columns: tuple[str, ...], space: Space, points: Floats) -> "Projection":
        shares, axes = _principal_components(points)
        axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
        return cls(
            columns,
            tuple(space.centre.tolist()),
            tuple(space.spread.tolist()),
            tuple(map(tuple, axes.tolist())),
            tuple(shares.tolist()),
        )

    def apply(self, matrix: Floats) -> Floats:
        """Rows of `columns`, on the axes. A blank counts as the cohort's median."""
        scaled = standardise(matrix, np.array(self.centre), np.array(self.spread))
        return np.nan_to_num(scaled) @ np.array(self.axes).T


def _principal_components(points: Floats) -> tuple[Floats, Floats]:
    """The first two: their shares of the variance, and a line for each."""
    if points.shape[1] <= _MOST_DECOMPOSED or not (total := points.var(axis=0).sum()):
        variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
        return variances[::-1][:2] / (variances.sum() or 1), directions.T[::-1][:2]
    from scipy.sparse.linalg import svds

    _, lengths, directions = svds(points - points.mean(axis=0), 2, rng=0)
    return lengths[::-1] ** 2 / len(points) / total, directions[::-1]
