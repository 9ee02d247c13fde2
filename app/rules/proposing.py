"""The rules that a cohort's data suggest. A large table is searched by a job."""

from dataclasses import replace
from functools import lru_cache
from uuid import UUID

import msgspec

from app.access import ConflictError, Role
from app.accounts.records import User
from app.cohorts.files import load_reading
from app.cohorts.records import Cohort
from app.cohorts.service import open_cohort
from app.db import db, lock, transaction
from app.engine.codebook.equivalence import logic_key
from app.engine.codebook.proposals import Proposal, Proposals, propose_rules
from app.jobs.records import Job
from app.jobs.running import Task
from app.jobs.service import discard_jobs, enqueue
from app.review.opening import NotCheckedError
from app.rules.book import entries_of
from app.rules.records import RuleSearch, State

SEARCH = "rule.search"
_QUICK_CELLS, _QUICK_COLUMNS = 500_000, 250


def open_proposals(cohort: Cohort) -> Proposals | None:
    """Those that are neither rules already nor dismissed. None until a job has searched."""
    if (proposals := _all_proposals(cohort)) is None:
        return None
    known = {logic_key(each.logic) for each in entries_of(cohort, State.ACTIVE, State.DISMISSED)}
    left = tuple(each for each in proposals.found if logic_key(each.rule.logic) not in known)
    return replace(proposals, found=left)


def find_proposal(cohort: Cohort, logic: str) -> Proposal:
    for each in (open_proposals(cohort) or Proposals()).found:
        if each.rule.logic.split() == logic.split():  # A browser rewrites line breaks.
            return each
    raise ConflictError("That rule is no longer proposed. A colleague may have answered it.")


def start_search(user: User, cohort_id: UUID) -> Job:
    with transaction():
        cohort = open_cohort(user, cohort_id, Role.STAFF)
        lock(cohort)
        discard_jobs(cohort.id, (SEARCH,))
        return enqueue(user, SEARCH, cohort.id, title="Looking for rules")


def run_search(task: Task) -> None:
    cohort = open_cohort(task.user, task.subject_id, Role.STAFF)
    reading_id = _reading_id(cohort)
    found = msgspec.to_builtins(propose_rules(load_reading(cohort.id, reading_id), task.progress))
    with task.publishing():
        lock(cohort)
        db.session.merge(RuleSearch(cohort_id=cohort.id, reading_id=reading_id, proposals=found))


def _all_proposals(cohort: Cohort) -> Proposals | None:
    table = load_reading(cohort.id, reading_id := _reading_id(cohort))
    width = len(table.columns)
    if width <= _QUICK_COLUMNS and width * table.row_count <= _QUICK_CELLS:
        return _search_now(cohort.id, reading_id)
    search = db.session.get(RuleSearch, cohort.id)
    if search is None or search.reading_id != reading_id:
        return None
    return msgspec.convert(search.proposals, Proposals)


@lru_cache(maxsize=16)
def _search_now(cohort_id: UUID, reading_id: UUID) -> Proposals:
    return propose_rules(load_reading(cohort_id, reading_id))


def _reading_id(cohort: Cohort) -> UUID:
    if cohort.reading_id is None:
        raise NotCheckedError(cohort.id)
    return cohort.reading_id
