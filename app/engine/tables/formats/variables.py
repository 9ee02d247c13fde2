"""A column as variables of SPSS or Stata, with its labels and its declared missing values.

A variable holds one type. What a cell says beyond its number or date, as `<0.3` or `2016-04` does,
goes into a variable of text beside it.
"""

import re
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from app.engine.arrays import Floats, Mask
from app.engine.errors import InputError
from app.engine.tables.columns import Column, ColumnRole, Kind, Mark
from app.engine.tables.dates import DAY
from app.engine.tables.declarations import Datatype
from app.engine.tables.formats.calendars import SAS_EPOCH, SPSS_EPOCH, period_numbers
from app.engine.tables.formats.stored import value_text
from app.engine.tables.grid import is_blank, mask, one_chunk, text_array
from app.engine.tables.layout.arrangement import flag_name
from app.engine.tables.missing import LETTERED, is_declared_missing
from app.engine.tables.plain import plain_moments, plain_numbers
from app.engine.tables.table import Table
from app.engine.tables.texts import MISSING

_SPSS_STRING, _SPSS_MISSING_STRING, _SPSS_MISSING = 32_767, 8, 3
_STATA_INTEGER = 2_147_483_620
# These come back from a double as they were typed. `007` and a number of 16 digits would not.
_EXACT_NUMBER = r"^(0|-?[1-9][0-9]{0,14})$|^-?(0|[1-9][0-9]{0,6})\.[0-9]{0,7}[1-9]$"
_CLOCK = r"^(?P<hours>[0-9]{1,4}):(?P<minutes>[0-5][0-9]):(?P<seconds>[0-5][0-9](?:\.[0-9]+)?)$"
# A unit, a flag, weeks and days, or a time zone: the value alone does not give these back.
_MORE_THAN_A_NUMBER, _ZONED = r"[^-0-9.,\s]", r":[0-9.]+ ?(Z|UTC|GMT|[-+][0-9:]+)$"
_LOST_DIGITS = r"^0[0-9]|^-?[0-9]{16,}$"  # The code `01` is not `1`, and a double holds 15 digits.
_EXPONENT = r"[eE][-+]?[0-9]+"
_TRUTHS = {0: "FALSE", 1: "TRUE"}
_NO_REASON = text_array(sorted(MISSING - {"unk"}))  # `NA` says no more than a blank does.
_TEXT, _LABEL = "_text", "_label"


@dataclass(frozen=True, kw_only=True, eq=False)
class Variable:
    values: pd.Series
    label: str = ""
    suffix: str = ""  # It stands beside the column's own variable, and is named after it.
    display: str = ""
    value_labels: dict[Any, str] = field(default_factory=dict)
    missing: list[Any] = field(default_factory=list)  # As pyreadstat takes them.
    is_nominal: bool = True


def variables_of(table: Table, column: Column, kind: str, is_string: bool) -> Iterator[Variable]:
    cells, marks = one_chunk(table.typed[column.name]), table.cell_marks(column.name)
    coded = is_declared_missing(cells, column.declared)
    if numeric := _as_numbers(table, column, cells, coded, kind, is_string):
        own, undeclared = _with_missing(numeric[0], column, cells, coded, kind)
        lost = (numeric[1] & ~coded) | undeclared
    else:
        own, lost = _as_strings(column, cells, kind), np.zeros(len(cells), bool)
    label = column.declared.label or (column.measure.name if column.measure else "")
    if column.symbol and not re.search(rf"(?<!\w){re.escape(column.symbol)}(?!\w)", label):
        label = f"{label or column.name} ({column.symbol})"
    if kind == "dta" and not all(map(_stata_can_label, own.value_labels)):
        codes, labels = zip(*column.declared.choices, strict=True)
        found = text_array(labels).take(pc.index_in(cells, text_array(codes))).fill_null("")
        tags = {code: text for code, text in own.value_labels.items() if code in own.missing}
        yield replace(own, label=label, value_labels=tags)
        yield Variable(values=_strings(found, column, kind), suffix=_LABEL, label="its label")
    else:
        yield replace(own, label=label)
    if column.estimate_flag or (marks == Mark.ESTIMATED).any():
        yield Variable(
            values=pd.Series((marks == Mark.ESTIMATED).astype(np.int32)),
            suffix=flag_name(""),
            label="whether it is an estimate",
            display="F1.0" if kind == "sav" else "",
            value_labels={0: "Not estimated", 1: "Estimated"},
        )
    if lost.any():
        typed = _strings(pc.if_else(lost, cells, ""), column, kind)
        yield Variable(values=typed, suffix=_TEXT, label="as typed, where that says more")


def _as_numbers(
    table: Table, column: Column, cells: pa.Array, coded: Mask, kind: str, is_string: bool
) -> tuple[Variable, Mask] | None:
    """The variable, and the cells that say more than it does. None for a column of text."""
    marks = table.cell_marks(column.name)
    held = np.isin(marks, (Mark.VALUE, Mark.ESTIMATED)) & ~coded
    said = ~(is_blank(cells) | mask(pc.is_in(pc.utf8_lower(cells), _NO_REASON)))
    if column.kind is Kind.DATE and not held.any() and (said & ~coded).any():
        return _periods(cells, said & ~coded, kind)
    if column.kind is Kind.DATE:
        moments = table.values[column.name].to_numpy()
        variable = _dates(np.where(held, moments, np.datetime64("NaT", "us")), kind)
        return variable, (said & ~held) | mask(pc.match_substring_regex(cells, _ZONED))
    if is_string:
        return None
    if column.kind is Kind.NUMBER:
        numbers = np.where(held, table.numbers(column.name), np.nan)
        # The column's own unit is in its label.
        ending = rf"({_EXPONENT})?\s*(\Q{column.symbol}\E)?$"
        bare = pc.replace_substring_regex(cells, ending, "", max_replacements=1)
        richer = mask(pc.match_substring_regex(bare, f"{_MORE_THAN_A_NUMBER}|{_LOST_DIGITS}"))
        return _numbers(numbers, column, kind), said & (~held | richer)
    rest = cells.filter(said & ~coded)
    if not len(rest) or column.declared.datatype is Datatype.TEXT:
        return None
    if not pc.match_substring_regex(rest, _EXACT_NUMBER).false_count:
        numbers = np.where(coded, np.nan, plain_numbers(cells, "."))
        return _numbers(numbers, column, kind), np.zeros(len(cells), bool)
    if set(rest.unique().to_pylist()) <= set(_TRUTHS.values()):
        truths = np.where(said & ~coded, mask(pc.equal(cells, _TRUTHS[1])), np.nan)
        variable = replace(_numbers(truths, column, kind), value_labels=_TRUTHS)
        return variable, np.zeros(len(cells), bool)
    if not pc.match_substring_regex(rest, _CLOCK).false_count:
        return _times(cells, said & ~coded, kind)
    return None


def _numbers(numbers: Floats, column: Column, kind: str) -> Variable:
    finite = np.unique(numbers[np.isfinite(numbers)])
    decimals = next((n for n in range(6) if np.allclose(finite, finite.round(n), 1e-12, 0)), 6)
    width = min(max(len(f"{np.abs(finite).max(initial=0):.{decimals}f}") + 1, 8), 40)
    choices = column.declared.choices
    codes = plain_numbers(text_array([code for code, _ in choices]), ".").tolist()
    displays = f"F{width}.{decimals}", f"%{width}.{decimals}f"
    if finite.any() and not finite.round(decimals).any():  # Each would be shown as 0.
        displays = "E10.3", "%10.0g"
    return Variable(
        values=pd.Series(numbers),
        display=displays[kind == "dta"],
        value_labels={n: label for n, (_, label) in zip(codes, choices, strict=True) if n == n},
        is_nominal=column.role is not ColumnRole.MEASUREMENT,
    )


def _dates(moments: np.ndarray, kind: str) -> Variable:
    epoch = SPSS_EPOCH if kind == "sav" else SAS_EPOCH
    seconds = (moments - epoch) / np.timedelta64(1, "s")
    timed = bool(np.nansum(seconds % DAY))
    if kind == "sav":
        values, display = seconds, "DATETIME20" if timed else "SDATE10"
    else:
        values, display = (np.round(seconds * 1e3), "%tc") if timed else (seconds / DAY, "%td")
    return Variable(values=pd.Series(values), display=display, is_nominal=False)


def _periods(cells: pa.Array, held: Mask, kind: str) -> tuple[Variable, Mask] | None:
    encoded = cells.filter(held).dictionary_encode()
    if not (found := period_numbers(encoded.dictionary.to_pylist(), kind)):
        return None
    values = np.full(len(cells), np.nan)
    values[held] = found[0][encoded.indices.to_numpy()]
    variable = Variable(values=pd.Series(values), display=found[1], is_nominal=False)
    return variable, np.zeros(len(cells), bool)


def _times(cells: pa.Array, held: Mask, kind: str) -> tuple[Variable, Mask] | None:
    parts = pc.extract_regex(cells.filter(held), _CLOCK).flatten()
    hours, minutes, rest = (part.cast(pa.float64()).to_numpy() for part in parts)
    if kind == "dta" and hours.max() >= 24:
        return None  # Stata has no durations, and would show 26:00 as 02:00.
    seconds = np.full(len(cells), np.nan)
    seconds[held] = 3600 * hours + 60 * minutes + rest
    values, display = (seconds, "TIME10") if kind == "sav" else (seconds * 1e3, "%tcHH:MM:SS")
    variable = Variable(values=pd.Series(values), display=display, is_nominal=False)
    return variable, np.zeros(len(cells), bool)


def _as_strings(column: Column, cells: pa.Array, kind: str) -> Variable:
    declared = column.declared
    codes = [*declared.missing_texts, *map(value_text, declared.missing)]
    held = set(cells.filter(pc.is_in(cells, text_array(codes))).unique().to_pylist())
    short = sorted(
        (code for code in codes if len(code.encode()) <= _SPSS_MISSING_STRING),
        key=lambda code: code not in held,
    )
    return Variable(
        values=_strings(cells, column, kind),
        # A tuple, where the code is a string, tells it from one of Stata's letters.
        value_labels={(c if kind == "sav" else (c,)): label for c, label in declared.choices},
        missing=short[:_SPSS_MISSING] if kind == "sav" else [],
    )


def _strings(cells: pa.Array, column: Column, kind: str) -> pd.Series:
    if pc.match_substring(cells, "\0").true_count:
        raise InputError(f"{column.name} holds a null character, which ends a text: export CSV.")
    if kind == "sav" and (pc.max(pc.binary_length(cells)).as_py() or 0) > _SPSS_STRING:
        raise InputError(
            f"{column.name} holds a text of more than {_SPSS_STRING:,} bytes, which SPSS cannot "
            "store: export for Stata, or as CSV."
        )
    return pd.Series(cells.to_pylist(), dtype="str")


def _with_missing(
    variable: Variable, column: Column, cells: pa.Array, coded: Mask, kind: str
) -> tuple[Variable, Mask]:
    """The variable with its missing values declared, and the cells that there was no room for."""
    declared, rows = column.declared, np.flatnonzero(coded)
    typed = cells.take(rows)
    numbers = plain_numbers(typed, ".").tolist()
    keys = [text if n != n else n for text, n in zip(typed.to_pylist(), numbers, strict=True)]
    letters = filter(LETTERED.fullmatch, declared.missing_texts)
    codes = list(dict.fromkeys([*sorted(set(keys), key=str), *declared.missing, *letters]))
    labels = dict(declared.choices)
    meanings = {code: labels.get(value_text(code), "") for code in codes}
    if kind == "sav":
        stand_ins, missing = _spss_missing(variable, column, codes)
    else:
        stand_ins = _stata_letters(codes)
        missing = list(stand_ins.values())
    value_labels = {n: text for n, text in variable.value_labels.items() if n not in stand_ins}
    for code, stand_in in stand_ins.items():
        is_same = code in (stand_in, f".{stand_in}")
        if label := ": ".join(filter(None, ["" if is_same else value_text(code), meanings[code]])):
            value_labels[stand_in] = label
    values = variable.values.astype(object if kind == "dta" and len(rows) else float)
    values.iloc[rows] = [stand_ins.get(key, np.nan) for key in keys]
    undeclared = np.zeros(len(cells), bool)
    undeclared[rows] = [key not in stand_ins for key in keys]
    return replace(variable, values=values, value_labels=value_labels, missing=missing), undeclared


def _stata_letters(codes: Sequence[float | str]) -> dict[Any, Any]:
    """Stata can declare no number missing. Its own `.a` to `.z` keep their letters."""
    letters = {c: str(c)[1].lower() for c in codes if LETTERED.match(str(c)) and c != "._"}
    free = (letter for letter in string.ascii_lowercase if letter not in letters.values())
    return letters | dict(zip((c for c in codes if c not in letters), free, strict=False))


def _spss_missing(
    variable: Variable, column: Column, codes: Sequence[float | str]
) -> tuple[dict[Any, Any], list[Any]]:
    """SPSS can declare three numbers, or a range and one. A letter gets a number below all else."""
    held = variable.values.dropna().to_numpy()
    numbers: dict[Any, float] = {code: code for code in codes if not isinstance(code, str)}
    if column.kind is Kind.DATE:
        texts = [code for code in codes if isinstance(code, str)]
        seconds = (plain_moments(text_array(texts), "%Y") - SPSS_EPOCH) / np.timedelta64(1, "s")
        numbers |= {t: n for t, n in zip(texts, seconds.tolist(), strict=True) if n == n}
    lowest = min([held.min(initial=0), *numbers.values(), *variable.value_labels])
    start = -(10.0 ** len(f"{max(-lowest, 99):.0f}"))
    numbers |= {code: start - n for n, code in enumerate((c for c in codes if c not in numbers), 1)}
    values = sorted(numbers.values())
    span = column.declared.missing_range
    if span is None and len(values) <= _SPSS_MISSING:
        return numbers, values
    spans = [span] if span else []
    spans += [(run[0], run[-1]) for run in (values, values[1:], values[:-1]) if len(run) > 1]
    for low, high in spans:
        outside = [value for value in values if not low <= value <= high]
        if len(outside) <= 1 and not ((held >= low) & (held <= high)).any():
            return numbers, [{"lo": low, "hi": high}, *outside]
    numbers = dict(list(numbers.items())[:_SPSS_MISSING])
    return numbers, list(numbers.values())


def _stata_can_label(code: object) -> bool:
    if isinstance(code, float | int):
        return code == int(code) and abs(code) <= _STATA_INTEGER
    return isinstance(code, str)
