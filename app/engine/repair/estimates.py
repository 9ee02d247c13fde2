"""Estimates for chosen cells of a table, each with an interval, and their measured accuracy."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from app.engine.detect.records.off_scale import OFF_THE_SCALE
from app.engine.detect.records.timeline import Timeline, has_visits
from app.engine.errors import InputError
from app.engine.plausibility.limits import MAX_DECIMALS
from app.engine.progress import Progress, silent, stage
from app.engine.repair.blanks import blank_cells
from app.engine.repair.calibration import Accuracy
from app.engine.repair.choices import Imputer, make_imputer
from app.engine.repair.coding import Matrix, NumberCoding
from app.engine.repair.consistency import Draft, Formula, learn_formulas, reconcile
from app.engine.repair.eligibility import holds_codes, is_predictor, why_not_estimable
from app.engine.repair.history import History
from app.engine.repair.positions import Positions, Rows, among, cell_positions, distinct, merge
from app.engine.repair.sampling import sample_predictors, sample_rows
from app.engine.repair.structural import StructuralBlanks, UnaskedCells
from app.engine.repair.trusted import trusted_frame, trusted_values
from app.engine.tables.canonical import canonical_texts
from app.engine.tables.columns import Mark
from app.engine.tables.grid import one_chunk
from app.engine.tables.measured import age_column, ages
from app.engine.tables.missing import is_declared_missing
from app.engine.tables.table import Table

if TYPE_CHECKING:
    from app.engine.repair.imputer import TableImputer

SAMPLE_ROWS = 20_000
FEW_CELLS, QUICK_SAMPLE_ROWS = 50, 5_000  # Somebody is waiting for these on a page.
CHUNK_CELLS, FEWEST_CHUNK_ROWS = 1_000_000, 20_000

_LINES = pa.schema(
    {
        "row": pa.int64(),
        "column": pa.string(),
        "value": pa.string(),
        "low": pa.float64(),
        "high": pa.float64(),
        "labels": pa.string(),
    }
)


@dataclass(frozen=True, eq=False)
class Estimates:
    """`cells` has row, column, value (text), and a 90% interval.

    A number's interval is `low` to `high`. A category's is `labels`, joined by "|".
    """

    cells: pd.DataFrame
    accuracy: dict[str, Accuracy]

    @classmethod
    def none(cls) -> "Estimates":
        return cls(_LINES.empty_table().to_pandas(), {})


@dataclass(frozen=True, eq=False)
class CellEstimator:
    """An imputer fitted to some columns of a table. It can be kept, pickled and used many times."""

    imputer: "TableImputer"
    predictors: list[str]
    targets: list[str]
    formulas: list[Formula]
    history: History = field(default_factory=History)

    def estimate(
        self,
        table: Table,
        cells: pd.DataFrame,
        *,
        hidden: pd.DataFrame | None = None,
        progress: Progress = silent,
    ) -> Estimates:
        """Estimate `cells` from their rows and patients in `table`, which may since have changed.

        Censored values, structural blanks and hidden fields get no estimate, and no line.
        """
        wanted = cell_positions(table, cells)
        if unfitted := wanted.keys() - self.targets:
            raise ValueError(f"This estimator was not fitted to {sorted(unfitted)}")
        unknown = merge(wanted, cell_positions(table, hidden))
        wanted, timeline = _permitted(table, wanted), self.history.timeline_of(table)
        return self.estimate_positions(table, timeline, wanted, unknown, progress)

    def estimate_positions(
        self,
        table: Table,
        timeline: Timeline,
        wanted: Positions,
        unknown: Positions,
        progress: Progress = silent,
    ) -> Estimates:
        """As `estimate`, for cells known to be permitted. `unknown` must include them."""
        rows = distinct(wanted.values())
        parts = []
        step = max(FEWEST_CHUNK_ROWS, CHUNK_CELLS // max(1, len(self.predictors)))
        for start in range(0, len(rows), step):
            progress(start / len(rows), "Estimating")
            lines = self._estimate_rows(
                table, timeline, rows[start : start + step], wanted, unknown
            )
            parts.append(pa.concat_tables([_LINES.empty_table(), *lines]).sort_by("row"))
        measured = self.imputer.accuracy_ if wanted else {}
        return Estimates(
            pa.concat_tables([_LINES.empty_table(), *parts]).to_pandas(),
            {name: measured[name] for name in wanted if name in measured},
        )

    def _estimate_rows(
        self, table: Table, timeline: Timeline, rows: Rows, wanted: Positions, unknown: Positions
    ) -> list[pa.Table]:
        needed = [name for name in self.imputer.needed_columns() if name in table]
        own = trusted_frame(table, needed, rows, unknown)
        found = self.imputer.estimate(own.join(self.history.read(table, timeline, rows, unknown)))
        asked = {
            name: found[name][among(rows, positions)[found[name].index]]
            for name, positions in wanted.items()
            if name in found
        }
        related = {name for it in table.relations for name in it.names}
        years, codings = _trusted_ages(table, rows, unknown), self.imputer.number_codings()
        drafts = {
            name: self._draft(table, name, rows, unknown, asked.get(name), years, codings.get(name))
            for name in self.predictors
            if (name in asked or name in related) and name not in self.imputer.categorical
        }
        reconcile(drafts, self.formulas, table.relations)
        lines = {name: _lines(name, rows, asked[name], drafts.get(name)) for name in asked}
        # An estimate that equals a code would be read as missing.
        return [
            each.filter(~is_declared_missing(one_chunk(each["value"]), table.column(name).declared))
            for name, each in lines.items()
        ]

    def _draft(
        self,
        table: Table,
        name: str,
        rows: Rows,
        unknown: Positions,
        asked: pd.DataFrame | None,
        years: Matrix,
        coding: NumberCoding | None,
    ) -> Draft:
        # An earlier estimate is nothing to learn from, but a new one must still agree with it.
        value = trusted_values(table, table.column(name), rows, unknown, estimates=True)
        low, high = np.full((2, len(rows)), np.nan)
        if asked is not None:
            at = asked.index.to_numpy()
            value[at], low[at], high[at] = (asked[it].to_numpy() for it in ("value", "low", "high"))
        return Draft(table.column(name), value, low, high, coding, years)


def estimate_cells(
    table: Table,
    cells: pd.DataFrame,
    imputer: Imputer = Imputer.RFCM,
    *,
    hidden: pd.DataFrame | None = None,
    progress: Progress = silent,
) -> Estimates:
    """Estimate `cells` (row, column), learning neither from them nor from the `hidden` ones."""
    progress(0, "Learning from the recorded values")
    estimator = fit_estimator(
        table,
        cells["column"].unique().tolist(),
        imputer,
        hidden=cells if hidden is None else pd.concat([cells, hidden])[["row", "column"]],
        sample_size=QUICK_SAMPLE_ROWS if len(cells) <= FEW_CELLS else SAMPLE_ROWS,
    )
    return estimator.estimate(table, cells, hidden=hidden, progress=stage(progress, 0.3, 1))


def fit_estimator(
    table: Table,
    columns: Collection[str],
    imputer: Imputer = Imputer.RFCM,
    *,
    hidden: pd.DataFrame | None = None,
    sample_size: int = QUICK_SAMPLE_ROWS,
) -> CellEstimator:
    """Learn to estimate these columns. `hidden` (row, column) are cells that may be wrong."""
    for name in columns:
        if reason := why_not_estimable(table, name):
            raise InputError(f"{name!r} cannot be estimated. {reason}")
    recorded = {name: table.cell_marks(name) == Mark.VALUE.value for name in columns}
    rows = sample_rows([*recorded.values()], table.row_count, sample_size, np.random.default_rng(0))
    predictors = [column.name for column in table.columns if is_predictor(column)]
    predictors = sample_predictors(table, predictors, recorded, rows)
    coded = [name for name in predictors if holds_codes(table, table.column(name))]
    model = make_imputer(imputer, columns=list(columns), categorical=coded, max_samples=len(rows))
    if not columns:
        return CellEstimator(model, predictors, [], [])
    unknown, history = cell_positions(table, hidden), History()
    frame = trusted_frame(table, predictors, rows, unknown)
    if imputer in (Imputer.RFCM, Imputer.RFM) and has_visits(table):
        history, features = History.learn(table, frame, columns, coded, rows, unknown)
        frame = frame.join(features)
        model.set_params(categorical=coded + history.coded)
    outcome = table.outcome and trusted_values(table, table.outcome, rows, unknown)
    sample = {it.name: frame[it.name].to_numpy() for it in table.measurements if it.name in frame}
    formulas = learn_formulas(table, sample)
    history = history.only(set(model.fit(frame, outcome).needed_columns()))
    return CellEstimator(model, predictors, list(columns), formulas, history)


def _permitted(table: Table, wanted: Positions) -> Positions:
    structure, unasked, permitted = StructuralBlanks(table), UnaskedCells(table), {}
    for name, positions in wanted.items():
        marks = table.cell_marks(name)[positions]
        barred = np.isin(marks, (Mark.BELOW, Mark.ABOVE))
        barred |= unasked.rows(table.column(name))[positions]
        if (worded := marks == Mark.UNREADABLE.value).any():
            typed = table.typed[name].take(positions[worded])
            barred[worded] |= pc.match_substring_regex(typed, OFF_THE_SCALE).to_numpy()
        if np.isin(marks, (Mark.BLANK, Mark.MISSING_CODE)).any():
            barred |= structure.find(name, blank_cells(table, name))[0][positions]
        permitted[name] = positions[~barred]
    return permitted


def _trusted_ages(table: Table, rows: Rows, unknown: Positions) -> Matrix:
    if (column := age_column(table.measurements)) is None:
        return np.full(len(rows), np.nan)
    doubtful = np.isnan(trusted_values(table, column, rows, unknown, estimates=True))
    measured = table.select([it.name for it in table.measurements if it.measure])
    return np.where(doubtful, np.nan, ages(measured.take(rows)))


def _lines(name: str, rows: Rows, asked: pd.DataFrame, draft: Draft | None) -> pa.Table:
    at = asked.index.to_numpy()
    if draft:
        values, interval = draft.value[at], [draft.low[at], draft.high[at], pa.repeat("", len(at))]
    else:
        unbounded = np.full(len(at), np.nan)
        values, interval = asked["value"].to_numpy(), [unbounded, unbounded, asked["labels"]]
    written = canonical_texts(values, max(draft.decimals, 0) if draft else MAX_DECIMALS)
    return pa.table([rows[at] + 1, pa.repeat(name, len(at)), written, *interval], schema=_LINES)
