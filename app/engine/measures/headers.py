"""Which measures a header could name.

A header names a measure only when every other word in it is a unit of that measure, an occasion
such as `visit 2`, or a qualifier that leaves this measure what it is. So `weight_change`, `GCS_V`
and `sitting height` name nothing.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from app.engine.measures.measure import Measure, Unit
from app.engine.measures.words import fold, split_words

_MOST_WORDS = 14  # Anything longer is a sentence, and searching it costs the square of its length.
_PERIODS = "minutes?|mins?|hours?|hrs?|h|days?|d|weeks?|wks?|w|months?|mos?|m|years?|yrs?|y"
# `day 1`, `v2` and `6 months`. Alone, such a letter or period is a part, a variant or a unit.
_OCCASION = re.compile(
    r"\b(?:(?:visit|wave|v|t|hour|h|day|d|week|wk|w|month|mo|m|year|yr|y) \d+"
    rf"|\d+ (?:{_PERIODS}|st|nd|rd|th))\b"
)
_COLLECTION = re.compile(r"\b24 (?:h|hrs?|hours?)\b")  # A day's urine, as often as a time.
_SPECIMEN_LETTERS = ("s", "p", "b")  # Laboratories write S-Creatinine; Protein S is another test.
_COUNT_OR_YEAR = re.compile(r"0?\d|(?:19|20)\d\d")

Words = tuple[str, ...]
# For each measure's key, the words that a header may add without changing the measure.
Qualifiers = Mapping[str, frozenset[str]]


@dataclass(frozen=True)
class Candidate:
    """One way to read a header."""

    measure: Measure
    loose: bool
    unit: Unit | None = None
    qualifiers: Words = ()


class HeaderIndex:
    def __init__(self, measures: Iterable[Measure], qualifiers: Qualifiers) -> None:
        self._qualifiers = {key: frozenset(map(fold, each)) for key, each in qualifiers.items()}
        self._by_spelling: dict[str, list[Candidate]] = defaultdict(list)
        for measure in measures:
            loose = dict.fromkeys(map(fold, (measure.key, measure.name, *measure.headers)), False)
            loose |= dict.fromkeys(map(fold, measure.loose_headers), True)
            for spelling, is_loose in loose.items():
                self._by_spelling[spelling].append(Candidate(measure, is_loose))

    def candidates(self, header: str) -> list[Candidate]:
        """The readings that explain the whole header, by the longest spelling that has any."""
        # `non` belongs to the next word: non-HDL is no HDL, while non-fasting glucose is glucose.
        words = tuple(re.sub(r"\bnon ", "non", " ".join(split_words(header))).split())
        if len(words) > _MOST_WORDS:
            return []
        if _COLLECTION.search(" ".join(words)):
            return []
        attempts = [words, *self._unglued(words)]
        if words and words[0] in _SPECIMEN_LETTERS:
            attempts.append(words[1:])
        for attempt in attempts:
            for spelling, rest in _cuts(attempt):
                named = self._by_spelling.get(spelling, ())
                if found := [each for c in named if (each := self._explain(c, rest))]:
                    return found
        return []

    def _unglued(self, words: Words) -> Iterator[Words]:
        """`weightkg` and `baselineweight`, parted at each place that could be a seam."""
        if not words or len(words[0]) > 40:
            return
        first, *others = words
        for cut in range(2, len(first) - 1):
            head, tail = first[:cut], first[cut:]
            # A short head is more often a prefix that makes another word, as in prealbumin.
            if len(head) > 2 and (head in self._by_spelling or len(head) > 3):
                yield (head, tail, *others)

    def _explain(self, candidate: Candidate, rest: Words) -> Candidate | None:
        # As an occasion first, so that the `day` of `age_day1` is no unit.
        is_plain = not any(map(candidate.measure.find_unit, _without_occasions(rest)))
        if is_plain and self._are_qualifiers(candidate, rest):
            return replace(candidate, qualifiers=rest)
        for text, others in _cuts(rest):
            unit = candidate.measure.find_unit(text)
            if unit and self._are_qualifiers(candidate, others):
                return replace(candidate, unit=unit, qualifiers=others)
        return None

    def _are_qualifiers(self, candidate: Candidate, words: Words) -> bool:
        """One number may count the readings. Under a short name, more makes another: CA 125."""
        left = _without_occasions(words)
        numbers = [word for word in left if word.isdecimal()]
        if len(numbers) > 1 or (
            candidate.loose and not all(map(_COUNT_OR_YEAR.fullmatch, numbers))
        ):
            return False
        allowed = self._qualifiers[candidate.measure.key]
        return all(word in allowed or word in numbers for word in left)


def _without_occasions(words: Words) -> list[str]:
    return _OCCASION.sub("", " ".join(words)).split()


def _cuts(words: Words) -> Iterator[tuple[str, Words]]:
    """Each run of words, joined, with the words that are left; longest and then last first."""
    for length in range(len(words), 0, -1):
        for start in range(len(words) - length, -1, -1):
            end = start + length
            yield "".join(words[start:end]), words[:start] + words[end:]
