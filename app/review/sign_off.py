"""Freezing a review as a numbered version."""

from app.access import ConflictError, Role, require
from app.accounts.records import User
from app.audit.service import audit
from app.cohorts.records import Cohort
from app.db import db, lock, transaction
from app.engine.errors import InputError
from app.engine.wording import counted
from app.review.exports import start_keeping
from app.review.opening import review_as_seen, seen_revision, versions_of
from app.review.records import Version
from app.review.tally import tally


def sign_off(
    user: User, cohort: Cohort, seen: str, note: str, *, despite_open: bool, exports_url: str
) -> Version:
    require(user, Role.STAFF)
    undecided = tally(review_as_seen(cohort, seen)).undecided
    if undecided and not despite_open:
        raise InputError(f"Decide the last {counted(undecided, 'finding')}, or tick the box.")
    with transaction():
        lock(cohort)
        if seen_revision(cohort, seen) != cohort.revision:
            raise ConflictError("Decisions were made meanwhile. Look over the figures once more.")
        if signed := current_version(cohort):
            raise ConflictError(f"Nothing has changed since version {signed.number}.")
        version = Version(
            cohort_id=cohort.id,
            number=len(versions_of(cohort)) + 1,
            cohort_name=cohort.name,
            reading_id=cohort.checked_reading_id,
            run_id=cohort.run_id,
            revision=cohort.revision,
            user_id=user.id,
            note=note,
            open_count=undecided,
        )
        db.session.add(version)
        db.session.flush()
        start_keeping(user, version, exports_url)
        audit(user, "cohort.sign_off", cohort.id, f"version {version.number}")
    return version


def current_version(cohort: Cohort) -> Version | None:
    """The latest version, unless the review has moved on from it."""
    latest = next(iter(versions_of(cohort)), None)
    is_current = latest and (latest.run_id, latest.revision) == (cohort.run_id, cohort.revision)
    return latest if is_current else None
