"""A review's queries and their states, worked out from the ledger and the threads."""

from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from app.db import db
from app.engine.caching import cached_on_argument
from app.review.ledger import Standing
from app.review.lines import Action, cell_keys
from app.review.queries.records import Step
from app.review.queries.threads import all_messages
from app.review.records import Decision
from app.review.state import Review

NO_SITE = "No site"


class State(StrEnum):
    OPEN = "open"  # It waits for the site.
    ANSWERED = "answered"  # It waits for a decision.
    CLOSED = "closed"


def queries_of(review: Review) -> pd.DataFrame:
    """Indexed by the query's number, in order.

    Each has its ledger `line`, with that line's row, column and decision `number`; and its `note`,
    `site`, `urgent`, `state` and `assignee_id`.
    """
    queries, messages = _asked(review), all_messages(review.cohort_id)
    turns = latest(messages, Step.QUESTION, Step.ANSWER, Step.REFUSAL).reindex(queries.index)
    is_answered = (turns["step"] == Step.ANSWER) & (turns["time"] > queries["time"])
    state = pd.Series(State.OPEN.value, queries.index, "str").mask(
        is_answered, State.ANSWERED.value
    )
    assignees = latest(messages, Step.ASSIGNMENT)["assignee_id"]
    return queries.assign(
        state=state.where(queries["standing"] == Standing.IN_FORCE, State.CLOSED.value),
        assignee_id=assignees.reindex(queries.index, fill_value=""),
    )


def latest(messages: pd.DataFrame, *steps: Step) -> pd.DataFrame:
    """Each query's last message of these kinds, indexed by the query's number."""
    chosen = messages[messages["step"].isin(steps)]
    return chosen.drop_duplicates("query", keep="last").set_index("query")


def site_label(review: Review, name: str) -> str:
    return review.sites.label(name) or (NO_SITE if review.sites.names else "")


def closing_lines(review: Review, queries: pd.DataFrame) -> list[Any]:
    """The ledger's line that closed each of a few queries; None if no decision did."""
    lines, standings = review.ledger.lines, review.ledger.standings
    is_live = ~np.isin(standings, (Standing.UNDONE, Standing.MISREAD))
    near = lines[is_live & lines["row"].isin(queries["row"])]
    by_row: dict[int, list[Any]] = {}
    for line in near.itertuples():
        by_row.setdefault(line.row, []).append(line)

    def closes(line: Any, query: Any) -> bool:
        if line.query == query.Index:
            return bool(line.action != Action.QUERY)
        is_later = query.standing == Standing.REPLACED and line.Index > query.line
        return is_later and (line.column == query.column or line.action == Action.EXCLUDE)

    return [
        next((line for line in by_row.get(query.row, []) if closes(line, query)), None)
        if query.state == State.CLOSED
        else None
        for query in queries.itertuples()
    ]


@cached_on_argument
def _asked(review: Review) -> pd.DataFrame:
    table, ledger = review.table, review.ledger
    # A column may since have been renamed, or declared personal.
    shown = ["", *(column.name for column in table.columns if column.is_shown)]
    lines = ledger.lines[["query", "row", "column", "number"]].assign(standing=ledger.standings)
    lines = lines[ledger.lines["action"] == Action.QUERY].reset_index(names="line")
    lines = lines[lines["column"].isin(shown) & (lines["row"] <= table.row_count)]
    # A query has several lines if it was asked again or carried anew. The most alive one counts.
    queries = lines.sort_values(["query", "standing", "line"], ascending=[True, True, False])
    queries = queries.drop_duplicates("query").set_index("query")
    made = sa.select(Decision.number, Decision.time, Decision.note).where(
        Decision.cohort_id == review.cohort_id, Decision.number <= review.revision
    )
    facts = pd.DataFrame(db.session.execute(made).all(), columns=["number", "time", "note"])
    facts = facts.set_index("number").reindex(queries["number"])
    urgent = np.append(review.run.field("critical"), False)[review.run.find(queries)]
    return queries.assign(
        has_lapsed=queries["standing"] == Standing.MISREAD,
        time=pd.to_datetime(facts["time"], utc=True).array,
        note=facts["note"].astype("str").array,
        site=review.sites.names_at(queries["row"].to_numpy()),
        urgent=urgent | review.is_critical(cell_keys(table, queries)),
    )
