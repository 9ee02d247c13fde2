"""Keeping a reading on disk, in files that open at once whatever their size."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from app.engine.errors import InputError
from app.engine.files import written_whole
from app.engine.measures.measure import Relation
from app.engine.tables.answers import Answers, Assumption, Question
from app.engine.tables.columns import Column
from app.engine.tables.formats.opening import open_grid
from app.engine.tables.layout.arranging import arrange
from app.engine.tables.limits import Limits
from app.engine.tables.origins import trace_lines
from app.engine.tables.parsing import parse_rows
from app.engine.tables.store import ColumnStore
from app.engine.tables.table import FIRST_EDITION, Table

_PARTS = ("typed", "values", "marks", "lines")  # Release 1.0.0 stored no lines.
_DESCRIPTION = "table.json"


@dataclass(frozen=True)
class _Description:
    columns: tuple[Column, ...]
    relations: tuple[Relation, ...]
    assumptions: tuple[Assumption, ...]
    questions: tuple[Question, ...]
    sheets: tuple[str, ...]
    sheet: str | None
    header_row: int
    answers: Answers
    edition: int = FIRST_EDITION


def save_table(table: Table, folder: Path, description: bytes | None = None) -> None:
    """Each file is written whole and then renamed, so an open table keeps its own.

    A rebuilt table is given its first `description`, which an earlier release wrote differently.
    """
    for part in (part for part in _PARTS if getattr(table, part) is not None):
        for path, cells in zip(_files(folder, part), getattr(table, part).pack(), strict=True):
            if cells is None:
                path.unlink(missing_ok=True)
                continue
            with (
                written_whole(path, durable=False) as draft,
                pa.OSFile(str(draft), "wb") as file,
                pa.ipc.new_file(file, cells.schema) as writer,
            ):
                writer.write_table(cells.combine_chunks())
    facts = {field.name: getattr(table, field.name) for field in fields(_Description)}
    with written_whole(folder / _DESCRIPTION, durable=False) as draft:
        draft.write_bytes(description or msgspec.json.encode(facts))


def load_table(folder: Path) -> Table:
    """The cells are mapped into memory, and read only when they are used."""
    description = msgspec.json.decode(read_description(folder), type=_Description)
    parts: dict[str, Any] = {
        part: _load_part(folder, part)
        for part in _PARTS
        if part != "lines" or (folder / f"{part}.arrow").exists()
    }
    return Table(
        **parts, **{each.name: getattr(description, each.name) for each in fields(description)}
    )


def _files(folder: Path, part: str) -> tuple[Path, Path]:
    """Of the dense columns, and of any sparse ones."""
    return folder / f"{part}.arrow", folder / f"{part}.sparse.arrow"


def _load_part(folder: Path, part: str) -> ColumnStore:
    dense, sparse = _files(folder, part)
    paths = [dense, sparse] if sparse.exists() else [dense]
    return ColumnStore.unpack(*(pa.ipc.open_file(pa.memory_map(str(p))).read_all() for p in paths))


def read_description(folder: Path) -> bytes:
    """All of a stored reading but its cells, which `rebuild_table` gets from the file again."""
    return (folder / _DESCRIPTION).read_bytes()


def rebuild_table(source: Path, description: bytes, limits: Limits) -> Table:
    """A reading as described. Nothing is guessed anew, so a changed dictionary does not matter."""
    known = msgspec.json.decode(description, type=_Description)
    grid = open_grid(source, known.answers, limits, edition=known.edition)
    arranged = arrange(grid, known.answers, limits, known.edition)
    typed = arranged.typed
    if typed.column_names != [column.name for column in known.columns]:
        raise InputError("The file no longer gives the columns that it gave.")
    values, marks = parse_rows(known.columns, typed, limits.on_disk)
    lines = trace_lines(grid, arranged)
    return Table(typed=typed, values=values, marks=marks, lines=lines, **vars(known))
