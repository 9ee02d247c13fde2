"""Where a table's rows stand in the user's own file, and how they are named to a person."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from app.engine.arrays import Indexes
from app.engine.tables.columns import Column
from app.engine.tables.declarations import EVENT, INSTANCE, INSTRUMENT, SITE
from app.engine.tables.grid import Grid
from app.engine.tables.layout.arrangement import Arrangement
from app.engine.tables.showing import shown_visit
from app.engine.tables.sites import sites_of
from app.engine.tables.sparse import Sparse, held_cells, scattered
from app.engine.tables.store import ColumnStore
from app.engine.tables.table import Table

WHOLE_ROW = ""
ORIGIN_FIELDS = ("patient", "visit", "line")
REDCAP_OCCASION = (EVENT, INSTRUMENT, INSTANCE)
_PERIOD = re.compile(r"(?<![a-z])(minute|hour|day|week|month|year|time|cycle|session)s?(?![a-z])")


@dataclass(frozen=True)
class RowName:
    patient: str
    visit: str
    place: str  # Such as "line 61".
    visit_noun: str = "visit"

    @property
    def parts(self) -> list[str]:
        """Those that the file has, the most telling first: `P017`, `visit 2`, `line 61`."""
        patient, visit = self.patient.strip(), self.visit.strip()
        if visit.lstrip("-").replace(".", "", 1).isdecimal():
            visit = f"{self.visit_noun} {visit}"
        if patient.isdecimal():
            patient = f"Patient {patient}"
        parts = [patient, visit, self.place] if patient else [self.place.capitalize(), visit]
        return list(filter(None, parts))


def trace_lines(grid: Grid, arranged: Arrangement) -> ColumnStore:
    """`Table.lines`. A pivoted row begins on its first line. A cell has its own line, or 0."""
    # SPSS and the like store no header row, so their first record is the first.
    first_line = grid.line(0) - grid.has_names
    grid_rows = np.flatnonzero(arranged.owners >= 0)[::-1]
    starts = np.zeros(len(arranged.fields[0].held), np.int32)
    starts[arranged.owners[grid_rows]] = grid_rows + first_line
    lines, none = {WHOLE_ROW: pa.array(starts)}, pa.array([0], pa.int32())
    for field in arranged.fields:
        if field.source_rows is not None:
            own = pa.array(field.source_rows + first_line, pa.int32())
            positions = arranged.owners[field.source_rows]
            lines[field.name] = scattered(positions, own, none, len(starts))
    return ColumnStore.of(lines)


def line_noun(table: Table) -> str:
    return "row" if table.lines is None else "column" if table.answers.transposed else "line"


def visit_noun(table: Table) -> str:
    """What a numbered visit counts, so that day 188 is not called visit 188."""
    period = _PERIOD.search(table.occasion.name.casefold()) if table.occasion else None
    return period[1] if period else "visit"


def lines_at(table: Table, positions: Indexes, name: str = WHOLE_ROW) -> Indexes:
    """The file's lines for these rows, or for their cells in one column."""
    if table.lines is None:
        return np.asarray(positions + 1)
    lines = np.asarray(table.lines.at(WHOLE_ROW, positions), np.intp)
    if name == WHOLE_ROW or name not in table.lines:
        return lines
    own = np.asarray(table.lines.at(name, positions), np.intp)
    return np.where(own > 0, own, lines)


def lines_of_cells(table: Table, positions: Indexes, names: ArrayLike) -> Indexes:
    """As `lines_at`, for cells that each have a column of their own."""
    lines = lines_at(table, positions)
    if table.lines is not None and len(table.lines.column_names) > 1:
        for name, at in pd.Series(positions).groupby(np.asarray(names)).indices.items():
            lines[at] = lines_at(table, positions[at], str(name))
    return lines


def name_line(table: Table, row: int, name: str = WHOLE_ROW) -> str:
    """Such as `line 61`."""
    return f"{line_noun(table)} {lines_at(table, np.array([row - 1]), name)[0]:,}"


def locate(table: Table, cells: pd.DataFrame) -> pd.DataFrame:
    """The `patient`, `visit` and `line` of each row and column. A whole column has none."""
    positions = cells["row"].to_numpy() - 1
    taken = pa.array(positions, mask=positions < 0)
    found = pd.DataFrame(index=range(len(cells)))
    for key, column in (("patient", table.identifier), ("visit", table.occasion)):
        texts = table.typed[column.name].take(taken).fill_null("").to_pandas() if column else ""
        found[key] = texts
    lines = lines_of_cells(table, positions.clip(0), cells["column"])
    found["line"] = pd.arrays.IntegerArray(lines, positions < 0)
    return found.set_axis(cells.index)


def with_origins(table: Table, frame: pd.DataFrame) -> pd.DataFrame:
    """A frame that has a `row`, and perhaps a `column`, with `ORIGIN_FIELDS` after its own."""
    cells = frame if "column" in frame else frame[["row"]].assign(column=WHOLE_ROW)
    return pd.concat([frame, locate(table, cells)], axis="columns")


def column_named(table: Table, name: str) -> Column | None:
    return next((c for c in table.columns if (c.declared.name or c.name).casefold() == name), None)


def redcap_key(table: Table) -> list[Column]:
    """The record's id with any event, instrument and instance; none unless REDCap exported it."""
    record = next((column for column in table.columns if column.declared.is_record_id), None)
    occasion = list(filter(None, (column_named(table, name) for name in REDCAP_OCCASION)))
    if (occasion or column_named(table, SITE)) and table.identifier == table.columns[0]:
        record = record or table.identifier
    return [record, *occasion] if record else []


def locate_with_site(table: Table, cells: pd.DataFrame) -> pd.DataFrame:
    """`cells`, with the `patient`, `visit`, `site` and `line` of each after its own columns."""
    found = with_origins(table, cells)
    found.insert(len(found.columns) - 1, "site", sites_of(table).names_at(cells["row"].to_numpy()))
    return found


def name_rows(table: Table, cells: pd.DataFrame) -> list[RowName]:
    """`cells` has row and column. A whole column has no name."""
    found, noun, counts = locate(table, cells), line_noun(table), visit_noun(table)
    visits = _name_visits(table, cells["row"].to_numpy())
    parts = zip(found["patient"].tolist(), visits, found["line"].tolist(), strict=True)
    return [
        RowName(patient, visit, "" if pd.isna(line) else f"{noun} {line:,}", counts)
        for patient, visit, line in parts
    ]


def _name_visits(table: Table, rows: Indexes) -> list[str]:
    """With the repeating form and its instance, as in `Week 4, Adverse event #2`."""
    taken = pa.array(rows - 1, mask=rows < 1)

    def words(column: Column | None) -> list[str]:
        if column is None:
            return [""] * len(rows)
        return [
            shown_visit(column, t or "") for t in table.typed[column.name].take(taken).to_pylist()
        ]

    form, instance = column_named(table, INSTRUMENT), column_named(table, INSTANCE)
    visit = None if table.occasion in (form, instance) else table.occasion
    names = []
    for event, repeated, number in zip(words(visit), words(form), words(instance), strict=True):
        name = ", ".join(filter(None, (event, repeated)))
        names.append(f"{name} #{number}" if name and number else name or number)
    return names


def cell_on_line(table: Table, line: int) -> tuple[int, str] | None:
    """The row on this line of the file, with the column where the line holds only one cell."""
    if table.lines is None:
        return (line, WHOLE_ROW) if 1 <= line <= table.row_count else None
    for name in table.lines.column_names if line > 0 else ():
        held = table.lines.held(name)
        if (place := pc.index(held_cells(held), line).as_py()) >= 0:
            return int(held.positions[place] if isinstance(held, Sparse) else place) + 1, name
    return None
