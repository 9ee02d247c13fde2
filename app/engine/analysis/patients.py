"""One row for each patient, since a plain model takes every row for another person.

A visit that a patient never came to becomes a blank here, which can then be imputed.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from app.engine.analysis.plan import Plan
from app.engine.arrays import Indexes, Mask
from app.engine.caching import cached_on_argument
from app.engine.detect.records.patients import Patients
from app.engine.detect.records.schedule import BASELINE
from app.engine.detect.records.timeline import Timeline, has_visits, visit_names, visit_schedule
from app.engine.measures.words import split_words
from app.engine.tables.columns import Column, ColumnRole, Kind, Mark
from app.engine.tables.store import ColumnStore
from app.engine.tables.table import Table
from app.engine.wording import counted

FIRST, LAST = "(first)", "(last)"
_MOST_VISITS = 24
_STRAY_SHARE = 0.02  # Of the patients with two values. A slip does not make sex vary.


@dataclass(frozen=True, eq=False)
class PatientTable:
    table: Table
    outcome: str | None  # The column that holds it at the chosen visit.
    visits: dict[str, str]  # Each column that was added for a later visit, with the visit's label.
    cautions: list[str] = field(default_factory=list)


@cached_on_argument
def visits_of(table: Table) -> dict[str, str]:
    """The labels of the schedule's visits in their order, or of a first and a last; or none."""
    if not has_visits(table):
        return {}
    if (column := table.visit) and 1 < len(table.typed[column.name].unique()) <= 2 * _MOST_VISITS:
        codes, names = visit_names(table, column)
        if 1 < len(names) <= _MOST_VISITS:
            if (times := visit_schedule(table, column)) is None or column.kind is Kind.DATE:
                times = _places(table)[0].astype(float)
            order = pd.Series(times).groupby(codes).mean().drop(-1, errors="ignore")
            names = [names[at] for at in order.sort_values(kind="stable").index]
            return {name: f"{column.label} {name}" if name.isdecimal() else name for name in names}
    return {FIRST: "the first visit", LAST: "the last visit"}


def usual_baseline(visits: Collection[str]) -> str:
    """The visit that is called so, where a screening comes before it."""
    return next(filter(BASELINE.search, visits), next(iter(visits), ""))


class Widener:
    """Takes each patient's cells from the rows of a table with visits."""

    def __init__(self, table: Table, visits: dict[str, str], baseline: str, visit: str) -> None:
        self._table, self._visits, self._baseline, self._visit = table, visits, baseline, visit
        self._patients, own_rows = pd.factorize(Patients.of(table).first_of_patient)
        self._count, (self._places, self._sizes) = len(own_rows), _places(table)
        self._in_time = np.argsort(self._places, kind="stable")
        self._names = visit_names(table, table.visit) if table.visit else None

    def varies(self, name: str, *, is_outcome: bool) -> bool:
        """If not, the visit that records it speaks for all. A rare event is no slip."""
        own = self._by_patient(name, self._recorded(name))
        strays = 0 if is_outcome else _STRAY_SHARE * (own.size() > 1).sum()
        return bool((own.min() < own.max()).sum() > strays)

    def widen(self, varying: Collection[str], plan: Plan) -> PatientTable:
        """Each column at the baseline, and a `varying` outcome at each visit up to its own too."""
        table, baseline = self._table, self._rows_at(self._baseline)
        rows = {
            column: self._choose(column.name, baseline)
            if column.name in varying
            else self._choose(column.name, np.ones(table.row_count, bool), baseline)
            for column in table.columns
            if column.role is not ColumnRole.VISIT
        }
        parts = {column: _cells_at(table, column.name, own) for column, own in rows.items()}
        cautions = list(self._cautions(plan, varying, rows))
        added, outcome = {}, plan.outcome
        if outcome is not None and outcome in varying and self._visit != self._baseline:
            column, order = table.column(outcome), list(self._visits)
            between = order[order.index(self._baseline) + 1 : order.index(self._visit)]
            lasting = self._lasting(column, [self._baseline, *between])
            # Imputed one by one, the visits between could bring a dead patient back.
            for key in [*(between if lasting is None else ()), self._visit]:
                own = self._choose(column.name, self._rows_at(key))
                if lasting is not None:
                    is_carried = (lasting >= 0) & ~np.append(self._recorded(outcome), False)[own]
                    own = np.where(is_carried, lasting, own)
                    cautions += [_carried(column, int(is_carried.sum()))] * bool(is_carried.any())
                later = _at_visit(table, column, key)
                parts[later], added[later.name] = (
                    _cells_at(table, column.name, own),
                    self._visits[key],
                )
            outcome = later.name
        names = [column.name for column in parts]
        typed, values, marks = (
            ColumnStore.unpack(pa.table(list(it), names))
            for it in zip(*parts.values(), strict=True)
        )
        wide = replace(
            table, columns=tuple(parts), typed=typed, values=values, marks=marks, lines=None
        )
        return PatientTable(wide, outcome, added, cautions)

    def _rows_at(self, key: str) -> Mask:
        if key in (FIRST, LAST) or self._names is None:
            is_last = (self._places == self._sizes - 1) & (self._places > 0)
            return self._places == 0 if key == FIRST else is_last
        codes, names = self._names
        return np.isin(codes, [at for at, name in enumerate(names) if name == key])

    def _recorded(self, name: str) -> Mask:
        return np.asarray(self._table.values[name].to_pandas().notna())

    def _codes(self, name: str) -> Indexes:
        return pd.factorize(self._table.values[name].to_pandas())[0]

    def _by_patient(self, name: str, rows: Mask) -> Any:
        return pd.Series(self._codes(name)[rows]).groupby(self._patients[rows])

    def _choose(self, name: str, *preferred: Mask) -> Indexes:
        """Each patient's first row with a value, in the last of these that has one. Or else -1."""
        chosen, recorded = np.full(self._count, -1), self._recorded(name)
        for rows in (*preferred, *(each & recorded for each in preferred)):
            own = self._in_time[rows[self._in_time]][::-1]
            chosen[self._patients[own]] = own
        return chosen

    def _lasting(self, column: Column, keys: list[str]) -> Indexes | None:
        """For an event that nobody comes back from, such as death: the row that has it by then."""
        codes = self._codes(column.name)
        if codes.max() != 1:
            return None
        own = self._in_time[codes[self._in_time] >= 0]
        before = pd.Series(codes[own]).groupby(self._patients[own]).shift().to_numpy()
        if len(reached := np.unique(codes[own][before == 1 - codes[own]])) != 1:
            return None
        earlier = np.any([self._rows_at(key) for key in keys], axis=0)
        return self._choose(column.name, earlier & (codes == reached[0]))

    def _cautions(
        self, plan: Plan, varying: Collection[str], rows: dict[Column, Indexes]
    ) -> Iterator[str]:
        order, visits = list(self._visits), self._visits
        visit, count = self._table.visit, len(self._names[1]) if self._names else 0
        if visit and visit.kind is not Kind.DATE and count > _MOST_VISITS:
            yield (
                f"{visit.label} has {count:,} values, and a schedule may have {_MOST_VISITS}. "
                "So only each patient's first and last visits can be chosen."
            )
        if plan.outcome in varying and self._visit == LAST:
            yield "Follow-up differs: whoever left early counts with their last visit."
        if plan.outcome in varying and order.index(self._visit) < order.index(self._baseline):
            yield f"{visits[self._visit]} seems to come before {visits[self._baseline]}."
        at = {key: self._rows_at(key) for key in order}
        for name in plan.columns:
            column, recorded = self._table.column(name), self._recorded(name)
            keys = dict.fromkeys([self._baseline, *[self._visit] * (name == plan.outcome)])
            if name not in varying:
                taken = rows[column][recorded[rows[column]]]
                usual = max(order, key=lambda key: at[key][taken].sum())
                if usual not in keys and order.index(usual) > order.index(self._baseline):
                    yield f"{column.label} is taken from {visits[usual]}, where it is recorded."
                continue
            for key in keys:
                own = self._by_patient(name, at[key] & recorded)
                if count := int((own.min() < own.max()).sum()):
                    yield (
                        f"{column.label} has two different values at {visits[key]} in "
                        f"{counted(count, 'patient')}. The first is used."
                    )


def _carried(column: Column, count: int) -> str:
    return (
        f"In nobody does {column.label} change back, so it is carried forward for "
        f"{counted(count, 'patient')} in whom it changed at an earlier visit."
    )


def _places(table: Table) -> tuple[Indexes, Indexes]:
    """For each row, its place in time among its patient's rows, and their number."""
    order = Timeline.of(table).order
    own = pd.Series(order, order).groupby(Patients.of(table).first_of_patient[order])
    return own.cumcount().sort_index().to_numpy(), own.transform("size").sort_index().to_numpy()


def _cells_at(table: Table, name: str, positions: Indexes) -> tuple[pa.ChunkedArray, ...]:
    """Typed text, values and marks. -1 gives a blank."""
    at = pa.array(positions, mask=positions < 0)
    values = table.values[name].take(at)
    return (
        table.typed[name].take(at).fill_null(""),
        values.fill_null(np.nan) if pa.types.is_floating(values.type) else values,
        table.marks[name].take(at).fill_null(Mark.BLANK.value),
    )


def _at_visit(table: Table, column: Column, key: str) -> Column:
    """The form's logic was about another row, so it is dropped."""
    name = f"{column.name}.{'_'.join(split_words(key))}"
    while name in table:
        name += "_"
    declared = replace(column.declared, name="", form="", shown_if="", formula="")
    return replace(column, name=name, role=ColumnRole.OUTCOME, declared=declared)
