"""Filling a table's blanks: learn once, then fill any of its rows, anywhere, alike."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from app.engine.detect.records.timeline import Timeline
from app.engine.mapping import Mapper
from app.engine.progress import Progress, silent
from app.engine.repair.blanks import ColumnBlanks, blank_cells, fillable_columns
from app.engine.repair.choices import Imputer
from app.engine.repair.estimates import SAMPLE_ROWS, CellEstimator, Estimates, fit_estimator
from app.engine.repair.positions import cell_positions, merge
from app.engine.repair.structural import Gap, StructuralBlanks, UnaskedCells
from app.engine.tables.partitions import Partition, partitions, without_names
from app.engine.tables.table import Table


@dataclass(frozen=True, eq=False)
class BlankFiller:
    """Which blanks may be filled, and with what. It can be pickled and sent to a worker."""

    estimator: CellEstimator | None  # With nothing to fill, no imputer need be loaded.
    gaps: dict[str, tuple[Gap, ...]]
    blanks: list[ColumnBlanks]  # Of the table that it learnt from.

    @classmethod
    def learn(
        cls,
        table: Table,
        imputer: Imputer = Imputer.RFCM,
        *,
        named: Collection[str] = (),
        hidden: pd.DataFrame | None = None,
    ) -> "BlankFiller":
        """`named` columns are filled though mostly empty. `hidden` cells may be wrong."""
        gaps, blanks = fillable_columns(table, named)
        if not gaps:
            return cls(None, gaps, blanks)
        estimator = fit_estimator(table, gaps, imputer, hidden=hidden, sample_size=SAMPLE_ROWS)
        return cls(estimator, gaps, blanks)

    def fill(
        self,
        table: Table,
        *,
        hidden: pd.DataFrame | None = None,
        progress: Progress = silent,
        mapper: Mapper = map,
    ) -> Estimates:
        """Estimate the blanks in some or all of the rows learnt from, which count from 1 here."""
        if self.estimator is None:
            return Estimates.none()
        dividing = {name for gaps in self.gaps.values() for gap in gaps for name in gap.columns}
        line, read = self.estimator.history.timeline_of(table), without_names(table, dividing)
        if is_moved := bool((np.diff(line.order) < 0).any()):  # Each patient's rows come together.
            read, places = read.take(line.order), np.append(0, np.argsort(line.order) + 1)
            hidden = None if hidden is None else hidden.assign(row=places[hidden["row"]])
        parts = partitions(read, hidden, progress, "Estimating", patients=line.patients)
        jobs = ((part, line.part(part.start, part.table.row_count)) for part in parts)
        cells = pd.concat(mapper(self._fill, jobs), ignore_index=True)
        if is_moved:
            cells["row"] = line.order[cells["row"] - 1] + 1
            cells = cells.sort_values("row", kind="stable", ignore_index=True)
        # Branching logic reads other rows and the identifier, which a partition lacks.
        unasked, asked = UnaskedCells(table), np.ones(len(cells), bool)
        for name, lines in cells.groupby("column").indices.items():
            hidden_rows = unasked.rows(table.column(str(name)))
            asked[lines] = ~hidden_rows[cells["row"].to_numpy()[lines] - 1]
        accuracy = self.estimator.imputer.accuracy_
        return Estimates(
            cells if asked.all() else cells[asked].reset_index(drop=True),
            {name: accuracy[name] for name in self.gaps if name in accuracy},
        )

    def _fill(self, job: tuple[Partition, Timeline]) -> pd.DataFrame:
        assert self.estimator is not None
        partition, timeline = job
        part = partition.table
        structure, wanted = StructuralBlanks(part), {}
        for name, gaps in self.gaps.items():
            blank = blank_cells(part, name)
            wanted[name] = np.flatnonzero(blank & ~structure.find(name, blank, gaps)[0])
        unknown = merge(wanted, cell_positions(part, partition.cells))
        cells = self.estimator.estimate_positions(part, timeline, wanted, unknown).cells
        return cells.assign(row=cells["row"] + partition.start)
