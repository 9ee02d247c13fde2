"""Cells that give no exact number but still say something: `>7.0`, `HI`, `unable`."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from app.engine.detect.findings import Cause
from app.engine.detect.records.flags import Fault, flag_values
from app.engine.measures.measure import Critical
from app.engine.plausibility.limits import HIGH, LOW, critical_side
from app.engine.tables.columns import Column, Mark
from app.engine.tables.table import Table

_HIGH = r"[>≥]|\b(?:hi|hhh?|high|above|over|uloq)\b"
_LOW = r"[<≤]|\b(?:lo|lll?|low|below|under|lod|l?loq|bdl|absent)\b|detect|palpable"
_EITHER_END = r"recordable|measurable|\bout of range|\boff (?:the )?scale|critical|panic"
_A_RESULT = (
    r"range|\b(?:trace|neg|pos|negative|positive|normal|unable|not able|cannot|can't|could not)\b"
    r"|incapable|wheelchair|bed-?(?:bound|ridden)|immobile|too (?:weak|ill|unwell)"
)
# Words that an estimate or a blank would erase. Both Python and Arrow read this pattern.
OFF_THE_SCALE = f"(?i){_HIGH}|{_LOW}|{_EITHER_END}|{_A_RESULT}"

_PROBABLY_REAL = 0.1
_JUST_PAST = 0.005  # A bound in another unit is rounded: <3.0 mmol/L stands for <54 mg/dL.
_INFORMATION = Fault(
    _PROBABLY_REAL,
    Cause.UNREADABLE,
    "These words are a result in themselves, so they are kept as typed.",
    "like a result in words",
)
_CRITICAL_WORDS = Fault(
    _PROBABLY_REAL,
    Cause.UNREADABLE,
    "These words say that the result was off the scale, which may be critical.",
    "off the scale",
    critical=True,
)
_CRITICAL_BOUND = Fault(
    _PROBABLY_REAL,
    Cause.EXTREME,
    "The result is beyond what the test can measure, and in the critical range.",
    "off the scale",
    critical=True,
)


def find_critical_bounds(table: Table) -> Iterator[pd.DataFrame]:
    for column in table.measurements:
        if not column.measure:
            continue
        urgent = np.zeros(table.row_count, dtype=np.bool_)
        for mark, side in ((Mark.BELOW, LOW), (Mark.ABOVE, HIGH)):
            if len(at := table.marked(column.name, mark)):
                bounds = table.numbers_at(column.name, at)
                beyond = column.to_base(bounds * (1 + side * np.sign(bounds) * _JUST_PAST))
                urgent[at] = critical_side(column.measure.critical, beyond) == side
        if urgent.any():
            yield from flag_values(table, column.name, urgent, {True: _CRITICAL_BOUND})


def words_verdict(text: str, column: Column) -> Fault | None:
    """None where the words say nothing of the result. An undetectable troponin is not critical."""
    if not re.search(OFF_THE_SCALE, text):
        return None
    high, low, either = (bool(re.search(end, text, re.I)) for end in (_HIGH, _LOW, _EITHER_END))
    either &= not (high or low)
    critical = column.measure.critical if column.measure else Critical()
    urgent = ((high or either) and critical.high is not None) or (
        (low or either) and critical.low is not None
    )
    return _CRITICAL_WORDS if urgent else _INFORMATION
