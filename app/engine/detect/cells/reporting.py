"""From the cell model's suspects to findings: level, cause, suggestion, reason and evidence."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from app.engine.arrays import Mask
from app.engine.detect.cells.likelihood import Channel
from app.engine.detect.cells.marginal import rounded
from app.engine.detect.cells.mechanisms import NO_MECHANISM, of_mechanism
from app.engine.detect.cells.suspects import NO_BREACH, QUEUED, SURE, Suspects
from app.engine.detect.findings import (
    CODE_PATTERN,
    CONTRADICTION_PATTERN,
    LIMITS_PATTERN,
    RIVAL_SEPARATOR,
    Cause,
    Level,
    make_findings,
)
from app.engine.measures.measure import ADULT_YEARS, RelationKind, Unit, Zero
from app.engine.plausibility import messages
from app.engine.plausibility.slips import MISPLACED, Mechanism, Slip
from app.engine.tables.columns import Column
from app.engine.tables.measured import Breach
from app.engine.wording import plain_number

_CERTAIN_READING, _CERTAIN_HABIT, _MOST_DOUBT = 0.85, 0.6, 0.05
_OTHER_SPECIMEN = "such rows lack the rest of the panel, so it may be of another specimen"
_LEVELS = pd.Series([Level.UNUSUAL.value, Level.LIKELY.value, Level.ERROR.value])


class Words(NamedTuple):
    cause: str
    reason: str
    pattern: str
    suggestion: str = ""
    rivals: str = ""
    partner: str = ""


def report(channel: Channel, breaches: Sequence[Breach], cells: Suspects) -> pd.DataFrame:
    mechanisms, column, density = channel.mechanisms, cells.column, channel.density
    slips = mechanisms.slips_of(cells.mechanism)
    # Possible values are a plain habit only as a hump of their own, or as a code far above all.
    is_hump = ~np.isnan(of_mechanism(mechanisms.decimals, column, cells.mechanism, np.nan))
    is_far_code = (slips == Slip.CODE) & (cells.value > 2 * density.marginal.ordinary[1, column])
    is_habit = of_mechanism(channel.habits, column, cells.mechanism, False)
    is_habit &= is_hump | (slips == Slip.SWAPPED) | cells.impossible | is_far_code
    certain = _is_certain(channel, cells, is_habit)
    contradicts = (cells.breach != NO_BREACH) & (cells.score >= SURE)
    # A formula proves a correction. A broken order says only that one of two values is wrong.
    is_formula = np.array([*(b.relation.kind is RelationKind.PRODUCT for b in breaches), False])
    expected = rounded(cells.expected.T, density.rounding.decimals[column])
    low, high = np.clip(expected, channel.limits.low[column], channel.limits.high[column])
    findings = make_findings(
        len(cells.row),
        row=cells.row,
        column=pd.Series([each.name for each in channel.columns]).take(column),
        level=_LEVELS.take(cells.queued.astype(int) + (cells.impossible | contradicts)),
        score=cells.score,
        expected_low=low,
        expected_high=high,
        certain=certain,
        habit=is_habit & (cells.score >= SURE),
        contradicts=contradicts & (is_formula[cells.breach] | (slips == Slip.SWAPPED)),
        borne_out=cells.borne_out,
        **_all_words(channel, cells, breaches, certain),
    )
    # The rules tell of a 0 that is only a code.
    is_told = (
        (cells.value == 0) & channel.zero_is[Zero.MISSING][column] & (findings["partner"] == "")
    )
    return findings[~is_told].reset_index(drop=True)


def _is_certain(channel: Channel, cells: Suspects, is_habit: Mask) -> Mask:
    """One account of the cell outweighs all others, and its result suits the patient."""
    slips, meant = channel.mechanisms.slips_of(cells.mechanism), cells.meant[:, 0]
    has_rival = ~np.isnan(np.where(slips == Slip.CODE, meant, cells.meant[:, 1]))
    low, high = cells.expected.T
    suits = ~(np.abs(meant - (low + high) / 2) > high - low)
    suits |= is_habit & ~channel.density.marginal.is_wild(cells.column, meant)

    def in_unit(is_chosen: Callable[[Unit], bool]) -> Mask:
        table = channel.mechanisms.table(
            lambda each: bool(each.unit and is_chosen(each.unit)), bool
        )
        return of_mechanism(table, cells.column, cells.mechanism, False)

    # Any large number is somebody's age in days.
    is_age = np.array([column.is_age for column in channel.columns])[cells.column]
    is_rare = in_unit(lambda unit: unit.stated_only) | (is_age & (slips == Slip.UNIT))
    is_far_fetched = (is_rare & ~(is_habit & cells.impossible)) | in_unit(lambda u: u.compound)
    is_sure = cells.certainty >= np.where(is_habit, _CERTAIN_HABIT, _CERTAIN_READING)
    is_sure &= (cells.score >= SURE) & (is_habit | (cells.doubt <= _MOST_DOUBT))
    return is_sure & suits & ~(has_rival | cells.breaks_rule | is_far_fetched)


def _all_words(
    channel: Channel,
    cells: Suspects,
    breaches: Sequence[Breach],
    certain: Mask,
) -> pd.DataFrame:
    """Many cells share a sentence, so each is written once."""
    broken = set(cells.breach.tolist()) - {NO_BREACH}
    clauses = {number: breaches[number].describe(channel.columns) for number in broken}
    is_sure = cells.certainty * cells.score >= QUEUED
    age = np.where(cells.impossible, np.minimum(cells.age, ADULT_YEARS), 0)
    fault = cells.value, cells.queued, cells.impossible, age, cells.breach, cells.is_high
    cause = cells.jumps, cells.is_foreign, cells.mechanism, is_sure, certain, cells.meant
    keys = np.ascontiguousarray(np.column_stack([cells.column, *fault, *cause]))
    _, firsts, kinds = np.unique(keys.view(f"V{keys.shape[1] * 8}")[:, 0], True, True)
    words = [_words(channel, cells, i, clauses, is_sure[i], certain[i]) for i in firsts.tolist()]
    return pd.DataFrame(words, columns=list(Words._fields)).take(kinds)


def _words(
    channel: Channel,
    cells: Suspects,
    i: int,
    clauses: Mapping[int, str],
    is_sure: bool,
    certain: bool,
) -> Words:
    column = channel.columns[cells.column[i]]
    cause, pattern, fault = _fault(column, cells, i, clauses)
    if not cells.queued[i]:
        reason = messages.sentence(f"{fault}, but may well be real")
        return Words(
            Cause.EXTREME.value, reason, f"unusually {'high' if cells.is_high[i] else 'low'}"
        )
    readings = [value for value in cells.meant[i].tolist() if not np.isnan(value)]
    texts = [plain_number(value) for value in readings]
    if cells.is_foreign[i]:
        reason = messages.sentence(fault, _OTHER_SPECIMEN)
        return Words(Cause.SPECIMEN.value, reason, "like results of another specimen")
    if cells.mechanism[i] == NO_MECHANISM:
        return Words(
            cause.value, messages.sentence(fault), pattern, rivals=RIVAL_SEPARATOR.join(texts)
        )
    mechanism = channel.mechanisms.listed[cells.column[i]][cells.mechanism[i]]
    if mechanism.slip in MISPLACED:
        reason = messages.sentence(fault, messages.slip_words(mechanism, cells.value[i]))
        return Words(Cause.SHIFTED.value, reason, "out of place in the row")
    partner = channel.columns[mechanism.partner] if mechanism.slip is Slip.SWAPPED else None
    if partner:
        how = f"swapped with {messages.in_sentence(partner.label)}"
        named = Cause.SWAPPED, how
    else:
        how, named = messages.slip_words(mechanism, cells.value[i]), _cause_and_pattern(mechanism)
    if mechanism.slip is Slip.CODE:
        readings, texts = [], ["", *texts]
    told = [messages.probably(how, readings, column.unit, is_sure)]
    # Impossible values that have no sure and plain correction are settled together.
    is_plain = certain and mechanism.slip in (Slip.DECIMAL, Slip.UNIT, Slip.SIGN)
    if cells.impossible[i] and not is_plain and mechanism.slip not in (Slip.CODE, Slip.SWAPPED):
        told.insert(0, fault)
    else:
        cause, pattern = named
    rivals = RIVAL_SEPARATOR.join(texts[1:])
    return Words(
        cause.value,
        messages.sentence(*told),
        pattern,
        texts[0],
        rivals,
        partner.name if partner else "",
    )


def _cause_and_pattern(mechanism: Mechanism) -> tuple[Cause, str]:
    if mechanism.unit:
        return Cause.UNIT, f"as if written in {messages.unit_words(mechanism.unit)}"
    match mechanism.slip:
        case Slip.DECIMAL:
            return Cause.DECIMAL, messages.size_words(mechanism)
        case Slip.FACTOR:
            return Cause.UNIT, messages.size_words(mechanism)
        case Slip.CODE:
            return Cause.MISSING_CODE, CODE_PATTERN
        case Slip.SIGN:
            return Cause.SIGN, "right but for the sign"
    return Cause.DIGITS, "mistyped"


def _fault(
    column: Column, cells: Suspects, i: int, clauses: Mapping[int, str]
) -> tuple[Cause, str, str]:
    """The cause, pattern and clause of a cell that no slip explains."""
    value = float(cells.value[i])
    if cells.impossible[i] and column.measure and column.unit:
        clause = messages.outside_limits(column.measure, column.unit, value, cells.age[i])
        return Cause.LIMITS, LIMITS_PATTERN, clause
    if cells.breach[i] != NO_BREACH and cells.queued[i]:
        return Cause.CONTRADICTION, CONTRADICTION_PATTERN, clauses[cells.breach[i]]
    side = "high" if cells.is_high[i] else "low"
    clause = f"{messages.amount(value, column.unit)} is {side}"
    if cells.jumps[i]:
        pattern = f"too {side} beside the same patient's other visits"
        return Cause.JUMP, pattern, f"{clause} beside this patient's other visits"
    return (
        Cause.UNKNOWN,
        f"too {side}, for no known reason",
        f"{clause} for a patient like this one",
    )
