"""One column's values in a sample, on a scale where any column can be compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from app.engine.arrays import Floats, Indexes
from app.engine.detect.sites.sample import Sample
from app.engine.plausibility import messages
from app.engine.tables.columns import Column
from app.engine.wording import plain_number


@dataclass(frozen=True, eq=False)
class Values:
    column: Column
    sample: Sample
    numbers: Floats

    @cached_property
    def distinct(self) -> tuple[Floats, Indexes, Indexes]:
        """The distinct numbers, each value's place among them, and their counts."""
        # Measurements repeat, so hashing them and sorting the few is faster than sorting them all.
        places, numbers = pd.factorize(self.numbers, sort=True)
        return numbers, places, np.bincount(places, minlength=len(numbers))

    @cached_property
    def _knots(self) -> Floats:
        counts = self.distinct[2]
        return np.asarray(ndtri((counts.cumsum() - counts / 2) / counts.sum()))

    @cached_property
    def scores(self) -> Floats:
        """Normal scores of the ranks, so that no skew and no very ill patient sways a mean."""
        return self._knots[self.distinct[1]]

    @cached_property
    def explained(self) -> Floats:
        return self.sample.explained(self.scores)

    @cached_property
    def adjusted(self) -> Floats:
        return self.scores - self.explained

    @cached_property
    def deviation(self) -> float:
        """The standard deviation of the scores within sites: the unit of an effect."""
        return float(np.sqrt(self.sample.mean(self.sample.within(self.scores) ** 2)))

    @cached_property
    def residual_variance(self) -> float:
        squares = self.sample.weights @ self.sample.within(self.adjusted) ** 2
        return float(squares / self.sample.freedom)

    def in_unit(self, scores: Floats) -> Floats:
        return np.interp(scores, self._knots, self.distinct[0])

    @property
    def quantity(self) -> str:
        return self.column.label + (f" ({self.column.symbol})" if self.column.symbol else "")

    def amount(self, number: float) -> str:
        return messages.amount(number, self.column.unit, self._decimals)

    def pair(self, numbers: Floats, word: str) -> str:
        """As `4.3 to 5 mmol/L`."""
        return f"{plain_number(numbers[0], self._decimals)} {word} {self.amount(numbers[1])}"

    @cached_property
    def _decimals(self) -> int:
        """To half the spread at least, which tells apart whatever is reported."""
        spread = float(np.ptp(self.in_unit(np.array([-0.5, 0.5])))) or 1
        return int(np.clip(np.ceil(np.log10(2 / spread)), 0, 6))
