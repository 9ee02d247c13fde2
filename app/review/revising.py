"""A table with a review's changes, of which a decision makes only a few columns out of date."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from app.engine.tables.changes import apply_changes
from app.engine.tables.table import Table

Digests = dict[str, int]  # A hash of each column's changes.


@dataclass(frozen=True)
class Revised:
    table: Table
    digests: Digests = field(default_factory=dict)


class Reviser:
    """`apply_changes` for one reading, which takes from its last result every column that it can.

    The changes are indexed by their lines of the ledger. A line never changes, so only whether
    its value is used need be hashed.
    """

    def __init__(self, table: Table) -> None:
        self._table, self._last = table, Revised(table)

    def apply(self, changes: pd.DataFrame) -> Revised:
        last, digests = self._last, _digests(changes)  # Read once, since threads share it.
        if not (names := differing(last.digests, digests)):
            return last
        fresh = apply_changes(self._table.select(names), changes[changes["column"].isin(names)])
        parts = {
            part: getattr(last.table, part).with_columns(
                {name: getattr(fresh, part).held(name) for name in names}
            )
            for part in ("typed", "values", "marks")
        }
        revised = self._last = Revised(replace(self._table, **parts), digests)
        return revised


def differing(ours: Digests, theirs: Digests) -> set[str]:
    return {name for name, _ in ours.items() ^ theirs.items()}


def _digests(changes: pd.DataFrame) -> Digests:
    # Odd, because 0 would hash to 0.
    lines = 1 + 4 * changes.index.to_numpy(np.int64) + 2 * (changes["value"] != "").to_numpy(bool)
    codes, names = pd.factorize(changes["column"])
    sums = np.zeros(len(names), np.uint64)
    np.add.at(sums, codes, pd.util.hash_array(lines))
    return dict(zip(names.tolist(), sums.tolist(), strict=True))
