"""Turning what a check concluded about cells into findings."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from app.engine.detect.findings import Cause, Level, make_findings
from app.engine.tables.columns import Column, ColumnRole, Kind
from app.engine.tables.origins import line_noun, lines_at
from app.engine.tables.table import Table

CERTAIN = 0.99  # The score of what cannot be true.
LIKELY = 0.5
WORTH_LISTING = 0.2

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Fault:
    """What is wrong with a cell, or with every cell that holds one value."""

    score: float
    cause: Cause
    reason: str
    pattern: str
    suggestion: str = ""
    rivals: str = ""
    certain: bool = False
    critical: bool = False  # For a bound or words, where the policy has no number to judge.


def checked_columns(table: Table, *kinds: Kind) -> list[Column]:
    """The columns of these kinds whose values may appear in a finding."""
    unchecked = (ColumnRole.IDENTIFIER, ColumnRole.NOTE, ColumnRole.PERSONAL, ColumnRole.IGNORED)
    return [c for c in table.columns if c.kind in kinds and c.role not in unchecked]


def flag(
    table: Table, name: str, positions: Positions, score: ArrayLike, **more: Any
) -> pd.DataFrame:
    """Findings about these cells of a column, or with an empty name about these whole rows."""
    scores = np.broadcast_to(score, len(positions))
    levels = pa.array([Level.UNUSUAL.value, Level.LIKELY.value, Level.ERROR.value])
    level = levels.take((scores >= LIKELY).astype(np.int8) + (scores >= CERTAIN))
    value = table.typed.at(name, positions).to_pandas() if name else ""
    return make_findings(
        len(positions),
        row=positions + 1,
        column=name,
        value=value,
        level=level.to_pandas(),
        score=scores,
        **more,
    )


def flag_values(
    table: Table, name: str, keys: NDArray[Any], verdicts: Mapping[Any, Fault]
) -> Iterator[pd.DataFrame]:
    """Findings about each cell whose entry in `keys` has a verdict."""
    if not verdicts:
        return
    which = pd.Index(list(verdicts)).get_indexer(keys)
    positions = np.flatnonzero(which >= 0)
    which = which[positions]
    columns = {
        field.name: _spread([getattr(verdict, field.name) for verdict in verdicts.values()], which)
        for field in fields(Fault)
    }
    yield flag(table, name, positions, **columns)


def _spread(values: list[Any], which: Positions) -> Any:
    """Most fields are the same in every verdict, and one value is cheaper than an array."""
    if len(set(values)) == 1:
        return values[0]
    return pa.array(values).take(which).to_pandas()


def citing_rows(table: Table, sentence: str, positions: Positions) -> pd.Series:
    """For each position, the sentence with its line in place of `{}`. No Python loop builds it."""
    before, after = sentence.split("{}", 1)
    before += f"{line_noun(table) if before else line_noun(table).capitalize()} "
    rows = pc.cast(pa.array(lines_at(table, positions)), pa.string())
    return pc.binary_join_element_wise(before, rows, after, "").to_pandas()
