"""Finding one's way among findings and patients."""

import re
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from app.engine.tables.columns import Mark
from app.engine.tables.origins import WHOLE_ROW, cell_on_line
from app.engine.tables.sparse import Sparse
from app.engine.tables.table import Table
from app.review.cells import Cell
from app.review.lines import Integers, places
from app.review.state import STATES, Review

QUEUE = "queue"
_LINE = re.compile(r"(?:line|row|column)?\s*(\d{1,9})", re.IGNORECASE)


class Order(StrEnum):
    MOST_CERTAIN = "most-certain"
    LEAST_CERTAIN = "least-certain"
    ROW = "row"
    COLUMN = "column"


@dataclass(frozen=True, kw_only=True)
class Filter:
    """An empty field lets everything through."""

    level: str = QUEUE  # Also a level, or "critical".
    column: int | None = None  # A position.
    site: str = ""
    cause: str = ""
    state: str = "open"
    order: Order = Order.MOST_CERTAIN


def matching_findings(review: Review, wanted: Filter) -> Integers:
    run = review.run
    findings, chosen = run.findings, np.ones(len(run.findings), bool)
    if wanted.level:
        special = {QUEUE: run.queued, "critical": review.urgent}
        chosen &= special.get(wanted.level, findings["level"] == wanted.level)
    if wanted.column is not None:
        chosen &= findings["column"] == run.table.columns[wanted.column].name
    if wanted.site:
        chosen &= review.sites.names_at(run.field("row")) == wanted.site
    if wanted.cause:
        chosen &= findings["cause"] == wanted.cause
    if wanted.state:
        chosen &= review.states == STATES[wanted.state]
    if wanted.order in (Order.MOST_CERTAIN, Order.LEAST_CERTAIN):
        return np.flatnonzero(chosen)[:: 1 if wanted.order is Order.MOST_CERTAIN else -1]
    by_row = run.by_key[np.asarray(chosen)[run.by_key]]
    if wanted.order is Order.ROW:
        return by_row
    return by_row[np.argsort(places(run.table, findings["column"].take(by_row)), kind="stable")]


def waiting_findings(review: Review, card: int | None) -> Integers:
    """The open findings of a card or of the queue, in the order of the cell review."""
    run = review.run
    among = run.queued if card is None else run.field("card") == card
    return np.flatnonzero(review.open & among)


def next_cell(review: Review, card: int | None, cell: Cell | None, step: int) -> int | None:
    """A waiting finding on the cell after (`step` 1) or before (-1) this one. Each comes once."""
    waiting, own = waiting_findings(review, card), cell.findings if cell else []
    if review.run.is_shared:
        waiting = np.sort(waiting[np.unique(review.run.keys[waiting], return_index=True)[1]])
    here = [each.Index for each in own if each.Index in waiting]
    here = here or [each.Index for each in own if card in (None, each.card)]
    return _neighbour(waiting, min(here or [each.Index for each in own], default=None), step)


def _neighbour(waiting: Integers, index: int | None, step: int) -> int | None:
    """The waiting finding after (`step` 1) or before (-1) this one, going round."""
    others = waiting if index is None else waiting[waiting != index]
    if not len(others):
        return None
    after = int(np.searchsorted(others, index or 0))
    return int(others[(after if step > 0 else after - 1) % len(others)])


def search_cells(table: Table, words: str, limit: int) -> pd.DataFrame:
    """What is on that line, then the rows whose identifier is these words or else holds them."""
    rows: list[int] = []
    if table.identifier:
        identifiers = table.typed[table.identifier.name]
        for matches in (
            lambda: pc.equal(identifiers, words),
            lambda: pc.match_substring(identifiers, words, ignore_case=True),
        ):
            rows = rows or [at + 1 for at in pc.indices_nonzero(matches())[:limit].to_pylist()]
    found: dict[int, str] = {}
    number = _LINE.fullmatch(words.replace(",", ""))
    if number and (on_line := cell_on_line(table, int(number[1]))):
        row, name = on_line
        found[row] = name if name in table and table.column(name).is_shown else WHOLE_ROW
    found |= {row: WHOLE_ROW for row in rows if row not in found}
    return pd.DataFrame({"row": np.array(list(found), int), "column": list(found.values())})


def flagged_cells(review: Review, row: int) -> pd.DataFrame:
    """Those of a row that have a finding, and may be shown."""
    findings = review.run.findings
    cells = findings.loc[(review.run.field("row") == row) & bool(row), ["row", "column"]]
    is_shown = [not name or review.table.column(name).is_shown for name in cells["column"]]
    return cells[np.array(is_shown, bool)].drop_duplicates()


def columns_of_row(review: Review, row: int, page_size: int) -> list[str]:
    """Where they fill more than a page, those with findings come first, and blank ones last."""
    table = review.table
    names = [column.name for column in table.columns if column.is_shown]
    if not row or len(names) <= page_size:
        return names
    flagged = set(flagged_cells(review, row)["column"])
    is_blank = {name: _mark_at(table, name, row - 1) == Mark.BLANK for name in names}
    return sorted(names, key=lambda name: (name not in flagged, is_blank[name]))


def _mark_at(table: Table, name: str, position: int) -> int:
    marks = table.marks.held(name)
    mark = marks.take([position])[0] if isinstance(marks, Sparse) else marks[position]
    return int(mark.as_py())


def cells_of(rows: list[int], names: list[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {"row": np.repeat(rows, len(names)).astype(int), "column": names * len(rows)}
    )
