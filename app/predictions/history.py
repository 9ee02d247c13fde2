"""Reading and deleting the record of predictions."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from app.access import ForbiddenError, NotFoundError, Role
from app.accounts.records import User
from app.accounts.sharing import may_manage, visible_to
from app.audit.service import audit, audit_view, audit_views
from app.db import after_commit, db, purge_deleted, transaction
from app.engine.predict.entries import Entry
from app.predictions.records import Patient, PredictionRecord, Source
from app.web.paging import Page


def open_prediction(user: User, prediction_id: UUID) -> PredictionRecord:
    is_visible = _is_own_unfiled(user) | PredictionRecord.patient.has(visible_to(user, Patient))
    record = db.session.scalar(
        sa.select(PredictionRecord).where(PredictionRecord.id == prediction_id, is_visible)
    )
    if record is None:
        raise NotFoundError
    return record


def view_prediction(user: User, prediction_id: UUID) -> PredictionRecord:
    record = open_prediction(user, prediction_id)
    audit_view(user, "prediction.view", record.id)
    return record


def count_predictions(user: User, patient_id: UUID | None = None) -> int:
    counting = sa.select(sa.func.count()).select_from(PredictionRecord)
    ways = _ways_to_see(user, patient_id)
    return sum(db.session.execute(counting.where(way)).scalar_one() for way in ways)


def list_predictions(
    user: User, page: Page, patient_id: UUID | None = None
) -> list[PredictionRecord]:
    """The newest first. The page is counted from whichever end of the history is nearer."""
    newer, older = page.start, page.total - page.stop
    direction, skipped = (sa.asc, older) if older < newer else (sa.desc, newer)
    count = page.stop - page.start
    order: list[sa.ColumnElement[Any]] = [direction("created_at"), direction("id")]
    keys = sa.select(PredictionRecord.created_at, PredictionRecord.id)
    parts = (
        keys.where(way).order_by(*order).limit(skipped + count).subquery().select()
        for way in _ways_to_see(user, patient_id)
    )
    chosen = sa.union_all(*parts).order_by(*order).offset(skipped).limit(count)
    ids = [each.id for each in db.session.execute(chosen)]
    newest = sa.select(PredictionRecord).where(PredictionRecord.id.in_(ids))
    newest = newest.order_by(PredictionRecord.created_at.desc(), PredictionRecord.id.desc())
    people = joinedload(PredictionRecord.patient), joinedload(PredictionRecord.user)
    records = list(db.session.scalars(newest.options(*people)))
    audit_views(user, "prediction.list", (each.id for each in records))
    return records


def latest_predictions(
    user: User, patients: Iterable[Patient]
) -> dict[Patient, PredictionRecord | None]:
    """For a list of patients whom the person may see."""
    latest = {each: latest_prediction(each) for each in patients}
    audit_views(user, "prediction.list", (each.id for each in latest.values() if each))
    return latest


def latest_prediction(patient: Patient, model_key: str | None = None) -> PredictionRecord | None:
    own = sa.select(PredictionRecord).where(PredictionRecord.patient_id == patient.id)
    if model_key:
        own = own.where(PredictionRecord.model_key == model_key)
    return db.session.scalar(own.order_by(PredictionRecord.created_at.desc()).limit(1))


def usual_units(user: User, model_key: str) -> dict[str, Entry]:
    """Blank entries, in the units that this person last chose on the model's form."""
    own = sa.select(PredictionRecord).filter_by(
        user_id=user.id, model_key=model_key, source=Source.FORM
    )
    last = db.session.scalar(own.order_by(PredictionRecord.created_at.desc()).limit(1))
    return {key: Entry(None, each.unit) for key, each in last.entries.items()} if last else {}


def may_delete(user: User, record: PredictionRecord) -> bool:
    if record.user_id == user.id:
        return user.role.includes(Role.STAFF)
    return record.patient is not None and may_manage(user, record.patient)


def delete_prediction(user: User, prediction_id: UUID) -> None:
    with transaction():
        record = open_prediction(user, prediction_id)
        if not may_delete(user, record):
            raise ForbiddenError
        db.session.delete(record)
        audit(user, "prediction.delete", record.id)
        after_commit(purge_deleted)


def _ways_to_see(user: User, patient_id: UUID | None = None) -> list[sa.ColumnElement[bool]]:
    """No record meets two. Each has an index, which a database would not use for their OR."""
    patients = sa.select(Patient.id).where(visible_to(user, Patient))
    if patient_id:
        patient = patients.where(Patient.id == patient_id).scalar_subquery()
        return [PredictionRecord.patient_id == patient]
    return [_is_own_unfiled(user), PredictionRecord.patient_id.in_(patients)]


def _is_own_unfiled(user: User) -> sa.ColumnElement[bool]:
    return PredictionRecord.patient_id.is_(None) & (PredictionRecord.user_id == user.id)
