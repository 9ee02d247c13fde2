"""Applying a column's plan to any batch of its cells.

Nothing here looks beyond one cell, so rows give the same values however they are batched. Each
distinct text is read once: the plain ones by Arrow, and only the rest in Python.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.measures.measure import Unit
from app.engine.plausibility.codes import REDCAP_CODES, redcap_code
from app.engine.tables.columns import Column, Kind, Mark
from app.engine.tables.dates import is_partial_date, read_date, read_serial
from app.engine.tables.declarations import Declaration
from app.engine.tables.grid import (
    COLUMNS_AT_ONCE,
    encode_together,
    mask,
    one_chunk,
    replace_cells,
    text_array,
)
from app.engine.tables.labels import category_finder
from app.engine.tables.missing import is_declared_missing
from app.engine.tables.numbers import FLAGS, WEEKS, WrittenNumber, read_number
from app.engine.tables.plain import plain_moments, plain_numbers
from app.engine.tables.sparse import Sparse, held_cells, in_form_of
from app.engine.tables.spooling import keep_arrays
from app.engine.tables.store import ColumnStore
from app.engine.tables.texts import MISSING, clean, means_missing, means_no_value
from app.engine.wording import plain_number

Parsed = tuple[pa.Array, NDArray[np.int8]]

_TIDY_TEXT = r"^[0-9A-Za-zÀ-ſ][!-~À-ſ]*( [!-~À-ſ]+)*$"
_BOUNDS = {"": Mark.VALUE, "<": Mark.BELOW, ">": Mark.ABOVE}
_WEEK_SYMBOLS = (WEEKS, "week", "wks", "wk")
_PROBE = 20_000
_SHORT = 10_000
_INT32_DIGITS = 9


def parse_rows(
    columns: Sequence[Column], typed: ColumnStore, on_disk: bool = False
) -> tuple[ColumnStore, ColumnStore]:
    """The values and the marks of a batch of rows, each column in the form of its text."""
    groups = list(_groups(columns, typed))
    is_long = typed.num_rows > _SHORT  # On short columns, threads would only wait for each other.
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        # On disk, a pool would run ahead, and hold every column.
        each = pool.map if is_long and not on_disk else map
        parsed = chain.from_iterable(each(partial(_parse_group, typed), groups))
        pairs = ((values, pa.array(marks)) for values, marks in parsed)
        arrays = keep_arrays(chain.from_iterable(pairs), on_disk)

    def store(parts: list[pa.Array]) -> ColumnStore:
        found = dict(zip((name for _, names in groups for name in names), parts, strict=True))
        names = (column.name for column in columns)
        return ColumnStore.of({name: in_form_of(typed.held(name), found[name]) for name in names})

    return store(arrays[::2]), store(arrays[1::2])


def _groups(columns: Sequence[Column], typed: ColumnStore) -> Iterator[tuple[Column, list[str]]]:
    """Plans, each with the columns that it reads. Short ones share the cost of calling Arrow."""
    alike: defaultdict[Column, list[str]] = defaultdict(list)
    for column in columns:
        declared, is_short = column.declared, len(held_cells(typed.held(column.name))) <= _SHORT
        has_own_codes = column.kind is Kind.CATEGORY or declared.missing or declared.missing_texts
        if is_short and not (has_own_codes or column.estimate_flag):
            notations = Declaration(notations=declared.notations)
            alike[replace(column, name="", recurring=(), declared=notations)].append(column.name)
        else:
            yield column, [column.name]
    for plan, names in alike.items():
        for start in range(0, len(names), COLUMNS_AT_ONCE):
            yield plan, names[start : start + COLUMNS_AT_ONCE]


def _parse_group(typed: ColumnStore, group: tuple[Column, list[str]]) -> list[Parsed]:
    plan, names = group
    if len(names) > 1:
        return _parse_distinct(plan, [held_cells(typed.held(name)) for name in names])
    held = typed.held(names[0])
    values, marks = parse_cells(plan, held_cells(held))
    if plan.estimate_flag is None:
        return [(values, marks)]
    is_flagged = mask(pc.equal(one_chunk(typed[plan.estimate_flag]), "1"))
    if isinstance(held, Sparse):
        is_flagged = np.append(is_flagged[held.positions], False)
    return [(values, np.where(is_flagged & (marks == Mark.VALUE), np.int8(Mark.ESTIMATED), marks))]


def parse_cells(column: Column, cells: pa.Array | pa.ChunkedArray) -> Parsed:
    cells = one_chunk(cells)
    if not (column.declared.missing or column.declared.missing_texts):
        return _parse_values(column, cells)
    absent = is_declared_missing(cells, column.declared)
    values, marks = _parse_values(column, pc.if_else(absent, "", cells))
    return values, np.where(absent, np.int8(Mark.MISSING_CODE), marks)


def _parse_values(column: Column, cells: pa.Array) -> Parsed:
    if column.kind is Kind.NUMBER and _are_counts(cells[:_PROBE]) and _are_counts(cells):
        return cells.cast(pa.int32()).cast(pa.float64()), np.zeros(len(cells), np.int8)
    is_probed = column.kind is not Kind.CATEGORY and len(cells) > _SHORT
    if is_probed and len(pc.unique(cells[:_PROBE])) > 0.9 * _PROBE:
        # Almost nothing repeats, so encoding would save nothing.
        return _PARSERS[column.kind](column, cells)
    return _parse_distinct(column, [cells])[0]


def _parse_distinct(plan: Column, columns: Sequence[pa.Array]) -> list[Parsed]:
    texts, places = encode_together(columns)
    values, marks = _PARSERS[plan.kind](plan, texts)
    if not marks.any():
        return [(values.take(own), np.zeros(len(own), np.int8)) for own in places]
    marked = pa.array(marks)
    return [(values.take(own), marked.take(own).to_numpy()) for own in places]


def _are_counts(cells: pa.Array) -> bool:
    """Whether every cell is a few digits, which Arrow converts sooner than it finds repeats."""
    if pc.ascii_is_decimal(cells).false_count or not len(cells):
        return False
    return bool(pc.max(pc.binary_length(cells)).as_py() <= _INT32_DIGITS)


def value_in_column(column: Column, number: WrittenNumber) -> float:
    """The number in the column's unit; NaN where its suffix is no unit of the column."""
    value = number.value(column.decimal_mark)
    if not number.suffix:
        return value
    if number.suffix == WEEKS and column.symbol.casefold() in _WEEK_SYMBOLS:
        return value
    if number.maybe_weeks and not (column.measure and column.measure.key == "gestational_age"):
        return math.nan
    if column.measure and column.unit and (unit := column.measure.find_unit(number.suffix)):
        return value if unit == column.unit else _converted(value, unit, column.unit, column)
    if number.suffix in FLAGS and (column.measure or column.flagged):
        return value
    if column.unit is None:
        return math.nan
    spellings = {text.casefold() for text in (column.unit.symbol, *column.unit.spellings)}
    return value if number.suffix.casefold() in spellings else math.nan


def _converted(value: float, typed: Unit, own: Unit, column: Column) -> float:
    """With the decimals that the typed digits support, or one more if the column has it."""
    step = 10.0 ** -len(plain_number(value).partition(".")[2]) * typed.factor / own.factor
    supported = max(0, math.ceil(round(-math.log10(step), 6)))
    return round(own.from_base(typed.to_base(value)), supported + (column.decimals > supported))


def moment_in_column(column: Column, cleaned: str) -> datetime | None:
    if date := read_date(cleaned):
        return date.moment(column.day_first, column.latest_year)
    return read_serial(cleaned, column.declared.date_1904)


def _numbers(column: Column, texts: pa.Array) -> Parsed:
    values = plain_numbers(texts, column.decimal_mark)
    marks = np.zeros(len(texts), np.int8)
    for position, text in _cleaned(texts, np.isnan(values)):
        number = read_number(text)
        if number is None or math.isnan(value := value_in_column(column, number)):
            marks[position] = _why_empty(column, text)
        else:
            values[position], marks[position] = value, _BOUNDS[number.bound]
    return pa.array(values), marks


def _dates(column: Column, texts: pa.Array) -> Parsed:
    values = plain_moments(texts, column.date_format)
    marks = np.zeros(len(texts), np.int8)
    for position, text in _cleaned(texts, ~(values >= np.datetime64(datetime.min))):
        values[position] = moment = moment_in_column(column, text)
        if not moment:
            marks[position] = Mark.PARTIAL if is_partial_date(text) else _why_empty(column, text)
    return pa.array(values, pa.timestamp("us")), marks


def _categories(column: Column, texts: pa.Array) -> Parsed:
    find = category_finder(column)
    numbers = {label: number for number, label in enumerate(column.labels)}
    codes, marks = np.zeros(len(texts), np.int32), np.zeros(len(texts), np.int8)
    for position, text in enumerate(map(clean, texts.to_pylist())):
        if label := find(text):
            codes[position] = numbers.setdefault(label, len(numbers))
        else:
            marks[position] = Mark.MISSING_CODE if text else Mark.BLANK
    indices = pa.array(codes, mask=marks != Mark.VALUE)
    return pa.DictionaryArray.from_arrays(indices, text_array(list(numbers))), marks


def _texts(column: Column, texts: pa.Array) -> Parsed:
    tidy = mask(pc.and_not(pc.ascii_is_alnum(texts), pc.ascii_is_alpha(texts)))  # Codes.
    if not tidy.all():
        tidy = mask(pc.match_substring_regex(texts, _TIDY_TEXT))
        tidy &= ~mask(pc.is_in(pc.ascii_lower(texts), text_array(list(MISSING))))
    if column.redcap_codes:
        tidy &= ~mask(pc.is_in(texts, text_array(list(REDCAP_CODES))))
        tidy &= ~mask(pc.ends_with(texts, ")"))
    marks = np.zeros(len(texts), np.int8)
    rest = _cleaned(texts, ~tidy)
    if not rest:
        return texts, marks
    for position, text in rest:
        is_code = column.redcap_codes and redcap_code(text, among_words=True)
        if not text or means_missing(text) or is_code:
            marks[position] = Mark.MISSING_CODE if text else Mark.BLANK
    kept = pa.array([None if marks[position] else text for position, text in rest], pa.string())
    return replace_cells(texts, np.flatnonzero(~tidy), kept), marks


def _cleaned(texts: pa.Array, chosen: NDArray[np.bool_]) -> list[tuple[int, str]]:
    positions = np.flatnonzero(chosen)
    return list(zip(positions.tolist(), map(clean, texts.take(positions).to_pylist()), strict=True))


def _why_empty(column: Column, cleaned: str) -> Mark:
    if not cleaned:
        return Mark.BLANK
    is_code = means_no_value(cleaned) or (column.redcap_codes and redcap_code(cleaned))
    return Mark.MISSING_CODE if is_code else Mark.UNREADABLE


_PARSERS: dict[Kind, Callable[[Column, pa.Array], Parsed]] = {
    Kind.NUMBER: _numbers,
    Kind.DATE: _dates,
    Kind.CATEGORY: _categories,
    Kind.TEXT: _texts,
}
