"""The treatments. Each is fitted on a fold's training rows, and none drops a test row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.preprocessing import minmax_scale

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.model import CellModel
from app.engine.detect.check import find_wrong_cells
from app.engine.detect.clusters.dbscan_grid import NOISE
from app.engine.detect.clusters.fences import Quartiles
from app.engine.detect.clusters.space import Space
from app.engine.detect.clusters.tuned_dbscan import TunedDBSCAN
from app.engine.detect.findings import QUEUE
from app.engine.detect.options import CheckOptions
from app.engine.detect.policy import safe_changes
from app.engine.predict.sample import Sample
from app.engine.repair.choices import Imputer, make_imputer
from app.engine.study.choices import Arm
from app.engine.study.problem import Problem, read_matrix
from app.engine.tables.changes import apply_changes
from app.engine.tables.columns import ColumnRole, Kind

FIXED_RADIUS, FIXED_MINIMUM = 0.5, 5
_MOST_CLUSTERED_ROWS = 12_000
_MOST_IMPUTER_ROWS = 4_000
_FEWEST_KEPT_ROWS = 15


@dataclass(frozen=True, eq=False)
class Treated:
    train: Sample
    test: Floats  # The predictors of every test row.
    note: str = ""


class Cleaner:
    """The cleaning arms of one fold. They see the predictors alone."""

    def __init__(self, problem: Problem, train: Indexes, test: Indexes) -> None:
        self._problem, self._rows = problem, (train, test)
        self._train, self._test = problem.sample.take(train), problem.sample.X[test]
        self._measured = np.flatnonzero(
            [c.role is ColumnRole.MEASUREMENT for c in problem.predictors]
        )

    def treat(self, arm: Arm) -> Treated:
        if arm is Arm.FIXED:
            return self._without(self._fixed_noise(), arm, self._train.X, self._test)
        if arm is Arm.TUNED:
            return self._without(self._tuned_noise, arm, self._train.X, self._test)
        if arm is Arm.HYBRID:
            return self._without(self._tuned_noise, arm, *self._estimated(*self._fenced()))
        if arm is Arm.CORRECTED:
            model = CellModel().fit(self._problem.table.take(self._rows[0]))
            train, test = self._estimated(*(self._corrected(model, rows) for rows in self._rows))
            return Treated(Sample(train, self._train.y, self._train.groups), test)
        return Treated(self._train, self._test)

    @cached_property
    def _points(self) -> Floats | None:
        measurements = self._train.X[:, self._measured]
        space = Space.fit(measurements) if len(self._measured) else None
        return space.locate(measurements) if space else None

    def _fixed_noise(self) -> Mask:
        # A fixed radius needs a fixed scale, and the paper's runs from 0 to 1.
        points = None if self._points is None else minmax_scale(self._points)
        return self._noise(
            points, TunedDBSCAN(eps_grid=[FIXED_RADIUS], min_samples_grid=[FIXED_MINIMUM])
        )

    @cached_property
    def _tuned_noise(self) -> Mask:
        return self._noise(self._points, TunedDBSCAN())

    def _noise(self, points: Floats | None, dbscan: TunedDBSCAN) -> Mask:
        if points is None:
            return np.zeros(len(self._train.y), bool)
        dbscan.set_params(max_samples=_MOST_CLUSTERED_ROWS)
        return np.asarray(dbscan.fit(points).labels_ == NOISE)

    def _without(self, noise: Mask, arm: Arm, train: Floats, test: Floats) -> Treated:
        """DBSCAN names no cell, so all that it can do is to leave rows out of training."""
        whole = Sample(train, self._train.y, self._train.groups)
        if not noise.any() or np.sum(~noise) >= _FEWEST_KEPT_ROWS:
            return Treated(whole.take(~noise), test)
        return Treated(
            whole,
            test,
            f"{arm.label} took nearly every row for noise in at least one fold, where all were "
            "kept instead.",
        )

    def _fenced(self) -> tuple[Floats, Floats]:
        parts = self._train.X.copy(), self._test.copy()
        for at in self._measured:
            quartiles = Quartiles.fit(self._train.X[:, at])
            for part in parts:
                part[quartiles.excess(part[:, at], CheckOptions.k) > 0, at] = np.nan
        return parts

    def _estimated(self, train: Floats, test: Floats) -> tuple[Floats, Floats]:
        """Fill the cells that an arm has blanked. Those that came blank stay so in every arm."""
        parts = [(train, self._train.X), (test, self._test)]
        cleared = [np.isnan(part) & ~np.isnan(typed) for part, typed in parts]
        columns = np.flatnonzero(np.vstack(cleared).any(axis=0)).tolist()
        if columns:
            labels = [
                at for at, c in enumerate(self._problem.predictors) if c.kind is not Kind.NUMBER
            ]
            imputer = make_imputer(
                Imputer.RFM, columns=columns, categorical=labels, max_samples=_MOST_IMPUTER_ROWS
            ).fit(train)
            for part, cells in zip((train, test), cleared, strict=True):
                if (rows := cells.any(axis=1)).any():
                    part[cells] = imputer.transform(part[rows])[cells[rows]]
        return train, test

    def _corrected(self, model: CellModel, rows: Indexes) -> Floats:
        """The safe corrections are made, and the rest of the queue is blank, unless critical."""
        table = self._problem.table.take(rows)
        findings = find_wrong_cells(table, model)
        names = [column.name for column in self._problem.predictors]
        queue = findings[findings["level"].isin(QUEUE) & findings["column"].isin(names)]
        changes = safe_changes(queue)
        matrix = read_matrix(apply_changes(table, changes), self._problem.predictors)
        waiting = queue.drop(changes.index)
        doubted = waiting[(waiting["row"] > 0) & ~waiting["critical"]]
        matrix[doubted["row"].to_numpy() - 1, [names.index(n) for n in doubted["column"]]] = np.nan
        return matrix
