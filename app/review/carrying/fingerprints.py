"""Cells as 64-bit hashes that are equal in two files when the values are, however spelt."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.tables.columns import Column, Kind, Mark
from app.engine.tables.grid import one_chunk
from app.engine.tables.parsing import parse_cells
from app.engine.tables.table import Table
from app.review.lines import Integers

Hashes = NDArray[np.uint64]

MISSING = 0
PARSED = (Kind.NUMBER, Kind.DATE)


def fingerprints(table: Table, name: str, positions: Integers, other: Column) -> Hashes:
    """`other` is the column in the other file, which may have been read as another kind."""
    column, texts = table.column(name), one_chunk(table.typed[name].take(positions))
    values, marks = one_chunk(table.values[name].take(positions)), table.cell_marks(name)[positions]
    if column.kind is Kind.TEXT:
        texts = values.fill_null("")
    hashes, spelt = np.zeros(len(positions), np.uint64), np.ones(len(positions), bool)
    if len({column.kind, other.kind}.intersection(PARSED)) == 1:
        if column.kind not in PARSED:
            values, marks = parse_cells(other, texts)
        parsed = values.to_numpy(zero_copy_only=False)
        bounds = np.where(np.isin(marks, (Mark.BELOW, Mark.ABOVE)), marks, 0)
        # The sum keeps a value of 0 apart from MISSING.
        hashes = pd.util.hash_array(parsed) + bounds.astype(np.uint64) + np.uint64(1)
        spelt = pd.isna(parsed)
    hashes[spelt] = _of_texts(texts.filter(spelt))
    hashes[np.isin(marks, (Mark.BLANK, Mark.MISSING_CODE))] = MISSING
    return hashes


def combined(parts: Iterable[Hashes], count: int) -> Hashes:
    hashes = np.zeros(count, np.uint64)
    for part in parts:
        hashes = pd.util.hash_array(hashes) ^ part
    return hashes


def _of_texts(texts: pa.Array) -> Hashes:
    encoded = texts.dictionary_encode()
    spaced = pc.replace_substring_regex(encoded.dictionary, r"[\s\pZ]+", " ")
    folded = pc.utf8_lower(pc.utf8_trim_whitespace(spaced)).to_numpy(zero_copy_only=False)
    return np.asarray(pd.util.hash_array(folded, categorize=False)[encoded.indices.to_numpy()])
