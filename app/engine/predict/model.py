"""A fitted model, with what it must know about its own training data to be used safely."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from app.engine.arrays import Floats
from app.engine.measures.measure import Range
from app.engine.predict.card import ModelCard
from app.engine.predict.recipes import Recipe
from app.engine.predict.specification import Specification

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

SYNTHETIC_WARNING = "This version learnt from invented patients. Do not use it for real ones."
BACKWARD_WARNING = (
    "In this version a worse value can lower the figure. An administrator should retrain it."
)
# How far beyond the training range, as a share of its width, a value is still scored.
_MARGIN = 0.1


@dataclass(frozen=True)
class InputProfile:
    seen: Range  # Open on both sides when the training data never recorded this input.
    typical: float  # The median, or the commonest choice.
    blank_variance: float  # What estimating this input adds to the variance of the log-odds.


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    specification: Specification
    version: str
    recipe: Recipe
    pipeline: "Pipeline"  # Its steps are `fill` and `score`; it takes `specification.inputs`.
    profile: tuple[InputProfile, ...]
    card: ModelCard

    @property
    def warnings(self) -> tuple[str, ...]:
        applies = {
            SYNTHETIC_WARNING: self.card.synthetic,
            BACKWARD_WARNING: not self.recipe.monotone,
        }
        return tuple(warning for warning, holds in applies.items() if holds)

    @cached_property
    def seen(self) -> Floats:
        """Each input's lowest and highest training value; NaN for one that is not used."""
        return np.array([(p.seen.low, p.seen.high) for p in self.profile], dtype=np.float64).T

    @cached_property
    def used(self) -> Any:
        return ~np.isnan(self.seen[0])

    @cached_property
    def accepted(self) -> Floats:
        """The range of each input that gets a number."""
        low, high = self.seen
        margin = (high - low) * _MARGIN
        margin[[bool(field.choices) for field in self.specification.inputs]] = 0
        return np.array([low - margin, high + margin])

    @cached_property
    def reference(self) -> Floats:
        """What each input's effect is measured from, held to the training range."""
        values = np.array([each.typical for each in self.profile])
        for position, field in enumerate(self.specification.inputs):
            if (healthy := field.reference) is not None:
                values[position] = field.position(healthy) if isinstance(healthy, str) else healthy
        return np.fmin(np.fmax(values, self.seen[0]), self.seen[1])

    @cached_property
    def blank_variance(self) -> Floats:
        return np.array([each.blank_variance for each in self.profile])

    def fill(self, X: Floats) -> Floats:
        """The inputs as the classifier sees them: complete, and held to the training range."""
        # The steps are called directly: `Pipeline` checks cost more than one patient's sums.
        return np.asarray(self.pipeline.steps[0][1].transform(np.where(self.used, X, np.nan)))

    def log_odds(self, filled: Floats) -> tuple[Floats, Floats]:
        mean, variance = self.pipeline.steps[1][1].log_odds(filled)
        return mean, variance
