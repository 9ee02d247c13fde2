"""Finding a column that is partly in another unit, even where that part is too large to be odd."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Mask
from app.engine.plausibility.slips import Mechanism, Slip
from app.engine.tables.columns import Column

_LEAST_VALUES, _LEAST_SHARE = 4, 0.02
_QUANTILES = 300
_VALLEY, _DEEP_VALLEY = 0.75, 0.2  # For a unit of the measure, and for any other factor.
_OUTLIER_HEIGHT = 0.002  # A floor under the densities, so that stray values decide nothing.


class SecondUnit(NamedTuple):
    mechanism: int
    cells: Mask


def find_second_unit(
    column: Column, values: Floats, mechanisms: Sequence[Mechanism]
) -> SecondUnit | None:
    """The mechanism that maps one hump of the column onto the other, and the cells it explains.

    Real columns have two humps too. So these must be of the same width in logarithms, a known
    conversion apart, and much likelier together than any single lopsided hump.
    """
    positive = values[values > 0]
    if len(np.unique(positive)) < 2 * _LEAST_VALUES:
        return None
    points = np.quantile(positive, (np.arange(_QUANTILES) + 0.5) / _QUANTILES, method="nearest")
    tried = [
        at
        for at, mechanism in enumerate(mechanisms)
        if mechanism.slip in (Slip.UNIT, Slip.DECIMAL)
        or (mechanism.slip is Slip.FACTOR and not column.measure)
    ]
    conversions = [mechanisms[at] for at in tried]
    centres, widths, shares, fits = _fit_humps(column, points, conversions)
    # Where two mechanisms fit alike, the measure's own unit is the better name.
    fits += [0.03 * mechanism.share * (mechanism.slip is Slip.UNIT) for mechanism in conversions]
    fits[shares * len(positive) < max(_LEAST_VALUES - 0.5, _LEAST_SHARE * len(positive))] = -np.inf
    best = int(fits.argmax())
    if fits[best] - _fit_one_hump(np.log(points)) < 0.02 + 6 / len(positive):
        return None
    mechanism, hump = conversions[best], (centres[best], widths[best], shares[best])
    own, foreign = _heights(
        np.where(values > 0, values, np.nan), mechanism.factor, mechanism.offset, *hump
    )
    is_foreign = foreign > own
    converted = (values[is_foreign] - mechanism.offset) / mechanism.factor
    is_known = mechanism.slip is Slip.UNIT
    if not _alike(np.log(values[own >= foreign]), np.log(converted), is_known):
        return None
    middles = np.log([np.median(values[own >= foreign]), np.median(values[is_foreign])])
    if not _has_valley(np.log(positive), middles, _VALLEY if is_known else _DEEP_VALLEY):
        return None
    # Breathing at 10 and at 25 a minute are both real, although they lie 2.54 times apart.
    is_usual = ~column.usual.excludes(values[is_foreign])
    if not is_known and column.measure and is_usual.mean() > 0.5:
        return None
    return SecondUnit(tried[best], is_foreign)


def marks_other_patients(cells: Mask, scores: Floats) -> bool:
    """Whether these rows differ in other columns too, as the sexes do. A unit changes only one."""
    known = ~np.isnan(scores)
    counts = np.array([(known & side).sum(axis=1) for side in (cells, ~cells)]) + 1e-9
    sums = np.array([np.nansum(scores * side, axis=1) for side in (cells, ~cells)])
    gaps = np.abs(np.subtract(*(sums / counts)))
    return bool((gaps > 0.4 + 2 * np.sqrt((1 / counts).sum(axis=0))).sum() >= 2)


def _has_valley(logs: Floats, middles: Floats, depth: float) -> bool:
    """Whether values thin out between the humps. The long tail of the very ill does not."""
    own, foreign = middles
    reach = abs(foreign - own) / 8
    counts = [(np.abs(logs - at) <= reach).sum() for at in np.linspace(own, foreign, 9)]
    lower_hump = min(max(counts[:2]), max(counts[-2:]))
    return bool(min(counts) <= depth * (lower_hump - np.sqrt(lower_hump)))


def _bell(logs: Floats, centre: Floats, width: Floats) -> Floats:
    return np.exp(-0.5 * ((logs - centre) / width) ** 2) / (2.5066 * width)


def _heights(
    values: Floats,
    factor: float | Floats,
    offset: float | Floats,
    centre: Floats,
    width: Floats,
    share: Floats,
) -> tuple[Floats, Floats]:
    """The density of each logarithm in the column's own unit, and in the foreign one."""
    shifted = np.maximum(values - offset, 1e-9)
    foreign = _bell(np.log(shifted / factor), centre, width) * values / shifted
    return (1 - share) * _bell(np.log(values), centre, width), share * foreign


def _fit_humps(column: Column, points: Floats, mechanisms: Sequence[Mechanism]) -> Floats:
    """Centre, width, foreign share and mean log-likelihood for each mechanism, by EM."""
    factors = np.array([[mechanism.factor] for mechanism in mechanisms])
    offsets = np.array([[mechanism.offset] for mechanism in mechanisms])
    logs, converted = np.log(points), np.log(np.maximum(points - offsets, 1e-9) / factors)
    home = _home_values(column, points)
    start = np.median(np.log(home))
    centre = np.full(factors.shape, start)
    width = np.full(factors.shape, 1.5 * np.median(np.abs(np.log(home) - start)) + 0.02)
    share = np.full(factors.shape, 0.2)
    for _ in range(15):
        own, foreign = _heights(points, factors, offsets, centre, width, share)
        total = own + foreign + _OUTLIER_HEIGHT
        own, foreign = own / total, foreign / total
        count = (own + foreign).sum(axis=1, keepdims=True) + 1e-9
        share = foreign.sum(axis=1, keepdims=True) / count
        centre = (own * logs + foreign * converted).sum(axis=1, keepdims=True) / count
        squares = own * (logs - centre) ** 2 + foreign * (converted - centre) ** 2
        width = np.sqrt(squares.sum(axis=1, keepdims=True) / count) + 1e-3
    # With nothing to say which hump is at home, it is the larger one.
    fits = np.log(total).mean(axis=1) - np.where((share[:, 0] > 0.5) & (home is points), np.inf, 0)
    return np.array([centre[:, 0], width[:, 0], share[:, 0], fits])


def _home_values(column: Column, points: Floats) -> Floats:
    if not column.measure or not column.unit:
        return points
    typical = points[~column.unit.express(column.measure.typical).excludes(points)]
    return typical if len(typical) >= len(points) / 10 else points


def _fit_one_hump(logs: Floats) -> float:
    """The mean log-likelihood of the best two-piece normal."""
    gaps = logs - np.quantile(logs, np.linspace(0.02, 0.98, 25))[:, None]
    weights = np.ones(gaps.shape)
    for _ in range(5):
        below, above = (
            np.cbrt((weights * np.maximum(sign * gaps, 0) ** 2).sum(axis=1, keepdims=True)) + 1e-3
            for sign in (-1, 1)
        )
        size = np.sqrt((below + above) / weights.sum(axis=1, keepdims=True))
        widths = np.where(gaps < 0, below, above) * size
        heights = _bell(gaps, np.zeros(1), widths) * 2 * widths / ((below + above) * size)
        weights = heights / (heights + _OUTLIER_HEIGHT) + 1e-9
    return float(np.log(heights + _OUTLIER_HEIGHT).mean(axis=1).max())


def _alike(own: Floats, converted: Floats, is_known_unit: bool) -> bool:
    """Whether two sets of logarithms have one middle and one width. Sites may differ a little."""
    if min(len(own), len(converted)) < _LEAST_VALUES:
        return False
    low, middle, high = np.array(
        [np.quantile(logs, [0.2, 0.5, 0.8]) for logs in (own, converted)]
    ).T
    widths = high - low + 1e-3
    noise = 2.5 / np.sqrt(min(len(own), len(converted)))
    allowance = (0.6 if is_known_unit else 0.2) + noise
    same_middle = abs(middle[0] - middle[1]) < allowance * widths[0]
    return bool(same_middle and abs(np.log(widths[0] / widths[1])) < allowance + 0.1)
