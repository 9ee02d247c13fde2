"""What a column holds and what it is for."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, StrEnum

import numpy as np

from app.engine.arrays import Floats
from app.engine.measures.measure import Measure, Range, Unit, Zero
from app.engine.measures.words import fold
from app.engine.plausibility.limits import UNKNOWN_AGE, Assessment, assess
from app.engine.tables.declarations import UNDECLARED, Declaration
from app.engine.tables.numbers import read_number
from app.engine.wording import abridged, plain_number

_UNKNOWN = Measure("", "", (Unit(""),))
_LONGEST_LABEL = 60


class Kind(StrEnum):
    """How a column's values are stored."""

    NUMBER = "number"  # float64, NaN where missing
    CATEGORY = "category"  # dictionary-encoded labels, one spelling for each
    DATE = "date"  # timestamp[us]
    TEXT = "text"  # string


class ColumnRole(StrEnum):
    """What a column is for."""

    IDENTIFIER = "identifier"
    VISIT = "visit"  # Orders or names one patient's rows: a visit number, an event, a date.
    OUTCOME = "outcome"
    MEASUREMENT = "measurement"  # Always of the kind NUMBER.
    CATEGORY = "category"  # Labels, or numbers that are codes.
    SITE = "site"  # The category that says who made a row: a hospital, ward, observer or device.
    DATE = "date"
    NOTE = "note"  # Free text: shown, never analysed.
    PERSONAL = "personal"  # Identifies people: kept out of analysis and reports.
    IGNORED = "ignored"


ONE_COLUMN_ONLY = (ColumnRole.IDENTIFIER, ColumnRole.VISIT, ColumnRole.OUTCOME, ColumnRole.SITE)
CATEGORIES = (ColumnRole.CATEGORY, ColumnRole.SITE)


class Mark(IntEnum):
    """What a cell is, beyond its value."""

    VALUE = 0
    BLANK = 1
    MISSING_CODE = 2  # A word for missing, such as `UNK`. A number such as 999 is a VALUE.
    UNREADABLE = 3
    BELOW = 4  # Censored, as in `<0.3`. The value is the bound.
    ABOVE = 5
    ESTIMATED = 6
    PARTIAL = 7  # A date that names no single day, as in `2016-04`. It has no value.


class Source(StrEnum):
    """Where a fact about a column comes from, the weightiest first."""

    CONFIRMED = "confirmed"  # A person's answer about this file.
    DECLARED = "declared"  # A codebook, or the file's own metadata.
    BORNE_OUT = "borne_out"  # A guess that the file's values bear out.
    GUESSED = "guessed"  # Any other guess. No change may rest on it.

    @property
    def is_firm(self) -> bool:
        return self is not Source.GUESSED


@dataclass(frozen=True, kw_only=True)
class Sources:
    role: Source = Source.GUESSED
    measure: Source = Source.GUESSED
    unit: Source = Source.GUESSED
    zero: Source = Source.GUESSED
    codes: Source = Source.GUESSED
    day_first: Source = Source.GUESSED


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str  # The key: the header as typed, `bp[systolic]` when split, `hr[2]` when repeated.
    kind: Kind
    role: ColumnRole
    measure: Measure | None = None
    shares_measure: bool = False  # Another column holds the same measure.
    unit: Unit | None = None  # One of the measure's units, or a bare one that the file states.
    zero: Zero = Zero.REAL
    codes: tuple[float, ...] = ()  # Numbers that are known to stand for a missing value.
    # Numbers that recur apart from the rest. They may be codes, so no slip is read into them.
    recurring: tuple[float, ...] = ()
    sources: Sources = Sources()
    decimals: int = 0  # How many the column's numbers usually have.
    decimal_mark: str = "."
    flagged: bool = False  # An H or L after a number is a laboratory's flag, and no unit.
    day_first: bool | None = None
    date_format: str = "%Y-%m-%d"  # How the column usually writes a day.
    latest_year: int = 2068  # A two-digit year is the latest year that is not after this one.
    estimate_flag: str | None = None  # The column in which a completed export marked estimates.
    labels: tuple[str, ...] = ()  # A category's chosen spellings, commonest first.
    declared: Declaration = UNDECLARED
    holds_labels: bool = False  # The cells are the labels of the declared choices, not the codes.
    redcap_codes: bool = False  # REDCap's missing-data codes stand for a missing value.

    @property
    def label(self) -> str:
        """The column as a clinician would call it."""
        if self.measure:
            name = self.measure.name
            return f"{name} ({self.name})" if self.shares_measure else name
        label = self.declared.label.removesuffix(f"({self.symbol})").rstrip(" :")
        is_headed_by_label = (self.declared.name or self.name).casefold() != self.name.casefold()
        if not label or is_headed_by_label:
            return self.name
        if fold(label) == fold(self.name.removeprefix("redcap_")):
            return label
        if len(label) > _LONGEST_LABEL:  # The end stays, since it tells a field's boxes apart.
            start, end = label[: _LONGEST_LABEL // 2], label[-_LONGEST_LABEL // 2 :]
            label = f"{start.rsplit(' ', 1)[0]} … {end.split(' ', 1)[-1]}"
        return f"{label} ({self.name})"

    @property
    def title(self) -> str:
        """For a sentence that otherwise quotes the header: its label, where one is declared."""
        return self.label if self.declared.label else self.name

    @property
    def headings(self) -> tuple[str, ...]:
        """All the words that say what it holds. `q7` says nothing, and its label does."""
        return (self.name, self.declared.label) if self.declared.label else (self.name,)

    @property
    def choices(self) -> dict[str, str]:
        """Each declared choice as the column's values spell it, with its label."""
        choices = self.declared.choices
        if self.holds_labels:
            return {label: label for _, label in choices}
        if self.kind is not Kind.NUMBER:
            return dict(choices)
        numbers = ((read_number(code), label) for code, label in choices)
        return {plain_number(number.value(".")): label for number, label in numbers if number}

    @property
    def symbol(self) -> str:
        return self.unit.symbol if self.unit else ""

    @property
    def limits(self) -> Range:
        """The hard limits at any age, in the column's own unit."""
        return self.unit.express(self.measure.limits) if self.measure and self.unit else Range()

    @property
    def usual(self) -> Range:
        """The range beyond which an adult's value is extreme, in the column's own unit."""
        return self.unit.express(self.measure.usual) if self.measure and self.unit else Range()

    @property
    def is_established(self) -> bool:
        """Whether the measure and its unit are known well enough for a change to rest on them."""
        return bool(self.measure) and self.sources.measure.is_firm and self.sources.unit.is_firm

    @property
    def is_shown(self) -> bool:
        """No page shows the values of the others, and no finding may quote them."""
        return self.role not in (ColumnRole.PERSONAL, ColumnRole.IGNORED)

    @property
    def is_age(self) -> bool:
        return bool(self.measure and self.measure.key == "age")

    def to_base(self, values: Floats) -> Floats:
        return self.unit.to_base(values) if self.unit else values

    def assess(self, values: Floats, ages: float | Floats = UNKNOWN_AGE) -> Assessment:
        """What the dictionary and the column's own codes say of values in its unit."""
        measure = self.measure or _UNKNOWN
        found = assess(measure, self.unit or measure.units[0], values, ages, self.zero)
        if self.codes:
            coded = np.isin(values, self.codes)
            found.impossible[coded], found.unusual[coded], found.side[coded] = True, False, 0
        return found


def name_columns(columns: Iterable[Column]) -> str:
    """For a sentence. A long list ends in a count."""
    return abridged([column.title for column in columns], "other column")
