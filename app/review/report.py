"""The printable account of a review."""

import sqlalchemy as sa

from app.cohorts.records import Cohort
from app.db import db, now
from app.engine.reports.rendering import render_report
from app.engine.tables.columns import ColumnRole
from app.engine.wording import grouped_number
from app.review.effects import effects
from app.review.records import Decision, Version
from app.review.signals import noted_topics
from app.review.state import Review
from app.review.tally import tally
from app.web.formats import moment

_MOST_DECISIONS = 500


def review_report(cohort: Cohort, review: Review, version: Version | None) -> str:
    made = sa.select(Decision).where(
        Decision.cohort_id == cohort.id, Decision.number <= review.revision
    )
    decisions = db.session.scalars(made.order_by(Decision.number)).all()
    standing = [each for each in decisions if not each.undone or each.undone > review.revision]
    largest = sorted(standing, key=lambda each: -each.cell_count)[:_MOST_DECISIONS]
    return render_report(
        "review/report.html",
        cohort=cohort,
        name=version.cohort_name if version else cohort.name,
        signed=version,
        time=version.time if version else now(),
        counts=tally(review),
        effects=effects(review),
        run=review.run,
        topics=noted_topics(cohort.id, review.run, version.time if version else None),
        unanalysed=review.table.with_role(ColumnRole.NOTE, ColumnRole.PERSONAL, ColumnRole.IGNORED),
        decisions=sorted(largest, key=lambda each: each.number),
        standing_count=len(standing),
        undone_count=len(decisions) - len(standing),
        moment=moment,
        figure=grouped_number,
    )
