"""The 50-cell DBSCAN search beside scikit-learn's loop and the C++ `dbscan` package.

    python -m benchmarks.dbscan [--data FOLDER] [--quick]

Ours scores only the settings that give two sizeable clusters, by their silhouette on a sample.
scikit-learn is timed doing the same, and then as a plain loop that scores each setting on all rows.
With --quick the peers run five settings across the grid, and their times are multiplied by ten.

The rows are NHANES 2011-2016 (CDC, National Center for Health Statistics) and Kaggle's
cardiovascular table (sulianova).
"""

from functools import partial
from itertools import product
from pathlib import Path

import dbscan
import numpy as np
import pandas as pd
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.preprocessing import RobustScaler, StandardScaler

from app.engine.arrays import Floats, Indexes
from app.engine.detect.clusters.dbscan_grid import NOISE, Neighbourhoods
from app.engine.detect.clusters.tuned_dbscan import TunedDBSCAN
from app.engine.detect.clusters.tuning import SILHOUETTE_ROWS, sizeable_clusters
from app.engine.sampling import sample_positions
from benchmarks.parts import make_parser, timed

RADII = np.linspace(0.8, 2.6, 10).tolist()
MINIMUMS = [3, 5, 10, 15, 20]
Setting = tuple[float, int]
Grid = dict[Setting, Indexes]


def nhanes(data: Path, rows: int) -> Floats:
    """Complete rows of the ten best-filled measurements, standardised."""
    numbers = pd.read_csv(data / "nhanes-2011-2016.csv").select_dtypes("number")
    graded = numbers.loc[:, numbers.nunique().between(20, len(numbers) - 1)]
    complete = graded[graded.count().nlargest(10).index].dropna()
    return StandardScaler().fit_transform(complete.sample(rows, random_state=0))


def cardio(data: Path, rows: int) -> Floats:
    table = pd.read_csv(data / "published" / "cardio_train.csv", sep=";", nrows=rows)
    return RobustScaler().fit_transform(table[["age", "height", "weight", "ap_hi", "ap_lo"]])


def scikit_learn_labels(points: Floats, settings: list[Setting]) -> Grid:
    return {cell: DBSCAN(cell[0], min_samples=cell[1]).fit_predict(points) for cell in settings}


def sampled_scores(points: Floats, grid: Grid) -> None:
    sample = sample_positions(len(points), SILHOUETTE_ROWS)
    for labels in grid.values():
        if len(sizeable_clusters(labels)) > 1:
            silhouette_score(points[sample], labels[sample])


def full_scores(points: Floats, grid: Grid) -> None:
    for labels in grid.values():
        if len(set(labels)) > 1:
            silhouette_score(points, labels)


def cpp_search(points: Floats, settings: list[Setting]) -> Grid:
    points = np.ascontiguousarray(points)
    return {cell: dbscan.DBSCAN(points, *cell)[0] for cell in settings}


def compare_searches(points: Floats, quick: bool) -> None:
    grid = list(product(RADII, MINIMUMS))
    settings = list(zip(RADII[::2], MINIMUMS, strict=True)) if quick else grid
    scale = len(grid) / len(settings)
    ours = TunedDBSCAN(eps_grid=RADII, min_samples_grid=MINIMUMS)
    _, our_wall, our_cpu = timed(lambda: ours.fit(points))
    theirs, *labelling = timed(lambda: scikit_learn_labels(points, settings))
    sampled, full = (
        np.add(labelling, timed(partial(scores, points, theirs))[1:]) * scale
        for scores in (sampled_scores, full_scores)
    )
    _, *cpp_times = timed(lambda: cpp_search(points, settings))
    print(f"## 50 settings on {len(points):,} rows by {points.shape[1]} columns\n")
    if quick:
        print(f"The peers' times are those of {len(settings)} settings, times {scale:.0f}.\n")
    print("| Search | Seconds | CPU seconds | Times ours | Times our CPU |\n|---|--:|--:|--:|--:|")
    for name, (wall, cpu) in {
        f"TunedDBSCAN, with silhouettes on {SILHOUETTE_ROWS} rows": (our_wall, our_cpu),
        "scikit-learn, with the same silhouettes": sampled,
        "`dbscan` (C++), labels only": np.multiply(cpp_times, scale),
        "scikit-learn, with every silhouette on all rows": full,
    }.items():
        print(f"| {name} | {wall:.2f} | {cpu:.2f} | {wall / our_wall:.0f} | {cpu / our_cpu:.0f} |")
    labellings = Neighbourhoods(points, max(MINIMUMS)).label(RADII, MINIMUMS)
    labels = {(own.radius, own.minimum): own.labels for own in labellings}
    same = sum(np.array_equal(labels[setting], theirs[setting]) for setting in settings)
    print(f"\nSettings whose labels equal scikit-learn's: {same} of {len(theirs)}.\n")


def measure_agreement(points: Floats) -> None:
    """A sample's minimum stands for a proportionally larger one among all the rows."""
    print(f"## Tuning on a sample, against exact DBSCAN on all {len(points):,} rows\n")
    print("| Sample | Seconds | Noise | Exact noise | Same verdict | Adjusted Rand |")
    print("|--:|--:|--:|--:|--:|--:|")
    for size in (3_000, 10_000, 30_000):
        if size >= len(points):
            break
        model, wall, _ = timed(lambda size=size: TunedDBSCAN(max_samples=size).fit(points))
        minimum = round(model.min_samples_ * len(points) / size)
        exact = dbscan.DBSCAN(np.ascontiguousarray(points), model.eps_, minimum)[0]
        noise, exact_noise = model.labels_ == NOISE, exact == NOISE
        print(
            f"| {size:,} | {wall:.2f} | {noise.mean():.2%} | {exact_noise.mean():.2%} "
            f"| {np.mean(noise == exact_noise):.2%} "
            f"| {adjusted_rand_score(exact, model.labels_):.3f} |"
        )


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--quick", action="store_true", help="run the peers on five settings")
    parser.add_argument("--rows", type=int, default=10_000, help="rows for the search")
    parser.add_argument("--large-rows", type=int, default=70_000, help="rows for the agreement")
    arguments = parser.parse_args()
    compare_searches(nhanes(arguments.data, arguments.rows), arguments.quick)
    measure_agreement(cardio(arguments.data, arguments.large_rows))


if __name__ == "__main__":
    main()
