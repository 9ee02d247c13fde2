"""Identifiers that are damaged, used twice, or shared by what look like two people."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.detect.findings import Cause
from app.engine.detect.records.flags import CERTAIN, checked_columns, citing_rows, flag
from app.engine.detect.records.headers import Topic, topic_of
from app.engine.detect.records.keys import BLANK, cell_keys, first_positions, row_keys
from app.engine.detect.records.patients import (
    Patients,
    are_exceptions,
    damaged_identifiers,
    repeats,
)
from app.engine.tables.columns import Column, ColumnRole, Kind
from app.engine.tables.table import Table

_AGE_SLACK_YEARS = 2
_SEVERAL = 5
_RARE_SHARE = 0.03


def find_identifier_faults(
    table: Table, patients: Patients, copies: NDArray[np.bool_], wrong: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    """`copies` are the rows already found to be duplicates, and `wrong` the cells found wrong."""
    for column in table.with_role(ColumnRole.IDENTIFIER):
        yield from _damaged(table, column)
    returning = repeats(patients.first_of_patient) & ~copies
    if table.identifier is None or not returning.any():
        return
    name = table.identifier.name
    conflicts = []
    if are_exceptions(returning):
        conflicts = list(_two_people(table, name, patients.first_of_patient, returning))
        yield from conflicts
    else:
        for column in _fixed_columns(table):
            rows = wrong["row"][wrong["column"] == column.name]
            yield from _changed_facts(table, column, patients.first_of_patient, rows)
    # Several second rows that all describe the same person are patients who came back.
    came_back = (
        not patients.visit_columns
        and np.count_nonzero(returning) >= _SEVERAL
        and bool(_fixed_columns(table))
        and not conflicts
    )
    yield from _used_twice(table, name, patients, copies, 0.3 if came_back else 0.8)


def _damaged(table: Table, column: Column) -> Iterator[pd.DataFrame]:
    positions = np.flatnonzero(damaged_identifiers(table, column))
    if len(positions):
        yield flag(
            table,
            column.name,
            positions,
            CERTAIN,
            cause=Cause.DAMAGED_ID,
            reason="A spreadsheet has rounded this identifier, so export it again as text.",
            pattern="rounded by a spreadsheet",
        )


def _used_twice(
    table: Table, name: str, patients: Patients, copies: NDArray[np.bool_], score: float
) -> Iterator[pd.DataFrame]:
    again = repeats(patients.first_of_visit) & ~copies
    if not again.any() or not are_exceptions(again):
        return
    positions = np.flatnonzero(again)
    what = "identifier and visit" if patients.visit_columns else "identifier"
    yield flag(
        table,
        name,
        positions,
        score,
        cause=Cause.DUPLICATE_ID,
        reason=citing_rows(
            table,
            f"{{}} has the same {what}, with other values.",
            patients.first_of_visit[positions],
        ),
        pattern="used twice",
    )


def _fixed_columns(table: Table) -> list[Column]:
    """Sex and date of birth, which should not differ between one patient's rows."""
    columns = checked_columns(table, Kind.DATE, Kind.CATEGORY, Kind.NUMBER)
    return [
        column
        for column in columns
        if column.role is not ColumnRole.MEASUREMENT
        and topic_of(column) is (Topic.BIRTH if column.kind is Kind.DATE else Topic.SEX)
    ]


def _two_people(
    table: Table, name: str, first: NDArray[np.intp], returning: NDArray[np.bool_]
) -> Iterator[pd.DataFrame]:
    """In a table of one row a patient, a second row that describes somebody else."""
    later = np.flatnonzero(returning)
    earlier = first[later]
    conflicts = {}
    for column in _fixed_columns(table):
        keys = cell_keys(table, column)
        known = (keys[later] != BLANK) & (keys[earlier] != BLANK)
        conflicts[column.name] = known & (keys[later] != keys[earlier])
    for column in table.measurements:
        if column.measure and column.unit and column.measure.key == "age":
            years = column.unit.to_base(table.numbers(column.name))
            gap = np.abs(years[later] - years[earlier])
            conflicts[column.name] = gap > _years_covered(table) + _AGE_SLACK_YEARS
    for other, differs in conflicts.items():
        if differs.any():
            reason = citing_rows(
                table, f"{{}} has the same identifier but another {other}.", earlier[differs]
            )
            yield flag(
                table,
                name,
                later[differs],
                0.9,
                cause=Cause.DUPLICATE_ID,
                reason=reason,
                pattern="shared by two people",
            )


def _years_covered(table: Table) -> float:
    """How much older a patient can be at a later visit."""
    if table.visit is None or table.visit.kind is not Kind.DATE:
        return 10
    dates = table.values[table.visit.name].to_pandas()
    return float((dates.max() - dates.min()) / pd.Timedelta(days=365.25))


def _changed_facts(
    table: Table, column: Column, patient: NDArray[np.intp], wrong_rows: pd.Series
) -> Iterator[pd.DataFrame]:
    """In a table of repeated visits, a sex or date of birth that the patient's other rows deny."""
    keys = cell_keys(table, column)
    known = np.flatnonzero(keys != BLANK)
    known = known[~np.isin(known + 1, wrong_rows)]  # What is wrong in itself is no witness.
    keys, patient = keys[known], first_positions(patient[known])
    if np.array_equal(keys, keys[patient]):
        return
    alike = first_positions(row_keys([patient, keys], len(known)))
    weights = 2 * np.bincount(alike)[alike]
    if column.kind is not Kind.DATE:  # Of a sex seen as often as another, the rare one is wrong.
        same = first_positions(keys)
        weights += np.bincount(same)[same] > _RARE_SHARE * len(known)
    winner = _heaviest(patient, weights)
    odd = alike != alike[winner]
    if not are_exceptions(odd):
        return
    rival = _heaviest(patient, np.where(odd, weights, 0))
    tied = odd[rival] & (weights[rival] == weights[winner])
    blamed = odd | tied
    witnesses = known[np.where(odd, winner, rival)[blamed]]
    values = table.values[column.name].take(witnesses).to_pandas()
    texts = values.map("{:g}".format) if column.kind is Kind.NUMBER else values.astype("str")
    yield flag(
        table,
        column.name,
        known[blamed],
        np.where(tied[blamed], 0.5, 0.9),
        cause=Cause.CONTRADICTION,
        suggestion=texts.where(~tied[blamed], ""),
        reason=citing_rows(table, "The same patient has another value in {}.", witnesses),
        pattern="unlike the same patient's other rows",
    )


def _heaviest(patient: NDArray[np.intp], weights: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each row, the first of its patient's rows that have the greatest weight."""
    count = len(patient)
    best = np.zeros(count, dtype=np.intp)
    np.maximum.at(best, patient, weights * count + np.arange(count)[::-1])
    return count - 1 - best[patient] % count
