"""Tukey's fences, for a whole column or for each of its strata."""

from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.detect.clusters.quantiles import quantiles_of_runs

_FEWEST_VALUES = 5


@dataclass(frozen=True, eq=False)
class Quartiles:
    """The quartiles of each stratum: NaN where it has too few values, or they do not spread."""

    lower: Floats
    upper: Floats

    @classmethod
    def fit(cls, values: Floats, strata: Indexes | None = None, count: int = 1) -> "Quartiles":
        # The spare last entry is what a row in no stratum, numbered -1, looks up.
        quartiles = np.full((count + 1, 2), np.nan)
        known = ~np.isnan(values)
        runs = [
            np.sort(values[known if strata is None else known & (strata == stratum)])
            for stratum in range(count)
        ]
        sizes = np.array([len(run) for run in runs], np.intp)
        if len(enough := np.flatnonzero(sizes >= _FEWEST_VALUES)):
            starts = (sizes.cumsum() - sizes)[enough]
            ordered = np.concatenate(runs)
            quartiles[enough] = quantiles_of_runs(ordered, starts, sizes[enough], (0.25, 0.75)).T
        quartiles[quartiles[:, 0] == quartiles[:, 1]] = np.nan
        return cls(*quartiles.T)

    def fences(self, k: float) -> tuple[Floats, Floats]:
        reach = k * (self.upper - self.lower)
        return self.lower - reach, self.upper + reach

    def excess(self, values: Floats, k: float, strata: Indexes | int = 0) -> Floats:
        """How far each value is beyond a fence, in interquartile ranges.

        It is 0 or less inside the fences, and NaN for a blank or where there are none.
        """
        low, high = self.fences(k)
        beyond = np.maximum(low[strata] - values, values - high[strata])
        # The allowance keeps a value that is on its fence inside, whichever way rounding fell.
        return beyond / (self.upper - self.lower)[strata] - 1e-9


def fence_score(excess: Floats) -> Floats:
    """An excess on a scale from 0, inside the fences, towards 1."""
    beyond = np.fmax(excess, 0)
    return 1 - 1 / (1 + beyond)


def hybrid_score(isolation: Floats, excess: Floats, alpha: float) -> Floats:
    """H = α·S + (1 − α)·IQR score, where S is a row's isolation from 0 to 1."""
    return alpha * isolation + (1 - alpha) * fence_score(excess)
