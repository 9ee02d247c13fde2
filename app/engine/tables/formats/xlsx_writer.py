"""Writing XLSX in which numbers are numbers, and no text can act as a formula."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any, BinaryIO

import pyarrow as pa
import xlsxwriter

from app.engine.errors import InputError

_MOST_ROWS = 1_048_576
_LONGEST_TEXT = 32_767
_MOST_DIGITS = 15  # A spreadsheet rounds anything longer, which would damage an identifier.
_BATCH_ROWS = 10_000
_CREATED = datetime(2000, 1, 1, tzinfo=UTC)  # The time of writing would make each copy differ.
_NUMBER = {mark: re.compile(rf"-?(0|[1-9][0-9]*)(?:\{mark}([0-9]+))?") for mark in ".,"}
_TINY = re.compile(r"-?[1-9](\.[0-9]+)?e-[0-9]{2}")
_ISO = re.compile(r"(19|2[0-9])[0-9]{2}-[0-9]{2}-[0-9]{2}( [0-9]{2}:[0-9]{2}:[0-9]{2})?")


class _Exact(float):
    """XlsxWriter formats a number to 16 digits, and some need 17."""

    def __format__(self, specification: str) -> str:
        return repr(self).upper().removesuffix(".0")


def write_xlsx(
    columns: Sequence[pa.Array],
    file: BinaryIO,
    decimal_marks: Sequence[str | None],
    sheet_name: str | None = None,
) -> None:
    """A column whose decimal mark is None holds text, in which only whole numbers are numbers."""
    if len(columns[0]) > _MOST_ROWS:
        raise InputError(f"A workbook holds at most {_MOST_ROWS:,} rows: export as CSV instead.")
    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as workbook:
        workbook.set_properties({"created": _CREATED})
        name = re.sub(r"[\[\]:*?/\\]", " ", sheet_name or "")[:31].strip("' ")
        sheet = workbook.add_worksheet(name or None)
        style = cache(lambda code: workbook.add_format({"num_format": code}) if code else None)
        writers = {str: sheet.write_string, _Exact: sheet.write_number}
        stored = lru_cache(maxsize=100_000)(_stored)
        for start in range(0, len(columns[0]), _BATCH_ROWS):
            batch = [column[start : start + _BATCH_ROWS].to_pylist() for column in columns]
            for row, cells in enumerate(zip(*batch, strict=True), start):
                for number, text in enumerate(cells):
                    if text:
                        value, code = stored(text, decimal_marks[number])
                        write = writers.get(type(value), sheet.write_datetime)
                        write(row, number, value, style(code))


def _stored(text: str, decimal_mark: str | None) -> tuple[Any, str]:
    """The cell's value, and the number format that shows it as it was typed."""
    if number := _NUMBER[decimal_mark or "."].fullmatch(text):
        whole, fraction = number[1], number[2] or ""
        if len(whole) <= _MOST_DIGITS and (decimal_mark or not fraction):
            code = f"0.{'0' * len(fraction)}" if fraction.endswith("0") else ""
            return _Exact(text.replace(",", ".")), code or ("0" if len(whole) > 11 else "")
    if decimal_mark and _TINY.fullmatch(text):
        return _Exact(text), ""
    if (date := _ISO.fullmatch(text)) and text >= "1900-03":
        try:
            return datetime.fromisoformat(text), "yyyy-mm-dd hh:mm:ss" if date[2] else "yyyy-mm-dd"
        except ValueError:
            return text, ""
    if len(text) > _LONGEST_TEXT:
        raise InputError("A cell holds more text than a workbook can: export as CSV instead.")
    return text, ""
