"""The `unusual` findings of the fences and clusters, each with its reason."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.arrays import Floats, Indexes
from app.engine.detect.clusters.fences import Quartiles, fence_score, hybrid_score
from app.engine.detect.clusters.quantiles import quantiles_of_runs
from app.engine.detect.findings import Cause, make_findings
from app.engine.detect.options import CheckOptions, Method
from app.engine.tables.columns import Column
from app.engine.wording import plain_number

_TAIL = 0.005  # A skewed test has many values beyond any fence; only its last few are worth a look.
# Being far out is weak evidence of a mistake once the cell model has passed a value.
_HIGHEST_DEFAULT_SCORE = 0.005

Flags = dict[str, NDArray[Any]]  # Fields of findings, each with an entry for every flagged cell.


@dataclass(frozen=True, eq=False)
class Strata:
    """A division of some rows, each part of which has fences of its own."""

    kind: str  # Completes "high for ...".
    names: Sequence[str]  # So does each of these.
    codes: Indexes  # For each row, an index into `names`, or -1.

    @classmethod
    def undivided(cls, count: int) -> "Strata":
        return cls("this cohort", ["this cohort"], np.zeros(count, dtype=np.intp))

    def at(self, positions: Indexes) -> "Strata":
        return Strata(self.kind, self.names, self.codes[positions])

    def quartiles(self, values: Floats) -> Quartiles:
        return Quartiles.fit(values, self.codes, len(self.names))


class Rows(NamedTuple):
    """What is known of each row of a chunk, whichever column is judged."""

    groups: Strata
    classes: Strata
    isolation: Floats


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
        """The strata have an entry for each of the values, of which none is NaN."""
        tails = np.full(4, np.nan)
        if len(values):
            run = np.array([0]), np.array([len(values)])
            tails = quantiles_of_runs(np.sort(values), *run, (0, _TAIL, 1 - _TAIL, 1))[:, 0]
        whole = Quartiles.fit(values)
        return cls(column, whole, groups.quartiles(values), classes.quartiles(values), tails)

    @property
    def unset(self) -> bool:
        """Whether the values were too few, or their middle half all one value."""
        return bool(np.isnan(self.whole.lower[0]))

    def flag(
        self,
        positions: Indexes,
        values: Floats,
        excess: Floats,
        rows: Rows,
        options: CheckOptions,
    ) -> tuple[Flags | None, int]:
        """What the method flags among these cells, and how many lack their stratum's fences.

        `excess` is beyond the fences of the whole column.
        """
        k, unfenced = options.k, 0
        if options.method is Method.CELLS:
            # In the column's tails, and beyond the far fences (2k) of the cohort, group and class.
            strata, quartiles, far = rows.groups, self.by_group, np.flatnonzero(excess > k)
            far = far[(values[far] < self.tails[1]) | (values[far] > self.tails[2])]
            if not len(far):
                return None, 0
            classes = rows.classes.codes[positions[far]]
            far = far[~(self.by_class.excess(values[far], 2 * k, classes) <= 0)]
            in_group = quartiles.excess(values[far], 2 * k, strata.codes[positions[far]])
            far, unfenced = far[in_group > 0], int(np.isnan(in_group).sum())
            scores = _HIGHEST_DEFAULT_SCORE * fence_score(excess[far])
        elif options.method is Method.CLASS_IQR:
            strata, quartiles = rows.classes, self.by_class
            excess = quartiles.excess(values, k, strata.codes[positions])
            far, unfenced = (
                np.flatnonzero(excess > 0),
                0 if self.unset else int(np.isnan(excess).sum()),
            )
            scores = fence_score(excess[far])
        elif options.method in (Method.IQR, Method.HYBRID):
            strata, quartiles = Strata.undivided(len(rows.isolation)), self.whole
            far = np.flatnonzero(excess > 0)
            alpha = options.alpha if options.method is Method.HYBRID else 0
            scores = hybrid_score(np.nan_to_num(rows.isolation[positions[far]]), excess[far], alpha)
        else:
            return None, 0
        if not len(far):
            return None, unfenced
        found = self._describe(values[far], strata.at(positions[far]), quartiles, k)
        return found | {"row": positions[far] + 1, "score": scores}, unfenced

    def _describe(self, values: Floats, strata: Strata, quartiles: Quartiles, k: float) -> Flags:
        """Sentences are made once for each stratum and side."""
        column, codes, (low, high) = self.column, strata.codes, quartiles.fences(k)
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
            "column": np.full(len(values), column.name, object),
            "reason": np.array(reasons, object)[2 * codes + is_high],
            "pattern": np.array(patterns, object)[is_high.astype(np.intp)],
            # A fence can lie where no value does, such as below zero.
            "expected_low": np.maximum(low[codes], self.tails[0]),
            "expected_high": np.minimum(high[codes], self.tails[-1]),
        }


def flag_cells(columns: Sequence[Flags]) -> pd.DataFrame:
    """One frame for all columns, since a frame costs more to make than a column does to judge."""
    if not columns:
        return make_findings(0)
    fields = {name: np.concatenate([each[name] for each in columns]) for name in columns[0]}
    return make_findings(len(fields["row"]), cause=Cause.EXTREME, **fields)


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
