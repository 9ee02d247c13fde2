"""Clusters and groups, fitted on a sample and then applied to any rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.clusters.dbscan_grid import NOISE
from app.engine.detect.clusters.groups import NO_GROUP
from app.engine.detect.clusters.kmeans import choose_centres, nearest_centre
from app.engine.detect.clusters.silhouette import silhouettes_against
from app.engine.detect.clusters.space import Space
from app.engine.detect.clusters.tuning import Clustering, sizeable_clusters
from app.engine.sampling import sample_positions

_KMEANS_ROWS = 3000
_REFERENCES_A_GROUP = 40


class Placement(NamedTuple):
    clusters: Indexes
    groups: Indexes
    isolation: Floats  # (1 - silhouette) / 2 among the groups, and 1 for noise.


@dataclass(frozen=True, eq=False)
class Layout:
    space: Space
    clustering: Clustering
    centres: Floats  # Of groups 1, 2 and so on.
    group_clusters: Indexes  # The cluster that each group is; empty where k-means made the groups.
    references: Floats  # A few rows of each group, against which silhouettes are taken.
    reference_groups: Indexes

    def place(self, values: Floats) -> Placement:
        """Rows of the space's own columns. A row's place does not depend on the other rows."""
        points = self.space.points(values)
        clusters = self.clustering.assign(points)
        groups = self.group(points, clusters)
        widths = silhouettes_against(points, groups, self.references, self.reference_groups)
        isolation = (1 - widths) / 2
        isolation[clusters == NOISE] = 1
        empty = ~placeable(values)
        clusters[empty], groups[empty], isolation[empty] = NOISE, NO_GROUP, np.nan
        return Placement(clusters, groups, isolation)

    def group(self, points: Floats, clusters: Indexes) -> Indexes:
        return _group(points, clusters, self.centres, self.group_clusters)


def placeable(values: Floats) -> Mask:
    return np.asarray(~np.isnan(values).all(axis=1))


def fit_layout(
    space: Space, points: Floats, clustering: Clustering, seeds: Floats | None = None
) -> Layout:
    """Groups are DBSCAN's clusters where it finds several, and otherwise k-means' without noise."""
    labels = clustering.labels
    if clustering.tuning.one_body:
        body = points[labels != NOISE]
        centres = choose_centres(body[sample_positions(len(body), _KMEANS_ROWS)], seeds)
        clusters = labels[:0]
    else:
        clusters = sizeable_clusters(labels)
        centres = np.array([points[labels == cluster].mean(axis=0) for cluster in clusters])
    groups = _group(points, labels, centres, clusters)
    members = [np.flatnonzero(groups == number + 1) for number in range(len(centres))]
    order = [index for index in np.argsort([-len(own) for own in members]) if len(members[index])]
    chosen = [members[i][sample_positions(len(members[i]), _REFERENCES_A_GROUP)] for i in order]
    return Layout(
        space,
        clustering,
        centres[order],
        clusters[order] if len(clusters) else clusters,
        points[np.concatenate(chosen)],
        np.repeat(np.arange(1, len(order) + 1), [len(own) for own in chosen]),
    )


def _group(points: Floats, clusters: Indexes, centres: Floats, group_clusters: Indexes) -> Indexes:
    """Noise joins the nearest group too, so that every patient appears in some group's plots."""
    groups = nearest_centre(points, centres) + 1
    for number, cluster in enumerate(group_clusters, start=1):
        groups[clusters == cluster] = number
    return groups
