"""A group of similar patients, named by what sets it apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.tables.columns import Column
from app.engine.wording import listed, upper_first

NO_GROUP = 0  # The number of the rows that have no measurement to be placed by.
EVERYONE = "All patients"
_NOTABLE_SHIFT = 0.35
_MOST_TRAITS = 6
_EVERYDAY_WORDS = {
    "age": ("younger", "older"),
    "height": ("shorter", "taller"),
    "weight": ("lighter", "heavier"),
    "pregnancies": ("fewer pregnancies", "more pregnancies"),
}


@dataclass(frozen=True)
class Trait:
    """A measurement in which a group differs from the cohort."""

    column: str
    median: float
    cohort_median: float
    shift: float  # The difference of the means, in robust standard deviations.

    @property
    def notable(self) -> bool:
        median_agrees = (self.median - self.cohort_median) * self.shift > 0
        return abs(self.shift) >= _NOTABLE_SHIFT and median_agrees


@dataclass(frozen=True)
class Group:
    number: int  # From 1, largest first.
    name: str
    size: int = 0
    traits: tuple[Trait, ...] = ()  # The most telling first.
    outcomes: tuple[tuple[str, int], ...] = ()  # Each class of the outcome, with its rows.


def find_traits(
    columns: Sequence[Column], values: Floats, points: Floats, groups: Indexes, count: int
) -> list[tuple[Trait, ...]]:
    """The traits of groups 1 to `count`, from rows of `columns` and their points."""
    found, centre = [], points.mean(axis=0)
    for number in range(1, count + 1):
        own = groups == number
        shifts = points[own].mean(axis=0) - centre
        traits = []
        for index in np.argsort(-np.abs(shifts), kind="stable")[:_MOST_TRAITS]:
            known = values[own & ~np.isnan(values[:, index]), index]
            if len(known):
                medians = float(np.median(known)), float(np.nanmedian(values[:, index]))
                traits.append(Trait(columns[index].name, *medians, float(shifts[index])))
        found.append(tuple(sorted(traits, key=lambda trait: not trait.notable)))
    return found


def name_groups(traits: Sequence[Sequence[Trait]], columns: Sequence[Column]) -> list[str]:
    """Names such as "Older, higher glucose", with a third trait where two would not tell apart."""
    if len(traits) == 1:
        return [EVERYONE]
    by_name = {column.name: column for column in columns}
    phrases = [
        [comparative(by_name[t.column], higher=t.shift > 0) for t in own if t.notable]
        for own in traits
    ]
    short = [set(own[:2]) for own in phrases]
    names = [
        join_comparatives(own[: 2 if short.count(set(own[:2])) == 1 else 3]) for own in phrases
    ]
    strengths = [abs(own[0].shift) if own else 0 for own in traits]
    for name in {name for name in names if name and names.count(name) > 1}:
        namesakes = [index for index, other in enumerate(names) if other == name]
        names[max(namesakes, key=strengths.__getitem__)] = f"much {name}"
    return [upper_first(name) or "Near the cohort’s middle" for name in names]


def join_comparatives(phrases: Sequence[str]) -> str:
    """Each word once, as in "older, higher systolic and diastolic pressure"."""
    parts = [phrase for phrase in phrases if not phrase.startswith(("higher ", "lower "))]
    for side in ("higher ", "lower "):
        labels = [phrase.removeprefix(side) for phrase in phrases if phrase.startswith(side)]
        starts, _, ends = zip(*(label.rpartition(" ") for label in labels or [""]), strict=True)
        if all(starts) and len(set(ends)) == 1:
            labels = [*starts[:-1], labels[-1]]
        if labels:
            parts.append(side + listed(labels))
    return ", ".join(parts)


def comparative(column: Column, *, higher: bool) -> str:
    """Such as "higher glucose". It is not "high": the yardstick is the cohort, not a threshold."""
    if column.measure and column.measure.key in _EVERYDAY_WORDS:
        return _EVERYDAY_WORDS[column.measure.key][higher]
    label = column.label
    if column.measure and label[1:].islower():
        label = label.lower()
    return f"{'higher' if higher else 'lower'} {label}"
