"""Blood pressures written in one cell, as `134/86`."""

import re
from dataclasses import replace
from statistics import median

import pyarrow as pa
import pyarrow.compute as pc

from app.engine.tables.answers import Assumption
from app.engine.tables.layout.arrangement import (
    Arrangement,
    Field,
    distinctly_named,
)
from app.engine.tables.meaning.profile import sample_cells
from app.engine.tables.meaning.vocabulary import names_pressure
from app.engine.tables.sparse import held_cells, in_form_of
from app.engine.tables.texts import clean, means_no_value

SIDES = ("systolic", "diastolic")
_PAIR = re.compile(r"(\d{1,4})(?:[.,]\d)? ?[/\\] ?(\d{1,4})(?:[.,]\d)?(?: ?[cm]m ?hg)?", re.I)
# A side is a number or nothing, so `N/A` and a date stay whole.
_SIDES = r"^\s*([-<>]?[0-9.,]*)\s*[/\\]\s*([-<>]?[0-9.,]*(?i:\s*[cm]m ?hg)?)(\s+[(\pL].*)?\s*$"
_REMARK = re.compile(r"(?<=\d) (\(|[^\W\d]).*")  # As in `134/86 sitting`.


def split_pressures(table: Arrangement) -> Arrangement:
    fields, told = [], []
    for field in table.fields:
        if not _holds_pressures(field):
            fields.append(field)
            continue
        for part, side in enumerate(SIDES):
            name = f"{field.name}[{side}]"
            held = in_form_of(field.held, _side(held_cells(field.held), part))
            fields.append(replace(field, name=name, held=held, headers=(side,), part=part))
        told.append(Assumption(f"Split {field.name} into systolic and diastolic pressures."))
    return replace(table, fields=distinctly_named(fields), assumptions=(*table.assumptions, *told))


def replace_side(cells: pa.Array, part: int, new: pa.Array) -> pa.Array:
    """The cells with one pressure replaced. A word such as `UNK` goes with either side."""
    other = _side(cells, 1 - part)
    other = pc.if_else(pc.match_substring_regex(other, "[0-9]"), other, "")
    joined = pc.binary_join_element_wise(*((other, new) if part else (new, other)), "/")
    remark = pc.if_else(
        pc.match_substring_regex(cells, _SIDES),
        pc.replace_substring_regex(cells, _SIDES, r"\3"),
        "",
    )
    return pc.if_else(pc.equal(joined, "/"), "", pc.binary_join_element_wise(joined, remark, ""))


def _side(cells: pa.Array, part: int) -> pa.Array:
    encoded = cells.dictionary_encode()
    texts = encoded.dictionary
    side = pc.replace_substring_regex(texts, _SIDES, f"\\{part + 1}")
    if part:  # A lone number is taken for the systolic pressure.
        lone = pc.and_not(
            pc.match_substring_regex(texts, "[0-9]"), pc.match_substring_regex(texts, _SIDES)
        )
        side = pc.if_else(lone, "", side)
    return side.take(encoded.indices)


def _holds_pressures(field: Field) -> bool:
    sample = sample_cells(field.held, 200)
    if not any(pc.match_substring(sample, slash).true_count for slash in "/\\"):
        return False
    texts = [text for text in map(clean, sample.to_pylist()) if not means_no_value(text)]
    pairs = [
        (int(pair[1]), int(pair[2]))
        for text in texts
        if (pair := _PAIR.fullmatch(_REMARK.sub("", text)))
    ]
    if not pairs or len(pairs) < len(texts) / 2:
        return False
    if any(map(names_pressure, field.headers)):
        return True
    upper, lower = (median(side) for side in zip(*pairs, strict=True))
    return 90 <= upper <= 200 and 45 <= lower <= 120 and upper - lower >= 25
