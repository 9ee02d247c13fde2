"""Choosing DBSCAN's radius and minimum, and applying the choice to further rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.detect.clusters.dbscan_grid import NOISE, Labelling, Neighbourhoods
from app.engine.detect.clusters.diagnostics import Trial, Tuning
from app.engine.detect.clusters.distances import closest, distance_matrix
from app.engine.detect.clusters.silhouette import silhouettes
from app.engine.sampling import sample_positions

MINIMUMS = (3, 5, 10, 15, 20)

# The bare silhouette favours one cluster beside a few strays, or a few tight knots in a sea of
# noise. A setting must pass these bounds before its silhouette counts.
SMALLEST_CLUSTER_SHARE = 0.03
SMALLEST_CLUSTER_ROWS = 5
MOST_OUTSIDE_SHARE = 0.1
LEAST_SILHOUETTE = 0.25
NARROWEST_GAP = 0.25  # Between clusters, as a share of the mean distance within them.
NARROWEST_GAP_ON_A_LINE = 1.0  # With one column, no other rows can bridge a chance gap.

_RADII = 10
_RADII_BELOW = 5
SILHOUETTE_ROWS = 800
_CORE_STAGES = (48, 384)


@dataclass(frozen=True, eq=False)
class Clustering:
    tuning: Tuning
    labels: Indexes  # Of the rows that it was tuned on.
    core_positions: Indexes
    core_points: Floats

    def assign(self, points: Floats) -> Indexes:
        """The cluster of a core point within the radius of each row, or noise."""
        labels = np.full(len(points), NOISE)
        core_labels = self.labels[self.core_positions]
        waiting = np.arange(len(points))
        # Most rows are within reach of any few dozen core points, and never meet the others.
        shuffled = np.random.default_rng(0).permutation(len(core_labels))
        for stage in filter(len, np.split(shuffled, _CORE_STAGES)):
            nearest = closest(points[waiting], self.core_points[stage])
            reached = nearest.squared <= self.tuning.radius * self.tuning.radius
            labels[waiting[reached]] = core_labels[stage[nearest.second[reached]]]
            waiting = waiting[~reached]
        return labels


def tune(
    points: Floats, radii: Sequence[float] | None = None, minimums: Sequence[int] = MINIMUMS
) -> Clustering:
    """DBSCAN at the setting that best separates real clusters, or at the knee if none does."""
    neighbourhoods = Neighbourhoods(points, max(minimums))
    body_minimum = _usual_minimum(points, minimums)
    knee = _knee(neighbourhoods.core_distances(body_minimum))
    if radii is None:
        radii = _radii_around(
            knee, *map(neighbourhoods.core_distances, (min(minimums), max(minimums)))
        )
    labellings = list(neighbourhoods.label(radii, minimums))

    sample = sample_positions(len(points), SILHOUETTE_ROWS)
    distances = distance_matrix(points[sample], points[sample])
    gap = NARROWEST_GAP if points.shape[1] > 1 else NARROWEST_GAP_ON_A_LINE
    trials = [_judge(labelling, distances, sample, gap) for labelling in labellings]
    separating = [trial for trial in trials if trial.separates]
    if separating:
        best = max(separating, key=lambda trial: trial.silhouette or 0)
    else:
        at_minimum = (trial for trial in trials if trial.minimum == body_minimum)
        best = min(at_minimum, key=lambda trial: abs(trial.radius - knee))
    chosen = labellings[trials.index(best)]
    tuning = Tuning(best.radius, best.minimum, not separating, len(points), tuple(trials))
    return Clustering(tuning, chosen.labels, np.flatnonzero(chosen.core), points[chosen.core])


def sizeable_clusters(labels: Indexes) -> Indexes:
    """The clusters that are large enough to be a kind of patient."""
    least = max(SMALLEST_CLUSTER_ROWS, SMALLEST_CLUSTER_SHARE * len(labels))
    return np.flatnonzero(np.bincount(labels[labels != NOISE]) >= least)


def _judge(labelling: Labelling, distances: Floats, sample: Indexes, gap: float) -> Trial:
    labels = labelling.labels
    sizeable = sizeable_clusters(labels)
    inside = np.isin(labels, sizeable)
    silhouette, separates = None, False
    if len(sizeable) > 1:
        sampled = np.where(inside, labels, NOISE)[sample]
        silhouette = float(silhouettes(distances, sampled).mean())
        separates = (
            silhouette >= LEAST_SILHOUETTE
            and bool(1 - inside.mean() <= MOST_OUTSIDE_SHARE)
            and _lie_apart(distances, sampled, gap)
        )
    return Trial(
        radius=float(labelling.radius),
        minimum=int(labelling.minimum),
        clusters=int(labels.max()) + 1,
        noise_share=float(np.mean(labels == NOISE)),
        silhouette=silhouette,
        separates=separates,
    )


def _lie_apart(distances: Floats, labels: Indexes, gap: float) -> bool:
    """Cutting one cloud at a chance gap gives a good silhouette too, but the gap is narrow."""
    own = np.flatnonzero(labels != NOISE)
    distances, together = distances[own][:, own], labels[own, None] == labels[own]
    return bool(distances[~together].min() >= gap * distances[together].mean())


def _usual_minimum(points: Floats, minimums: Sequence[int]) -> int:
    """The nearest to the rule of thumb, twice the columns, unless the rows are too few for it."""
    wanted = min(2 * points.shape[1], len(points) // 10)
    return min(minimums, key=lambda minimum: abs(minimum - wanted))


def _knee(core_distances: Floats) -> float:
    """Where the sorted distances sag furthest below their chord."""
    curve = np.sort(core_distances[np.isfinite(core_distances) & (core_distances > 0)])
    # Where most rows are copies of a few, or there are hardly any rows, the curve has no shape.
    if not len(curve):
        return 1e-6
    curve = curve[: len(curve) - len(curve) // 500]  # A wild row would drag the chord upwards.
    knee = curve[np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)]
    # The knee is one row's own distance, which rounding must not leave outside the radius.
    return float(max(knee, np.median(curve))) * (1 + 1e-9)


def _radii_around(knee: float, tightest: Floats, loosest: Floats) -> list[float]:
    """From where half of the rows are core points to well beyond the largest minimum's knee.

    The large radii let clusters that lie far apart keep their thin edges.
    """
    lowest = np.clip(np.median(tightest), knee / 8, knee / 1.5)
    highest = 1.5 * max(knee, _knee(loosest))
    below = np.geomspace(lowest, knee, _RADII_BELOW, endpoint=False)
    return [*below.tolist(), *np.geomspace(knee, highest, _RADII - _RADII_BELOW).tolist()]
