"""A cohort's review at one revision. It never changes, so it is worked out once and kept."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from numpy.typing import NDArray

from app.cohorts.files import OPEN_COHORTS
from app.db import db
from app.engine.caching import cached_on_argument
from app.engine.plots.plotted import Plotted
from app.engine.tables.measured import ages, measured
from app.engine.tables.sites import Sites, sites_of
from app.engine.tables.table import Table
from app.review.ledger import CODES, OPEN, STALE, Ledger, Standing
from app.review.lines import SCHEMA, Action, Flags, Integers, cell_keys, find_sorted, unpack_lines
from app.review.records import Decision
from app.review.revising import Reviser
from app.review.runs import Run, load_run

_DECIDED = {action.done: CODES[action] for action in Action if action is not Action.CLOSE}
STATES = {"open": OPEN, **_DECIDED, "stale": STALE}


@dataclass(frozen=True, eq=False)
class Review:
    cohort_id: UUID
    run: Run
    revision: int
    ledger: Ledger

    @property
    def table(self) -> Table:
        """The upload as it was read."""
        return self.run.table

    @property
    def seen(self) -> str:
        """What a form sends back, to say what its page showed."""
        return f"{self.run.id.hex}.{self.revision}"

    @cached_property
    def corrected(self) -> Table:
        """With the decisions made and no estimates. Excluded rows are still in it."""
        return reviser(self.run, "corrected").apply(self.ledger.corrected_changes).table

    @cached_property
    def completed(self) -> Table:
        if not self.ledger.completed_changes["estimated"].any():
            return self.corrected
        return reviser(self.run, "completed").apply(self.ledger.completed_changes).table

    @cached_property
    def sites(self) -> Sites:
        """As corrected, since a row that named the wrong site is not that site's to see."""
        names = [column.name for column in (self.table.site, self.table.identifier) if column]
        if self.ledger.corrected_changes["column"].isin(names).any():
            return sites_of(self.corrected)
        return _sites_as_typed(self.table)

    def kept(self, table: Table) -> Table:
        """One of the tables above without the excluded rows, numbered anew."""
        excluded = self.ledger.excluded_rows
        return table.take(np.flatnonzero(self.after.included)) if len(excluded) else table

    @cached_property
    def states(self) -> NDArray[np.int8]:
        """For each finding, one of `STATES`."""
        states, order = np.empty(len(self.run.keys), np.int8), self.run.by_key
        states[order] = self.ledger.states_of(self.run.sorted_keys, self.run.field("row")[order])
        # Whoever accepted a cell did not accept its breach of a rule that has come since.
        accepted = np.flatnonzero((states == CODES[Action.ACCEPT]) & self.run.is_breach)
        seen = self.ledger.lines["breaches"].take(
            self.ledger.deciding_lines(self.run.keys[accepted])
        )
        states[accepted[~self.run.is_among(accepted, seen)]] = OPEN
        return states

    @cached_property
    def open(self) -> Flags:
        return np.asarray(self.states == OPEN)

    @cached_property
    def undecided(self) -> Flags:
        """Open, or waiting for the answer to a query."""
        return np.asarray(self.open | (self.states == CODES[Action.QUERY]))

    def has_other_findings(self, indexes: Integers) -> Flags:
        """Whether each one's cell has an undecided finding in the queue that is not among them."""
        if not self.run.is_shared:
            return np.zeros(len(indexes), bool)
        others = self.undecided & self.run.queued
        others[indexes] = False
        return np.isin(self.run.keys[indexes], self.run.keys[others])

    @cached_property
    def critical_cells(self) -> pd.DataFrame:
        """The export's values that are urgent if real, and whether a person `confirmed` each."""
        accepted = self.states == CODES[Action.ACCEPT]
        stands = (self.undecided | accepted) & self.run.field("critical")
        typed = self.run.findings.loc[stands, ["row", "column"]].assign(confirmed=accepted[stands])
        given = self.ledger.exported(Standing.IN_FORCE, Action.CORRECT)
        parts = [
            typed.sort_values("confirmed", kind="stable")
            .drop_duplicates(["row", "column"])
            .sort_index()
        ]
        for name, own in self.ledger.lines.loc[given, ["row", "column"]].groupby("column"):
            if (column := self.table.column(str(name))).measure:
                rows = self.corrected.take(own["row"] - 1)
                found = column.assess(measured(rows, column), ages(rows))
                parts.append(own[found.critical].assign(confirmed=True))
        return pd.concat(parts, ignore_index=True)

    def is_critical(self, keys: Integers) -> Flags:
        return find_sorted(np.sort(cell_keys(self.table, self.critical_cells)), keys) >= 0

    @cached_property
    def urgent(self) -> Flags:
        """The findings on those cells."""
        return self.is_critical(self.run.keys)

    @cached_property
    def doubtful_cells(self) -> pd.DataFrame:
        """What no estimate may draw on."""
        return self.run.findings.loc[
            self.undecided & self.run.queued, ["row", "column"]
        ].drop_duplicates()

    @property
    def before(self) -> Plotted:
        return _as_uploaded(self.run)

    @cached_property
    def after(self) -> Plotted:
        marked = self.run.findings.loc[self.undecided, ["row", "column", "level", "cause"]]
        return Plotted(self.corrected, marked, self.run.structure, self.ledger.excluded_rows)


_sites_as_typed = cached_on_argument(sites_of)


@cached_on_argument
def _as_uploaded(run: Run) -> Plotted:
    return Plotted(run.table, run.findings, run.structure)


@cached_on_argument
def reviser(run: Run, _purpose: str) -> Reviser:
    """One for each purpose, whose changes differ little from one revision to the next."""
    return Reviser(run.table)


def review_at(cohort_id: UUID, reading_id: UUID, run_id: UUID, revision: int) -> Review:
    return _review(load_run(cohort_id, reading_id, run_id), revision)


@lru_cache(maxsize=OPEN_COHORTS)
def _review(run: Run, revision: int) -> Review:
    return Review(run.cohort_id, run, revision, ledger_at(run.cohort_id, run.table, revision))


def ledger_at(cohort_id: UUID, table: Table, revision: int) -> Ledger:
    undone = sa.select(Decision.number, Decision.undone).where(
        Decision.cohort_id == cohort_id, Decision.undone <= revision
    )
    undone_at = {number: at for number, at in db.session.execute(undone) if at}
    return Ledger(table, _log(cohort_id).up_to(revision).to_pandas(), undone_at)


@dataclass
class _Log:
    """A cohort's lines so far. Decisions are only ever added, so only new ones are fetched."""

    cohort_id: UUID
    # The revision reached, with its lines: one value, since threads share it.
    fetched: tuple[int, pa.Table] = field(
        default=(0, SCHEMA.append(pa.field("number", pa.int64())).empty_table())
    )

    def up_to(self, revision: int) -> pa.Table:
        reached, lines = self.fetched
        if revision > reached:
            new = sa.select(Decision.number, Decision.cells).where(
                Decision.cohort_id == self.cohort_id, Decision.number.between(reached + 1, revision)
            )
            parts = [_numbered(*each) for each in db.session.execute(new.order_by(Decision.number))]
            lines = pa.concat_tables([lines, *parts]).combine_chunks()
            self.fetched = revision, lines
        return lines[: int(np.searchsorted(lines["number"].to_numpy(), revision, "right"))]


_log = lru_cache(maxsize=OPEN_COHORTS)(_Log)


def _numbered(number: int, cells: bytes) -> pa.Table:
    lines = unpack_lines(cells)
    return lines.append_column("number", pa.array(np.full(len(lines), number, np.int64)))
