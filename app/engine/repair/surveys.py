"""A survey of a table's blanks that is kept, and counted again only where the table has changed."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from app.engine.progress import Progress, silent
from app.engine.repair.blanks import ColumnBlanks, survey_blanks
from app.engine.repair.eligibility import why_not_estimable
from app.engine.repair.structural import (
    Gap,
    RedcapNotApplicable,
    StructuralBlanks,
    UnusedEnd,
    UnusedLevels,
    empty_rows,
)
from app.engine.tables.columns import Column, ColumnRole
from app.engine.tables.declarations import EVENT, INSTANCE, INSTRUMENT
from app.engine.tables.table import Table


@dataclass(frozen=True)
class _Gaps:
    """One column's, sorted by kind, so that JSON can hold them."""

    levels: tuple[UnusedLevels, ...] = ()
    ends: tuple[UnusedEnd, ...] = ()
    codes: tuple[RedcapNotApplicable, ...] = ()

    @classmethod
    def of(cls, gaps: Collection[Gap]) -> "_Gaps":
        return cls(
            tuple(gap for gap in gaps if isinstance(gap, UnusedLevels)),
            tuple(gap for gap in gaps if isinstance(gap, UnusedEnd)),
            tuple(gap for gap in gaps if isinstance(gap, RedcapNotApplicable)),
        )

    @property
    def all(self) -> tuple[Gap, ...]:
        return (*self.levels, *self.ends, *self.codes)


@dataclass(frozen=True)
class Survey:
    blanks: tuple[ColumnBlanks, ...]
    gaps: dict[str, _Gaps]
    empty_rows: str  # A hash. They bear on every column.

    @classmethod
    def learn(cls, table: Table, progress: Progress = silent) -> "Survey":
        """It learns each column from all the others, so it is slow on a wide table."""
        structure, gaps = StructuralBlanks(table), {}
        for done, column in enumerate(table.columns):
            progress(0.7 * done / len(table.columns), "Learning where each field does not apply")
            if not why_not_estimable(table, column.name):
                gaps[column.name] = structure.learn(column.name)
        progress(0.7, "Counting the missing values")
        kept = {name: _Gaps.of(own) for name, own in gaps.items() if own}
        return cls(tuple(survey_blanks(table, gaps)), kept, _hash_of_empty_rows(table))

    def touched_by(self, table: Table, changed: Collection[str]) -> set[str]:
        """The columns whose counts may differ in `table`, where only the `changed` ones do."""
        columns = [table.column(name) for name in changed]
        if any(map(_places_rows, columns)) or _hash_of_empty_rows(table) != self.empty_rows:
            return {column.name for column in table.columns}
        names, forms = set(changed), {column.declared.form for column in columns} - {""}
        forms |= {name.removesuffix("_complete") for name in changed}
        fields = {(c.declared.checkbox or c.declared.name or c.name).casefold() for c in columns}

        def is_touched(column: Column) -> bool:
            logic, gaps = column.declared.shown_if.casefold(), self.gaps.get(column.name, _Gaps())
            return (
                column.declared.form in forms
                or (bool(logic) and any(field in logic for field in fields))
                or any(not names.isdisjoint(gap.columns) for gap in gaps.all)
            )

        return names | {column.name for column in table.columns if is_touched(column)}

    def recounted(self, table: Table, names: Collection[str]) -> "Survey":
        """With these columns counted afresh, by the gaps that were learnt."""
        gaps = {name: self.gaps[name].all for name in names if name in self.gaps}
        found = {each.column: each for each in self.blanks if each.column not in names}
        found |= {each.column: each for each in survey_blanks(table, gaps, names)}
        blanks = tuple(found[column.name] for column in table.columns if column.name in found)
        return replace(self, blanks=blanks, empty_rows=_hash_of_empty_rows(table))


def _places_rows(column: Column) -> bool:
    """Whether it says whose a row is, or of which occasion."""
    is_redcaps = (column.declared.name or column.name).casefold() in (EVENT, INSTRUMENT, INSTANCE)
    return is_redcaps or column.role in (ColumnRole.IDENTIFIER, ColumnRole.VISIT, ColumnRole.SITE)


def _hash_of_empty_rows(table: Table) -> str:
    return hashlib.sha256(np.packbits(empty_rows(table)).tobytes()).hexdigest()
