"""Cells that hold neither a value of their column's kind nor a word for missing."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from app.engine.detect.findings import Cause
from app.engine.detect.records.flags import CERTAIN, Fault, checked_columns, flag_values
from app.engine.detect.records.keys import encode
from app.engine.detect.records.off_scale import words_verdict
from app.engine.measures.measure import Range
from app.engine.tables.columns import Column, Kind, Mark
from app.engine.tables.dates import read_date
from app.engine.tables.meaning.vocabulary import is_unit
from app.engine.tables.numbers import read_number
from app.engine.tables.parsing import value_in_column
from app.engine.tables.table import Table
from app.engine.wording import plain_number

MOST_STUDIED = 5_000  # Distinct texts of one column for which a suggestion is sought.
_LONGEST_SLIP = 30
_LOOK_ALIKES = str.maketrans("OoIl|", "00111")
_STRAY_KEYS = " `'\"*#;:_=\\/[].,"
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_REMARKED = re.compile(
    r"(?:\D*?[ (~?:])??(?P<number>(?:[<>≤≥]=? ?|-)?\d+(?:[.,]\d+)?)"
    r"(?P<remark>[ (,;?]\D*|[^\W\d]{3}\D*|)"
)
_LONGEST_REMARK = 200
_ANSWERS = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}
_DAY_MONTH_YEAR = re.compile(r"([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4})")
_YEAR_MONTH_DAY = re.compile(r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})")

_ZERO_OR_ONE = Range(0, 1)
_MADE_A_DATE = "turned into a date"
_NO_NUMBER = Fault(CERTAIN, Cause.UNREADABLE, "This cannot be read as a number.", "unreadable")
_NO_DATE = Fault(CERTAIN, Cause.DATE, "There is no such date.", "impossible as a date")


def find_unreadable_cells(table: Table) -> Iterator[pd.DataFrame]:
    for column in checked_columns(table, Kind.NUMBER, Kind.DATE):
        positions = table.marked(column.name, Mark.UNREADABLE)
        if not len(positions):
            continue
        codes, distinct = encode(table.typed[column.name].take(positions))
        texts = [text.strip() for text in distinct[:MOST_STUDIED].to_pylist()]
        if column.kind is Kind.DATE:
            plain, verdicts = _NO_DATE, [_date_verdict(text) for text in texts]
        else:
            seen = _believable(table.numbers(column.name), column)
            plain, verdicts = _NO_NUMBER, [_number_verdict(text, column, seen) for text in texts]
        keys = np.full(table.row_count, -1)
        keys[positions] = np.minimum(codes, len(texts))
        yield from flag_values(table, column.name, keys, dict(enumerate([*verdicts, plain])))


def has_too_many(table: Table, column: Column) -> bool:
    """Whether some of its unreadable texts are not studied."""
    if len(positions := table.marked(column.name, Mark.UNREADABLE)) <= MOST_STUDIED:
        return False
    return len(table.typed.at(column.name, positions).unique()) > MOST_STUDIED


def _believable(numbers: np.ndarray, column: Column) -> Range:
    """Where a suggestion must lie."""
    if column.measure and column.unit:
        return column.limits
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return Range()
    if (known.min(), known.max()) == (0, 1):
        return _ZERO_OR_ONE
    low, high = np.quantile(known, [0.01, 0.99])
    return Range(low - (high - low) / 2, high + (high - low) / 2)


def _number_verdict(text: str, column: Column, believable: Range) -> Fault:
    if (code := _ANSWERS.get(text.casefold())) and believable == _ZERO_OR_ONE:
        reason = f"Probably {code}: the column's other answers are 0 and 1."
        return Fault(CERTAIN, Cause.UNREADABLE, reason, "typed as a word", code)
    for value, slip, pattern in _readings(text, column) if len(text) <= _LONGEST_SLIP else ():
        if not believable.excludes(value):
            suggestion = plain_number(value)
            # One that was turned into a date may as well be a misplaced date.
            found = column.assess(np.array([value]))
            certain = pattern != _MADE_A_DATE and not (found.unusual[0] or found.critical[0])
            reason = f"Probably {slip}: {suggestion}."
            return Fault(CERTAIN, Cause.UNREADABLE, reason, pattern, suggestion, certain=certain)
    return _remark_verdict(text, column, believable) or words_verdict(text, column) or _NO_NUMBER


def _remark_verdict(text: str, column: Column, believable: Range) -> Fault | None:
    """One number among words, as in `7.1 haemolysed`. Only a person can weigh the words."""
    found = _REMARKED.fullmatch(text) if len(text) <= _LONGEST_REMARK else None
    number = read_number(found["number"]) if found else None
    if not found or not number or read_date(f"{text} 2000"):
        return None
    words = found["remark"].split()
    if words and is_unit(unit := words[0].rstrip(",;")) and (unit != "in" or len(words) == 1):
        number = replace(number, suffix=unit)
    value = value_in_column(column, number)
    if math.isnan(value) or believable.excludes(value):
        return None
    beyond = math.nextafter(value, {"<": -math.inf, ">": math.inf}.get(number.bound, value))
    suggestion = number.bound + plain_number(value)
    return Fault(
        0.6,
        Cause.UNREADABLE,
        f"This is {suggestion} with a remark, which may cast doubt on it.",
        "like a number with a remark",
        suggestion,
        critical=bool(column.assess(np.array([beyond])).critical[0]),
    )


def _readings(text: str, column: Column) -> Iterator[tuple[float, str, str]]:
    """Each evident reading of the text: the value, the slip and its pattern."""
    # `1,250` has two readings, so only a comma that cannot group thousands is taken for a point.
    pointed = re.sub(r",(?![0-9]{3}\b)", ".", text)
    if shown := read_date(text) or read_date(f"{text} 2000"):
        # A spreadsheet takes 4.5 for 4 May, where the decimal mark is a comma.
        day, month = (
            (shown.first, shown.second) if shown.open_order else (shown.second, shown.first)
        )
        if column.decimals and month <= 12:
            yield float(f"{day}.{month}"), "turned into a date by a spreadsheet", _MADE_A_DATE
        return
    if column.decimal_mark == "," and re.search(r"\.[0-9]{3}\b", text):
        return
    digits = pointed.translate(_LOOK_ALIKES)
    if digits != pointed and re.search("[0-9]", text) and _NUMBER.fullmatch(digits):
        # A last letter l may be litres.
        if not text.endswith("l"):
            yield float(digits), "a letter typed for a digit", "typed with a letter for a digit"
        return
    tidied = re.sub(r" ?\.[. ]*", ".", pointed.rstrip(_STRAY_KEYS).lstrip(_STRAY_KEYS[:-2]))
    if _NUMBER.fullmatch(tidied):
        yield float(tidied), "a stray or wrong mark", "typed with a stray mark"


def _date_verdict(text: str) -> Fault:
    """A date that exists only with its day and month the other way round gets that suggestion."""
    if parts := _DAY_MONTH_YEAR.fullmatch(text):
        first, second, year = map(int, parts.groups())
    elif parts := _YEAR_MONTH_DAY.fullmatch(text):
        year, first, second = map(int, parts.groups())
    else:
        return _NO_DATE
    try:
        meant = date(year, min(first, second), max(first, second))
    except ValueError:
        return _NO_DATE
    reason = f"Probably day and month swapped: {meant}."
    return Fault(CERTAIN, Cause.DATE, reason, "typed with day and month swapped", str(meant))
