"""What the dictionary knows about one clinical measure."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from app.engine.measures.words import fold

Numbers = TypeVar("Numbers", float, NDArray[np.float64])
ADULT_YEARS = 18


class Zero(StrEnum):
    """What a 0 means in a column."""

    REAL = "real"
    MISSING = "missing"
    ASK = "ask"  # A pulse of 0 may be an arrest, so only a person can say.


@dataclass(frozen=True)
class Range:
    """A closed interval. A side that is None is open."""

    low: float | None = None
    high: float | None = None

    def excludes(self, values: float | NDArray[np.float64]) -> Any:
        """Whether each value lies outside. A missing value never does."""
        low = -np.inf if self.low is None else self.low
        high = np.inf if self.high is None else self.high
        return (values < low) | (values > high)


@dataclass(frozen=True)
class Critical(Range):
    """The range outside which a real value needs urgent attention."""

    inclusive: bool = False  # The ends are critical too, as in "a pulse of 40 or less".


Span = TypeVar("Span", bound=Range)


@dataclass(frozen=True)
class AgeBand:
    """A child's ranges, up to the age `under` in years. One that is None is the measure's own."""

    under: float
    limits: Range | None = None
    usual: Range | None = None
    critical: Critical | None = None


@dataclass(frozen=True)
class Unit:
    """A unit of a measure: `factor * value + offset` is the value in the measure's base unit."""

    symbol: str
    factor: float = 1.0
    offset: float = 0.0
    spellings: tuple[str, ...] = ()
    stated_only: bool = False  # Too easily confused to be inferred from values alone.
    rare: bool = False  # Never inferred under a loose header: `sys` near 12 is no pressure.
    compound: bool = False  # Its decimals may be a smaller unit: 5.11 for 5 ft 11 in.
    system: str = ""  # Such as `imperial` or `molar`. A file tends to keep to one of each kind.

    def to_base(self, values: Numbers) -> Numbers:
        return values * self.factor + self.offset

    def from_base(self, values: Numbers) -> Numbers:
        return (values - self.offset) / self.factor

    def express(self, base: Span) -> Span:
        """A range of the base unit, in this one."""
        low, high = (None if end is None else self.from_base(end) for end in (base.low, base.high))
        return replace(base, low=low, high=high)


@dataclass(frozen=True)
class Threshold:
    """A value at which clinical meaning changes, such as 140 mmHg for hypertension."""

    name: str
    value: float
    above: bool = True  # Met at `value` or more; otherwise met below `value`.


@dataclass(frozen=True)
class Measure:
    """A measure. Every number is in the base unit, which is the first of `units`.

    `usual`, `typical`, `critical` and `thresholds` describe adults.
    """

    key: str
    name: str
    units: tuple[Unit, ...]
    headers: tuple[str, ...] = ()
    loose_headers: tuple[str, ...] = ()  # These often mean something else: `hr` may be hours.
    limits: Range = Range()  # Beyond these a value cannot be true, at any age.
    adult_limits: Range | None = None  # Narrower limits, where the age shows an adult.
    usual: Range = Range()  # Beyond these a value is extreme but possible.
    typical: Range = Range()  # Where the middle of a real cohort lies; it settles the unit.
    child_typical: Range | None = None  # The same for children, where it differs.
    critical: Critical = Critical()
    children: tuple[AgeBand, ...] = ()  # From the youngest up.
    thresholds: tuple[Threshold, ...] = ()
    zero: Zero = Zero.REAL
    also_dose: bool = (
        False  # Its name is also that of a drug, a feed or a transfusion, whose 0 is real.
    )
    whole: bool = False  # A count or a score: fractions cannot be true.
    loinc: tuple[str, ...] = ()
    source: str = ""

    def find_unit(self, text: str) -> Unit | None:
        """The unit that `text` spells, as in `mg/dl`, `MG_DL` or `mg per dL`."""
        wanted = fold(text)
        for unit in self.units:
            if any(fold(spelling) == wanted for spelling in (unit.symbol, *unit.spellings)):
                return unit
        return None


class RelationKind(StrEnum):
    ABOVE = "above"  # subject > each of the others
    AT_LEAST = "at_least"  # subject >= each of the others
    PRODUCT = "product"  # subject = constant * product of other ** power, within the tolerance


@dataclass(frozen=True)
class Relation:
    """A cross-field rule, in base units.

    It names measures by key in the dictionary, and columns by name in a table.
    """

    kind: RelationKind
    subject: str
    others: tuple[str, ...]
    powers: tuple[float, ...] = ()
    constant: float = 1.0
    tolerance: float = 0.0  # A share of the subject's value.

    @property
    def names(self) -> tuple[str, ...]:
        return (self.subject, *self.others)
