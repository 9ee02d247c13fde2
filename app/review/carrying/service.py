"""Choosing the cohort that is continued, and carrying its decisions over."""

from dataclasses import dataclass, field
from uuid import UUID

import sqlalchemy as sa

from app.access import Role
from app.accounts.records import User
from app.accounts.sharing import visible_to
from app.audit.service import audit
from app.cohorts.records import Cohort
from app.cohorts.service import list_cohorts, open_cohort
from app.db import db, lock, transaction
from app.engine.errors import InputError
from app.engine.wording import counted
from app.jobs.records import Job
from app.jobs.running import Task
from app.jobs.service import discard_jobs, enqueue
from app.review.carrying.account import Account, draft_account
from app.review.carrying.planning import carried_decisions, plan_carrying
from app.review.carrying.reasons import Outcome
from app.review.carrying.records import CarryOver, Withdrawal
from app.review.decisions import append, undo
from app.review.opening import current_review
from app.review.queries.threads import copy_threads
from app.review.records import Decision
from app.review.state import review_at

CARRY = "cohort.carry"


@dataclass(frozen=True, eq=False)
class Carrying:
    """A carry-over that is worked out but not yet stored."""

    basis: tuple[object, ...]
    withdrawn: list[int] = field(default_factory=list)
    added: list[Decision] = field(default_factory=list)
    record: CarryOver | None = None
    queries: dict[int, int] = field(default_factory=dict)


def continuable(user: User, cohort: Cohort) -> list[Cohort]:
    """The checked cohorts that the person can see, but for those that continue this one."""
    linked = sa.select(Cohort.id, Cohort.continues_id).where(Cohort.continues_id.is_not(None))
    links, later = db.session.execute(linked).all(), {cohort.id}
    while more := {id_ for id_, earlier_id in links if earlier_id in later} - later:
        later |= more
    return [each for each in list_cohorts(user) if each.run_id and each.id not in later]


def has_carry_over(user: User, cohort: Cohort) -> bool:
    """Whether the cohort continues another, or the person could make it do so."""
    if cohort.continues_id or not user.role.includes(Role.STAFF):
        return cohort.continues_id is not None
    others = sa.exists().where(
        visible_to(user, Cohort), Cohort.run_id.is_not(None), Cohort.id != cohort.id
    )
    return bool(db.session.scalar(sa.select(others)))


def start_carrying(user: User, cohort_id: UUID, earlier_id: UUID | None) -> Job | None:
    """An unchecked cohort only notes the choice, which its check acts on."""
    with transaction():
        cohort = open_cohort(user, cohort_id, Role.STAFF)
        lock(cohort)
        _require_choice(user, cohort, earlier_id)
        if cohort.run_id is None:
            _choose(user, cohort, earlier_id)
            return None
        discard_jobs(cohort.id, (CARRY,))
        return enqueue(
            user,
            CARRY,
            cohort.id,
            title="Carrying decisions over",
            arguments={"earlier": str(earlier_id or "")},
        )


def run_carrying(task: Task) -> None:
    cohort = open_cohort(task.user, task.subject_id, Role.STAFF)
    earlier_id = UUID(task.arguments["earlier"]) if task.arguments["earlier"] else None
    task.progress(0.1, "Comparing the two files")
    carrying = prepare(task.user, cohort, earlier_id, cohort.checked_reading_id, cohort.run_id)
    with task.publishing():
        lock(cohort)
        _require_choice(task.user, cohort, earlier_id)
        publish(task.user, cohort, earlier_id, carrying)


def prepare(
    user: User,
    cohort: Cohort,
    earlier_id: UUID | None,
    reading_id: UUID | None,
    run_id: UUID | None,
) -> Carrying:
    """The slow part, for before the lock is taken. The run need not be published yet."""
    earlier = _earlier(earlier_id)
    basis = _basis(cohort, earlier, reading_id, run_id)
    if earlier_id is None and cohort.continues_id:
        return Carrying(basis, [d.number for d in carried_decisions(cohort) if not d.undone])
    # What came from a cohort that has since been deleted stays: it is this cohort's record now.
    if earlier is None or earlier.run_id is None or reading_id is None or run_id is None:
        return Carrying(basis)
    is_shared = sa.exists().where(Cohort.id == earlier.id, visible_to(user, Cohort))
    plan = plan_carrying(
        user.id,
        current_review(earlier),
        review_at(cohort.id, reading_id, run_id, cohort.revision),
        review_at(cohort.id, reading_id, run_id, 0),
        carried_decisions(cohort),
        may_add=bool(db.session.scalar(sa.select(is_shared))),
    )
    record = draft_account(user, cohort, earlier, plan.account, len(plan.withdrawn))
    return Carrying(basis, plan.withdrawn, plan.added, record, plan.queries)


def publish(user: User, cohort: Cohort, earlier_id: UUID | None, carrying: Carrying) -> None:
    """The caller holds the cohort's lock. If anybody acted meanwhile, it is worked out again."""
    earlier, reading_id, run_id = _earlier(earlier_id), cohort.checked_reading_id, cohort.run_id
    if carrying.basis != _basis(cohort, earlier, reading_id, run_id):
        carrying = prepare(user, cohort, earlier_id, reading_id, run_id)
    _choose(user, cohort, earlier_id)
    for number in carrying.withdrawn:
        undo(user, cohort.id, number)
        db.session.add(Withdrawal(cohort_id=cohort.id, number=number))
    for decision in carrying.added:
        append(cohort, decision)
    if earlier_id:
        copy_threads(earlier_id, cohort.id, carrying.queries)
    db.session.execute(sa.delete(CarryOver).filter_by(cohort_id=cohort.id))
    details = [f"{counted(len(carrying.added), 'decision')} added"]
    details.append(f"{len(carrying.withdrawn):,} withdrawn")
    if carrying.record:
        db.session.add(carrying.record)
        account = Account(cohort, carrying.record, earlier)
        details += [f"{each.words.lower()}: {account.count(each):,}" for each in Outcome]
    if carrying.record or carrying.withdrawn:
        audit(user, "cohort.carry_over", cohort.id, ", ".join(details))


def _earlier(earlier_id: UUID | None) -> Cohort | None:
    return db.session.get(Cohort, earlier_id, populate_existing=True) if earlier_id else None


def _basis(cohort: Cohort, earlier: Cohort | None, *run: UUID | None) -> tuple[object, ...]:
    theirs = earlier and (earlier.id, earlier.checked_reading_id, earlier.revision)
    return cohort.revision, cohort.continues_id, theirs, *run


def _require_choice(user: User, cohort: Cohort, earlier_id: UUID | None) -> None:
    if earlier_id not in (None, cohort.continues_id, *(c.id for c in continuable(user, cohort))):
        raise InputError("That cohort cannot be continued. Choose another.")


def _choose(user: User, cohort: Cohort, earlier_id: UUID | None) -> None:
    if earlier_id != cohort.continues_id:
        cohort.continues_id = earlier_id
        audit(user, "cohort.continue", cohort.id, f"from {earlier_id or 'no cohort'}")
