"""Does the cleaning study find a gain where there is one, and none where there is none?

python -m benchmarks.study [--data FOLDER] [--quick] [--part seeded|shuffled|null|budget ...]
"""

import subprocess
import sys
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from unittest.mock import patch

import msgspec
import numpy as np
import pandas as pd

from app.engine.predict.sample import Sample
from app.engine.study.arms import Cleaner, Treated
from app.engine.study.choices import CLEANING_ARMS, SYNTHETIC_ARMS, Arm, StudyModel, StudyOptions
from app.engine.study.metrics import Skill
from app.engine.study.pacing import Clock
from app.engine.study.problem import Problem, pose_problem
from app.engine.study.results import Study
from app.engine.study.running import Trial, run_study
from app.engine.study.summary import Fold, predictions_of, summarise, truth_of
from app.engine.tables.frames import table_from_frame
from benchmarks.parts import print_table, run_parts
from benchmarks.seeded_errors import seed as seed_errors

TARGET = "gripForce"
COHORTS = {"bodyPerformance.csv": TARGET, "balance-bds.tsv": "FES_T"}
RATE, BUDGET, NULL_BUDGET = 0.05, 60, 20


def as_typed(path: Path) -> pd.DataFrame:
    separator = "\t" if path.suffix == ".tsv" else ","
    return pd.read_csv(path, sep=separator, dtype=str, keep_default_na=False)


def run_folds(problem: Problem, options: StudyOptions) -> list[Fold]:
    return Trial(problem, options, Clock(monotonic(), None)).run()


def seeded(data: Path, quick: bool) -> None:
    """Errors in training and test rows alike. The true table has the same folds as the spoilt."""
    typed = as_typed(data / "clean" / "fitness.csv")
    true = pose_problem(table_from_frame(typed), StudyOptions(target=TARGET))
    true_folds, folds = [], []
    for seed in range(1 if quick else 5):
        options = StudyOptions(target=TARGET, budget=None, seed=seed)
        cells, _ = seed_errors(typed.drop(columns=TARGET), RATE, seed)
        spoilt = pose_problem(table_from_frame(cells.assign(**{TARGET: typed[TARGET]})), options)
        sample = Sample(spoilt.sample.X, true.sample.y, true.sample.groups)
        folds += run_folds(replace(spoilt, sample=sample), options)
        true_folds += run_folds(true, replace(options, cleaning=()))
    truth = truth_of(true, folds)

    def skill(arm: Arm, among: list[Fold] = folds) -> Skill:
        return Skill.mean([truth.skill(guess) for guess in predictions_of(among, arm).values()])

    def difference(first: Skill, second: Skill) -> str:
        gain = truth.interval(first - second)
        return f"{gain.value:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})"

    raw, ours, ceiling = skill(Arm.RAW), skill(Arm.CORRECTED), skill(Arm.RAW, true_folds)
    arms = {"No errors": ceiling} | {arm.label: skill(arm) for arm in (Arm.RAW, *CLEANING_ARMS)}
    print_table(
        ["Arm", "R²", "Over raw (95% interval)", "Loss won back", "Ours over it (95% interval)"],
        (
            [
                name,
                f"{own.value:.4f}",
                difference(own, raw) if own.value != raw.value else "",
                f"{(own - raw).value / (ceiling - raw).value:.0%}",
                difference(ours, own) if own.value != ours.value else "",
            ]
            for name, own in arms.items()
        ),
    )


def shuffled(data: Path, quick: bool) -> None:
    """With nothing to learn, any R² above 0 would be a leak. Each cell is the best model's."""
    studies = []
    for name, target in COHORTS.items():
        typed = as_typed(data / "published" / name)
        typed = typed.head(1000) if quick else typed
        # A patient's rows keep sharing one target, as a leak between folds would need.
        patients = typed.get("Subject", typed.index)
        own = typed[target].groupby(patients).first()
        dealt = pd.Series(np.random.default_rng(0).permutation(own), own.index)
        typed[target] = dealt[patients].to_numpy()
        options = StudyOptions(target=target, budget=20 if quick else 90, synthetic=SYNTHETIC_ARMS)
        studies.append(run_study(table_from_frame(typed), options))

    def best(study: Study, arm: Arm) -> str:
        return f"{max(score.figures[study.metrics[0]] or 0 for score in study.arm(arm).scores):.3f}"

    print_table(
        ["Arm", *COHORTS], ([arm.label, *(best(study, arm) for study in studies)] for arm in Arm)
    )
    print_table(
        ["Table", "Models"],
        ([name, ", ".join(study.models)] for name, study in zip(COHORTS, studies, strict=True)),
    )


def null(data: Path, quick: bool) -> None:
    """Every cleaning arm only drops five random rows, so each verdict is a false one.

    In the last studies, the arms shuffle Pima's glucose instead, which does real harm.
    """
    table = table_from_frame(as_typed(data / "published" / "pima.csv"))
    problem = pose_problem(table, StudyOptions(target="Outcome"))
    glucose = [column.name for column in problem.predictors].index("Glucose")
    real_treat, rng = Cleaner.treat, np.random.default_rng(0)

    def drop_rows(cleaner: Cleaner, arm: Arm) -> Treated:
        raw = real_treat(cleaner, Arm.RAW)
        kept = rng.permutation(len(raw.train.y)) >= (0 if arm is Arm.RAW else 5)
        return Treated(raw.train.take(kept), raw.test)

    def shuffle_glucose(cleaner: Cleaner, arm: Arm) -> Treated:
        raw = real_treat(cleaner, Arm.RAW)
        X = raw.train.X.copy()
        if arm is not Arm.RAW:
            rng.shuffle(X[:, glucose])
        return Treated(replace(raw.train, X=X), raw.test)

    def run(change: Callable[[Cleaner, Arm], Treated], seed: int) -> list[Fold]:
        options = StudyOptions(target="Outcome", budget=NULL_BUDGET, seed=seed)
        with patch.object(Cleaner, "treat", change):
            return Trial(problem, options, Clock(monotonic(), options.budget)).run()

    def judge(runs: list[list[Fold]], models: Sequence[StudyModel], repeats: bool) -> str:
        studies = []
        for folds in deepcopy(runs):
            for fold in folds:
                if not repeats:
                    fold.repeats.clear()
                for part in fold.arms.values():
                    for model in set(StudyModel) - set(models):
                        del part.predictions[model]
            studies.append(summarise(problem, folds, (), (), Clock(monotonic(), None), 0))
        verdicts = sum(any(result.direction for result in study.arms) for study in studies)
        gains = [result.gain for study in studies for result in study.arms if result.gain]
        apart = sum(gain.low * gain.high > 0 for gain in gains)
        return f"{verdicts} of {len(studies)}; {apart} of {len(gains)}"

    lines = []
    for name, change, count in (("Five rows", drop_rows, 40), ("Glucose", shuffle_glucose, 5)):
        runs = [run(change, seed) for seed in range(2 if quick else count)]
        runs = [folds for folds in runs if folds[0].repeats]  # Those that had time for AutoML.
        for label, models in (("All four", list(StudyModel)), ("AutoML", [StudyModel.AUTOML])):
            lines.append([name, label, judge(runs, models, False), judge(runs, models, True)])
    print("\nStudies with a verdict; arms whose 95% interval excludes 0")
    print_table(["Change", "Models", "Without the allowance", "With it"], lines)


def budget(data: Path, quick: bool) -> None:
    """The whole command, from a cold start."""
    lines = []
    for name, target in list(COHORTS.items())[: 1 if quick else None]:
        with TemporaryDirectory() as out:
            command = ["study", str(data / "published" / name), "--target", target, "--out", out]
            began = monotonic()
            subprocess.run(
                [sys.executable, "-m", "app.cli", *command, "--budget", str(BUDGET)],
                check=True,
                capture_output=True,
            )
            took = monotonic() - began
            study = msgspec.json.decode(Path(out, "study.json").read_bytes(), type=Study)
        rows = f"{study.arms[0].train_rows:,}", f"{study.test_rows:,}"
        lines.append([name, str(BUDGET), f"{took:.1f}", str(len(study.models)), *rows])
    print_table(["Table", "Budget", "Seconds", "Models", "Training rows", "Test rows"], lines)


if __name__ == "__main__":
    run_parts(__doc__, [seeded, shuffled, null, budget])
