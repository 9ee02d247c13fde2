"""Guessing a numeric column's measure and unit, and testing the guess against its own values."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.engine.arrays import Floats
from app.engine.errors import InputError
from app.engine.measures.dictionary import Dictionary
from app.engine.measures.headers import Candidate
from app.engine.measures.measure import Measure, Unit
from app.engine.measures.words import split_words
from app.engine.plausibility.matching import (
    Fit,
    Match,
    are_many,
    choose_match,
    count_contradictions,
    match_header,
)
from app.engine.plausibility.messages import amount, in_sentence, sentence, unit_words
from app.engine.tables.answers import ColumnAnswers, Question
from app.engine.tables.columns import Column, Source, Sources
from app.engine.tables.meaning.profile import Profile
from app.engine.tables.meaning.styles import Remarks
from app.engine.tables.meaning.vocabulary import is_unit
from app.engine.tables.numbers import FLAGS
from app.engine.tables.texts import quoted
from app.engine.wording import listed, readable_number

_IN_BRACKETS = re.compile(r"[(\[] ?([^()\[\]]+?) ?[)\]]$")
_REWRITTEN = re.compile(r"[↑↓*!]|[-+)H]$")  # A flag was dropped, or a sign was understood.
_MOST_DECIMALS = 6
_REMEMBERED = "that was the answer for another file or sheet"


@dataclass(frozen=True)
class Guess:
    """A column's measure and unit, with where each comes from."""

    match: Match
    measure: Source
    unit: Source
    doubt: str = ""  # A clause on why one of them is only a guess.
    dropped: bool = False  # The file contradicts it, so the column is checked as unknown.

    def question(self, name: str) -> Question | None:
        measure, unit = self.match.measure, self.match.unit
        called = in_sentence(measure.name)
        yes, no = (measure.key, f"It is {called}"), ("", "It is something else")
        if self.dropped:
            text = f"{name} was not taken for {called}, so no limits apply to it: {self.doubt}."
            return Question(text, "measure", (no, yes), name, blocking=False)
        if (
            not self.unit.is_firm
            and len(measure.units) > 1
            and (self.match.rivals or self.measure.is_firm)
        ):
            rivals = self.match.rivals or tuple(each for each in measure.units if each != unit)
            others = listed([unit_words(each) for each in rivals], "or")
            text = f"{name} was taken to be in {unit_words(unit)}; it may be in {others}"
            choices = tuple((each.symbol, each.symbol) for each in (unit, *rivals))
            text += f". {sentence(self.doubt)}" if self.doubt else "."
            return Question(text, "unit", choices, name, blocking=False)
        if not self.measure.is_firm:
            text = f"{name} was checked as a patient's {called}. That is a guess: {self.doubt}."
            return Question(text, "measure", (yes, no), name, blocking=False)
        return None


@dataclass(frozen=True)
class Clues:
    """All that speaks about one numeric column."""

    profile: Profile
    decimal_mark: str
    given: ColumnAnswers
    remembered: ColumnAnswers

    @cached_property
    def numbers(self) -> Floats:
        return self.profile.numbers(self.decimal_mark)


def guess_measure(clues: Clues, dictionary: Dictionary, children: bool) -> Guess | None:
    """An answer is obeyed. A remembered one is used only where the file's values allow it."""
    given, remembered = clues.given, clues.remembered
    if given.measure == "":
        return None
    guess = _from_the_file(clues, dictionary, children)
    is_labelled = guess and guess.measure is Source.DECLARED and clues.profile.field.declared.label
    if given.measure is None and remembered.measure == "" and not given.unit:
        return guess if is_labelled else None
    if is_labelled and guess and remembered.measure not in (None, guess.match.measure.key):
        return guess
    if given.unit or given.measure not in (None, remembered.measure or given.measure):
        return guess
    measure = dictionary.measures.get(given.measure or remembered.measure or "")
    measure = measure or (guess.match.measure if guess else None)
    if measure is None or not (remembered.measure or remembered.unit):
        return guess
    unit = measure.find_unit(remembered.unit) if remembered.unit else None
    match = choose_match([Candidate(measure, False, unit)], clues.numbers, children)
    if match is None or unit not in (None, match.unit):
        return guess
    is_same = guess is not None and guess.match.measure == measure and not guess.dropped
    if guess and is_same and (guess.match.unit == match.unit or guess.match.stated):
        return guess
    if guess and is_same:
        match = replace(match, qualifiers=guess.match.qualifiers)
        recalled = Guess(match, guess.measure, Source.GUESSED, _REMEMBERED)
    else:
        recalled = Guess(match, Source.GUESSED, Source.GUESSED, _REMEMBERED)
    return guess if _contradiction(match, clues.numbers) else recalled


def _from_the_file(clues: Clues, dictionary: Dictionary, children: bool) -> Guess | None:
    profile, given, numbers = clues.profile, clues.given, clues.numbers
    declared = _stated_unit(profile)
    stated = given.unit or declared
    labelled = _labelled_measures(profile, dictionary, declared)
    # The label wins, but the name may add an occasion, as in `sbp_2`.
    headers = [
        header
        for header in profile.field.headers
        if not labelled or all(c.measure in labelled for c in dictionary.candidates(header))
    ]
    found = (
        match_header(dictionary, header, numbers, unit, children=children)
        for unit in dict.fromkeys([stated, declared, *([None] * (stated in FLAGS))])
        for header in (*headers, *([profile.field.declared.label] if labelled else []))
    )
    match, source = next(filter(None, found), None), Source.BORNE_OUT
    measure = dictionary.by_loinc(profile.field.loinc) if profile.field.loinc else None
    if given.measure:
        measure, source = dictionary[given.measure], Source.CONFIRMED
    elif measure and (not stated or measure.find_unit(stated)):
        source = Source.DECLARED
    elif given.unit and match is None:  # A person's unit says that the header means its measure.
        named = (
            c.measure for header in profile.field.headers for c in dictionary.candidates(header)
        )
        measure = next((each for each in named if each.find_unit(given.unit)), None)
    else:
        measure = None
    if measure and (match is None or match.measure.key != measure.key):
        match = _known_measure(measure, numbers, stated or _unit_in(profile), children)
    if match is None:
        return _belied(labelled[0], declared, numbers) if labelled and declared else None
    if given.unit:
        return Guess(_in_given_unit(match, given.unit), source, Source.CONFIRMED)
    guess = Guess(match, source, Source.DECLARED if declared else Source.BORNE_OUT)
    tested = _tested(guess, numbers, children)
    if source is not Source.BORNE_OUT or match.measure not in labelled or tested.dropped:
        return tested
    if declared and match.unit == match.stated and not match.rivals:  # Even in an odd cohort.
        return replace(guess, measure=Source.DECLARED)
    return replace(tested, measure=Source.DECLARED) if tested.measure.is_firm else tested


def _labelled_measures(profile: Profile, dictionary: Dictionary, unit: str | None) -> list[Measure]:
    """Those that the declared label names. A short name, or a drug's, needs its unit too."""
    if not (label := profile.field.declared.label):
        return []
    return [
        each.measure
        for each in dictionary.candidates(label)
        if (each.measure.find_unit(unit) if unit else not (each.loose or each.measure.also_dose))
    ]


def _belied(measure: Measure, symbol: str, numbers: Floats) -> Guess:
    """A declared measure that the values fit in none of its units."""
    unit = measure.find_unit(symbol) or measure.units[0]
    doubt = f"it is declared in {unit_words(unit)}, but {_spread(numbers, unit)}"
    return Guess(Match(measure, unit), Source.GUESSED, Source.GUESSED, doubt, dropped=True)


def _spread(numbers: Floats, unit: Unit) -> str:
    low, high = np.quantile(numbers, [0.1, 0.9]).tolist() if len(numbers) else (0, 0)
    return f"most of its values lie from {readable_number(low)} to {amount(high, unit)}"


def _tested(guess: Guess, numbers: Floats, children: bool) -> Guess:
    match, is_guessed = guess.match, guess.measure is Source.BORNE_OUT
    if not is_guessed and len(match.measure.units) == 1:
        return guess
    if doubt := _contradiction(match, numbers):
        return replace(guess, unit=Source.GUESSED, doubt=doubt, dropped=is_guessed)
    is_grown_up = match.fit is Fit.CHILDREN and not children and match.measure.key != "age"
    if match.fit is Fit.ODD or is_grown_up:
        doubt = _spread(numbers, match.unit)
        doubt += ", which is low for adults" if is_grown_up else ", which does not show that well"
        if match.stated and match.stated != match.unit:
            doubt = f"the file says {unit_words(match.stated)}, but few patients have such values"
        if is_guessed:
            return replace(
                guess,
                measure=Source.GUESSED,
                unit=Source.GUESSED if match.rivals else guess.unit,
                doubt=doubt,
            )
        return (
            replace(guess, unit=Source.GUESSED, doubt=doubt) if match.measure.units[1:] else guess
        )
    return replace(guess, unit=Source.GUESSED) if match.rivals else guess


def _contradiction(match: Match, numbers: Floats) -> str:
    count = count_contradictions(match.measure, match.unit, numbers)
    if not are_many(count, len(numbers)):
        return ""
    return f"{count / len(numbers):.0%} of its values would be impossible"


def with_measure(column: Column, clues: Clues, guess: Guess | None, remarks: Remarks) -> Column:
    profile, given = clues.profile, clues.given
    column = replace(column, decimals=_decimals(clues.numbers), flagged=profile.flagged)
    for place, text in profile.examples.items():
        if _REWRITTEN.search(text):
            number = profile.written[place]
            value = f"{number.bound}{number.value(column.decimal_mark):g}"
            remarks.tell(column.name, f"{quoted(text)} was read as {value}.")
            break
    if guess and (question := guess.question(column.name)):
        remarks.questions.append(question)
    if guess is None or guess.dropped:
        symbol = given.unit or _stated_unit(profile) or _unit_in(profile) or _usual_suffix(profile)
        source = Source.CONFIRMED if given.measure == "" else Source.GUESSED
        is_declared = profile.field.unit and not (given.unit or guess)
        sources = Sources(measure=source, unit=Source.DECLARED if is_declared else Source.GUESSED)
        return replace(column, unit=Unit(symbol) if symbol else None, sources=sources)
    measure, unit = guess.match.measure, guess.match.unit
    if guess.doubt and guess.measure.is_firm and guess.unit.is_firm:
        remarks.tell(column.name, f"It was taken to be in {unit_words(unit)}: {guess.doubt}.")
    for suffix in profile.suffixes:
        if measure.find_unit(suffix) not in (None, unit):
            remarks.tell(column.name, f"Values typed in {suffix} were converted to {unit.symbol}.")
    # What 0 means follows from the measure, whatever its unit.
    zero = Source.BORNE_OUT if guess.measure.is_firm else Source.GUESSED
    sources = Sources(measure=guess.measure, unit=guess.unit, zero=zero)
    return replace(column, measure=measure, unit=unit, zero=measure.zero, sources=sources)


def occasion_of(profile: Profile, match: Match) -> frozenset[str]:
    """What tells this reading from others of its measure: `2` in `sbp_2`, and in `sbp[2]`."""
    field = profile.field
    if field.part is not None:
        return frozenset({f"one cell: {field.name.rpartition('[')[0]}"})
    # A repeated header is told apart by its number, or by the heading above it.
    header = field.headers[-1] if field.headers and field.headers[-1] in field.name else ""
    added = split_words(field.name.replace(header, "")) if header else ()
    return frozenset({*match.qualifiers, *(added if not match.qualifiers else ())})


def _in_given_unit(match: Match, symbol: str) -> Match:
    if unit := match.measure.find_unit(symbol):
        return replace(match, unit=unit, rivals=())
    known = ", ".join(unit.symbol or "none" for unit in match.measure.units)
    raise InputError(f"{symbol!r} is not a unit of {match.measure.name}: use one of {known}.")


def _known_measure(measure: Measure, numbers: Floats, stated: str | None, children: bool) -> Match:
    unit = measure.find_unit(stated) if stated else None
    match = choose_match([Candidate(measure, False, unit)], numbers, children)
    return match or Match(measure, unit or _likeliest_unit(measure, numbers), fit=Fit.ODD)


def _likeliest_unit(measure: Measure, numbers: Floats) -> Unit:
    numbers = numbers[numbers != 0]

    def misfits(unit: Unit) -> tuple[bool, int, int]:
        base = unit.to_base(numbers)
        unusual, untypical = measure.usual.excludes(base), measure.typical.excludes(base)
        return unit.stated_only, unusual.sum(), untypical.sum()

    return min(measure.units, key=misfits)


def _stated_unit(profile: Profile) -> str | None:
    """The unit in the row of units, or after most of the numbers."""
    if profile.field.unit:
        return profile.field.unit
    return _usual_suffix(profile) if profile.suffixes.total() >= profile.number_count / 2 else None


def _usual_suffix(profile: Profile) -> str | None:
    if not profile.suffixes or profile.flagged:
        return None
    return profile.suffixes.most_common(1)[0][0]


def _unit_in(profile: Profile) -> str | None:
    """The unit in brackets at the end of a header."""
    found = (_IN_BRACKETS.search(header) for header in profile.field.headers)
    return next((unit[1] for unit in found if unit and is_unit(unit[1])), None)


def _decimals(numbers: Floats) -> int:
    """The fewest decimals that write nine numbers in ten."""
    for decimals in range(_MOST_DECIMALS):
        if not len(numbers) or np.mean(np.abs(numbers.round(decimals) - numbers) < 1e-9) >= 0.9:
            return decimals
    return _MOST_DECIMALS
