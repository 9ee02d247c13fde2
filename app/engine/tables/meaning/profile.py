"""What a bounded sample of one column holds."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.arrays import Indexes
from app.engine.plausibility.codes import redcap_code
from app.engine.sampling import sample_positions
from app.engine.tables.columns import Column, Mark
from app.engine.tables.dates import WrittenDate, is_partial_date, read_date
from app.engine.tables.declarations import DATES
from app.engine.tables.grid import COLUMNS_AT_ONCE, encode_together, is_blank, mask
from app.engine.tables.layout.arrangement import Field
from app.engine.tables.meaning.vocabulary import DATE, GESTATION, says
from app.engine.tables.missing import is_declared_missing, with_letters
from app.engine.tables.numbers import FLAGS, WEEKS, WrittenNumber, read_number
from app.engine.tables.parsing import parse_cells
from app.engine.tables.plain import plain_numbers
from app.engine.tables.sparse import Held, expanded, held_cells
from app.engine.tables.texts import clean, means_no_value

SAMPLE_SIZE = 5_000
_TWO_READINGS = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_CODE_OR_DATE = (
    r"^([A-Z][A-Z_-]*[0-9]{3}[0-9A-Z_-]*"
    r"|([0-9]{1,2}[-/.][0-9]{1,2}[-/.][12][0-9]{3}|[12][0-9]{3}-[0-9-]{5})([ T][0-9:]+)?)$"
)
_DATE_PROBE = 40
_YEARS = np.arange(1900, 2100)


def sample_cells(cells: Held, size: int) -> pa.Array:
    """Filled cells from all along the column, in their order. A sparse column gives all it has."""
    sample = _spaced(cells, size)
    sample = sample.filter(~is_blank(sample))
    if len(cells) > size and len(sample) < size / 10:
        held = held_cells(cells)
        return _spaced(held.filter(~is_blank(held)), size)
    return sample


def shared_rows(fields: Sequence[Field]) -> Indexes | None:
    """A sample of the rows that all these columns fill, if the usual sample holds few of them."""
    samples = (_spaced(field.held, SAMPLE_SIZE) for field in fields)
    complete = np.logical_and.reduce([~is_blank(sample) for sample in samples])
    if len(fields[0].held) <= SAMPLE_SIZE or complete.sum() >= SAMPLE_SIZE / 10:
        return None
    rows = np.flatnonzero(np.logical_and.reduce([~is_blank(field.cells) for field in fields]))
    return rows[sample_positions(len(rows), SAMPLE_SIZE)]


def row_sample(field: Field, column: Column, rows: Indexes | None = None) -> NDArray[np.float64]:
    """A numeric column's values in `rows`, or in rows that are the same for every column.

    A cell that is no plain value is NaN.
    """
    cells = _spaced(field.held, SAMPLE_SIZE) if rows is None else field.held.take(rows)
    values, marks = parse_cells(column, cells)
    return np.where(marks == Mark.VALUE, values.to_numpy(zero_copy_only=False), np.nan)


def _spaced(cells: Held, size: int) -> pa.Array:
    if len(cells) <= size:
        return expanded(cells)
    return cells.take(_positions(len(cells), size))


@lru_cache(maxsize=4)
def _positions(count: int, size: int) -> pa.Array:
    return pa.array(sample_positions(count, size))


def profiles_of(fields: Sequence[Field]) -> list["Profile"]:
    """Neighbouring columns share many of their texts, each of which is examined once."""
    profiles, date_of = [], cache(read_date)
    for start in range(0, len(fields), COLUMNS_AT_ONCE):
        own, samples = zip(*map(_sampled, fields[start : start + COLUMNS_AT_ONCE]), strict=True)
        texts, places = encode_together(samples)
        shared = _Texts(texts, date_of)
        profiles += [Profile(f, shared, at.to_numpy()) for f, at in zip(own, places, strict=True)]
    return profiles


def _sampled(field: Field) -> tuple[Field, pa.Array]:
    """The field with any letters for missing declared, and a sample of its other cells."""
    sample = sample_cells(field.held, SAMPLE_SIZE)
    declared = with_letters(field.declared, held_cells(field.held), sample)
    if declared.missing or declared.missing_texts:  # They may be nearly all of the column.
        cells = field.cells
        sample = sample_cells(cells.filter(~is_declared_missing(cells, declared)), SAMPLE_SIZE)
    return field if declared is field.declared else replace(field, declared=declared), sample


class _Texts:
    """Distinct texts, with what each is in any column."""

    def __init__(self, texts: pa.Array, date_of: Callable[[str], WrittenDate | None]) -> None:
        self.texts, self.date_of = texts, date_of
        self.commas, self.points = (mask(pc.match_substring(texts, mark)) for mark in ",.")
        self.plain = plain_numbers(pc.replace_substring(texts, ",", "."), ".")
        self.plain[mask(pc.match_substring_regex(texts, _TWO_READINGS))] = np.nan
        self.worded = mask(pc.match_substring_regex(texts, _CODE_OR_DATE))
        self.strings = np.empty(len(texts), object)  # Of those that are no plain numbers.
        rest = np.flatnonzero(np.isnan(self.plain))
        self.strings[rest] = texts.take(rest).to_numpy(zero_copy_only=False)


class Profile:
    """The sample's distinct texts, each with its count."""

    def __init__(self, field: Field, shared: _Texts, sample: NDArray[np.int32]) -> None:
        self.field, self.name, self._date_of = field, field.name, shared.date_of
        self._order, own = pd.factorize(sample)
        self.texts = shared.texts.take(own)
        self.counts = np.bincount(self._order, minlength=len(own))
        self._plain, self._commas = shared.plain[own], shared.commas[own]
        self._points = shared.points[own]
        rest = np.flatnonzero(np.isnan(self._plain))
        self.written: dict[int, WrittenNumber] = {}  # Numbers that are more than plain digits.
        self.words: Counter[str] = Counter()  # Whatever is neither a number nor missing.
        self.examples: dict[int, str] = {}
        worded, strings = shared.worded[own[rest]], shared.strings[own[rest]]
        words, counts = strings[worded], self.counts[rest[worded]]
        self.words.update(dict(zip(words.tolist(), counts.tolist(), strict=True)))
        rest = rest[~worded]
        texts = [clean(text) for text in strings[~worded].tolist()]
        numbers = [read_number(text) for text in texts]
        in_weeks = self._holds_gestations(numbers, self.counts[rest])
        for position, cleaned, number in zip(rest.tolist(), texts, numbers, strict=True):
            if number and (number.is_plausible or (number.maybe_weeks and in_weeks)):
                self.written[position], self.examples[position] = number, cleaned
            elif cleaned and not means_no_value(cleaned) and not redcap_code(cleaned):
                self.words[cleaned] += int(self.counts[position])
        self.number_count = int(
            self.counts[~np.isnan(self._plain)].sum() + self.counts[list(self.written)].sum()
        )
        self.count = self.number_count + self.words.total()

    def _holds_gestations(
        self, numbers: Sequence[WrittenNumber | None], counts: NDArray[np.intp]
    ) -> bool:
        """Whether `12+3` is weeks and days here. Grades and regimens are low or have few forms."""
        places = [n for n, number in enumerate(numbers) if number and number.suffix == WEEKS]
        if not places or self.says(GESTATION):
            return bool(places)
        weeks = np.array([n.with_point for n in numbers if n and n.suffix == WEEKS])
        varied = len(np.unique(np.round(7 * weeks) % 7)) >= 4 and 10 <= np.median(weeks) <= 45
        return bool(varied and counts[places].sum() >= 0.8 * counts.sum())

    def says(self, *patterns: re.Pattern[str]) -> bool:
        return any(says(pattern, text) for pattern in patterns for text in self.field.headers[:1])

    def numbers(self, decimal_mark: str = ".") -> NDArray[np.float64]:
        """The sample's numbers, in the order of their rows."""
        distinct = self._plain
        if self.written:
            distinct = distinct.copy()
            distinct[list(self.written)] = [n.value(decimal_mark) for n in self.written.values()]
        values = distinct[self._order]
        return values[~np.isnan(values)]

    def share(self, pattern: str) -> float:
        """The share of the filled cells that match an RE2 pattern."""
        matching = mask(pc.match_substring_regex(self.texts, pattern))
        return float(self.counts[matching].sum() / max(self.count, 1))

    def written_count(self, positions: list[int]) -> int:
        return int(self.counts[positions].sum())

    @property
    def number_share(self) -> float:
        return self.number_count / max(self.count, 1)

    @property
    def distinct_share(self) -> float:
        return len(self.texts) / max(int(self.counts.sum()), 1)

    @cached_property
    def decimal_marks(self) -> Counter[str]:
        """How many cells can be read with only the one decimal mark."""
        plain = ~np.isnan(self._plain)
        marked = {".": plain & self._points, ",": plain & self._commas}
        marks = Counter({mark: int(self.counts[cells].sum()) for mark, cells in marked.items()})
        for position, number in self.written.items():
            if number.proven_mark:
                marks[number.proven_mark] += int(self.counts[position])
        return +marks

    @cached_property
    def suffixes(self) -> Counter[str]:
        suffixes: Counter[str] = Counter()
        for position, number in self.written.items():
            if number.suffix:
                suffixes[number.suffix] += int(self.counts[position])
        return suffixes

    @property
    def flagged(self) -> bool:
        """Whether some numbers bear a laboratory's H for high. Hours would be on nearly all."""
        return 0 < self.suffixes["H"] < 0.9 * self.number_count and set(self.suffixes) <= set(FLAGS)

    @cached_property
    def dates(self) -> dict[str, WrittenDate]:
        if not any(self._date_of(text) for text, _ in self.words.most_common(_DATE_PROBE)):
            return {}
        return {text: date for text in self.words if (date := self._date_of(text))}

    @cached_property
    def partial_date_count(self) -> int:
        """The cells such as `2016-04` and `2012`, where something shows that they are dates."""
        probed = (text for text, _ in self.words.most_common(_DATE_PROBE))
        is_declared = self.field.declared.datatype in DATES
        if not (self.dates or is_declared or any(map(is_partial_date, probed))):
            return 0
        dated = sum(self.words[text] for text in self.dates)
        worded = sum(
            count
            for text, count in self.words.items()
            if text not in self.dates and is_partial_date(text)
        )
        years = int(self.counts[np.isin(self._plain, _YEARS)].sum())
        # Months alone are labels of periods, and years with a stray date are still numbers.
        mixed = (dated or years) and dated + worded > self.count / 20
        return worded + years if mixed or is_declared or self.says(DATE) else 0
