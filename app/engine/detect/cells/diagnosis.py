"""For each suspect cell, the likeliest mechanism and the numbers that were probably meant."""

from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.detect.cells.likelihood import NEVER, Channel, Corrections
from app.engine.detect.cells.mechanisms import NO_MECHANISM
from app.engine.detect.cells.posterior import Posterior
from app.engine.plausibility.slips import KEYING, MISPLACED, Slip, read_plainly

_RANKS = 4  # The best correction and its rivals.
_RIVAL_SHARE = 0.15  # Of the best account's support.
_ALIKE = 0.1  # In interquartile ranges: corrections this close are no rivals.
# Where mechanisms lead to the same number, a plain one names it: 1000 for 100 is an extra zero.
_PLAIN, _PLAINNESS = (Slip.SWAPPED, Slip.UNIT, Slip.DECIMAL), 20


class Diagnosis(NamedTuple):
    """An account of some cells."""

    mechanism: Indexes  # The likeliest, or `NO_MECHANISM`.
    # Of all the ways in which the cell may be wrong, the share that leads to about the same number,
    # and the share that leads to no number at all.
    certainty: Floats
    doubt: Floats
    meant: Floats  # A line for each cell: that number, then its close rivals; or NaN.

    @classmethod
    def none(cls, count: int) -> "Diagnosis":
        meant = np.full((count, _RANKS), np.nan)
        return cls(np.full(count, NO_MECHANISM), np.zeros(count), np.zeros(count), meant)


def diagnose(channel: Channel, posterior: Posterior, cells: Indexes) -> Diagnosis:
    """A cause is named only where it outweighs "wrong for no known reason"."""
    column, are = posterior.design.column[cells], channel.mechanisms.are
    masses = posterior.masses(cells)
    shares = masses * channel.rates[column]
    totals = shares.sum(axis=1) + NEVER**2
    shares /= totals[:, None]
    corrections = _list_corrections(channel, posterior, cells, masses)
    meant, support, mechanisms = _best_corrections(channel, column, corrections, totals)
    coded, moved, keyed = (shares * are(*slips) for slips in ([Slip.CODE], MISPLACED, KEYING))
    is_keyed = np.isin(channel.mechanisms.slips_of(mechanisms), KEYING)
    corrected = np.maximum(support[:, 0], keyed.sum(axis=1) * is_keyed)
    unexplained = (shares * channel.unexplained[column]).sum(axis=1)
    misplaced, as_code = moved.sum(axis=1), coded.sum(axis=1)
    accounts = np.array([corrected, unexplained, misplaced, as_code])
    winner = accounts.argmax(axis=0)
    is_close = support > _RIVAL_SHARE * np.maximum(support[:, 0], accounts[1:].max(axis=0))[:, None]
    is_close[:, 0] |= winner == 0
    return Diagnosis(
        np.choose(winner, [mechanisms, NO_MECHANISM, moved.argmax(axis=1), coded.argmax(axis=1)]),
        np.choose(winner, [support[:, 0], 0, misplaced, as_code]),
        unexplained + misplaced,
        np.where(is_close, meant, np.nan),
    )


def prefer_plain_corrections(
    channel: Channel, at: int, found: Diagnosis, values: Floats, ages: Floats, bounds: Floats
) -> None:
    """For the impossible numbers of one column.

    The model prefers ordinary values, so it would read a potassium of 74 as 4. The price of that
    mistake is too high to leave to probability: the plain reading is listed, and first if it is
    alarming. `bounds` are what the rest of each row allows, as one pressure caps the other.
    """
    column, marginal, own = channel.columns[at], channel.density.marginal, np.array(at)
    decimals, model = channel.density.rounding.decimals[at], channel.mechanisms
    is_keyed = np.isin(model.slips_of(found.mechanism), KEYING)
    # Where a column's points are lost again and again, 1001 is 100.1 and no stray digit.
    for place in np.flatnonzero(channel.habits[at] & model.are(Slip.DECIMAL)).tolist():
        meant = model.listed[at][place].undo(values).round(decimals)
        is_alike = is_keyed & (np.abs(meant - found.meant[:, 0]) <= _ALIKE * marginal.spread[at])
        found.mechanism[is_alike], found.meant[is_alike, 0] = place, meant[is_alike]
    is_open = np.isin(model.slips_of(found.mechanism), (NO_MECHANISM, *KEYING))
    cells = np.flatnonzero(is_open & (values > 0))
    if not (len(cells) and column.measure and column.unit):
        return
    plain = read_plainly(column.measure, column.unit, values[cells], ages[cells])
    conversions = [(each.slip, each.factor) for each in model.listed[at]]
    mechanisms = np.array([conversions.index((m.slip, m.factor)) for m in plain.mechanisms])
    is_unit, options = model.slips[mechanisms, None] == Slip.UNIT, plain.meant.round(decimals)
    critical = np.array([column.assess(line, ages[cells]).critical for line in options])
    # Far from every patient, a conversion is worth naming only if it is urgent.
    is_remote = marginal.is_wild(own, options) & ~critical
    barred = np.where(is_unit, is_remote, ~np.isclose(plain.meant, options))
    barred |= (options < bounds[0, cells]) | (options > bounds[1, cells]) | ~(options > 0)
    best = np.where(barred, np.inf, np.abs(marginal.scale.forward(own, options))).argmin(axis=0)
    exists = np.flatnonzero(~barred.all(axis=0))
    cells, chosen = cells[exists], (best[exists], exists)
    meant, mechanism, old = options[chosen], mechanisms[chosen[0]], found.meant[cells].T
    is_alarming = (critical[chosen] | marginal.is_wild(own, meant)) & ~is_unit[chosen[0], 0]
    leads = is_alarming | (old[0] == meant)
    others = np.where(meant == old, np.nan, old)
    merged = np.vstack([np.where(leads, [meant, others[0]], [others[0], meant]), others[1:]])
    merged = np.take_along_axis(merged, np.isnan(merged).argsort(axis=0, kind="stable"), axis=0)
    found.mechanism[cells[leads]], found.meant[cells] = mechanism[leads], merged[:_RANKS].T
    found.certainty[cells[leads & (old[0] != meant)]] = 0


def _list_corrections(
    channel: Channel, posterior: Posterior, cells: Indexes, masses: Floats
) -> Corrections:
    design, partners = posterior.design, channel.mechanisms.partner[posterior.design.column[cells]]
    bounds, forecast = design.mending_bounds(cells, if_broken=True), posterior.forecasts[:, cells]
    alone = channel.read_back(design.column[cells], design.values[cells], forecast, bounds)
    cell, swap = np.nonzero(masses * (partners >= 0))
    others = design.index.find(partners[cell, swap], design.row[cells[cell]])
    swaps = Corrections(cell, swap, design.values[others], masses[cell, swap])
    return Corrections._make(map(np.concatenate, zip(alone, swaps, strict=True)))


def _best_corrections(
    channel: Channel, column: Indexes, corrections: Corrections, totals: Floats
) -> tuple[Floats, Floats, Indexes]:
    """Each cell's best corrections that differ clearly, their shares, and the first's mechanism."""
    cell, mechanism, meant, share = _distinct_corrections(channel, column, corrections, totals)
    reach = _ALIKE * channel.density.marginal.spread[column]
    mechanisms, _, _, best_meant = Diagnosis.none(len(totals))
    support = np.zeros(best_meant.shape)
    for rank in range(_RANKS):
        order = np.lexsort((-_pooled(cell, meant, share, reach[cell] / 2) - share / 10, cell))
        best = order[np.diff(cell[order], prepend=-1) != 0]
        best_meant[cell[best], rank] = meant[best]
        if rank == 0:
            mechanisms[cell[best]] = mechanism[best]
        alike = np.abs(meant - best_meant[cell, rank]) <= reach[cell] * (1 + 1e-9)
        support[:, rank] = np.bincount(cell, share * alike, len(totals))
        cell, mechanism, meant, share = (part[~alike] for part in (cell, mechanism, meant, share))
    return best_meant, support, mechanisms


def _distinct_corrections(
    channel: Channel, column: Indexes, corrections: Corrections, totals: Floats
) -> Corrections:
    """One entry for each cell and number, in order of both. `mass` is a share of the cell's."""
    cell, mechanism, meant, mass = corrections
    share = mass * channel.rates[column[cell], mechanism] / totals[cell]
    plainness = np.where(channel.mechanisms.are(*_PLAIN), _PLAINNESS, 1)
    kept = np.flatnonzero((share > 1e-4) & ~channel.unexplained[column[cell], mechanism])
    kept = kept[np.lexsort((-share[kept] * plainness[mechanism[kept]], meant[kept], cell[kept]))]
    cell, mechanism, meant = cell[kept], mechanism[kept], meant[kept]
    is_first = (np.diff(cell, prepend=-1) != 0) | (np.diff(meant, prepend=np.nan) != 0)
    summed = np.bincount(is_first.cumsum() - 1, share[kept]).astype(np.float64)
    return Corrections(cell[is_first], mechanism[is_first], meant[is_first], summed)


def _pooled(cell: Indexes, meant: Floats, share: Floats, reach: Floats) -> Floats:
    """Each correction's share, with those of the same cell's corrections within `reach`."""
    pooled = share.astype(np.float64)
    for gap in range(1, len(cell)):
        near = (cell[gap:] == cell[:-gap]) & (meant[gap:] - meant[:-gap] <= reach[gap:])
        if not near.any():
            break
        pooled[gap:] += near * share[:-gap]
        pooled[:-gap] += near * share[gap:]
    return pooled
