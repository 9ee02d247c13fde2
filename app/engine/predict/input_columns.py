"""Which columns of a table may hold a measured or chosen input, and what leaves each in doubt."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from app.engine.measures.dictionary import Dictionary
from app.engine.measures.words import fold, split_words
from app.engine.plausibility.matching import match_header
from app.engine.predict.conditions import has, is_about_others, plain_words
from app.engine.predict.specification import Field
from app.engine.tables.columns import Column, Kind, Source
from app.engine.tables.table import Table

_TWO_HOURS = r"(?:2|two) (?:h|hrs?|hours?)|h 2|120"
_ANOTHER_TIME = r"\d+|fasting|nonfasting|baseline|base|basal|bl|pre|before|start|initial|first"
# The dictionary lets these pass, since the limits are the same. They are not the patient's
# present, resting value.
_ANOTHER_READING = (
    "previous|post|postop|after|follow|followup|fu|discharge|final|end|night"
    "|min|minimum|lowest|max|maximum|highest|peak|best|worst"
)
_VAGUE = "could mean something else"


@dataclass(frozen=True)
class Candidate:
    column: Column
    doubt: str = ""  # Completes a sentence that starts with the column's name.
    fits_source: bool = False  # The doubt lapses in a copy of the model's own training file.


def is_among(column: Column, headers: Iterable[str]) -> bool:
    return not _folded(tuple(column.headings)).isdisjoint(_folded(tuple(headers)))


@lru_cache(maxsize=4_096)
def _folded(headers: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(fold, headers))


def find_candidates(
    field: Field, table: Table, columns: Sequence[Column], dictionary: Dictionary
) -> Iterator[Candidate]:
    for column in (each for each in columns if each.kind is not Kind.DATE):
        if field.choices:
            found = None if column.measure else _as_choice(field, column)
        elif column.measure:
            found = _as_measured(field, column, dictionary)
        else:
            found = _as_named(field, table, column, dictionary)
        if found:
            yield found


def _is_named(field: Field, column: Column) -> bool:
    # The key `glucose` is ours. In a file it is as vague as any other name.
    is_own = is_among(column, (field.key, field.label, *field.headers))
    is_own = is_own and not (column.declared.label and is_about_others(column.declared.label))
    return is_own and not is_among(column, field.vague_headers)


def _has_stem(field: Field, column: Column) -> bool:
    if not field.header_stems:
        return False
    words = (word for heading in column.headings for word in split_words(heading))
    has_stem = any(word.startswith(field.header_stems) for word in words)
    return has_stem and not any(map(is_about_others, column.headings))


def _as_choice(field: Field, column: Column) -> Candidate | None:
    if _is_named(field, column):
        return Candidate(column)
    if is_among(column, field.vague_headers):
        return Candidate(column, _VAGUE, fits_source=True)
    if not _has_stem(field, column):
        return None
    # Whatever its header, a column that says "current" is about the present.
    labels = column.choices.values() or column.labels
    is_present = any(has("current", plain_words(t)) and field.find_choice(t) for t in labels)
    return Candidate(column, "" if is_present else _VAGUE)


def _as_measured(field: Field, column: Column, dictionary: Dictionary) -> Candidate | None:
    assert column.measure
    if column.measure.key not in (field.measure, *field.similar_measures):
        return None
    if field.only_with and not _is_named(field, column):
        return None  # The age at a diagnosis shares its measure with the age.
    readings = [c for c in dictionary.candidates(column.name) if c.measure == column.measure]
    added = " ".join(readings[0].qualifiers) if readings else ""
    is_told = column.sources.measure in (Source.CONFIRMED, Source.DECLARED)
    if field.after_load and not _is_after_load(field, column, added, is_told):
        is_bare = not added and column.measure.key != "fasting_glucose"
        return Candidate(column, "does not say that it was taken at 2 hours", is_bare)
    if is_among(column, field.vague_headers) and not (is_told or field.after_load):
        return Candidate(column, _VAGUE, fits_source=True)
    # A peak is what `max_heart_rate` asks for, and a tolerance test is timed in "min".
    has_own_words = field.after_load or field.measure == "max_heart_rate"
    if has("|".join(field.doubtful_words), added) or (
        has(_ANOTHER_READING, added) and not has_own_words
    ):
        return Candidate(column, "may be from another time, or taken in another way")
    if not column.sources.unit.is_firm and column.measure.units[1:]:
        return Candidate(column, f"would be read in {column.symbol}, which is in doubt", True)
    is_short = bool(readings) and readings[0].loose and not _is_named(field, column)
    if is_short and not column.sources.measure.is_firm:
        return Candidate(column, _VAGUE, fits_source=True)
    return Candidate(column)


def _is_after_load(field: Field, column: Column, added: str, is_told: bool) -> bool:
    if has(_TWO_HOURS, plain_words(column.name)):
        return not has("fasting", added)
    # Glucose has a measure for the 2-hour value, which `ogtt` names. Insulin has none.
    is_exact = column.measure is not None and column.measure.key == field.measure
    return (
        is_exact
        and bool(field.similar_measures)
        and (is_told or not has(f"{_ANOTHER_TIME}|peak|max|mean", added))
    )


def _as_named(
    field: Field, table: Table, column: Column, dictionary: Dictionary
) -> Candidate | None:
    """A name alone is not enough: `cholesterol` may be graded 1 to 3, and `insulin` a yes or no."""
    is_number = column.kind is Kind.NUMBER
    is_named, is_vague = _is_named(field, column), is_among(column, field.vague_headers)
    if not (is_named or is_vague or (is_number and _has_stem(field, column))):
        return None
    # Where the input is required, each row says what is wrong with its value.
    if is_number and not (field.required and (is_named or is_vague)):
        numbers = table.numbers(column.name)
        is_answer = is_vague and not np.any(numbers > 1) and dictionary[field.measure].whole
        if is_answer or not match_header(dictionary, field.measure, numbers):
            return None
    if is_named:
        return Candidate(column)
    if is_vague and (is_number or field.required):
        return Candidate(column, _VAGUE, fits_source=True)
    return Candidate(column, _VAGUE) if is_number else None
