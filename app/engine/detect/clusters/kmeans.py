"""k-means on a few thousand rows, which takes less time than importing scikit-learn would."""

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.detect.clusters.distances import distance_matrix
from app.engine.detect.clusters.silhouette import silhouettes
from app.engine.detect.clusters.tuning import sizeable_clusters
from app.engine.sampling import sample_positions

MOST_GROUPS = 6
_ROWS_A_GROUP = 40
_RESTARTS = 4
_MOST_STEPS = 30
_SILHOUETTE_ROWS = 600


def nearest_centre(points: Floats, centres: Floats) -> Indexes:
    return ((centres**2).sum(axis=1) - points @ (2 * centres.T)).argmin(axis=1)


def choose_centres(points: Floats, seeds: Floats | None = None) -> Floats:
    """The centres of the best-separated few groups, none of them tiny.

    Two halves nearly always have the best silhouette and tell a reviewer little, so three groups
    are the fewest where the rows allow. `seeds` start the first centres.
    """
    seeds = points[:0] if seeds is None else seeds
    most = max(min(MOST_GROUPS, len(points) // _ROWS_A_GROUP), len(seeds), 1)
    sample = sample_positions(len(points), _SILHOUETTE_ROWS)
    distances = distance_matrix(points[sample], points[sample])

    def merit(centres: Floats) -> tuple[bool, float]:
        labels = nearest_centre(points, centres)
        none_tiny = len(sizeable_clusters(labels)) == len(centres)
        return none_tiny, silhouettes(distances, labels[sample]).mean()

    counts = range(min(max(3, len(seeds) + 1), most), most + 1)
    return max((_best_restart(points, count, seeds) for count in counts), key=merit)


def _best_restart(points: Floats, count: int, seeds: Floats) -> Floats:
    random = np.random.default_rng(0)
    runs = (_settle(points, _spread_out(points, count, seeds, random)) for _ in range(_RESTARTS))
    return min(runs, key=lambda centres: _squared_gaps(points, centres).sum())


def _squared_gaps(points: Floats, centres: Floats) -> Floats:
    gaps = centres[nearest_centre(points, centres)]
    gaps -= points
    return np.asarray(np.einsum("ij,ij->i", gaps, gaps))


def _spread_out(points: Floats, count: int, seeds: Floats, random: np.random.Generator) -> Floats:
    """k-means++: further centres start among the rows that resemble no centre so far."""
    centres = seeds if len(seeds) else points[random.integers(len(points), size=1)]
    while len(centres) < count and (gaps := _squared_gaps(points, centres)).any():
        centres = np.vstack([centres, points[random.choice(len(points), p=gaps / gaps.sum())]])
    return centres


def _settle(points: Floats, centres: Floats) -> Floats:
    for _ in range(_MOST_STEPS):
        members = nearest_centre(points, centres) == np.arange(len(centres))[:, None]
        members = members[members.any(axis=1)]
        moved = members @ points / members.sum(axis=1, keepdims=True)
        if moved.shape == centres.shape and np.abs(moved - centres).max() < 0.005:
            return moved
        centres = moved
    return centres
