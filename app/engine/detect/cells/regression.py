"""Linear prediction of one column from a few others, whichever of them a row happens to have."""

from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask

MAX_PREDICTORS = 8  # There is one regression for each subset, so the cost is 2 to this power.
_CHOSEN_TOGETHER = 6  # The rest are stand-ins, for rows in which the best ones are blank or wrong.
_ROWS_PER_PREDICTOR = 8
_FARTHEST_SCORE = 8.0


def score_features(scores: Floats) -> list[Floats]:
    """A z-score and its curvature. Beyond a point, a farther value says nothing more."""
    scores = scores.clip(-_FARTHEST_SCORE, _FARTHEST_SCORE)
    return [scores, np.sqrt(1 + scores**2)]


@dataclass(frozen=True)
class Features:
    """What is known about each row. An absent entry is 0 in `values`."""

    values: Floats
    present: Mask
    is_child: Mask

    @classmethod
    def of(cls, matrix: Floats, is_child: Mask | bool = False) -> "Features":
        present = ~np.isnan(matrix)
        return cls(np.where(present, matrix, 0), present, np.full(matrix.shape[1], is_child))

    def take(self, rows: Indexes) -> "Features":
        return Features(self.values[:, rows], self.present[:, rows], self.is_child[rows])

    def rewrite(self, column: int, column_count: int, scores: Floats) -> None:
        """Give one column other z-scores, or NaN."""
        lines = Features.of(np.array(score_features(scores)))
        self.values[[column, column_count + column]] = lines.values
        self.present[[column, column_count + column]] = lines.present

    def patterns(self, predictors: Indexes) -> Indexes:
        """Which of the predictors each row has, one bit for each."""
        codes = np.zeros(self.values.shape[1], np.uint8)
        for bit, predictor in enumerate(predictors):
            codes |= self.present[predictor].view(np.uint8) << bit
        return codes.astype(np.intp)

    def correlations(self) -> Floats:
        """With absent entries at the mean, so that a seldom present feature counts for little."""
        means = self.values.sum(axis=1) / np.maximum(self.present.sum(axis=1), 1)
        centred = self.values - means[:, None] * self.present
        centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9
        return centred @ centred.T


def choose_predictors(correlations: Floats, target: int, allowed: Mask, rows: int) -> Indexes:
    """Forward selection, then the features that are best alone. Chance links are left out."""
    chance = (4 + 2 * np.log(allowed.sum() + 1)) / max(rows, 1)
    alone = np.where(allowed, correlations[target] ** 2, 0)
    link, variance = correlations[target].copy(), np.diag(correlations).copy()
    directions = np.empty((0, len(link)))
    chosen: list[int] = []
    while len(chosen) < _CHOSEN_TOGETHER:
        gains = np.where(allowed & (variance > 1e-4), link**2 / np.maximum(variance, 1e-4), 0)
        best = int(gains.argmax())
        if gains[best] <= chance * max(variance[target], 1e-3):
            break
        direction = correlations[best] - directions[:, best] @ directions
        direction /= np.sqrt(variance[best])
        link, variance = link - direction[target] * direction, variance - direction**2
        directions = np.vstack([directions, direction])
        chosen.append(best)
    stand_ins = [at for at in np.argsort(-alone) if alone[at] > chance and at not in chosen]
    return np.array([*chosen, *stand_ins][:MAX_PREDICTORS], np.intp)


@dataclass(frozen=True)
class Regression:
    predictors: Indexes
    coefficients: Floats  # A line for each predictor, then the intercept; a column a pattern.
    deviations: Floats  # The residual standard deviation of each pattern.

    @classmethod
    def fit(
        cls, features: Features, predictors: Indexes, target: Floats, weights: Floats
    ) -> "Regression":
        """Fit each subset of the predictors on all the rows that have it.

        Nothing is imputed, so an exact relation stays exact however many cells are blank.
        """
        size = len(predictors)
        grams = _gram_matrices(features, predictors, target, weights)
        subsets = np.arange(2**size)
        used = np.ones((len(subsets), size + 1), bool)
        used[:, :size] = subsets[:, None] >> np.arange(size) & 1
        rows, terms = grams[:, size, size], used.sum(axis=1)
        left = grams[:, :-1, :-1] * (used[:, :, None] & used[:, None, :])
        right = grams[:, :-1, -1] * used
        ridge = np.diag(np.append(np.full(size, 0.05), 1e-9))
        solved = np.linalg.solve(left + ridge, right[..., None])[..., 0]
        squares = np.maximum(grams[:, -1, -1] - (solved * right).sum(axis=1), 0)
        rows = np.maximum(rows, 1)
        variances = squares / np.maximum(rows - terms, 1) * (1 + terms / rows) + 1e-6
        # A row uses the best subset of what it has, judged with caution where rows are few.
        cost = variances * (1 + terms / rows + 2 / np.sqrt(rows))
        cost[(rows < _ROWS_PER_PREDICTOR * (terms + 1)) & (subsets > 0)] = np.inf
        best = subsets
        for bit in range(size):
            without = best[subsets & ~(1 << bit)]
            best = np.where(cost[without] <= cost[best], without, best)
        return cls(
            predictors, solved[best].T.astype(np.float64, order="C"), np.sqrt(variances[best])
        )

    def slopes_alone(self) -> dict[int, float]:
        """For each predictor, its coefficient in a row that has no other."""
        return {
            at: self.coefficients[bit, 1 << bit] for bit, at in enumerate(self.predictors.tolist())
        }

    def predict(self, features: Features) -> tuple[Floats, Floats]:
        """The mean and the standard deviation for each row."""
        patterns = features.patterns(self.predictors)
        mean = self.coefficients[-1][patterns]
        for coefficients, predictor in zip(self.coefficients, self.predictors, strict=False):
            mean += coefficients[patterns] * features.values[predictor]
        return mean, self.deviations[patterns]


def _gram_matrices(
    features: Features, predictors: Indexes, target: Floats, weights: Floats
) -> Floats:
    """For each subset, the products of (predictors, 1, target) over the rows that have it."""
    size = len(predictors)
    patterns = features.patterns(predictors)
    design = np.vstack([features.values[predictors], np.ones(len(target)), target])
    order = np.argsort(patterns.astype(np.uint8), kind="stable")
    design = (design * np.sqrt(weights)).T[order]
    counts = np.bincount(patterns, minlength=2**size)
    ends = counts.cumsum()
    grams = np.zeros((2**size, size + 2, size + 2))
    for pattern in np.flatnonzero(counts):
        block = design[ends[pattern] - counts[pattern] : ends[pattern]]
        grams[pattern] = block.T @ block
    for bit in range(size):
        halves = grams.reshape(-1, 2, 1 << bit, size + 2, size + 2)
        halves[:, 0] += halves[:, 1]
    return grams
