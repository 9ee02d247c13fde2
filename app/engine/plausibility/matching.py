"""Whether a column's values bear out the measure that its header suggests, and in which unit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from app.engine.arrays import Floats, Mask
from app.engine.measures.dictionary import Dictionary
from app.engine.measures.headers import Candidate
from app.engine.measures.measure import Measure, Range, Unit
from app.engine.plausibility.codes import CODES
from app.engine.plausibility.limits import UNKNOWN_AGE, assess
from app.engine.plausibility.slips import Slip, read_plainly

_SAMPLE = 2_000
_FEW = 5  # With fewer values than this, the middle one may be a very ill patient or a slip.
_FEW_FOR_A_SHORT_NAME = 8
_HIGHEST_GRADE = 5
_MANY_ROWS, _MANY_SHARE = 3, 0.05
_FAR_FENCE = 3  # Tukey's, in interquartile ranges.


class Fit(Enum):
    """Where the middle of a column lies."""

    TYPICAL = auto()
    CHILDREN = auto()  # It would be typical of children.
    ODD = auto()  # It is possible, but no ordinary cohort has it; or the column is too wide.


@dataclass(frozen=True)
class Match:
    measure: Measure
    unit: Unit
    qualifiers: tuple[str, ...] = ()  # The header's other words: ("2",) in `sbp_2`.
    # Units that a person might prefer: another that the values fit, or a stated one they do not.
    rivals: tuple[Unit, ...] = ()
    fit: Fit = Fit.TYPICAL
    stated: Unit | None = None  # By the header or the file, whether or not the values fit it.


def are_many(contradictions: int, total: int) -> bool:
    """Whether so many rows contradict a fact that the fact is in doubt, and not the rows."""
    return contradictions >= max(_MANY_ROWS, _MANY_SHARE * total)


def match_header(
    dictionary: Dictionary,
    header: str,
    numbers: Floats,
    stated_unit: str | None = None,
    *,
    children: bool = False,
) -> Match | None:
    """The measure and unit on which the header and the values agree.

    `stated_unit` is one that the file gives outside the header; a unit that the measure does not
    have rules the measure out. `children` says that most of the patients are children, whose 65 is
    a length in centimetres and not a height in inches.
    """
    candidates = dictionary.candidates(header)
    if stated_unit and stated_unit.strip():
        units = ((c, c.measure.find_unit(stated_unit)) for c in candidates)
        candidates = [replace(candidate, unit=unit) for candidate, unit in units if unit]
    return choose_match(candidates, numbers, children)


def choose_match(candidates: Sequence[Candidate], numbers: Floats, children: bool) -> Match | None:
    """The first candidate that the values bear out."""
    if not candidates:
        return None
    known = numbers[np.isfinite(numbers)]
    known = known[:: len(known) // _SAMPLE + 1]
    values = np.sort(known[~np.isin(known, CODES)])
    candidates = [c for c in candidates if not _holds_grades(c, values, len(known))]
    for candidate, units, fit in _fitting_units(candidates, values, children):
        if candidate.loose:
            units = [u for u in units if _stays_usual(candidate.measure, u, values, children)]
            is_blind = len(values) < _FEW_FOR_A_SHORT_NAME and not candidate.unit
            fit = Fit.ODD if is_blind else fit
        if units:
            rivals = _rivals(
                candidate, [*units, *_better_stated_units(candidate, units[0], values)], values
            )
            is_too_wide = not _stays_usual(
                candidate.measure, units[0], values, children or fit is Fit.CHILDREN
            )
            fit = Fit.ODD if is_too_wide else fit
            return Match(
                candidate.measure, units[0], candidate.qualifiers, rivals, fit, candidate.unit
            )
    return None


def count_contradictions(measure: Measure, unit: Unit, numbers: Floats) -> int:
    """The impossible values that say that the column holds something else.

    Slips stand apart from the rest. Values that run on past a limit without a gap do not, and nor
    does a large part of the column that no plain slip explains.
    """
    values = numbers[np.isfinite(numbers) & ~np.isin(numbers, CODES)]
    impossible = assess(measure, unit, values).impossible
    if not are_many(impossible.sum(), len(values)):
        return 0
    plain = read_plainly(measure, unit, values[impossible], UNKNOWN_AGE)
    is_converted = plain.is_usual[[each.slip is Slip.UNIT for each in plain.mechanisms]].any(axis=0)
    contradicts = _is_attached(values, ~impossible)[impossible] & ~is_converted
    unexplained = ~plain.is_usual.any(axis=0)
    if unexplained.sum() > len(values) / 4 and len(np.unique(values[impossible][unexplained])) > 2:
        contradicts |= unexplained
    return int(contradicts.sum())


def _is_attached(values: Floats, bulk: Mask) -> Mask:
    """Within the far fences of the bulk: in logarithms, where both are above 0."""
    if not bulk.any():
        return ~bulk
    low, high = np.quantile(values[bulk], [0.25, 0.75])
    reach = _FAR_FENCE * (high - low)
    attached = (values >= low - reach) & (values <= high + reach)
    if low <= 0:
        return attached
    ratio = (high / low) ** _FAR_FENCE
    return np.where(values > 0, (values >= low / ratio) & (values <= high * ratio), attached)


def _stays_usual(measure: Measure, unit: Unit, values: Floats, children: bool) -> bool:
    """The right middle is not enough: the whole column must have the right width."""
    usual = measure.limits if children and measure.child_typical else measure.usual
    outside = usual.excludes(unit.to_base(values))
    astray = outside & _is_attached(values, ~outside)
    impossible = astray & measure.limits.excludes(unit.to_base(values))
    return not are_many(astray.sum(), len(values)) and impossible.sum() < _MANY_ROWS


def _better_stated_units(candidate: Candidate, unit: Unit, values: Floats) -> list[Unit]:
    """A unit that is never inferred is still asked about, if it makes the column less alarming."""
    measure = candidate.measure
    others = [each for each in measure.units if each.stated_only and measure.key != "age"]
    if candidate.unit or not others or len(values) < _FEW:
        return []

    def alarms(each: Unit) -> tuple[int, bool]:
        found = assess(measure, each, values)
        return int(found.impossible.sum()), bool(found.critical.mean() > 0.5)

    own = alarms(unit)
    fitting = (each for each in others if _centres(values, measure, each, measure.typical))
    return [each for each in fitting if alarms(each) < own]


def _rivals(candidate: Candidate, units: list[Unit], values: Floats) -> tuple[Unit, ...]:
    measure = candidate.measure
    others = [candidate.unit] if candidate.unit else []
    # One weight of 140 is commoner in pounds, but may well be kilograms.
    if (
        not others
        and len(values) < _FEW
        and _centres(values, measure, measure.units[0], measure.usual)
    ):
        others.append(measure.units[0])
    return tuple(unit for unit in dict.fromkeys([*others, *units]) if unit != units[0])


def _fitting_units(
    candidates: Sequence[Candidate], values: Floats, children: bool
) -> Iterator[tuple[Candidate, list[Unit], Fit]]:
    """Each candidate with the units that fit, from the strongest evidence to the weakest."""
    few = len(values) < _FEW
    for candidate in candidates:
        measure, stated = candidate.measure, candidate.unit
        if stated and (few or _centres(values, measure, stated, _any_cohort(measure))):
            yield candidate, [stated], Fit.TYPICAL
    for of_children in (children, not children):
        for candidate in candidates:
            measure = candidate.measure
            middle = measure.child_typical if of_children else None
            if middle and candidate.loose and not children:
                continue  # A score of 80 under `sys` is no child's pressure.
            units = _units_centred(values, measure, middle or measure.typical)
            units = [unit for unit in units if not (unit.rare and candidate.loose)]
            yield candidate, units, Fit.CHILDREN if middle else Fit.TYPICAL
    for candidate in (c for c in candidates if not c.loose):
        measure = candidate.measure
        if few:
            yield candidate, _units_centred(values, measure, measure.usual), Fit.TYPICAL
            yield candidate, _units_centred(values, measure, measure.limits), Fit.TYPICAL
            yield candidate, [measure.units[0]], Fit.TYPICAL
        else:
            yield candidate, _units_centred(values, measure, measure.usual), Fit.ODD


def _any_cohort(measure: Measure) -> Range:
    return measure.limits if measure.child_typical else measure.usual


def _units_centred(values: Floats, measure: Measure, middle: Range) -> list[Unit]:
    inferable = (unit for unit in measure.units if not unit.stated_only)
    return [unit for unit in inferable if _centres(values, measure, unit, middle)]


def _centres(values: Floats, measure: Measure, unit: Unit, middle: Range) -> bool:
    """Whether most of the sorted values are possible in this unit, and centre within `middle`."""
    base = unit.to_base(values)
    possible = base[~measure.limits.excludes(base)]
    if not len(possible) or 2 * len(possible) < len(values):
        return False
    return not middle.excludes(possible[len(possible) // 2])


def _holds_grades(candidate: Candidate, values: Floats, count: int) -> bool:
    """Whether these are answers such as yes and no, or cholesterol graded 1 to 3."""
    if not len(values) or candidate.unit:
        return False
    # The odd stray code must not hide the grades.
    bulk = values[: len(values) - len(values) // 20]
    if bulk[0] < 0 or bulk[-1] > _HIGHEST_GRADE or np.any(bulk % 1):
        return False
    measure = candidate.measure
    if measure.whole or not measure.usual.excludes(0.0):
        return bool(values[-1] == 1 and count >= 4 * _FEW)
    # A few whole potassium values are believable; cholesterol of 1, 2 and 1 is not.
    believable = count < 4 * _FEW and not measure.typical.excludes(bulk[len(bulk) // 2])
    return candidate.loose or (count >= 3 and not believable)
