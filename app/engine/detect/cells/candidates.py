"""From a typed number back to the numbers that may have been meant."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.detect.cells.marginal import Rounding, rounded
from app.engine.detect.cells.mechanisms import Mechanisms
from app.engine.plausibility.limits import MAX_DECIMALS, count_decimals
from app.engine.plausibility.slips import Slip

_MAX_DIGITS = 7  # A longer number was computed, not keyed.
_DIGITS = np.arange(10.0)
_SAME_DECIMALS = 0.8  # The chance that a number in a foreign unit has the decimals expected of it.


class Candidates(NamedTuple):
    """One entry for each way of reaching a typed number, in the order of the typed numbers."""

    typed: Indexes
    mechanism: Indexes
    meant: Floats
    chance: Floats  # Of typing that number, given the number meant and the mechanism.


def list_candidates(
    column: Indexes, typed: Floats, mechanisms: Mechanisms, rounding: Rounding, bounds: Floats
) -> Candidates:
    """Only the numbers within each typed number's `bounds` are listed."""
    decimals, column, (low, high) = count_decimals(typed), column[:, None], bounds[:, :, None]
    exact = mechanisms.places(Slip.DECIMAL, Slip.SIGN)
    factors = mechanisms.factor[column, exact]
    shifted = typed[:, None] / factors
    # Computed numbers have no last digit to lose, so a shift spreads them thinner or thicker.
    is_computed = rounding.is_computed(column, typed[:, None]) & rounding.is_computed(
        column, shifted
    )
    shifts = (exact, shifted, np.where(is_computed, 1 / np.abs(factors), 1))
    parts, converted = [], _conversions(column, typed, decimals, mechanisms, rounding)
    for mechanism, meant, chance in [shifts, converted, *_keyings(typed, decimals, mechanisms)]:
        at = np.flatnonzero((chance > 0) & (meant >= low) & (meant <= high))
        rows = at // meant.shape[1]
        mechanism = np.broadcast_to(mechanism, meant.shape[1])[at - rows * meant.shape[1]]
        parts.append(Candidates(rows, mechanism, meant.take(at), chance.take(at)))
    found = Candidates(*map(np.concatenate, zip(*parts, strict=True)))
    found = found._replace(meant=found.meant.round(9))
    kept = np.flatnonzero(found.meant != typed[found.typed])
    kept = kept[np.argsort(found.typed[kept], kind="stable")]
    return Candidates._make(part[kept] for part in found)


_Block = tuple[Indexes, Floats, Floats]


def _conversions(
    column: Indexes, typed: Floats, decimals: Indexes, mechanisms: Mechanisms, rounding: Rounding
) -> _Block:
    """A rounded number in a foreign unit stands for a stretch of this column's numbers."""
    converted, own_decimals = mechanisms.places(Slip.UNIT, Slip.FACTOR), rounding.decimals[column]
    factors, offsets = mechanisms.factor[column, converted], mechanisms.offset[column, converted]
    meant = rounded((typed[:, None] - offsets) / factors, own_decimals)
    # It is written as the column's numbers are, or about as finely as they are.
    usual = np.broadcast_to(np.maximum(own_decimals, 1), factors.shape)
    alike = np.clip(np.rint(own_decimals - np.log10(factors)), 0, 2)
    written = mechanisms.decimals[column, converted]
    places = np.where(np.isnan(written), [usual, alike], written)
    own = 10.0 ** -decimals[:, None]
    steps = ((decimals[:, None] <= places) * 10.0**-places).mean(axis=0)
    stretch = (_SAME_DECIMALS * steps + (1 - _SAME_DECIMALS) * own / 2) / factors
    chance = np.minimum(stretch / rounding.width(column, meant), 10)
    return converted, meant, chance * (mechanisms.share[column, converted] > 0)


def _keyings(typed: Floats, decimals: Indexes, mechanisms: Mechanisms) -> Iterator[_Block]:
    """Work on the digits as one whole number. Axes: typed number, place from the right, digit."""
    point = decimals[:, None, None]
    whole = np.rint(np.abs(typed) * 10.0**decimals)[:, None, None]
    length = np.maximum(np.floor(np.log10(np.maximum(whole, 1))) + 1, point + 1)
    keyed = (length <= _MAX_DIGITS) & (point < MAX_DECIMALS)
    if not keyed.any():
        return
    place = np.arange(int(length[keyed].max()) + 2)[None, :, None]
    unit = 10.0**place
    upper = np.floor(whole / unit)
    lower, digit, next_digit = whole - upper * unit, upper % 10, upper // 10 % 10
    signed = np.where(typed < 0, -1, 1)[:, None, None] / 10.0**point

    def block(slip: Slip, meant: Floats, chance: Floats) -> _Block:
        meant, chance = np.broadcast_arrays(meant * signed, chance * keyed)
        return (
            mechanisms.places(slip),
            meant.reshape(len(typed), -1),
            chance.reshape(len(typed), -1),
        )

    # One place further left than the typed digits, since a leading 0 is not written.
    mistyped = whole + (_DIGITS - digit) * unit
    yield block(Slip.MISTYPED, mistyped, (place <= length) / (9 * np.maximum(length, place + 1)))
    transposed = whole + 9 * unit * (digit - next_digit)
    pairs = np.maximum(np.maximum(length, place + 2) - 1 - (point > 0), 1)
    yield block(Slip.TRANSPOSED, transposed, ((place < length) & (place + 1 != point)) / pairs)
    inserted = (upper * 10 + _DIGITS) * unit + lower
    yield block(Slip.DROPPED, inserted, (place >= point) / (np.maximum(length, place) + 1))
    if decimals.any():
        yield block(Slip.DROPPED, inserted / 10, ((place <= point) & (point > 0)) / (length + 1))
    removed = (upper // 10 * unit + lower) * np.where(place < point, 10, 1)
    is_doubled = (digit == next_digit) & (place + 1 < length) & (place + 1 != point)
    yield block(Slip.DOUBLED, removed, is_doubled / np.maximum(length - 1, 1))
    yield block(Slip.EXTRA, removed, ((place < length) & (length > 1)) / (10 * length))
