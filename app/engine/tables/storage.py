"""Keeping a reading on disk, in files that open at once whatever their size."""

from dataclasses import dataclass, fields
from pathlib import Path

import msgspec
import pyarrow as pa

from app.engine.measures.measure import Relation
from app.engine.tables.answers import Answers, Assumption, Question
from app.engine.tables.columns import Column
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


def save_table(table: Table, folder: Path) -> None:
    """Each file is written whole and then renamed, so an open table keeps its own."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / "table.partial"
    for part in (part for part in _PARTS if getattr(table, part) is not None):
        cells = getattr(table, part).combine_chunks()
        with pa.OSFile(str(draft), "wb") as file, pa.ipc.new_file(file, cells.schema) as writer:
            writer.write_table(cells)
        draft.replace(folder / f"{part}.arrow")
    description = {field.name: getattr(table, field.name) for field in fields(_Description)}
    draft.write_bytes(msgspec.json.encode(description))
    draft.replace(folder / _DESCRIPTION)


def load_table(folder: Path) -> Table:
    """The cells are mapped into memory, and read only when they are used."""
    description = msgspec.json.decode((folder / _DESCRIPTION).read_bytes(), type=_Description)
    parts = {
        part: pa.ipc.open_file(pa.memory_map(str(folder / f"{part}.arrow"))).read_all()
        for part in _PARTS
        if part != "lines" or (folder / f"{part}.arrow").exists()
    }
    return Table(
        **parts, **{each.name: getattr(description, each.name) for each in fields(description)}
    )
