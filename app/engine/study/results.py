"""What a study found. Light to import, and it converts to JSON and back."""

from dataclasses import dataclass
from enum import StrEnum

from app.engine.predict.card import Figure
from app.engine.study.choices import Arm, StudyModel


class Metric(StrEnum):
    R2 = "r2"
    MAE = "mae"
    MSE = "mse"
    RMSE = "rmse"
    RMSLE = "rmsle"
    MAPE = "mape"
    AUC = "auc"
    ACCURACY = "accuracy"
    PRECISION = "precision"
    RECALL = "recall"
    F1 = "f1"
    SPECIFICITY = "specificity"

    @property
    def label(self) -> str:
        if self is Metric.R2:
            return "R²"
        return self.upper() if len(self) <= len("rmsle") else self.capitalize()


@dataclass(frozen=True, kw_only=True)
class Score:
    """One model under one arm, on the test rows of every fold."""

    model: StudyModel
    figures: dict[Metric, float | None]  # None where the metric is undefined for the target.
    gain: Figure | None  # In the first metric, over the same model on raw data.


@dataclass(frozen=True, kw_only=True)
class Fidelity:
    """Synthetic rows against the real rows that they were learnt from."""

    ks: float | None  # The mean Kolmogorov-Smirnov distance of the numbers.
    correlation_error: float | None  # The mean absolute error of Pearson's r, over their pairs.
    label_distance: float | None  # The mean total variation distance of the categories.
    # The median distance to the nearest training row, over that of real rows that were held out.
    # Below 1, the synthetic rows lie nearer to the patients than other patients do.
    closeness: float | None
    copies: float  # The share that repeat a training row exactly.


@dataclass(frozen=True, kw_only=True)
class ArmResult:
    arm: Arm
    scores: tuple[Score, ...]
    mean: float  # Of the first metric, over the models.
    gain: Figure | None  # Of that mean, over raw.
    # 1 for better than raw and -1 for worse, after allowing for the number of arms; otherwise 0.
    direction: int
    train_rows: int  # In a fold, on average.
    changed_cells: int  # Corrected or estimated, among the test rows.
    fidelity: Fidelity | None
    # For a number, the models' mean prediction at each of `Study.actual`.
    predicted: tuple[float, ...]
    # For a class, the test rows by actual class and then by predicted class.
    confusion: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class ColumnGroup:
    columns: tuple[str, ...]
    reason: str


@dataclass(frozen=True, kw_only=True)
class Usage:
    """Every column but the target, by how many of the training sets gave it to the models."""

    always: tuple[str, ...]
    sometimes: tuple[ColumnGroup, ...]
    never: tuple[ColumnGroup, ...]


@dataclass(frozen=True, kw_only=True)
class Study:
    target: str
    unit: str
    classes: tuple[str, ...]  # Empty for a number.
    predictors: tuple[str, ...]  # Those that reached a model. In 1.0.0, all that were offered.
    identifier: str | None
    folds: int
    test_rows: int
    test_patients: int
    metrics: tuple[Metric, ...]  # Arms are compared on the first.
    undefined: dict[Metric, str]  # Why a metric has no value.
    arms: tuple[ArmResult, ...]  # Raw comes first.
    actual: tuple[float, ...]  # A sample of the test rows' targets.
    verdict: str
    synthetic_verdict: str
    warnings: tuple[str, ...]  # Columns that give the target away.
    notes: tuple[str, ...]
    seconds: float
    usage: Usage | None = None  # None in a study that 1.0.0 stored.
    # The standard deviation of AutoML's first metric between searches of the same rows.
    search_noise: float | None = None

    @property
    def ignores_search_noise(self) -> bool:
        """Whether AutoML counted in the verdict with no allowance for its luck, as in 1.0.0."""
        return StudyModel.AUTOML in self.models and self.search_noise is None

    @property
    def models(self) -> tuple[StudyModel, ...]:
        return tuple(score.model for score in self.arms[0].scores)

    def arm(self, arm: Arm) -> ArmResult:
        return next(result for result in self.arms if result.arm is arm)
