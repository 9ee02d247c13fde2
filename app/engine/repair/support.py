"""Where a column's numbers can lie, as its recorded values show: range, sign, precision, gaps."""

import math

import numpy as np

from app.engine.arrays import Floats
from app.engine.plausibility.limits import MAX_DECIMALS

_USUAL_SHARE = 0.9
_TRUNCATION = 2.0**-12  # The relative error of a SAS number of 3 bytes, the shortest in use.
_FLOAT32 = 1e-7
_FEWEST_NOISY, _FEWEST_ROUND = 5, 10  # Distinct values that show noise, or tens, beyond chance.
_MOST_TYPED_DECIMALS = 3
_COMPUTED_STEPS = 1_000  # Across the middle 90% of a computed column.
_STRAY_SHARE, _STRAY_CODE_SHARE = 0.01, 0.05
_GAP_NEIGHBOURS, _GAP_RATIO = 5, 2  # A smooth density has such a gap once in 3 ** 8 spacings.


def without_stray_signs(values: Floats) -> Floats:
    """Two refunds among thousands of costs do not show that a cost can be negative, or nothing."""
    for sign in (1, -1):
        across = sign * values < 0
        is_code = len(np.unique(values[across])) == 1 and across.mean() <= _STRAY_CODE_SHARE
        if is_code or across.mean() <= _STRAY_SHARE:
            beyond = sign * values > 0
            return values[beyond if (~beyond).mean() <= _STRAY_SHARE else ~across]
    return values


def recorded_precision(values: Floats) -> tuple[int, Floats]:
    """The decimals that the values were recorded with, and the values without storage noise.

    Hundreds have -2 decimals. A computed column has only those that matter beside its spread.
    """
    telling = values[values != 0]  # Zero fits every precision.
    if not len(telling):
        return 0, values
    distinct = len(np.unique(telling))
    noise = _TRUNCATION if distinct >= _FEWEST_NOISY else _FLOAT32
    coarsest = -3 if distinct >= _FEWEST_ROUND else 0

    def fits(numbers: Floats, decimals: int) -> np.ndarray:
        slack = np.minimum(noise * np.abs(numbers), 0.1 * 10.0**-decimals) if decimals >= 0 else 0
        return np.asarray(np.abs(numbers.round(decimals) - numbers) <= slack)

    for decimals in range(coarsest, MAX_DECIMALS + 1):
        if fits(telling, decimals).mean() >= _USUAL_SHARE:
            break
    values = np.where(fits(values, decimals), values.round(decimals), values)
    if decimals > _MOST_TYPED_DECIMALS and (width := np.ptp(np.quantile(telling, [0.05, 0.95]))):
        decimals = int(np.clip(math.ceil(math.log10(_COMPUTED_STEPS / width)), 0, decimals))
    return decimals, values


def round_inwards(low: Floats, high: Floats, decimals: int) -> tuple[Floats, Floats]:
    """The first and the last number of that precision between `low` and `high`."""
    step = 10.0**-decimals
    first, last = np.round(low, decimals), np.round(high, decimals)
    first, last = first + step * (first < low), last - step * (last > high)
    return np.round(first, decimals), np.round(last, decimals)


def find_gaps(values: Floats, decimals: int) -> tuple[float, ...]:
    """The ends, in order, of each empty stretch that lies between two crowded ones.

    A dose of 0, 40 or 80 mg has two. A thin tail has none.
    """
    ordered, reach = np.sort(values.round(decimals)), _GAP_NEIGHBOURS - 1
    at = np.arange(reach, len(ordered) - reach - 1)
    widths = ordered[at + 1] - ordered[at]
    beside = ordered[at + 1 + reach] - ordered[at - reach] - widths
    at = at[(widths > _GAP_RATIO * beside) & (widths > 1.5 * 10.0**-decimals)]
    return tuple(np.column_stack([ordered[at], ordered[at + 1]]).ravel().tolist())


def leave_gaps(values: Floats, gaps: tuple[float, ...]) -> Floats:
    """Each value that lies in a gap moves to its nearer end."""
    if not gaps:
        return values
    ends = np.array(gaps)
    after = np.searchsorted(ends, values)
    below, above = ends[after - 1], ends[after.clip(max=len(ends) - 1)]
    return np.where(after % 2, np.where(values - below <= above - values, below, above), values)
