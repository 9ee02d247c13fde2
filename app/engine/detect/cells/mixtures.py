"""Finding a column that is partly in another unit, even where that part is too large to be odd."""

from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.marginal import SELDOM
from app.engine.detect.cells.mechanisms import Mechanisms
from app.engine.detect.cells.sparse import Ragged
from app.engine.plausibility.slips import Slip
from app.engine.tables.columns import Column

_LEAST_VALUES, _MOST_VALUES, _ITERATIONS, _STEPS = 4, 500, 4, 9
# The valley's greatest height, and how far the humps may differ, in their own heights and widths.
_OWN_UNIT, _ANY_FACTOR = (0.75, 0.6), (0.2, 0.2)
_APART = 1.8  # In widths: about three standard deviations.
_TINY = np.finfo(float).tiny


class SecondUnit(NamedTuple):
    mechanism: int
    cells: Mask  # For each of the column's values.


def find_second_unit(
    column: Column, values: Floats, mechanisms: Mechanisms, at: int, adjustment: Floats
) -> SecondUnit | None:
    """The conversion that folds one hump of the column onto the other, and the cells it explains.

    Real columns have two humps too. So these must be of the same width in logarithms, a known
    conversion apart, with a valley between. `adjustment` is taken from each logarithm.
    """
    rows = np.flatnonzero(values > 0)
    some = rows[np.argsort(values[rows])]
    if np.count_nonzero(np.diff(values[some])) + 1 < 2 * _LEAST_VALUES:
        return None
    kinds = (Slip.UNIT, Slip.DECIMAL, *([] if column.measure else [Slip.FACTOR]))
    tried = np.flatnonzero(mechanisms.are(*kinds) & (mechanisms.share[at] > 0))
    factors, offsets = mechanisms.factor[at, :, None], mechanisms.offset[at, :, None]

    def logs_under(chosen: Indexes, rows: Indexes) -> tuple[Floats, Floats]:
        undone = np.maximum((values[rows] - offsets[chosen]) / factors[chosen], _TINY)
        return np.log(values[rows]) - adjustment[rows], np.log(undone) - adjustment[rows]

    least = max(_LEAST_VALUES, SELDOM * len(rows))
    if not offsets[tried].any():  # Most columns are too narrow to hold two humps so far apart.
        ordered, end = np.sort(logs_under(tried[:0], rows)[0]), int(least - 1) // 2
        slack = 1 + _allowance(_OWN_UNIT if column.measure else _ANY_FACTOR, least) / _APART
        if (ordered[-1 - end] - ordered[end]) * slack < np.abs(np.log(factors[tried])).min():
            return None
    some = some[:: len(rows) // _MOST_VALUES + 1]
    logs, converted = logs_under(tried, some)
    is_home = np.ones(len(some), bool)  # With nothing to say which hump is at home, the larger is.
    if column.measure and column.unit:
        is_typical = ~column.unit.express(column.measure.typical).excludes(values[some])
        is_home = is_typical if is_typical.mean() >= 0.1 else is_home
    at_home = np.sort(logs[is_home])
    centres = np.full((len(tried), 1), at_home[round((len(at_home) - 1) / 2)])
    for _ in range(_ITERATIONS):
        folded = np.where(np.abs(converted - centres) < np.abs(logs - centres), converted, logs)
        middles = np.sort(folded)[:, [(len(logs) - 1) // 2, len(logs) // 2]]
        before, centres = centres, middles.sum(axis=1, keepdims=True) / 2
        if (centres == before).all():
            break
    # Where two conversions fold alike, the measure's own unit is the better name.
    is_unit = mechanisms.slips[tried] == Slip.UNIT
    best = int((np.abs(folded - centres).mean(axis=1) * (1 - SELDOM * is_unit)).argmin())
    logs, other = logs_under(tried[best], rows)
    is_foreign = np.abs(other - centres[best]) < np.abs(logs - centres[best])
    fewer = min(is_foreign.sum(), (~is_foreign).sum())
    if fewer < least:
        return None
    demands = _OWN_UNIT if is_unit[best] else _ANY_FACTOR
    humps = logs[~is_foreign], other[is_foreign]
    low, middle, high = np.array([np.quantile(hump, [0.2, 0.5, 0.8]) for hump in humps]).T
    widths, allowance = high - low + SELDOM / 2, _allowance(demands, fewer)
    are_alike = max(np.ptp(middle) / widths[0], np.ptp(np.log(widths))) < allowance
    are_apart = (
        np.ptp([np.median(logs[at]) for at in (is_foreign, ~is_foreign)]) > _APART * widths[0]
    )
    # Breathing at 10 and at 25 a minute are both real, although they lie 2.5 times apart.
    is_usual = ~column.usual.excludes(values[rows[is_foreign]])
    # So are platelets of 25 and of 250, and a study picks its ages.
    is_tenfold = np.log10(factors[tried[best], 0]).round(6) % 1 == 0
    is_free = column.is_age or (column.measure and (is_tenfold or not is_unit[best]))
    may_be_real = is_free and 2 * is_usual.sum() > len(is_usual)
    if (
        not (are_alike and are_apart)
        or may_be_real
        or not _has_valley(logs, is_foreign, demands[0])
    ):
        return None
    return SecondUnit(int(tried[best]), np.isin(np.arange(len(values)), rows[is_foreign]))


def _allowance(demands: tuple[float, float], fewer: float) -> float:
    """A hump of few values may differ more by chance."""
    return float(demands[1] + 2.5 / np.sqrt(fewer))


def _has_valley(logs: Floats, is_foreign: Mask, depth: float) -> bool:
    """Whether values thin out between the humps. The long tail of the very ill does not."""
    places = np.linspace(np.median(logs[is_foreign]), np.median(logs[~is_foreign]), _STEPS)
    counts = (np.abs(logs - places[:, None]) <= abs(places[1] - places[0])).sum(axis=1)
    lower_hump = min(counts[:2].max(), counts[-2:].max())
    return bool(counts.min() <= depth * (lower_hump - np.sqrt(lower_hump)))


def marks_other_patients(is_among: Mask, scores: Ragged) -> bool:
    """Whether some rows differ in other columns too, as the sexes do. A unit changes only one.

    `is_among` says of each score whether it is in one of those rows.
    """
    counts = np.maximum([scores.sum(side) for side in (is_among, ~is_among)], 1)
    sums = np.array([scores.sum(scores.values * side) for side in (is_among, ~is_among)])
    gaps = np.abs(np.subtract(*(sums / counts)))
    return bool((gaps > 0.4 + 2 * np.sqrt((1 / counts).sum(axis=0))).sum() >= 2)
