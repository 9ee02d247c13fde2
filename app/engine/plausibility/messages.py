"""The clauses in which cohorts, forms and devices say what is wrong with a number."""

from collections.abc import Sequence

import numpy as np

from app.engine.measures.measure import ADULT_YEARS, Measure, Range, Relation, RelationKind, Unit
from app.engine.plausibility.limits import LOW, ranges_at
from app.engine.plausibility.slips import Mechanism, Slip
from app.engine.wording import listed, plain_number, readable_number, upper_first

ZERO_ASKED = "0 may mean that nothing was measured, or may be what happened: please check"
CRITICAL_IF_REAL = "if real, it is critical"
_TIMES = {10: "ten", 100: "a hundred", 1000: "a thousand"}
_SLIP_WORDS = {
    Slip.CODE: "a code for missing, not a measurement",
    Slip.SIGN: "the wrong sign",
    Slip.TRANSPOSED: "two digits in the wrong order",
    Slip.DROPPED: "a digit left out",
    Slip.DOUBLED: "a digit typed twice",
    Slip.EXTRA: "a stray digit",
    Slip.MISTYPED: "one wrong digit",
    Slip.COPIED: "the same number stands in another column of its row",
    Slip.SHIFTED: "it and its neighbour seem to sit one column out of place",
}
# Symbols that read badly in a sentence.
_UNIT_WORDS = {
    "in": "inches",
    "ft": "feet",
    "m": "metres",
    "lb": "pounds",
    "oz": "ounces",
    "g": "grams",
    "fraction": "fractions",
}


def amount(value: float, unit: Unit | None, decimals: int | None = None) -> str:
    """`120 mmHg`, `98%`, `72/min`."""
    symbol = unit.symbol if unit else ""
    number = readable_number(value) if decimals is None else plain_number(value, decimals)
    symbol = f"×{symbol}" if symbol.startswith("10^") else symbol
    return f"{number}{'' if symbol[:1] in ('', '%', '/') else ' '}{symbol}"


def unit_words(unit: Unit) -> str:
    return _UNIT_WORDS.get(unit.symbol, unit.symbol) or "another unit"


def side_word(side: int) -> str:
    return "" if not side else "low" if side == LOW else "high"


def may_be_critical(side: int) -> str:
    return f"the true value may be critically {side_word(side)}" if side else ""


def is_code(value: float) -> str:
    return f"{plain_number(value)} is {_SLIP_WORDS[Slip.CODE]}"


def is_extreme(value: float, unit: Unit | None) -> str:
    return f"{amount(value, unit)} is extreme, but possible"


def outside_limits(measure: Measure, unit: Unit, value: float, age: float) -> str:
    base, limits = unit.to_base(value), ranges_at(measure, age).limits
    if not limits.excludes(base):
        return f"{measure.name} must be a whole number, not {plain_number(value)}"
    whose = ""
    if not measure.limits.excludes(base):
        whose = " for an adult" if age >= ADULT_YEARS else " at this age"
    typed = amount(value, unit) if abs(value) < 1e9 else "so large a number"
    return f"{typed} is outside the expected limits{whose} ({span(limits, unit)})"


def span(limits: Range, unit: Unit) -> str:
    """`30 to 375 mmHg`, for limits in the base unit."""
    limits = unit.express(limits)
    low, high = (None if end is None else _rounded(end) for end in (limits.low, limits.high))
    if low is not None and high is not None:
        return f"{plain_number(low)} to {amount(high, unit)}"
    return f"at most {amount(high or 0, unit)}" if low is None else f"at least {amount(low, unit)}"


def size_words(mechanism: Mechanism) -> str:
    """`ten times too large`."""
    times = round(max(mechanism.factor, 1 / mechanism.factor), 2)
    size = "large" if mechanism.factor > 1 else "small"
    return f"{_TIMES.get(round(times), plain_number(times))} times too {size}"


def slip_words(mechanism: Mechanism, typed: float) -> str:
    """What follows "probably", for any slip but a swap."""
    if mechanism.unit and mechanism.unit.symbol == "fraction":
        return "written as a fraction"
    if mechanism.unit:
        return f"written in {unit_words(mechanism.unit)}"
    if mechanism.slip is Slip.FACTOR:
        return f"in another unit, and {size_words(mechanism)}"
    if mechanism.slip is Slip.DECIMAL:
        is_zero = mechanism.factor == 10 and typed % 10 == 0
        return "an extra zero" if is_zero else size_words(mechanism)
    return _SLIP_WORDS[mechanism.slip]


def probably(words: str, readings: Sequence[float], unit: Unit | None, is_sure: bool) -> str:
    """`probably an extra zero: 100 mmHg`, with the rivals if there are any."""
    opening = f"{'probably' if is_sure else 'perhaps'} {words}"
    if not readings:
        return opening
    rivals = listed([readable_number(value) for value in readings[1:]], "or")
    return f"{opening}: {amount(readings[0], unit)}" + (f" (or {rivals})" if rivals else "")


def breach(comparison: Relation, labels: Sequence[str]) -> str:
    """`labels` has one for each of the comparison's names."""
    subject, *others = labels
    if comparison.kind is RelationKind.PRODUCT:
        return f"{subject} does not agree with {listed([in_sentence(each) for each in others])}"
    verb = "is not above" if comparison.kind is RelationKind.ABOVE else "is below"
    return f"{subject} {verb} {in_sentence(others[0])}"


def in_sentence(label: str) -> str:
    """`Weight` becomes `weight`; `HDL cholesterol` and `BloodPressure` stay."""
    return label.lower() if label[1:].islower() else label


def sentence(*clauses: str) -> str:
    text = "; ".join(clause for clause in clauses if clause)
    return f"{upper_first(text)}."


def _rounded(limit: float) -> float:
    return float(np.format_float_positional(limit, precision=3, fractional=False))
