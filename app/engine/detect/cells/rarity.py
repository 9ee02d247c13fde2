"""The one patient who is like no other in the file: very ill, or an infant among adults.

A cohort cannot teach what it does not hold. So each column is fitted as if the file had one more
patient, drawn from all that the dictionary calls possible.
"""

from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Mask
from app.engine.measures.measure import Critical, Range
from app.engine.tables.columns import Column

# The part of a patient, for a measure that no illness moves far and for one that is not known.
_STEADY, _UNKNOWN = 0.1, 0.5
_FALL, _RISE = 3, 6  # How many times an unknown measure may fall below or rise above its median.
_WITHIN_USUAL, _THINNING = 0.7, 7
_LEAST_ROWS = 30  # In a smaller file, the dictionary has lent its typical patients already.


@dataclass(frozen=True)
class Rarity:
    ranges: tuple[tuple[float, float, float], ...]  # Low, high and share.
    step: float
    adult_chance: float
    child_chance: float

    @classmethod
    def fit(cls, column: Column, median: float, is_child: Mask) -> "Rarity":
        """`is_child` has an entry for each value of the column."""
        shares = ((column.usual, _WITHIN_USUAL), (column.limits, 1 - _WITHIN_USUAL))
        ranges = [(*ends, share) for span, share in shares if (ends := _ends(span, column.limits))]
        patients = 1 if _swings_with_illness(column) else _STEADY
        if not ranges and median > 0:
            ranges, patients = [(median / _FALL, median * _RISE, 1)], _UNKNOWN
        adult_chance = patients / max(len(is_child), _LEAST_ROWS)
        child_chance = 0.0 if column.is_age else 0.9 / (1 + (is_child.sum() / 10) ** 2)
        step = 10.0**-column.decimals
        return cls(tuple(ranges), step, adult_chance, max(child_chance, adult_chance))

    def chance(self, is_child: Mask, narrowing: Floats) -> Floats:
        """`narrowing` is what the rest of the row leaves of the spread: illness shows there too."""
        return np.where(is_child, self.child_chance, self.adult_chance * narrowing**4)

    def density(self, values: Floats) -> Floats:
        """Even over the orders of size, since illness multiplies a value."""
        density = np.zeros(len(values))
        for low, high, share in self.ranges:
            span = np.arcsinh(high / self.step) - np.arcsinh(low / self.step)
            density += ((values >= low) & (values <= high)) * (share / span)
        return density * self._survival(values) / np.hypot(values, self.step)

    def _survival(self, values: Floats) -> Floats:
        """Ever fewer patients are found on the way from the usual range to the limits."""
        if len(self.ranges) < 2:
            return np.ones(len(values))
        (low, high), (least, most) = (np.arcsinh(np.array(r[:2]) / self.step) for r in self.ranges)
        left = np.interp(np.arcsinh(values / self.step), [least, low, high, most], [0.1, 1, 1, 0.1])
        return left**_THINNING


def _swings_with_illness(column: Column) -> bool:
    if not column.measure:
        return False
    highest, typical = column.measure.usual.high or 0, column.measure.typical.high or np.inf
    return column.measure.critical != Critical() or highest > 1.5 * typical


def _ends(span: Range, limits: Range) -> tuple[float, float] | None:
    low = limits.low if span.low is None else span.low
    high = limits.high if span.high is None else span.high
    return None if low is None or high is None or low >= high else (low, high)
