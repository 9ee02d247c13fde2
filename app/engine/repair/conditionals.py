"""The model of one column given the others, from which multiple imputation draws.

Each draw takes new coefficients first, for the doubt in the model, and then a value, for the doubt
in the patient. A matrix has a line for each feature, and the first line is the intercept.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy.special import expit, fdtrc

from app.engine.arrays import Floats, Indexes

_RIDGE, _LOGISTIC_RIDGE = 1e-3, 0.1  # The second is a prior with a standard deviation of about 3.
ROWS_A_TERM = 5
_CURVED = 0.01  # The p below which a predictor keeps its curve.
_MOST_DONORS, _MATCHES, _NEAR_SHARE = 2_000, 10, 0.05
_NEWTON_STEPS, _SETTLED = 25, 1e-3


def spline_terms(x: Floats, knots: Floats) -> Floats:
    """The curved terms of a natural cubic spline, which is straight beyond its outer knots."""
    cubes = np.maximum(x - knots[:, None], 0)
    cubes *= cubes * cubes
    ramps = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
    return (ramps[:-1] - ramps[-1]) / (knots[-1] - knots[0])


def choose_terms(
    X: Floats,
    Y: Floats,
    needed: Sequence[int],
    optional: Sequence[int],
    curves: dict[int, list[int]],
    most: int,
) -> tuple[Indexes, bool]:
    """The lines of `X` to keep: the needed, the most telling of the rest, and clear curves.

    `curves` has the lines of each predictor's curved terms. `Y` has a line for each target.
    The second result says whether a needed line was left out for want of rows.
    """
    count, room = X.shape[1], max(X.shape[1] // ROWS_A_TERM, 2)
    centred = np.vstack([X, Y])
    centred -= centred.mean(axis=1, keepdims=True)
    products = centred @ centred.T
    straight = _Selection(products, len(Y), [*needed, *optional])
    for line in needed[: room - 1]:
        straight.keep(line)
    rest = list(optional)
    while rest and len(straight.kept) < min(room, most):
        straight.keep(rest.pop(int(straight.gains(rest).argmax())))
    is_cramped = bool(straight.gains(needed[room - 1 :]).any())

    # A step costs the square of the lines in play, so only the chosen bring in their curves.
    offered = [curves[line] for line in straight.kept if line in curves]
    chosen = _Selection(products, len(Y), [*straight.kept[1:], *chain(*offered)])
    for line in straight.kept[1:]:
        chosen.keep(line)
    for lines in offered:
        if len(chosen.kept) + len(lines) <= room and chosen.test(lines, count) < _CURVED:
            for line in lines:
                chosen.keep(line)
    return np.array(chosen.kept), is_cramped


class _Selection:
    """Forward selection among some lines, by sweeping their products. The targets come last."""

    def __init__(self, products: Floats, targets: int, lines: list[int]) -> None:
        self.kept, self._count = [0], len(lines)
        own = np.array([*lines, *range(len(products) - targets, len(products))])
        self._places = np.empty(len(products), np.intp)
        self._places[own] = np.arange(len(own))
        self._left = products[np.ix_(own, own)]  # What the kept terms leave of each product.
        self._least = 1e-8 * self._left.diagonal() + 1e-12

    def gains(self, lines: Sequence[int]) -> Floats:
        at = self._places[list(lines)]
        own, links = self._left.diagonal()[at], self._left[self._count :, at]
        return np.asarray((own > self._least[at]) * (links**2).sum(axis=0) / (own + 1e-12))

    def keep(self, line: int) -> None:
        at = self._places[line]
        row = self._left[at]
        if row[at] > self._least[at] and self._left[self._count :, at].any():
            self._left -= row[:, None] * (row / row[at])
            self.kept.append(line)

    def test(self, lines: list[int], rows: int) -> float:
        """The p of the F test that these lines add nothing."""
        at, targets = self._places[lines], len(self._left) - self._count
        links = self._left[at, self._count :]
        gain = (links * (np.linalg.pinv(self._left[at][:, at], 1e-8) @ links)).sum()
        freedom = rows - len(self.kept) - len(lines)
        total = self._left.diagonal()[self._count :].sum()
        f = gain / len(lines) * freedom / max(total - gain, 1e-12)
        return float(fdtrc(len(lines) * targets, freedom * targets, f))


def draw_numbers(
    X: Floats, y: Floats, new: Floats, *, matched: bool, rng: np.random.Generator
) -> Floats:
    """A prediction plus the residual of a patient whose prediction is near it.

    So skew and spread may change along the trend. Where values come in lumps, `matched` takes that
    patient's own value instead: predictive mean matching. The coefficients are drawn by the wild
    bootstrap, which assumes no constant variance either.
    """
    terms, count = X.shape
    inverse = np.linalg.inv(X @ X.T + _RIDGE * np.eye(terms))
    coefficients = inverse @ (X @ y)
    fitted = coefficients @ X
    # A fit comes too close to its own rows, which matters only where they are few.
    leverage = ((inverse @ X) * X).sum(axis=0).clip(0, 0.9) if count <= _MOST_DONORS else 0
    residuals = (y - fitted) / np.sqrt(1 - leverage)
    shocks = rng.standard_normal(count, np.float32)
    expected = (coefficients + inverse @ (X @ (residuals * shocks))) @ new
    # Drawn with replacement, for the doubt in the residuals' own distribution.
    pool = rng.integers(count, size=min(count, _MOST_DONORS))
    pool = pool[np.argsort(fitted[pool])]
    reach = min(len(pool), _MATCHES if matched else max(2 * _MATCHES, int(_NEAR_SHARE * len(pool))))
    first = (np.searchsorted(fitted[pool], expected) - reach // 2).clip(0, len(pool) - reach)
    donors = pool[first + rng.integers(reach, size=len(first))]
    if matched:
        return y[donors]
    # A pool's mean residual is chance, and would repeat in every imputation.
    sums = np.append(0, residuals[pool].cumsum())
    offsets = residuals[donors] - (sums[first + reach] - sums[first]) / reach
    return np.asarray(expected + offsets * np.sqrt(reach / max(reach - 1, 1)))


def draw_labels(
    X: Floats, y: Indexes, new: Floats, starts: dict[int, Floats], rng: np.random.Generator
) -> Indexes:
    """By one logistic regression for each label against the rarer ones.

    `starts` keeps their coefficients from call to call, which saves most of Newton's steps.
    """
    labels = np.flatnonzero(np.bincount(y))
    drawn, is_open = np.full(new.shape[1], labels[-1]), np.ones(new.shape[1], bool)
    prior = np.diag([_LOGISTIC_RIDGE / 10, *[_LOGISTIC_RIDGE] * (len(X) - 1)])
    for label in labels[:-1].tolist():
        hits, coefficients = y == label, starts.setdefault(label, np.zeros(len(X)))
        for _ in range(_NEWTON_STEPS):
            p = expit(coefficients @ X)
            information = (X * (p * (1 - p))) @ X.T + prior
            gradient = X @ (hits - p) - prior @ coefficients
            step = np.linalg.solve(information, gradient)
            coefficients += step / max(np.abs(step).max() / 2, 1)
            if step @ gradient < np.sqrt(_SETTLED):
                break
        shock = np.linalg.solve(np.linalg.cholesky(information).T, rng.standard_normal(len(X)))
        is_it = is_open & (rng.random(len(drawn)) < expit((coefficients + shock) @ new))
        drawn[is_it], is_open = label, is_open & ~is_it
        X, y = X[:, ~hits], y[~hits]
    return drawn
