"""What a person chooses about a study. Light to import, for forms and command-line help."""

from dataclasses import dataclass
from enum import StrEnum
from importlib import import_module

from app.engine.errors import InputError
from app.engine.extras import Extra

LONGEST_BUDGET = 6 * 3600
MOST_GROWTH = 9


class Arm(StrEnum):
    RAW = "raw"
    FIXED = "dbscan"
    TUNED = "tuned-dbscan"
    HYBRID = "tuned-dbscan-iqr"
    CORRECTED = "corrections"
    COPULA = "copula"
    GAN = "gan"

    @property
    def label(self) -> str:
        return _ARM_LABELS[self]


CLEANING_ARMS = (Arm.FIXED, Arm.TUNED, Arm.HYBRID, Arm.CORRECTED)
SYNTHETIC_ARMS = (Arm.COPULA, Arm.GAN)
_ARM_LABELS = {
    Arm.RAW: "Raw",
    Arm.FIXED: "Fixed DBSCAN",
    Arm.TUNED: "Tuned DBSCAN",
    Arm.HYBRID: "Tuned DBSCAN with IQR",
    Arm.CORRECTED: "ClearCohort’s corrections",
    Arm.COPULA: "Raw with copula rows",
    Arm.GAN: "Raw with GAN rows",
}


class StudyModel(StrEnum):
    LIGHTGBM = "lightgbm"
    XGBOOST = "xgboost"
    FOREST = "forest"
    AUTOML = "automl"

    @property
    def label(self) -> str:
        return _MODEL_LABELS[self]


_MODEL_LABELS = {
    StudyModel.LIGHTGBM: "LightGBM",
    StudyModel.XGBOOST: "XGBoost",
    StudyModel.FOREST: "Random forest",
    StudyModel.AUTOML: "AutoML",
}


class Task(StrEnum):
    NUMBER = "number"
    CLASS = "class"


def missing_boosters() -> str:
    """Why the models of the automl extra cannot run, as an instruction; empty where they can."""
    if not Extra.AUTOML.installed:
        return f"To add the other models, run: {Extra.AUTOML.install_command}"
    try:
        for module in ("lightgbm", "xgboost"):
            import_module(module)
    except (OSError, ValueError):  # Each reports a shared library that does not load in its way.
        return (
            "LightGBM and XGBoost could not be loaded. They need the OpenMP library: "
            "run “brew install libomp” on macOS, or install the package libgomp1 on Debian."
        )
    return ""


@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    target: str
    task: Task | None = None  # None goes by the target's values.
    budget: float | None = 120  # Seconds on the clock. None fits all rows, and leaves out AutoML.
    models: tuple[StudyModel, ...] = ()  # By default, all that are installed.
    cleaning: tuple[Arm, ...] = CLEANING_ARMS
    synthetic: tuple[Arm, ...] = ()
    growth: int = 1  # Synthetic rows for each real one.
    min_correlation: float = 0.0
    without: tuple[str, ...] = ()  # Columns that must not serve as predictors.
    seed: int = 0

    def __post_init__(self) -> None:
        if self.budget is not None and not 1 <= self.budget <= LONGEST_BUDGET:
            raise InputError(f"The budget must be between 1 and {LONGEST_BUDGET:,} seconds.")
        if not 0 <= self.min_correlation < 1:
            raise InputError("The least correlation must be at least 0 and below 1.")
        if not 1 <= self.growth <= MOST_GROWTH:
            raise InputError(f"Ask for 1 to {MOST_GROWTH} synthetic rows for each real one.")
        if not 0 <= self.seed < 2**31:
            raise InputError("The seed must be a whole number from 0 to 2,147,483,647.")
        if self.budget is None and StudyModel.AUTOML in self.models:
            raise InputError("AutoML needs a time budget.")

    @property
    def arms(self) -> tuple[Arm, ...]:
        return tuple(arm for arm in Arm if arm in (Arm.RAW, *self.cleaning, *self.synthetic))

    def require_extras(self) -> None:
        for model in self.models:
            if model is not StudyModel.FOREST:
                Extra.AUTOML.require(model.label)
        if Arm.GAN in self.synthetic:
            Extra.GAN.require("The GAN")
