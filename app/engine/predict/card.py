"""What a model card says. Every figure is an aggregate over held-out patients."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Performance:
    name: str
    rows: int
    events: int
    auc: Figure | None  # None where there are too few patients of either outcome.
    slope: float | None
    predicted: float  # The mean probability, to set against events / rows.
    brier: float


@dataclass(frozen=True)
class CalibrationBin:
    predicted: float
    observed: Figure
    rows: int


@dataclass(frozen=True)
class Benefit:
    """A point of the decision curve: true positives net of false ones, for each patient."""

    threshold: float
    model: float
    everyone: float


@dataclass(frozen=True, kw_only=True)
class Referral:
    threshold: float
    sensitivity: float
    specificity: float
    share_referred: float
    positive_value: float


@dataclass(frozen=True)
class Breakdown:
    title: str
    parts: tuple[Performance, ...]


@dataclass(frozen=True, kw_only=True)
class ModelCard:
    data: str
    credit: str
    validation: str
    overall: Performance
    referral: Referral
    calibration: tuple[CalibrationBin, ...]
    decision_curve: tuple[Benefit, ...]
    breakdowns: tuple[Breakdown, ...]
    synthetic: bool = False  # The patients that it learnt from were invented.
