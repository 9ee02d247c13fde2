"""From a table's measurements to its named groups, and each row's place among them."""

from dataclasses import dataclass, field

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.detect.clusters.diagnostics import Diagnostics
from app.engine.detect.clusters.distances import distance_matrix
from app.engine.detect.clusters.groups import EVERYONE, Group, find_traits, name_groups
from app.engine.detect.clusters.layout import Layout, Placement, fit_layout, placeable
from app.engine.detect.clusters.measurements import Measurements
from app.engine.detect.clusters.outcomes import Classes
from app.engine.detect.clusters.silhouette import silhouettes
from app.engine.detect.clusters.space import FEWEST_LEVELS, Projection, Space
from app.engine.detect.clusters.tuning import tune
from app.engine.detect.options import CheckOptions, Grouping, Method
from app.engine.progress import Progress
from app.engine.sampling import sample_positions
from app.engine.tables.columns import name_columns

FEWEST_ROWS = 20
# Clusters only shape the plots of the default check, but they are the hybrid method's verdict.
_TUNING_ROWS = 3_000
_HYBRID_TUNING_ROWS = 20_000
_SILHOUETTE_ROWS = 600
_BLOCK_ROWS, _BLOCK_CELLS = 8_192, 2_000_000


@dataclass(frozen=True, eq=False)
class Grouper:
    """Without a layout, every row is in one group."""

    layout: Layout | None
    groups: tuple[Group, ...]  # Their rows are not yet counted.
    notes: tuple[str, ...]
    projection: Projection | None = None
    diagnostics: Diagnostics = field(default_factory=Diagnostics)

    def place(self, measurements: Measurements, positions: Indexes) -> Placement:
        count = len(positions)
        if self.layout is None:
            return Placement(np.zeros(count, np.intp), np.ones(count, np.intp), np.zeros(count))
        columns = [measurements.columns[index] for index in self.layout.space.used]
        rows = min(_BLOCK_ROWS, max(_BLOCK_CELLS // len(columns), 1))
        blocks = np.array_split(positions, count // rows + 1)
        parts = [self.layout.place(measurements.matrix(block, columns)) for block in blocks]
        return Placement(*map(np.concatenate, zip(*parts, strict=True)))


def fit_grouper(
    measurements: Measurements, classes: Classes | None, options: CheckOptions, progress: Progress
) -> Grouper:
    progress(0, "Grouping similar patients")
    limit = _HYBRID_TUNING_ROWS if options.method is Method.HYBRID else _TUNING_ROWS
    sample = sample_positions(measurements.table.row_count, limit)
    matrix = measurements.matrix(sample)
    space = Space.fit(matrix) if measurements.columns and len(sample) >= FEWEST_ROWS else None
    if space is None or (usable := placeable(matrix[:, space.used])).sum() < FEWEST_ROWS:
        need = f"that needs {FEWEST_ROWS} rows with measurements that vary"
        if measurements.columns and len(sample) < measurements.table.row_count:
            need += f", in a sample of {len(sample):,}"
        return Grouper(None, (Group(1, EVERYONE),), (f"Patients were not grouped: {need}.",))
    sample, matrix = sample[usable], matrix[usable]
    points = space.locate(matrix)
    clustering = tune(points)

    notes, seeds, seeding = [], None, None
    if options.grouping is Grouping.NETWORK and clustering.tuning.one_body:
        from app.engine.detect.clusters.network import seed_groups

        progress(0.3, "Training the network that seeds the groups")
        if classes and (seeded := seed_groups(measurements, classes, space, sample)):
            seeds, seeding = seeded
        else:
            notes.append(
                "Plain k-means made the groups: the network needs an outcome with enough "
                "patients in each class."
            )
    layout = fit_layout(space, points, clustering, seeds)

    columns = [measurements.columns[index] for index in space.used]
    if left_out := np.setdiff1d(range(len(measurements.columns)), space.used).tolist():
        names = name_columns(measurements.columns[index] for index in left_out)
        notes.append(
            f"Patients were grouped without {names}: mostly blank, or fewer than "
            f"{FEWEST_LEVELS} different values."
        )
    numbers = layout.group(points, clustering.labels)
    traits = find_traits(columns, matrix[:, space.used], points, numbers, len(layout.centres))
    named = enumerate(zip(name_groups(traits, columns), traits, strict=True), start=1)
    return Grouper(
        layout,
        tuple(Group(number, name, traits=own) for number, (name, own) in named),
        tuple(notes),
        Projection.fit(tuple(column.name for column in columns), space, points),
        Diagnostics(clustering.tuning, _mean_silhouette(points, numbers), seeding),
    )


def _mean_silhouette(points: Floats, groups: Indexes) -> float | None:
    if groups.max() < 2:
        return None
    sample = sample_positions(len(points), _SILHOUETTE_ROWS)
    distances = distance_matrix(points[sample], points[sample])
    return float(silhouettes(distances, groups[sample]).mean())
