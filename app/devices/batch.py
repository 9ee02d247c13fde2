"""What a run of messages would change. Working that out touches no database."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any
from uuid import UUID

import msgspec

from app.db import now
from app.engine.arrays import Floats
from app.engine.measures.dictionary import Dictionary
from app.engine.predict.entries import Entry, aged_entries, entered_age
from app.engine.predict.guards import Guards
from app.engine.predict.model import Model
from app.engine.predict.specification import BODY_SIZES
from app.engine.readings.checking import check_reading, is_believed
from app.engine.readings.jumps import MINUTE
from app.engine.readings.messages import Message, Outcome, Refusal, Reply
from app.engine.readings.screening import (
    entered_sizes,
    input_keys,
    latest_inputs,
    model_row,
    screen,
)
from app.engine.readings.summary import Summary
from app.engine.readings.values import Value, match_values

LATE_AFTER = timedelta(hours=1)
# A pulse every second would bury the patient's other predictions. Each reply is kept regardless.
SECONDS_BETWEEN_RECORDS = 10 * MINUTE

decode_summary = msgspec.json.Decoder(Summary).decode


@dataclass(frozen=True)
class Arrival:
    device: str
    content: Message | Refusal

    @property
    def key(self) -> str:
        return f"{self.device}/{self.content.id}"


@dataclass
class Wearer:
    """A patient as a batch finds and leaves them."""

    id: UUID
    stored_details: dict[str, Any]
    entered: datetime
    summary: Summary

    @cached_property
    def details(self) -> dict[str, Entry]:
        details = msgspec.convert(self.stored_details, dict[str, Entry])
        return aged_entries(details, now() - self.entered)

    @cached_property
    def age(self) -> float:
        return entered_age(self.details)


@dataclass
class Source:
    """A registered device, likewise."""

    wearer: Wearer
    not_before: datetime | None
    newest_at: datetime | None
    counts: Counter[str]


@dataclass(frozen=True)
class Stored:
    digest: bytes
    reply: Reply


@dataclass(frozen=True)
class _Asked:
    wearer: Wearer
    second: float
    inputs: dict[str, Entry]
    row: Floats
    reply: Reply


@dataclass
class Batch:
    sources: Mapping[str, Source]
    earlier: Mapping[tuple[UUID, str], Stored]  # By patient and `Arrival.key`.
    dictionary: Dictionary
    guards: Guards
    model: Model
    now: datetime

    replies: list[Reply] = field(default_factory=list)
    receipts: dict[tuple[UUID, str], Stored] = field(default_factory=dict)
    value_rows: list[dict[str, Any]] = field(default_factory=list)
    to_record: dict[UUID, dict[str, Entry]] = field(default_factory=dict)
    unknown_devices: list[str] = field(default_factory=list)
    _asked: list[_Asked] = field(default_factory=list)

    def take(self, arrivals: Sequence[Arrival]) -> "Batch":
        answers = [self._answer(arrival) for arrival in arrivals]
        self._screen()
        # Only now, since a repeat within the batch shares its first copy's prediction.
        self.replies = [
            msgspec.structs.replace(each.reply, outcome=Outcome.REPEAT)
            if isinstance(each, Stored)
            else each
            for each in answers
        ]
        for arrival, reply in zip(arrivals, self.replies, strict=True):
            if source := self.sources.get(arrival.device):
                source.counts[reply.outcome.value] += 1
        return self

    def _answer(self, arrival: Arrival) -> Reply | Stored:
        message, source = arrival.content, self.sources.get(arrival.device)
        if source is None:
            self.unknown_devices.append(arrival.device)
            return Refusal(
                message.id, Outcome.UNKNOWN_DEVICE, "No such device is registered."
            ).reply
        if isinstance(message, Refusal):
            return message.reply
        key, digest = (source.wearer.id, arrival.key), message.digest()
        if stored := self.receipts.get(key) or self.earlier.get(key):
            if stored.digest == digest:
                return stored
            reason = "Another reading has this id. Send this one under a new id."
            return Refusal(message.id, Outcome.REUSED_ID, reason).reply
        if source.not_before and message.time < source.not_before:
            reason = "The reading was taken before this patient was given the device."
            return Refusal(message.id, Outcome.EARLIER_WEARER, reason).reply
        values, refusals = match_values(message, self.dictionary)
        reason = " ".join(each.reason for each in refusals)
        if not values:
            return Refusal(message.id, refusals[0].outcome, reason).reply
        reply = self._store(arrival.device, message, values)
        if refusals:
            reply.reason = f"Not every value was stored. {reason}"
            source.counts.update({each.outcome.value for each in refusals})
        self.receipts[key] = Stored(digest, reply)
        return reply

    def _store(self, device: str, message: Message, values: list[Value]) -> Reply:
        source, second = self.sources[device], message.time.timestamp()
        wearer, summary = source.wearer, source.wearer.summary
        recent = {key: track.recent for key, track in summary.tracks.items()}
        has_size = any(value.measure.key in BODY_SIZES for value in values)
        sizes = entered_sizes(self.guards, wearer.details) if has_size else None
        findings = check_reading(values, second, recent, self.dictionary, sizes, wearer.age)
        is_behind = summary.is_behind(values, second)
        summary.add(device, values, findings, second, self.now.timestamp())
        source.newest_at = max(source.newest_at or message.time, message.time)
        for value in values:
            finding = findings.get(value.measure.key)
            self.value_rows.append(
                {
                    "patient_id": wearer.id,
                    "device": device,
                    "measure": value.measure.key,
                    "second": second,
                    "number": value.number,
                    "unit": value.unit.symbol,
                    "beyond": value.beyond,
                    "base": value.base,
                    "finding_json": finding and msgspec.json.encode(finding),
                }
            )
        is_late = is_behind or message.time < self.now - LATE_AFTER
        reply = Reply(
            id=message.id,
            status="stored",
            outcome=Outcome.LATE if is_late else Outcome.STORED,
            findings=tuple(findings.values()),
        )
        keys = (each.measure.key for each in values if each.measure.key in input_keys(self.guards))
        if not is_behind and any(is_believed(findings.get(key)) for key in keys):
            entered = wearer.entered.timestamp()
            inputs = latest_inputs(self.guards, summary, wearer.details, entered, second)
            if (row := model_row(self.guards, wearer.details, inputs)) is not None:
                self._asked.append(_Asked(wearer, second, inputs, row, reply))
        return reply

    def _screen(self) -> None:
        if not self._asked:
            return
        results = screen(self.model, self.guards, [asked.row for asked in self._asked])
        for asked, result in zip(self._asked, results, strict=True):
            asked.reply.prediction, summary = result, asked.wearer.summary
            if asked.second < summary.screened:
                continue
            if asked.second >= summary.recorded + SECONDS_BETWEEN_RECORDS:
                self.to_record[asked.wearer.id], summary.recorded = asked.inputs, asked.second
            summary.screening, summary.screened = result, asked.second
            summary.entered = asked.wearer.entered.timestamp()
