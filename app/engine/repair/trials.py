"""Hide known cells and estimate them, to measure each column's error and size its intervals."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from app.engine.arrays import Indexes, Mask
from app.engine.repair.calibration import Calibration, Trial, calibrate
from app.engine.repair.coding import Coding, Matrix
from app.engine.repair.positions import Rows

FOLDS = 5
TRIAL_ROWS = 1_000
CHUNK_CELLS = 2_000_000  # Bounds the working memory, whatever the number of rows.
MOST_ROUNDS = 20  # A wider table has several of its columns hidden at once.


class Filler(Protocol):
    """What an imputer learns."""

    def fill(self, matrix: Matrix) -> tuple[Matrix, Matrix]:
        """The matrix with its blanks estimated, and how unsure each estimate is, on any scale."""


@runtime_checkable
class Selective(Protocol):
    """A filler that draws on only some columns of the matrix."""

    def reads(self) -> Indexes: ...

    def among(self, kept: Indexes) -> Filler:
        """The same filler, for a matrix of only these sorted columns."""


def narrow(filler: Filler, coding: Coding, targets: Sequence[int]) -> tuple[Filler, Coding]:
    """Both without the columns that are neither filled nor read, which may be thousands."""
    if not isinstance(filler, Selective) or len(targets) == len(coding.columns):
        return filler, coding
    owners = coding.owners
    kept = np.union1d(owners[filler.reads()], targets)
    columns = {position: coding.columns[position] for position in kept.tolist()}
    return filler.among(np.flatnonzero(np.isin(owners, kept))), Coding(columns)


def run_trials(
    learn: Callable[[Rows], Filler],
    columns: Sequence[NDArray[Any]],
    matrix: Matrix,
    coding: Coding,
    targets: Sequence[int],
    rng: np.random.Generator,
) -> tuple[Filler, dict[int, Calibration]]:
    """The filler to use, and its calibration on rows that it did not learn from."""
    order = rng.permutation(len(matrix))
    fold_size = min(TRIAL_ROWS, math.ceil(len(order) / FOLDS))
    tested = order[: math.ceil(TRIAL_ROWS / fold_size) * fold_size] if len(order) > 1 else order[:0]
    blank = np.isnan(matrix[:, [block.start for block in coding.blocks.values()]])
    places = {position: place for place, position in enumerate(coding.blocks)}
    rounds = list(_rounds(blank, len(tested), [places[target] for target in targets], rng))
    positions, trials = list(places), defaultdict(list)
    for start in range(0, len(tested), fold_size):
        fold = slice(start, start + fold_size)
        held = tested[fold]
        filler = learn(np.delete(np.arange(len(order)), held))
        narrowed, read = narrow(filler, coding, targets)
        known = matrix[np.ix_(held, np.isin(coding.owners, read.owners))]
        owners = np.searchsorted(positions, read.owners)
        tries = (np.where(hidden[fold, owners], np.nan, known) for hidden, _, _ in rounds)
        results = _fill_together(narrowed, tries, max(CHUNK_CELLS // known.size, 1))
        for (hidden, scored, lifelike), (filled, spread) in zip(rounds, results, strict=True):
            for place in scored:
                block = read.blocks[positions[place]]
                tried = hidden[fold, place] & ~blank[held, place]
                trial = Trial(
                    held[tried], filled[tried, block], spread[tried, block.start], lifelike
                )
                trials[positions[place]].append(trial)
    if fold_size < TRIAL_ROWS:  # A small table cannot spare the rows that were held out.
        filler = learn(np.arange(len(order)))
    found = {at: calibrate(coding.columns[at], columns[at], parts) for at, parts in trials.items()}
    return filler, {target: calibration for target, calibration in found.items() if calibration}


def _fill_together(
    filler: Filler, matrices: Iterator[Matrix], count: int
) -> Iterator[tuple[Matrix, Matrix]]:
    """`count` matrices of one shape at a time, since a call has a cost for each column filled."""
    while batch := list(islice(matrices, count)):
        filled, spread = (np.split(it, len(batch)) for it in filler.fill(np.vstack(batch)))
        yield from zip(filled, spread, strict=True)


def _rounds(
    blank: Mask, count: int, targets: list[int], rng: np.random.Generator
) -> Iterator[tuple[Mask, list[int], bool]]:
    """The cells to hide in `count` rows, the columns to score, and whether this is lifelike."""
    for first in range(min(MOST_ROUNDS, len(targets))):
        scored = targets[first::MOST_ROUNDS]
        alone = np.zeros((count, blank.shape[1]), bool)
        alone[:, scored] = True
        companions = _companions(blank, blank[:, scored].max(axis=1), count, rng)
        yield alone | companions, scored, True
        if (companions & ~alone).any(axis=1).sum() > count / 2:
            yield alone, scored, False
    # The intervals must also hold in a new row that has far less than these do.
    yield rng.random((count, blank.shape[1])) < 0.5, targets, False


def _companions(blank: Mask, missing: Mask, count: int, rng: np.random.Generator) -> Mask:
    """Patterns of the blanks that come with a column's own, beyond those that any row has.

    Whoever was not weighed has no BMI either. Hiding the weight alone would measure how well it
    follows from BMI and height, and say nothing of the real blanks.
    """
    if missing.all() or not missing.any():
        return np.zeros((count, blank.shape[1]), bool)
    with_it, without = blank[missing].mean(axis=0), blank[~missing].mean(axis=0)
    excess = (with_it - without) / (with_it * (1 - without) + 1e-12)
    patterns: Mask = blank[rng.choice(np.flatnonzero(missing), count)]
    return patterns & (rng.random((count, 1)) < excess)
