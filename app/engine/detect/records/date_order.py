"""Dates of one row that come in the wrong order."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.arrays import Indexes, Mask
from app.engine.detect.records.date_slips import Span, as_date, date_verdict, readings
from app.engine.detect.records.flags import CERTAIN, Fault, flag_values
from app.engine.detect.records.headers import Topic, topic_of
from app.engine.sampling import sample_positions
from app.engine.tables.columns import Column, ColumnRole
from app.engine.tables.table import Table

_SAMPLE = 5_000
_ROWS_A_PAIR = 100  # The sample is topped up to this for columns that are seldom filled together.
_LEAST_ROWS = 20
_LEARNT_EXCEPTIONS = 0.05
_LONG_STAY_SCORE = 0.55
_SHORT_STAY = 22  # Days. Where nine gaps in ten are no longer, a far longer one is suspect.

Days = NDArray[np.floating]


@dataclass(frozen=True)
class _Order:
    """Two columns, of which one should not come after the other."""

    early: Column
    late: Column
    score: float
    usual_gap: Span
    early_span: Span  # Where the bulk of the column's dates lie.
    late_span: Span

    def fits(self, early: int, late: int) -> bool:
        return (
            late - early in self.usual_gap and early in self.early_span and late in self.late_span
        )


def find_dates_out_of_order(table: Table, days: Mapping[Column, Days]) -> Iterator[pd.DataFrame]:
    """`days` has each column's dates, with NaN for those that are missing or known to be wrong.

    The surest and closest pairs go first. A date that is blamed is then left out of the others,
    so that one slip does not accuse every later visit.
    """
    columns = list(days)
    if len(columns) < 2:
        return
    trusted = np.array(list(days.values()), np.float32)
    sample = trusted[:, _sample_rows(trusted)].copy()
    pairs = _screen_pairs(columns, sample)
    verdicts: dict[int, dict[int, Fault]] = defaultdict(dict)
    for early, late in pairs.closest_first():
        if not (pairs.is_short[early, late] or (trusted[late] < trusted[early]).any()):
            continue
        if order := _learn_order(columns[early], columns[late], sample[early], sample[late]):
            for at, row, verdict in _verdicts(order, early, late, trusted, pairs):
                verdicts[at][row] = verdict
                if verdict.score > _LONG_STAY_SCORE:
                    trusted[at, row] = np.nan
    for at, found in sorted(verdicts.items()):
        yield from flag_values(table, columns[at].name, np.arange(table.row_count), found)


def _sample_rows(days: Days) -> Indexes:
    """The rows from which the usual order of each pair of columns is learnt."""
    count = days.shape[1]
    chosen = sample_positions(count, _SAMPLE)
    if len(chosen) == count:
        return chosen
    sampled = (~np.isnan(days[:, chosen])).astype(np.float32)
    # As bits, since every pair of columns may have to be intersected.
    filled = np.array([np.packbits(~np.isnan(line)) for line in days])
    added = np.zeros_like(filled[0])
    for first, second in np.argwhere(np.triu(sampled @ sampled.T < _ROWS_A_PAIR, 1)).tolist():
        both = filled[first] & filled[second]
        places = np.flatnonzero(both > 0)
        places = places[sample_positions(len(places), _ROWS_A_PAIR)]
        added[places] |= both[places]
    return np.union1d(chosen, np.flatnonzero(np.unpackbits(added)))


@dataclass(frozen=True)
class _Pairs:
    """Each matrix has a line for the earlier column and an entry for the later."""

    is_ordered: Mask  # As far as a count of the exceptions can tell.
    is_certain: Mask
    is_short: Mask
    mean_gap: Days

    def closest_first(self) -> list[list[int]]:
        order = np.lexsort((self.mean_gap[self.is_ordered], ~self.is_certain[self.is_ordered]))
        return list(np.argwhere(self.is_ordered)[order].tolist())

    def conflicts(self, at: int, row: Days) -> int:
        """How many of the row's dates lie on the wrong side of this one."""
        later, earlier = self.is_ordered[at], self.is_ordered[:, at]
        return int(np.count_nonzero(later & (row < row[at]) | earlier & (row > row[at])))


def _screen_pairs(columns: list[Column], sample: Days) -> _Pairs:
    """All the pairs at once, since there may be millions."""
    filled, topics = (~np.isnan(sample)).astype(np.float32), [topic_of(it) for it in columns]
    known, sums = filled @ filled.T, filled @ np.nan_to_num(sample).T
    reversed_, long = np.zeros((2, len(columns), len(columns)), np.intp)
    for place, is_filled in enumerate(filled > 0):
        rows = sample if 2 * is_filled.sum() > len(is_filled) else sample[:, is_filled]
        reversed_[place] = np.bitwise_count(np.packbits(rows < rows[place], axis=1)).sum(axis=1)
        is_long = rows > rows[place] + _SHORT_STAY
        long[place] = np.bitwise_count(np.packbits(is_long, axis=1)).sum(axis=1)
    is_certain = np.zeros(known.shape, bool)
    for at in np.flatnonzero([topic is not None for topic in topics]):
        is_certain[at] = [_must_precede(columns[at], late) for late in columns]
    is_birth = np.array([[topic is Topic.BIRTH] for topic in topics])
    is_rare = reversed_ <= np.maximum(_LEARNT_EXCEPTIONS * known, 1)
    is_ordered = is_certain | is_rare & (is_birth | (known >= _LEAST_ROWS))
    np.fill_diagonal(is_ordered, False)
    is_short = long <= known / 10 + 1
    return _Pairs(is_ordered, is_certain, is_short, (sums - sums.T) / np.maximum(known, 1))


def _learn_order(early: Column, late: Column, firsts: Days, seconds: Days) -> _Order | None:
    gaps = seconds - firsts
    gaps = gaps[~np.isnan(gaps)].astype(float)
    if not len(gaps):
        return None
    if _must_precede(early, late) and (len(gaps) < _LEAST_ROWS or (gaps < 0).mean() <= 0.3):
        score = CERTAIN
    elif _nearly_always_precedes(gaps) or _follows_birth(early, late, gaps):
        score = 0.8
    else:
        return None
    proper = gaps[gaps >= 0]
    usual = Span(0, 30)
    if len(proper):
        low, high = np.quantile(proper, [0.05, 0.9])
        usual = Span(low / 2, 2 * high + 1)
    return _Order(early, late, score, usual, _span(firsts), _span(seconds))


def _span(days: Days) -> Span:
    low, high = np.quantile(days[~np.isnan(days)].astype(float), [0.02, 0.98])
    margin = 30 + 0.05 * (high - low)
    return Span(low - margin, high + margin)


def _must_precede(early: Column, late: Column) -> bool:
    first, second = topic_of(early), topic_of(late)
    if first is Topic.BIRTH:
        return (
            second in (Topic.ADMISSION, Topic.DISCHARGE, Topic.DEATH)
            or late.role is ColumnRole.VISIT
        )
    # A discharge can be recorded after a death.
    return first is Topic.ADMISSION and second in (Topic.DISCHARGE, Topic.DEATH)


def _follows_birth(early: Column, late: Column, gaps: Days) -> bool:
    """Whether the column's events come in the patients' lifetimes, as a mother's do not."""
    if topic_of(early) is not Topic.BIRTH or topic_of(late) is Topic.PLANNED:
        return False
    exceptions = np.count_nonzero(gaps < 0)
    is_rare = exceptions <= max(1, _LEARNT_EXCEPTIONS * len(gaps))
    return bool(is_rare and len(gaps) > 2 * exceptions)


def _nearly_always_precedes(gaps: Days) -> bool:
    """Whether the few reversed rows are exceptions to a rule, and not the tail of an overlap."""
    reversed_by = -gaps[gaps < 0]
    if len(gaps) < _LEAST_ROWS or len(reversed_by) > _LEARNT_EXCEPTIONS * len(gaps):
        return False
    if not len(reversed_by):
        return True
    reach = np.median(reversed_by)
    low, middle, high = np.quantile(gaps, [0.25, 0.5, 0.75])
    sharp_edge = np.count_nonzero((gaps >= 0) & (gaps <= reach)) >= 10 * len(reversed_by)
    return bool(sharp_edge or middle + reach > 4 * (high - low))


def _verdicts(
    order: _Order, early: int, late: int, days: Days, pairs: _Pairs
) -> Iterator[tuple[int, int, Fault]]:
    """The column, the row and the verdict of each date that this pair shows to be wrong."""
    gaps, places = days[late] - days[early], {order.early: early, order.late: late}
    for row in np.flatnonzero(gaps < 0).tolist():
        dates, own = (int(days[early, row]), int(days[late, row])), days[:, row]
        lead = pairs.conflicts(early, own) - pairs.conflicts(late, own)
        column, verdict = _blame(order, *dates, order.score, lead)
        yield places[column], row, verdict
    # A stay of 368 days, where stays last a week, is suspect only if one slip explains it.
    if order.usual_gap.high <= 2 * _SHORT_STAY + 1 and np.count_nonzero(gaps >= 0) >= _LEAST_ROWS:
        for row in np.flatnonzero(gaps > 2 * order.usual_gap.high + 20).tolist():
            dates = int(days[early, row]), int(days[late, row])
            column, verdict = _blame(order, *dates, _LONG_STAY_SCORE)
            if verdict.suggestion:
                yield places[column], row, verdict


def _blame(
    order: _Order, early: int, late: int, score: float, lead: int = 0
) -> tuple[Column, Fault]:
    """The date that contradicts more others, or that one slip would explain, or else the later.

    `lead` is how many more the early date contradicts.
    """
    earlies, lates = readings(early, order.early_span), readings(late, order.late_span)
    for_early = [r for r in earlies if order.fits(r.day, late)] if lead >= 0 else []
    for_late = [r for r in lates if order.fits(early, r.day)] if lead <= 0 else []
    if lead > 0 or (not (lead or for_late) and (for_early or topic_of(order.early) is Topic.BIRTH)):
        column, other, day, fitting = order.early, order.late, late, for_early
        side = "after" if early > late else "long before"
    else:
        # Where either date could be the slip, neither reading is offered as the answer.
        column, other, day, fitting = order.late, order.early, early, [] if for_early else for_late
        side = "before" if early > late else "long after"
    problem = f"This date is {side} {other.name} ({as_date(day)})"
    return column, date_verdict(score, problem, f"dated {side} {other.name}", fitting)
