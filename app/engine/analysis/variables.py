"""A column as a statistician uses it: numbers, or a factor whose first level is the reference."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.arrays import Floats, Mask
from app.engine.caching import cached_on_argument
from app.engine.repair.eligibility import holds_codes
from app.engine.repair.multiple import MOST_LEVELS, Imputations
from app.engine.tables.columns import CATEGORIES, Column, ColumnRole, Kind
from app.engine.tables.showing import shown_value
from app.engine.tables.sparse import held_cells
from app.engine.tables.table import Table
from app.engine.wording import plain_number

_FIRST_ROWS = 2_000
_FEW_VALUES, _ROWS_A_VALUE = 5, 4  # So few numbers are stages or classes.
_CONTROL = re.compile(
    r"^(none|never|no|false|tau|soc)\b"
    r"|\b(placebo|control|sham|usual|standard|wait(ing)?[ -]?list)\b",
    re.I,
)


@dataclass(frozen=True, eq=False)
class Variable:
    column: Column
    label: str
    values: Floats  # NaN where missing. In a factor, a place among the levels.
    levels: tuple[str, ...] | None = None  # As `canonical_cells` writes them.
    draws: Floats | None = None  # A line for each imputation, and a place for each of `is_imputed`.
    is_imputed: Mask | None = None

    @classmethod
    def of(cls, table: Table, name: str, *, is_factor: bool) -> "Variable":
        column = table.column(name)
        unit = f", {column.symbol}" if column.symbol and not is_factor else ""
        label = column.label + unit
        if not is_factor:
            numbers = table.numbers(name)
            return cls(column, label, np.where(np.isfinite(numbers), numbers, np.nan))
        levels = levels_of(table, column)
        return cls(column, label, _codes(table.values[name].to_pandas().to_numpy(), levels), levels)

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def level_labels(self) -> list[str]:
        labels = [shown_value(self.column, level) for level in self.levels or ()]
        return labels if len(set(labels)) == len(labels) else list(self.levels or ())

    def with_draws(self, found: Imputations) -> "Variable":
        if self.name not in found.draws:
            return self
        rows, values = found.draws[self.name]
        is_imputed = np.zeros(len(self.values), bool)
        is_imputed[rows] = True
        draws = values.astype(float) if self.levels is None else _codes(values, self.levels)
        return replace(self, draws=draws, is_imputed=is_imputed)

    def completed(self, number: int) -> Floats:
        """With the values of one imputation, from 0."""
        if self.draws is None:
            return self.values
        values = self.values.copy()
        values[self.is_imputed] = self.draws[number]
        return values

    def as_event(self, level: str) -> "Variable":
        """1 for this level of a factor, and 0 for the others."""
        levels = self.levels or ()
        place = levels.index(level) if level in levels else -1

        def recode(codes: Floats) -> Floats:
            return np.where(np.isnan(codes), np.nan, codes == place)

        return replace(
            self,
            label=f"{self.label}: {shown_value(self.column, level)}",
            values=recode(self.values),
            levels=("", level),
            draws=None if self.draws is None else recode(self.draws),
        )


@cached_on_argument
def analysable(table: Table) -> dict[str, tuple[str, ...] | None]:
    """Each column that an analysis can use, with its levels if it is a factor."""
    found: dict[str, tuple[str, ...] | None] = {}
    for column in table.with_role(ColumnRole.MEASUREMENT, ColumnRole.OUTCOME, *CATEGORIES):
        if column.kind not in (Kind.NUMBER, Kind.CATEGORY):
            continue
        recorded = _recorded(table, column)
        # The first rows mostly show that there are too many values to be a factor's.
        if (count := len(recorded[:_FIRST_ROWS].unique())) <= MOST_LEVELS:
            count = len(recorded.unique())
        is_few = count <= min(_FEW_VALUES, len(recorded) / _ROWS_A_VALUE) and not column.measure
        is_factor = column.kind is Kind.CATEGORY or is_few or holds_codes(table, column)
        if count > 1 and not (is_factor and count > MOST_LEVELS):
            found[column.name] = levels_of(table, column) if is_factor or count == 2 else None
    return found


def _recorded(table: Table, column: Column) -> pa.Array:
    values = held_cells(table.values.held(column.name))
    if column.kind is Kind.NUMBER:
        values = pc.add(values, 0.0)  # Arrow tells -0 from 0.
    return values.filter(pc.invert(values.is_null(nan_is_null=True)))


def is_score(table: Table, name: str) -> bool:
    """Whether a factor is of numbers, which a linear model can take as they are."""
    return table.column(name).kind is Kind.NUMBER and len(analysable(table)[name] or ()) > 2


def levels_of(table: Table, column: Column) -> tuple[str, ...]:
    """Those that occur: a control first, and then as declared, or by size or alphabet."""
    distinct = _recorded(table, column).unique().to_pylist()
    texts = map(
        _text, sorted(distinct, key=lambda it: it.casefold() if isinstance(it, str) else it)
    )
    declared = {code: place for place, code in enumerate(column.choices)}

    def rank(level: str) -> tuple[bool, int]:
        return not _CONTROL.search(shown_value(column, level)), declared.get(level, len(declared))

    return tuple(sorted(dict.fromkeys(texts), key=rank))


def _text(value: str | float) -> str:
    return value if isinstance(value, str) else plain_number(value)


def _codes(values: NDArray[Any], levels: tuple[str, ...]) -> Floats:
    codes, distinct = pd.factorize(values.ravel())
    places = pd.Index(levels, dtype=object).get_indexer([_text(it) for it in distinct.tolist()])
    found = np.append(places, -1)[codes].reshape(values.shape)
    return np.where(found < 0, np.nan, found)
