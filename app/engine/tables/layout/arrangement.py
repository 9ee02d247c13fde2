"""A grid's cells arranged as one row for each patient or visit, with the way back to the file."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from app.engine.tables.answers import Assumption, Question
from app.engine.tables.declarations import UNDECLARED, Declaration
from app.engine.tables.sparse import (
    Held,
    Sparse,
    expanded,
    filled_texts,
    held_cells,
    is_mostly_empty,
)
from app.engine.tables.spooling import keep_arrays
from app.engine.tables.store import ColumnStore


@dataclass(frozen=True, kw_only=True, eq=False)
class Field:
    """One column of the table, as typed, and what the file says about it."""

    name: str
    held: Held
    headers: tuple[str, ...]  # The file's words for it, best first; none when it has no header.
    unit: str | None = None
    loinc: str | None = None
    declared: Declaration = UNDECLARED
    stored: bool = False  # The format holds its numbers as numbers, so they have a decimal point.
    source: int = 0  # Its column in the grid.
    part: int | None = None  # Its side of a cell such as `134/86`.
    source_rows: NDArray[np.int64] | None = None  # Its grid rows, where it has only some.

    @property
    def cells(self) -> pa.Array:
        """One for every row, for which a sparse column is expanded each time."""
        return expanded(self.held)


@dataclass(frozen=True, kw_only=True, eq=False)
class Arrangement:
    fields: tuple[Field, ...]
    owners: NDArray[np.int64]  # For each grid row, its position in the table, or -1.
    header: int | None = None  # The grid row of the header.
    separator: str | None = None  # None where the file is not text.
    measure_sources: tuple[int, ...] = ()  # In a pivot, the grid columns that describe a measure.
    assumptions: tuple[Assumption, ...] = ()
    questions: tuple[Question, ...] = ()

    @property
    def typed(self) -> ColumnStore:
        return ColumnStore.of({field.name: field.held for field in self.fields})

    def compacted(self, on_disk: bool = False) -> "Arrangement":
        """With the mostly blank columns sparse."""
        chosen = [field for field in self.fields if is_mostly_empty(field.held)]
        parts = keep_arrays((part for f in chosen for part in filled_texts(f.held)), on_disk)
        sparse = {
            field: replace(field, held=Sparse(positions.to_numpy(), cells, len(field.held)))
            for field, positions, cells in zip(chosen, parts[::2], parts[1::2], strict=True)
        }
        return replace(self, fields=tuple(sparse.get(field, field) for field in self.fields))


def flag_name(name: str) -> str:
    return f"{name}_estimated"


def estimate_flags(fields: Sequence[Field]) -> dict[str, Field]:
    """For each column that has one, the flag that an earlier completed export put beside it."""
    by_name = {field.name: field for field in fields}
    flags = {name: flag for name in by_name if (flag := by_name.get(flag_name(name)))}
    return {
        name: flag
        for name, flag in flags.items()
        if set(held_cells(flag.held).unique().to_pylist()) <= {"", "0", "1"}
    }


def distinct_names(names: Iterable[str]) -> list[str]:
    """A second `hr` is `hr[2]`."""
    taken: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for name in names:
        candidate = name
        while candidate in taken:
            counts[name] += 1
            candidate = f"{name}[{counts[name] + 1}]"
        taken[candidate] = None
    return list(taken)


def distinctly_named(fields: Sequence[Field]) -> tuple[Field, ...]:
    names = distinct_names(field.name for field in fields)
    pairs = zip(fields, names, strict=True)
    return tuple(
        field if field.name == name else replace(field, name=name) for field, name in pairs
    )
