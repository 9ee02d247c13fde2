"""How often each mechanism acts in each column, estimated from the file (empirical Bayes)."""

from collections.abc import Sequence

import numpy as np

from app.engine.arrays import Floats
from app.engine.plausibility.slips import PRIOR_SHARES, SYSTEMATIC, Mechanism, Slip

PRIOR_RATE = 0.01
_PRIOR_CELLS = 60  # The weight of that belief, as a number of cells.
_SLIP_FIRMNESS = 10.0  # How many mistakes it takes to move a slip's share of the file,
_MECHANISM_FIRMNESS = 6.0  # and a mechanism's share of one column.
_MAX_POOLED = 0.025
_SHARES = np.array([PRIOR_SHARES[slip] for slip in Slip])


def prior_rates(mechanisms: Sequence[Mechanism]) -> Floats:
    return np.array(
        [PRIOR_RATE * PRIOR_SHARES[mechanism.slip] * mechanism.share for mechanism in mechanisms]
    )


def estimate_rates(
    mechanisms: Sequence[Mechanism], found: Floats, plain: Floats, exposure: Floats, rates: Floats
) -> Floats:
    """One update of the rates, for the mechanisms of all columns end to end.

    `found` is the expected number of cells that each mechanism spoilt, `plain` those of them that
    were suspect before any model, and `exposure` the number that it could visibly have spoilt.
    Counts are pooled from mechanism to slip to file. A count far above its pool is no evidence
    about other columns. It is a habit of its own column only so far as plain cases bear it out:
    otherwise the model could call a long tail of ill patients wrong, learn from it, and grow sure.
    """
    slips = np.array([mechanism.slip for mechanism in mechanisms])
    shares = np.array([mechanism.share for mechanism in mechanisms])
    reach = shares * exposure
    systematic = np.isin(slips, SYSTEMATIC)
    slip_reach = np.bincount(slips, reach, len(Slip))
    pooled = np.bincount(slips, np.minimum(rates, _MAX_POOLED * shares) * exposure, len(Slip))
    pooled = np.maximum(pooled / np.maximum(slip_reach, 1e-9), 1e-9)
    for _ in range(4):
        expected = pooled[slips] * reach
        # One slip may be chance, but whoever writes another unit once does so again.
        ceiling = expected + 3 * np.sqrt(expected) + (slips != Slip.UNIT)
        ordinary = np.minimum(found, ceiling)
        slip_found = np.bincount(slips, ordinary, len(Slip))
        overall = (ordinary.sum() + PRIOR_RATE * _PRIOR_CELLS) / (
            _SHARES @ slip_reach + _PRIOR_CELLS
        )
        base = overall * _SHARES
        pooled = base * (slip_found + _SLIP_FIRMNESS) / (base * slip_reach + _SLIP_FIRMNESS)
        pooled = np.minimum(pooled, _MAX_POOLED)
    own = (ordinary + _MECHANISM_FIRMNESS) / (pooled[slips] * reach + _MECHANISM_FIRMNESS)
    habitual = np.minimum(found - ordinary, 2 * plain) * systematic
    return pooled[slips] * shares * own + habitual / np.maximum(exposure, 1)
