"""The `unusual` findings of the fences and clusters, each with its reason."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from app.engine.arrays import Floats, Indexes
from app.engine.detect.clusters.fences import Quartiles, fence_score, hybrid_score
from app.engine.detect.findings import Cause, make_findings
from app.engine.detect.options import CheckOptions, Method
from app.engine.tables.columns import Column
from app.engine.wording import plain_number

_TAIL = 0.005  # A skewed test has many values beyond any fence; only its last few are worth a look.
# Being far out is weak evidence of a mistake once the cell model has passed a value.
_HIGHEST_DEFAULT_SCORE = 0.005


@dataclass(frozen=True, eq=False)
class Strata:
    """A division of some rows, each part of which has fences of its own."""

    kind: str  # Completes "high for ...".
    names: Sequence[str]  # So does each of these.
    codes: Indexes  # For each row, an index into `names`, or -1.

    @classmethod
    def undivided(cls, count: int) -> "Strata":
        return cls("this cohort", ["this cohort"], np.zeros(count, dtype=np.intp))

    def quartiles(self, values: Floats) -> Quartiles:
        return Quartiles.fit(values, self.codes, len(self.names))


@dataclass(frozen=True, eq=False)
class ColumnFences:
    """What a sample showed of one column."""

    column: Column
    whole: Quartiles
    by_group: Quartiles
    by_class: Quartiles
    tails: Floats  # The least value, the starts of the two tails, and the greatest value.

    @classmethod
    def fit(cls, column: Column, values: Floats, groups: Strata, classes: Strata) -> "ColumnFences":
        known = values[~np.isnan(values)]
        tails = np.quantile(known, [0, _TAIL, 1 - _TAIL, 1]) if len(known) else np.full(4, np.nan)
        whole = Quartiles.fit(values)
        return cls(column, whole, groups.quartiles(values), classes.quartiles(values), tails)

    @property
    def unset(self) -> bool:
        """Whether the values were too few, or their middle half all one value."""
        return bool(np.isnan(self.whole.lower[0]))

    def flag(
        self,
        values: Floats,
        groups: Strata,
        classes: Strata,
        isolation: Floats,
        options: CheckOptions,
    ) -> dict[str, Any] | None:
        """The fields of the findings that the chosen method makes among these values, if any."""
        k, excess = options.k, self.whole.excess(values, options.k)
        if options.method is Method.CELLS:
            # In the column's tails, and beyond the far fences (2k) of the cohort, group and class.
            strata, quartiles, far = groups, self.by_group, np.flatnonzero(excess > k)
            far = far[(values[far] < self.tails[1]) | (values[far] > self.tails[2])]
            far = far[~(self.by_class.excess(values[far], 2 * k, classes.codes[far]) <= 0)]
            far = far[quartiles.excess(values[far], 2 * k, groups.codes[far]) > 0]
            scores = _HIGHEST_DEFAULT_SCORE * fence_score(excess[far])
        elif options.method is Method.CLASS_IQR:
            strata, quartiles = classes, self.by_class
            excess = quartiles.excess(values, k, classes.codes)
            far = np.flatnonzero(excess > 0)
            scores = fence_score(excess[far])
        elif options.method in (Method.IQR, Method.HYBRID):
            strata, quartiles = Strata.undivided(len(values)), self.whole
            far = np.flatnonzero(excess > 0)
            alpha = options.alpha if options.method is Method.HYBRID else 0
            scores = hybrid_score(np.nan_to_num(isolation[far]), excess[far], alpha)
        else:
            return None
        if not len(far):
            return None
        return self._describe(values[far], strata, strata.codes[far], quartiles, k) | {
            "row": far + 1,
            "score": scores,
        }

    def _describe(
        self, values: Floats, strata: Strata, codes: Indexes, quartiles: Quartiles, k: float
    ) -> dict[str, Any]:
        """Sentences are made once for each stratum and side."""
        column, (low, high) = self.column, quartiles.fences(k)
        is_high = values > high[codes]
        middles = [
            " and ".join(plain_number(end, column.decimals) for end in ends)
            for ends in zip(quartiles.lower, quartiles.upper, strict=True)
        ]
        unit = f" {column.symbol}".rstrip()
        reasons = [
            f"{side} for {name}, where the middle half lie between {middle}{unit}."
            for name, middle in zip(strata.names, middles, strict=False)
            for side in ("Low", "High")
        ]
        patterns = [f"low for {strata.kind}", f"high for {strata.kind}"]
        return {
            "column": column.name,
            "cause": Cause.EXTREME,
            "reason": pd.array(reasons, dtype="str")[2 * codes + is_high],
            "pattern": pd.array(patterns, dtype="str")[is_high.astype(np.intp)],
            # A fence can lie where no value does, such as below zero.
            "expected_low": np.maximum(low[codes], self.tails[0]),
            "expected_high": np.minimum(high[codes], self.tails[-1]),
        }


def flag_patients(positions: Indexes, scores: Floats, pattern: str, reason: str) -> pd.DataFrame:
    """Findings about whole rows."""
    return make_findings(
        len(positions),
        row=positions + 1,
        score=scores,
        cause=Cause.UNUSUAL_PATIENT,
        pattern=pattern,
        reason=reason,
    )
