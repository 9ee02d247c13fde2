"""The figures of a model card, from held-out log-odds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.engine.arrays import Floats
from app.engine.predict.card import (
    Benefit,
    Breakdown,
    CalibrationBin,
    Figure,
    ModelCard,
    Performance,
    Referral,
)
from app.engine.predict.logistic import expit, fit_calibration
from app.engine.predict.sample import Sample
from app.engine.predict.specification import Specification

Z_95 = 1.959964
_LEAST_FOR_AUC = 5
_LEAST_IN_GROUP = 20  # A smaller group's figures would come close to describing its patients.
_AGE_BANDS = (("Under 40", 0, 40), ("40 to 59", 40, 60), ("60 or more", 60, np.inf))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Log-odds from models that never saw these rows."""

    sample: Sample
    logits: Floats

    def where(self, chosen: NDArray[np.bool_]) -> "HeldOut":
        return HeldOut(self.sample.take(chosen), self.logits[chosen])


def auc(held: HeldOut) -> Figure:
    value, influence = _placements(held)
    margin = _margin(influence, held.sample)
    return Figure(value, max(value - margin, 0.0), min(value + margin, 1.0))


def auc_gain(held: HeldOut, other: HeldOut) -> Figure:
    """The first AUC less the second, on the same rows."""
    (first, mine), (second, theirs) = _placements(held), _placements(other)
    return _around(first - second, _margin(mine - theirs, held.sample))


def model_based_auc(logits: Floats) -> float:
    """The AUC to expect if these log-odds are right: van Klaveren's model-based concordance."""
    ill = np.sort(expit(logits))
    well = 1 - ill
    return float(ill @ (well.cumsum() - well / 2) / (ill.sum() * well.sum()))


def brier_gain(held: HeldOut, other: HeldOut) -> Figure:
    """How much lower the first Brier score is than the second, on the same rows."""
    y = held.sample.y
    return mean_of((expit(other.logits) - y) ** 2 - (expit(held.logits) - y) ** 2, held.sample)


def mean_of(values: Floats, sample: Sample) -> Figure:
    """Of one value for each row."""
    return _around(float(values.mean()), _margin((values - values.mean()) / len(values), sample))


def performance(name: str, held: HeldOut) -> Performance:
    y, chance = held.sample.y, expit(held.logits)
    events = int(y.sum())
    enough = min(events, len(y) - events) >= _LEAST_FOR_AUC
    return Performance(
        name=name,
        rows=len(y),
        events=events,
        auc=auc(held) if enough else None,
        slope=float(fit_calibration(held.logits, y).coefficients[1]) if enough else None,
        predicted=float(chance.mean()),
        brier=float(np.mean((chance - y) ** 2)),
    )


def write_card(
    specification: Specification,
    held: HeldOut,
    *,
    data: str,
    credit: str,
    validation: str,
    more: tuple[Breakdown, ...] = (),
) -> ModelCard:
    y, chance = held.sample.y, expit(held.logits)
    return ModelCard(
        data=data,
        credit=credit,
        validation=validation,
        overall=performance("All patients", held),
        referral=_referral(y, chance, specification.target_sensitivity),
        calibration=tuple(_calibration(y, chance)),
        decision_curve=tuple(_decision_curve(y, chance)),
        breakdowns=(*_subgroups(specification, held), *more),
    )


def _placements(held: HeldOut) -> tuple[float, Floats]:
    return auc_with_influence(held.sample.y == 1, held.logits)


def auc_with_influence(ill: NDArray[np.bool_], scores: Floats) -> tuple[float, Floats]:
    """The AUC, and each row's influence on it (DeLong, DeLong and Clarke-Pearson, 1988)."""
    cases, controls = scores[ill], scores[~ill]
    beaten, beating = _share_below(cases, controls), 1 - _share_below(controls, cases)
    value = float(beaten.mean())
    influence = np.empty(len(ill))
    influence[ill] = (beaten - value) / len(cases)
    influence[~ill] = (beating - value) / len(controls)
    return value, influence


def _share_below(values: Floats, others: Floats) -> Floats:
    ordered = np.sort(others)
    below = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
    return below / (2 * len(others))


def _margin(influence: Floats, sample: Sample) -> float:
    # Summed by patient first: a patient's visits are not independent evidence.
    return Z_95 * float(np.linalg.norm(np.bincount(sample.groups, weights=influence)))


def _around(value: float, margin: float) -> Figure:
    return Figure(value, value - margin, value + margin)


def _referral(y: Floats, chance: Floats, sensitivity: float) -> Referral:
    exact = float(np.quantile(chance[y == 1], 1 - sensitivity, method="lower"))
    # Rounded down to a figure that people can quote, which only raises the sensitivity.
    steps = 100 if exact >= 0.1 else 1000
    threshold = math.floor(exact * steps) / steps
    referred = chance >= threshold
    return Referral(
        threshold=threshold,
        sensitivity=float(referred[y == 1].mean()),
        specificity=float(1 - referred[y == 0].mean()),
        share_referred=float(referred.mean()),
        positive_value=float(y[referred].mean()),
    )


def _calibration(y: Floats, chance: Floats) -> Iterator[CalibrationBin]:
    count = min(10, max(1, len(y) // _LEAST_IN_GROUP))
    for rows in np.array_split(chance.argsort(kind="stable"), count):
        share, widening = float(y[rows].mean()), Z_95**2 / len(rows)
        # Wilson's interval, which stays sensible for a bin with no events.
        middle = (share + widening / 2) / (1 + widening)
        margin = math.sqrt(widening * share * (1 - share) + widening**2 / 4) / (1 + widening)
        observed = Figure(share, max(middle - margin, 0), min(middle + margin, 1))
        yield CalibrationBin(float(chance[rows].mean()), observed, len(rows))


def _decision_curve(y: Floats, chance: Floats) -> Iterator[Benefit]:
    highest = min(0.8, 4 * float(y.mean()))
    for threshold in np.linspace(highest / 40, highest, 40).tolist():
        worth = y - (1 - y) * threshold / (1 - threshold)
        yield Benefit(threshold, float(np.mean(worth * (chance >= threshold))), float(worth.mean()))


def _subgroups(specification: Specification, held: HeldOut) -> Iterator[Breakdown]:
    columns = dict(zip((f.key for f in specification.inputs), held.sample.X.T, strict=True))
    age = columns["age"]
    splits = {"By age": {name: (age >= low) & (age < high) for name, low, high in _AGE_BANDS}}
    if "sex" in columns:
        sexes = enumerate(specification.field("sex").choices)
        splits = {"By sex": {sex.label: columns["sex"] == code for code, sex in sexes}, **splits}
    for title, groups in splits.items():
        large = {name: rows for name, rows in groups.items() if rows.sum() >= _LEAST_IN_GROUP}
        if large:
            yield Breakdown(title, tuple(performance(n, held.where(r)) for n, r in large.items()))
