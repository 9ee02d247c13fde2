"""Turning what a reviewer wants for some cells into a decision's lines, and into words."""

import numpy as np
import pandas as pd
import pyarrow as pa

from app.engine.tables.columns import Column
from app.engine.tables.grid import text_array
from app.engine.tables.origins import name_line
from app.engine.tables.table import Table
from app.engine.wording import counted, listed, upper_first
from app.review.lines import CHANGING, SCHEMA, Action, cell_keys, is_missing
from app.review.premises import premise_marks
from app.review.state import Review

_UNSAID = {"new": "", "low": np.nan, "high": np.nan, "partner": ""}


def draft_lines(review: Review, wanted: pd.DataFrame) -> pd.DataFrame:
    """`wanted` has row, column, action; and perhaps new, low, high, partner, breaches, query."""
    table, ledger, run = review.table, review.ledger, review.run
    lines = wanted.assign(**{name: value for name, value in _UNSAID.items() if name not in wanted})
    lines = lines.reset_index(drop=True).astype({"action": "str", "new": "str", "partner": "str"})
    typed, finding = typed_cells(table, lines), run.find(lines)
    keys = cell_keys(table, lines)
    deciding = ledger.deciding_lines(keys)
    earlier = _rows_or_blank(ledger.lines, deciding)
    changed = earlier["action"].isin(CHANGING).to_numpy()
    doubtful = np.isin(keys, run.keys[review.undecided & run.queued])
    return lines.assign(
        typed=typed,
        old=earlier["new"].mask(ledger.is_stale(deciding), "").where(changed, typed),
        cause=_rows_or_blank(run.findings[["cause"]], finding)["cause"],
        breaches=run.breaches_on(lines) if "breaches" not in wanted else lines["breaches"],
        trusted=np.where(
            changed, earlier["action"] == Action.CORRECT, ~doubtful & ~is_missing(table, lines)
        ),
        basis=review.revision,
        reading=premise_marks(table, lines),
        query=lines["query"] if "query" in wanted else ledger.query_numbers(keys),
    )[SCHEMA.names]


def typed_cells(table: Table, cells: pd.DataFrame) -> pd.Series:
    """Each cell as it was typed, by position; empty for a whole row or column."""
    positions, order = cells["row"].to_numpy() - 1, np.zeros(len(cells), np.int64)
    parts, count = [text_array([""])], 1
    for name, at in cells.groupby("column", sort=False).indices.items():
        if name in table and len(at := at[positions[at] >= 0]):
            parts += table.typed.at(str(name), positions[at]).chunks
            order[at], count = count + np.arange(len(at)), count + len(at)
    texts = pa.chunked_array([part.cast(pa.large_string()) for part in parts])
    return texts.take(order).to_pandas().astype("str")


def in_a_sentence(column: Column) -> str:
    """A measure's name as it is written after other words: `pulse`, but `HbA1c`."""
    label = column.label
    return (
        label[0].lower() + label[1:]
        if column.measure and column.measure.name[1:].islower()
        else label
    )


def summarise(table: Table, lines: pd.DataFrame, *, done: bool = True) -> str:
    """Such as "Corrected 881 diastolic pressure values", or "Correct …" if it is not yet done."""
    if (lines["action"] == Action.CLOSE).all():
        which = f"query {lines['query'].iloc[0]}" if len(lines) == 1 else f"{len(lines):,} queries"
        return f"Closed {which} as fixed at the source"
    parts = [
        f"{Action(str(action)).done if done else Action(str(action)).verb} {_subject(table, own)}"
        for action, own in lines[["action", "row", "column"]].groupby("action", sort=False)
    ]
    return upper_first(listed(parts))


def _subject(table: Table, lines: pd.DataFrame) -> str:
    names, rows = lines["column"].unique(), lines["row"].to_numpy()
    labels = [in_a_sentence(table.column(name)) for name in names[:3] if name]
    if not rows.any():
        return f"the column {labels[0]}" if len(lines) == 1 else counted(len(lines), "column")
    if (rows == rows[0]).all() and len(names) < 3:
        place = name_line(table, rows[0], names[0])
        return f"{listed(labels)} in {place}" if labels else place
    if len(names) > 1:
        return counted(len(lines), "value")
    return counted(len(lines), f"{labels[0]} value" if labels else "row")


def _rows_or_blank(frame: pd.DataFrame, indexes: np.ndarray) -> pd.DataFrame:
    """The frame's texts at these indexes, and empty ones for -1."""
    texts = [name for name in ("action", "new", "cause") if name in frame]
    return pd.DataFrame(
        {name: frame[name].array.take(indexes, allow_fill=True, fill_value="") for name in texts}
    )
