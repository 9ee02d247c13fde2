"""Whether values of a measure are possible, unusual or critical, at their patients' ages."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.measures.measure import ADULT_YEARS, Critical, Measure, Range, Threshold, Unit, Zero

LOW, HIGH = -1, 1
UNKNOWN_AGE = math.nan
MAX_DECIMALS = 6
_CHARTED_DIGITS = 3


class Ranges(NamedTuple):
    """What holds at one age, in the base unit."""

    limits: Range
    usual: Range
    critical: Critical


@dataclass(frozen=True, eq=False)
class Assessment:
    """An entry for each value. A missing value is none of these."""

    impossible: Mask  # It includes a 0 that means "not measured".
    asked: Mask  # A 0 that only a person can interpret.
    unusual: Mask  # Extreme, but possible.
    side: Indexes  # `LOW` or `HIGH` where it is possible and urgent if real; otherwise 0.

    @property
    def critical(self) -> Mask:
        return self.side != 0


def ranges_at(measure: Measure, age: float) -> Ranges:
    """`age` is in years. Where it is unknown, the limits are those of any age."""
    if math.isnan(age):
        return Ranges(measure.limits, measure.usual, measure.critical)
    if age >= ADULT_YEARS:
        return Ranges(measure.adult_limits or measure.limits, measure.usual, measure.critical)
    band = next((band for band in measure.children if age < band.under), None)
    # The adults' usual range says nothing of children, where theirs is known to differ.
    usual = Range() if measure.child_typical else measure.usual
    if band is None:
        return Ranges(measure.limits, usual, measure.critical)
    return Ranges(
        band.limits or measure.limits, band.usual or usual, band.critical or measure.critical
    )


def plainly_usual(measure: Measure, age: float) -> tuple[float, float]:
    """An open interval of base values in which `assess` finds nothing but a 0 or a fraction.

    It spares a form or a stream of readings the cost of arrays. The margin allows for rounding.
    """
    ranges = ranges_at(measure, age)
    low = max((each.low for each in ranges if each.low is not None), default=-math.inf)
    high = min((each.high for each in ranges if each.high is not None), default=math.inf)
    return low * (1.01 if low > 0 else 0.99), high * (0.99 if high > 0 else 1.01)


def by_age(measure: Measure, ages: float | Floats) -> Iterator[tuple[Any, Ranges]]:
    """Each set of ranges that these ages call for, with an index of the ages that it serves."""
    if not isinstance(ages, np.ndarray):
        yield ..., ranges_at(measure, ages)
    elif not (measure.children or measure.adult_limits or measure.child_typical):
        yield ..., ranges_at(measure, UNKNOWN_AGE)
    elif (ages >= ADULT_YEARS).all():
        yield ..., ranges_at(measure, ADULT_YEARS)
    else:
        # NaN sorts last, so an unknown age has the band after the adults'.
        ends = [*(band.under for band in measure.children), ADULT_YEARS, math.inf]
        bands = np.searchsorted(ends, ages, side="right")
        for band in np.flatnonzero(np.bincount(bands)):
            rows = np.flatnonzero(bands == band)
            yield rows, ranges_at(measure, float(ages[rows[0]]))


def assess(
    measure: Measure,
    unit: Unit,
    values: Floats,
    ages: float | Floats = UNKNOWN_AGE,
    zero: Zero | None = None,
) -> Assessment:
    """`values` are in `unit`. `zero` is what 0 means, where that is not what the measure says."""
    base, zero, is_zero = as_charted(unit, values), zero or measure.zero, values == 0
    impossible, unusual = np.zeros((2, len(values)), bool)
    side = np.zeros(len(values), np.intp)
    for rows, ranges in by_age(measure, ages):
        impossible[rows] = ranges.limits.excludes(base[rows])
        unusual[rows] = ranges.usual.excludes(base[rows])
        side[rows] = critical_side(ranges.critical, base[rows])
    if measure.whole:
        impossible |= values % 1 > 0
    impossible[is_zero] = zero is Zero.MISSING
    side[impossible] = 0
    return Assessment(
        impossible, is_zero & (zero is Zero.ASK), unusual & ~impossible & ~is_zero, side
    )


def critical_side(critical: Critical, base: Any) -> Any:
    """`LOW`, `HIGH` or 0 for each value."""
    low = -math.inf if critical.low is None else critical.low
    high = math.inf if critical.high is None else critical.high
    below, above = (base <= low, base >= high) if critical.inclusive else (base < low, base > high)
    return LOW * below + HIGH * above


def meets(threshold: Threshold, unit: Unit, values: Floats) -> Mask:
    base = as_charted(unit, values)
    return base >= threshold.value if threshold.above else base < threshold.value


def as_charted(unit: Unit, values: Floats) -> Floats:
    """Values in the base unit, as a chart would convert them.

    11.1 mmol/L is 199.98 mg/dL, and stands for 200. So a conversion is rounded to three digits,
    unless that moves it further than the typed number's own last digit allows.
    """
    if (unit.factor, unit.offset) == (1, 0):
        return values
    with np.errstate(all="ignore"):
        base = unit.to_base(values)
        step = 10.0 ** (np.floor(np.log10(np.abs(base))) - _CHARTED_DIGITS + 1)
        charted = (np.rint(base / step) * step).round(9)
        moved = np.abs(charted - base) / (0.5 * unit.factor)
        allowed = moved < 1  # Decimals only narrow this, and are slow to count.
        allowed[allowed] = moved[allowed] < 10.0 ** -count_decimals(values[allowed])
        return np.where(allowed, charted, base)


def count_decimals(values: Floats) -> Indexes:
    """How many decimals each number needs, up to `MAX_DECIMALS`."""
    shifted = values[:, None] * 10.0 ** np.arange(MAX_DECIMALS)
    return (np.abs(shifted - np.rint(shifted)) > 1e-7 + 1e-13 * np.abs(shifted)).sum(axis=1)
