"""Scoring and ranking a whole cohort, as a job."""

from dataclasses import dataclass, field
from typing import BinaryIO
from uuid import UUID, uuid4

import msgspec
import pandas as pd
import sqlalchemy as sa
from pyarrow import feather

from app.access import NotFoundError, Role
from app.accounts.records import User
from app.audit.service import audit, audit_view
from app.cohorts.downloads import download_name
from app.cohorts.reading import clinic_dictionary
from app.cohorts.records import Cohort
from app.cohorts.results import opening_file, publishing_file
from app.cohorts.service import open_cohort
from app.db import db, lock, transaction
from app.engine.errors import InputError
from app.engine.predict.equations import Equation
from app.engine.predict.link_descriptions import describe_links
from app.engine.predict.linking import Link, linked_columns
from app.engine.predict.model import Model
from app.engine.predict.specification import REGION, load_specification
from app.engine.predict.table_scores import queued_inputs, require_scorable, score_table
from app.engine.progress import stage
from app.engine.tables.exporting import write_frame
from app.engine.tables.origins import ORIGIN_FIELDS
from app.engine.wording import counted
from app.jobs.records import Job
from app.jobs.running import Task
from app.jobs.service import enqueue
from app.predictions.records import Scoring
from app.review.opening import open_review
from app.training.live import live_model

SCORE = "cohort.score"


@dataclass(frozen=True)
class Request:
    model_key: str
    links: dict[str, Link]
    scoring_id: UUID = field(default_factory=uuid4)


def clinic_region(model_key: str) -> str:
    """Empty where none is set, or the model has none."""
    model = live_model(model_key)
    return model.region if isinstance(model, Equation) else ""


def start_scoring(user: User, cohort_id: UUID, request: Request) -> Job:
    cohort, review = open_review(user, cohort_id, Role.STAFF)
    specification = load_specification(request.model_key)
    require_scorable(specification, review.corrected, request.links)
    has_region = REGION in request.links or clinic_region(request.model_key)
    if REGION in specification.positions and not has_region:
        raise InputError(
            "Choose the risk region for these patients. An administrator can set the clinic's "
            "once, under Models."
        )
    with transaction():
        lock(cohort)
        audit(user, SCORE, cohort_id, request.model_key)
        return enqueue(
            user,
            SCORE,
            cohort_id,
            title="Scoring the cohort",
            arguments=msgspec.to_builtins(request),
        )


def run_scoring(task: Task) -> None:
    request = msgspec.convert(task.arguments, Request)
    cohort, review = open_review(task.user, task.subject_id, Role.STAFF)
    model, table, dictionary = live_model(request.model_key), review.corrected, clinic_dictionary()
    lines = score_table(
        model,
        table,
        request.links,
        dictionary,
        excluded_rows=review.ledger.excluded_rows,
        progress=stage(task.progress, 0, 0.9),
        mapper=task.mapper,
    )
    links, specification = request.links, model.specification
    lines["queued"] = queued_inputs(links, review.doubtful_cells, lines["row"])
    doubtful = int(review.doubtful_cells["column"].isin(linked_columns(links)).sum())
    matches = describe_links(
        specification, table, links, dictionary, clinic_region(request.model_key)
    )
    undecided = f"Scored with {counted(doubtful, 'finding')} in its inputs still undecided."
    scoring = Scoring(
        id=request.scoring_id,
        cohort_id=cohort.id,
        user_id=task.user.id,
        model_key=request.model_key,
        version=model.version,
        seen=review.seen,
        matches=matches,
        warnings=[*model.warnings, *([undecided] if doubtful else [])],
        threshold=model.card.referral.threshold if isinstance(model, Model) else 0,
        row_count=len(lines),
        scored_count=int(lines["probability"].count()),
        above_count=int((lines["above_threshold"] == "yes").sum()),
        unsure_count=int((lines["above_threshold"] == "unsure").sum()),
    )
    ranked = lines.sort_values("rank", kind="stable", ignore_index=True)
    with publishing_file(task, cohort, scoring, scoring.path) as draft:
        feather.write_feather(ranked, draft, "uncompressed")


def scorings_of(cohort: Cohort) -> list[Scoring]:
    own = sa.select(Scoring).filter_by(cohort_id=cohort.id)
    return list(db.session.scalars(own.order_by(Scoring.created_at.desc())))


def open_scoring(
    user: User, cohort_id: UUID, scoring_id: UUID, role: Role = Role.VIEWER
) -> tuple[Cohort, Scoring]:
    cohort, scoring = open_cohort(user, cohort_id, role), db.session.get(Scoring, scoring_id)
    if scoring is None or scoring.cohort_id != cohort.id:
        raise NotFoundError
    audit_view(user, "cohort.view", cohort.id)
    return cohort, scoring


def read_lines(scoring: Scoring, start: int = 0, count: int | None = None) -> pd.DataFrame:
    """In order of rank. The file is mapped, so a page of a million rows reads only that page."""
    with opening_file(
        scoring.cohort_id, scoring.path, "ranking", "Score the cohort again."
    ) as path:
        return feather.read_table(path, memory_map=True).slice(start, count).to_pandas()


def export_scoring(user: User, cohort_id: UUID, scoring_id: UUID, out: BinaryIO) -> str:
    """Write the ranking as CSV, and return the file's name."""
    cohort, scoring = open_scoring(user, cohort_id, scoring_id, Role.STAFF)
    lines = read_lines(scoring).assign(model=scoring.model_key, version=scoring.version)
    # Each release adds its columns after the earlier ones, which programs may read by position.
    order = sorted(lines, key=lambda name: (name == "queued", name in ORIGIN_FIELDS))
    write_frame(lines[order], out)
    audit(user, "cohort.export", cohort_id, f"ranking by {scoring.model_key}")
    return download_name(cohort, f"ranking-{scoring.model_key}.csv")


def losses(cohort: Cohort) -> list[str]:
    count = len(scorings_of(cohort))
    return [f"{counted(count, 'ranking')} of its patients"] if count else []
