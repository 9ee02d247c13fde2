"""What 0 means in each column, and which other numbers may be codes for missing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from app.engine.arrays import Floats
from app.engine.measures.measure import Relation, RelationKind, Zero
from app.engine.plausibility.codes import CODES, EVIDENT, recurring_values
from app.engine.plausibility.limits import UNKNOWN_AGE
from app.engine.plausibility.matching import are_many
from app.engine.plausibility.slips import Slip, read_plainly
from app.engine.tables.answers import Question
from app.engine.tables.columns import Column, ColumnRole, Source
from app.engine.tables.declarations import Datatype
from app.engine.tables.meaning.measures import Clues
from app.engine.tables.meaning.styles import Remarks
from app.engine.wording import listed, plain_number

_NEAR_ZERO, _GAP = 0.15, 3  # A share of the median; and the ratio that parts slips from results.
_ZERO_CHOICES = {
    Zero.REAL: "It is a real value",
    Zero.MISSING: "It means not measured",
    Zero.ASK: "Ask each time",
}


def settle_codes(
    columns: Sequence[Column],
    clues: Mapping[str, Clues],
    rules: Sequence[Relation],
    relations: Sequence[Relation],
    remarks: Remarks,
) -> list[Column]:
    """`rules` are the dictionary's, and `relations` those of them that apply to these columns."""
    numbers = {c.name: clues[c.name].numbers for c in columns if c.role is ColumnRole.MEASUREMENT}
    held = {column.measure.key for column in columns if column.measure}
    orders = [rule for rule in rules if rule.kind is RelationKind.ABOVE]
    unpaired = {key for rule in orders if rule.subject not in held for key in rule.others}
    ordered = {name for each in relations if each.kind is RelationKind.ABOVE for name in each.names}
    zero_is_code = any(
        column.zero is Zero.MISSING
        and are_many((numbers[column.name] == 0).sum(), len(numbers[column.name]))
        for column in columns
        if column.name in numbers and column.measure and not column.measure.also_dose
    )
    settled = []
    for column in columns:
        if column.name in numbers:
            # 120/0 may be a reading. A lone diastolic of 0, among other false zeros, is none.
            if (
                zero_is_code
                and column.zero is Zero.ASK
                and column.measure
                and column.measure.key in unpaired
            ):
                column = replace(column, zero=Zero.MISSING)
            elif (
                column.zero is Zero.MISSING
                and not zero_is_code
                and _runs_down_to_zero(numbers[column.name])
            ):
                column = replace(column, zero=Zero.ASK)
            if not column.measure:
                column = _with_recurring(column, clues[column.name], numbers[column.name], remarks)
            elif column.name not in ordered:
                column = replace(column, recurring=_masks(column, numbers[column.name]))
        settled.append(
            _with_answers(column, clues[column.name], remarks) if column.name in clues else column
        )
    return settled


def _runs_down_to_zero(numbers: Floats) -> bool:
    """Whether several results are so small that a 0 may be one below detection."""
    results = np.sort(numbers[(numbers > 0) & ~np.isin(numbers, CODES)])
    if not (numbers == 0).any() or len(results) < 2:
        return False
    steps = results[1:] / results[:-1]
    middle = len(results) // 2
    return bool(results[1] <= _NEAR_ZERO * results[middle] and steps[:middle].max(initial=1) < _GAP)


def _with_answers(column: Column, clues: Clues, remarks: Remarks) -> Column:
    given, remembered, sources = clues.given, clues.remembered, column.sources
    zero, codes, numbers = column.zero, column.codes, clues.numbers
    if given.zero:
        zero, sources = given.zero, replace(sources, zero=Source.CONFIRMED)
    elif remembered.zero not in (None, zero) and remembered.zero:
        zero, sources = remembered.zero, replace(sources, zero=Source.GUESSED)
        if (numbers == 0).any():
            text = f"What 0 means in {column.name} was taken from another file. What is it here?"
            remarks.questions.append(_zero_question(column, text, zero))
    if given.codes is not None:
        codes, sources = given.codes, replace(sources, codes=Source.CONFIRMED)
    elif column.declared.missing or column.declared.datatype is Datatype.CHOICE:
        codes, sources = column.declared.missing, replace(sources, codes=Source.DECLARED)
    elif remembered.codes and np.isin(numbers, remembered.codes).any():
        codes = remembered.codes
        text = (
            f"In another file, {_listed(codes)} in {column.name} meant not measured. Does it here?"
        )
        choices = ((codes, _ZERO_CHOICES[Zero.MISSING]), ((), _ZERO_CHOICES[Zero.REAL]))
        remarks.questions.append(Question(text, "codes", choices, column.name, blocking=False))
    return replace(column, zero=zero, codes=codes, sources=sources)


def _with_recurring(column: Column, clues: Clues, numbers: Floats, remarks: Remarks) -> Column:
    """A placebo's dose of 0 and a code look alike, so the column gets one question."""
    recurring = recurring_values(numbers)
    apart = [float(value) for value in recurring if _stands_apart(value, numbers, recurring)]
    given, remembered = clues.given, clues.remembered

    def often(values: Sequence[float]) -> str:
        share = np.isin(numbers, values).mean()
        return f"{share:.0%} of {column.name} is {_listed(values)}, apart from its other values."

    if 0 in apart and not (given.zero or remembered.zero or column.declared.formula):
        remarks.questions.append(
            _zero_question(column, f"{often([0])} It was taken to be real.", Zero.REAL)
        )
    others = tuple(value for value in apart if value)
    if others and given.codes is None and not {*others} & {*(remembered.codes or ())}:
        choices = (((), _ZERO_CHOICES[Zero.REAL]), (others, _ZERO_CHOICES[Zero.MISSING]))
        text = f"{often(others)} It may be the end of a test's range, or a code for missing."
        remarks.questions.append(Question(text, "codes", choices, column.name, blocking=False))
    # An evident code stays a finding, until a person says that it is real.
    kept = (value for value in others if value not in EVIDENT or given.codes is not None)
    return replace(column, recurring=tuple(kept))


def _stands_apart(value: float, numbers: Floats, recurring: Floats) -> bool:
    """Whether it lies beyond the other values, by a gap that is wide for them."""
    rest = numbers[~np.isin(numbers, recurring)]
    rest = rest if len(rest) > len(numbers) / 4 else numbers[numbers != value]
    if min(np.count_nonzero(rest < value), np.count_nonzero(rest > value)) > 0.01 * len(rest) + 1:
        return False  # It lies between the quantiles, which are slow to find.
    if len(distinct := np.unique(rest)) < 3:
        return False
    low, high = np.quantile(rest, [0.01, 0.99])
    gap, step = max(low - value, value - high), float(np.median(np.diff(distinct)))
    return bool(gap > max(0.25 * (high - low), 2 * step) or value < 0 <= distinct[0])


def _masks(column: Column, numbers: Floats) -> tuple[float, ...]:
    """A round impossible value that recurs alone, as 300 does where great ages are hidden.

    A habit of slips would spoil many different values.
    """
    assert column.measure
    assert column.unit
    impossible = numbers[column.assess(numbers).impossible]
    plain = read_plainly(column.measure, column.unit, impossible, UNKNOWN_AGE)
    typical = ~column.measure.typical.excludes(column.to_base(plain.meant)) & plain.is_usual
    converted = typical[[each.slip is Slip.UNIT for each in plain.mechanisms]].any(axis=0)
    impossible = impossible[~plain.is_code & ~converted]
    masks = (v for v in recurring_values(impossible) if (impossible == v).mean() > 2 / 3)
    return tuple(float(value) for value in masks)


def _zero_question(column: Column, text: str, held: Zero) -> Question:
    zeros = dict.fromkeys((held, Zero.REAL, Zero.MISSING))
    choices = tuple((zero.value, _ZERO_CHOICES[zero]) for zero in zeros)
    return Question(text, "zero", choices, column.name, blocking=False)


def _listed(values: Sequence[float]) -> str:
    return listed([plain_number(value) for value in values])
