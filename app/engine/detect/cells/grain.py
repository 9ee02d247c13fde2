"""How a column's numbers are rounded: whole, even, to the nearest ten, or a mixture of these.

A density becomes the probability of one written number only through its grain. It is why 6.1 is
improbable among whole numbers, and 121 far rarer than 120 where pressures are read to tens.
"""

from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.plausibility.limits import count_decimals

_CYCLE = 10_000
_STEPS = np.array([1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000])  # In finest steps.
_DIVISORS, _CLASS_OF = np.unique(np.gcd(np.arange(_CYCLE), _CYCLE), return_inverse=True)
# Which lattices hold each class of number. The last class and lattice are "finer than all".
_HOLDS = np.ones((len(_DIVISORS) + 1, len(_STEPS) + 1))
_HOLDS[:-1, :-1] = _DIVISORS[:, None] % _STEPS == 0
_HOLDS[-1, :-1] = 0
_UNSEEN_LATTICE = 0.05  # The pseudo-count of a way of rounding that the column never shows.


def _classify(values: Floats, finest: float) -> Indexes:
    steps = np.clip(values / finest, -1e15, 1e15)
    whole = np.rint(steps)
    on_lattice = np.abs(steps - whole) < 1e-4
    return np.where(on_lattice, _CLASS_OF[whole.astype(np.int64) % _CYCLE], len(_DIVISORS))


@dataclass(frozen=True)
class Grain:
    finest: float
    widths: Floats  # For each class of number, the stretch of the axis that is written as it.
    usual_width: float
    decimals: int  # Enough for nineteen values in twenty.

    @classmethod
    def fit(cls, values: Floats, weights: Floats, spread: float, least_step: float) -> "Grain":
        """Estimate the share of values rounded to each lattice, by expectation-maximisation."""
        finest = 10.0 ** np.floor(np.log10(spread) + 1e-9) / 1000
        steps = np.append(_STEPS, 0.1) * finest
        allowed = steps <= max(spread, least_step) * (1 + 1e-9)
        counts = np.bincount(_classify(values, finest), weights, len(_HOLDS))
        reach = _HOLDS * steps * allowed
        shares = np.ones(len(steps))
        for _ in range(30):
            shares = shares * ((counts / (reach @ shares)) @ reach) + 1e-9
        # A handful of oddly precise values are more probably slips than a habit.
        shares = shares**2 / (shares + 2 + counts.sum() / 1000) + _UNSEEN_LATTICE * allowed
        widths = reach @ (shares / shares.sum())
        order = np.argsort(widths)
        middle = order[np.searchsorted(np.cumsum(counts[order]), counts.sum() / 2)]
        written = np.bincount(count_decimals(values), weights).cumsum()
        decimals = min(np.searchsorted(written, 0.95 * written[-1]), -np.log10(finest) + 0.5)
        return cls(finest, widths, float(widths[middle]), max(int(decimals), 0))

    def is_computed(self, values: Floats) -> Mask:
        """Numbers with more digits than anyone reads off an instrument."""
        return _classify(values, self.finest) == len(_DIVISORS)

    def width(self, values: Floats) -> Floats:
        return self.widths[_classify(values, self.finest)]
