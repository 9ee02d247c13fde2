"""Dates that are placeholders, lie in the future, or lie far from the rest of their column."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.detect.findings import Cause
from app.engine.detect.records.date_order import find_dates_out_of_order
from app.engine.detect.records.date_slips import Span, as_date, date_verdict, day_number, readings
from app.engine.detect.records.flags import CERTAIN, LIKELY, Fault, checked_columns, flag_values
from app.engine.detect.records.half_converted import find_half_converted_dates
from app.engine.detect.records.headers import Topic, topic_of
from app.engine.detect.records.keys import BLANK, cell_keys
from app.engine.tables.columns import Column, Kind
from app.engine.tables.table import Table

_MICROSECONDS_A_DAY = 86_400_000_000
_YEAR = 365.25
_STRAY_SHARE = 0.03
_PAST_EVENTS = (Topic.BIRTH, Topic.DEATH, Topic.ADMISSION, Topic.DISCHARGE)
# The zeros of spreadsheets and databases, and what clerks type for "unknown" or "never".
_PLACEHOLDERS = {
    day_number(date.fromisoformat(text))
    for text in (
        *("0001-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01"),
        *("1901-01-01", "1904-01-01", "1911-11-11", "1960-01-01", "1970-01-01", "2099-01-01"),
        *("2099-12-31", "2999-12-31", "9999-01-01", "9999-09-09", "9999-12-31"),
    )
}
_PLACEHOLDER = Fault(
    0.97,
    Cause.MISSING_CODE,
    "This date is probably a placeholder for an unknown one.",
    "like a placeholder date",
    certain=True,
)


def find_wrong_dates(table: Table) -> Iterator[pd.DataFrame]:
    trusted = {}
    for column in checked_columns(table, Kind.DATE):
        yield from find_half_converted_dates(table, column)
        keys = cell_keys(table, column)
        days = np.where(keys == BLANK, np.nan, keys // _MICROSECONDS_A_DAY)
        verdicts = _verdicts(column, days[keys != BLANK])
        yield from flag_values(table, column.name, days, verdicts)
        wrong = [day for day, verdict in verdicts.items() if verdict.score >= LIKELY]
        trusted[column] = np.where(np.isin(days, wrong), np.nan, days).astype(np.float32)
    yield from find_dates_out_of_order(table, trusted)


def _verdicts(column: Column, known: NDArray[np.float64]) -> dict[float, Fault]:
    days, counts = np.unique(known, return_counts=True)
    special = np.isin(days, list(_PLACEHOLDERS))
    period = _period(days[~special], counts[~special])
    verdicts = {day: _PLACEHOLDER for day in days[special] if _is_placeholder(day, period)}
    days, counts = days[~special], counts[~special]

    topic = topic_of(column)
    latest = _latest_possible(topic, days, counts)
    outside = (days < period.low) | (days > period.high)
    isolated = counts[outside].sum() <= max(2, _STRAY_SHARE * counts.sum())
    allowed = Span(period.low, min(period.high, latest))
    for day in days[outside | (days > latest)]:
        fitting = list(readings(int(day), allowed))
        if day > latest:
            score = _future_score(topic, day in period)
            problem, pattern = "This date is in the future", "set in the future"
        else:
            score = _stray_score(day, period, topic, isolated, bool(fitting))
            problem, pattern = "This date is far from all the others", "far from the other dates"
        if score:
            verdicts[day] = date_verdict(score, problem, pattern, fitting)
    return verdicts


def _latest_possible(
    topic: Topic | None, days: NDArray[np.float64], counts: NDArray[np.intp]
) -> float:
    """Tomorrow, for the sake of time zones, unless the column is meant to lie ahead."""
    tomorrow = day_number(date.today()) + 1
    # Many dates ahead are plans, or were shifted to hide who the patients are. One is never many.
    tolerated = 0.5 if topic in _PAST_EVENTS else 0.05
    ahead = counts[days > tomorrow].sum() > max(1, tolerated * counts.sum())
    return np.inf if ahead or topic is Topic.PLANNED else tomorrow


def _period(days: NDArray[np.float64], counts: NDArray[np.intp]) -> Span:
    """The time that the column covers: its middle, and all that follows on without a long gap."""
    if counts.sum() < 3:
        return Span()
    share = np.cumsum(counts) / counts.sum()
    margin = max(0.1, 1.01 / counts.sum())
    first, last = np.searchsorted(share, [margin, 1 - margin])
    longest = max(days[last] - days[first], (2 if counts.sum() >= 20 else 10) * _YEAR)
    breaks = np.flatnonzero(np.diff(days) > longest)
    start = breaks[breaks < first].max(initial=-1) + 1
    end = breaks[breaks >= last].min(initial=len(days) - 1)
    return Span(days[start], days[end])


def _is_placeholder(day: float, period: Span) -> bool:
    if 1910 < as_date(int(day)).year < 2099:
        # People were born on 1 January 1970, so that date needs a column that lies elsewhere.
        return day < period.low - 20 * _YEAR
    return period == Span() or day not in Span(period.low - _YEAR, period.high + _YEAR)


def _future_score(topic: Topic | None, near_the_rest: bool) -> float:
    if topic in (Topic.BIRTH, Topic.DEATH):
        return CERTAIN
    return 0.4 if near_the_rest and topic not in _PAST_EVENTS else 0.85


def _stray_score(
    day: float, period: Span, topic: Topic | None, isolated: bool, explained: bool
) -> float:
    if max(period.low - day, day - period.high) > 80 * _YEAR or as_date(int(day)).year < 1890:
        return 0.97
    # An adult on a children's ward, an appointment far ahead or an earlier batch is nothing odd.
    if topic in (Topic.BIRTH, Topic.PLANNED) or not isolated:
        return 0
    return 0.7 if explained else 0.35
