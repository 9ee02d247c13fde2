"""Testing the guesses about a table's measures against each other."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.measures.dictionary import Dictionary
from app.engine.measures.measure import ADULT_YEARS, RelationKind, Unit, Zero
from app.engine.plausibility.codes import CODES
from app.engine.plausibility.limits import assess
from app.engine.plausibility.matching import Fit, Match, are_many
from app.engine.plausibility.messages import unit_words
from app.engine.plausibility.relations import comparisons, is_broken
from app.engine.tables.columns import Column, ColumnRole, Kind, Source
from app.engine.tables.meaning.measures import Clues, Guess, guess_measure
from app.engine.tables.meaning.profile import row_sample, shared_rows

Guesses = dict[str, Guess]

_VERY_OLD_SHARE = 0.005  # No cohort has so many past the usual ages, and more past the limit.
_CHILD_YEARS = 16


def guess_measures(clues: Mapping[str, Clues], dictionary: Dictionary) -> Guesses:
    """Age is settled first, because a child's 65 is centimetres and an adult's is inches."""

    def guessed(children: bool) -> Guesses:
        guesses = {name: guess_measure(each, dictionary, children) for name, each in clues.items()}
        return {name: guess for name, guess in guesses.items() if guess}

    guesses = guessed(children=False)
    name = next((name for name, guess in guesses.items() if guess.match.measure.key == "age"), None)
    if name is None:
        return _without_doses(_with_settled_units(guesses, clues, None, dictionary), clues)
    age, numbers = guesses[name], _sample(clues[name], guesses[name].match)
    as_children = guessed(children=True)

    def cohort(unit: Unit) -> tuple[Guesses, Floats]:
        years = unit.to_base(numbers)
        known = years[~np.isnan(years)]
        return as_children if len(known) and np.median(known) < _CHILD_YEARS else guesses, years

    def misfits(unit: Unit) -> float:
        return _misfit_share(name, *cohort(unit), clues)

    if age.unit is not Source.CONFIRMED:
        age = _tested_age(age, {unit: misfits(unit) for unit in age.match.measure.units})
    guesses, years = cohort(age.match.unit)
    is_known = not (age.dropped or misfits(age.match.unit))
    settled = _with_settled_units(
        guesses | {name: age}, clues, years if is_known else None, dictionary
    )
    return _without_doses(settled, clues)


def _tested_age(age: Guess, misfits: Mapping[Unit, float]) -> Guess:
    """`misfits` has, for each unit, the share of the rows that contradict it; 0 where few do."""
    match = age.match
    fitting = [unit for unit, share in misfits.items() if not share]
    if not misfits[match.unit]:
        if match.stated or match.fit is not Fit.CHILDREN:
            return age
        if match.unit == match.measure.units[0] and age.measure.is_firm and not age.doubt:
            return replace(age, match=replace(match, rivals=()), unit=Source.BORNE_OUT)
        # Only adults' ages are so large in days that they can be nothing else.
        rivals = tuple(unit for unit in fitting if unit != match.unit)
        return (
            replace(age, match=replace(match, rivals=rivals), unit=Source.GUESSED)
            if rivals
            else age
        )
    doubt = (
        f"in {unit_words(match.unit)}, {misfits[match.unit]:.0%} of the rows would have an "
        "impossible age, or a height or weight that does not suit it"
    )
    best = min(misfits, key=misfits.__getitem__)
    unit = best if misfits[best] < misfits[match.unit] / 2 else match.unit
    dropped = age.dropped and unit == match.unit
    rivals = (*fitting, match.unit) if fitting else tuple(misfits)
    match = replace(match, unit=unit, rivals=tuple(each for each in rivals if each != unit))
    return replace(age, match=match, unit=Source.GUESSED, doubt=doubt, dropped=dropped)


def _misfit_share(age: str, guesses: Guesses, years: Floats, clues: Mapping[str, Clues]) -> float:
    """The share of the rows whose height or weight belies these ages; 0 unless they are many."""
    known = ~np.isnan(years)
    measure = guesses[age].match.measure
    too_old = measure.limits.excludes(years)
    # A masked age is one value again and again. Ages in a smaller unit are many.
    misfit = too_old & (len(np.unique(years[too_old])) > 3)
    very_old = measure.usual.excludes(years) & ~too_old
    if (
        misfit.any()
        and very_old.sum() > _VERY_OLD_SHARE * known.sum()
        and len(set(years[very_old])) > 3
    ):
        return float((misfit | very_old).sum() / known.sum())
    for name, guess in guesses.items():
        match = guess.match
        if guess.dropped or not (match.measure.adult_limits and match.measure.children):
            continue
        values = _sample(clues[name], match)
        misfit |= known & np.logical_and.reduce(
            [_is_odd(match, unit, values, years) for unit in (match.unit, *match.rivals)]
        )
        if match.fit is Fit.CHILDREN and match.measure.key == "height":
            misfit |= (years >= ADULT_YEARS) & match.measure.typical.excludes(
                match.unit.to_base(values)
            )
    return float(misfit.sum() / known.sum()) if are_many(misfit.sum(), known.sum()) else 0.0


def _is_odd(match: Match, unit: Unit, values: Floats, years: Floats) -> Mask:
    """Possible for somebody, but not to be expected at this age, even in another unit."""
    odd = ~assess(match.measure, unit, values).impossible
    for each in dict.fromkeys([unit, *(u for u in match.measure.units if not u.stated_only)]):
        found = assess(match.measure, each, values, years)
        is_odd = found.impossible | found.unusual
        # A part of the column may be in another unit, but not most of it.
        if each == unit or (odd & ~is_odd).sum() < 0.5 * np.isfinite(values).sum():
            odd &= is_odd
    return odd


def _with_settled_units(
    guesses: Guesses, clues: Mapping[str, Clues], years: Floats | None, dictionary: Dictionary
) -> Guesses:
    """Where two units fit a column, a formula decides, or the ages, or the file's other units."""
    settled = dict(guesses)

    def settle(name: str, fitting: list[Unit], why: str) -> None:
        if len(fitting) == 1:
            guess = settled[name]
            match = replace(guess.match, unit=fitting[0], rivals=())
            settled[name] = replace(
                guess, match=match, unit=Source.BORNE_OUT, doubt=guess.doubt or why
            )

    for name in filter(lambda name: _is_open(settled[name]), guesses):
        if years is not None and guesses[name].match.measure.children:
            fitting = _by_age(guesses[name].match, clues[name], years)
            settle(name, fitting, "that suits the patients' ages")
    decided = {name for name in guesses if settled[name] != guesses[name]}
    for name, unit in _by_formula(settled, clues, dictionary):
        decided.add(name)
        if unit != settled[name].match.unit or settled[name].match.rivals:
            settle(name, [unit], "the columns that are worked out from it agree")
    for name in filter(lambda name: _is_open(settled[name]), guesses):
        match = settled[name].match
        units = (match.unit, *match.rivals)
        votes = _votes(name, units, settled)
        settle(
            name, [u for u in units if u.system in votes], "the file's other units are of that kind"
        )
        decided.add(name)
    return settled | {n: _doubt_odd_unit(n, settled, clues[n]) for n in settled if n not in decided}


def _doubt_odd_unit(name: str, guesses: Guesses, clues: Clues) -> Guess:
    """A weight of 140 is typical only in pounds. Beside centimetres, it may be a bariatric one."""
    guess, match = guesses[name], guesses[name].match
    if (
        guess.unit is not Source.BORNE_OUT
        or match.stated
        or match.fit is Fit.CHILDREN
        or not len(clues.numbers)
    ):
        return guess
    middle = float(np.median(clues.numbers))
    for unit in match.measure.units:
        if unit.system == match.unit.system or match.measure.usual.excludes(unit.to_base(middle)):
            continue
        votes = _votes(name, (match.unit, unit), guesses)
        if votes[unit.system] and not votes[match.unit.system]:
            held, rival = (unit, match.unit) if votes[unit.system] > 1 else (match.unit, unit)
            doubt = (
                f"its values are typical of {unit_words(match.unit)}, "
                f"but the file's other units go with {unit_words(unit)}"
            )
            return replace(
                guess,
                match=replace(match, unit=held, rivals=(rival,)),
                unit=Source.GUESSED,
                doubt=doubt,
            )
    return guess


def _by_formula(
    guesses: Guesses, clues: Mapping[str, Clues], dictionary: Dictionary
) -> Iterator[tuple[str, Unit]]:
    """Each term of a formula, such as BMI's, with the one unit in which most rows obey it."""
    names = {g.match.measure.key: name for name, g in reversed(guesses.items()) if not g.dropped}
    for formula in comparisons(dictionary.relations, names):
        if formula.kind is not RelationKind.PRODUCT:
            continue
        terms = [names[key] for key in formula.names]
        rows = shared_rows([clues[name].profile.field for name in terms])
        values = np.array([_sample(clues[name], guesses[name].match, rows) for name in terms])
        values = values[:, ~np.isnan(values).any(axis=0)]
        for at, name in enumerate(terms):
            guess = guesses[name]
            if guess.match.stated or guess.unit is Source.CONFIRMED or not values.size:
                continue
            for unit in guess.match.measure.units:
                units = [
                    unit if each == at else guesses[term].match.unit
                    for each, term in enumerate(terms)
                ]
                if is_broken(formula, list(map(Unit.to_base, units, values))).mean() < 0.5:
                    yield name, unit


def _without_doses(guesses: Guesses, clues: Mapping[str, Clues]) -> Guesses:
    """Half of an `insulin` column is 0 where it is a dose, unless the file writes 0 for missing."""
    zeros = {name: int((clues[name].numbers == 0).sum()) for name in guesses}
    many = {name for name in guesses if are_many(zeros[name], len(clues[name].numbers))}
    many = {name for name in many if guesses[name].match.measure.zero is Zero.MISSING}
    doubted = {
        name
        for name in many
        if guesses[name].match.measure.also_dose or not guesses[name].measure.is_firm
    }
    kept = dict(guesses)
    for name in doubted if doubted == many else ():
        guess, answered = guesses[name], clues[name].given.zero
        if guess.measure in (Source.BORNE_OUT, Source.GUESSED) and not (guess.dropped or answered):
            share = zeros[name] / len(clues[name].numbers)
            doubt = f"{share:.0%} of its values are 0, as those of a dose or a count may be"
            kept[name] = replace(guess, doubt=doubt, dropped=True)
    return kept


def _is_open(guess: Guess) -> bool:
    """Whether the values fit several units, and nothing else speaks for or against one of them."""
    match = guess.match
    is_doubted = guess.dropped or match.stated or (guess.doubt and guess.measure.is_firm)
    return bool(match.rivals) and not is_doubted and match.measure.key != "age"


def _by_age(match: Match, clues: Clues, years: Floats) -> list[Unit]:
    units, values = (match.unit, *match.rivals), _sample(clues, match)
    assessed = (assess(match.measure, unit, values, years) for unit in units)
    odd = [int((found.impossible | found.unusual).sum()) for found in assessed]
    total = int(np.isfinite(values).sum())
    return [
        unit
        for unit, count in zip(units, odd, strict=True)
        if not are_many(count - min(odd), 4 * total)
    ]


def _votes(name: str, units: Sequence[Unit], guesses: Guesses) -> Counter[str]:
    """The systems of the other settled columns, where they could have been in any of these."""
    systems = {unit.system for unit in units}
    return Counter(
        guess.match.unit.system
        for other, guess in guesses.items()
        if other != name and guess.unit.is_firm and guess.measure.is_firm and not guess.dropped
        if "" not in systems and systems <= {unit.system for unit in guess.match.measure.units}
    )


def _sample(clues: Clues, match: Match, rows: Indexes | None = None) -> Floats:
    column = Column(
        name=clues.profile.name,
        kind=Kind.NUMBER,
        role=ColumnRole.MEASUREMENT,
        measure=match.measure,
        unit=match.unit,
        decimal_mark=clues.decimal_mark,
    )
    values = row_sample(clues.profile.field, column, rows)
    return np.where(
        np.isin(values, (*CODES, *clues.profile.field.declared.missing)), np.nan, values
    )
