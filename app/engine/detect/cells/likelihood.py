"""The noisy channel: the probability of a cell's number if it is real, and under each mechanism."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.candidates import Candidates, list_candidates
from app.engine.detect.cells.density import CENTRE, TAIL_MASS, Density
from app.engine.detect.cells.design import Design
from app.engine.detect.cells.marginal import FEW_VALUES, SELDOM
from app.engine.detect.cells.mechanisms import Mechanisms
from app.engine.detect.cells.sparse import blocks, expand, pick
from app.engine.measures.measure import Range, Zero
from app.engine.plausibility.limits import count_decimals
from app.engine.plausibility.slips import FAMILIES, SYSTEMATIC, UNEXPLAINED, Slip
from app.engine.tables.columns import Column

NEVER = 1e-40  # The probability of an impossible number, kept above 0 so that odds are finite.
CANDIDATE_COST = 4  # For `blocks`. A cell has many more, but equal numbers share their candidates.
_HABIT_RATE, _HABIT_CELLS, _SURE_HABIT_CELLS = 0.005, 2.5, 20
_NEAR_WIDTH, _WILD_ORDERS = 2.5, 40  # In interquartile ranges, and in natural logarithms.
_COPIED_FROM = 15  # Columns on each side.


def materiality(change: Floats) -> Floats:
    """A slip within one interquartile range seldom shows or matters, so it counts for little."""
    return np.maximum((np.minimum(np.abs(change), 1) ** 2) ** 2, SELDOM)


class Corrections(NamedTuple):
    """Numbers that may have been meant. `mass` leaves out the rate of the mechanism."""

    cell: Indexes
    mechanism: Indexes
    meant: Floats
    mass: Floats


class Ranges:
    """One range for each column."""

    def __init__(self, ranges: Sequence[Range]):
        self.low = np.array([-np.inf if each.low is None else each.low for each in ranges])
        self.high = np.array([np.inf if each.high is None else each.high for each in ranges])

    def exclude(self, column: Indexes, values: Floats) -> Mask:
        return (values < self.low[column]) | (values > self.high[column])


@dataclass(frozen=True)
class Channel:
    columns: Sequence[Column]
    density: Density
    mechanisms: Mechanisms
    rates: Floats  # For each column and mechanism.
    counts: Indexes  # The values that each column was fitted to.

    @cached_property
    def limits(self) -> Ranges:
        return Ranges([column.limits for column in self.columns])

    @cached_property
    def usual(self) -> Ranges:
        return Ranges([column.usual for column in self.columns])

    @cached_property
    def is_known(self) -> Mask:
        return np.array([bool(column.measure) for column in self.columns])

    @cached_property
    def zero_is(self) -> dict[Zero, Mask]:
        return {zero: np.array([each.zero is zero for each in self.columns]) for zero in Zero}

    @cached_property
    def habits(self) -> Mask:
        """The mechanisms that a column shows again and again."""
        # A pressure in cmHg and one that lost its zero are the same habit under two names.
        rescaled = self.mechanisms.places(Slip.DECIMAL, Slip.UNIT, Slip.FACTOR)
        factors, rates = self.mechanisms.factor[:, rescaled], self.rates.copy()
        is_same = np.isclose(factors[:, None], factors[:, :, None]) & (factors != 1)[:, None]
        summed = np.einsum("cab,cb->ca", is_same, rates[:, rescaled])
        rates[:, rescaled] = np.maximum(rates[:, rescaled], summed)
        counts = self.counts[:, None]
        cells = np.clip(_HABIT_RATE * counts, _HABIT_CELLS, _SURE_HABIT_CELLS)
        cells = np.where(self.mechanisms.are(Slip.CODE), _HABIT_CELLS, cells)
        return (rates * counts >= cells) & self.may_be_habit

    @cached_property
    def may_be_habit(self) -> Mask:
        """A known measure is written in its own units only."""
        is_foreign = self.mechanisms.are(Slip.FACTOR) & self.is_known[:, None]
        return self.mechanisms.are(*SYSTEMATIC) & ~is_foreign

    @cached_property
    def unexplained(self) -> Mask:
        """The mechanisms that show a value to be wrong, and say nothing of its cause."""
        are = self.mechanisms.are
        return are(*UNEXPLAINED) | (are(Slip.FACTOR) & ~self.habits)

    @cached_property
    def _reach(self) -> Floats:
        """No correction lies beyond these."""
        limits, marginal = np.array([self.limits.low, self.limits.high]), self.density.marginal
        ends = [*marginal.tame, *marginal.spikes, *np.where(np.isinf(limits), np.nan, limits)]
        return np.array([np.fmin.reduce(ends), np.fmax.reduce(ends)])

    def real(self, column: Indexes, values: Floats, placed: Floats, forecast: Floats) -> Floats:
        """The probability of each number for a real patient."""
        barred = self.limits.exclude(column, values)
        barred &= (values != 0) | ~self.zero_is[Zero.REAL][column]
        return self.density.probability(column, placed, forecast) * ~barred + NEVER

    def real_alone(self, column: Indexes, values: Floats) -> Floats:
        """The same, without the row's help."""
        placed = self.density.place(column, values)
        return self.real(column, values, placed, self.density.alone.take(column, axis=1))

    def weigh(self, design: Design, cells: Indexes, forecast: Floats) -> Floats:
        """For each cell, the mass of each mechanism that touches it alone, without its rate."""
        size, bounds = len(self.mechanisms.slips), design.mending_bounds(cells, if_broken=True)
        table, column, values = (
            np.empty((len(cells), size)),
            design.column[cells],
            design.values[cells],
        )
        # A number's candidates are listed once for each block in which it stands.
        order = np.lexsort((values, column))
        for at in (order[block] for block in blocks(len(cells), CANDIDATE_COST)):
            found = self.read_back(column[at], values[at], forecast[:, at], bounds[:, at])
            masses = np.bincount(found.cell * size + found.mechanism, found.mass, len(at) * size)
            table[at] = masses.reshape(-1, size)
        codes = self.mechanisms.places(Slip.CODE)
        # A few values cannot tell a 99 from a code.
        is_few = (self.is_known & (self.counts < FEW_VALUES))[column]
        may_be_code = np.where(is_few & ~self.usual.exclude(column, values), np.nan, values)
        table[:, codes] = may_be_code[:, None] == self.mechanisms.code[:, codes][column]
        density, spread = self.density, self.density.marginal.spread[column]
        distance = (values - density.marginal.scale.backward(column, forecast[CENTRE])) / spread
        own_step = 10.0 ** -count_decimals(values)
        width = density.rounding.width(column, values) + SELDOM * np.minimum(own_step, spread)
        near = width / (np.pi * _NEAR_WIDTH * spread * (1 + (distance / _NEAR_WIDTH) ** 2))
        wild = own_step / (_WILD_ORDERS * (np.abs(values) + own_step))
        # In the order of `Slip`.
        unnamed = np.array([self.real_alone(column, values), near, wild, _copies(design, cells)])
        table[:, self.mechanisms.are(*UNEXPLAINED, Slip.COPIED)] = (
            unnamed * materiality(distance)
        ).T
        return table

    def sum_families(self, column: Indexes, masses: Floats) -> Floats:
        """The masses with their rates, summed over each family of slips."""
        families = np.transpose([self.mechanisms.are(*slips) for slips in FAMILIES.values()]) * 1.0
        parts = blocks(len(column), len(families))
        return np.vstack([(masses[at] * self.rates[column[at]]) @ families for at in parts])

    def read_back(
        self, column: Indexes, values: Floats, forecast: Floats, bounds: Floats
    ) -> Corrections:
        """List candidates once for each run of one number, then judge them for each patient."""
        density, marginal = self.density, self.density.marginal
        is_new = (np.diff(values, prepend=np.nan) != 0) | (np.diff(column, prepend=-1) != 0)
        owners, distinct, inverse = column[is_new], values[is_new], is_new.cumsum() - 1
        reach = self._reach[:, owners]
        found = list_candidates(owners, distinct, self.mechanisms, density.rounding, reach)
        # Units and decimal points go astray for very ill patients too.
        is_plain, owner = (
            self.mechanisms.are(Slip.UNIT, Slip.DECIMAL)[found.mechanism],
            owners[found.typed],
        )
        kept = is_plain | ~marginal.is_wild(owner, found.meant)
        kept &= ~self.limits.exclude(owner, found.meant)
        kept &= ((distinct != 0) | ~self.zero_is[Zero.MISSING][owners])[found.typed]
        chosen = np.flatnonzero(kept)
        typed, mechanism, meant, chance = Candidates._make(part[chosen] for part in found)
        owner = owner[chosen]
        chance *= materiality((meant - distinct[typed]) / marginal.spread[owner])
        placed = density.place(owner, meant)
        placed[TAIL_MASS] *= is_plain[chosen]
        starts = typed.searchsorted(np.arange(len(distinct) + 1))
        cell, at = expand(starts[inverse], starts[inverse + 1])
        mass = density.probability(owner[at], placed.take(at, axis=1), forecast.take(cell, axis=1))
        mass, meant = mass * chance[at], meant[at]
        if not np.isnan(
            bounds
        ).all():  # A correction that leaves a rule broken needs a second slip.
            mass[(meant < bounds[0, cell]) | (meant > bounds[1, cell])] *= SELDOM
        return Corrections(cell, mechanism[at], meant, mass)


def _copies(design: Design, cells: Indexes) -> Floats:
    """The share of the nearby columns that hold each cell's number too."""
    column, count, copies = design.column[cells], len(design.columns), np.zeros(len(cells))
    values, reach = design.values[cells], min(_COPIED_FROM, count - 1)
    offsets = np.arange(-reach, reach + 1)[:, None]
    for at in blocks(len(cells), len(offsets)):
        near = pick(design.values, design.beside(cells[at], offsets), np.nan)
        copies[at] = (near == values[at]).sum(axis=0) - 1
    return copies / (np.minimum(column + reach + 1, count) - np.maximum(column - reach, 0))
