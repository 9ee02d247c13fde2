"""Adaptive DBSCAN: the main cluster is taken for the healthy, and everyone else may be ill.

The radius and the minimum start at 0 and are updated from the current clusters, in which a noise
point counts as a cluster of one. The published equations are loose. As read here, with k clusters
of n_j rows among N:

    radius  = (1/k) Σ_j Σ_i μ_ij / n_j    μ_ij is row i's distance to the nearest other cluster
    minimum = Σ_j n_j / (N − n_j)         rounded; the rounds end at one cluster, where it is 1/0
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.clusters.dbscan_grid import NOISE, Labelling, Neighbourhoods
from app.engine.detect.clusters.diagnostics import Adaptation, Round
from app.engine.detect.clusters.distances import closest, distance_matrix
from app.engine.detect.clusters.fences import fence_score
from app.engine.detect.clusters.flags import flag_patients
from app.engine.detect.clusters.measurements import Measurements
from app.engine.detect.clusters.network import fit_quietly, small_network
from app.engine.detect.clusters.out_of_fold import Verdicts, compare, patients_of
from app.engine.detect.clusters.outcomes import MOST_CLASSES, Classes, label_in_words
from app.engine.errors import InputError
from app.engine.sampling import sample_positions
from app.engine.tables.columns import CATEGORIES
from app.engine.tables.showing import shown_value

LEAST_CORRELATION = 0.2
_FEWEST_FEATURES = 2
_ROUNDS = 10
_ROWS = 2_000
_FEWEST_ROWS = 10


@dataclass(frozen=True, eq=False)
class Selection:
    """The features that correlate with the outcome, on one scale. A blank counts as the mean."""

    chosen: Indexes
    mean: Floats
    deviation: Floats

    @classmethod
    def fit(cls, matrix: Floats, ill: Mask) -> "Selection":
        frame = pd.DataFrame(matrix)
        mean, deviation = frame.mean().to_numpy(), frame.std(ddof=0).to_numpy()
        deviation = np.where(deviation > 0, deviation, np.inf)
        scaled = np.nan_to_num((matrix - mean) / deviation)
        strength = np.abs((ill - ill.mean()) @ scaled) / (len(ill) * ill.std())
        count = max(_FEWEST_FEATURES, int(np.sum(strength >= LEAST_CORRELATION)))
        chosen = np.argsort(-strength, kind="stable")[:count]
        return cls(chosen, mean[chosen], deviation[chosen])

    def apply(self, matrix: Floats) -> Floats:
        return np.nan_to_num((matrix[:, self.chosen] - self.mean) / self.deviation)


@dataclass(frozen=True, eq=False)
class HealthyCluster:
    rounds: tuple[Round, ...]
    kept: int
    core: Floats

    @classmethod
    def fit(cls, points: Floats, ill: Mask) -> "HealthyCluster":
        distances = distance_matrix(points, points)
        radius, minimum = 0.0, 0
        rounds, cores = [], []
        for _ in range(_ROUNDS + 1):
            least = max(minimum, 1)
            (labelling,) = Neighbourhoods(points, least).label([radius], [least])
            if not labelling.core.any():
                break
            main = labelling.labels == np.bincount(labelling.labels + 1)[1:].argmax()
            agreement = float((main[~ill].mean() + (~main)[ill].mean()) / 2)
            rounds.append(Round(radius, minimum, int(labelling.labels.max()) + 1, agreement))
            cores.append(points[main & labelling.core])
            if main.all():
                break
            radius, minimum = next_setting(distances, labelling)
        kept = int(np.argmax([each.agreement for each in rounds]))
        return cls(tuple(rounds), kept, cores[kept])

    def judge(self, points: Floats) -> Verdicts:
        squared, radius = closest(points, self.core).squared, self.rounds[self.kept].radius
        return Verdicts(squared > radius * radius, np.sqrt(squared))


def next_setting(distances: Floats, labelling: Labelling) -> tuple[float, int]:
    """The radius and the minimum, by the two equations."""
    count = len(labelling.labels)
    parts = np.where(labelling.labels == NOISE, count + np.arange(count), labelling.labels)
    _, parts, sizes = np.unique(parts, return_inverse=True, return_counts=True)
    to_others = np.where(parts[:, None] == parts, np.inf, distances).min(axis=1)
    radius = np.mean(np.bincount(parts, to_others) / sizes)
    return float(radius), round(float(np.sum(sizes / (count - sizes))))


@dataclass(frozen=True, eq=False)
class AdaptiveModel:
    features: "_Features"
    selection: Selection
    healthy: HealthyCluster
    adaptation: Adaptation

    @classmethod
    def fit(cls, measurements: Measurements, classes: Classes) -> "AdaptiveModel":
        codes = classes.codes(measurements.table)
        labelled = np.flatnonzero(codes >= 0)
        positions = labelled[sample_positions(len(labelled), _ROWS)]
        features, ill = _Features.fit(measurements, positions), codes[positions] > 0
        if not features.names or len(positions) < _FEWEST_ROWS or ill.all() or not ill.any():
            raise InputError(
                f"The adaptive method needs measurements for at least {_FEWEST_ROWS} patients, "
                "with both outcomes among them."
            )
        matrix = features.matrix(measurements, positions)
        selection = Selection.fit(matrix, ill)
        healthy = HealthyCluster.fit(selection.apply(matrix), ill)
        comparison = compare(
            lambda train, test: judge_unseen(matrix[train], ill[train], matrix[test]),
            classes,
            ill,
            patients_of(measurements.table, positions, matrix),
        )
        names = tuple(features.names[index] for index in selection.chosen)
        adaptation = Adaptation(names, healthy.rounds, healthy.kept, comparison)
        return cls(features, selection, healthy, adaptation)

    def flag(self, measurements: Measurements) -> pd.DataFrame:
        """Findings for the patients outside the main cluster."""
        matrix = self.features.matrix(measurements, np.arange(measurements.table.row_count))
        outside, distances = self.healthy.judge(self.selection.apply(matrix))
        return flag_patients(
            np.flatnonzero(outside),
            fence_score(distances[outside]),
            "unlike the main cluster of patients",
            "Outside the main cluster, so this patient may be ill; no value need be wrong.",
        )


@dataclass(frozen=True)
class _Features:
    """The measurements, and a 0-or-1 column for each label of a category."""

    names: list[str]
    labels: list[tuple[str, object]]

    @classmethod
    def fit(cls, measurements: Measurements, positions: Indexes) -> "_Features":
        features = cls([column.label for column in measurements.columns], [])
        for column in measurements.table.with_role(*CATEGORIES):
            found = _cells(measurements, column.name, positions).dropna().unique().tolist()
            if 2 <= len(found) <= MOST_CLASSES:
                # The second of two labels says nothing that the first has not.
                for label in found if len(found) > 2 else found[:1]:
                    features.labels.append((column.name, label))
                    words = shown_value(column, label_in_words(label))
                    features.names.append(f"{column.label} = {words}")
        return features

    def matrix(self, measurements: Measurements, positions: Indexes) -> Floats:
        columns = list(measurements.matrix(positions).T)
        for name, label in self.labels:
            cells = _cells(measurements, name, positions)
            columns.append(np.where(cells.isna(), np.nan, cells == label))
        return np.column_stack(columns)


def _cells(measurements: Measurements, name: str, positions: Indexes) -> pd.Series:
    return measurements.table.values[name].take(positions).to_pandas()


def judge_unseen(matrix: Floats, ill: Mask, unseen: Floats) -> dict[str, Verdicts]:
    selection = Selection.fit(matrix, ill)
    points, unseen = selection.apply(matrix), selection.apply(unseen)
    verdicts = {"Adaptive DBSCAN": HealthyCluster.fit(points, ill).judge(unseen)}
    peers = {
        "Nearest neighbours": KNeighborsClassifier().fit(points, ill),
        "Support vector machine": SVC().fit(points, ill),
        "Neural network": fit_quietly(small_network(), points, ill.astype(np.intp)),
        "Decision tree": DecisionTreeClassifier(max_depth=4, random_state=0).fit(points, ill),
        "Naive Bayes": GaussianNB().fit(points, ill),
    }
    for name, peer in peers.items():
        is_svm = isinstance(peer, SVC)
        scores = peer.decision_function(unseen) if is_svm else peer.predict_proba(unseen)[:, 1]
        verdicts[name] = Verdicts(peer.predict(unseen).astype(bool), np.nan_to_num(scores))
    return verdicts
