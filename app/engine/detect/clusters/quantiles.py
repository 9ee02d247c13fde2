"""Quantiles of many sorted runs at once. `np.quantile` costs more to call than a short run does."""

from collections.abc import Sequence

import numpy as np

from app.engine.arrays import Floats, Indexes


def quantiles_of_runs(
    ordered: Floats, starts: Indexes, counts: Indexes, shares: Sequence[float]
) -> Floats:
    """A line for each share and an entry for each run, as `np.quantile` gives them.

    A run is `ordered[start : start + count]`. It ascends, and is not empty.
    """
    places = np.multiply.outer(shares, counts - 1)
    below = places.astype(np.intp)
    low, high = ordered[starts + below], ordered[starts + np.minimum(below + 1, counts - 1)]
    part, gap = places - below, high - low
    return np.where(part < 0.5, low + gap * part, high - gap * (1 - part))
