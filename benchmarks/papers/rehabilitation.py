"""Khan and others (2025): does tuned DBSCAN with IQR fences improve the prediction of a score?"""

from pathlib import Path

import numpy as np
from sklearn.metrics import r2_score
from sklearn.preprocessing import minmax_scale

from app.engine.arrays import Floats, Mask
from app.engine.detect.clusters.dbscan_grid import NOISE
from app.engine.detect.clusters.fences import Quartiles
from app.engine.detect.clusters.space import Space
from app.engine.detect.clusters.tuned_dbscan import TunedDBSCAN
from app.engine.detect.options import CheckOptions
from app.engine.predict.sample import Sample
from app.engine.study.arms import FIXED_MINIMUM, FIXED_RADIUS
from app.engine.study.choices import CLEANING_ARMS, Arm, StudyModel, StudyOptions
from app.engine.study.features import Features, correlations
from app.engine.study.models import fit_and_predict, make_model, search_model
from app.engine.study.problem import Problem, pose_problem
from app.engine.study.running import run_study
from app.engine.study.synthetic.synthesiser import Synthesiser
from app.engine.study.verdicts import interval_text, signed
from app.engine.tables.columns import ColumnRole
from app.engine.tables.reading import read_table
from benchmarks.parts import NOT_AVAILABLE, print_table

# Tables 2 to 5: R² for Borg RPE, Timed Up and Go, Romberg and Berg, by LightGBM, XGBoost, the
# forest and AutoML.
CLAIMED = {
    Arm.RAW: [
        [0.9599, 0.9696, 0.9633, 0.9713],
        [0.950, 0.952, 0.948, 0.948],
        [0.961, 0.960, 0.959, 0.962],
        [0.935, 0.915, 0.925, 0.942],
    ],
    Arm.FIXED: [
        [0.805, 0.820, 0.798, 0.858],
        [0.925, 0.936, 0.920, 0.954],
        [0.931, 0.928, 0.925, 0.933],
        [0.931, 0.936, 0.932, 0.954],
    ],
    Arm.TUNED: [
        [0.965, 0.970, 0.963, 0.974],
        [0.941, 0.951, 0.936, 0.958],
        [0.962, 0.970, 0.961, 0.974],
        [0.952, 0.959, 0.950, 0.968],
    ],
    Arm.HYBRID: [
        [0.976, 0.982, 0.975, 0.998],
        [0.963, 0.975, 0.961, 0.993],
        [0.971, 0.987, 0.985, 0.999],
        [0.970, 0.985, 0.975, 0.997],
    ],
}
ROWS, GROWN_ROWS = 1_000, 10_000
# The Mini-BESTest's total stands in for the Berg scale. Its own items would give it away.
COHORTS = {
    "bodyPerformance.csv": ("gripForce", ()),
    "balance-bds.tsv": ("Best_T", ("Best_*",)),
}


def rehabilitation(data: Path, quick: bool) -> None:
    """Each cell is the mean R² of the four models, with AutoML's in brackets."""
    for name, (target, without) in list(COHORTS.items())[: 1 if quick else None]:
        table = read_table(data / "published" / name)
        table = table.take(np.sort(np.random.default_rng(0).permutation(table.row_count)[:ROWS]))
        options = StudyOptions(target=target, without=without, budget=20 if quick else 60)
        reproduced = by_the_paper(pose_problem(table, options), 0.3 if quick else 2)
        study, lines = run_study(table, options), []
        for arm in (Arm.RAW, *CLEANING_ARMS):
            ours, (scores, rows) = study.arm(arm), reproduced.get(arm, (None, 0))
            lines.append(
                [
                    arm.label,
                    _cell(np.mean(CLAIMED[arm], axis=0) if arm in CLAIMED else None),
                    _cell(scores),
                    f"{rows:,}" if rows else "",
                    _cell([score.figures[study.metrics[0]] for score in ours.scores]),
                    f"{signed(ours.gain.value)} ({interval_text(ours.gain)})" if ours.gain else "",
                ]
            )
        if StudyModel.AUTOML not in study.models:
            print(
                "\nThe machine left no time for AutoML, so the leak-free brackets are the forest's."
            )
        print_table([target, "Claimed", "Reproduced", "Rows kept", "Leak-free", "Over raw"], lines)


def by_the_paper(problem: Problem, search_seconds: float) -> dict[Arm, tuple[list[float], int]]:
    """Select, grow and clean the whole table, target included; only then split it, by row."""
    columns = (*problem.predictors, problem.target)
    real = np.column_stack([problem.sample.X, problem.sample.y])
    made = Synthesiser(Arm.GAN, columns, problem.relations, real).sample(GROWN_ROWS - len(real))
    rows = np.vstack([real, made])
    rows = rows[~np.isnan(rows[:, -1])]
    features = Features.fit(problem.predictors, real[:, :-1])
    positive = correlations(features.apply(real[:, :-1]), real[:, -1:])[:, 0] > 0
    whole = Sample(features.apply(rows[:, :-1])[:, positive], rows[:, -1], np.arange(len(rows)))
    measured = [
        at for at in features.sources[positive] if columns[at].role is ColumnRole.MEASUREMENT
    ]
    results = {}
    for arm, abnormal in _abnormal_rows(rows[:, [*measured, -1]]).items():
        kept = whole.take(~abnormal)
        tested = kept.groups % 5 == 0
        train, test = kept.take(~tested), kept.take(tested)
        models = [
            make_model(model, train, 0) for model in StudyModel if model is not StudyModel.AUTOML
        ]
        models.append(search_model(train, 0, search_seconds, lambda: None))
        scores = [r2_score(test.y, fit_and_predict(model, train, test.X, 0)) for model in models]
        results[arm] = scores, len(kept.y)
    return results


def _abnormal_rows(measurements: Floats) -> dict[Arm, Mask]:
    points = Space.fit(measurements).locate(measurements)
    fixed = TunedDBSCAN(eps_grid=[FIXED_RADIUS], min_samples_grid=[FIXED_MINIMUM])
    noise = TunedDBSCAN().fit_predict(points) == NOISE
    beyond = [Quartiles.fit(line).excess(line, CheckOptions.k) > 0 for line in measurements.T]
    return {
        Arm.RAW: np.zeros(len(points), bool),
        Arm.FIXED: fixed.fit_predict(minmax_scale(points)) == NOISE,
        Arm.TUNED: noise,
        Arm.HYBRID: noise | np.any(beyond, axis=0),
    }


def _cell(by_model: Floats | list[float] | None) -> str:
    return NOT_AVAILABLE if by_model is None else f"{np.mean(by_model):.3f} ({by_model[-1]:.3f})"
