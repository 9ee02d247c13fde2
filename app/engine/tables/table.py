"""One reading of a file: every cell as typed, its value, and what the columns mean."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from app.engine.arrays import Indexes
from app.engine.errors import InputError
from app.engine.measures.measure import Relation
from app.engine.tables.answers import Answers, Assumption, Question
from app.engine.tables.columns import Column, ColumnRole, Mark
from app.engine.tables.meaning import vocabulary as words
from app.engine.tables.sparse import Selection, Sparse
from app.engine.tables.store import ColumnStore

# Release 1.0.0's reader was the first. It tested no guess against the file, took a key under the
# table for patients, and could take a constant column for the patient.
FIRST_EDITION, EDITION = 1, 2
IMPUTATION_KEYS = (".imp", ".id")  # As mice names them.


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    """A table that never changes. `typed`, `values` and `marks` have the columns' order.

    Wherever a frame has a `row` column, the first data row is 1. Indexes into arrays, from 0, are
    called positions.
    """

    columns: tuple[Column, ...]
    typed: ColumnStore  # string, never null
    values: ColumnStore  # as `Kind` says
    marks: ColumnStore  # int8, a `Mark`
    lines: ColumnStore | None = None  # Its rows in the file, if it came from one: see `origins`.
    relations: tuple[Relation, ...] = ()
    assumptions: tuple[Assumption, ...] = ()
    questions: tuple[Question, ...] = ()
    sheets: tuple[str, ...] = ()  # The workbook's sheets that hold anything.
    sheet: str | None = None
    header_row: int = 1
    answers: Answers = field(default_factory=Answers)  # What the reading was told.
    edition: int = EDITION  # Of the reader.

    @property
    def row_count(self) -> int:
        return self.typed.num_rows

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def column(self, name: str) -> Column:
        if name not in self:
            raise InputError(f"The table has no column named {name!r}.")
        return self._by_name[name]

    def with_role(self, *roles: ColumnRole) -> list[Column]:
        return [column for column in self.columns if column.role in roles]

    @property
    def measurements(self) -> list[Column]:
        return self.with_role(ColumnRole.MEASUREMENT)

    @property
    def identifier(self) -> Column | None:
        return next(iter(self.with_role(ColumnRole.IDENTIFIER)), None)

    @property
    def visit(self) -> Column | None:
        return next(iter(self.with_role(ColumnRole.VISIT)), None)

    @property
    def occasion(self) -> Column | None:
        """What says when a row was recorded: its visit, or the first date that may be one."""
        others = words.BIRTH, words.EXPORT_TIME
        dates = (
            c
            for c in self.with_role(ColumnRole.DATE)
            if not any(words.says(p, c.name) for p in others)
        )
        return self.visit or next(dates, None)

    @property
    def outcome(self) -> Column | None:
        return next(iter(self.with_role(ColumnRole.OUTCOME)), None)

    @property
    def site(self) -> Column | None:
        return next(iter(self.with_role(ColumnRole.SITE)), None)

    def refuse_imputations(self) -> None:
        """Each patient stands in such a table many times, with values drawn from their outcome."""
        if all(name in self for name in IMPUTATION_KEYS):
            raise InputError(
                "This table holds multiple imputations (.imp and .id), which are for analysis "
                "only. Use the table that they were made from."
            )

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A numeric column in its own unit. The array may be read-only."""
        return np.asarray(self.values[name].to_numpy(), dtype=np.float64)

    def numbers_at(self, name: str, positions: Indexes) -> NDArray[np.float64]:
        """As `numbers(name)[positions]`, without expanding a sparse column."""
        if isinstance(held := self.values.held(name), Sparse):
            return np.array(held.take(positions), np.float64)
        return self.numbers(name)[positions]

    def cell_marks(self, name: str) -> NDArray[np.int8]:
        return np.asarray(self.marks[name].to_numpy(), dtype=np.int8)

    def filled(self, name: str) -> tuple[Indexes, NDArray[np.int8]]:
        """The positions of a column's cells that are not blank, in order, and their marks."""
        held = self.marks.held(name)
        if isinstance(held, Sparse) and (marks := held.cells.to_numpy())[-1] == Mark.BLANK.value:
            places = np.flatnonzero(marks != Mark.BLANK.value)
            return held.positions[places], marks[places]
        marks = self.cell_marks(name)
        positions = np.flatnonzero(marks != Mark.BLANK.value)
        return positions, marks[positions]

    def marked(self, name: str, mark: Mark) -> Indexes:
        """The positions of a column's cells that have this mark, in order."""
        held = self.marks.held(name)
        if isinstance(held, Sparse) and (marks := held.cells.to_numpy())[-1] != mark.value:
            return held.positions[marks[:-1] == mark.value]
        return np.flatnonzero(self.cell_marks(name) == mark.value)

    def frame(self, names: Iterable[str] | None = None) -> pd.DataFrame:
        """The values as pandas holds them, indexed by position."""
        return (self.values if names is None else self.values.select(names)).expanded().to_pandas()

    def select(self, names: Collection[str]) -> "Table":
        """Only these columns, in the table's order, and the relations among them."""
        columns = tuple(column for column in self.columns if column.name in names)
        kept = [column.name for column in columns]
        typed, values, marks = (part.select(kept) for part in (self.typed, self.values, self.marks))
        relations = tuple(r for r in self.relations if set(r.names) <= set(kept))
        return replace(
            self, columns=columns, typed=typed, values=values, marks=marks, relations=relations
        )

    def slice(self, start: int, stop: int) -> "Table":
        """The rows between two positions, numbered anew. No dense column is copied."""
        return self._with_rows(lambda part: part.slice(start, stop))

    def take(self, positions: ArrayLike) -> "Table":
        """Only these rows, in this order, numbered anew."""
        chosen = Selection(positions, self.row_count)
        return self._with_rows(lambda part: part.take(chosen))

    def _with_rows(self, choose: Callable[[ColumnStore], ColumnStore]) -> "Table":
        typed, values, marks = map(choose, (self.typed, self.values, self.marks))
        lines = None if self.lines is None else choose(self.lines)
        return replace(self, typed=typed, values=values, marks=marks, lines=lines)
