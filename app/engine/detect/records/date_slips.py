"""The ways in which a date is mistyped. Dates here are whole days since 1970."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache

from app.engine.detect.findings import RIVAL_SEPARATOR, Cause
from app.engine.detect.records.flags import Fault

_EPOCH = date(1970, 1, 1).toordinal()
_YEAR = 365.2425


@dataclass(frozen=True)
class Reading:
    """A date that may have been meant."""

    day: int
    slip: str


@dataclass(frozen=True)
class Span:
    """A stretch of days, or of gaps in days, with both ends included."""

    low: float = -math.inf
    high: float = math.inf

    def __contains__(self, day: float) -> bool:
        return self.low <= day <= self.high


def day_number(when: date) -> int:
    return when.toordinal() - _EPOCH


def as_date(day: int) -> date:
    """The nearest date that Python can hold."""
    return date.fromordinal(min(max(day + _EPOCH, 1), date.max.toordinal()))


def readings(day: int, within: Span) -> Iterator[Reading]:
    """The other dates in a span that one slip would turn into this one."""
    typed = as_date(day)
    if typed.day <= 12 and typed.day != typed.month:
        swapped = day_number(typed.replace(month=typed.day, day=typed.month))
        if swapped in within:
            yield Reading(swapped, "day and month swapped")
    years, start = _years_meant(typed.year), day_number(typed)
    first, last = (typed.year + (end - start) / _YEAR for end in (within.low, within.high))
    for year in years[bisect_left(years, first - 1) : bisect_right(years, last + 1)]:
        with suppress(ValueError):  # 29 February, or the year 0.
            if (meant := day_number(typed.replace(year=year))) in within:
                yield Reading(meant, "a mistyped year")


@cache
def _years_meant(year: int) -> list[int]:
    text = f"{year:04}"
    changed = {text[:i] + digit + text[i + 1 :] for i in range(4) for digit in "0123456789"}
    swapped = {text[:i] + text[i + 1] + text[i] + text[i + 2 :] for i in range(3)}
    centuries = {"19" + text[2:], "20" + text[2:]}
    years = {int(other) for other in changed | swapped | centuries} | {year - 1, year + 1}
    return sorted(years - {year})


def date_verdict(score: float, problem: str, pattern: str, fitting: list[Reading]) -> Fault:
    """A verdict that suggests a date only where a single one fits."""
    dates = [str(as_date(reading.day)) for reading in fitting]
    if len(fitting) == 1:
        reason = f"{problem}; probably {fitting[0].slip}: {dates[0]}."
        return Fault(score, Cause.DATE, reason, pattern, dates[0])
    rivals = RIVAL_SEPARATOR.join(dates) if len(dates) <= 3 else ""
    return Fault(score, Cause.DATE, f"{problem}.", pattern, rivals=rivals)
