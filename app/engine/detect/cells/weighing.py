"""For each cell, the probability of its number if it is real, and under each error mechanism."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.candidates import list_candidates
from app.engine.detect.cells.density import CENTRE, RARE, Density
from app.engine.detect.cells.outline import FEW_VALUES, MODE_SHARE
from app.engine.measures.measure import Zero
from app.engine.plausibility.codes import CODES
from app.engine.plausibility.limits import count_decimals
from app.engine.plausibility.slips import SYSTEMATIC, UNEXPLAINED, Mechanism, Slip
from app.engine.tables.columns import Column

NEVER = 1e-40  # The probability of an impossible number, kept above 0 so that odds are finite.
_SMALL_SLIP_WEIGHT = 0.02
_STILL_BROKEN = 0.01  # A correction that leaves a rule broken needs a second mistake.
_HABIT_RATE, _HABIT_CELLS, _SURE_HABIT_CELLS = 0.005, 2.5, 20


def materiality(change: Floats) -> Floats:
    """The weight of a slip that moves a value by so many interquartile ranges.

    A slip within the ordinary spread can seldom be told from a real value, and seldom matters. It
    counts for little, so a score is the probability of a mistake that is large enough to matter.
    """
    return np.clip((np.abs(change) - 0.75) * 4, _SMALL_SLIP_WEIGHT**0.5, 1) ** 2


class Readings(NamedTuple):
    """Numbers that may have been meant. `mass` leaves out the rate of the mechanism."""

    cell: Indexes
    mechanism: Indexes
    meant: Floats
    mass: Floats


@dataclass(frozen=True)
class Evidence:
    """About those cells of one column that are worth weighing."""

    rows: Indexes
    values: Floats
    real: Floats
    masses: Floats  # A line for each cell and a column for each mechanism, without their rates.
    readings: list[Readings]

    def odds(self, rates: Floats) -> Floats:
        return self.masses @ rates / self.real


@dataclass(frozen=True)
class ColumnModel:
    column: Column
    density: Density
    mechanisms: tuple[Mechanism, ...]
    rates: Floats
    count: int  # The values that it was fitted to.

    @cached_property
    def slips(self) -> Indexes:
        return np.array([mechanism.slip for mechanism in self.mechanisms], np.intp)

    def slips_of(self, mechanisms: Indexes) -> Indexes:
        """-1 stays -1, since it takes what is appended."""
        return np.append(self.slips, -1)[mechanisms]

    @cached_property
    def swap_mechanisms(self) -> dict[int, int]:
        """The mechanism of a swap with each partner."""
        return {
            mechanism.partner: at
            for at, mechanism in enumerate(self.mechanisms)
            if mechanism.partner >= 0
        }

    @cached_property
    def habits(self) -> Mask:
        """The mechanisms that the column shows again and again."""
        # A pressure in cmHg and one that lost its zero are the same habit under two names.
        factors = np.array(
            [each.factor if each.factor != 1 else np.nan for each in self.mechanisms]
        )
        rates = np.maximum(self.rates, np.isclose(factors, factors[:, None]) @ self.rates)
        is_frequent = (rates >= _HABIT_RATE) | (self.slips == Slip.CODE)
        is_frequent |= (rates * self.count >= _SURE_HABIT_CELLS) & (rates >= _HABIT_RATE / 4)
        is_frequent &= rates * self.count >= _HABIT_CELLS
        return is_frequent & self.may_be_habit

    @cached_property
    def may_be_habit(self) -> Mask:
        """A known measure is written in its own units only."""
        is_foreign = (self.slips == Slip.FACTOR) & bool(self.column.measure)
        return np.isin(self.slips, SYSTEMATIC) & ~is_foreign

    @cached_property
    def unexplained(self) -> Mask:
        """The mechanisms that show a value to be wrong, and say nothing of the value meant."""
        return np.isin(self.slips, UNEXPLAINED) | ((self.slips == Slip.FACTOR) & ~self.habits)

    def real(self, values: Floats, forecast: Floats) -> Floats:
        """The probability of each number for a real patient; next to none if it is blank."""
        barred = self.column.limits.excludes(values) & (
            (values != 0) | (self.column.zero is not Zero.REAL)
        )
        barred |= np.isnan(values)
        density, values = self.density, np.where(barred, 0, values)
        common = density.probability(density.place(values), forecast)
        rare = forecast[RARE] * density.rarity.density(values) * density.grain.width(values)
        # What a quarter of the cohort has, such as the end of follow-up, suits anyone.
        common = np.maximum(common, (values == density.outline.mode) * MODE_SHARE / 4)
        return np.where(barred, 0, common + rare) + NEVER

    def screen(self, values: Floats, real: Floats, forecast: Floats) -> Mask:
        """The cells worth weighing: most numbers suit their patient too well to be doubted."""
        surprise = np.clip(12 * self.rates.sum(), 0.03, 0.5)
        surprising = real < surprise * self.density.peak(forecast)
        return (surprising & ~np.isnan(values)) | np.isin(values, CODES)

    def weigh(
        self, values: Floats, real: Floats, forecast: Floats, bounds: Floats, rows: Indexes
    ) -> Evidence:
        """Every mechanism but the swaps, for the cells in `rows`."""
        values, forecast = values[rows], forecast[:, rows]
        readings = self._read_back(values, forecast)
        low, high = bounds[:, rows[readings.cell]]
        readings.mass[(readings.meant < low) | (readings.meant > high)] *= _STILL_BROKEN
        if self.column.zero is Zero.MISSING:
            readings.mass[values[readings.cell] == 0] = 0
        size = len(self.mechanisms)
        masses = np.bincount(
            readings.cell * size + readings.mechanism, readings.mass, len(rows) * size
        )
        table = masses.reshape(len(rows), size).astype(np.float64)
        codes = [mechanism.code for mechanism in self.mechanisms if mechanism.slip is Slip.CODE]
        table[:, self.slips == Slip.CODE] = values[:, None] == codes
        if self.column.measure and self.count < FEW_VALUES:  # Too few to tell a 99 from a code.
            table[:, self.slips == Slip.CODE] *= self.column.usual.excludes(values)[:, None]
        table[:, np.isin(self.slips, UNEXPLAINED)] = self._unexplained(values, forecast)
        return Evidence(rows, values, real[rows], table, [readings])

    def _read_back(self, values: Floats, forecast: Floats) -> Readings:
        """List candidates once for each distinct number, then judge them for each patient."""
        if not len(values):
            return Readings(np.empty(0, np.intp), np.empty(0, np.intp), values, values)
        density, outline = self.density, self.density.outline
        distinct, inverse = np.unique(values, return_inverse=True)
        (low, high), limits = outline.reach, self.column.limits
        bounds = min(low, limits.low or low), max(high, limits.high or high)
        found = list_candidates(distinct, self.mechanisms, density.grain, bounds)
        # Units and decimal points go astray for very ill patients too.
        is_plain = np.isin(self.slips, (Slip.UNIT, Slip.DECIMAL))[found.mechanism]
        kept = (is_plain | ~outline.is_wild(found.meant)) & ~self.column.limits.excludes(
            found.meant
        )
        typed, mechanism, meant, chance = (part[kept] for part in found)
        chance = chance * materiality((meant - distinct[typed]) / outline.spread)
        counts = np.bincount(typed, minlength=len(distinct))
        starts, sizes = (counts.cumsum() - counts)[inverse], counts[inverse]
        cell = np.repeat(np.arange(len(values)), sizes)
        at = np.arange(len(cell)) + (starts - (sizes.cumsum() - sizes))[cell]
        placed = density.place(meant).take(at)
        forecast = forecast.repeat(sizes, axis=1)
        rare = density.rarity.density(meant) * density.grain.width(meant) * is_plain[kept]
        mass = (density.probability(placed, forecast) + forecast[RARE] * rare[at]) * chance[at]
        return Readings(cell, mechanism[at], meant[at], mass)

    def _unexplained(self, values: Floats, forecast: Floats) -> Floats:
        density, outline = self.density, self.density.outline
        expected = outline.scale.backward(forecast[CENTRE])
        distance = (values - expected) / outline.spread
        own_step = 10.0 ** -count_decimals(values)
        stray = self.real(values, density.alone)
        width = 0.9 * density.grain.width(values) + 0.1 * np.minimum(own_step, outline.spread) / 4
        near = width / (np.pi * 2.5 * outline.spread * (1 + (distance / 2.5) ** 2))
        # Even over the orders of size, a tenth as likely below 0, and each decimal costs.
        wild = own_step / (40 * (np.abs(values) + own_step)) * np.where(values < 0, 0.1, 1)
        return np.column_stack([stray, near, wild]) * materiality(distance)[:, None]

    def visible_shares(self, typical: Floats) -> Floats:
        """For each mechanism, the share of its slips that are material, tried on typical values."""
        found = list_candidates(typical, self.mechanisms, self.density.grain, (-np.inf, np.inf))
        change = (found.meant - typical[found.typed]) / self.density.outline.spread
        # These two slips are their own inverses, so candidates show what they do to real values.
        not_longer = np.abs(found.meant) < 10 ** np.ceil(np.log10(np.abs(typical[found.typed]) + 1))
        weights = found.chance * materiality(change) * not_longer / len(typical)
        material = np.bincount(found.mechanism, weights, len(self.mechanisms))
        return np.where(np.isin(self.slips, (Slip.MISTYPED, Slip.TRANSPOSED)), material, 1.0)
