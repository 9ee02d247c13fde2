"""Bulk decisions. One that changes or excludes what is not surely wrong is shown first."""

from dataclasses import dataclass, field, replace
from uuid import UUID, uuid4

import msgspec
import pandas as pd
import sqlalchemy as sa

from app.access import NotFoundError, Role, require
from app.accounts.records import User
from app.cohorts.records import Cohort
from app.cohorts.service import open_cohort
from app.db import db, lock, transaction
from app.engine.errors import InputError
from app.engine.repair.choices import Imputer
from app.jobs.records import Job
from app.jobs.running import Task
from app.jobs.service import enqueue
from app.review import filling
from app.review.bulk import Plan
from app.review.decisions import record
from app.review.drafting import draft_lines
from app.review.lines import SCHEMA, pack, unpack_lines
from app.review.opening import review_as_seen
from app.review.records import Decision, Proposal
from app.review.state import Review

ESTIMATE = "review.estimate"


@dataclass(frozen=True, kw_only=True)
class Details:
    back_url: str
    left_out: dict[str, int] = field(default_factory=dict)
    needs_reason: bool = False
    note: str = ""
    imputer: Imputer | None = None
    fills_missing: bool = False
    named: tuple[str, ...] = ()  # Columns that are filled only when named.
    accuracy: dict[str, str] | None = None  # None until the estimates are made.


def propose(
    user: User, cohort: Cohort, seen: Review, plan: Plan | None, details: Details
) -> Job | Proposal:
    """The job that makes the proposal's estimates, or the proposal if it needs none.

    With no plan, it is to fill the missing values.
    """
    require(user, Role.STAFF)
    if plan:
        details = replace(details, left_out=plan.left_out, needs_reason=plan.needs_reason)
    proposal = Proposal(
        id=uuid4(),
        cohort_id=cohort.id,
        user_id=user.id,
        seen=seen.seen,
        details=msgspec.to_builtins(replace(details, fills_missing=plan is None)),
        cells=pack(draft_lines(seen, plan.wanted) if plan else SCHEMA.empty_table().to_pandas()),
    )
    with transaction():
        lock(cohort)
        db.session.execute(sa.delete(Proposal).filter_by(cohort_id=cohort.id, user_id=user.id))
        db.session.add(proposal)
        if details.imputer is None:
            return proposal
        return enqueue(
            user,
            ESTIMATE,
            cohort.id,
            title="Working out the estimates",
            arguments={"proposal": proposal.id.hex, "back_url": details.back_url},
        )


def run_estimates(task: Task) -> None:
    cohort = open_cohort(task.user, task.subject_id, Role.STAFF)
    proposal, details = open_proposal(task.user, cohort, UUID(task.arguments["proposal"]))
    seen, left_out = review_as_seen(cohort, proposal.seen), dict(details.left_out)
    imputer = details.imputer or Imputer.RFCM
    if details.fills_missing:
        estimates, breaking = filling.estimate_missing(
            seen, imputer, details.named, task.progress, task.mapper
        )
        if breaking and estimates.cells.empty:
            raise InputError("Every estimate would break one of the cohort’s rules.")
        if breaking:
            left_out["where an estimate would break one of the cohort’s rules"] = breaking
    else:
        cells = proposed_lines(proposal)
        estimates = filling.estimate_wrong(seen, cells, imputer, task.progress)
        if without := len(cells) - len(estimates.cells):
            left_out["that may not be estimated"] = without
    if estimates.cells.empty:
        raise InputError("None of these values may be estimated.")
    accuracy = filling.accuracy_in_words(seen.table, estimates)
    packed = pack(draft_lines(seen, filling.as_repairs(estimates)))
    with task.publishing():
        lock(proposal)
        proposal.cells = packed
        proposal.details = msgspec.to_builtins(
            replace(details, left_out=left_out, accuracy=accuracy)
        )


def open_proposal(user: User, cohort: Cohort, proposal_id: UUID) -> tuple[Proposal, Details]:
    proposal = db.session.get(Proposal, proposal_id)
    if proposal is None or (proposal.cohort_id, proposal.user_id) != (cohort.id, user.id):
        raise NotFoundError
    return proposal, msgspec.convert(proposal.details, Details)


def open_ready_proposal(user: User, cohort: Cohort, proposal_id: UUID) -> tuple[Proposal, Details]:
    proposal, details = open_proposal(user, cohort, proposal_id)
    if details.imputer and details.accuracy is None:
        raise NotFoundError
    return proposal, details


def proposed_lines(proposal: Proposal) -> pd.DataFrame:
    return unpack_lines(proposal.cells).to_pandas()


def confirm(user: User, cohort: Cohort, proposal_id: UUID, note: str) -> Decision:
    proposal, details = open_ready_proposal(user, cohort, proposal_id)
    if details.needs_reason and not note:
        raise InputError("Give a reason: these values are extreme, but may be real.")
    if details.imputer:
        note = f"{note} (Estimated by: {details.imputer.label})".strip()
    # The proposal stays, so that pressing twice is answered with who decided it, and when.
    return record(
        user, cohort, review_as_seen(cohort, proposal.seen), proposed_lines(proposal), note
    )
