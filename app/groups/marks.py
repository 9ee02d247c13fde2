"""A plot's marks as a list, for the keyboard and for marks that lie on top of one another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from app.engine.plots.frames import Frame
from app.engine.tables.columns import Column
from app.engine.tables.origins import RowName, name_rows
from app.review.state import Review


@dataclass(frozen=True)
class MarkLine:
    row: int
    row_name: RowName
    column: Column | None  # None for a whole row.
    typed: str
    now: str
    level: str
    reason: str
    critical: bool

    @property
    def changed(self) -> bool:
        return self.now != self.typed


def marks_of(frame: Frame, number: int, near: int | None = None) -> pd.DataFrame:
    """A group's marks, most suspect first. With `near`, only those stacked with that row."""
    marks = frame.cohort.findings_in(frame.finding_columns)
    chosen = frame.cohort.members(number)
    if near is not None:
        chosen = np.zeros_like(chosen)
        chosen[frame.stacks(number).beside(near - 1)] = True
    return marks[chosen[marks["row"].to_numpy() - 1]]


def describe_marks(review: Review, marks: pd.DataFrame) -> list[MarkLine]:
    lines, findings = [], review.run.findings
    cells = marks[["row", "column", "level"]].itertuples()
    for (index, row, name, level), row_name in zip(
        cells, name_rows(review.table, marks), strict=True
    ):
        typed, now = (
            table.typed[name][row - 1].as_py() if name else ""
            for table in (review.table, review.corrected)
        )
        reason, critical = ("", False)
        if index >= 0:
            reason, critical = findings["reason"].iat[index], findings["critical"].iat[index]
        column = review.table.column(name) if name else None
        lines.append(MarkLine(row, row_name, column, typed, now, level, reason, bool(critical)))
    return lines


def circled_cell(frame: Frame, row: int) -> tuple[RowName, str]:
    """The name of a row that is pointed at, and the column that a click on it opens."""
    cell = frame.cells(np.array([row - 1]))
    return name_rows(frame.cohort.table, cell)[0], cell["column"].iloc[0]
