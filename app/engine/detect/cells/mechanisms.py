"""Every column's error mechanisms, side by side in one table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.plausibility.slips import Mechanism, Slip

NO_MECHANISM = -1


@dataclass(frozen=True)
class Mechanisms:
    """A matrix has a line for each column, and a place for each mechanism.

    A place holds the same slip in all columns. A column that lacks one has a share of 0 there.
    """

    slips: Indexes
    listed: list[list[Mechanism]]

    @classmethod
    def of(cls, lists: Sequence[list[Mechanism]]) -> "Mechanisms":
        """Each list is in the order of `Slip`."""
        counts = np.array(
            [np.bincount([m.slip for m in own], minlength=len(Slip)) for own in lists]
        )
        most, listed = counts.max(axis=0), [own.copy() for own in lists]
        ends, absent = most.cumsum(), [Mechanism(slip, share=0, code=np.nan) for slip in Slip]
        for at, slip in np.argwhere(counts < most).tolist():
            lacking = most[slip] - counts[at, slip]
            listed[at][ends[slip] - lacking : ends[slip] - lacking] = [absent[slip]] * lacking
        return cls(np.arange(len(Slip)).repeat(most), listed)

    def with_decimals(self, decimals: dict[tuple[int, int], int]) -> "Mechanisms":
        """`decimals` are those of second units, by column and place."""
        listed = [own.copy() for own in self.listed]
        for (at, place), count in decimals.items():
            listed[at][place] = replace(listed[at][place], decimals=count)
        return Mechanisms(self.slips, listed)

    def table(self, read: Callable[[Mechanism], Any], dtype: type = float) -> NDArray[Any]:
        return np.array([list(map(read, own)) for own in self.listed], dtype)

    def places(self, *slips: int) -> Indexes:
        return np.flatnonzero(self.are(*slips))

    def are(self, *slips: int) -> Mask:
        is_named = np.zeros(len(Slip), bool)
        is_named.put(slips, True)
        return is_named[self.slips]

    def slips_of(self, places: Indexes) -> Indexes:
        """`NO_MECHANISM` stays what it is, since it takes what is appended."""
        return np.append(self.slips, NO_MECHANISM)[places]

    @cached_property
    def share(self) -> Floats:
        return self.table(lambda each: each.share)

    @cached_property
    def factor(self) -> Floats:
        return self.table(lambda each: each.factor)

    @cached_property
    def offset(self) -> Floats:
        return self.table(lambda each: each.offset)

    @cached_property
    def code(self) -> Floats:
        return self.table(lambda each: each.code)

    @cached_property
    def decimals(self) -> Floats:
        """NaN but for a second unit."""
        return self.table(lambda each: each.decimals)

    @cached_property
    def partner(self) -> Indexes:
        return self.table(lambda each: each.partner, np.intp)


def of_mechanism(matrix: NDArray[Any], column: Indexes, places: Indexes, none: Any) -> NDArray[Any]:
    return np.where(places == NO_MECHANISM, none, matrix[column, places])
