"""The cell model: for every measurement, the probability that it is a slip, and which one."""

from typing import Any

import numpy as np
import pandas as pd

from app.engine.arrays import Indexes
from app.engine.detect.cells.design import Design, common_levels
from app.engine.detect.cells.fitting import fit_channel
from app.engine.detect.cells.marginal import FEW_VALUES, borrow
from app.engine.detect.cells.posterior import Posterior
from app.engine.detect.cells.reporting import report
from app.engine.detect.cells.scoring import (
    Network,
    Reference,
    describe_cells,
    score_cells,
    shipped_network,
)
from app.engine.detect.cells.suspects import Panels, Suspects, find_suspects
from app.engine.detect.findings import make_findings
from app.engine.detect.records.timeline import Timeline, has_visits
from app.engine.mapping import Mapper
from app.engine.progress import Progress, counting, silent
from app.engine.tables.columns import Column
from app.engine.tables.measured import measured_cells
from app.engine.tables.partitions import whole_runs, without_names
from app.engine.tables.table import Table

LEAST_VALUES = 8  # For a measure that the dictionary does not know.
_LEAST_SAMPLE_ROWS, _LEAST_SAMPLE_VALUES, _RUN = 2000, 200, 50
_MOST_ADDED_CELLS = 2_000_000  # For rare columns, whose rows bring their other values along.
_CHUNK_CELLS, _LEAST_CHUNK_ROWS = 400_000, 500
_BLANKS_PER_CELL = 100  # In a chunk, this many blanks count as one filled cell.


class CellModel:
    """Weighs "this value is real" against "another was meant, and a slip made this one".

    It follows scikit-learn's conventions without importing it. `fit` reads about `sample_cells`
    cells, and `predict` then takes any rows of a table with the same columns, in bounded memory.
    The findings do not depend on how rows are divided, so long as each patient's stay together.
    The outcome is never read.
    """

    def __init__(
        self,
        *,
        sample_cells: int = 150_000,
        rounds: int = 2,
        random_state: int = 0,
        network: Network | None = None,  # In place of the shipped one.
    ):
        self.sample_cells = sample_cells
        self.rounds = rounds
        self.random_state = random_state
        self.network = network

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.endswith("_")}

    def set_params(self, **params: Any) -> "CellModel":
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"CellModel has no parameter {sorted(unknown)}")
        vars(self).update(params)
        return self

    def fit(self, X: Table, y: None = None) -> "CellModel":
        self.follows_visits_ = has_visits(X)
        order, patients = self._order(X)
        chosen = self._sample(X, order, patients)
        sample = X.take(order[chosen])
        self.columns_: list[Column] = []
        self.skipped_: list[Column] = []
        for column in X.measurements:
            (self.columns_ if _can_model(sample, column) else self.skipped_).append(column)
        # Those of them that the whole table would have allowed.
        self.undersampled_ = [column for column in self.skipped_ if _can_model(X, column)]
        self.levels_ = common_levels(sample)
        if self.columns_:
            design = self._read(sample, patients[chosen])
            self.channel_, posterior, rate = fit_channel(design, self.rounds)
            self.reference_, self.panels_ = Reference.fit(posterior, rate), Panels.fit(posterior)
            self.breaches_ = [each._replace(broken=np.zeros(0, bool)) for each in design.breaches]
            blanks = len(self.columns_) / _BLANKS_PER_CELL
            self.row_cost_ = len(design.values) / len(chosen) + blanks
        return self

    def predict(
        self, X: Table, *, progress: Progress = silent, mapper: Mapper = map
    ) -> pd.DataFrame:
        """The findings for these rows: every cell with a probability of 0.01 or more."""
        if not self.columns_ or not X.row_count:
            return make_findings(0)
        order, patients = self._order(X)
        size = max(int(_CHUNK_CELLS / self.row_cost_), _LEAST_CHUNK_ROWS)
        read = without_names(X)
        chunks = (
            (read.take(order[rows]), patients[rows], order[rows])
            for rows in counting(list(whole_runs(patients, size)), progress, "Weighing each value")
        )
        found = Suspects._make(map(np.concatenate, zip(*mapper(self._weigh, chunks), strict=True)))
        by_column = np.argsort(found.column, kind="stable")
        found = Suspects._make(each[by_column] for each in found)
        return report(self.channel_, self.breaches_, found)

    def transform(self, X: Table) -> pd.DataFrame:
        """What the learned score reads, for each cell that is worth weighing, by row and column."""
        order, patients = self._order(X)
        design = self._read(X.take(order), patients)
        cells, features = describe_cells(Posterior(self.channel_, design), self.reference_)
        names = pd.Index([column.name for column in self.columns_]).take(design.column[cells])
        rows = order[design.row[cells]] + 1
        return pd.DataFrame(
            features, pd.MultiIndex.from_arrays([names, rows], names=["column", "row"])
        )

    def _weigh(self, chunk: tuple[Table, Indexes, Indexes]) -> Suspects:
        rows, patients, positions = chunk
        posterior = Posterior(self.channel_, self._read(rows, patients))
        scores = score_cells(posterior, self.reference_, self.network or shipped_network())
        found = find_suspects(posterior, self.panels_, scores)
        return found._replace(row=positions[found.row] + 1)

    def _order(self, table: Table) -> tuple[Indexes, Indexes]:
        line = (
            Timeline.of(table) if self.follows_visits_ else Timeline.without_visits(table.row_count)
        )
        return line.order, line.patients

    def _read(self, table: Table, patients: Indexes) -> Design:
        visits = patients if self.follows_visits_ else None
        return Design.read(table, self.columns_, self.levels_, visits)

    def _sample(self, table: Table, order: Indexes, patients: Indexes) -> Indexes:
        """Runs of a patient's rows, so visits keep their neighbours. Rare columns add rows."""
        size = max(self.sample_cells // max(len(table.measurements), 1), _LEAST_SAMPLE_ROWS)
        positions = np.arange(len(patients))
        if len(patients) <= size:
            return positions
        runs = np.cumsum((positions - np.searchsorted(patients, patients)) % _RUN == 0)
        draws = np.random.default_rng(self.random_state).random(runs[-1] + 1)[runs]
        chosen = draws <= np.partition(draws, size)[size]
        places, filled, rare = np.argsort(order), 0, []
        for column in table.measurements:
            own = places[measured_cells(table, column)[0]]
            filled += len(own)
            if chosen[own].sum() < _LEAST_SAMPLE_VALUES:
                own = np.sort(own)
                rare.append(own[np.argsort(draws[own], kind="stable")])
        most = _MOST_ADDED_CELLS * len(order) // max(filled * len(rare), 1)
        least = max(min(most, _LEAST_SAMPLE_VALUES), FEW_VALUES)
        for own in rare:
            if chosen[own].sum() < least:
                chosen[own[:least]] = True
        return np.flatnonzero(chosen)


def _can_model(table: Table, column: Column) -> bool:
    values = measured_cells(table, column)[1]
    possible = values[~column.assess(values).impossible]
    if column.measure:  # Where every value is impossible, the dictionary may still say why.
        return bool(len(values) and len(possible) + len(borrow(column, possible)))
    return len(possible) >= LEAST_VALUES and len(np.unique(possible)) > 2
