"""Values that are not among a field's declared choices, or not of its declared type."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from app.engine.arrays import Mask
from app.engine.detect.findings import Cause
from app.engine.detect.protocol.breaches import BREACH, count, flag_breaches
from app.engine.detect.records.flags import CERTAIN
from app.engine.detect.records.keys import encode
from app.engine.tables.columns import Column, ColumnRole, Kind, Mark
from app.engine.tables.dates import read_date
from app.engine.tables.declarations import Datatype
from app.engine.tables.numbers import read_number
from app.engine.tables.table import Table
from app.engine.tables.texts import clean, means_no_value
from app.engine.wording import listed

_CHOICES_SHOWN = 6
_TYPE_WORDS = {
    Datatype.INTEGER: "a whole number",
    Datatype.NUMBER: "a number",
    Datatype.DATE: "a full date",
}
# These say that a value is strange in itself, which a declared answer is not.
_STRAYS = (
    *(Cause.MISSING_CODE, Cause.DECIMAL, Cause.UNIT, Cause.DIGITS, Cause.SIGN, Cause.ZERO),
    *(Cause.UNKNOWN, Cause.EXTREME, Cause.UNREADABLE, Cause.SPELLING),
)


def find_wrong_kinds(table: Table, column: Column) -> Iterator[pd.DataFrame]:
    if column.declared.datatype is Datatype.CHOICE:
        cause, pattern, score = Cause.CHOICE, "not among the choices", CERTAIN
    else:
        cause, pattern, score = Cause.DATATYPE, "of the wrong type", BREACH
    if (rows := is_disallowed(table, column)).any():
        tested, reason = count(has_value(table, column)), describe_allowed(column)
        more = {"cause": cause, "pattern": pattern, "reason": reason}
        yield from flag_breaches(table, column.name, np.flatnonzero(rows), tested, score, **more)


def describe_allowed(column: Column) -> str:
    declared = column.declared
    if declared.datatype in _TYPE_WORDS:
        return f"The codebook asks for {_TYPE_WORDS[declared.datatype]} here."
    if len(declared.choices) > _CHOICES_SHOWN:
        return f"This is none of the codebook’s {len(declared.choices):,} choices."
    choices = [code if code == label else f"{label} ({code})" for code, label in declared.choices]
    return f"The codebook allows only {listed(choices, 'or')}."


def has_value(table: Table, column: Column) -> Mask:
    marks = table.cell_marks(column.name)
    found = np.isin(marks, (Mark.BLANK, Mark.MISSING_CODE, Mark.ESTIMATED), invert=True)
    if column.kind is Kind.NUMBER and (codes := (*column.codes, *column.declared.missing)):
        found &= ~np.isin(table.numbers(column.name), codes)
    return found


def is_disallowed(table: Table, column: Column) -> Mask:
    datatype, marks = column.declared.datatype, table.cell_marks(column.name)
    if datatype is Datatype.CHOICE and column.declared.choices:
        return has_value(table, column) & ~is_choice(table, column)
    if datatype not in _TYPE_WORDS:
        return np.zeros(table.row_count, bool)
    rows = has_value(table, column)
    if column.kind is not (Kind.DATE if datatype is Datatype.DATE else Kind.NUMBER):
        return rows & ~_by_text(table, column, rows, lambda text: _reads_as(datatype, text))
    wrong = marks != Mark.VALUE.value
    if datatype is Datatype.INTEGER:
        wrong |= table.numbers(column.name) % 1 > 0
    return np.asarray(rows & wrong)


def is_choice(table: Table, column: Column) -> Mask:
    """An export holds the codes, or else their labels."""
    declared = column.declared
    texts = {clean(text).casefold() for choice in declared.choices for text in choice}
    numbers = {found.with_point for code, _ in declared.choices if (found := read_number(code))}
    marks, chosen = table.cell_marks(column.name), np.zeros(table.row_count, bool)
    if column.kind is Kind.NUMBER:
        chosen = np.isin(table.numbers(column.name), list(numbers)) & (marks == Mark.VALUE.value)

    def is_listed(text: str) -> bool:
        # A ticked box may be exported as its own label.
        is_box = bool(declared.checkbox) and declared.label.endswith(f": {text}")
        return is_box or text.casefold() in texts

    return chosen | _by_text(table, column, ~chosen & (marks != Mark.BLANK.value), is_listed)


def without_declared_answers(table: Table, findings: pd.DataFrame) -> pd.DataFrame:
    """A rare answer is no stray code or misspelling. A measurement's labels are another matter."""
    kept, rows = np.ones(len(findings), bool), findings["row"].to_numpy()
    for column in table.columns:
        is_list = (
            column.declared.datatype is Datatype.CHOICE or column.role is not ColumnRole.MEASUREMENT
        )
        if column.declared.choices and is_list:
            strays = (findings["column"] == column.name) & findings["cause"].isin(_STRAYS)
            if len(lines := np.flatnonzero(strays & (rows > 0))):
                is_answer = is_choice(table, column) & has_value(table, column)
                kept[lines] = ~is_answer[rows[lines] - 1]
    return findings if kept.all() else findings[kept]


def _by_text(table: Table, column: Column, rows: Mask, test: Callable[[str], bool]) -> Mask:
    """The test of each distinct text among these rows; false in the others."""
    found = np.zeros(table.row_count, bool)
    if rows.any():
        codes, texts = encode(pc.filter(table.typed[column.name], rows))
        found[rows] = np.array([test(clean(text)) for text in texts.to_pylist()])[codes]
    return found


def _reads_as(datatype: Datatype, text: str) -> bool:
    if means_no_value(text):
        return True
    if datatype is Datatype.DATE:
        return read_date(text) is not None
    if (number := read_number(text)) is None or number.bound or number.suffix:
        return False
    return datatype is Datatype.NUMBER or 0 in (number.with_point % 1, number.with_comma % 1)
