"""A table as it was understood, in one spelling: decimal points, ISO dates, blanks for missing."""

import pyarrow as pa
import pyarrow.compute as pc

from app.engine.tables.columns import Mark
from app.engine.tables.formats.stored import array_text
from app.engine.tables.grid import one_chunk
from app.engine.tables.table import Table


def canonical_cells(table: Table, name: str) -> pa.Array:
    """A censored value keeps its sign, and a partial date or an unreadable cell stays as typed."""
    texts, marks = array_text(table.values[name]), table.cell_marks(name)
    for mark, sign in ((Mark.BELOW, "<"), (Mark.ABOVE, ">")):
        if (marks == mark).any():
            texts = pc.if_else(marks == mark, pc.binary_join_element_wise(sign, texts, ""), texts)
    as_typed = (marks == Mark.UNREADABLE) | (marks == Mark.PARTIAL)
    return pc.if_else(as_typed, one_chunk(table.typed[name]), texts)
