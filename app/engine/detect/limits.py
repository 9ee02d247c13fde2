"""What the dictionary alone finds: limits, zeros, codes and formulas."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.findings import (
    CODE_PATTERN,
    CONTRADICTION_PATTERN,
    LIMITS_PATTERN,
    Cause,
    Level,
    join_findings,
    make_findings,
)
from app.engine.measures.measure import ADULT_YEARS
from app.engine.plausibility import messages
from app.engine.plausibility.codes import is_far_code
from app.engine.plausibility.slips import read_plainly
from app.engine.tables.columns import Column
from app.engine.tables.measured import ages, find_breaches, measured, measured_cells, written_cells
from app.engine.tables.table import Table
from app.engine.wording import plain_number


def apply_rules(table: Table) -> pd.DataFrame:
    """Limits, zeros and impossible codes. Each row is judged alone."""
    years = ages(table)
    return join_findings(
        findings for column in table.measurements for findings in _of_column(table, column, years)
    )


def find_contradictions(table: Table) -> pd.DataFrame:
    """Without a model nothing says which value is wrong, so the rule's subject stands for all."""
    names = {name for relation in table.relations for name in relation.names}
    columns = [column for column in table.measurements if column.name in names]
    values = np.array([measured(table, column) for column in columns])
    for line, column in zip(values, columns, strict=True):
        line[column.assess(line).impossible] = np.nan
    return join_findings(
        make_findings(
            breach.broken.sum(),
            row=np.flatnonzero(breach.broken) + 1,
            column=breach.relation.subject,
            level=Level.ERROR,
            score=1 / len(breach.columns),
            cause=Cause.CONTRADICTION,
            reason=messages.sentence(breach.describe(columns)),
            pattern=CONTRADICTION_PATTERN,
        )
        for breach in find_breaches(table.relations, columns, values)
    )


def find_far_codes(table: Table, columns: Iterable[Column]) -> pd.DataFrame:
    """Codes such as 999 in columns that no model reads. This rule needs the whole column."""
    parts = []
    for column in columns:
        positions, values = measured_cells(table, column)
        far = is_far_code(values)
        parts += _codes(column, positions, values, far, level=Level.LIKELY, score=0.95)
    return join_findings(parts)


def _found(
    column: Column,
    positions: Indexes,
    values: Floats,
    cells: Mask,
    clause: Callable[[float, float], str],
    years: Floats | None = None,
    **fields: Any,
) -> list[pd.DataFrame]:
    """`clause` is given a value and an age. Each distinct sentence is written once."""
    at = np.flatnonzero(cells)
    if not len(at):
        return []
    pairs = pd.MultiIndex.from_arrays(
        [values[at], np.zeros(len(at)) if years is None else years[at]]
    )
    kinds, distinct = pairs.factorize()
    reason = pd.Series([messages.sentence(clause(*pair)) for pair in distinct]).take(kinds)
    return [
        make_findings(len(at), row=positions[at] + 1, column=column.name, reason=reason, **fields)
    ]


def _codes(
    column: Column, positions: Indexes, values: Floats, cells: Mask, **fields: Any
) -> list[pd.DataFrame]:
    fields |= {"cause": Cause.MISSING_CODE, "pattern": CODE_PATTERN, "certain": True}
    return _found(
        column, positions, values, cells, lambda value, _: messages.is_code(value), **fields
    )


def _of_column(table: Table, column: Column, years: Floats) -> Iterator[pd.DataFrame]:
    (positions, values), measure, unit = written_cells(table, column), column.measure, column.unit
    years = years if len(positions) == len(years) else years[positions]
    found, assessed = partial(_found, column, positions, values), column.assess(values, years)
    yield from found(
        assessed.asked,
        lambda *_: messages.ZERO_ASKED,
        level=Level.LIKELY,
        score=0.9,
        cause=Cause.ZERO,
        pattern="like 0, which may be real or mean not measured",
    )
    impossible = assessed.impossible
    coded = impossible & np.isin(values, (0, *column.codes))
    if measure and unit and (rest := impossible & ~coded).any():
        coded[rest] = read_plainly(measure, unit, values[rest], years[rest]).is_code
    yield from _codes(column, positions, values, coded, level=Level.ERROR, score=1.0)
    if not (measure and unit):
        return
    masked = impossible & ~coded & np.isin(values, column.recurring)
    yield from found(
        masked,
        lambda value, _: (
            f"{plain_number(value)} cannot be true and recurs, so it is probably a code"
        ),
        level=Level.ERROR,
        score=1.0,
        cause=Cause.MISSING_CODE,
        pattern="like a code, which may have a meaning",
    )
    yield from found(
        impossible & ~coded & ~masked,
        partial(messages.outside_limits, measure, unit),
        np.minimum(years, ADULT_YEARS),  # Adults share a sentence, which is then written once.
        level=Level.ERROR,
        score=1.0,
        cause=Cause.LIMITS,
        pattern=LIMITS_PATTERN,
    )
    # With no age, the patient may be a child.
    yield from found(
        assessed.unusual & ~(np.isnan(years) & bool(measure.child_typical)),
        lambda value, _: messages.is_extreme(value, unit),
        cause=Cause.EXTREME,
        pattern="extreme, but possible",
    )
