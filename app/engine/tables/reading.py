"""Reading a file as a table: open it, find the table, plan the columns, and parse the cells."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import pyarrow.compute as pc

from app.engine.errors import InputError
from app.engine.measures.dictionary import Dictionary, load_dictionary
from app.engine.tables.answers import Answers, Assumption
from app.engine.tables.codebooks import declarations_in, read_codebook
from app.engine.tables.columns import Column, Kind, Mark
from app.engine.tables.formats.opening import open_grid
from app.engine.tables.grid import Grid
from app.engine.tables.layout.arrangement import Arrangement
from app.engine.tables.layout.arranging import arrange
from app.engine.tables.limits import DEFAULT_LIMITS, Limits
from app.engine.tables.listings import is_dictionary
from app.engine.tables.meaning.codebook_fields import with_codebook
from app.engine.tables.meaning.plan import make_plan
from app.engine.tables.origins import trace_lines
from app.engine.tables.parsing import parse_rows
from app.engine.tables.sparse import held_cells
from app.engine.tables.store import ColumnStore
from app.engine.tables.table import EDITION, Table
from app.engine.wording import counted

Layout = tuple[Grid, Arrangement]  # A file's cells, and how they became a table's.


def read_table(
    path: str | Path,
    answers: Answers | None = None,
    *,
    codebook: str | Path | None = None,
    dictionary: Dictionary | None = None,
    name: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Table:
    """Read a table of any supported format, correcting nothing.

    Parameters
    ----------
    path : the file.
    answers : what a person has said about the file and its columns. It wins over any guess.
    codebook : the file of a REDCap data dictionary. It wins over one that is zipped with the table.
    dictionary : that of the measures. By default, the shipped one.
    name : the file's own name, for messages, when `path` is a stored copy.
    limits : the largest input that is read.

    Returns
    -------
    The table. What was assumed is in its `assumptions`, and what only a person can settle is in
    its `questions`.
    """
    return read_with_layout(
        path, answers, codebook=codebook, dictionary=dictionary, name=name, limits=limits
    )[0]


def read_with_layout(
    path: str | Path,
    answers: Answers | None = None,
    *,
    codebook: str | Path | None = None,
    dictionary: Dictionary | None = None,
    name: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> tuple[Table, Layout]:
    """As `read_table`, with what an export would otherwise read the file again for."""
    answers = answers or Answers()
    if codebook is not None:
        codebook = Path(codebook)
        answers = replace(answers, codebook=read_codebook(codebook), codebook_name=codebook.name)
    grid = open_grid(Path(path), answers, limits, name)
    if is_dictionary(grid):
        raise InputError(
            f"{name or Path(path).name} is a REDCap data dictionary, not a table of patients. "
            "Give the project's data export as the table, and this file as its codebook."
        )
    arranged = arrange(grid, answers, limits)
    if grid.codebooks and not answers.codebook and answers.codebook_name is None:
        answers, arranged = _with_zipped_codebook(grid, answers, arranged)
    header_row = 0 if arranged.header is None else grid.line(arranged.header)
    table = build_table(arranged, answers, dictionary, limits.on_disk)
    lines = trace_lines(grid, arranged)
    table = replace(table, lines=lines, sheets=grid.sheets, sheet=grid.sheet, header_row=header_row)
    return table, (grid, arranged)


def _with_zipped_codebook(
    grid: Grid, answers: Answers, arranged: Arrangement
) -> tuple[Answers, Arrangement]:
    """Nobody asked for it, so one that is of no use does not stop the reading."""
    (path, listing), *others = grid.codebooks.items()
    if others:
        why = f"It holds {len(others) + 1} of them: give the right one by itself."
    else:
        try:
            name = PurePosixPath(path).name
            given = replace(answers, codebook=declarations_in(listing, name), codebook_name=name)
            with_codebook(arranged.fields, given)
            return given, arranged
        except InputError as error:
            why = str(error)
    told = Assumption(f"No codebook in the archive was used. {why}")
    return answers, replace(arranged, assumptions=(*arranged.assumptions, told))


def retrace(path: Path, table: Table, limits: Limits) -> Layout:
    """The way from a file to an unchanged reading of it."""
    for edition in range(table.edition, EDITION + 1):
        grid = open_grid(path, table.answers, limits, edition=edition)
        if (arranged := arrange(grid, table.answers, limits, edition)).typed.equals(table.typed):
            return grid, arranged
    raise InputError("The file no longer reads as it did when it was checked: read it again.")


def build_table(
    arranged: Arrangement, answers: Answers, dictionary: Dictionary | None, on_disk: bool = False
) -> Table:
    plan = make_plan(arranged, answers, dictionary or load_dictionary())
    typed = arranged.typed
    values, marks = parse_rows(plan.columns, typed, on_disk)
    return Table(
        columns=plan.columns,
        typed=typed,
        values=values,
        marks=marks,
        relations=plan.relations,
        assumptions=(
            *arranged.assumptions,
            *plan.assumptions,
            *_partial_dates(plan.columns, marks),
        ),
        questions=(*arranged.questions, *plan.questions),
        answers=answers,
    )


def _partial_dates(columns: Sequence[Column], marks: ColumnStore) -> Iterator[Assumption]:
    """Counted from the marks, because the plan's sample may hold none."""
    for name in (column.name for column in columns if column.kind is Kind.DATE):
        if count := pc.sum(pc.equal(held_cells(marks.held(name)), Mark.PARTIAL.value)).as_py():
            held = f"It holds {counted(count, 'partial date')}, such as a year or a month alone."
            yield Assumption(f"{held} They are kept as typed, and not compared with others.", name)
