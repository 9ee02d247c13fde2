"""Which versions a model has, which is live, and changing that."""

import re
from dataclasses import dataclass
from uuid import UUID

import sqlalchemy as sa

from app.access import ConflictError, NotFoundError, Role, require
from app.accounts.records import User
from app.audit.service import audit
from app.db import db, lock, transaction
from app.engine.errors import InputError
from app.engine.predict.card import ModelCard
from app.engine.predict.equations import load_equation
from app.engine.predict.keys import MODEL_KEYS
from app.engine.predict.recipes import SHIPPED_RECIPE
from app.engine.predict.shipped import read_shipped
from app.engine.predict.specification import Specification, load_specification
from app.training.live import live_version_id, load_version
from app.training.records import ModelVersion, Promotion
from app.training.regions import region_of

_BUILT_IN_NAME = re.compile(r"(shipped|published)-[0-9a-f]{6}")


@dataclass(frozen=True, kw_only=True)
class Version:
    """A shipped, retrained or recalibrated version, as pages show it."""

    specification: Specification
    name: str
    method: str
    treatment: str
    card: ModelCard | None  # None for a published score.
    record: ModelVersion | None  # None for the shipped one.

    @property
    def id(self) -> UUID | None:
        return self.record.id if self.record else None


def open_specification(model_key: str) -> Specification:
    if model_key not in MODEL_KEYS:
        raise NotFoundError
    return load_specification(model_key)


def describe(model_key: str, record: ModelVersion | None) -> Version:
    specification = open_specification(model_key)
    if specification.is_published:
        return Version(
            specification=specification,
            name=record.name if record else load_equation(model_key).version,
            method=record.method if record else "As published",
            treatment="",
            card=None,
            record=record,
        )
    source = record or read_shipped(model_key)
    return Version(
        specification=specification,
        name=record.name if record else read_shipped(model_key).version,
        method=record.method if record else SHIPPED_RECIPE.name,
        treatment=record.treatment if record else SHIPPED_RECIPE.treatment,
        card=source.card,
        record=record,
    )


def describe_live(model_key: str) -> Version:
    version_id = live_version_id(model_key)
    return describe(model_key, db.session.get(ModelVersion, version_id) if version_id else None)


def list_versions(model_key: str) -> list[Version]:
    """The newest first, and the shipped one last."""
    own = sa.select(ModelVersion).where(ModelVersion.model_key == model_key)
    records = db.session.scalars(own.order_by(ModelVersion.number.desc()))
    return [describe(model_key, record) for record in (*records, None)]


def open_version(model_key: str, name: str) -> Version:
    for version in list_versions(model_key):
        if version.name == name:
            return version
    raise NotFoundError


def find_version(version_id: UUID) -> ModelVersion:
    record = db.session.get(ModelVersion, version_id)
    if record is None:
        raise NotFoundError
    return record


def list_promotions(model_key: str) -> list[Promotion]:
    """The newest first."""
    own = sa.select(Promotion).where(Promotion.model_key == model_key)
    return list(db.session.scalars(own.order_by(Promotion.step.desc())))


def rollback_target(model_key: str) -> Version | None:
    """What the live version replaced. Rolling back again goes further back, never in a loop."""
    earlier = (describe(model_key, record) for record in reversed(_replay(model_key)[0][:-1]))
    return next((version for version in earlier if not obstacle(version)), None)


def is_of_earlier_release(model_key: str, name: str) -> bool:
    """Whether it names a version that came with ClearCohort, and is not this release's."""
    return bool(_BUILT_IN_NAME.fullmatch(name)) and name != describe(model_key, None).name


def withdrawal_notice(model_key: str, version_name: str) -> str:
    """For the results of a version that is no longer live; empty otherwise."""
    trail, endings = _replay(model_key)
    live = describe(model_key, trail[-1]).name
    if version_name == live:
        return ""
    now_live = f"The live version is {live}."
    if is_of_earlier_release(model_key, version_name):
        return (
            f"Version {version_name} came with an earlier release of ClearCohort, and has been "
            f"replaced. {now_live}"
        )
    for record, (promotion, rolled_back) in endings.items():
        if describe(model_key, record).name == version_name:
            day = promotion.time.astimezone()
            when = f"{day.day} {day:%B %Y}"
            if rolled_back:
                return (
                    f"Version {version_name} was withdrawn on {when}. Do not rely on its figures: "
                    f"score again. {now_live}"
                )
            return f"Version {version_name} was succeeded by a newer one on {when}. {now_live}"
    return ""


def _replay(
    model_key: str,
) -> tuple[list[ModelVersion | None], dict[ModelVersion | None, tuple[Promotion, bool]]]:
    """The versions that led to the live one, which is last. And for each former version, the
    promotion that last ended it, with whether that was a rollback."""
    trail: list[ModelVersion | None] = [None]
    endings = {}
    for promotion in reversed(list_promotions(model_key)):
        endings[trail[-1]] = promotion, promotion.version in trail
        if promotion.version in trail:
            del trail[trail.index(promotion.version) :]
        trail.append(promotion.version)
    return trail, endings


def has_been_live(version: Version) -> bool:
    promotions = list_promotions(version.specification.key)
    return version.record is None or any(each.version_id == version.id for each in promotions)


def obstacle(version: Version) -> str:
    """Why this version cannot be made live; empty if it can."""
    record = version.record
    if record and record.is_removed:
        return "It was removed with the cohort that it learnt from. Only its card remains."
    if record and record.is_score:
        if record.validation.region != region_of(record.model_key):
            return "It was recalibrated for another region than the clinic’s present one."
        if record.validation.published_version != load_equation(record.model_key).version:
            return "It recalibrates an earlier release’s equation. Validate the score again."
    if record is None or has_been_live(version):
        return ""
    if record.may_run_backward:
        return "It was trained before a worse value was kept from lowering the figure. Retrain it."
    if not record.gate.may_promote:
        return "It did not pass the checks for going live."
    if record.gate.live_version != describe_live(record.model_key).name:
        again = "Validate" if record.is_score else "Retrain"
        return f"It was compared with a version that is no longer live. {again} to compare afresh."
    return ""


def make_live(admin: User, model_key: str, name: str, *, cautions_read: bool = False) -> None:
    """Promote a new version, or go back to one that was live before."""
    require(admin, Role.ADMIN)
    version = open_version(model_key, name)
    record = version.record
    if record and not record.is_score and not obstacle(version):
        load_version(record.id)  # One that cannot be loaded must not go live.
    try:
        with transaction():
            if record:
                lock(record)
                region_of(model_key, locking=True)
            promotions = list_promotions(model_key)
            if version.id == live_version_id(model_key):
                return
            if reason := obstacle(version):
                raise ConflictError(reason)
            returning = has_been_live(version)
            if record and record.gate.cautions and not (returning or cautions_read):
                raise InputError("Confirm that you have read the cautions.")
            step = len(promotions) + 1
            db.session.add(
                Promotion(model_key=model_key, step=step, version_id=version.id, user_id=admin.id)
            )
            action = "model.roll_back" if returning else "model.promote"
            audit(admin, action, version.id, f"{model_key}, {name}")
    except sa.exc.IntegrityError as error:
        raise ConflictError("Somebody else has just changed the live version.") from error
