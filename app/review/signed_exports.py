"""A signed version's exports, each kept as it was first written and known by its SHA-256."""

import logging
import shutil
from pathlib import Path
from uuid import UUID

import sqlalchemy as sa

from app.access import ConflictError
from app.audit.service import audit
from app.cohorts.checksums import sha256_of
from app.cohorts.files import cohort_path
from app.cohorts.records import Cohort
from app.db import db, lock, transaction
from app.engine.files import draft_of, erase, written_whole
from app.review.export_files import Export, write_export
from app.review.opening import review_of
from app.review.records import SignedExport, Version

logger = logging.getLogger(__name__)


def hashes_of(cohort: Cohort) -> dict[tuple[UUID, str], str]:
    """By version and name, for the exports that have been written."""
    own = sa.select(SignedExport).join(Version).where(Version.cohort_id == cohort.id)
    return {(each.version_id, each.name): each.sha256 for each in db.session.scalars(own)}


def intact_file(version: Version, wanted: Export) -> tuple[Path, str] | None:
    """The kept file and its SHA-256, unless it is unwritten, missing or altered."""
    if kept := _kept(version, wanted):
        path = _path(version, wanted, kept.sha256)
        if path.is_file() and sha256_of(path) == kept.sha256:
            return path, kept.sha256
    return None


def keep_file(cohort: Cohort, version: Version, wanted: Export) -> tuple[Path, str]:
    """Write an export for good. A damaged one is replaced only by the very same bytes."""
    earlier = _kept(version, wanted)
    written = draft_of(cohort_path(cohort.id, wanted.name))
    try:
        write_export(cohort, review_of(version), version, wanted, written)
        sha256 = sha256_of(written)
        if earlier:
            _report_damage(version, wanted, earlier.sha256, mended=sha256 == earlier.sha256)
        with written_whole(_path(version, wanted, sha256)) as draft:
            shutil.move(written, draft)
    finally:
        erase(written)
    with transaction():
        lock(version)  # Of two that write at once, the first to come here is kept.
        if (kept := _kept(version, wanted)) is None:
            kept = SignedExport(version_id=version.id, name=wanted.name, sha256=sha256)
            db.session.add(kept)
    if kept.sha256 != sha256:
        erase(_path(version, wanted, sha256))
    return _path(version, wanted, kept.sha256), kept.sha256


def _kept(version: Version, wanted: Export) -> SignedExport | None:
    return db.session.get(SignedExport, (version.id, wanted.name))


def _path(version: Version, wanted: Export, sha256: str) -> Path:
    return kept_path(version, wanted.name, sha256)


def kept_path(version: Version, name: str, sha256: str) -> Path:
    """With the hash in the name, no writer can put other bytes in place of a kept file."""
    return cohort_path(version.cohort_id, "signed", f"v{version.number}", f"{sha256}-{name}")


def _report_damage(version: Version, wanted: Export, sha256: str, *, mended: bool) -> None:
    logger.error("The signed export %s is missing or altered", _path(version, wanted, sha256))
    detail = f"{wanted.name}, v{version.number}, SHA-256 {sha256}"
    audit(None, "export.mend" if mended else "export.withhold", version.cohort_id, detail)
    if not mended:
        raise ConflictError(
            f"The kept copy of version {version.number}’s {wanted.name} is missing or has been "
            "altered, so it is withheld. Ask your administrator to restore it from a backup."
        )
