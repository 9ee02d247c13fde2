"""Refusing a decision that would overwrite what its author has not seen."""

from uuid import UUID

import numpy as np
import pandas as pd
import sqlalchemy as sa

from app.access import ConflictError
from app.accounts.records import User
from app.db import db
from app.engine.tables.table import Table
from app.review.lines import Action, cell_keys, unpack
from app.review.records import Decision


def refuse_conflicts(
    user: User, table: Table, cohort_id: UUID, seen: int, lines: pd.DataFrame
) -> None:
    """The caller holds the cohort's lock. `seen` is the revision that the page showed."""
    made = (Decision.number > seen) & Decision.undone.is_(None)
    undone = (Decision.number <= seen) & (Decision.undone > seen)
    since = sa.select(Decision).where(Decision.cohort_id == cohort_id, made | undone)
    for other in db.session.scalars(since.options(sa.orm.undefer(Decision.cells))).all():
        theirs = unpack(other.cells).select(["row", "column", "action"]).to_pandas()
        if _overlap(table, lines, theirs):
            author = other.undone_by or other.user
            who = "You" if author.id == user.id else author.name
            what = other.summary[0].lower() + other.summary[1:]
            what = f"undid “{other.summary}”" if other.undone else what
            raise ConflictError(f"{who} {what} after this page was opened. Nothing was changed.")


def _overlap(table: Table, ours: pd.DataFrame, theirs: pd.DataFrame) -> bool:
    """They share a cell, or one excludes a row that the other is about."""
    # A lone estimate would be stale at once. Among many, that is no reason to lose the rest.
    if len(ours) == 1 and ours["action"].iloc[0] == Action.REPAIR:
        changes = theirs["action"].isin((Action.CORRECT, Action.BLANK))
        if ours["row"].isin(theirs["row"][changes]).any():
            return True
    return np.isin(cell_keys(table, ours), cell_keys(table, theirs)).any().item() or any(
        one["row"].isin(other["row"][other["action"] == Action.EXCLUDE]).any()
        for one, other in ((ours, theirs), (theirs, ours))
    )
