"""A table's linked columns as the values that a model scores."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Mask
from app.engine.errors import InputError
from app.engine.measures.dictionary import Dictionary
from app.engine.measures.measure import Unit, Zero
from app.engine.predict.guards import Flag, in_sentence
from app.engine.predict.linking import Link, Links, choice_for, read_codes, unit_of
from app.engine.predict.specification import Field, Specification
from app.engine.tables.columns import Kind, Mark
from app.engine.tables.numbers import parse_number
from app.engine.tables.table import Table

_UNKNOWN = -np.inf


@dataclass(frozen=True, eq=False)
class TableValues:
    values: Floats
    faults: list[Flag]  # The rows with a cell that could not be understood.


def require_links(specification: Specification, links: Links) -> None:
    if absent := specification.lacking(links):
        raise InputError(
            f"No column was found for {in_sentence(*absent)}, which the {specification.key} model "
            f"needs; columns are matched by name, such as {absent[0].key!r}."
        )


def find_units(
    specification: Specification, table: Table, links: Links, dictionary: Dictionary
) -> dict[str, Unit]:
    """For each linked number. The whole column decides, so that all its parts are read alike."""
    return {
        key: unit_of(table, table.column(link.column), dictionary[field.measure], dictionary)
        for key, link in links.items()
        if not (field := specification.field(key)).choices
    }


def read_values(
    specification: Specification, table: Table, links: Links, units: Mapping[str, Unit]
) -> TableValues:
    """Estimated cells go back to blank: they count toward no threshold, and train no model."""
    values = np.full((table.row_count, len(specification.fields)), np.nan)
    faults = []
    for key, link in links.items():
        field, marks = specification.field(key), table.cell_marks(link.column)
        if field.choices:
            column = _choices(table, field, link)
        else:
            column = units[key].to_base(_numbers(table, link))
        unknown: Mask = (column == _UNKNOWN) | (marks == Mark.UNREADABLE)
        if unknown.any():
            what = "none of the model's choices" if field.choices else "not a number"
            faults.append(Flag(unknown, f"{field.label} is {what}.", key))
        blank = unknown | (marks == Mark.ESTIMATED)
        values[:, specification.positions[key]] = np.where(blank, np.nan, column)
    return TableValues(values, faults)


def _choices(table: Table, field: Field, link: Link) -> Floats:
    codes = read_codes(table, link.column)
    keys = (choice_for(label, field, link) for label in codes.labels)
    positions = [
        _UNKNOWN if key is None else field.position(key) if key else np.nan for key in keys
    ]
    return np.array([*positions, np.nan])[codes.of_row]


def _numbers(table: Table, link: Link) -> Floats:
    column = table.column(link.column)
    if column.kind is Kind.NUMBER:
        numbers = table.numbers(column.name)
    else:  # In a file of a few rows, one word makes the reader take the column for labels.
        codes = read_codes(table, column.name)
        numbers = np.array([*map(_number, codes.labels), np.nan])[codes.of_row]
    missing = (*column.codes, *([0] if column.zero is Zero.MISSING else []))
    return np.where(np.isin(numbers, missing), np.nan, numbers)


def _number(label: str) -> float:
    try:
        return parse_number(label)
    except InputError:
        return _UNKNOWN
