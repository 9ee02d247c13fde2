"""The bounded sample that keeps a step's cost the same on a table of any length."""

import numpy as np
from numpy.typing import NDArray

_FEWEST_VALUES = 1_000


def sample_positions(count: int, limit: int) -> NDArray[np.intp]:
    """At most `limit` of `count` positions, in order, and the same on every run.

    Not a fixed step, which could meet only the first of every patient's visits.
    """
    if count <= limit:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, limit, replace=False))


class RowSample:
    """One sample of a table's rows, which serves each of its columns."""

    def __init__(self, count: int, limit: int) -> None:
        self.positions = sample_positions(count, limit)
        self._is_chosen = np.zeros(count, bool)
        self._is_chosen[self.positions] = True

    def among(self, positions: NDArray[np.integer]) -> NDArray[np.intp]:
        """The places of the sampled ones among the positions at which a column has values.

        A rare column would be judged on a handful, so it gets a sample of its own values.
        """
        places = np.flatnonzero(self._is_chosen[positions])
        if len(places) < _FEWEST_VALUES:
            return sample_positions(len(positions), len(self.positions))
        return places
