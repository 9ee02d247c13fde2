"""A table's blanks: how many there are, which may be filled, and why the others may not."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from app.engine.arrays import Mask
from app.engine.errors import InputError
from app.engine.repair.eligibility import why_ask_first, why_not_estimable
from app.engine.repair.structural import Gap, StructuralBlanks, UnaskedCells
from app.engine.tables.columns import Mark
from app.engine.tables.table import Table

Learnt = Mapping[str, tuple[Gap, ...]]


@dataclass(frozen=True, kw_only=True)
class ColumnBlanks:
    column: str
    blank_count: int
    fillable_count: int = 0  # Where `needs_naming`, those that are filled once it is named.
    structural_count: int = 0
    unasked_count: int = 0  # Those in rows where the codebook's forms do not ask for the field.
    why_not: str = ""  # Why none may be filled, even when the column is named.
    why_structural: str = ""
    why_naming: str = ""

    @property
    def needs_naming(self) -> bool:
        return bool(self.why_naming)

    def is_filled(self, named: Collection[str]) -> bool:
        return bool(self.fillable_count) and (self.column in named or not self.needs_naming)


def survey_blanks(
    table: Table, learnt: Learnt | None = None, names: Collection[str] | None = None
) -> list[ColumnBlanks]:
    """Every column that has an empty cell or a word for missing, in the table's order.

    It can be held to some `names`, and be given the gaps that were `learnt` earlier.
    """
    return [summary for summary, _, _ in _survey(table, learnt, names)]


def fillable_cells(table: Table, named: Collection[str] = ()) -> pd.DataFrame:
    """The blanks (row, column) that may be estimated, with those of the `named` columns."""
    _refuse_unfillable(table, named)
    rows = {
        summary.column: np.flatnonzero(fillable) + 1
        for summary, fillable, _ in _survey(table)
        if summary.is_filled(named)
    }
    owners = np.repeat(np.arange(len(rows)), [len(part) for part in rows.values()])
    return pd.DataFrame(
        {
            "row": np.concatenate([np.empty(0, np.int64), *rows.values()]),
            "column": pd.array(list(rows), dtype="str").take(owners),
        }
    )


def fillable_columns(
    table: Table, named: Collection[str] = ()
) -> tuple[dict[str, tuple[Gap, ...]], list[ColumnBlanks]]:
    """The columns of `fillable_cells`, with the rules on where each stays blank; and the survey."""
    _refuse_unfillable(table, named)
    found = [(summary, gaps) for summary, _, gaps in _survey(table)]
    chosen = {summary.column: gaps for summary, gaps in found if summary.is_filled(named)}
    return chosen, [summary for summary, _ in found]


def blank_cells(table: Table, column: str) -> Mask:
    marks = table.cell_marks(column)
    return np.asarray((marks == Mark.BLANK.value) | (marks == Mark.MISSING_CODE.value))


def _refuse_unfillable(table: Table, named: Collection[str]) -> None:
    for name in named:
        if reason := why_not_estimable(table, name):
            raise InputError(f"{name!r} cannot be filled. {reason}")


def _survey(
    table: Table, learnt: Learnt | None = None, names: Collection[str] | None = None
) -> Iterator[tuple[ColumnBlanks, Mask, tuple[Gap, ...]]]:
    unasked = UnaskedCells(table)
    structure = StructuralBlanks(table, unasked)
    for column in table.columns:
        name = column.name
        if names is not None and name not in names:
            continue
        blank = blank_cells(table, name)
        if not (count := int(np.count_nonzero(blank))):
            continue
        # Logic that cannot be worked out bars every row, and says nothing of what is missing.
        unused = int(np.count_nonzero(blank & unasked.rows(column))) * unasked.is_known(column)
        if reason := why_not_estimable(table, name):
            summary = ColumnBlanks(
                column=name, blank_count=count, unasked_count=unused, why_not=reason
            )
            yield summary, blank[:0], ()
            continue
        gaps = structure.learn(name) if learnt is None else learnt.get(name, ())
        structural, why_structural = structure.find(name, blank, gaps)
        fillable_count = count - int(np.count_nonzero(structural))
        why_naming = why_mostly_empty(table, name, blank, unasked) or why_ask_first(table, column)
        summary = ColumnBlanks(
            column=name,
            blank_count=count,
            fillable_count=fillable_count,
            structural_count=count - fillable_count,
            unasked_count=unused,
            why_not="" if fillable_count else why_structural,
            why_structural=why_structural,
            why_naming=why_naming if fillable_count else "",
        )
        yield summary, blank & ~structural, gaps


def why_mostly_empty(table: Table, name: str, blank: Mask, unasked: UnaskedCells) -> str:
    asked = ~unasked.rows(table.column(name))
    empty = blank | (table.cell_marks(name) == Mark.ESTIMATED.value)
    is_sparse = 2 * np.count_nonzero(empty & asked) > np.count_nonzero(asked)
    return "More than half of it is empty." if is_sparse else ""
