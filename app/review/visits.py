"""What a patient's other rows say: their visits in order, and what stays the same."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from app.engine.arrays import Indexes, Mask
from app.engine.detect.records.headers import Topic, topic_of
from app.engine.detect.records.patients import damaged_identifiers
from app.engine.detect.records.timeline import visit_numbers
from app.engine.plots.visits import Dot, visit_dots
from app.engine.tables.columns import CATEGORIES, Column, ColumnRole, Mark
from app.engine.tables.table import Table
from app.review.cells import Cell, describe_cells
from app.review.state import Review

_VISITS_SHOWN, _CONSTANTS_SHOWN = 12, 6


@dataclass(frozen=True)
class Visits:
    count: int
    cells: list[Cell]  # In one column, at the nearest visits; none where there is only one.
    dots: list[Dot]
    constants: list[Cell]  # Each from the nearest visit that records it.


def describe_visits(review: Review, cell: Cell) -> Visits:
    if not cell.row:
        return Visits(0, [], [], [])
    table = review.corrected  # A corrected identifier or date moves its row.
    positions = _in_order(table, _same_patient(table, cell.row - 1))
    distances = np.abs(np.arange(len(positions)) - np.argmax(positions == cell.row - 1))
    nearest = np.argsort(distances, kind="stable")
    constants = describe_cells(review, _constants(table, positions[nearest]))
    if len(positions) == 1:
        return Visits(1, [], [], constants)
    shown = positions[np.sort(nearest[:_VISITS_SHOWN])]
    cells = describe_cells(review, pd.DataFrame({"row": shown + 1, "column": cell.name}))
    dots = []
    if cell.column and cell.column.role is ColumnRole.MEASUREMENT:
        drawn = _recorded(table, cell.column, shown) & ~np.array([c.excluded for c in cells])
        dots = visit_dots(np.where(drawn, table.numbers(cell.name)[shown], np.nan))
    return Visits(len(positions), cells, dots, constants)


def _same_patient(table: Table, position: int) -> Indexes:
    """A row whose identifier is missing or damaged stands alone."""
    column, alone = table.identifier, np.array([position])
    if column is None or table.cell_marks(column.name)[position] in (Mark.BLANK, Mark.MISSING_CODE):
        return alone
    if damaged_identifiers(table.select([column.name]).take(alone), column)[0]:
        return alone
    identifiers = table.typed[column.name]
    return np.asarray(pc.indices_nonzero(pc.equal(identifiers, identifiers[position])), np.intp)


def _in_order(table: Table, positions: Indexes) -> Indexes:
    """Visits that have no number keep the order of the file."""
    column = table.occasion
    numbers = visit_numbers(table.select([column.name]).take(positions), column) if column else None
    return positions if numbers is None else positions[np.argsort(numbers, kind="stable")]


def _constants(table: Table, positions: Indexes) -> pd.DataFrame:
    """Age and sex, which only one visit may record, then the labels that every visit repeats."""
    first, others = [], []
    for column in (each for each in table.columns if each.is_shown):
        if column.is_age or topic_of(column) is Topic.SEX:
            recorded = positions[_recorded(table, column, positions)]
            first += [(position + 1, column.name) for position in recorded[:1]]
        elif column.role in CATEGORIES and _is_repeated(table, column, positions):
            others.append((positions[0] + 1, column.name))
    cells = pd.DataFrame((first + others)[:_CONSTANTS_SHOWN], columns=["row", "column"])
    return cells.astype({"row": int, "column": "str"})


def _is_repeated(table: Table, column: Column, positions: Indexes) -> bool:
    if len(positions) < 2 or not _recorded(table, column, positions).all():
        return False
    return len(table.values.at(column.name, positions).unique()) == 1


def _recorded(table: Table, column: Column, positions: Indexes) -> Mask:
    marks = table.marks.at(column.name, positions).to_numpy()
    return np.isin(marks, (Mark.VALUE, Mark.BELOW, Mark.ABOVE))
