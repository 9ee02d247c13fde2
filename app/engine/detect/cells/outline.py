"""A first, robust look at one column: its spread, its spike, its wild values, its transform."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from app.engine.arrays import Floats, Mask
from app.engine.detect.cells.scale import Scale
from app.engine.plausibility.codes import CODES, is_detached_code
from app.engine.tables.columns import Column

FEW_VALUES = 30  # With fewer, the dictionary speaks and the other columns do not.
MODE_SHARE = 0.25
_WILD_DEVIATIONS = 5
_NORMAL_SCORES = np.array([NormalDist().inv_cdf((rank + 0.5) / 24) for rank in range(24)])


@dataclass(frozen=True)
class Outline:
    scale: Scale
    median: float
    spread: float  # The interquartile range, or a stand-in where that is 0.
    spike: float  # A value at the edge that many really have, such as 0 cigarettes; or NaN.
    mode: float  # Any other value that very many have; or NaN.
    tame: tuple[float, float]  # A value beyond these is no evidence about the rest of its row.
    ordinary: tuple[float, float]  # All but one patient in a hundred at each end lie within these.
    borrowed: Floats  # Stand-in values from the dictionary, where the column has few of its own.

    @classmethod
    def fit(cls, column: Column, values: Floats, is_zero_real: bool) -> "Outline":
        """`values` are present and possible. There is at least one, or the measure is known."""
        borrowed = borrow(column, values)
        has_zeros = is_zero_real and 0 < np.count_nonzero(values) < len(values)
        spike = 0.0 if has_zeros else _find_spike(column, values)
        body = np.append(_without_detached_codes(values[values != spike]), borrowed)
        spread = _spread(np.append(body, values[values == spike]), column)
        scale = Scale.fit(body, spread, 10.0**-column.decimals)
        # Twice, so that the wild values of the first look do not bend the transform.
        low, high = _tame_range(scale, body)
        scale = Scale.fit(body[(body >= low) & (body <= high)], spread, 10.0**-column.decimals)
        tame = _tame_range(scale, body)
        low, middle, high = np.quantile(body, [0.01, 0.5, 0.99]).tolist()
        return cls(scale, middle, spread, spike, _find_mode(body), tame, (low, high), borrowed)

    @property
    def reach(self) -> tuple[float, float]:
        """The least and the greatest value that is not wild."""
        return np.fmin(self.tame[0], self.spike), np.fmax(self.tame[1], self.spike)

    def is_ordinary(self, values: Floats) -> Mask:
        within = (values >= self.ordinary[0]) & (values <= self.ordinary[1])
        return (within & ~self.is_wild(values)) | (values == self.spike)

    def is_wild(self, values: Floats) -> Mask:
        return ((values < self.tame[0]) | (values > self.tame[1])) & (values != self.spike)


def _without_detached_codes(values: Floats) -> Floats:
    return values[~is_detached_code(values)]


def _spread(values: Floats, column: Column) -> float:
    for tail, shrinkage in ((0.25, 1.0), (0.1, 0.5), (0.02, 0.3)):
        low, high = np.quantile(values, [tail, 1 - tail])
        if high > low:
            return max(float(high - low) * shrinkage, 10.0**-column.decimals)
    return max(0.1 * float(np.abs(values).min()), 10.0**-column.decimals)


def _tame_range(scale: Scale, values: Floats) -> tuple[float, float]:
    low, middle, high = np.quantile(scale.forward(values), [0.1, 0.5, 0.9])
    sides = np.maximum(np.array([middle - low, high - middle]) / 1.28, 0.5)
    ends = scale.backward(middle + _WILD_DEVIATIONS * sides * [-1, 1])
    return float(ends[0]), float(ends[1])


def _find_mode(values: Floats) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    is_common = counts.max() >= max(MODE_SHARE * len(values), FEW_VALUES)
    return float(distinct[counts.argmax()]) if is_common else np.nan


def _find_spike(column: Column, values: Floats) -> float:
    """A frequent value at the edge of the column, unless it stands apart like a code."""
    distinct, counts = np.unique(values, return_counts=True)
    for value in (0.0, float(distinct[counts.argmax()])) if len(values) >= FEW_VALUES else ():
        rest = values[values != value]
        if len(values) - len(rest) < max(5, len(values) / 100) or len(rest) < 3:
            continue
        low, middle, high = np.quantile(rest, [0.02, 0.5, 0.98])
        if low < value < high:
            continue
        # A score moves in steps, and its 0 is one step below the rest.
        levels = distinct[(counts >= max(0.04 * len(rest), 3)) & (distinct != value)]
        step = np.diff(levels).min() if len(levels) > 2 else 10.0**-column.decimals
        nearest = np.quantile(np.abs(rest - value), 0.005)
        is_attached = nearest <= max(3 * step, 0.1 * abs(middle - value))
        is_real_zero = value == 0 and (column.measure or len(rest) < len(values) / 2)
        if is_attached or value not in CODES or is_real_zero:
            return value
    return np.nan


def borrow(column: Column, values: Floats) -> Floats:
    """Quantiles of a population like the one that the dictionary describes."""
    measure, unit = column.measure, column.unit
    if len(values) >= FEW_VALUES or not measure or not unit:
        return np.empty(0)
    ends = (measure.typical.low, measure.typical.high, measure.usual.low, measure.usual.high)
    if None in ends:
        return np.empty(0)
    if len(values) and measure.child_typical:
        is_adult = not measure.typical.excludes(unit.to_base(float(np.median(values))))
        if not is_adult:
            return np.empty(0)
    bounds = np.array(ends, float)
    in_logs = bounds.min() > 0
    bounds = np.log(bounds) if in_logs else bounds
    scores = bounds[:2].mean() + _NORMAL_SCORES * (bounds[3] - bounds[2]) / 6
    return unit.from_base(np.exp(scores) if in_logs else scores)
