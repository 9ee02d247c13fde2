"""A signal, with the numbers of its plot. It never changes a value."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

import msgspec
import pandas as pd

WHOLE_COHORT = ""
SIGNAL_FIELDS = ("site", "column", "signal", "p_adjusted", "reason")


class Aspect(StrEnum):
    LEVEL = "level"
    SPREAD = "spread"
    DIGITS = "digits"
    MISSING = "missing"
    REPEATS = "repeats"
    FINDINGS = "findings"
    STEP = "step"
    DRIFT = "drift"
    PERIOD = "period"  # A stretch of time that differs from both sides.


class Funnel(msgspec.Struct, frozen=True, tag=True):
    quantity: str
    sites: list[str]  # Their labels.
    patients: list[float]
    values: list[float]
    sizes: list[float]  # The numbers of patients at which the limits are given.
    limits: list[list[float]]  # A line for each of `FUNNEL_SCORES`.


FUNNEL_SCORES = (-3.09, -1.96, 0, 1.96, 3.09)  # The limits of 99.8% and 95%, and the centre.


class Digits(msgspec.Struct, frozen=True, tag=True):
    quantity: str
    shares: list[float]  # Of the digits 0 to 9, in percent.
    elsewhere: list[float]  # Empty for the whole cohort.


class RunChart(msgspec.Struct, frozen=True, tag=True):
    quantity: str
    date: str  # The label of the column that dates the rows.
    starts: list[str]  # The first day of each period.
    values: list[float | None]
    elsewhere: list[float | None]  # Empty for the whole cohort.
    fitted: list[float]


Plot = Funnel | Digits | RunChart


class Signal(msgspec.Struct, frozen=True):
    site: str  # As the file names it, or `WHOLE_COHORT`.
    label: str  # The site as people are shown it.
    column: str  # Empty for the findings of all columns together.
    aspect: Aspect
    p: float  # Adjusted for the number of tests, once the signal is reported.
    size: float  # The effect, in multiples of the least that is reported.
    reason: str
    plot: Plot


class Tested(NamedTuple):
    """What one comparison of one column gives."""

    aspect: Aspect
    tests: int
    signals: list[Signal]


_AFTER_A_CHANGE = "Ask what changed then: an analyser, a reagent, a unit, the staff or the season."
# Each aspect's heading, and what to ask.
_WORDS = {
    Aspect.LEVEL: (
        "higher or lower values",
        "Ask about the device, the method and the unit, and whether the patients differ.",
    ),
    Aspect.SPREAD: (
        "an unusual spread",
        "Ask how the values are taken and entered, and compare a few with their source.",
    ),
    Aspect.DIGITS: ("values are rounded", "Ask how the values are read off and written down."),
    Aspect.MISSING: ("values are missing", "Ask whether they are not taken, or not yet entered."),
    Aspect.REPEATS: ("values repeat", "Ask whether a default or an earlier value is filled in."),
    Aspect.FINDINGS: ("many findings", "Look for one cause, such as a unit or a form."),
    Aspect.STEP: ("a step in time", _AFTER_A_CHANGE),
    Aspect.DRIFT: ("a drift", "Ask about calibration, and whether the patients have changed."),
    Aspect.PERIOD: ("a period that is off", _AFTER_A_CHANGE),
}


class Topic(NamedTuple):
    """One habit shows in several columns, so a site's signals of one aspect are read together."""

    site: str
    aspect: Aspect
    signals: list[Signal]

    @property
    def title(self) -> str:
        return f"{self.signals[0].label}: {_WORDS[self.aspect][0]}"

    @property
    def advice(self) -> str:
        return _WORDS[self.aspect][1]


class Monitoring(msgspec.Struct, frozen=True):
    signals: tuple[Signal, ...] = ()  # The largest first.
    compared: tuple[str, ...] = ()  # Plain sentences on what was, and was not, compared.
    not_checked: tuple[str, ...] = ()  # What a bound or a sample left out.

    @property
    def topics(self) -> list[Topic]:
        topics: dict[tuple[str, Aspect], list[Signal]] = {}
        for signal in self.signals:
            topics.setdefault((signal.site, signal.aspect), []).append(signal)
        return [Topic(*key, signals) for key, signals in topics.items()]


def signals_frame(signals: Iterable[Signal]) -> pd.DataFrame:
    """As `sites.csv`."""
    lines = [(s.site, s.column, s.aspect.value, f"{s.p:.2g}", s.reason) for s in signals]
    return pd.DataFrame(lines, columns=list(SIGNAL_FIELDS))
