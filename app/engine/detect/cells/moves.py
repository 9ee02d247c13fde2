"""Pairs of cells whose numbers both belong elsewhere: a swap, or part of a shifted row."""

from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.design import Design
from app.engine.detect.cells.likelihood import Channel, materiality
from app.engine.detect.cells.sparse import pick
from app.engine.plausibility.slips import Slip

_OPPOSED = -0.5  # The slope of one z-score on another.


class Moves(NamedTuple):
    cells: Indexes  # A line for the left cell, and one for the right.
    mechanisms: Indexes  # Each cell's own.
    restored: Floats  # The probability of the two numbers, each where it belongs.


def within_reach(channel: Channel, design: Design, cells: Indexes) -> Indexes:
    """The cells whose moves may involve these, or depend on them. Any may be -1."""
    return design.index.find(_partners(channel)[design.column[cells]], design.row[cells, None])


def find_moves(
    channel: Channel, design: Design, odd: Mask, ruled_out: Mask, wanted: Indexes
) -> Moves:
    """The moves of the wanted cells. Each needs an `odd` value: surprising, and rare."""
    seeds = np.flatnonzero(odd)
    seeds = seeds[design.rows_of(wanted)[design.row[seeds]]]
    which, _ = np.nonzero((others := within_reach(channel, design, seeds)) >= 0)
    seeds, others = seeds[which], others[others >= 0]
    is_first = (seeds < others) | ~odd[others]  # Two odd cells find each other.
    pairs = np.sort([seeds[is_first], others[is_first]], axis=0)
    is_wanted = np.zeros(len(odd), bool)
    is_wanted[wanted] = True
    pairs = pairs[:, is_wanted[pairs].any(axis=0)]
    parts = _swaps(channel, design, pairs, ruled_out), *_shifts(channel, design, pairs, odd)
    pairs, homes, mechanisms = map(np.hstack, zip(*parts, strict=True))
    values, marginal = design.values[pairs], channel.density.marginal
    kept = ~marginal.is_wild(homes, values).any(axis=0)
    pairs, homes, values = pairs[:, kept], homes[:, kept], values[:, kept]
    restored = materiality((values[0] - values[1]) / marginal.spread[design.column[pairs[0]]])
    # Without the row's help, since a forecast may rest on the other misplaced value.
    restored *= channel.real_alone(homes[0], values[0]) * channel.real_alone(homes[1], values[1])
    return Moves(pairs, mechanisms[:, kept], restored)


_Found = tuple[Indexes, Indexes, Indexes]  # Pairs of cells, their right columns, and mechanisms.


def _partners(channel: Channel) -> Indexes:
    """They include the two nearest columns on each side, which is as far as a shift looks."""
    return channel.mechanisms.partner[:, channel.mechanisms.are(Slip.SWAPPED)]


def _swaps(channel: Channel, design: Design, pairs: Indexes, ruled_out: Mask) -> _Found:
    density, (left, right) = channel.density, design.column[pairs]
    # Two shares of one whole, as in a blood count, look swapped in every patient at one end.
    opposed = np.where(density.regression.slopes_alone < _OPPOSED, density.predictors, -1)
    pairs = pairs[:, ruled_out[pairs].any(axis=0) | (opposed[:, left] != right).all(axis=0)]
    columns = design.column[pairs]
    is_partner = _partners(channel)[columns] == columns[::-1, :, None]
    places = channel.mechanisms.places(Slip.SWAPPED)
    return pairs, columns[::-1], places[is_partner.argmax(axis=2)] if pairs.size else pairs


def _shifts(channel: Channel, design: Design, pairs: Indexes, odd: Mask) -> list[_Found]:
    pairs, found = pairs[:, np.diff(design.column[pairs], axis=0)[0] == 1], []
    for last, step in zip(pairs, (-1, 1), strict=True):
        # The cell that a shift runs into is a copy, or out of place too.
        outer = design.beside(last, np.array(step))
        is_copy = pick(design.values, outer, np.nan) == design.values[last]
        kept = pairs[:, is_copy | pick(odd, outer, False)]
        mechanisms = np.full(kept.shape, channel.mechanisms.places(Slip.SHIFTED)[0])
        found.append((kept, design.column[kept] + step, mechanisms))
    return found
