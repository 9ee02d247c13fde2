"""The bounded sample of rows and columns that an imputer learns from."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from app.engine.repair.positions import Rows
from app.engine.tables.table import Table

ENOUGH_VALUES = 2_000
MOST_RARE_PREDICTORS = 100


def sample_rows(
    recorded: Sequence[NDArray[np.bool_]], row_count: int, size: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Positions of `size` random rows, and of at most as many again for the sparse columns.

    `recorded` says, for each column to be estimated, which rows have it. A test that one patient in
    a thousand had would hardly appear in a plain sample.
    """
    if row_count <= size:
        return np.arange(row_count)
    chosen = rng.choice(row_count, size, replace=False)
    wanted = min(ENOUGH_VALUES, size // max(len(recorded), 1))
    parts = [chosen]
    for has_value in recorded:
        if has_value[chosen].sum() < wanted:
            rows = np.flatnonzero(has_value)
            parts.append(rng.choice(rows, min(wanted, len(rows)), replace=False))
    return np.unique(np.concatenate(parts))


def sample_predictors(
    table: Table, names: Sequence[str], recorded: Mapping[str, NDArray[np.bool_]], rows: Rows
) -> list[str]:
    """Of the mostly blank columns, only those that are most often filled beside a target.

    `recorded` is as for `sample_rows`, by name. A laboratory's extract has a thousand rare tests,
    each with a history of its own, and a target draws on two dozen columns at most.
    """
    needed = {*recorded, *(name for relation in table.relations for name in relation.names)}
    filled = {name: table.filled(name)[0] for name in names if name not in needed}
    rare = [name for name, own in filled.items() if 2 * len(own) < table.row_count]
    if len(rare) <= MOST_RARE_PREDICTORS or not recorded:
        return list(names)
    targets, places = (
        np.array([has[rows] for has in recorded.values()]).T,
        np.full(table.row_count, -1),
    )
    places[rows], counts = np.arange(len(rows)), np.maximum(targets.sum(axis=0), 1)

    def overlap(name: str) -> float:
        own = places[filled[name]]
        return float((targets[own[own >= 0]].sum(axis=0) / counts).max())

    left_out = set(sorted(rare, key=overlap, reverse=True)[MOST_RARE_PREDICTORS:])
    return [name for name in names if name not in left_out]
