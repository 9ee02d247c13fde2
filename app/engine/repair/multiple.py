"""Multiple imputation of a table, for analysis only. It is never a patient's value."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.codebook.display import Display
from app.engine.codebook.evaluation import Evaluator
from app.engine.detect.records.timeline import Timeline, has_visits
from app.engine.errors import InputError
from app.engine.plausibility.limits import MAX_DECIMALS
from app.engine.progress import Progress, counting, silent
from app.engine.repair.blanks import blank_cells, why_mostly_empty
from app.engine.repair.chained import Chain, Variable
from app.engine.repair.coding import NumberCoding
from app.engine.repair.conditionals import ROWS_A_TERM
from app.engine.repair.consistency import Draft, learn_formulas, reconcile
from app.engine.repair.eligibility import (
    FEWEST_VALUES,
    arm_column,
    holds_codes,
    is_outcome,
    why_not_estimable,
)
from app.engine.repair.positions import cell_positions
from app.engine.repair.structural import StructuralBlanks, UnaskedCells, without_drop_out
from app.engine.repair.trusted import trusted_values
from app.engine.tables.canonical import canonical_texts
from app.engine.tables.columns import CATEGORIES, Column, ColumnRole, Kind
from app.engine.tables.measured import ages
from app.engine.tables.numbers import read_number
from app.engine.tables.table import Table
from app.engine.wording import abridged

MOST_IMPUTATIONS, MOST_CELLS = 200, 50_000_000  # The second is of the table, and of all draws.
_MOST_OCCASIONS, MOST_LEVELS = 24, 40
_LUMP, _FEW_VALUES = 0.2, 10  # One value's share of a column, and a number of distinct values.
_PILED = 0.01  # The share of values that marks the end of a scale.
_TAIL = 0.05  # A draw may pass an open end by the length of this tail.
_FULL_SCALE, _STRAY = 100, 0.01
_NAME_IT = "An outcome is imputed only when it is named."


class Draws(NamedTuple):
    rows: Indexes  # Positions, ascending.
    values: NDArray[Any]  # A line for each imputation: numbers, or the objects of labels.


@dataclass(frozen=True, eq=False)
class Imputations:
    m: int
    seed: int
    draws: dict[str, Draws]
    left: dict[str, str]  # For each column that keeps blanks, one sentence on why.
    predictors: list[str]  # Every column that the models could draw on.
    arm: str | None
    follows_visits: bool
    sweeps: int
    methods: dict[str, list[str]] = field(default_factory=dict)  # In words, with their columns.
    caps: tuple[str, ...] = ()  # A sentence on each thing that the models had to leave out.

    def texts(self, name: str, number: int) -> pa.Array:
        """One column's canonical values in one imputation, from 0."""
        return canonical_texts(self.draws[name].values[number], MAX_DECIMALS)

    def changes(self, number: int) -> pd.DataFrame:
        """Those of one imputation, from 0, as `apply_changes` takes them."""
        parts = [pd.DataFrame({"row": np.empty(0, np.int64), "column": "", "value": ""})]
        for name, (rows, _) in self.draws.items():
            value = self.texts(name, number).to_pandas()
            parts.append(pd.DataFrame({"row": rows + 1, "column": name, "value": value}))
        return pd.concat(parts, ignore_index=True).assign(estimated=True)


def impute_table(
    table: Table,
    m: int = 20,
    *,
    seed: int = 0,
    named: Collection[str] = (),
    arm: str | None = None,
    needed: Collection[str] = (),
    only: Collection[str] | None = None,
    hidden: pd.DataFrame | None = None,
    progress: Progress = silent,
) -> Imputations:
    """Draw `m` values for each blank that stands for a value.

    `named` columns are filled though they are outcomes or mostly empty. `needed` ones, such as
    those of the analysis, are in every model. With `only`, no others are filled or drawn on. `arm`
    overrules the guess, and "" says that there is none.
    `hidden` cells (row, column) may be wrong: nothing is learnt from them, and they stay.
    """
    if not 2 <= m <= MOST_IMPUTATIONS:
        raise InputError(f"The number of imputations must be from 2 to {MOST_IMPUTATIONS}.")
    table.refuse_imputations()
    arms = arm_column(table) if arm is None else table.column(arm) if arm else None
    arm = arms.name if arms else None
    plan = _Plan(table, arms, named, needed, only, hidden)
    if not plan.filled:
        return Imputations(m, seed, {}, plan.left, [], arm, False, 0)
    if m * sum(map(np.count_nonzero, plan.filled.values())) > MOST_CELLS:
        raise InputError(
            f"That would be over {MOST_CELLS:,} imputed values: ask for fewer imputations."
        )
    first, *streams = np.random.default_rng(seed).spawn(m + 1)
    # Sums in another order would give other bytes, and these matrices are too small to gain.
    with threadpool_limits(1):
        chain = Chain(list(plan.variables.values()), plan.strata, plan.line.patients)
        chain.run(first, choosing=True)
        runs = [chain.run(rng) for rng in counting(streams, progress, "Imputing")]
    draws = dict(plan.decode(runs))
    _reconcile(table, draws, plan.codings, plan.trusted)
    predictors = [name for name in plan.variables if name in table]
    caps = tuple(plan.caps(chain.cramped))
    methods: dict[str, list[str]] = {}
    for name in draws:
        methods.setdefault(plan.variables[name].method, []).append(name)
    return Imputations(
        m, seed, draws, plan.left, predictors, arm, plan.has_visits, chain.sweeps, methods, caps
    )


def why_never_imputed(table: Table, column: Column, arm: Column | None) -> str:
    """One sentence on why it is not imputed even when it is named; empty when it is."""
    if column is arm:
        return "The arm is never imputed."
    can_be = is_outcome(column) and column.kind in (Kind.NUMBER, Kind.CATEGORY)
    return "" if can_be else why_not_estimable(table, column.name)


class _Plan:
    """The table as the chain's variables, whose rows follow each patient in time."""

    def __init__(
        self,
        table: Table,
        arm: Column | None,
        named: Collection[str],
        needed: Collection[str],
        only: Collection[str] | None,
        hidden: pd.DataFrame | None,
    ) -> None:
        self.table, self.has_visits = table, has_visits(table)
        self.line = (
            Timeline.of(table) if self.has_visits else Timeline.without_visits(table.row_count)
        )
        self.variables: dict[str, Variable] = {}
        self.filled: dict[str, Mask] = {}  # In the table's order, as are the trusted values.
        self.trusted: dict[str, NDArray[Any]] = {}
        self.codings: dict[str, NumberCoding] = {}
        self.left: dict[str, str] = {}
        self._labels: dict[str, NDArray[Any]] = {}
        self._crowded: list[str] = []  # Columns with more labels than are told apart.
        self._arm, self._named, self._unasked = arm, named, UnaskedCells(table)
        self._structure = StructuralBlanks(table, self._unasked, fills_empty_rows=self.has_visits)
        for name in named:
            if reason := why_never_imputed(table, table.column(name), arm):
                raise InputError(f"{name!r} cannot be imputed. {reason}")
        roles = ColumnRole.MEASUREMENT, *CATEGORIES, ColumnRole.OUTCOME
        columns = [c for c in table.with_role(*roles) if c.kind in (Kind.NUMBER, Kind.CATEGORY)]
        if arm and arm not in columns:
            raise InputError(f"{arm.name!r} cannot be the arm: it is no category.")
        columns = [c for c in columns if only is None or c.name in only or c is arm]
        if table.row_count * len(columns) > MOST_CELLS:
            raise InputError(
                f"Multiple imputation takes at most {MOST_CELLS:,} cells: leave out some columns."
            )
        unknown, rows = cell_positions(table, hidden), np.arange(table.row_count)
        for column in columns:
            self.trusted[column.name] = trusted_values(table, column, rows, unknown)
            self._add(column, column is arm or column.name in needed or is_outcome(column))
        self.strata = self._divide()

    def _add(self, column: Column, is_needed: bool) -> None:
        table, name, values = self.table, column.name, self.trusted[column.name]
        blank, is_known = blank_cells(table, name), pd.notna(values)
        gaps = without_drop_out(table, self._structure.learn(name)) if blank.any() else ()
        structural, why = self._structure.find(name, blank, gaps)
        is_sparse = (
            why_mostly_empty(table, name, blank & ~structural, self._unasked) if blank.any() else ""
        )
        waits = "" if name in self._named else _NAME_IT if is_outcome(column) else is_sparse
        if is_known.sum() < FEWEST_VALUES:
            waits = f"Fewer than {FEWEST_VALUES} values are recorded, too few to learn from."
        if (blank & ~structural).any():
            if refusal := why_never_imputed(table, column, self._arm) or waits:
                why = refusal
            else:
                self.filled[name] = blank & ~structural
        self.left |= {name: why} if why else {}
        if is_known.sum() < FEWEST_VALUES or (
            is_sparse and not is_needed and name not in self.filled
        ):
            return
        # A blank that stays is still drawn within the chain, since the other columns need it.
        is_drawn = ~is_known & ~structural & (column is not self._arm)
        variable = self._encode(column, values, is_known, is_needed)
        if variable is None:
            return
        order, patients = self.line.order, self.line.patients
        own, is_drawn = variable["values"][order], is_drawn[order]
        if self.has_visits:
            by_patient = pd.Series(own).groupby(patients)
            lowest, counts = (
                by_patient.transform("min").to_numpy(),
                by_patient.transform("count").to_numpy(),
            )
            strays = 0 if is_outcome(column) else _STRAY * (counts > 1).sum()
            variable["varies"] = bool((own > lowest).sum() > strays)
            if not variable["varies"]:  # A constant that one visit records holds at all of them.
                own, is_drawn = np.where(np.isnan(own), lowest, own), is_drawn & (counts == 0)
        self.variables[name] = Variable(**variable | {"values": own, "is_drawn": is_drawn})

    def _encode(
        self, column: Column, values: NDArray[Any], is_known: Mask, is_needed: bool
    ) -> dict[str, Any] | None:
        counts = pd.Series(values[is_known]).value_counts()
        is_coded = column.kind is Kind.CATEGORY or holds_codes(self.table, column)
        if is_coded or len(counts) <= 2:
            labels = counts.index[:MOST_LEVELS]
            self._crowded += [column.name] * (len(counts) > MOST_LEVELS)
            # Rare labels are a category of their own, from which nothing is drawn.
            codes = np.where(is_known, labels.get_indexer(values), np.nan)
            self._labels[column.name] = labels.to_numpy()
            codes[codes < 0] = np.nan
            return {"values": codes, "labels": len(labels), "is_needed": is_needed}
        recorded = values[is_known]
        coding = self.codings[column.name] = _open_ended(column, recorded)
        is_lumpy = (
            len(counts) <= _FEW_VALUES
            or counts.iloc[0] >= _LUMP * len(recorded)
            or bool(coding.gaps)
        )
        return {
            "values": values,
            "bounds": (coding.low, coding.high),
            "is_lumpy": is_lumpy,
            "is_needed": is_needed,
        }

    def _divide(self) -> list[Indexes]:
        """By arm and visit; where a stratum is small, by arm; and then not at all."""
        count, line = self.table.row_count, self.line
        whole = arms = occasions = np.zeros(count, np.intp)
        if self._arm and self._arm.name in self.variables:
            arms = np.nan_to_num(self.variables[self._arm.name].values, nan=-1).astype(np.intp) + 1
        if self.has_visits:
            occasions = Display(Evaluator(self.table)).occasions[line.order]
            if (
                not 0 < occasions.max() < _MOST_OCCASIONS
            ):  # With no schedule: first, last or between.
                is_new = np.diff(line.patients, prepend=-1, append=-1) != 0
                occasions = is_new[:-1] + 2 * is_new[1:]
                if np.isfinite(line.times).all():
                    elapsed = line.times - line.times[np.searchsorted(line.patients, line.patients)]
                    self.variables["\0time"] = Variable(
                        elapsed, np.zeros(count, bool), is_needed=True
                    )
            self.variables["\0visit"] = Variable(
                occasions.astype(float),
                np.zeros(count, bool),
                int(occasions.max()) + 1,
                is_needed=True,
            )
        return [arms * _MOST_OCCASIONS + occasions, arms.copy(), whole.copy()]

    def caps(self, cramped: Collection[int]) -> Iterator[str]:
        def named(names: list[str]) -> str:
            return abridged([self.table.column(name).label for name in names], "other column")

        if self._crowded:
            yield (
                f"Only the {MOST_LEVELS} commonest categories of {named(self._crowded)} are told "
                "apart or imputed, because each needs a model of its own."
            )
        if names := [
            n for at, n in enumerate(self.variables) if at in cramped and n in self.filled
        ]:
            yield (
                f"Too few values of {named(names)} are recorded, in some arm or visit, for the "
                "imputation to draw on every outcome, predictor and other visit: each term needs "
                f"{ROWS_A_TERM} values. Associations with those left out are weakened."
            )

    def decode(self, runs: list[dict[int, Floats]]) -> Iterator[tuple[str, Draws]]:
        for at, (name, variable) in enumerate(self.variables.items()):
            if name in self.filled:
                places = np.flatnonzero(self.filled[name][self.line.order])
                places = places[np.argsort(self.line.order[places])]
                rows, values = (
                    self.line.order[places],
                    np.tile(variable.values[places], (len(runs), 1)),
                )
                if (is_drawn := variable.is_drawn[places]).any():
                    # Of a constant, a patient's first draw serves for all their visits.
                    keys = (
                        np.arange(len(self.line.order)) if variable.varies else self.line.patients
                    )
                    own = np.searchsorted(keys[variable.is_drawn], keys[places[is_drawn]])
                    values[:, is_drawn] = [run[at][own] for run in runs]
                if name in self._labels:
                    yield name, Draws(rows, self._labels[name][values.astype(np.intp)])
                else:
                    yield name, Draws(rows, self.codings[name].as_recorded(values))


def _open_ended(column: Column, recorded: Floats) -> NumberCoding:
    """The missing may be the highest of all, so only the end of a scale, or 0, is a bound."""
    coding, (low, high) = NumberCoding.learn(recorded), (recorded.min(), recorded.max())
    is_piled = [(recorded == end).sum() >= max(_PILED * len(recorded), 3) for end in (low, high)]
    below, above = np.abs(np.quantile(recorded, [_TAIL, 1 - _TAIL]) - (low, high))
    low = low if is_piled[0] or 0 <= low <= below else low - below
    reach = high if is_piled[1] or -above <= high <= 0 else high + above
    # A score with no known measure that stays under 100 is mostly one out of 100.
    high = min(reach, _FULL_SCALE) if high <= _FULL_SCALE and not column.measure else reach
    declared = (read_number(end) for end in (column.declared.low, column.declared.high))
    floor, ceiling = (end.value(".") if end else np.nan for end in declared)
    low, high = (
        np.fmax(low, min(floor, recorded.min())),
        np.fmin(high, max(ceiling, recorded.max())),
    )
    if coding.low >= 0 > low:  # A stray minus sign.
        low = coding.low
    return NumberCoding(coding.centre, coding.scale, low, high, coding.decimals, coding.gaps)


def _reconcile(
    table: Table,
    draws: dict[str, Draws],
    codings: dict[str, NumberCoding],
    trusted: dict[str, NDArray[Any]],
) -> None:
    """Bring each imputation within the limits at each age, and to the rules of its row."""
    related = {name for relation in table.relations for name in relation.names} & trusted.keys()
    names = [
        n
        for n in trusted
        if n in related or (n in draws and n in codings and table.column(n).measure)
    ]
    if not (own := [name for name in names if name in draws and name in codings]):
        return
    rows = np.unique(np.concatenate([draws[name].rows for name in own]))
    formulas, years = (
        learn_formulas(table, {name: trusted[name] for name in related}),
        ages(table)[rows],
    )
    places = {name: np.searchsorted(rows, draws[name].rows) for name in own}
    for number in range(len(draws[own[0]].values)):
        drafts = {}
        for name in names:
            value, open_ = trusted[name][rows], np.full(len(rows), np.nan)
            if name in places:
                value[places[name]] = open_[places[name]] = draws[name].values[number]
            drafts[name] = Draft(
                table.column(name), value, open_, open_.copy(), codings.get(name), years
            )
        reconcile(drafts, formulas, table.relations)
        for name, at in places.items():
            draws[name].values[number] = drafts[name].value[at]
