"""Cells and rows as integers, which are equal where the values are."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.tables.columns import Column, Kind
from app.engine.tables.sparse import Sparse
from app.engine.tables.table import Table

BLANK = np.iinfo(np.int64).min  # NumPy's own code for a missing date.

Keys = NDArray[np.int64]


def encode(texts: pa.ChunkedArray) -> tuple[Keys, pa.Array]:
    """The distinct labels, and the index of each cell's label; -1 for none."""
    encoded = pc.dictionary_encode(texts).combine_chunks()
    return encoded.indices.cast(pa.int64()).fill_null(-1).to_numpy(), encoded.dictionary


def cell_keys(table: Table, column: Column) -> Keys:
    return _keys(table.values[column.name], column.kind)


def _keys(cells: pa.ChunkedArray, kind: Kind) -> Keys:
    if kind is Kind.NUMBER:
        numbers = np.asarray(cells.to_numpy(), np.float64)
        # Adding zero makes -0.0 the same as 0.0.
        keys = (numbers + 0.0).view(np.int64)
        keys[np.isnan(numbers)] = BLANK
        return keys
    if kind is Kind.DATE:
        return cells.cast(pa.int64()).fill_null(BLANK).to_numpy()
    codes, labels = encode(cells)
    return np.where((codes < 0) | (codes == pc.index(labels, "").as_py()), BLANK, codes)


def hash_term(keys: Keys, place: int) -> Keys:
    """What the column at this place adds to a row's hash: MurmurHash3's finaliser, salted."""
    mixed = keys.view(np.uint64) + np.uint64((place + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for multiplier in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        mixed ^= mixed >> 33
        mixed *= np.uint64(multiplier)
    mixed ^= mixed >> 33
    return mixed.view(np.int64)


def row_keys(columns: Iterable[Keys], count: int) -> Keys:
    """A 64-bit hash of each row. Two unlike rows among five million collide once in a million."""
    total = np.zeros(count, np.int64)
    for place, keys in enumerate(columns):
        total += hash_term(keys, place)
    return total


def hash_rows(table: Table, columns: Iterable[Column]) -> Keys:
    """As `row_keys`, but a sparse column costs only its filled cells."""
    total = np.zeros(table.row_count, np.int64)
    for place, column in enumerate(columns):
        if isinstance(held := table.values.held(column.name), Sparse):
            terms = hash_term(_keys(pa.chunked_array([held.cells]), column.kind), place)
            total[held.positions] += terms[:-1] - terms[-1]
        else:
            total += hash_term(cell_keys(table, column), place)
    return total


def first_positions(keys: Keys) -> NDArray[np.intp]:
    """For each row, the position of the first row with the same key."""
    codes, distinct = pd.factorize(keys)
    if len(distinct) == len(keys):
        return np.arange(len(keys))
    # Codes are given in order of appearance, so a first row is one that raises their maximum.
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))[codes]
