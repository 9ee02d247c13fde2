"""A file as a rectangle of text, before anything is taken for a header or a number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.tables.answers import Assumption, Question
from app.engine.tables.declarations import Declaration
from app.engine.tables.formats.stored_sheet import StoredSheet
from app.engine.wording import listed

Rows = NDArray[np.int64]

ROWS_NAMED = 5
COLUMNS_AT_ONCE = 100  # For `encode_together`, whose copy of them should stay small.


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a text file is written."""

    separator: str = ","
    line_end: str = "\r\n"
    encoding: str = "utf-8"
    preamble: str = ""  # Excel's `sep=;` line.
    bare_empty_lines: bool = False  # An empty row is written without its separators.


@dataclass(frozen=True, kw_only=True, eq=False)
class Grid:
    """Every row of a file or sheet, titles and empty rows included."""

    columns: Sequence[pa.Array]  # string, never null
    dialect: Dialect | None = None  # None where the format stores numbers as numbers.
    widths: NDArray[np.int32] | None = None  # The cells in each line, where lines differ.
    has_names: bool = False  # The format itself says that the first row is the header.
    declared: Mapping[int, Declaration] = field(default_factory=dict)  # By column.
    spelt: frozenset[int] = frozenset()  # A workbook's columns that hold numbers as text.
    stored: StoredSheet | None = None  # A workbook's cells with their own types and formats.
    codebooks: Mapping[str, "Grid"] = field(default_factory=dict)  # Zipped with it, by file name.
    sheets: tuple[str, ...] = ()
    sheet: str | None = None
    assumptions: tuple[Assumption, ...] = ()
    questions: tuple[Question, ...] = ()

    @property
    def height(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def rows(self, positions: Sequence[int] | NDArray[np.int64]) -> list[list[str]]:
        if len(positions) and (np.diff(positions) == 1).all():  # A slice costs less than a take.
            parts = (column.slice(positions[0], len(positions)) for column in self.columns)
        else:
            chosen = pa.array(positions, pa.int64())
            parts = (column.take(chosen) for column in self.columns)
        columns = [part.to_pylist() for part in parts]
        return [list(row) for row in zip(*columns, strict=True)]

    def line(self, position: int) -> int:
        """The number that a spreadsheet shows beside the row, counting Excel's `sep=` line."""
        return int(position) + 1 + bool(self.dialect and self.dialect.preamble)

    def name_rows(self, rows: Rows) -> str:
        """`lines 4 and 9`."""
        numbers = [str(self.line(row)) for row in rows[:ROWS_NAMED]]
        more = [f"{len(rows) - ROWS_NAMED:,} more"] if len(rows) > ROWS_NAMED else []
        noun = "line" if self.dialect else "row"
        return f"{noun}{'s' if len(rows) > 1 else ''} {listed(numbers + more)}"

    def empty_rows(self) -> Rows:
        candidates = np.arange(self.height)
        for column in self.columns:
            if not len(candidates):
                break
            cells = column if len(candidates) == self.height else column.take(candidates)
            candidates = candidates[is_blank(cells)]
        return candidates

    def transposed(self) -> "Grid":
        cells, starts = pa.concat_arrays(self.columns), np.arange(len(self.columns)) * self.height
        columns = [cells.take(starts + row) for row in range(self.height)]
        spelt = frozenset(range(self.height) if self.spelt else ())
        notations = sorted({each for about in self.declared.values() for each in about.notations})
        noted = Declaration(notations=tuple(notations))
        declared = dict.fromkeys(range(self.height), noted) if notations else {}
        stored = self.stored and self.stored.transposed()
        return replace(
            self, columns=columns, widths=None, declared=declared, spelt=spelt, stored=stored
        )


def is_blank(cells: pa.Array) -> NDArray[np.bool_]:
    return mask(pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)))


def mask(flags: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=np.bool_)


def text_array(cells: Sequence[str]) -> pa.Array:
    return pa.array(cells, pa.string())


def one_chunk(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(cells, pa.Array):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def encode_together(columns: Sequence[pa.Array]) -> tuple[pa.Array, list[pa.Array]]:
    """The distinct texts of all the columns, and for each column its cells' places among them."""
    encoded = (pa.concat_arrays(columns) if columns[1:] else columns[0]).dictionary_encode()
    places, ends = encoded.indices, accumulate(map(len, columns), initial=0)
    return encoded.dictionary, [places[start:stop] for start, stop in pairwise(ends)]


def replace_cells(cells: pa.Array, positions: NDArray[np.int64], new: pa.Array) -> pa.Array:
    """The cells, with `new` at the positions, which may come in any order."""
    chosen = np.arange(len(cells))
    chosen[positions] = len(cells) + np.arange(len(new))
    return pa.concat_arrays([cells, new]).take(chosen)
