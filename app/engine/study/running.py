"""Running a study: every arm and model on every fold, within the budget."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from app.engine.arrays import Floats, Indexes
from app.engine.errors import InputError
from app.engine.mapping import Mapper
from app.engine.predict.sample import Sample
from app.engine.progress import Progress, silent
from app.engine.study.arms import Cleaner, Treated
from app.engine.study.choices import SYNTHETIC_ARMS, Arm, StudyModel, StudyOptions, missing_boosters
from app.engine.study.features import Features, Use, target_columns
from app.engine.study.giveaways import find_giveaways
from app.engine.study.models import fit_and_predict, make_model, search_model
from app.engine.study.pacing import Clock, Pace, affordable_rows
from app.engine.study.problem import FOLDS, Problem, pose_problem, sample_patients
from app.engine.study.results import Study
from app.engine.study.summary import ArmFold, Fold, summarise
from app.engine.study.synthetic.augmenting import augment
from app.engine.tables.table import Table

_FIXED_SHARE = 0.6  # Of the time, where AutoML and its repeats are to follow.
_GAN_SHARE = 0.35  # Of a fold's time.
_CLEANING_COST = 3  # All of a fold's cleaning takes about as long as this many arms' models.
_SHORTEST_SEARCH = 0.1  # Seconds.
_REPEATS = 2  # Further searches of each fold's raw rows, which show how much of a search is luck.


def run_study(
    table: Table,
    options: StudyOptions,
    *,
    progress: Progress = silent,
    started: float | None = None,
    mapper: Mapper = map,
) -> Study:
    """`started` is when the budget began, by `time.monotonic`, if that was before this call."""
    clock = Clock(started or monotonic(), options.budget)
    options.require_extras()
    progress(0, "Preparing the rows")
    problem = pose_problem(table, options)
    giveaways = find_giveaways(problem)
    trial = Trial(problem, options, clock, progress, mapper)
    folds = trial.run()
    progress(1, "Scoring")
    notes = [*problem.notes, *trial.notes]
    return summarise(problem, folds, giveaways, notes, clock, options.min_correlation)


@dataclass(eq=False)
class Trial:
    problem: Problem
    options: StudyOptions
    clock: Clock
    progress: Progress = silent
    mapper: Mapper = map
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        wanted = self.options.models or tuple(StudyModel)
        if missing := (missing_boosters() if wanted != (StudyModel.FOREST,) else ""):
            if self.options.models:
                raise InputError(missing)
            self.notes.append(f"Only the forest ran. {missing}")
        models = (StudyModel.FOREST,) if missing else wanted
        self._fixed = [
            model for model in StudyModel if model in models and model is not StudyModel.AUTOML
        ]
        self._searches = StudyModel.AUTOML in models and self.options.budget is not None
        self._classes = len(self.problem.classes)
        self._share_done = 0.0

    def __getstate__(self) -> dict[str, Any]:
        """A copy on another machine works on one arm, and nobody watches it."""
        return vars(self) | {"progress": silent, "mapper": map}

    def run(self) -> list[Fold]:
        with threadpool_limits(1), warnings.catch_warnings():
            # LightGBM invents names for unnamed columns, and then misses them.
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            folds = self._run_fixed()
            if self._searches:
                self._run_searches(folds)
        return folds

    def _run_fixed(self) -> list[Fold]:
        splits = list(self.problem.folds(self.options.seed))
        self._warm_up(splits[0][0])
        if self.mapper is not map:
            list(self.mapper(self._warm_up, [splits[0][0]] * len(self.options.arms)))
        share = (_FIXED_SHARE if self._fixed else 0.3) if self._searches else 1.0
        end = monotonic() + share * self.clock.left
        model_share = 1 - _GAN_SHARE * (Arm.GAN in self.options.arms)
        arm_count = len(self.options.arms) + len(self.options.synthetic) * self.options.growth
        rows = affordable_rows(
            lambda size: self._try_models(splits[0][0], size),
            max(len(train) for train, _ in splits),
            (end - monotonic()) / FOLDS * model_share / (arm_count + _CLEANING_COST),
        )
        pace, folds, fewest = Pace(end, rows), list[Fold](), 1.0
        while (number := len(folds)) < FOLDS:
            train, test = splits[number]
            chosen, arms = self._take(train, pace.plan(FOLDS - number), number), {}
            if folds and not self.clock.allows(pace.cost_of(len(chosen))):
                break
            for arm, part in self._run_arms(number, chosen, test, pace.seconds * _GAN_SHARE):
                arms[arm] = part
                is_late = pace.is_late(len(chosen), len(arms) / len(self.options.arms))
                if is_late or (folds and not self.clock.allows(0)):
                    break
            if len(arms) == len(self.options.arms):
                folds.append(Fold(test, arms))
                fewest = min(fewest, len(chosen) / len(train))
        if fewest < 1:
            self.notes.append(
                f"To keep to the budget, a fold trained on as few as {fewest:.0%} of its rows, "
                "alike in every arm. A longer budget would use more."
            )
        if len(folds) < FOLDS:
            self.notes.append(f"The time ran out after {len(folds)} of the {FOLDS} folds.")
        return folds

    def _run_arms(
        self, number: int, train: Indexes, test: Indexes, gan_seconds: float
    ) -> Iterator[tuple[Arm, ArmFold]]:
        arms, cleaner = self.options.arms, Cleaner(self.problem, train, test)
        steps = self._steps(f"Fold {number + 1} of {FOLDS}", number, arms)
        run = partial(self._run_arm, cleaner, (train, test), gan_seconds)
        for arm, (part, note) in zip(arms, self.mapper(run, steps), strict=True):
            if note and note not in self.notes:
                self.notes.append(note)
            yield arm, part

    def _steps(self, title: str, fold: int, arms: Sequence[Arm]) -> Iterator[tuple[Arm, str]]:
        """Each arm with its step, which is told as the arm is taken up."""
        for at, arm in enumerate(arms):
            step = f"{title}: {arm.label}"
            self._tell(step, (fold + at / len(arms)) / FOLDS)
            yield arm, step

    def _run_arm(
        self, cleaner: Cleaner, rows: tuple[Indexes, Indexes], seconds: float, turn: tuple[Arm, str]
    ) -> tuple[ArmFold, str]:
        arm, step = turn
        treated, fidelity = cleaner.treat(arm), None
        if arm in SYNTHETIC_ARMS:
            on_step = partial(self._tell, step)
            grown, fidelity = augment(
                arm, self.problem, rows, self.options, seconds=seconds, on_step=on_step
            )
            treated = Treated(grown, treated.test)
        raw = self.problem.sample.X[rows[1]]
        changed = int(np.sum(~np.isclose(raw, treated.test, 0, 0, equal_nan=True)))
        train, test, uses = self._inputs(treated)
        predictions = dict(self._predict(train, test))
        return ArmFold(train, test, uses, predictions, changed, fidelity), treated.note

    def _run_searches(self, folds: list[Fold]) -> None:
        """AutoML counts only if it reaches every arm, and every repeat, of every fold."""
        arms, found = self.options.arms, list[list[Floats]]()
        searches = [(arm, 0) for arm in arms] + [(Arm.RAW, 1 + n) for n in range(_REPEATS)]
        overrun = 1.5  # The time that a search and its refit take, over the time that it is given.
        for number, fold in enumerate(folds):
            began = monotonic()
            seconds = self.clock.left / (len(folds) - number) / len(searches) / overrun
            too_short = not number and seconds < _SHORTEST_SEARCH
            seconds = max(seconds, _SHORTEST_SEARCH)
            title = f"AutoML, fold {number + 1} of {len(folds)}"
            steps = self._steps(title, number, [arm for arm, _ in searches])
            turns = (
                (fold.arms[arm], seed, step)
                for (arm, step), (_, seed) in zip(steps, searches, strict=True)
                if not self._fixed or (not too_short and self.clock.allows(seconds))
            )
            predictions = list(self.mapper(partial(self._search, seconds), turns))
            if len(predictions) < len(searches):
                self.notes.append("The budget left no time for AutoML.")
                return
            found.append(predictions)
            overrun = max(1.0, (monotonic() - began) / len(searches) / seconds)
        for fold, predictions in zip(folds, found, strict=True):
            for arm, predicted in zip(arms, predictions[: len(arms)], strict=True):
                fold.arms[arm].predictions[StudyModel.AUTOML] = predicted
            fold.repeats.extend(predictions[len(arms) :])

    def _search(self, seconds: float, turn: tuple[ArmFold, int, str]) -> Floats:
        part, seed, step = turn
        best = search_model(part.train, self._classes, seconds, partial(self._tell, step), seed)
        return fit_and_predict(best, part.train, part.test, self._classes)

    def _warm_up(self, train: Indexes) -> None:
        """Load the libraries before anything is timed."""
        self._tell("Loading the models")
        self._try_models(train, 30)
        if self._searches:
            import flaml  # noqa: F401
        if Arm.GAN in self.options.arms:
            import app.engine.study.synthetic.gan  # noqa: F401

    def _try_models(self, train: Indexes, size: int) -> None:
        rows = self.problem.sample.take(self._take(train, size))
        sample, test, _ = self._inputs(Treated(rows, rows.X[: len(rows.y) // 4 + 1]))
        list(self._predict(sample, test))

    def _take(self, train: Indexes, size: int, fold: int = 0) -> Indexes:
        """Drawn anew for each fold, or one lucky draw would pass for five results."""
        patients = self.problem.sample.groups[train]
        return train[sample_patients(patients, size, self.options.seed + 1 + fold)]

    def _inputs(self, treated: Treated) -> tuple[Sample, Floats, tuple[Use, ...]]:
        train = treated.train
        features = Features.fit(self.problem.predictors, train.X).correlated(
            train.X, target_columns(train.y, self._classes), self.options.min_correlation
        )
        # Single precision halves what waits for AutoML, and the trees use no more.
        X, test = (features.apply(part).astype("f4") for part in (train.X, treated.test))
        return Sample(X, train.y, train.groups), test, features.uses

    def _predict(self, train: Sample, test: Floats) -> Iterator[tuple[StudyModel, Floats]]:
        for model in self._fixed:
            estimator = make_model(model, train, self._classes)
            yield model, fit_and_predict(estimator, train, test, self._classes)

    def _tell(self, step: str, share_of_fixed: float = 0.0) -> None:
        """AutoML fills the budget, so with it the clock is the best measure of progress."""
        budget = self.options.budget
        share = self.clock.elapsed / budget if budget and self._searches else share_of_fixed
        self._share_done = min(max(self._share_done, share), 0.99)
        self.progress(self._share_done, step)
