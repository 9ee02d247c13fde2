"""Changing cells.

A frame of changes has `row` (from 1), `column`, `value` and `estimated`, with at most one line for
a cell. Its values are canonical: a decimal point, an ISO date or a label, and "" for blank.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.errors import InputError
from app.engine.tables.columns import Column, ColumnRole, Kind, Mark
from app.engine.tables.dates import ISO, iso_text, read_date
from app.engine.tables.declarations import Datatype
from app.engine.tables.grid import one_chunk, text_array
from app.engine.tables.labels import category_finder, label_finder
from app.engine.tables.numbers import WEEKS, read_number, refuse_ambiguous, weeks_and_days
from app.engine.tables.parsing import moment_in_column, parse_cells, value_in_column
from app.engine.tables.plain import plain_numbers
from app.engine.tables.sparse import Held, with_cells
from app.engine.tables.store import ColumnStore
from app.engine.tables.table import Table
from app.engine.tables.texts import clean, quoted
from app.engine.wording import listed, plain_number

_LONGEST_ENTRY = 2_000
FEW_LABELS = 12


@dataclass(frozen=True, eq=False)
class ColumnChanges:
    column: Column
    positions: NDArray[np.int64]
    canonical: pa.Array
    estimated: NDArray[np.bool_]
    with_days: bool = False  # The column writes its weeks as `38+2`.

    @property
    def typed(self) -> pa.Array:
        """The new values, written as the column writes its own."""
        if self.with_days:
            weeks, texts = plain_numbers(self.canonical, "."), self.canonical.to_pylist()
            pairs = zip(weeks.tolist(), texts, strict=True)
            return text_array([weeks_and_days(n) if n >= 0 else text for n, text in pairs])
        if self.column.kind is Kind.NUMBER:
            return pc.replace_substring(self.canonical, ".", self.column.decimal_mark)
        if self.column.kind is Kind.DATE and self.column.date_format != ISO:
            style = self.column.date_format
            style = style.replace("%Y", r"\1").replace("%m", r"\2").replace("%d", r"\3")
            return pc.replace_substring_regex(self.canonical, r"^(\d{4})-(\d\d)-(\d\d)", style)
        return self.canonical


def changes_by_column(table: Table, changes: pd.DataFrame) -> Iterator[ColumnChanges]:
    if changes.empty:
        return
    if not changes["row"].between(1, table.row_count).all():
        raise InputError(f"A change names a row that is not among the {table.row_count:,} rows.")
    for name, lines in changes.groupby("column", sort=False, observed=True):
        canonical = one_chunk(pa.array(lines["value"].astype("str").fillna(""))).cast(pa.string())
        estimated = lines["estimated"].to_numpy(bool) & (lines["value"] != "").to_numpy(bool)
        positions = lines["row"].to_numpy(np.int64) - 1
        column = table.column(str(name))
        yield ColumnChanges(column, positions, canonical, estimated, _has_days(table, column))


def apply_changes(table: Table, changes: pd.DataFrame) -> Table:
    """A new table with the changes made. It shares the untouched columns with the old."""
    parts = (table.typed, table.values, table.marks)
    changed: tuple[dict[str, Held], ...] = ({}, {}, {})
    for change in changes_by_column(table, changes):
        name = change.column.name
        values, marks = parse_cells(_canonical(change.column), change.canonical)
        marks = np.where(change.estimated, np.int8(Mark.ESTIMATED), marks)
        news = (change.typed, values, pa.array(marks))
        for part, columns, new in zip(parts, changed, news, strict=True):
            columns[name] = with_cells(part.held(name), change.positions, new)
    if not changed[0]:
        return table
    new_typed, new_values, new_marks = map(ColumnStore.with_columns, parts, changed)
    return replace(table, typed=new_typed, values=new_values, marks=new_marks)


def parse_entry(column: Column, text: str) -> str:
    """The canonical form of what a person typed as a cell's value."""
    if not (cleaned := clean(text)):
        raise InputError(f"Type a value for {column.label}.")
    if len(cleaned) > _LONGEST_ENTRY:
        raise InputError(f"A value can have at most {_LONGEST_ENTRY:,} characters.")
    is_choice = (
        column.declared.datatype is Datatype.CHOICE and column.role is not ColumnRole.MEASUREMENT
    )
    if is_choice and column.choices:
        return _choice_entry(column, cleaned)
    if column.kind is Kind.NUMBER:
        return _number_entry(column, cleaned)
    if column.kind is Kind.DATE:
        return _date_entry(column, cleaned)
    if column.kind is Kind.CATEGORY:
        return _label_entry(column, cleaned)
    return cleaned


def _has_days(table: Table, column: Column) -> bool:
    if column.symbol != WEEKS:
        return False
    written = pc.match_substring_regex(table.typed[column.name], r"[0-9][^0-9.,]+[0-6]")
    return bool(2 * pc.sum(written).as_py() > np.isfinite(table.numbers(column.name)).sum())


def _canonical(column: Column) -> Column:
    return replace(column, decimal_mark=".")


def _number_entry(column: Column, cleaned: str) -> str:
    number = read_number(cleaned)
    if number is None or math.isnan(value := value_in_column(_canonical(column), number)):
        unit = f" in {column.symbol}" if column.symbol else ""
        raise InputError(f"{quoted(cleaned)} is not a number{unit}: type digits, such as 23.5.")
    refuse_ambiguous(cleaned, number)
    return number.bound + plain_number(value, 10)


def _choice_entry(column: Column, cleaned: str) -> str:
    """By its code, or by its label."""
    choices, declared = column.choices, column.declared.choices
    spelt = category_finder(column)(cleaned) or cleaned
    for candidate in (cleaned, spelt):
        if candidate in choices:
            return candidate
    shown = [f"{label} ({code})" for code, label in declared[:FEW_LABELS]]
    shown += ["another of its codes"] if declared[FEW_LABELS:] else []
    raise InputError(f"{column.label} has no choice {quoted(cleaned)}: type {listed(shown, 'or')}.")


def _label_entry(column: Column, cleaned: str) -> str:
    label = label_finder(column.labels)(cleaned) or cleaned
    # A column with one label, such as a tick box, has not shown what else it allows. Nor has a
    # codebook's text field.
    is_closed = 1 < len(column.labels) <= FEW_LABELS and not column.declared.form
    if is_closed and label not in column.labels:
        choices = listed([quoted(each) for each in column.labels], "or")
        raise InputError(f"{column.label} has no label {quoted(cleaned)}: type {choices}.")
    return label


def _date_entry(column: Column, cleaned: str) -> str:
    date = read_date(cleaned)
    moment = moment_in_column(column, cleaned) if date else None
    if date is None or moment is None:
        raise InputError(f"{quoted(cleaned)} is not a date: type it as year-month-day.")
    if column.day_first is None and date.moment(False, column.latest_year) not in (None, moment):
        raise InputError(f"{quoted(cleaned)} could be two dates: type it as year-month-day.")
    return iso_text(moment)
