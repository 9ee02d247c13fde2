"""Finding one's way among findings and patients."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from app.engine.tables.table import Table
from app.review.lines import Integers, places
from app.review.state import STATES, Review

QUEUE = "queue"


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


def neighbour(waiting: Integers, index: int | None, step: int) -> int | None:
    """The waiting finding after (`step` 1) or before (-1) this one, going round."""
    others = waiting if index is None else waiting[waiting != index]
    if not len(others):
        return None
    after = int(np.searchsorted(others, index or 0))
    return int(others[(after if step > 0 else after - 1) % len(others)])


def search_rows(table: Table, words: str, limit: int) -> list[int]:
    """The rows whose identifier is these words, or else holds them; and the row of that number."""
    rows: list[int] = []
    if table.identifier:
        identifiers = table.typed[table.identifier.name]
        for matches in (
            lambda: pc.equal(identifiers, words),
            lambda: pc.match_substring(identifiers, words, ignore_case=True),
        ):
            rows = rows or [at + 1 for at in pc.indices_nonzero(matches())[:limit].to_pylist()]
    number = words.casefold().removeprefix("row").replace(",", "").strip()
    if number.isdecimal() and len(number) < 10 and 1 <= int(number) <= table.row_count:
        rows.append(int(number))
    return list(dict.fromkeys(rows))


def visits_of(table: Table, row: int, limit: int) -> Integers:
    """The nearest rows of the same patient, this one among them."""
    identifiers: pa.ChunkedArray | None = table.identifier and table.typed[table.identifier.name]
    if identifiers is None or not identifiers[row - 1].as_py().strip():
        return np.array([row])
    rows = (
        pc.indices_nonzero(pc.equal(identifiers, identifiers[row - 1])).to_numpy().astype(int) + 1
    )
    return np.sort(rows[np.argsort(np.abs(rows - row), kind="stable")[:limit]])


def cells_of(rows: list[int], names: list[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {"row": np.repeat(rows, len(names)).astype(int), "column": names * len(rows)}
    )
