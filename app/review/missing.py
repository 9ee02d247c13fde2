"""The survey of a review's missing values.

A small table is surveyed while its page waits. For a large one a job learns the structural blanks
and stores them. A page then counts again only the columns that later decisions have touched.
"""

from dataclasses import dataclass

import msgspec
import pandas as pd

from app.accounts.records import User
from app.cohorts.records import Cohort
from app.cohorts.service import open_cohort
from app.db import db, lock, transaction
from app.engine.caching import cached_on_argument
from app.engine.repair.blanks import ColumnBlanks, survey_blanks
from app.engine.repair.surveys import Survey
from app.engine.tables.columns import ColumnRole
from app.engine.tables.table import Table
from app.jobs.records import Job
from app.jobs.running import Task
from app.jobs.service import enqueue, latest_job
from app.review.filling import without_codes
from app.review.opening import current_review
from app.review.records import StoredSurvey
from app.review.revising import Digests, differing
from app.review.runs import Run
from app.review.state import Review

SURVEY = "review.survey"
_QUICK_COLUMNS, _QUICK_CELLS = 200, 2_000_000
# What a page may count again, in cells. Each column costs as much as so many rows more.
_MOST_RECOUNTED, _ROWS_A_COLUMN = 8_000_000, 50_000


@dataclass(frozen=True)
class _Surveyed:
    """A survey, with the decisions that it reflects."""

    survey: Survey
    changes: Digests
    exclusions: int  # A hash.


def survey_missing(review: Review) -> list[ColumnBlanks] | None:
    """None until a job has surveyed it, and after decisions that touch too much of it."""
    blanks = _survey_now(review) if _is_small(review.table) else _from_earlier(review)
    if blanks is None:
        return None
    return [
        each for each in blanks if review.table.column(each.column).role is not ColumnRole.PERSONAL
    ]


def start_survey(user: User, cohort: Cohort, *, next_url: str, back_url: str) -> Job:
    """Whoever may see a cohort may have it surveyed. Asking again gives the same job."""
    with transaction():
        lock(cohort)
        if (job := latest_job(cohort.id, [SURVEY], user)) and job.is_unfinished:
            return job
        title = "Counting the missing values"
        return enqueue(user, SURVEY, cohort.id, title=title, next_url=next_url, back_url=back_url)


def run_survey(task: Task) -> None:
    cohort = open_cohort(task.user, task.subject_id)
    review = current_review(cohort)
    revised = without_codes(review)
    survey = Survey.learn(review.kept(revised.table), task.progress)
    packed = msgspec.msgpack.encode(_Surveyed(survey, revised.digests, _exclusions(review)))
    with task.publishing():
        lock(cohort)
        db.session.merge(StoredSurvey(cohort_id=cohort.id, seen=review.seen, packed=packed))


def _is_small(table: Table) -> bool:
    width = len(table.columns)
    return width <= _QUICK_COLUMNS and width * table.row_count <= _QUICK_CELLS


@cached_on_argument
def _survey_now(review: Review) -> list[ColumnBlanks]:
    return survey_blanks(review.kept(without_codes(review).table))


def _from_earlier(review: Review) -> list[ColumnBlanks] | None:
    stored = db.session.get(StoredSurvey, review.cohort_id)
    if stored is None or not stored.seen.startswith(review.run.id.hex):
        return None
    known = _latest(review.run)
    earlier = known.get(stored.seen) or msgspec.msgpack.decode(stored.packed, type=_Surveyed)
    if earlier.exclusions != _exclusions(review):
        return None
    revised, survey = without_codes(review), earlier.survey
    if changed := differing(earlier.changes, revised.digests):
        table = review.kept(revised.table)
        touched = survey.touched_by(table, changed)
        if len(touched) > max(1, _MOST_RECOUNTED // (table.row_count + _ROWS_A_COLUMN)):
            known.clear()
            return None
        survey = survey.recounted(table, touched)
    known.clear()
    known[stored.seen] = _Surveyed(survey, revised.digests, earlier.exclusions)
    return list(survey.blanks)


@cached_on_argument
def _latest(_run: Run) -> dict[str, _Surveyed]:
    """This process's last count, under the name of the stored survey that it started from."""
    return {}


def _exclusions(review: Review) -> int:
    return int(pd.util.hash_array(review.ledger.excluded_rows).sum())
