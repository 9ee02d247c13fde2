"""Telling patients' rows from titles, headers, footers and empty rows."""

from dataclasses import dataclass

import numpy as np

from app.engine.errors import InputError
from app.engine.tables.answers import Answers, Assumption, Question
from app.engine.tables.declarations import UNDECLARED
from app.engine.tables.grid import ROWS_NAMED, Grid, Rows, is_blank
from app.engine.tables.layout import asides
from app.engine.tables.layout.arrangement import Arrangement, Field, distinctly_named
from app.engine.tables.layout.headers import HEAD_ROWS, Head, Heading
from app.engine.tables.layout.legends import find_legend
from app.engine.tables.layout.uneven import has_row_names, with_uneven_rows
from app.engine.tables.spooling import keep_arrays
from app.engine.tables.table import FIRST_EDITION
from app.engine.tables.texts import clean, quoted
from app.engine.wording import counted


@dataclass(frozen=True)
class _Body:
    rows: Rows
    assumptions: tuple[Assumption, ...] = ()
    second_header: int | None = None


def find_table(grid: Grid, answers: Answers, on_disk: bool, edition: int) -> Arrangement:
    """The grid's own columns, over the rows that hold patients."""
    filled = np.delete(np.arange(grid.height), grid.empty_rows())
    if not len(filled):
        raise InputError("The file is empty.")
    header, first, headings = _find_top(grid, filled, answers)
    body = _find_body(grid, header, first, filled[filled >= first], edition)
    if not len(body.rows):
        raise InputError("The file has a header but no rows of patients.")
    assumptions = _set_aside(grid, filled[filled < (first if header is None else header)], "above")
    if header is not None and first > header + 1:
        assumptions += _told(f"Read row {grid.line(first - 1)} as a second row of the header.")
    if has_row_names(grid, header, body.rows):
        headings = [Heading(""), *headings[:-1]]
        assumptions += _told("The first column numbers the rows and has no header, as R writes it.")
    owners = np.full(grid.height, -1)
    owners[body.rows] = np.arange(len(body.rows))
    fields = _fields(grid, headings, body.rows, on_disk)
    table = Arrangement(
        fields=fields,
        owners=owners,
        header=header,
        separator=grid.dialect.separator if grid.dialect else None,
        assumptions=(
            *grid.assumptions,
            *assumptions,
            *body.assumptions,
            *_about_columns(grid, fields),
        ),
        questions=(*grid.questions, *_header_question(grid, header, first, body, answers)),
    )
    return with_uneven_rows(table, grid, body.rows, answers)


def _find_body(grid: Grid, header: int | None, first: int, filled: Rows, edition: int) -> _Body:
    if grid.has_names:
        return _Body(np.arange(1, grid.height))
    if not len(filled):
        return _Body(filled)
    repeats = filled[:0] if header is None else asides.find_repeated_headers(grid, header, filled)
    rows = _without(filled, repeats)
    # The key goes first, or its heading would be taken for the header of a second table.
    if edition > FIRST_EDITION:
        rows = rows[: len(rows) - len(find_legend(grid, header, rows))]
    second = (
        None if header is None or not len(rows) else asides.find_second_header(grid, header, rows)
    )
    rows = rows if second is None else rows[rows < second]
    interruptions = asides.find_interruptions(grid, rows, capped=edition == FIRST_EDITION)
    rows = _without(rows, interruptions)
    rows = rows[: len(rows) - len(asides.find_footer(grid, rows))]
    if not len(rows):
        return _Body(rows)
    if len(grid.columns) == 1 and not len(repeats):
        rows = np.arange(first, rows[-1] + 1)  # In a lone column, an empty line is a blank cell.
    told = _set_aside(grid, interruptions[interruptions < rows[-1]], "within")
    told += _set_aside(grid, _without(filled[filled > rows[-1]], repeats), "below")
    if len(repeats):
        told += _told(f"Set aside the header where it is repeated, in {grid.name_rows(repeats)}.")
    spanned = np.count_nonzero((filled >= rows[0]) & (filled <= rows[-1]))
    if len(grid.columns) > 1 and (empty := rows[-1] - rows[0] + 1 - spanned):
        told += _told(f"Set aside {counted(int(empty), 'empty row')} within the table.")
    return _Body(rows, told, second)


def _without(rows: Rows, others: Rows) -> Rows:
    return rows[~np.isin(rows, others)] if len(others) else rows


def _find_top(grid: Grid, filled: Rows, answers: Answers) -> tuple[int | None, int, list[Heading]]:
    """The header's row, the first row that may hold data, and the columns' headings."""
    if grid.has_names:
        names = [clean(name) for name in grid.rows([0])[0]]
        return 0, 1, [Heading(name, (name,) if name else ()) for name in names]
    if answers.header_row:
        given = answers.header_row - grid.line(0)
        if given not in filled:
            raise InputError(f"Row {answers.header_row} is empty, so it cannot be the header.")
        filled = filled[max(np.searchsorted(filled, given) - 1, 0) :]
    rows, head = filled[:HEAD_ROWS], Head.of(grid, filled)
    if answers.header_row is None:
        header = head.find_header()
    else:
        header = int(np.searchsorted(rows, given)) if answers.header_row else None
    if header is None:
        return None, int(rows[head.first_full_row()]), _given_headings(grid, answers)
    second_row = head.has_second_row(header)
    return int(rows[header]), int(rows[header + second_row]) + 1, head.headings(header, second_row)


def _given_headings(grid: Grid, answers: Answers) -> list[Heading]:
    names = answers.names or ("",) * len(grid.columns)
    if len(names) != len(grid.columns):
        columns = counted(len(grid.columns), "column")
        raise InputError(f"The file has {columns}, but {len(names)} names were given.")
    return [Heading(name, (name,) if name else ()) for name in names]


def _fields(grid: Grid, headings: list[Heading], body: Rows, on_disk: bool) -> tuple[Field, ...]:
    if body[-1] - body[0] + 1 == len(body):
        columns = [column.slice(body[0], len(body)) for column in grid.columns]
    else:
        columns = keep_arrays((column.take(body) for column in grid.columns), on_disk)
    fields = []
    for number, (heading, cells) in enumerate(zip(headings, columns, strict=True)):
        if heading.name or not is_blank(cells).all():
            field = Field(
                name=heading.name or f"column_{number + 1}",
                held=cells,
                headers=heading.headers,
                unit=heading.unit,
                declared=grid.declared.get(number, UNDECLARED),
                stored=grid.dialect is None and number not in grid.spelt,
                source=number,
            )
            fields.append(field)
    if not fields:
        raise InputError("The file is empty.")
    return distinctly_named(fields)


def _header_question(
    grid: Grid, header: int | None, first: int, body: _Body, answers: Answers
) -> list[Question]:
    if answers.header_row is not None or answers.names:
        return []
    if header is None:
        line = grid.line(first)
        choices = ((0, "It is the first patient"), (line, "It is the header"))
        text = f"The file seems to have no header, so row {line} was read as the first patient."
        return [Question(text, "header_row", choices, blocking=False)]
    if body.second_header is None:
        return []
    line = grid.line(body.second_header)
    choices = ((grid.line(header), "Read the first table"), (line, "Read the second table"))
    text = f"A second table, with other columns, seems to start in row {line}. Which is to be read?"
    return [Question(text, "header_row", choices)]


def _set_aside(grid: Grid, rows: Rows, where: str) -> tuple[Assumption, ...]:
    if not len(rows):
        return ()
    shown = "; ".join(quoted(" ".join(row)) for row in grid.rows(rows[:ROWS_NAMED]))
    return _told(f"Set aside {grid.name_rows(rows)}, {where} the table: {shown}.")


def _told(text: str) -> tuple[Assumption, ...]:
    return (Assumption(text),)


def _about_columns(grid: Grid, fields: tuple[Field, ...]) -> list[Assumption]:
    assumptions = [
        Assumption(f"The header {quoted(field.headers[0])} is repeated.", field.name)
        for field in fields
        if field.headers and field.name.startswith(f"{field.headers[0]}[")
    ]
    if empty := len(grid.columns) - len(fields):
        assumptions.append(Assumption(f"Set aside {counted(empty, 'empty column')}."))
    return assumptions
