"""Who needs a look, and why."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from functools import cached_property
from uuid import UUID

import msgspec
import sqlalchemy as sa

from app.access import NotFoundError, Role
from app.accounts.records import User
from app.accounts.sharing import visible_to
from app.audit.service import audit, audit_view
from app.cohorts.reading import clinic_dictionary
from app.db import db, lock, now, transaction
from app.devices.batch import decode_summary
from app.devices.records import Device, Watch
from app.engine.measures.dictionary import Dictionary
from app.engine.measures.measure import Measure, Unit
from app.engine.predict.entries import entered_age
from app.engine.readings.summary import Concern, Summary, Track, gravity
from app.engine.readings.values import SENSOR_GLUCOSE, Value
from app.predictions.patients import open_patient
from app.predictions.records import Patient

SENSOR_SILENCE, OTHER_SILENCE = timedelta(minutes=30), timedelta(hours=48)


class Standing(IntEnum):
    """In the order of the ward's list."""

    CRITICAL = 0
    FINDING = 1
    SILENT = 2
    THRESHOLD = 3
    NOTHING = 4


def time_of(second: float) -> datetime:
    return datetime.fromtimestamp(second, UTC)


@dataclass(frozen=True)
class Measured:
    """Where one measure of a patient stands."""

    measure: Measure
    track: Track
    age: float

    @cached_property
    def unit(self) -> Unit:
        return self.measure.find_unit(self.track.unit) or self.measure.units[0]

    @cached_property
    def latest(self) -> Value | None:
        latest = self.track.latest
        return Value(self.measure, self.unit, latest.number, latest.beyond) if latest else None

    @property
    def critical_side(self) -> str:
        return self.latest.critical_side(self.age) if self.latest else ""

    @property
    def threshold(self) -> str:
        """Words for the latest value, which stand whether or not its finding was seen."""
        if self.critical_side:
            return f"Critically {self.critical_side}"
        return self.latest.threshold_met() if self.latest else ""


@dataclass(frozen=True)
class Worn:
    device: Device
    allowed_silence: timedelta
    is_silent: bool


@dataclass(frozen=True)
class Watched:
    patient: Patient
    summary: Summary
    devices: list[Worn]
    measures: list[Measured]

    @cached_property
    def concerns(self) -> list[tuple[Measured, Concern]]:
        """The gravest first. One finding about two measures stands once."""
        found = {c.finding.reason: (m, c) for m in self.measures for c in m.track.concerns.values()}
        return sorted(found.values(), key=lambda each: gravity(each[1].finding), reverse=True)

    @property
    def noted(self) -> float:
        return max((c.noted for m in self.measures for c in m.track.concerns.values()), default=0)

    @property
    def screening_is_stale(self) -> bool:
        return self.patient.updated_at.timestamp() > self.summary.entered

    @property
    def silent(self) -> list[Worn]:
        return [each for each in self.devices if each.is_silent]

    @property
    def has_unseen_urgency(self) -> bool:
        return any(concern.finding.urgent for _, concern in self.concerns)

    @property
    def still_critical(self) -> Measured | None:
        """Seeing a value does not make it less critical. Only a newer one does."""
        critical = (each for each in self.measures if each.critical_side)
        return next(critical, None) if self.devices else None

    @cached_property
    def standing(self) -> Standing:
        if self.has_unseen_urgency or self.still_critical:
            return Standing.CRITICAL
        if self.concerns:
            return Standing.FINDING
        if self.silent:
            return Standing.SILENT
        if self.devices and any(each.threshold for each in self.measures):
            return Standing.THRESHOLD
        return Standing.NOTHING

    @property
    def foremost(self) -> Measured | None:
        """The measure whose trend the ward's list draws."""
        if self.still_critical and not self.has_unseen_urgency:
            return self.still_critical
        if self.concerns:
            return self.concerns[0][0]
        return min(self.measures, key=lambda each: not each.threshold, default=None)

    @property
    def glucose(self) -> Measured | None:
        return next((each for each in self.measures if each.measure.key == SENSOR_GLUCOSE), None)


def view_ward(user: User) -> list[Watched]:
    """The patients with a device, or with a finding that nobody has seen."""
    ward = [each for each in _load(visible_to(user, Patient)) if each.devices or each.concerns]
    if ward:
        audit_view(user, "device.list", user.id)
    return sorted(ward, key=_place)


def _place(watched: Watched) -> tuple[bool, Standing, bool, str]:
    """An invented emergency must never stand above a real patient."""
    patient = watched.patient
    return (
        patient.synthetic,
        watched.standing,
        not watched.has_unseen_urgency,
        patient.label.lower(),
    )


def real_if_any(ward: Sequence[Watched]) -> Sequence[Watched]:
    """Invented patients would pass for real ones in a mixed count or cohort."""
    return [each for each in ward if not each.patient.synthetic] or ward


def view_watched(user: User, patient_id: UUID, role: Role = Role.VIEWER) -> Watched:
    patient = open_patient(user, patient_id, role)
    audit_view(user, "device.view", patient.id)
    return next(iter(_load(Patient.id == patient.id)), Watched(patient, Summary(), [], []))


def mark_seen(user: User, patient_id: UUID, up_to: float) -> None:
    """Take a patient's findings off the ward's list, for everybody. They stay on the trend."""
    with transaction():
        watch = db.session.get(Watch, open_patient(user, patient_id, Role.STAFF).id)
        if watch is None:
            raise NotFoundError
        lock(watch)
        summary = decode_summary(watch.summary_json)
        summary.mark_seen(up_to)
        watch.summary_json, watch.revision = msgspec.json.encode(summary), watch.revision + 1
        audit(user, "device.mark_seen", patient_id)


def _load(chosen: sa.ColumnElement[bool]) -> list[Watched]:
    devices = defaultdict(list)
    for device in db.session.scalars(sa.select(Device).join(Patient).where(chosen)):
        devices[device.patient_id].append(device)
    watches = sa.select(Patient, Watch.summary_json).join(Watch).where(chosen)
    dictionary, time = clinic_dictionary(), now()
    return [
        _watched(patient, decode_summary(summary), devices[patient.id], dictionary, time)
        for patient, summary in db.session.execute(watches)
    ]


def _watched(
    patient: Patient,
    summary: Summary,
    devices: list[Device],
    dictionary: Dictionary,
    time: datetime,
) -> Watched:
    glucose, worn = summary.tracks.get(SENSOR_GLUCOSE), []
    for device in sorted(devices, key=lambda each: each.name):
        allowed = SENSOR_SILENCE if glucose and glucose.device == device.name else OTHER_SILENCE
        if device.silent_minutes:
            allowed = timedelta(minutes=device.silent_minutes)
        # One that has never sent may be a sensor, so it gets no longer than a sensor would.
        first = allowed if device.silent_minutes else SENSOR_SILENCE
        due = device.newest_at + allowed if device.newest_at else device.added_at + first
        worn.append(Worn(device, allowed, due < time))
    tracks, age = summary.tracks, entered_age(patient.entries)
    measures = [
        Measured(m, tracks[key], age) for key, m in dictionary.measures.items() if key in tracks
    ]
    return Watched(patient, summary, worn, measures)
