"""Exact neighbours at the speed of a matrix product.

A product gives every distance quickly but with rounding, so it only shortlists pairs. The
shortlist is then measured exactly, which makes ties fall as they do in scikit-learn's trees.
Distances are squared unless a name says otherwise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask

_BLOCK_CELLS = 1 << 16  # A block of distances stays in the processor's cache.
_LEAST_ROWS = 16, 256  # Of a block, by its columns: each product reads all of the other rows.
_ROUNDING = 1e-11  # Well above the product's relative error, for thousands of columns.
_FOLD = 16


class Pairs(NamedTuple):
    first: Indexes
    second: Indexes
    squared: Floats

    def where(self, chosen: Mask | Indexes) -> "Pairs":
        return Pairs(self.first[chosen], self.second[chosen], self.squared[chosen])


def _lengths(points: Floats) -> Floats:
    return np.einsum("ij,ij->i", points, points)


def rough_blocks(points: Floats, others: Floats) -> Iterator[tuple[slice, Floats]]:
    """Blocks of the distances from `points` to `others`, each a hair under the true one."""
    centre = others.mean(axis=0)
    points, others = points - centre, others - centre
    shrink = 1 - _ROUNDING
    left = np.column_stack([points, _lengths(points) * shrink, np.ones(len(points))])
    right = np.vstack([-2 * others.T, np.ones(len(others)), _lengths(others) * shrink])
    step = max(_BLOCK_CELLS // len(others), int(np.clip(points.shape[1], *_LEAST_ROWS)))
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        yield rows, left[rows] @ right


def distance_blocks(points: Floats, others: Floats) -> Iterator[Floats]:
    """Plain, unsquared distances, for a run of `points` at a time."""
    for _, block in rough_blocks(points, others):
        block[block < 0] = 0
        yield np.sqrt(block, out=block)


def distance_matrix(points: Floats, others: Floats) -> Floats:
    """For a few thousand rows at most."""
    return np.vstack(list(distance_blocks(points, others)))


def _measure(points: Floats, others: Floats, first: Indexes, second: Indexes) -> Pairs:
    squared = np.zeros(len(first))
    for mine, theirs in zip(points.T, others.T, strict=True):
        squared += (mine[first] - theirs[second]) ** 2
    return Pairs(first, second, squared)


def _shortlist(rows: slice, close: Mask) -> tuple[Indexes, Indexes]:
    first, second = np.divmod(np.flatnonzero(close), close.shape[1])
    return first + rows.start, second


def closest(points: Floats, others: Floats) -> Pairs:
    """For each of `points`, the closest of `others`."""
    second = np.empty(len(points), dtype=np.intp)
    for rows, block in rough_blocks(points, others):
        second[rows] = block.argmin(axis=1)
    return _measure(points, others, np.arange(len(points)), second)


def pairs_within(points: Floats, others: Floats, squared_radius: float) -> Iterator[Pairs]:
    """Every pair no further apart than the radius, a block at a time."""
    for rows, block in rough_blocks(points, others):
        pairs = _measure(points, others, *_shortlist(rows, block <= squared_radius))
        yield pairs.where(pairs.squared <= squared_radius)


def nearest_neighbours(points: Floats, count: int) -> tuple[Indexes, Floats]:
    """Each point's `count` nearest points, itself included, and their distances, nearest first."""
    slack = 8 * _ROUNDING * _lengths(points - points.mean(axis=0))
    shortlists = []
    for rows, block in rough_blocks(points, points):
        reach = _bound_on_smallest(block, count) * (1 + 8 * _ROUNDING) + slack[rows]
        shortlists.append(_shortlist(rows, block <= reach[:, None]))
    pairs = _measure(points, points, *np.hstack(shortlists))
    order = np.lexsort((pairs.squared, pairs.first))
    starts = np.searchsorted(pairs.first, np.arange(len(points)))
    nearest = order[starts[:, None] + np.arange(count)]
    return pairs.second[nearest], pairs.squared[nearest]


def _bound_on_smallest(block: Floats, count: int) -> Floats:
    """For each row, a value that its `count` smallest entries do not exceed.

    Folding a row to the least of every few entries leaves far less to partition, and loosens the
    bound only where two of the smallest fall in one fold.
    """
    width = block.shape[1] // _FOLD
    if width >= 2 * count:
        block = block[:, : width * _FOLD].reshape(len(block), _FOLD, width).min(axis=1)
    return np.partition(block, count - 1, axis=1)[:, count - 1]
