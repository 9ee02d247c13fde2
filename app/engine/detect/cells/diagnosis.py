"""For each suspect cell, the likeliest mechanism and the numbers that were probably meant."""

from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.detect.cells.weighing import ColumnModel, Evidence, Readings
from app.engine.plausibility.limits import count_decimals
from app.engine.plausibility.slips import KEYING, Slip

NO_MECHANISM = -1
_READINGS = 4
_LEAST_SHARE = 0.001
_RIVAL_SHARE = 0.15  # Of the best account's support.
# Where mechanisms lead to the same number, the plainest names it: 1000 for 100 is an extra zero.
_PLAINNESS = {Slip.SWAPPED: 30.0, Slip.UNIT: 30.0, Slip.DECIMAL: 20.0}
# In interquartile ranges: readings this close are as good as each other, and this close no rivals.
_SAME, _ALIKE = 0.05, 0.1
_NAMED = (Slip.DECIMAL, Slip.UNIT, Slip.CODE, Slip.SWAPPED, Slip.SIGN)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """An account of some cells of one column."""

    mechanism: Indexes  # The likeliest, or `NO_MECHANISM`.
    # Of all the ways in which the cell may be wrong, the share that leads to about the same number.
    certainty: Floats
    meant: Floats  # A line for each cell: that number, then its close rivals; or NaN.

    @classmethod
    def none(cls, count: int) -> "Diagnosis":
        return cls(
            np.full(count, NO_MECHANISM), np.zeros(count), np.full((count, _READINGS), np.nan)
        )

    def take(self, cells: Indexes) -> "Diagnosis":
        return Diagnosis(self.mechanism[cells], self.certainty[cells], self.meant[cells])

    def replaced(self, cells: Indexes, other: "Diagnosis") -> "Diagnosis":
        """A copy that has the other's accounts for these cells."""
        copy = self.take(np.arange(len(self.mechanism)))
        copy.mechanism[cells], copy.certainty[cells] = other.mechanism, other.certainty
        copy.meant[cells] = other.meant
        return copy


def diagnose(model: ColumnModel, evidence: Evidence) -> Diagnosis:
    totals = evidence.masses @ model.rates + 1e-300
    shares = evidence.masses * model.rates / totals[:, None]
    meant, support, mechanisms = _best_readings(model, evidence, totals)
    codes = shares * (model.slips == Slip.CODE)
    coded = codes.sum(axis=1)
    unexplained = shares[:, model.unexplained].sum(axis=1)
    is_coded = coded >= np.maximum(support[:, 0], unexplained)
    is_read = ~is_coded & (3 * (1 - coded - unexplained) > unexplained) & (support[:, 0] > 0)
    is_close = support >= _RIVAL_SHARE * np.maximum(support[:, 0], coded)[:, None]
    is_close &= support >= _RIVAL_SHARE**2
    is_close[:, 0] |= is_read
    return Diagnosis(
        np.select([is_coded, is_read], [codes.argmax(axis=1), mechanisms], NO_MECHANISM),
        np.select([is_coded, is_read], [coded, support[:, 0]], 0),
        np.where(is_close, meant, np.nan),
    )


def with_habits(model: ColumnModel, diagnosis: Diagnosis, values: Floats) -> Diagnosis:
    """Where a column's points are lost again and again, 1001 is 100.1 and no stray digit."""
    for at in np.flatnonzero(model.habits & (model.slips == Slip.DECIMAL)).tolist():
        meant = model.mechanisms[at].undo(values).round(model.density.grain.decimals)
        is_alike = np.abs(meant - diagnosis.meant[:, 0]) <= _ALIKE * model.density.outline.spread
        cells = np.flatnonzero(is_alike & np.isin(model.slips_of(diagnosis.mechanism), KEYING))
        old = diagnosis.take(cells)
        readings = np.column_stack([meant[cells], old.meant[:, 1:]])
        diagnosis = diagnosis.replaced(
            cells, Diagnosis(np.full(len(cells), at), old.certainty, readings)
        )
    return diagnosis


def with_plain_readings(
    model: ColumnModel, diagnosis: Diagnosis, values: Floats, ages: Floats, bounds: Floats
) -> Diagnosis:
    """Put an impossible number's plain reading among its readings: first, if it is alarming.

    The model prefers ordinary values, so it would read a potassium of 74 as 4. The price of that
    mistake is too high to leave to probability. `values` are NaN where they are possible, and
    `bounds` are what the rest of each row allows, as a systolic pressure caps the diastolic.
    """
    slips = model.slips_of(diagnosis.mechanism)
    cells = np.flatnonzero(~np.isin(slips, _NAMED) & (values > 0))
    if not len(cells):
        return diagnosis
    meant, mechanism = _plain_readings(model, values[cells], ages[cells], bounds[:, cells])
    exists = ~np.isnan(meant)
    cells, meant, mechanism = cells[exists], meant[exists], mechanism[exists]
    old = diagnosis.take(cells)
    is_alarming = model.column.assess(meant, ages[cells]).critical | model.density.outline.is_wild(
        meant
    )
    is_same = old.meant[:, 0] == meant
    leads = (
        (is_alarming & (model.slips[mechanism] == Slip.DECIMAL))
        | (slips[cells] == NO_MECHANISM)
        | is_same
    )
    others = np.where(meant == old.meant.T, np.nan, old.meant.T)
    merged = np.vstack([np.where(leads, [meant, others[0]], [others[0], meant]), others[1:]])
    merged = np.take_along_axis(merged, np.isnan(merged).argsort(axis=0, kind="stable"), axis=0)
    new = Diagnosis(
        np.where(leads, mechanism, old.mechanism),
        old.certainty * (is_same | ~leads),
        merged[:_READINGS].T,
    )
    return diagnosis.replaced(cells, new)


def _plain_readings(
    model: ColumnModel, values: Floats, ages: Floats, bounds: Floats
) -> tuple[Floats, Indexes]:
    """The least extreme one that is possible, or NaN, and its mechanism."""
    decimals = model.density.grain.decimals
    lines, mechanisms = [], []
    for at, mechanism in enumerate(model.mechanisms):
        meant = mechanism.undo(values)
        if mechanism.slip is Slip.DECIMAL and mechanism.factor > 1:
            meant = np.where(count_decimals(meant) <= decimals, meant, np.nan)
        elif mechanism.slip is not Slip.UNIT:
            continue
        meant = meant.round(decimals)
        barred = (meant < bounds[0]) | (meant > bounds[1]) | (meant == 0)
        found = model.column.assess(meant, ages)
        # Far from every patient, a conversion is worth naming only if it is urgent.
        if mechanism.slip is Slip.UNIT:
            barred |= model.density.outline.is_wild(meant) & ~found.critical
        lines.append(np.where(barred | found.impossible, np.nan, meant))
        mechanisms.append(at)
    distances = np.abs(model.density.outline.scale.forward(np.array(lines)))
    best = np.nan_to_num(distances, nan=np.inf).argmin(axis=0)
    return np.array(lines)[best, np.arange(len(values))], np.array(mechanisms)[best]


def _best_readings(
    model: ColumnModel, evidence: Evidence, totals: Floats
) -> tuple[Floats, Floats, Indexes]:
    """Each cell's best readings that differ clearly, their shares, and the first's mechanism."""
    cell, mechanism, meant, share = _distinct_readings(model, evidence, totals)
    spread = model.density.outline.spread
    readings = np.full((len(totals), _READINGS), np.nan)
    support, mechanisms = np.zeros(readings.shape), np.full(len(totals), NO_MECHANISM)
    for rank in range(_READINGS):
        merit = share + 9 * _pooled(cell, meant, share, _SAME * spread)
        order = np.lexsort((-merit, cell))
        best = order[np.diff(cell[order], prepend=-1) != 0]
        readings[cell[best], rank] = meant[best]
        if rank == 0:
            mechanisms[cell[best]] = mechanism[best]
        alike = np.abs(meant - readings[cell, rank]) <= _ALIKE * spread * (1 + 1e-9)
        support[:, rank] = np.bincount(cell, share * alike, len(totals))
        cell, mechanism, meant, share = (part[~alike] for part in (cell, mechanism, meant, share))
    return readings, support, mechanisms


def _distinct_readings(model: ColumnModel, evidence: Evidence, totals: Floats) -> Readings:
    """One entry for each cell and number, in order of both. `mass` is a share of the cell's."""
    cell, mechanism, meant, mass = Readings(
        *map(np.concatenate, zip(*evidence.readings, strict=True))
    )
    share = mass * model.rates[mechanism] / totals[cell]
    # A known conversion is shown as arithmetic gives it, not drawn toward what the model expects.
    factors, offsets = np.array([(listed.factor, listed.offset) for listed in model.mechanisms]).T
    converted = (evidence.values[cell] - offsets[mechanism]) / factors[mechanism]
    is_converted = ((model.slips == Slip.UNIT) | model.habits & (model.slips == Slip.FACTOR))[
        mechanism
    ]
    meant = np.where(is_converted, converted.round(model.density.grain.decimals), meant)
    plainness = np.array([_PLAINNESS.get(listed.slip, 1.0) for listed in model.mechanisms])
    kept = np.flatnonzero((share > _LEAST_SHARE / 10) & ~model.unexplained[mechanism])
    kept = kept[np.lexsort((-share[kept] * plainness[mechanism[kept]], meant[kept], cell[kept]))]
    cell, mechanism, meant = cell[kept], mechanism[kept], meant[kept]
    is_first = (np.diff(cell, prepend=-1) != 0) | (np.diff(meant, prepend=np.nan) != 0)
    summed = np.bincount(is_first.cumsum() - 1, share[kept]).astype(np.float64)
    return Readings(cell[is_first], mechanism[is_first], meant[is_first], summed)


def _pooled(cell: Indexes, meant: Floats, share: Floats, reach: float) -> Floats:
    """Each reading's share, with those of the same cell's readings within `reach`."""
    pooled = share.astype(np.float64)
    for gap in range(1, len(cell)):
        near = (cell[gap:] == cell[:-gap]) & (meant[gap:] - meant[:-gap] <= reach)
        if not near.any():
            break
        pooled[gap:] += near * share[:-gap]
        pooled[:-gap] += near * share[gap:]
    return pooled
