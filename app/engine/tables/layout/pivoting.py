"""Tables with one row for each measurement, turned into one column for each measure."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.tables.answers import Answers, Assumption, Question
from app.engine.tables.columns import ColumnRole, Kind
from app.engine.tables.grid import is_blank, text_array
from app.engine.tables.layout import sdtm
from app.engine.tables.layout.arrangement import (
    Arrangement,
    Field,
    distinctly_named,
    estimate_flags,
    flag_name,
)
from app.engine.tables.limits import Limits
from app.engine.tables.meaning import vocabulary as words
from app.engine.tables.meaning.keys import find_shared_keys
from app.engine.tables.meaning.kinds import find_kind
from app.engine.tables.meaning.profile import profiles_of
from app.engine.tables.sparse import expanded, held_count, scattered
from app.engine.tables.table import FIRST_EDITION
from app.engine.tables.texts import clean
from app.engine.wording import counted, listed

Codes = NDArray[np.int64]

_LOINC = r"^\s*[0-9]{1,6}-[0-9]\s*$"
_MOST_COLUMNS = 30  # A wider table mostly has its measurements side by side already.
_CHOICES = ((True, "One column for each measure"), (False, "Keep the rows as they are"))


@dataclass(frozen=True)
class _Long:
    """The columns that make a table long."""

    value: Field
    measure: Field
    unit: Field | None
    loinc: Field | None
    keys: tuple[Field, ...]  # The patient, then the time; none when no patient is named.
    specimen: Field | None = None  # Where one test is made on several, as glucose is.
    is_doubtful: bool = False  # The table is so wide that only an answer pivots it.


def pivot_measurements(
    table: Arrangement, answers: Answers, limits: Limits, edition: int
) -> Arrangement:
    long = None if answers.pivot is False else _recognise(table, answers, edition)
    if long is None:
        return table
    if long.is_doubtful and not answers.pivot:
        return replace(table, questions=(*table.questions, _unpivoted_question(long)))
    measures, described = _measures(long, limits)
    if edition > FIRST_EDITION:  # The label of the results' column fits no single measure.
        described = [replace(f, declared=replace(f.declared, label="")) for f in described]
    positions = _positions(long, measures)
    height = int(positions.max()) + 1
    own = [field for field in (long.value, long.measure, long.unit, long.loinc) if field]
    flag = estimate_flags(table.fields).get(long.value.name)
    others = [field for field in table.fields if field not in (*own, flag)]
    firsts = np.unique(positions, return_index=True)[1]
    shared = [f for f in others if f.cells.take(firsts[positions]).equals(f.cells)]
    if height == len(positions):
        shared = [field for field in shared if not _describes(field, measures)]
    counts = np.bincount(measures)
    is_dense = edition == FIRST_EDITION  # Its files must rebuild byte for byte.
    held = sum(height if is_dense else held_count(count, height) for count in counts.tolist())
    limits.check_shape(height, len(shared) + len(described), height * len(shared) + held)

    grid_rows = np.flatnonzero(table.owners >= 0)
    fields = [replace(field, held=field.cells.take(firsts)) for field in shared]
    by_measure = np.split(np.argsort(measures, kind="stable"), counts.cumsum()[:-1])
    for field, rows in zip(described, by_measure, strict=True):
        source_rows = grid_rows[rows]
        parts = [field, *([replace(flag, name=flag_name(field.name))] if flag else [])]
        for part in parts:
            cells = scattered(positions[rows], part.cells.take(rows), text_array([""]), height)
            cells = expanded(cells) if is_dense else cells
            fields.append(replace(part, held=cells, source_rows=source_rows))
    owners = table.owners.copy()
    owners[grid_rows] = positions
    aside = [field for field in others if field not in shared]
    naming = [*own[1:], *(field for field in aside if _describes(field, measures))]
    told = [Assumption(f"Set aside {listed([field.name for field in aside])}.")] if aside else []
    told += sdtm.tell_of_copies(long.value, aside)
    return replace(
        table,
        fields=distinctly_named(fields),
        owners=owners,
        measure_sources=tuple(field.source for field in naming),
        assumptions=(*table.assumptions, *told),
        questions=(*table.questions, *([] if answers.pivot else [_question(long, height)])),
    )


def _recognise(table: Arrangement, answers: Answers, edition: int) -> _Long | None:
    def headed(pattern: re.Pattern[str]) -> list[Field]:
        return [f for f in table.fields if f.headers and words.says(pattern, f.headers[0])]

    if edition > FIRST_EDITION and (found := sdtm.find_results(table.fields)):
        return _Long(found.value, found.test, found.unit, found.loinc, found.keys, found.specimen)
    is_wide = len(table.fields) > _MOST_COLUMNS
    if not headed(words.VALUE) or (
        is_wide and (edition == FIRST_EDITION or not headed(words.UNIT))
    ):
        return None
    profiles = dict(zip(table.fields, profiles_of(table.fields), strict=True))
    values = [field for field in headed(words.VALUE) if profiles[field].number_share >= 0.25]
    loincs = [field for field in table.fields if profiles[field].share(_LOINC) > 0.5]
    names = [field for field in headed(words.MEASURE) if profiles[field].number_share < 0.5]
    names = sorted(names, key=lambda field: (field in loincs, -len(profiles[field].texts))) + loincs
    if not values or not names or len(profiles[names[0]].texts) < 2:
        return None
    unit = next(iter(headed(words.UNIT)), None)
    kinds = {field: find_kind(profile) for field, profile in profiles.items()}
    told = (answers.about, answers.remembered_about)
    named = [
        f for about in told for f in table.fields if about(f.name).role is ColumnRole.IDENTIFIER
    ]
    shared = find_shared_keys(list(profiles.values()))
    patterns = [words.UNIQUE_SUBJECT, words.PATIENT_KEY, words.CHART_NUMBER, words.ANY_KEY]
    within = [field for field in headed(words.WITHIN_VISIT) if profiles[field].count]
    if edition == FIRST_EDITION:
        shared, patterns, within = set(), patterns[1:], []
    patient = [
        *named,
        *(f for pattern in patterns for f in headed(pattern) if f.name not in shared),
    ]
    dates = [f for f in table.fields if kinds[f] is Kind.DATE and f not in headed(words.BIRTH)]
    times = (*headed(words.VISIT), *dates[:1], *headed(words.ELAPSED), *within)
    keys = (patient[0], *times) if patient else ()
    repeated = bool(keys) and profiles[keys[0]].distinct_share < 0.8
    if not (unit or loincs or repeated) or (not unit and profiles[names[0]].distinct_share > 0.9):
        return None
    value = max(values, key=lambda field: profiles[field].count)
    return _Long(value, names[0], unit, next(iter(loincs), None), keys, is_doubtful=is_wide)


def _measures(long: _Long, limits: Limits) -> tuple[Codes, list[Field]]:
    """Each row's measure, and the column that each measure becomes. Units are never mixed."""
    names, name_texts = _codes(sdtm.with_specimen(long.measure, long.specimen))
    units, unit_texts = _codes(long.unit) if long.unit else (np.zeros_like(names), [""])
    rows = pd.DataFrame({"name": names, "unit": units})
    stated = rows[np.array([bool(text) for text in unit_texts])[units]]
    usual = stated.value_counts().reset_index().drop_duplicates("name").set_index("name")["unit"]
    usual_units = rows["name"].map(usual).fillna(rows["unit"]).to_numpy(np.int64)
    units = np.where(rows.index.isin(stated.index), units, usual_units)
    measures = _joint([names, units])
    limits.check_shape(0, int(measures.max()) + 1)
    fields = []
    for row in np.unique(measures, return_index=True)[1]:
        name, unit = name_texts[names[row]] or long.value.name, unit_texts[units[row]]
        field = replace(
            long.value,
            name=name if units[row] == usual_units[row] else f"{name}[{unit}]",
            headers=(name,),
            unit=None if unit.startswith("{") else unit or None,  # UCUM's {score} is only a remark.
            loinc=clean(long.loinc.cells[row].as_py()) if long.loinc else None,
        )
        fields.append(field)
    return measures, fields


def _positions(long: _Long, measures: Codes) -> Codes:
    """Each row's place in the new table. A measure that is taken twice starts a second row."""
    if not long.keys:
        return np.arange(len(measures))
    visits = _joint([_codes(key, fold=False)[0] for key in long.keys])
    pairs = pd.Series(_joint([visits, measures]))
    repeats = pairs.groupby(pairs).cumcount().to_numpy()
    # Rows that name no patient cannot be joined to each other.
    return _joint([visits, np.where(is_blank(long.keys[0].cells), np.arange(len(visits)), repeats)])


def _codes(field: Field, fold: bool = True) -> tuple[Codes, list[str]]:
    """A number for each distinct text; with `fold`, one for all of its spellings."""
    encoded = pc.dictionary_encode(field.cells)
    texts = pd.Series([clean(text) for text in encoded.dictionary.to_pylist()], dtype=object)
    codes = pd.factorize(texts.str.casefold() if fold else texts)[0]
    return codes[encoded.indices.to_numpy()], texts.groupby(codes).first().tolist()


def _joint(parts: list[Codes]) -> Codes:
    """A number for each distinct combination, in order of first appearance."""
    joint = parts[0]
    for part in parts[1:]:
        joint = pd.factorize(joint * (part.max() + 1) + part)[0]
    return joint


def _describes(field: Field, measures: Codes) -> bool:
    """Whether the column says the same in every row of a measure, as a reference range does."""
    firsts = np.unique(measures, return_index=True)[1]
    return len(firsts) < len(measures) and field.cells.take(firsts[measures]).equals(field.cells)


def _question(long: _Long, height: int) -> Question:
    rows = counted(len(long.value.cells), "row")
    keys = listed([key.name for key in long.keys])
    joined = f", in {counted(height, 'row')} by {keys}" if long.keys else ""
    return Question(
        f"The file's {rows} hold one measurement each, so each measure became a column{joined}.",
        "pivot",
        _CHOICES,
        blocking=False,
    )


def _unpivoted_question(long: _Long) -> Question:
    text = (
        f"{long.value.name} may hold the results of several tests, named in {long.measure.name}. "
        f"The file has more than {_MOST_COLUMNS} columns, so its rows were kept, and no test's "
        "limits apply to them."
    )
    return Question(text, "pivot", _CHOICES[::-1], blocking=False)
