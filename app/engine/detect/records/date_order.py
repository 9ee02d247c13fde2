"""Dates of one row that come in the wrong order."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.detect.records.date_slips import Span, as_date, date_verdict, readings
from app.engine.detect.records.flags import CERTAIN, Verdict, flag_values
from app.engine.detect.records.headers import Topic, topic_of
from app.engine.sampling import sample_positions
from app.engine.tables.columns import Column, Role
from app.engine.tables.table import Table

_SAMPLE = 5_000
_MOST_COLUMNS = 30  # The pairs grow with the square of this.
_MOST_STUDIED = 2_000  # Rows of one pair for which a suggestion is sought.
_LEAST_ROWS = 20
_LEARNT_EXCEPTIONS = 0.05

Days = NDArray[np.float64]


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
    """`days` has each column's dates, with NaN for those that are missing or known to be wrong."""
    chosen = sample_positions(table.row_count, _SAMPLE)
    columns = sorted(days, key=lambda column: topic_of(column) is None)[:_MOST_COLUMNS]
    sample = {column: days[column][chosen] for column in columns}
    orders = [o for pair in permutations(columns, 2) if (o := _learn_order(*pair, sample))]
    for order in sorted(orders, key=lambda order: -order.score):
        for column, verdicts in _verdicts(order, days[order.early], days[order.late]).items():
            yield from flag_values(table, column.name, np.arange(table.row_count), verdicts)


def _learn_order(early: Column, late: Column, sample: Mapping[Column, Days]) -> _Order | None:
    gaps = sample[late] - sample[early]
    gaps = gaps[~np.isnan(gaps)]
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
    return _Order(early, late, score, usual, _span(sample[early]), _span(sample[late]))


def _span(days: Days) -> Span:
    low, high = np.nanquantile(days, [0.02, 0.98])
    margin = 30 + 0.05 * (high - low)
    return Span(low - margin, high + margin)


def _must_precede(early: Column, late: Column) -> bool:
    first, second = topic_of(early), topic_of(late)
    if first is Topic.BIRTH:
        return second in (Topic.ADMISSION, Topic.DISCHARGE, Topic.DEATH) or late.role is Role.VISIT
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


def _verdicts(order: _Order, early: Days, late: Days) -> dict[Column, dict[int, Verdict]]:
    gaps = late - early
    verdicts: dict[Column, dict[int, Verdict]] = defaultdict(dict)
    reversed_rows = np.flatnonzero(gaps < 0).tolist()
    for rank, position in enumerate(reversed_rows):
        dates = int(early[position]), int(late[position])
        column, verdict = _blame(order, *dates, order.score, explain=rank < _MOST_STUDIED)
        verdicts[column][position] = verdict
    # A stay of 368 days, where stays last a week, is suspect only if one slip explains it.
    if order.usual_gap.high <= 45 and np.count_nonzero(gaps >= 0) >= _LEAST_ROWS:
        for position in np.flatnonzero(gaps > 2 * order.usual_gap.high + 20)[
            :_MOST_STUDIED
        ].tolist():
            column, verdict = _blame(order, int(early[position]), int(late[position]), 0.55)
            if verdict.suggestion:
                verdicts[column][position] = verdict
    return verdicts


def _blame(
    order: _Order, early: int, late: int, score: float, explain: bool = True
) -> tuple[Column, Verdict]:
    """The date that one slip would explain, or else the one that should be later."""
    for_early, for_late = [], []
    if explain:
        for_early = [r for r in readings(early) if order.fits(r.day, late)]
        for_late = [r for r in readings(late) if order.fits(early, r.day)]
    if not for_late and (for_early or topic_of(order.early) is Topic.BIRTH):
        column, other, day, fitting = order.early, order.late, late, for_early
        side = "after" if early > late else "long before"
    else:
        # Where either date could be the slip, neither reading is offered as the answer.
        column, other, day, fitting = order.late, order.early, early, [] if for_early else for_late
        side = "before" if early > late else "long after"
    problem = f"This date is {side} {other.name} ({as_date(day)})"
    return column, date_verdict(score, problem, f"dated {side} {other.name}", fitting)
