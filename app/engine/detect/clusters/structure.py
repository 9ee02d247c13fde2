"""The last step of a check: clusters, groups and fences, with the wrong cells masked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from app.engine.arrays import Indexes
from app.engine.detect.clusters.dbscan_grid import NOISE
from app.engine.detect.clusters.diagnostics import Diagnostics
from app.engine.detect.clusters.fences import hybrid_score
from app.engine.detect.clusters.flags import ColumnFences, Rows, Strata, flag_cells, flag_patients
from app.engine.detect.clusters.grouping import Grouper, fit_grouper
from app.engine.detect.clusters.groups import NO_GROUP, Group
from app.engine.detect.clusters.measurements import Measurements
from app.engine.detect.clusters.outcomes import MOST_CLASSES, Classes, outcome_classes
from app.engine.detect.clusters.space import Projection
from app.engine.detect.findings import join_findings, with_values
from app.engine.detect.options import CheckOptions, Method
from app.engine.errors import InputError
from app.engine.mapping import Mapper
from app.engine.progress import Progress, silent, stage
from app.engine.sampling import RowSample, sample_positions
from app.engine.tables.columns import Column, name_columns
from app.engine.tables.partitions import Partition, partitions, without_names
from app.engine.tables.table import Table
from app.engine.wording import abridged, counted

if TYPE_CHECKING:  # It imports scikit-learn, which the default check does without.
    from app.engine.detect.clusters.adaptive import AdaptiveModel


_FENCE_ROWS = 100_000
_GROUP_FENCE_ROWS = 20_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Structure:
    # row, cluster (from 0; -1 is noise), group (from 1) and hybrid_score. A row with no
    # measurement to be placed by has cluster -1, group 0 and no score.
    rows: pd.DataFrame
    flags: pd.DataFrame  # Findings, all `unusual`.
    groups: tuple[Group, ...]
    options: CheckOptions
    projection: Projection | None = None
    not_checked: tuple[str, ...] = ()
    diagnostics: Diagnostics = field(default_factory=Diagnostics)


@dataclass(frozen=True, eq=False)
class StructurePart:
    """What a model makes of some rows, numbered from 1."""

    rows: pd.DataFrame
    flags: pd.DataFrame
    counts: Indexes  # Rows by group and by outcome class, with no group and no class first.
    unfenced: Indexes  # By column, the values whose group or class has no fences.


def find_structure(
    table: Table,
    wrong_cells: pd.DataFrame,
    options: CheckOptions,
    *,
    progress: Progress = silent,
    mapper: Mapper = map,
) -> Structure:
    """Cluster and group the patients, and flag what the chosen method finds unusual."""
    model = StructureModel.fit(table, wrong_cells, options, progress=stage(progress, 0, 0.4))
    step = stage(progress, 0.4, 1), "Looking for unusual values"
    chunks = partitions(without_names(table), wrong_cells, *step, expands=False)
    return model.assemble(list(mapper(partial(_apply, model), chunks)))


def _apply(model: "StructureModel", chunk: Partition) -> StructurePart:
    return model.apply(chunk.table, chunk.cells)


@dataclass(frozen=True, eq=False)
class StructureModel:
    """Fitted on bounded samples, and small enough to send to another machine.

    A row's result does not depend on the other rows of its chunk.
    """

    options: CheckOptions
    classes: Classes | None
    grouper: Grouper
    fences: tuple[ColumnFences, ...] = ()
    adaptive: "AdaptiveModel | None" = None

    @classmethod
    def fit(
        cls,
        table: Table,
        wrong_cells: pd.DataFrame,
        options: CheckOptions,
        *,
        progress: Progress = silent,
    ) -> "StructureModel":
        classes = outcome_classes(table)
        if classes is None and options.method in (Method.ADAPTIVE, Method.CLASS_IQR):
            raise InputError(
                f"The {options.method} method needs an outcome column with 2 to {MOST_CLASSES} "
                "classes."
            )
        measurements = Measurements(table, wrong_cells)
        model = cls(options, classes, fit_grouper(measurements, classes, options, progress))
        model = replace(model, fences=model._fit_fences(measurements))
        if classes and options.method is Method.ADAPTIVE:
            from app.engine.detect.clusters.adaptive import AdaptiveModel

            progress(0.6, "Adapting the clusters to the outcome")
            model = replace(model, adaptive=AdaptiveModel.fit(measurements, classes))
        return model

    def apply(self, chunk: Table, wrong_cells: pd.DataFrame) -> StructurePart:
        """`wrong_cells` has the chunk's own row numbers."""
        measurements, options = Measurements(chunk, wrong_cells), self.options
        clusters, numbers, isolation = self.grouper.place(measurements, np.arange(chunk.row_count))
        groups, classes = self._by_group(numbers), self._by_class(chunk)
        excess, found, known = np.zeros(chunk.row_count), [], Rows(groups, classes, isolation)
        unfenced = np.zeros(len(self.fences), np.intp)
        for place, fences in enumerate(self.fences):
            positions, values = measurements.cells(fences.column.name)
            own = fences.whole.excess(values, options.k)
            beyond = np.flatnonzero(own > 0)
            np.maximum.at(excess, positions[beyond], own[beyond])
            flagged, unfenced[place] = fences.flag(positions, values, own, known, options)
            if flagged:
                found.append(flagged)
        flags = [with_values(chunk, flag_cells(found))]
        scores = hybrid_score(isolation, excess, options.alpha)
        if options.method is Method.HYBRID:
            noise = np.flatnonzero((clusters == NOISE) & (numbers != NO_GROUP))
            reason = "Few other patients have a similar combination of measurements."
            flags.append(flag_patients(noise, scores[noise], "unlike any cluster", reason))
        if self.adaptive:
            flags.append(self.adaptive.flag(measurements))
        counts = np.zeros((len(self.grouper.groups) + 1, len(classes.names) + 1), dtype=np.intp)
        np.add.at(counts, (numbers, classes.codes + 1), 1)
        rows = {"cluster": clusters, "group": numbers, "hybrid_score": scores.round(4)}
        return StructurePart(pd.DataFrame(rows), join_findings(flags), counts, unfenced)

    def assemble(self, parts: Sequence[StructurePart]) -> Structure:
        """The parts of consecutive chunks, in order."""
        rows = pd.concat([part.rows for part in parts], ignore_index=True)
        rows.insert(0, "row", np.arange(1, len(rows) + 1))
        starts = accumulate((len(part.rows) for part in parts), initial=0)
        flags = (
            p.flags.assign(row=p.flags["row"] + s) for p, s in zip(parts, starts, strict=False)
        )
        unplaced, *counts = np.sum([part.counts for part in parts], axis=0).tolist()
        names = self.classes.names if self.classes else ()
        groups = tuple(
            replace(group, size=sum(own), outcomes=tuple(zip(names, own[1:], strict=True)))
            for group, own in zip(self.grouper.groups, counts, strict=True)
        )
        adaptation = self.adaptive.adaptation if self.adaptive else None
        return Structure(
            rows=rows,
            flags=join_findings(flags),
            groups=groups,
            options=self.options,
            projection=self.grouper.projection,
            not_checked=tuple(
                self._notes(sum(unplaced), np.sum([p.unfenced for p in parts], axis=0))
            ),
            diagnostics=replace(self.grouper.diagnostics, adaptation=adaptation),
        )

    def _fit_fences(self, measurements: Measurements) -> tuple[ColumnFences, ...]:
        count = measurements.table.row_count
        sample, numbers = RowSample(count, _FENCE_ROWS), np.full(count, NO_GROUP)
        placed = sample.positions[sample_positions(len(sample.positions), _GROUP_FENCE_ROWS)]
        numbers[placed] = self.grouper.place(measurements, placed).groups
        groups, classes = self._by_group(numbers), self._by_class(measurements.table)

        def fit(column: Column) -> ColumnFences:
            positions, values = measurements.cells(column.name)
            chosen = sample.among(positions)
            at = positions[chosen]
            return ColumnFences.fit(column, values[chosen], groups.at(at), classes.at(at))

        return tuple(map(fit, measurements.columns))

    def _by_group(self, numbers: Indexes) -> Strata:
        if len(self.grouper.groups) == 1:
            return Strata.undivided(len(numbers))
        names = [f"group {group.number}" for group in self.grouper.groups]
        return Strata("their group", names, numbers - 1)

    def _by_class(self, table: Table) -> Strata:
        if self.classes is None:
            return Strata("their outcome", [], np.full(table.row_count, -1))
        names = [f"patients whose {self.classes.column} is {name}" for name in self.classes.names]
        return Strata("their outcome", names, self.classes.codes(table))

    def _notes(self, unplaced: int, unfenced: Indexes) -> Iterator[str]:
        yield from self.grouper.notes
        if unplaced:
            yield f"{counted(unplaced, 'row')} had too few measurements to be put in a group."
        if labels := [fences.column.label for fences in self.fences if fences.unset]:
            shown = abridged(labels, "other column")
            yield f"No usual range was set for {shown}: too few different values."
        if unfenced.any():
            names = name_columns(self.fences[place].column for place in np.flatnonzero(unfenced))
            noun, stratum = "far value", "group"
            if self.options.method is Method.CLASS_IQR:
                noun, stratum = "value", "outcome"
            yield (
                f"{counted(int(unfenced.sum()), noun)} of {names} could not be compared with "
                f"others of the same {stratum}: it is unknown, or too few of its sampled values "
                "differ."
            )
