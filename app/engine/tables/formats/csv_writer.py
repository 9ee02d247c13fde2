"""Writing CSV in which no text can act as a formula."""

import codecs
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.tables.grid import Dialect

_MAY_BE_FORMULA = r"^[\s]*[-+=@]"
_FORMULA_STARTS = b"-+=@ \f"  # With the white space that needs no quotes.
# Signed numbers, and results such as `++`, can compute nothing.
_HARMLESS = r"^\s*([-+]+|[-+] ?[0-9.,][0-9.,' ]*([eE][-+]?[0-9]+)? ?(%|[\pL°]+(/\pL+)?)?)\s*$"
# Nor can a telephone number in which two groups of digits have no operator between them. It has no
# letter to name a function, a cell or a program. `+1-202-555-0159` is a sum, and would show -915.
_TELEPHONE = r"^\s*\+[0-9 ()./-]*([0-9)] +\(?|\))[0-9][0-9 ()./-]*$"
_BATCH_ROWS = 100_000


def write_csv(
    columns: Sequence[pa.Array],
    file: BinaryIO,
    dialect: Dialect,
    widths: NDArray[np.int32] | None = None,
    *,
    first_release: bool = False,
) -> None:
    """`widths` says how many cells each line had, so that short lines stay short.

    The `first_release` put an apostrophe before telephone numbers too.
    """
    harmless = _HARMLESS if first_release else f"{_HARMLESS}|{_TELEPHONE}"
    encode = codecs.getincrementalencoder(dialect.encoding)().encode
    file.write(encode(dialect.preamble))
    for start in range(0, len(columns[0]), _BATCH_ROWS):
        cells = [
            _field(column[start : start + _BATCH_ROWS], dialect, harmless) for column in columns
        ]
        lines = pc.binary_join_element_wise(*cells, dialect.separator).to_pylist()
        if widths is not None:
            spare = len(columns) - np.maximum(widths[start : start + _BATCH_ROWS], 1)
            for row in np.flatnonzero(spare):
                kept = len(lines[row].rstrip(dialect.separator))
                lines[row] = lines[row][: max(kept, len(lines[row]) - spare[row])]
        file.write(encode(dialect.line_end.join([*lines, ""])))


def _field(cells: pa.Array, dialect: Dialect, harmless: str) -> pa.Array:
    if _is_plain(cells, dialect.separator):
        return cells
    encoded = cells.dictionary_encode()
    texts = encoded.dictionary
    risky = pc.match_substring_regex(texts, _MAY_BE_FORMULA)
    if risky.true_count:  # Arrow compiles a pattern at each call, and this one takes a millisecond.
        risky = pc.and_not(risky, pc.match_substring_regex(texts, harmless))
        texts = pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)
    # A spreadsheet may split on another separator than ours, so what follows one is quoted too.
    special = rf'["\r\n\x{{{ord(dialect.separator):x}}}]|[,;\t]\s*[-+=@]'
    needs_quotes = pc.match_substring_regex(texts, special)
    if needs_quotes.true_count:
        doubled = pc.replace_substring(texts, '"', '""')
        texts = pc.if_else(needs_quotes, pc.binary_join_element_wise('"', doubled, '"', ""), texts)
    return texts.take(encoded.indices)


def _is_plain(cells: pa.Array, separator: str) -> bool:
    """Whether the bytes alone rule out quotes and formulas, which spares a search of each cell."""
    if cells.type != pa.string() or not len(cells):
        return False
    _, ends, characters = cells.buffers()
    offsets = np.frombuffer(ends, np.int32, len(cells) + 1, 4 * cells.offset)
    data = bytes(memoryview(characters or b"")[offsets[0] : offsets[-1]])
    if any(sign.encode() in data for sign in f'"\r\n,;\t{separator}'):
        return False
    # An empty cell takes the next one's first byte, which that cell is judged by anyway.
    firsts = np.frombuffer(data + b"0", np.uint8)[offsets[:-1] - offsets[0]].tobytes()
    return not any(sign in firsts for sign in _FORMULA_STARTS)
