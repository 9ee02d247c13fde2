"""Whether whole numbers name things, such as places or occupations, and so have no mean."""

import numpy as np
from numpy.typing import NDArray

from app.engine.arrays import Floats

_FEWEST_LEVELS = 6
_ROWS_A_LEVEL = 5
_ERRATIC_SHARE = 0.25
_STANDARD_ERRORS = 2.5
# Amounts heap at even numbers, quarters and years in months, round numbers, and weeks in days.
_HEAPS = (2, 3, 5, 7)
_LONG_CODE = 100


def looks_nominal(numbers: Floats) -> bool:
    """The numbers should be independent: one patient's repeated value counts once.

    Codes that run from 1 with equal frequencies cannot be told from a count in this way.
    """
    levels, counts = np.unique(numbers[numbers > 0], return_counts=True)
    if len(levels) < _FEWEST_LEVELS or counts.sum() < _ROWS_A_LEVEL * len(levels):
        return False
    if (levels % 1).any() or (numbers < 0).mean() > 0.05:
        return False
    unround = levels % 5 != 0
    return (unround.mean() > 0.5 and _are_scattered(levels, counts)) or all(
        _are_erratic(counts[unround & (levels % heap != 0)]) for heap in _HEAPS
    )


def _are_scattered(levels: Floats, counts: NDArray[np.intp]) -> bool:
    """Long numbers that recur exactly, though nothing near them occurs: 2211, 5120, 7233."""
    narrow, middle, wide = np.quantile(np.diff(levels), [0.25, 0.5, 0.75])
    recur = np.count_nonzero(counts == 1) <= 0.02 * counts.sum()
    return bool(recur and np.median(levels) >= _LONG_CODE and middle > 5 and wide > 2 * narrow)


def _are_erratic(counts: NDArray[np.intp]) -> bool:
    """An amount is about as frequent as its neighbours. A code's neighbours say nothing of it."""
    if len(counts) < _FEWEST_LEVELS:
        return False
    before, own, after = counts[:-2], counts[1:-1], counts[2:]
    excess = np.abs(np.log(own) - (np.log(before) + np.log(after)) / 2)
    error = np.sqrt(1 / own + (1 / before + 1 / after) / 4)  # Of Poisson counts' logarithms.
    turns = (own - before) * (own - after) > 0
    erratic = turns & (excess > np.maximum(np.log(2), _STANDARD_ERRORS * error))
    return bool(erratic.sum() >= max(2, _ERRATIC_SHARE * len(own)))
