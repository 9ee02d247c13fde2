"""One cell as a reviewer sees it, and the decisions that can be made on it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from app.access import NotFoundError
from app.engine.caching import cached_on_argument
from app.engine.detect.entries import Objection, judge_entries
from app.engine.detect.findings import RIVAL_SEPARATOR
from app.engine.detect.policy import Hold
from app.engine.errors import InputError
from app.engine.repair.eligibility import is_predictor, why_not_estimable
from app.engine.tables.changes import FEW_LABELS, parse_entry
from app.engine.tables.columns import Column, Kind
from app.engine.tables.grid import text_array
from app.engine.tables.missing import LETTERED, is_declared_missing
from app.engine.tables.origins import RowName, name_line, name_rows
from app.engine.tables.table import Table
from app.engine.wording import plain_number
from app.review import filling
from app.review.drafting import typed_cells
from app.review.ledger import Standing
from app.review.lines import CHANGING, Action, Integers, cell_keys, is_missing, places
from app.review.state import Review

_QUICK_PREDICTORS, _QUICK_CELLS = 60, 1_500_000


class DoubtError(InputError):
    """A typed value is possible, but looks wrong. It is taken once the person confirms it."""


@dataclass(frozen=True, kw_only=True)
class Cell(RowName):
    row: int  # 0 for a whole column.
    column: Column | None  # None for a whole row.
    position: int | None  # The column's, as addresses name it.
    typed: str
    was_missing: bool
    finding: Any  # A line of the run's findings, whose `Index` is its number; or None.
    others: list[Any]  # The cell's further findings, such as the rules that it breaks.
    reopened: bool  # It was accepted, and has been found to break something since.
    line: Any  # The line of the ledger that decides it, or None.
    query: Any
    stale: bool
    critical: bool  # As it would be exported.
    excluded: bool

    @property
    def name(self) -> str:
        return self.column.name if self.column else ""

    @property
    def findings(self) -> list[Any]:
        return [] if self.finding is None else [self.finding, *self.others]

    @property
    def changed(self) -> bool:
        return self.line is not None and self.line.action in CHANGING

    @property
    def value(self) -> str:
        return ("" if self.stale else self.line.new) if self.changed else self.typed

    @property
    def state(self) -> str:
        """A word for what was decided; empty if nothing was."""
        if self.excluded or self.query:
            return (Action.EXCLUDE if self.excluded else Action.QUERY).done
        if self.reopened:
            return ""
        return "stale" if self.stale else Action(self.line.action).done if self.line else ""

    @property
    def hold(self) -> Hold | None:
        """Why its finding needs a person."""
        return Hold(self.finding.hold) if self.finding is not None and self.finding.hold else None

    @property
    def corrections(self) -> list[str]:
        """The suggestion, then its rivals."""
        if self.finding is None:
            return []
        return list(
            filter(None, [self.finding.suggestion, *self.finding.rivals.split(RIVAL_SEPARATOR)])
        )


def describe_cells(
    review: Review, cells: pd.DataFrame, shown: Integers | None = None
) -> list[Cell]:
    """`cells` has row and column, and is no longer than a page. `shown` are findings on them."""
    table, ledger, run = review.table, review.ledger, review.run
    cells = cells[["row", "column"]].reset_index(drop=True)
    keys, names = cell_keys(table, cells), name_rows(table, cells)
    deciding = ledger.deciding_lines(keys)
    leading = run.find(cells) if shown is None else shown
    every = [run.all_on(key) for key in keys]
    parts = {
        "row": cells["row"].tolist(),
        "column": [table.column(name) if name else None for name in cells["column"]],
        "position": [
            place - 1 if place else None for place in places(table, cells["column"]).tolist()
        ],
        **{f.name: [getattr(each, f.name) for each in names] for f in fields(RowName)},
        "typed": typed_cells(table, cells),
        "was_missing": is_missing(table, cells),
        "finding": _lines_at(run.findings, leading),
        "others": [
            _lines_at(run.findings, own[own != first]) if len(own) > 1 else []
            for own, first in zip(every, leading, strict=True)
        ],
        "reopened": [
            line >= 0 and review.open[own if shown is None else first].any()
            for line, own, first in zip(deciding, every, leading, strict=True)
        ],
        "line": _lines_at(ledger.lines, deciding),
        "query": _lines_at(ledger.lines, ledger.querying_lines(keys)),
        "stale": ledger.is_stale(deciding),
        "critical": review.is_critical(keys),
        "excluded": np.isin(cells["row"], ledger.excluded_rows),
    }
    return [
        Cell(**dict(zip(parts, each, strict=True))) for each in zip(*parts.values(), strict=True)
    ]


def describe_findings(review: Review, indexes: Integers) -> list[Cell]:
    return describe_cells(review, review.run.findings[["row", "column"]].take(indexes), indexes)


def open_cell(review: Review, row: int, position: int | None) -> Cell:
    columns = review.table.columns
    if position is not None and not (0 <= position < len(columns) and columns[position].is_shown):
        raise NotFoundError
    if not (0 if position is not None else 1) <= row <= review.table.row_count:
        raise NotFoundError
    name = "" if position is None else columns[position].name
    return describe_cells(review, pd.DataFrame({"row": [row], "column": name}))[0]


def may_estimate(review: Review, cell: Cell) -> bool:
    """A recorded value that nothing speaks against is never replaced by an estimate."""
    doubted = cell.finding is not None or cell.was_missing or not cell.value
    return bool(
        cell.row and cell.column and doubted and not why_not_estimable(review.table, cell.name)
    )


@cached_on_argument
def estimates_quickly(table: Table) -> bool:
    """Whether a page can wait for one cell's estimate. If not, a job makes it a proposal."""
    width = sum(map(is_predictor, table.columns))
    return width <= _QUICK_PREDICTORS and width * table.row_count <= _QUICK_CELLS


def estimate_cell(review: Review, cell: Cell) -> tuple[Any, str]:
    """The estimate, or None, with its accuracy in words. One review always gives the same."""
    if not may_estimate(review, cell):
        return None, ""
    found = filling.estimate_wrong(review, pd.DataFrame({"row": [cell.row], "column": cell.name}))
    accuracy = filling.accuracy_in_words(review.table, found).get(cell.name, "")
    return next(found.cells.itertuples(), None), accuracy


def plan_estimate(review: Review, cell: Cell) -> pd.DataFrame:
    """What `draft_lines` takes, for a repair whose estimate is still to be made."""
    if not may_estimate(review, cell):
        raise InputError("This value may not be estimated.")
    return _wanted(cell, Action.REPAIR)


def plan_action(review: Review, cell: Cell, action: Action) -> pd.DataFrame:
    """What `draft_lines` takes, for any action but a correction."""
    if action is Action.EXCLUDE and cell.row:
        return _wanted(cell, action, column="")
    if action in (Action.ACCEPT, Action.QUERY):
        # Going back on half of a swap would leave one value in both cells.
        swapped = _swapped_partner(review, cell) if action is Action.ACCEPT else None
        partner = _unchanged_partner(review, cell)
        other = swapped or (partner if partner and partner.line is None else None)
        return pd.concat([_wanted(half, action) for half in (cell, other) if half])
    _require_one_cell(cell)
    if action is Action.BLANK:
        return _wanted(cell, action)
    estimate, _ = estimate_cell(review, cell)
    if estimate is None or action is not Action.REPAIR:
        raise InputError("This value may not be estimated.")
    return _wanted(cell, action, new=estimate.value, low=estimate.low, high=estimate.high)


def plan_suggestion(review: Review, cell: Cell, choice: int) -> pd.DataFrame:
    """Take one of the cell's `corrections`. A swap's two cells change together."""
    column = _require_one_cell(cell)
    if not 0 <= choice < len(cell.corrections):
        raise InputError("There is no such correction.")
    if warning := _as_missing(column, cell.corrections[choice]):
        raise InputError(warning)
    partner = _unchanged_partner(review, cell) if choice == 0 else None
    if partner is None:
        return _wanted(cell, Action.CORRECT, new=cell.corrections[choice])
    return pd.concat(
        _wanted(half, Action.CORRECT, new=half.finding.suggestion, partner=half.finding.partner)
        for half in (cell, partner)
    )


def plan_entry(review: Review, cell: Cell, text: str, *, confirmed: bool) -> pd.DataFrame:
    """Correct the cell to what a person typed, which passes the same checks as the file."""
    value = parse_entry(column := _require_one_cell(cell), text)
    if value == cell.value and cell.state != Action.REPAIR.done:
        raise InputError("The cell already holds that value. If it is real, accept it.")
    if cell.changed and value == cell.typed:
        return plan_action(review, cell, Action.ACCEPT)
    objection = object_to(review, review.corrected, column, {cell.row: value}).get(cell.row)
    if objection and objection.impossible:
        raise InputError(objection.reason)
    if objection and not confirmed:
        raise DoubtError(objection.reason)
    return _wanted(cell, Action.CORRECT, new=value)


def object_to(
    review: Review, table: Table, column: Column, entries: Mapping[int, str]
) -> dict[int, Objection]:
    """What speaks against putting these canonical values into `table`. Both are keyed by row."""
    doubts = _doubt_as_such(table, column, list(set(entries.values())))
    found = {row: Objection(doubts[value]) for row, value in entries.items() if value in doubts}
    # A bound such as "<2" is as doubtful as its number.
    bounds = "<>=≤≥" if column in table.measurements else ""
    rest = {row: value.lstrip(bounds) for row, value in entries.items() if row not in found}
    return found | judge_entries(table, column.name, rest, review.run.structure.options.rules)


def _doubt_as_such(table: Table, column: Column, values: list[str]) -> dict[str, str]:
    """The values that would be doubtful in any row."""
    doubts = {}
    if column.kind is Kind.NUMBER and column not in table.measurements:
        codes = pc.unique(table.values[column.name]).to_numpy(zero_copy_only=False)
        if len(codes) <= FEW_LABELS:
            known = {*column.choices, *map(plain_number, codes[~np.isnan(codes)])}
            doubts = {v: f"No row has {v} in {column.label}." for v in values if v not in known}
    doubts |= {value: warning for value in values if (warning := _as_missing(column, value))}
    if column == table.identifier:
        taken = pc.index_in(text_array(values), table.typed[column.name].cast(pa.string()))
        for value, at in zip(values, taken.to_pylist(), strict=True):
            if at is not None:
                place = name_line(table, at + 1)
                doubts[value] = f"This identifier is in {place} too, so the two would be one."
    return doubts


def _as_missing(column: Column, value: str) -> str | None:
    if not is_declared_missing(text_array([value]), column.declared)[0]:
        return None
    text = f"The file declares {value} as a code for missing."
    if column.kind is Kind.NUMBER and not LETTERED.match(value):
        text += " To enter it as a real value, first take it out of the codes on the Columns page."
    return f"{text} As things stand, it would mark this cell as missing."


def _require_one_cell(cell: Cell) -> Column:
    if cell.column is None or not cell.row:
        raise InputError("Choose one value first.")
    return cell.column


def _unchanged_partner(review: Review, cell: Cell) -> Cell | None:
    """The other half of the swap that its finding suggests, while that holds its typed value."""
    if cell.finding is None or not cell.finding.partner:
        return None
    other = _beside(review, cell, cell.finding.partner)
    return other if other.finding and not other.changed else None


def _swapped_partner(review: Review, cell: Cell) -> Cell | None:
    """The cell that a swap has given this one's typed value."""
    lines = review.ledger.lines[review.ledger.exported(Standing.IN_FORCE, Action.CORRECT)]
    names = lines["column"][(lines["row"] == cell.row) & (lines["partner"] == cell.name)]
    return _beside(review, cell, names.iloc[0]) if cell.name and len(names) else None


def _beside(review: Review, cell: Cell, name: str) -> Cell:
    return describe_cells(review, pd.DataFrame({"row": [cell.row], "column": name}))[0]


def _wanted(cell: Cell, action: Action, **more: object) -> pd.DataFrame:
    return pd.DataFrame([{"row": cell.row, "column": cell.name, "action": action.value} | more])


def _lines_at(frame: pd.DataFrame, indexes: Integers) -> list[Any]:
    if (indexes < 0).all():  # `itertuples` makes a class, which takes milliseconds.
        return [None] * len(indexes)
    found = frame.take(indexes[indexes >= 0]).itertuples()
    return [next(found) if index >= 0 else None for index in indexes]
