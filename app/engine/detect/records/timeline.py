"""Each patient's rows in the order of time, for whatever draws on their other visits."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.records.headers import Topic, topic_of
from app.engine.detect.records.patients import first_of_patients
from app.engine.detect.records.schedule import scheduled_times
from app.engine.tables.columns import Column, ColumnRole, Kind, Mark
from app.engine.tables.meaning import vocabulary as words
from app.engine.tables.showing import shown_visit
from app.engine.tables.table import Table

_LEAST_REPEATED_SHARE = 0.1  # Fewer repeats than this are duplicates, not a design with visits.
# A longer series is cut into stretches, so that it can be worked on in parts.
LONGEST_SERIES = 5_000
_NO_CLOCK = (Topic.BIRTH, Topic.DEATH, Topic.PLANNED)


@dataclass(frozen=True, eq=False)
class Timeline:
    order: Indexes  # The positions of the rows. The other arrays follow it.
    patients: Indexes  # They ascend.
    times: Floats  # In days or in the visit's own numbers; NaN where unknown.

    @classmethod
    def of(cls, table: Table) -> "Timeline":
        """Visits with no number, date or telling name keep the order of the file."""
        patients, visit = first_of_patients(table), table.visit
        times = visit_numbers(table, visit) if visit else None
        is_timed = times is not None
        if times is None:
            clock = clock_column(table)
            times = read_times(table, clock) if clock else visit_schedule(table, visit)
        if times is None:
            times = np.full(table.row_count, np.nan)
        # A missed visit has no date, but still has its place among the patient's rows.
        is_known = is_timed | ~np.isin(patients, patients[np.isnan(times)])
        order = np.lexsort((np.where(is_known, times, 0), patients))
        patients = patients[order]
        place = np.arange(len(order)) - np.searchsorted(patients, patients)
        return cls(order, np.cumsum(place % LONGEST_SERIES == 0), times[order])

    @classmethod
    def without_visits(cls, count: int) -> "Timeline":
        return cls(np.arange(count), np.arange(count), np.full(count, np.nan))

    def part(self, start: int, count: int) -> "Timeline":
        """That of a table which holds only these rows, in this order."""
        rows = slice(start, start + count)
        return Timeline(np.arange(count), self.patients[rows], self.times[rows])

    def around(self, positions: Indexes) -> "Timeline":
        """Only the patients who have one of these rows."""
        is_chosen = np.zeros(self.patients.max(initial=0) + 1, bool)
        is_chosen[self.patients[np.isin(self.order, positions, kind="table")]] = True
        kept = is_chosen[self.patients]
        return Timeline(self.order[kept], self.patients[kept], self.times[kept])


def has_visits(table: Table) -> bool:
    if not table.identifier:
        return False
    identifiers = table.values[table.identifier.name].drop_null()
    return len(identifiers.unique()) < (1 - _LEAST_REPEATED_SHARE) * len(identifiers)


def clock_column(table: Table) -> Column | None:
    """The date that says when a row's values were taken: the visit, a sample's, or the first."""
    dates = [
        column
        for column in (*table.with_role(ColumnRole.VISIT), *table.with_role(ColumnRole.DATE))
        if column.kind is Kind.DATE
        and topic_of(column) not in _NO_CLOCK
        and not words.says(words.EXPORT_TIME, column.name)
    ]
    dates.sort(
        key=lambda column: (
            column.role is not ColumnRole.VISIT,
            not words.says(words.TAKEN, column.name),
        )
    )
    filled = [np.count_nonzero(table.cell_marks(c.name) == Mark.VALUE) for c in dates]
    return next((c for c, n in zip(dates, filled, strict=True) if n > max(filled) / 2), None)


def read_times(table: Table, column: Column) -> Floats:
    """A date as days since 1970."""
    if column.kind is Kind.NUMBER:
        return table.numbers(column.name)
    moments = table.values[column.name].to_numpy()
    return np.asarray((moments - np.datetime64(0, "D")) / np.timedelta64(1, "D"))


def visit_numbers(table: Table, column: Column) -> Floats | None:
    """A visit's number or date, or the number in names such as V2 and V10. Others have none."""
    if column.kind in (Kind.NUMBER, Kind.DATE):
        # "4 weeks" and "8 weeks" are read as numbers, and "Baseline" beside them as none.
        has_words = (table.cell_marks(column.name) == Mark.UNREADABLE).any()
        scheduled = visit_schedule(table, column) if has_words else None
        return read_times(table, column) if scheduled is None else scheduled
    codes, names = pd.factorize(table.values[column.name].to_pandas())
    parts = pd.Series(names).astype("str").str.extract(r"^(\D*)(\d+(?:\.\d+)?)")
    if parts[0].isna().any() or parts[0].str.casefold().nunique() != 1:
        return None
    return np.asarray(np.append(parts[1].astype(float), np.nan)[codes])


def visit_schedule(table: Table, column: Column | None) -> Floats | None:
    """Each row's time, as its visit's name tells it."""
    if column is None:
        return None
    codes, names = visit_names(table, column)
    times = scheduled_times(names) if names else None
    return None if times is None else np.asarray(np.append(times, np.nan)[codes])


def visit_names(table: Table, column: Column) -> tuple[Indexes, list[str]]:
    """Each row's place among the names, or -1. `week12` and `Week 12` are one."""
    marks = table.cell_marks(column.name)
    typed = table.typed[column.name].to_pandas().astype("str")
    codes, texts = pd.factorize(typed.mask(np.isin(marks, (Mark.BLANK, Mark.MISSING_CODE))))
    shown = pd.Series([shown_visit(column, text).strip() for text in texts], dtype="str")
    alike, _ = pd.factorize(shown.str.casefold().str.replace(r"[\s_]+", "", regex=True))
    return np.append(alike, -1)[codes], shown.groupby(alike).first().tolist()


def previous_known(known: Mask, patients: Indexes) -> Indexes:
    """Along the last axis, the place of the same patient's nearest earlier entry; or -1."""
    latest = np.full(known.shape, -1)
    places = np.where(known, np.arange(len(patients)), -1)
    latest[..., 1:] = np.maximum.accumulate(places, axis=-1)[..., :-1]
    return np.where(patients[latest] == patients, latest, -1)
