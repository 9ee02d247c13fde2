"""What the dictionary alone can say about one value, with no cohort to compare it with."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from app.engine.measures.measure import Measure, Unit
from app.engine.plausibility import messages
from app.engine.plausibility.limits import UNKNOWN_AGE, assess, plainly_usual
from app.engine.plausibility.slips import PlainReadings, Slip, read_plainly


class Plausibility(Enum):
    USUAL = auto()
    UNUSUAL = auto()  # Extreme, but possible.
    ASKED = auto()  # A 0 that only a person can interpret.
    CODE = auto()
    IMPOSSIBLE = auto()


@dataclass(frozen=True)
class Verdict:
    plausibility: Plausibility
    side: int = 0  # `LOW` or `HIGH` where the value, or one that it may stand for, is critical.
    reason: str = ""
    may_be_real: bool = False  # Though it is past the limits.


def judge_value(measure: Measure, unit: Unit, number: float, age: float = UNKNOWN_AGE) -> Verdict:
    """`age` is in years."""
    low, high = plainly_usual(measure, age)
    if number and low < unit.to_base(number) < high and not measure.whole:
        return Verdict(Plausibility.USUAL)
    values = np.array([number], float)
    found = assess(measure, unit, values, age)
    side = int(found.side[0])
    if found.asked[0]:
        return Verdict(Plausibility.ASKED, side, messages.sentence(messages.ZERO_ASKED))
    if not (found.impossible[0] or found.unusual[0]):
        return Verdict(Plausibility.USUAL, side)
    plain = read_plainly(measure, unit, values, age)
    is_unit = np.array([mechanism.slip is Slip.UNIT for mechanism in plain.mechanisms])
    if found.unusual[0]:
        # An extreme value may be an ill patient's own, so no other number is put in its place.
        units = [plain.mechanisms[at] for at in np.flatnonzero(is_unit & plain.is_usual[:, 0])]
        advice = (
            f"it may be {messages.slip_words(units[0], number)}" if units else "please check it"
        )
        reason = messages.sentence(messages.is_extreme(number, unit), advice)
        return Verdict(Plausibility.UNUSUAL, side, reason)
    if plain.is_code[0]:
        return Verdict(Plausibility.CODE, 0, messages.sentence(messages.is_code(number)))
    side = int(plain.side[0])
    reason = messages.sentence(
        messages.outside_limits(measure, unit, number, age),
        _likeliest_slips(plain, is_unit, number, unit),
        messages.CRITICAL_IF_REAL if plain.may_be_real[0] else messages.may_be_critical(side),
    )
    return Verdict(Plausibility.IMPOSSIBLE, side, reason, bool(plain.may_be_real[0]))


def _likeliest_slips(plain: PlainReadings, is_unit: np.ndarray, number: float, unit: Unit) -> str:
    """A unit that fits and, unless that settles it, the one moved point giving a usual value."""
    meant, usual = plain.meant[:, 0], plain.is_usual[:, 0]
    chosen = [at for at in plain.likeliest if is_unit[at] and not np.isnan(meant[at])]
    shifts = np.flatnonzero(~is_unit & usual)
    if len(shifts) == 1 and not (chosen and (usual[chosen[0]] or plain.side[0])):
        chosen.append(shifts[0])
    return ", or ".join(
        messages.probably(
            messages.slip_words(plain.mechanisms[at], number),
            [float(f"{meant[at]:.3g}")],
            unit,
            False,
        )
        for at in sorted(chosen, key=lambda at: not usual[at])
    )
