"""The cell model: for every measurement, the probability that it is a slip, and which one."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from app.engine.arrays import Indexes
from app.engine.detect.cells.blame import judge
from app.engine.detect.cells.fitting import fit_columns
from app.engine.detect.cells.outline import borrow
from app.engine.detect.cells.sheet import Sheet, common_levels
from app.engine.detect.cells.support import find_panels
from app.engine.detect.cells.suspects import Suspects, find_suspects
from app.engine.detect.cells.telling import tell
from app.engine.detect.cells.visits import has_visits, order_by_patient
from app.engine.detect.findings import make_findings
from app.engine.mapping import Mapper
from app.engine.progress import Progress, counting, silent
from app.engine.tables.columns import Column
from app.engine.tables.measured import measured
from app.engine.tables.partitions import without_names
from app.engine.tables.table import Table

LEAST_VALUES = 8  # For a measure that the dictionary does not know.
_LEAST_SAMPLE_ROWS = 2000
_CHUNK_CELLS, _LEAST_CHUNK_ROWS = 400_000, 5000


class CellModel:
    """Weighs "this value is real" against "another was meant, and a slip made this one".

    It follows scikit-learn's conventions without importing it. `fit` reads about `sample_cells`
    cells, and `predict` then takes any rows of a table with the same columns, in bounded memory.
    The findings do not depend on how rows are divided, so long as each patient's stay together.
    The outcome is never read.
    """

    def __init__(self, *, sample_cells: int = 150_000, rounds: int = 3, random_state: int = 0):
        self.sample_cells = sample_cells
        self.rounds = rounds
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("sample_cells", "rounds", "random_state")}

    def set_params(self, **params: Any) -> "CellModel":
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"CellModel has no parameter {sorted(unknown)}")
        vars(self).update(params)
        return self

    def fit(self, X: Table, y: None = None) -> "CellModel":
        self.follows_visits_ = has_visits(X)
        order, patients = self._order(X)
        chosen = self._sample(patients, len(X.measurements))
        sample = X.take(order[chosen])
        columns = [column for column in X.measurements if _can_model(sample, column)]
        self.skipped_ = [column for column in X.measurements if column not in columns]
        self.levels_ = common_levels(sample)
        self.columns_ = []
        if columns:
            sheet = self._read(sample, columns, patients[chosen])
            self.columns_ = fit_columns(columns, sheet, self.rounds)
            self.panels_ = find_panels(self.columns_, sheet)
        return self

    def predict(
        self, X: Table, *, progress: Progress = silent, mapper: Mapper = map
    ) -> pd.DataFrame:
        """The findings for these rows: every cell with a probability of 0.01 or more."""
        if not self.columns_ or not X.row_count:
            return make_findings(0)
        columns = [model.column for model in self.columns_]
        order, patients = self._order(X)
        slices = list(_chunks(patients, max(_CHUNK_CELLS // len(columns), _LEAST_CHUNK_ROWS)))
        read = without_names(X)
        chunks = (
            (read.take(order[rows]), patients[rows], order[rows])
            for rows in counting(slices, progress, "Weighing each value")
        )
        parts = defaultdict(list)
        for found in mapper(self._weigh, chunks):
            for at, suspects in found.items():
                parts[at].append(suspects)
        breaches = self._read(X.slice(0, 1), columns, patients[:1]).breaches
        return tell(
            self.columns_, breaches, {at: Suspects.join(each) for at, each in parts.items()}
        )

    def _weigh(self, chunk: tuple[Table, Indexes, Indexes]) -> dict[int, Suspects]:
        rows, patients, positions = chunk
        sheet = self._read(rows, [model.column for model in self.columns_], patients)
        verdict = judge(self.columns_, sheet)
        return find_suspects(self.columns_, sheet, verdict, positions, self.panels_)

    def _order(self, table: Table) -> tuple[Indexes, Indexes]:
        positions = np.arange(table.row_count)
        return order_by_patient(table) if self.follows_visits_ else (positions, positions)

    def _read(self, table: Table, columns: list[Column], patients: Indexes) -> Sheet:
        return Sheet.read(table, columns, self.levels_, patients if self.follows_visits_ else None)

    def _sample(self, patients: Indexes, column_count: int) -> Indexes:
        """Runs of one patient's rows, so that visits keep their neighbours."""
        size = max(self.sample_cells // max(column_count, 1), _LEAST_SAMPLE_ROWS)
        positions = np.arange(len(patients))
        if len(patients) <= size:
            return positions
        runs = np.cumsum((positions - np.searchsorted(patients, patients)) % 50 == 0)
        draws = np.random.default_rng(self.random_state).random(runs[-1] + 1)[runs]
        return np.flatnonzero(draws <= np.partition(draws, size)[size])


def _can_model(table: Table, column: Column) -> bool:
    values = measured(table, column)
    possible = values[~np.isnan(values) & ~column.assess(values).impossible]
    if column.measure:  # Where every value is impossible, the dictionary may still say why.
        return bool(np.isfinite(values).any() and len(possible) + len(borrow(column, possible)))
    return len(possible) >= LEAST_VALUES and len(np.unique(possible)) > 2


def _chunks(patients: Indexes, size: int) -> Iterator[slice]:
    """Slices of about `size` rows that never part one patient's rows."""
    start = 0
    while start < len(patients):
        last = patients[min(start + size, len(patients)) - 1]
        end = int(np.searchsorted(patients, last, side="right"))
        yield slice(start, end)
        start = end
