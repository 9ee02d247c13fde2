"""From each fold's predictions to a study's figures."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from itertools import compress

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.predict.sample import Sample
from app.engine.sampling import sample_positions
from app.engine.study.choices import CLEANING_ARMS, Arm, StudyModel
from app.engine.study.features import Use
from app.engine.study.metrics import NO_NOISE, Noise, Skill, Truth
from app.engine.study.pacing import Clock
from app.engine.study.problem import Problem
from app.engine.study.results import ArmResult, Fidelity, Score, Study
from app.engine.study.usage import describe_usage
from app.engine.study.verdicts import cleaning_verdict, synthetic_verdict

_PLOTTED_ROWS = 500
SMALLEST_GAIN = 0.001  # Less would matter to nobody, however sure it was.


@dataclass(frozen=True, eq=False)
class ArmFold:
    train: Sample  # As the models are given them.
    test: Floats
    uses: tuple[Use, ...]
    predictions: dict[StudyModel, Floats]
    changed_cells: int
    fidelity: Fidelity | None


@dataclass(frozen=True, eq=False)
class Fold:
    test: Indexes
    arms: dict[Arm, ArmFold]
    repeats: list[Floats] = field(default_factory=list)  # Of AutoML's search on the raw arm.


def truth_of(problem: Problem, folds: Sequence[Fold]) -> Truth:
    tested = problem.sample.take(np.concatenate([fold.test for fold in folds]))
    numbers = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
    return Truth(tested.y, len(problem.classes), tested.groups, numbers)


def predictions_of(folds: Sequence[Fold], arm: Arm) -> dict[StudyModel, Floats]:
    parts = [fold.arms[arm].predictions for fold in folds]
    return {model: np.concatenate([part[model] for part in parts]) for model in parts[0]}


def summarise(
    problem: Problem,
    folds: Sequence[Fold],
    warnings: Sequence[str],
    notes: Sequence[str],
    clock: Clock,
    min_correlation: float,
) -> Study:
    truth = truth_of(problem, folds)
    raw = {model: truth.skill(guess) for model, guess in predictions_of(folds, Arm.RAW).items()}
    noise = _search_noise(folds, truth)
    arms = tuple(_arm_result(arm, folds, truth, raw, noise) for arm in folds[0].arms)
    best = max(arms, key=lambda result: result.mean).arm
    skill = Skill.mean([truth.skill(guess) for guess in predictions_of(folds, best).values()])
    predictable = truth.interval(skill).low > (0.5 if truth.classes else 0)
    target, metric = problem.target.name, truth.metrics[0]
    fits = [part.uses for fold in folds for part in fold.arms.values()]
    used = (Use.USED in uses for uses in zip(*fits, strict=True))
    return Study(
        target=target,
        unit=problem.target.symbol,
        classes=problem.classes,
        predictors=tuple(column.name for column in compress(problem.predictors, used)),
        identifier=problem.table.identifier.name if problem.table.identifier else None,
        folds=len(folds),
        test_rows=len(truth.y),
        test_patients=len(np.unique(truth.patients)),
        metrics=truth.metrics,
        undefined=truth.undefined(),
        arms=arms,
        actual=_plotted(truth, truth.y),
        verdict=cleaning_verdict(target, metric, arms, predictable=predictable),
        synthetic_verdict=synthetic_verdict(metric, arms) if predictable else "",
        warnings=tuple(warnings),
        notes=tuple(notes),
        seconds=round(clock.elapsed, 1),
        usage=describe_usage(problem, fits, min_correlation),
        search_noise=noise.variance**0.5 if folds[0].repeats else None,
    )


def _search_noise(folds: Sequence[Fold], truth: Truth) -> Noise:
    if not folds[0].repeats:
        return NO_NOISE
    repeats = [np.concatenate(parts) for parts in zip(*(f.repeats for f in folds), strict=True)]
    return truth.search_noise(predictions_of(folds, Arm.RAW)[StudyModel.AUTOML], repeats)


def _arm_result(
    arm: Arm, folds: Sequence[Fold], truth: Truth, raw: dict[StudyModel, Skill], noise: Noise
) -> ArmResult:
    predictions, parts = predictions_of(folds, arm), [fold.arms[arm] for fold in folds]
    gains = {model: truth.skill(guess) - raw[model] for model, guess in predictions.items()}
    gain, is_raw = Skill.mean(list(gains.values())), arm is Arm.RAW
    # The best of several arms is ahead by luck alone more often than one time in twenty.
    rivals = sum((it in CLEANING_ARMS) == (arm in CLEANING_ARMS) for it in list(folds[0].arms)[1:])
    in_mean, in_model = noise.of_gain(len(gains)), {StudyModel.AUTOML: noise.of_gain()}
    strict = truth.interval(gain, 1 - 0.05 / max(rivals, 1), in_mean)
    is_clear = strict.low * strict.high > 0 and abs(gain.value) >= SMALLEST_GAIN
    together = np.mean(list(predictions.values()), axis=0)
    return ArmResult(
        arm=arm,
        scores=tuple(
            Score(
                model=model,
                figures=truth.figures(guess),
                gain=None
                if is_raw
                else truth.interval(gains[model], noise=in_model.get(model, NO_NOISE)),
            )
            for model, guess in predictions.items()
        ),
        mean=Skill.mean(list(raw.values())).value + gain.value,
        gain=None if is_raw else truth.interval(gain, noise=in_mean),
        direction=int(np.sign(gain.value)) if is_clear else 0,
        train_rows=round(np.mean([len(part.train.y) for part in parts]).item()),
        changed_cells=sum(part.changed_cells for part in parts),
        fidelity=_mean_fidelity([part.fidelity for part in parts if part.fidelity]),
        predicted=_plotted(truth, together[:, 0]),
        confusion=tuple(map(tuple, truth.confusion(together).tolist())) if truth.classes else (),
    )


def _plotted(truth: Truth, values: Floats) -> tuple[float, ...]:
    shown = sample_positions(len(values), 0 if truth.classes else _PLOTTED_ROWS)
    return tuple(float(f"{value:.6g}") for value in values[shown])


def _mean_fidelity(folds: Sequence[Fidelity]) -> Fidelity | None:
    def mean(name: str) -> float | None:
        known = [value for fold in folds if (value := getattr(fold, name)) is not None]
        return float(np.mean(known)) if known else None

    if not folds:
        return None
    return Fidelity(**{each.name: mean(each.name) for each in fields(Fidelity)})  # type: ignore[arg-type]
