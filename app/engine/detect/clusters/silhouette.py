"""How much closer a row is to its own cluster than to the next, from -1 to 1."""

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.detect.clusters.distances import distance_blocks


def silhouettes(distances: Floats, labels: Indexes) -> Floats:
    """Each row's silhouette, from the distances among the rows.

    Noise, a row alone in its cluster and the rows of an only cluster get 0, so that no setting
    gains by calling hard rows noise.
    """
    clusters, members = _members(labels)
    if len(clusters) < 2:
        return np.zeros(len(labels))
    return _from_sums(distances @ members, labels, clusters, members.sum(axis=0), itself=1)


def silhouettes_against(
    points: Floats, labels: Indexes, references: Floats, reference_labels: Indexes
) -> Floats:
    """As `silhouettes`, but each cluster is stood for by its rows among `references`."""
    clusters, members = _members(reference_labels)
    if len(clusters) < 2:
        return np.zeros(len(labels))
    sums = np.vstack([block @ members for block in distance_blocks(points, references)])
    return _from_sums(sums, labels, clusters, members.sum(axis=0), itself=0)


def _members(labels: Indexes) -> tuple[Indexes, Floats]:
    clusters = np.unique(labels[labels >= 0])
    return clusters, (labels[:, None] == clusters).astype(np.float64)


def _from_sums(
    sums: Floats, labels: Indexes, clusters: Indexes, sizes: Floats, itself: int
) -> Floats:
    """`sums` has each row's total distance to each cluster."""
    sums = np.ascontiguousarray(sums.T)  # NumPy reduces a few long lines faster than many short.
    is_own = clusters[:, None] == labels
    companions = sizes @ is_own - itself
    within = (sums * is_own).sum(axis=0) / np.maximum(companions, 1)
    between = np.where(is_own, np.inf, sums / sizes[:, None]).min(axis=0)
    widest = np.maximum(np.maximum(within, between), np.finfo(float).tiny)
    return np.where(companions > 0, (between - within) / widest, 0.0)
