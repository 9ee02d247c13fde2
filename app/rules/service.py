"""Changing a cohort's rules, and bringing its findings up to date with them."""

import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO
from uuid import UUID

import msgspec

from app.access import ConflictError, NotFoundError, Role
from app.accounts.records import User
from app.audit.service import audit, audit_view
from app.cohorts.files import cohort_path, load_reading
from app.cohorts.records import Cohort
from app.cohorts.service import CHECK, current_job, open_cohort, start_check
from app.db import db, lock, now, transaction
from app.engine.codebook.builder import Draft, Template, shortened
from app.engine.codebook.equivalence import logic_key
from app.engine.codebook.rule import Rule
from app.engine.codebook.rules_file import read_rules, write_rules
from app.engine.codebook.trials import try_rules
from app.engine.detect.options import CheckOptions
from app.engine.errors import InputError
from app.engine.files import draft_of, erase
from app.engine.tables.answers import Answers
from app.engine.tables.table import Table
from app.engine.tables.texts import quoted
from app.engine.wording import counted
from app.jobs.records import Job
from app.review.opening import NotCheckedError, current_review
from app.rules.book import append, entries_of, require_room
from app.rules.carrying import plan_carrying
from app.rules.records import CohortRule, State


@dataclass(frozen=True)
class Imported:
    added: list[Rule]
    duplicates: list[Rule]
    unanswerable: int  # Of those added.


def open_table(user: User, cohort_id: UUID, role: Role = Role.VIEWER) -> tuple[Cohort, Table]:
    """The table that the next check would read: with its corrections, if it has any."""
    cohort = open_cohort(user, cohort_id, role)
    if cohort.reading_id is None:
        raise NotCheckedError(cohort.id)
    audit_view(user, "cohort.view", cohort.id)
    if cohort.run_id and cohort.reading_id == cohort.checked_reading_id:
        return cohort, current_review(cohort).corrected
    return cohort, load_reading(cohort.id, cohort.reading_id)


def open_rule(cohort: Cohort, number: int) -> CohortRule:
    entry = db.session.get(CohortRule, (cohort.id, number), populate_existing=True)
    if entry is None or entry.state is State.DISMISSED:
        raise NotFoundError
    return entry


def is_behind(user: User, cohort: Cohort) -> bool:
    """Whether a check now would apply other rules than the published one did."""
    if cohort.run_id is None:
        return False
    rules = tuple(each.rule for each in entries_of(cohort, State.ACTIVE))
    return rules != cohort.options.rules or plan_carrying(user, cohort).changes_rules


@contextmanager
def _changing(user: User, cohort_id: UUID) -> Iterator[Cohort]:
    with transaction():
        cohort = open_cohort(user, cohort_id, Role.STAFF)
        lock(cohort)
        yield cohort


def add_rule(user: User, cohort_id: UUID, rule: Rule, draft: Draft, verb: str = "add") -> None:
    with _changing(user, cohort_id) as cohort:
        _require_new(rule, entries_of(cohort, State.ACTIVE))
        append(cohort, [entry := _entry(user, rule, draft)])
        audit(user, f"rule.{verb}", cohort.id, f"rule {entry.number}")


def edit_rule(
    user: User, cohort_id: UUID, number: int, revision: int, rule: Rule, draft: Draft
) -> None:
    with _changing(user, cohort_id) as cohort:
        entry = _unchanged(cohort, number, revision)
        _require_new(rule, [each for each in entries_of(cohort, State.ACTIVE) if each is not entry])
        entry.name, entry.logic = rule.name, rule.logic
        entry.stored_draft = msgspec.to_builtins(draft)
        _change(user, entry, State.ACTIVE)
        audit(user, "rule.edit", cohort.id, f"rule {number}")


def remove_rule(user: User, cohort_id: UUID, number: int, revision: int) -> None:
    with _changing(user, cohort_id) as cohort:
        _change(user, _unchanged(cohort, number, revision), State.REMOVED)
        audit(user, "rule.remove", cohort.id, f"rule {number}")


def dismiss(user: User, cohort_id: UUID, rule: Rule, draft: Draft) -> None:
    with _changing(user, cohort_id) as cohort:
        if rule.logic not in {each.logic for each in entries_of(cohort, State.DISMISSED)}:
            append(cohort, [_entry(user, rule, draft, State.DISMISSED)])
            audit(user, "rule.dismiss", cohort.id)


def restore_dismissed(user: User, cohort_id: UUID) -> None:
    with _changing(user, cohort_id) as cohort:
        for entry in (dismissed := entries_of(cohort, State.DISMISSED)):
            _change(user, entry, State.REMOVED)
        audit(user, "rule.restore", cohort.id, counted(len(dismissed), "proposal"))


def import_rules(user: User, cohort_id: UUID, content: IO[bytes], file_name: str) -> Imported:
    """What this table cannot answer is kept too, since its next export may have the column."""
    cohort, table = open_table(user, cohort_id, Role.STAFF)
    path = draft_of(cohort_path(cohort.id, "rules"))
    try:
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        listed = read_rules(path, file_name)
    finally:
        erase(path)
    rules = [Rule(shortened(_storable(each.name)), _storable(each.logic)) for each in listed]
    if not rules:
        raise InputError("The file holds no rules.")
    require_room(rules)
    trials = dict(zip(rules, try_rules(table, [rule.logic for rule in rules]), strict=True))
    keys = [logic_key(rule.logic) for rule in rules]
    added: list[Rule] = []
    duplicates: list[Rule] = []
    with _changing(user, cohort_id) as cohort:
        present = [each.rule for each in entries_of(cohort, State.ACTIVE)]
        known = {logic_key(rule.logic) for rule in present}
        for rule, key in zip(rules, keys, strict=True):
            (duplicates if key in known else added).append(rule)
            known.add(key)
        require_room([*present, *added])
        drafts = [Draft(template=Template.LOGIC, logic=rule.logic) for rule in added]
        append(cohort, [_entry(user, *pair) for pair in zip(added, drafts, strict=True)])
        detail = f"{counted(len(added), 'rule')} added, {len(duplicates):,} skipped"
        audit(user, "rule.import", cohort.id, detail)
    return Imported(added, duplicates, sum(trials[rule].problem is not None for rule in added))


def export_rules(user: User, cohort_id: UUID) -> tuple[Cohort, bytes]:
    cohort = open_cohort(user, cohort_id, Role.STAFF)
    rules = [each.rule for each in entries_of(cohort, State.ACTIVE)]
    write_rules(rules, content := io.BytesIO())
    audit(user, "rule.export", cohort.id, counted(len(rules), "rule"))
    return cohort, content.getvalue()


def update_findings(user: User, cohort_id: UUID) -> Job:
    """A check that is under way is started again, and keeps its answers and its method."""
    with _changing(user, cohort_id) as cohort:
        if not ((job := current_job(cohort)) and job.is_unfinished):
            return start_check(user, cohort_id)
        if job.kind != CHECK:
            raise ConflictError("The file is being read again. Check it once that has finished.")
        answers = msgspec.convert(job.arguments["answers"], Answers | None)
        options = msgspec.convert(job.arguments["options"], CheckOptions)
        return start_check(user, cohort_id, answers, options)


def _entry(user: User, rule: Rule, draft: Draft, state: State = State.ACTIVE) -> CohortRule:
    stored = msgspec.to_builtins(draft)
    return CohortRule(
        state=state, name=rule.name, logic=rule.logic, stored_draft=stored, user_id=user.id
    )


def _storable(text: str) -> str:
    return text.replace("\0", "")  # PostgreSQL cannot store it.


def _require_new(rule: Rule, others: list[CohortRule]) -> None:
    require_room([*(each.rule for each in others), rule])
    for each in others:
        if logic_key(each.logic) == logic_key(rule.logic):
            raise InputError(f"The rule {quoted(each.name)} already says this.")


def _unchanged(cohort: Cohort, number: int, revision: int) -> CohortRule:
    entry = open_rule(cohort, number)
    if entry.revision != revision:
        what = "removed this rule" if entry.state is State.REMOVED else "changed this rule"
        raise ConflictError(f"{entry.user.name} {what} meanwhile, so nothing was saved.")
    return entry


def _change(user: User, entry: CohortRule, state: State) -> None:
    entry.state, entry.revision, entry.carried_from_id = state, entry.revision + 1, None
    entry.user, entry.time = db.session.get_one(User, user.id), now()
