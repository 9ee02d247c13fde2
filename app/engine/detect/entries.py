"""A second look at the values that people give as corrections."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from app.engine.arrays import Indexes
from app.engine.codebook.rule import Rule
from app.engine.detect.cells.model import CellModel
from app.engine.detect.findings import QUEUE, join_findings
from app.engine.detect.limits import apply_rules
from app.engine.detect.policy import apply_policy
from app.engine.detect.protocol.entries import doubts_by_protocol
from app.engine.detect.records.dates import find_wrong_dates
from app.engine.detect.records.flags import checked_columns
from app.engine.detect.records.identifiers import find_identifier_faults
from app.engine.detect.records.patients import Patients
from app.engine.errors import InputError
from app.engine.measures.measure import RelationKind
from app.engine.plausibility import messages
from app.engine.plausibility.verdicts import judge_value
from app.engine.tables.changes import apply_changes
from app.engine.tables.columns import Column, ColumnRole, Kind
from app.engine.tables.measured import ages, find_breaches, measured
from app.engine.tables.origins import name_line
from app.engine.tables.table import Table

_SAMPLE_ROWS, _OWN_ROWS = 600, 50
_COLUMNS = 4  # The typed one, and those that say most about it.


class Objection(NamedTuple):
    reason: str
    impossible: bool = False  # Otherwise a person may insist on the value.


def judge_entries(
    table: Table, column: str, entries: Mapping[int, str], rules: Sequence[Rule] = ()
) -> dict[int, Objection]:
    """What speaks against each of one column's canonical values. Both are keyed by row.

    One small model serves them all, so many cost little more than one.
    """
    target = table.column(column)
    for row in entries:
        if not 1 <= row <= table.row_count:
            raise InputError(f"There is no row {row:,}.")
    if not entries:
        return {}
    entered = np.fromiter(entries, np.intp) - 1
    own, others = _sample_positions(table, entered)
    at = np.searchsorted(own, entered)
    before = table.take(np.append(own, others))
    change = {"row": at + 1, "column": column, "value": list(entries.values()), "estimated": False}
    after = apply_changes(before, pd.DataFrame(change))
    objections: Iterable[tuple[int, Objection]] = ()
    if target in checked_columns(table, Kind.DATE):
        objections = _against_dates(before, after, at, column, len(own))
    elif target.role is ColumnRole.MEASUREMENT:
        objections = _against_numbers(before, after, at, target, len(own))
    breaches = doubts_by_protocol(after.slice(0, len(own)), target, rules)
    rows, found = dict(zip(at.tolist(), entries, strict=True)), dict[int, Objection]()
    for position, objection in chain(objections, ((n, Objection(why)) for n, why in breaches)):
        if position in rows:
            found.setdefault(rows[position], objection)
    return found


def _against_numbers(
    before: Table, after: Table, at: Indexes, target: Column, own_count: int
) -> Iterator[tuple[int, Objection]]:
    """By position, the gravest first. The patients' own rows come first in both tables."""
    entered, is_refused = after.take(at), np.zeros(len(at), bool)
    numbers, years = measured(entered, target), ages(entered)
    if target.measure and target.unit:
        is_refused = target.assess(numbers, years).impossible.copy()
        for n in np.flatnonzero(is_refused).tolist():
            verdict = judge_value(target.measure, target.unit, numbers[n], years[n])
            yield at[n], Objection(verdict.reason, impossible=True)
    for n, objection in _contradictions(before.take(at), entered, target):
        is_refused[n] = True
        yield at[n], objection
    if is_refused.all():
        return
    # A site's many answers may share one slip, so the model learns from few of them.
    fitted = np.r_[: min(own_count, _OWN_ROWS), own_count : after.row_count]
    after = _narrowed(after, target)
    model, visits = CellModel(rounds=1).fit(after.take(fitted)), after.slice(0, own_count)
    found = join_findings([model.predict(visits), apply_rules(visits)])
    found = found[found["row"].isin(at + 1) & (found["column"] == target.name)]
    found = apply_policy(visits, found.assign(partner=""))
    number = measured(visits, target)[found["row"].to_numpy() - 1]
    margin = (found["expected_high"] - found["expected_low"]) / 4
    is_near = number >= found["expected_low"] - margin
    is_near &= number <= found["expected_high"] + margin
    found = found[found["level"].isin(QUEUE) | found["critical"] | ~is_near]
    found = found.sort_values("level", key=lambda levels: ~levels.isin(QUEUE), kind="stable")
    yield from zip(found["row"] - 1, map(Objection, found["reason"]), strict=True)


def _sample_positions(table: Table, entered: Indexes) -> tuple[Indexes, Indexes]:
    """The patients' own nearest rows, and short runs of rows from all over the table."""
    own = np.unique(entered)
    if table.identifier:
        identifiers = table.values[table.identifier.name]
        patients = pc.index_in(identifiers, identifiers.take(own).drop_null().unique())
        patients = patients.fill_null(-1).to_numpy()
        same = np.flatnonzero(patients >= 0)
        same = same[np.argsort(patients[same], kind="stable")]
        is_entered = np.isin(same, own)
        anchors = pd.Series(same).where(is_entered).groupby(patients[same])
        distances = np.fmin(same - anchors.ffill(), anchors.bfill() - same)
        nearness = distances.groupby(patients[same]).rank(method="first")
        own = np.union1d(same[nearness <= _OWN_ROWS], own)
    run = np.arange(10)  # Neighbouring rows are often one patient's visits.
    starts = np.linspace(0, table.row_count - len(run), _SAMPLE_ROWS // len(run)).astype(np.intp)
    return own, np.setdiff1d((starts[:, None] + run).clip(0, table.row_count - 1), own)


def _against_dates(
    before: Table, after: Table, at: Indexes, column: str, own_count: int
) -> Iterator[tuple[int, Objection]]:
    """What the check would say of each date, or newly say of its patient."""
    was, now = _date_findings(before), _date_findings(after)
    direct = now[now["column"] == column]
    yield from zip(direct["row"] - 1, map(Objection, direct["reason"]), strict=True)
    # Of two dates that disagree, the check may blame the other.
    known = set(zip(was["row"], was["column"], strict=True))
    patients = Patients.of(after).first_of_patient
    entered = pd.Series(at).groupby(patients[at]).agg(list).to_dict()
    for other in now[now["row"].between(1, own_count) & now["level"].isin(QUEUE)].itertuples():
        if (other.row, other.column) in known:
            continue
        for position in entered.get(patients[other.row - 1], ()):
            where = "" if other.row == position + 1 else f" in {name_line(after, other.row)}"
            reason = f"With this date, {other.column}{where} would look wrong. {other.reason}"
            yield position, Objection(reason)


def _date_findings(table: Table) -> pd.DataFrame:
    # With no order of day and month, a person's entry is not taken for a spreadsheet's swap.
    table = replace(table, columns=tuple(replace(it, day_first=None) for it in table.columns))
    dates = join_findings(list(find_wrong_dates(table)))
    copies, wrong = np.zeros(table.row_count, bool), dates[dates["level"].isin(QUEUE)]
    return join_findings([dates, *find_identifier_faults(table, Patients.of(table), copies, wrong)])


def _contradictions(before: Table, after: Table, target: Column) -> Iterator[tuple[int, Objection]]:
    """Refuse a value that breaks a rule, unless the other value may be the one at fault."""
    columns, age = after.measurements, ages(after)
    old, new = (np.array([measured(each, c) for c in columns]) for each in (before, after))
    for values in (old, new):
        for column, line in zip(columns, values, strict=True):
            line[column.assess(line, age).impossible] = np.nan
    at = columns.index(target)
    was, now = (find_breaches(after.relations, columns, values) for values in (old, new))
    doubts: dict[int, Objection] = {}
    for earlier, breach in zip(was, now, strict=True):
        if at not in breach.columns:
            continue
        clause = breach.describe(columns)
        # A reversed pair is put right one half at a time, and a BMI may rest on the wrong weight.
        is_half_done = earlier.broken & ((new[at] > old[at]) == (at == breach.columns[0]))
        for n in np.flatnonzero(breach.broken).tolist():
            if breach.relation.kind is RelationKind.PRODUCT or is_half_done[n]:
                doubts[n] = Objection(
                    messages.sentence(clause, "one of them still needs correcting")
                )
            else:
                yield n, Objection(messages.sentence(clause, "that cannot be true"), True)
    yield from doubts.items()


def _narrowed(table: Table, target: Column) -> Table:
    """The table with only a few measurements, so that the model is fitted at once."""
    ranks = table.frame(column.name for column in table.measurements).rank()
    ranks = (ranks - ranks.mean()).fillna(0)
    links = (ranks.T @ ranks[target.name]).abs() / (np.linalg.norm(ranks, axis=0) + 1e-9)
    kept = {target.name, *links.nlargest(_COLUMNS).index}
    columns = tuple(
        column
        for column in table.columns
        if column.role is not ColumnRole.MEASUREMENT or column.name in kept or column.is_age
    )
    return replace(table, columns=columns)
