"""Columns that number things: patients, and the studies, sites and samples around them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.engine.tables.columns import Kind
from app.engine.tables.meaning import vocabulary as words
from app.engine.tables.meaning.kinds import is_whole
from app.engine.tables.meaning.profile import Profile

_CODE = r"^\s*[\pL_#-]*[0-9][\w-]*\s*$|^[0-9a-fA-F-]{16,}$"
_LEAST_SERIAL = 1_000  # Smaller numbers under a vague header are more often counts.
_LONG_SERIAL = 10_000_000
_LARGEST_EXACT = 2**53  # A longer whole number loses digits as a float.


def key_rank(profile: Profile, kind: Kind, first: bool) -> int:
    """How surely the column tells patients apart; 0 where it does not."""
    if kind is Kind.DATE:
        return 0
    if profile.says(words.UNIQUE_SUBJECT):
        return 6
    if profile.says(words.PATIENT_KEY):
        # A `PT` with fractions is a prothrombin time.
        abbreviated = kind is Kind.NUMBER and profile.says(words.PT)
        return 0 if abbreviated and not is_whole(profile.numbers()) else 5
    if profile.says(words.CHART_NUMBER):
        return 3
    if profile.says(words.ANY_KEY):
        return 4 if _is_bare_key(profile) else 2 if profile.distinct_share > 0.5 or first else 0
    if kind is not Kind.NUMBER:
        varied = profile.distinct_share > 0.9 or (first and len(profile.texts) > 20)
        return int(varied and (first or profile.count >= 20) and profile.share(_CODE) > 0.9)
    numbers = profile.numbers()
    # A table may be sorted by its follow-up times, which then rise as numbering does.
    if not is_whole(numbers) or profile.says(words.ELAPSED):
        return 0
    if profile.says(words.ROW_NUMBER) and profile.distinct_share > 0.9:
        return 1
    if profile.field.unit or 2 * profile.suffixes.total() > profile.count:
        return 0
    padded = profile.share("^0[0-9]") > 0.2 and profile.distinct_share > 0.5
    return int(padded or _numbers_patients(profile, numbers, first))


def find_shared_keys(profiles: Sequence[Profile]) -> set[str]:
    """The columns whose values several patients share, whatever the header calls them."""
    persons = [p for p in profiles if p.says(words.PATIENT_KEY, words.CHART_NUMBER)]
    patients = max((len(p.texts) for p in persons if not p.says(words.STUDY_KEY)), default=0)

    def is_shared(profile: Profile) -> bool:
        distinct = len(profile.texts)
        if len(profile.field.held) < 2:
            return profile.says(words.STUDY_KEY) and patients > 0
        if profile.says(words.STUDY_KEY):  # REDCap's `study_id` is a patient, and SDTM's a trial.
            return distinct == 1 or 2 * distinct <= patients
        if distinct == 1:
            named = profile in persons or _is_bare_key(profile)
            return not named or patients > 1 or _describe_several_people(profiles)
        grouping = profile.says(words.GROUP_KEY) and profile not in persons
        return grouping and profile.distinct_share <= 0.9

    return {profile.name for profile in profiles if is_shared(profile)}


def is_record_number(profile: Profile, kind: Kind) -> bool:
    """Whether the numbers name something, such as a sample or a bed, and measure nothing."""
    if kind is not Kind.NUMBER or profile.suffixes or profile.field.unit:
        return False
    numbers = profile.numbers()
    if not is_whole(numbers):
        return False
    if profile.says(words.GROUP_KEY, words.RECORD_KEY) or np.median(numbers) > _LARGEST_EXACT:
        return True
    # Large counts and sums of money are mostly rounded, and serial numbers are not.
    if profile.says(words.AMOUNT) or np.mean(numbers % 10 == 0) > 0.5:
        return False
    low, middle, high = np.quantile(numbers, [0.05, 0.5, 0.95])
    if profile.says(words.NUMBERED):
        return bool(low >= 0 and middle >= _LEAST_SERIAL)
    return bool(len(numbers) >= 10 and low >= _LONG_SERIAL and high < 2 * low)


def is_patient_number(profile: Profile, first: bool) -> bool:
    """Whether a header that also names a measure, as `Pt` does, is over patients' numbers."""
    if not profile.says(words.PATIENT_KEY) or not is_whole(numbers := profile.numbers()):
        return False
    in_order = np.all(np.diff(numbers) >= 0) or profile.distinct_share == 1
    return first or bool(in_order and numbers.min() <= 1)


def _is_bare_key(profile: Profile) -> bool:
    return profile.says(words.ANY_KEY) and len(profile.field.headers[0].strip("_# ")) <= len("uuid")


def _describe_several_people(profiles: Sequence[Profile]) -> bool:
    """One patient has one sex and one birth, bar a slip, and an age that moves one way."""
    for profile in (p for p in profiles if p.count):
        if profile.says(words.LIFELONG) and profile.counts.max() < 0.8 * profile.counts.sum():
            return True
        if profile.says(words.AGE):
            steps = np.diff(profile.numbers())
            if min(np.sum(steps > 1), np.sum(steps < -1)) > len(steps) / 10:
                return True
    return False


def _numbers_patients(profile: Profile, numbers: NDArray[np.float64], first: bool) -> bool:
    """Whole numbers that no measurement would give: a running count, or never the same twice."""
    steps, rows = np.diff(numbers), len(profile.field.held)
    distinct = len(np.unique(numbers))
    if len(numbers) >= (3 if first and numbers[0] <= 1 else 10) and np.mean(steps == 1) > 0.9:
        return True
    if len(numbers) < 30:
        return False
    if distinct >= 0.98 * len(numbers):
        same_length = numbers.min() >= 10_000 and numbers.max() < 10 * numbers.min()
        return bool(np.ptp(numbers) <= 2 * rows or (first and (same_length or np.all(steps >= 0))))
    in_order = first and np.all(steps >= 0) and distinct >= 20
    from_one = numbers[0] == 1 and np.mean(steps <= 1) > 0.99
    return bool(in_order and (from_one or (numbers.max() > 1_000 and distinct > len(numbers) / 20)))
