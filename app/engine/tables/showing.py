"""How pages, plots and reports show a column: in which unit, and with which words for codes."""

import re
from dataclasses import replace

import numpy as np

from app.engine.measures.measure import Numbers
from app.engine.tables.columns import Column, Kind
from app.engine.tables.declarations import EVENT, INSTRUMENT
from app.engine.tables.numbers import read_number
from app.engine.tables.table import Table
from app.engine.tables.texts import clean
from app.engine.wording import plain_number, upper_first

_YOUNGEST_IN_YEARS = 5  # Nobody pictures an adult of 21,105 days.
_SAMPLE = 2_000
_EVENT_NAME = re.compile(r"([a-z0-9_]+)_arm_(\d+)")


def shown_value(column: Column | None, text: str) -> str:
    """A declared choice's label, as `Male`. Anything else stays as it is."""
    return (column and _label_of(column, text)) or text


def shown_with_code(column: Column | None, text: str) -> str:
    """`Male (1)`, for wherever the code itself may be typed or looked up in the file."""
    label = shown_value(column, text)
    return text if label == text or label == text.strip() else f"{label} ({text.strip()})"


def shown_visit(column: Column | None, text: str) -> str:
    """As `shown_value`. No dictionary labels events or forms, so `week_4_arm_1` is `Week 4`."""
    name = column and (column.declared.name or column.name)
    if name == EVENT and (parts := _EVENT_NAME.fullmatch(text)):
        return name_in_words(parts[1]) + ("" if parts[2] == "1" else f" (arm {parts[2]})")
    return name_in_words(text) if name == INSTRUMENT else shown_value(column, text)


def name_in_words(name: str) -> str:
    return upper_first(name).replace("_", " ")


def _label_of(column: Column, text: str) -> str | None:
    if not column.declared.choices:
        return None
    text = clean(text)
    if column.kind is Kind.NUMBER and (number := read_number(text)) and not number.bound:
        text = plain_number(number.value(column.decimal_mark if "," in text else "."))
    return column.choices.get(text)


def shown_column(table: Table, name: str) -> Column:
    column = table.column(name)
    measure, unit = column.measure, column.unit
    if not (measure and unit) or not column.is_age or unit == measure.units[0]:
        return column
    ages = table.numbers(name)[:: table.row_count // _SAMPLE + 1]
    ages = ages[~np.isnan(ages)]
    if not len(ages) or unit.to_base(np.median(ages)) < _YOUNGEST_IN_YEARS:
        return column
    return replace(column, unit=measure.units[0], decimals=0)


def shown_numbers(table: Table, name: str, numbers: Numbers) -> Numbers:
    """These numbers of a column, in the unit that is shown."""
    unit = table.column(name).unit
    return unit.to_base(numbers) if unit and unit != shown_column(table, name).unit else numbers
