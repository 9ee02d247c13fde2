"""The frame of findings that every detector returns and every reviewer reads."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from app.engine.arrays import Indexes
from app.engine.tables.grid import one_chunk
from app.engine.tables.table import Table
from app.engine.wording import counted


class Level(StrEnum):
    ERROR = "error"  # Cannot be true.
    LIKELY = "likely"  # More probably a mistake than real.
    UNUSUAL = "unusual"  # Extreme but possible.


QUEUE = (Level.ERROR, Level.LIKELY)


class Cause(StrEnum):
    MISSING_CODE = "missing_code"
    DECIMAL = "decimal"
    UNIT = "unit"
    SWAPPED = "swapped"
    SHIFTED = "shifted"  # It belongs in another column of its row.
    SPECIMEN = "specimen"  # Its row seems to be of another specimen.
    DIGITS = "digits"
    SIGN = "sign"
    ZERO = "zero"  # A 0 that only a person can interpret.
    LIMITS = "limits"
    CONTRADICTION = "contradiction"
    JUMP = "jump"
    UNKNOWN = "unknown"
    EXTREME = "extreme"
    UNREADABLE = "unreadable"
    SPELLING = "spelling"
    DATE = "date"
    DUPLICATE_ROW = "duplicate_row"
    DUPLICATE_ID = "duplicate_id"
    DAMAGED_ID = "damaged_id"
    FILLED_CONSTANT = "filled_constant"
    CARRIED_FORWARD = "carried_forward"
    UNUSUAL_PATIENT = "unusual_patient"
    RULE = "rule"  # One of the cohort's own. Its pattern names the rule.
    CHOICE = "choice"
    RANGE = "range"
    DATATYPE = "datatype"
    HIDDEN = "hidden"
    REQUIRED = "required"
    CALCULATION = "calculation"
    DOUBTED = "doubted"  # Most rows break a rule or a declaration, which may itself be wrong.


# Breaches of what the study declares.
PROTOCOL = (
    *(Cause.RULE, Cause.CHOICE, Cause.RANGE, Cause.DATATYPE, Cause.HIDDEN, Cause.REQUIRED),
    *(Cause.CALCULATION, Cause.DOUBTED),
)
# A cell has any number of these, and at most one finding of another cause.
ADDITIONAL = (Cause.RULE, Cause.HIDDEN, Cause.DOUBTED)


# Each field with its type and its default. The first eight are the columns of `findings.csv`.
_FIELDS: dict[str, tuple[str, Any]] = {
    "row": ("int64", 0),  # 0 in a finding about a whole column.
    "column": ("str", ""),  # Empty in a finding about a whole row.
    "value": ("str", ""),  # As typed.
    "level": ("str", Level.UNUSUAL.value),
    "score": ("float64", 0.0),  # The cell model's is a probability. Any other only ranks.
    "cause": ("str", Cause.UNKNOWN.value),
    "suggestion": ("str", ""),  # In the column's unit, with a decimal point or as an ISO date.
    "reason": ("str", ""),
    # Completes both "1 value looks ..." and "9 values look ...", as in "ten times too large".
    # The findings that share a column, a cause and a pattern are settled together.
    # In a breach of the codebook it follows "is" or "are".
    "pattern": ("str", ""),
    "rivals": ("str", ""),  # Other values that may have been meant, best first, joined by "|".
    "partner": ("str", ""),  # The other column of a swap, which has a finding of its own.
    "expected_low": ("float64", np.nan),  # The range expected for this patient.
    "expected_high": ("float64", np.nan),
    # The detector's evidence, which only `policy` weighs.
    "certain": ("bool", False),  # Nothing rivals the suggestion, or the reading as a code.
    "habit": ("bool", False),  # The column shows this slip again and again.
    "contradicts": ("bool", False),  # It breaks a formula, or is half of a reversed pair.
    "borne_out": ("bool", False),  # Its row or the patient's other visits speak for it as typed.
    # What `policy` decides.
    "critical": ("bool", False),  # The typed value, or one that it may hide, would be urgent.
    "hold": ("str", ""),  # A `policy.Hold`: why a change needs a person. Empty where it is safe.
    "safe": ("bool", False),  # The suggestion, or for a code the blank, needs no person.
}
_TEXT = pd.StringDtype("pyarrow", np.nan)
PUBLIC_FIELDS = tuple(_FIELDS)[:8]
RIVAL_SEPARATOR = "|"
CODE_PATTERN = "like a code for missing"
LIMITS_PATTERN = "impossible"
CONTRADICTION_PATTERN = "at odds with the same patient's other values"


def make_findings(count: int, **fields: Any) -> pd.DataFrame:
    """`count` findings. Each field is one value for all, or a sequence with one for each."""
    if unknown := fields.keys() - _FIELDS.keys():
        raise TypeError(f"Findings have no field {sorted(unknown)}")
    columns = {
        name: _field(fields.get(name, default), dtype, count)
        for name, (dtype, default) in _FIELDS.items()
    }
    return pd.DataFrame(columns, pd.RangeIndex(count), copy=False)


def _field(given: Any, dtype: str, count: int) -> ArrayLike:
    """Arrays, since a wide table makes thousands of frames and a Series is slow to make."""
    if dtype != "str":
        return np.full(count, given, dtype)
    if isinstance(given, str):
        given = pa.repeat(pa.scalar(str(given), pa.large_string()), count)
        return pd.arrays.ArrowStringArray(given, dtype=_TEXT)
    return pd.array(given, dtype=_TEXT)


def with_values(table: Table, findings: pd.DataFrame) -> pd.DataFrame:
    """The findings, of which each about a cell has that cell as typed."""
    positions = findings["row"].to_numpy() - 1
    texts, places = [pa.array(findings["value"], pa.large_string())], np.arange(len(findings))
    count = len(findings)
    for name, lines in findings.groupby("column", sort=False).indices.items():
        if name and len(lines := lines[positions[lines] >= 0]):
            texts.append(table.typed.at(str(name), positions[lines]))
            places[lines] = count + np.arange(len(lines))
            count += len(lines)
    whole = pa.concat_arrays([one_chunk(each).cast(pa.large_string()) for each in texts])
    return findings.assign(value=pd.arrays.ArrowStringArray(whole.take(places), dtype=_TEXT))


def gravity(findings: pd.DataFrame) -> Indexes:
    """0 for what is only unusual, up to 2 for an error."""
    levels = findings["level"]
    return (levels == Level.ERROR).to_numpy(int) + levels.isin(QUEUE).to_numpy(int)


def card_columns(findings: pd.DataFrame) -> pd.Series:
    """A rule's findings are settled together, whichever columns they name."""
    return findings["column"].mask(findings["cause"] == Cause.RULE, "")


def describe_count(count: int, noun: str, cause: str, pattern: str) -> str:
    """The findings of one card, as a sentence with no full stop."""
    if cause == Cause.RULE:
        return f"{counted(count, 'row')} {'breaks' if count == 1 else 'break'} the rule “{pattern}”"
    verbs = ("is", "are") if cause in PROTOCOL else ("looks", "look")
    return f"{counted(count, noun)} {verbs[count != 1]} {pattern}"


def join_findings(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([make_findings(0), *parts], ignore_index=True)
