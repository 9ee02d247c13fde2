from collections.abc import Iterable
from datetime import timedelta
from uuid import UUID

import sqlalchemy as sa
from flask import has_request_context, request

from app.access import Actor
from app.audit.records import AuditEntry, AuditTie
from app.db import db, now, transaction

_SAME_VISIT = timedelta(minutes=10)
_MOST_NAMED = 100  # For a longer list it is quicker to read all the recent entries.
_INSERT = sa.insert(AuditEntry)  # Without the ORM's flush, which would double its cost.


def client_address() -> str:
    return (request.remote_addr or "") if has_request_context() else ""


def audit(
    actor: Actor | None, action: str, subject_id: UUID | None = None, detail: str = ""
) -> None:
    """Write an entry in the caller's transaction, or in one of its own.

    `action` is `<thing>.<verb>`, such as `cohort.share`. `detail` holds counts and account names:
    never a cell, a note, or the name of a file or cohort, any of which may identify a patient.
    """
    _write(actor, action, [subject_id], detail)


def audit_view(actor: Actor, action: str, subject_id: UUID, detail: str = "") -> None:
    """Note that patient data was looked at. Looking again within minutes adds nothing."""
    audit_views(actor, action, [subject_id], detail)


def audit_views(actor: Actor, action: str, subject_ids: Iterable[UUID], detail: str = "") -> None:
    """The same for each subject of a list, with one query and at most one write."""
    unnoted = set(subject_ids)
    noted = sa.select(AuditEntry.subject_id).filter_by(
        actor=actor.name, action=action, detail=detail
    )
    if len(unnoted) <= _MOST_NAMED:
        noted = noted.where(AuditEntry.subject_id.in_(unnoted))
    unnoted -= set(db.session.scalars(noted.where(AuditEntry.time > now() - _SAME_VISIT)))
    if unnoted:
        _write(actor, action, sorted(unnoted), detail)


def tie_to_patient(subject_id: UUID, patient_id: UUID) -> None:
    """Put every entry about the subject, past and future, in the patient's trail."""
    tie = {"subject_id": subject_id, "patient_id": patient_id}
    with transaction():
        connection = db.session.connection()
        connection.execute(sa.delete(AuditTie).filter_by(**tie))
        connection.execute(sa.insert(AuditTie), tie)


def untie_from_patient(subject_id: UUID, patient_id: UUID) -> None:
    """The entries so far stay in the patient's trail, and later ones do not enter it."""
    last = sa.select(sa.func.max(AuditEntry.id)).filter_by(subject_id=subject_id)
    tie = sa.update(AuditTie).filter_by(subject_id=subject_id, patient_id=patient_id)
    with transaction():
        db.session.execute(tie.values(last_entry_id=last.scalar_subquery()))


def _write(
    actor: Actor | None, action: str, subject_ids: Iterable[UUID | None], detail: str
) -> None:
    name, address = actor.name if actor else "", client_address()
    entry = {"actor": name, "action": action, "detail": detail, "address": address}
    with transaction():
        entries = [entry | {"subject_id": each} for each in subject_ids]
        db.session.connection().execute(_INSERT, entries)
