"""A returned sheet: receiving it, reading it in a job, and applying its answers as one decision."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO
from uuid import UUID, uuid4

import msgspec
import pandas as pd
import sqlalchemy as sa

from app.access import ConflictError, NotFoundError, Role, require
from app.accounts.records import User
from app.audit.service import audit
from app.cohorts.records import Cohort
from app.cohorts.service import open_cohort, own_name
from app.db import db, lock, transaction
from app.engine.errors import InputError
from app.engine.wording import abridged, counted
from app.jobs.records import Job
from app.jobs.running import Task
from app.jobs.service import enqueue
from app.review.carrying.account import visible_earlier
from app.review.decisions import record
from app.review.drafting import draft_lines
from app.review.lines import Action, pack, unpack
from app.review.opening import current_review, review_as_seen
from app.review.queries.answers import AnswerStatus, judge_sheet, objections_to, step_of
from app.review.queries.records import ReturnedSheet
from app.review.queries.register import State, queries_of, site_label
from app.review.queries.sheets import LIMITS, read_sheet
from app.review.queries.threads import add_messages, all_messages
from app.review.records import Decision
from app.review.state import Review

READ = "review.read_sheet"


@dataclass(frozen=True)
class Details:
    sites: list[str]  # Their labels.
    unanswered: int


def receive_sheet(
    user: User, cohort: Cohort, file: IO[bytes], file_name: str, answered_by: str
) -> Job:
    require(user, Role.STAFF)
    LIMITS.check_file(len(content := file.read(LIMITS.file_bytes + 1)))
    sheet = ReturnedSheet(
        id=uuid4(),
        cohort_id=cohort.id,
        user_id=user.id,
        file_name=own_name(file_name),
        sha256=hashlib.sha256(content).hexdigest(),
        answered_by=answered_by,
        content=content,
    )
    with transaction():
        lock(cohort)
        db.session.execute(sa.delete(ReturnedSheet).filter_by(cohort_id=cohort.id, user_id=user.id))
        db.session.add(sheet)
        audit(user, "query.upload", cohort.id, f"SHA-256 {sheet.sha256}")
        return start_reading(user, sheet)


def start_reading(user: User, sheet: ReturnedSheet) -> Job:
    return enqueue(
        user,
        READ,
        sheet.cohort_id,
        title="Checking the answers",
        arguments={"sheet": sheet.id.hex},
    )


def run_reading(task: Task) -> None:
    cohort = open_cohort(task.user, task.subject_id, Role.STAFF)
    sheet = open_sheet(task.user, cohort, UUID(task.arguments["sheet"]))
    task.progress(0.1, "Reading the sheet")
    with NamedTemporaryFile() as copy:
        copy.write(sheet.content)
        copy.flush()
        rows = read_sheet(Path(copy.name), sheet.file_name)
    task.progress(0.4, "Checking each answer")
    review = current_review(cohort)
    answers, unanswered = judge_sheet(review, rows, _why_unknown(task.user, cohort))
    if answers.empty:
        why = "has no answer in it" if unanswered else "holds none of this cohort’s queries"
        raise InputError(f"{sheet.file_name} {why}.")
    sites = queries_of(review)["site"].reindex(answers["query"]).dropna().unique()
    details = Details(sorted(site_label(review, name) for name in sites if name), unanswered)
    answers = answers.assign(
        answered_by=answers["answered_by"].replace("", sheet.answered_by),
        chosen=answers["verdict"] == AnswerStatus.READY,
    )
    packed = pack(answers, schema=None)
    with task.publishing():
        lock(sheet)
        sheet.seen, sheet.answers, sheet.details = review.seen, packed, msgspec.to_builtins(details)


def open_sheet(user: User, cohort: Cohort, sheet_id: UUID) -> ReturnedSheet:
    sheet = db.session.get(ReturnedSheet, sheet_id)
    if sheet is None or (sheet.cohort_id, sheet.user_id) != (cohort.id, user.id):
        raise NotFoundError
    return sheet


def waiting_sheet(user: User, cohort: Cohort) -> ReturnedSheet | None:
    own = sa.select(ReturnedSheet).filter_by(cohort_id=cohort.id, user_id=user.id)
    return db.session.scalar(own.where(ReturnedSheet.seen != ""))


def answers_of(sheet: ReturnedSheet) -> tuple[pd.DataFrame, Details]:
    """Each has the fields of an `Answer`, and whether it is `chosen` to be applied."""
    if not sheet.seen:
        raise NotFoundError
    return unpack(sheet.answers).to_pandas(), msgspec.convert(sheet.details, Details)


def choose(
    sheet: ReturnedSheet, seen: str, shown: Collection[int], ticked: Collection[int]
) -> None:
    """Keep one page's ticks. They go by place, so the sheet must be as that page showed it."""
    with transaction():
        lock(sheet)
        if seen != sheet.seen:
            raise ConflictError(
                "The answers were checked again meanwhile. Look over them once more."
            )
        answers, _ = answers_of(sheet)
        on_page = answers.index.isin(shown) & (answers["action"] != "")
        chosen = answers["chosen"].mask(on_page, answers.index.isin(ticked))
        if not chosen.equals(answers["chosen"]):
            sheet.answers = pack(answers.assign(chosen=chosen), schema=None)


def apply_answers(
    user: User, cohort: Cohort, sheet: ReturnedSheet, note: str
) -> tuple[Decision | None, int]:
    """The decision, if any answer was chosen, and the count of others that went to threads."""
    require(user, Role.STAFF)
    (answers, details), seen = answers_of(sheet), review_as_seen(cohort, sheet.seen)
    chosen, decision = answers[answers["chosen"]], None
    _refuse_halves(seen, answers)
    lines = draft_lines(seen, chosen[["row", "column", "action", "new"]]) if len(chosen) else None
    with transaction():
        lock(cohort)
        lock(sheet)
        if lines is not None:
            decision = record(
                user, cohort, seen, lines, f"{_source(details, chosen)} {note}".strip()
            )
        news = answers[answers["chosen"] | answers["is_news"]]
        pairs = pd.MultiIndex.from_frame(all_messages(cohort.id)[["query", "digest"]])
        news = news[~pd.MultiIndex.from_frame(news[["query", "digest"]]).isin(pairs)]
        news = news.assign(text=news["said"], step=[step_of(each) for each in news["verdict"]])
        fields = ["query", "step", "text", "answered_by", "remark", "digest"]
        add_messages(cohort.id, user.id, news[fields].astype(object).to_dict("records"))
        detail = f"{len(chosen):,} of {counted(len(answers), 'answer')}, SHA-256 {sheet.sha256}"
        audit(user, "query.apply", cohort.id, detail)
        db.session.delete(sheet)
    return decision, int((~news["chosen"]).sum())


def discard_sheet(user: User, sheet: ReturnedSheet) -> None:
    with transaction():
        lock(sheet)
        db.session.delete(sheet)
        audit(user, "query.discard", sheet.cohort_id, f"SHA-256 {sheet.sha256}")


def _refuse_halves(seen: Review, answers: pd.DataFrame) -> None:
    """A correction may have passed only together with another, which has since been unticked."""
    corrections = answers[answers["action"] == Action.CORRECT]
    parted = corrections["row"].isin(corrections["row"][~corrections["chosen"]])
    halves = corrections[corrections["chosen"] & parted]
    objections = objections_to(seen, halves)
    for half in halves.itertuples():
        objection = objections.get((half.row, half.column))
        if objection and (objection.impossible or half.verdict == AnswerStatus.READY):
            raise InputError(
                f"The answer to query {half.query} does not hold without the other answers "
                f"about its row. {objection.reason} Tick all of them, or none."
            )


def _source(details: Details, chosen: pd.DataFrame) -> str:
    people = list(filter(None, chosen["answered_by"].unique()))
    return "".join(
        [
            f"Answers from {abridged(details.sites, 'other site', 3) or 'a returned sheet'}",
            f", by {abridged([name[:80] for name in people], 'other', 3)}." if people else ".",
        ]
    )


def _why_unknown(user: User, cohort: Cohort) -> Callable[[int], str]:
    @cache
    def earlier_states() -> dict[int, str]:
        earlier = visible_earlier(user, cohort)
        if earlier is None or earlier.run_id is None:
            return {}
        return dict(queries_of(current_review(earlier))["state"].items())

    def why(number: int) -> str:
        if (state := earlier_states().get(number)) is None:
            return f"This cohort has no query {number}. The sheet may be another cohort’s."
        if state == State.CLOSED:
            return f"Query {number} was closed in the cohort that this one continues."
        return f"Query {number} of the earlier cohort was not carried over. Carry-over says why."

    return why
