"""Keep an estimate from contradicting its row: BMI follows from height and weight."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.engine.measures.measure import Relation, RelationKind, Unit
from app.engine.plausibility.limits import by_age
from app.engine.repair.calibration import COVERAGE
from app.engine.repair.coding import Matrix, NumberCoding
from app.engine.repair.support import round_inwards
from app.engine.tables.columns import Column
from app.engine.tables.table import Table

FEWEST_COMPLETE_ROWS = 20


@dataclass(frozen=True, eq=False)
class Draft:
    """One numeric column of the rows being estimated, in its own unit. The arrays are changed."""

    column: Column
    value: Matrix  # The recorded values and the estimates.
    low: Matrix  # NaN where the cell is not being estimated.
    high: Matrix
    coding: NumberCoding | None  # None where the column had no value to learn from.
    ages: Matrix  # In years; NaN where unknown.

    @property
    def decimals(self) -> int:
        learnt = self.coding.decimals if self.coding else None
        return self.column.decimals if learnt is None else learnt

    @property
    def open(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.low))

    @property
    def base(self) -> Matrix:
        return _unit(self.column).to_base(self.value)

    def settle(self) -> None:
        """Bring the estimates to the column's limits and precision, inside their intervals."""
        rows = self.open
        floor, ceiling = round_inwards(*_limits(self.column, self.ages[rows]), self.decimals)
        for part in (self.value, self.low, self.high):
            part[rows] = part[rows].round(self.decimals).clip(floor, ceiling)
        self.low[rows] = np.minimum(self.low, self.value)[rows]
        self.high[rows] = np.maximum(self.high, self.value)[rows]


@dataclass(frozen=True)
class Formula:
    """A relation that this table obeys: the product of `value ** power` is `constant`."""

    powers: dict[str, float]
    constant: float
    slack: float  # The logarithm of the ratio by which nine rows in ten obey it.


def learn_formulas(table: Table, sample: Mapping[str, Matrix]) -> list[Formula]:
    formulas = []
    for relation in table.relations:
        names = relation.names
        if relation.kind is not RelationKind.PRODUCT or not all(name in sample for name in names):
            continue
        powers = dict(zip(names, (1.0, *(-power for power in relation.powers)), strict=True))
        bases = {name: _unit(table.column(name)).to_base(sample[name]) for name in names}
        gaps = np.abs(_log_product(bases, powers) - np.log(relation.constant))
        gaps = gaps[np.isfinite(gaps)]
        if len(gaps) < FEWEST_COMPLETE_ROWS:
            formulas.append(Formula(powers, relation.constant, relation.tolerance))
        elif np.median(gaps) <= relation.tolerance:
            formulas.append(Formula(powers, relation.constant, np.quantile(gaps, COVERAGE)))
    return formulas


def reconcile(
    drafts: Mapping[str, Draft], formulas: Iterable[Formula], relations: Iterable[Relation]
) -> None:
    """Move estimates, and never recorded values, until each row agrees with itself."""
    for draft in drafts.values():
        draft.settle()
    for formula in formulas:
        _derive(drafts, formula)
    for relation in relations:
        if relation.kind is not RelationKind.PRODUCT and relation.subject in drafts:
            for other in filter(drafts.__contains__, relation.others):
                strict = relation.kind is RelationKind.ABOVE
                _order(drafts[relation.subject], drafts[other], strict=strict)


def _derive(drafts: Mapping[str, Draft], formula: Formula) -> None:
    """In each row, work out one estimated member from the rest: BMI, else weight, else height.

    It leaves its column's range only if no other estimate can give way instead.
    """
    open_counts = sum(drafts[name].open.astype(int) for name in formula.powers)
    pending, untried = np.asarray(open_counts > 0), np.array(open_counts)
    for name, power in sorted(formula.powers.items(), key=lambda item: abs(item[1])):
        draft, unit = drafts[name], _unit(drafts[name].column)
        rest = {other: drafts[other].base for other in formula.powers if other != name}
        logarithm = (np.log(formula.constant) - _log_product(rest, formula.powers)) / power
        rows = pending & draft.open & np.isfinite(logarithm)
        draft.value[rows] = unit.from_base(np.exp(logarithm[rows]))
        untried -= draft.open
        if coding := draft.coding:
            beyond = rows & (untried > 0)
            beyond &= (draft.value < coding.low) | (draft.value > coding.high)
            draft.value[beyond] = coding.as_recorded(draft.value[beyond])
            rows &= ~beyond
        # From measurements alone, the answer is as sure as the formula is in this table.
        sure, slack = rows & (open_counts == 1), formula.slack / abs(power)
        draft.low[sure] = unit.from_base(np.exp(logarithm[sure] - slack))
        draft.high[sure] = unit.from_base(np.exp(logarithm[sure] + slack))
        draft.settle()
        pending &= ~rows


def _order(upper: Draft, lower: Draft, *, strict: bool) -> None:
    for moved, fixed, sign in ((lower, upper, -1), (upper, lower, 1)):
        scale = 10.0**moved.decimals
        edge = np.round(sign * _unit(moved.column).from_base(fixed.base) * scale, 6)
        nearest = sign * (np.floor(edge) + 1 if strict else np.ceil(edge)) / scale
        for part in (moved.value, moved.low, moved.high):
            # Only a recorded value is certain enough to cut an interval short.
            rows = moved.open & (sign * part < sign * nearest)
            rows &= (part is moved.value) | ~fixed.open
            part[rows] = nearest[rows]
        moved.settle()


def _limits(column: Column, ages: Matrix) -> tuple[Matrix, Matrix]:
    low, high = np.full(len(ages), -np.inf), np.full(len(ages), np.inf)
    for rows, ranges in by_age(column.measure, ages) if column.measure else ():
        limits = _unit(column).express(ranges.limits)
        low[rows] = -np.inf if limits.low is None else limits.low
        high[rows] = np.inf if limits.high is None else limits.high
    return low, high


def _log_product(bases: Mapping[str, Matrix], powers: Mapping[str, float]) -> Matrix:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(sum(powers[name] * np.log(values) for name, values in bases.items()))


def _unit(column: Column) -> Unit:
    return column.unit or Unit("")
