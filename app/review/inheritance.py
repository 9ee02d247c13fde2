"""Carrying decisions from one upload of some patients to the next."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from app.engine.tables.table import Table
from app.review.decisions import decisions_behind, draft_decision
from app.review.drafting import typed_cells
from app.review.ledger import Standing
from app.review.lines import Action, Flags
from app.review.premises import premise_marks
from app.review.records import Decision
from app.review.state import Review


def inherited_decisions(earlier: Review, table: Table) -> Iterator[Decision]:
    """The earlier decisions, with their authors, cut down to the cells that are unchanged."""
    lines = inherited_lines(earlier, table)
    originals = decisions_behind(earlier.cohort_id, lines)
    for basis, (number, own) in enumerate(lines.groupby("number")):
        original = originals[number]
        facts = {"user_id": original.user_id, "time": original.time, "note": original.note}
        yield draft_decision(table, own.assign(basis=basis), inherited=True, **facts)


def inherited_lines(earlier: Review, table: Table) -> pd.DataFrame:
    old, ledger = earlier.table, earlier.ledger
    alike = [c.name for c in old.columns if c.name in table and _read_alike(old, table, c.name)]
    lines = ledger.lines[ledger.standings == Standing.IN_FORCE]
    lines = lines[lines["column"].isin(["", *alike])].merge(_matching_rows(old, table), on="row")
    same_row = _rows_are_equal(old, table, lines)
    lines = lines.assign(row=lines["new_row"])
    # An estimate and an exclusion are about the whole row, and so is telling its copies apart.
    needs_row = (lines["action"] == Action.REPAIR) | (lines["column"] == "") | (lines["copies"] > 1)
    lines = lines[(typed_cells(table, lines) == lines["typed"]) & (same_row | ~needs_row)]

    halves = pd.MultiIndex.from_frame(lines[["number", "row", "column"]])
    whole = pd.MultiIndex.from_frame(lines[["number", "row", "partner"]]).isin(halves)
    lines = lines[whole | (lines["partner"] == "")]
    return lines.assign(reading=premise_marks(table, lines))


def _read_alike(old: Table, new: Table, name: str) -> bool:
    return old.column(name).symbol == new.column(name).symbol


def _matching_rows(old: Table, new: Table) -> pd.DataFrame:
    """Each old `row` with its `new_row`. With no identifier, no row matches."""
    keys = ["patient", "visit", "copies", "copy"]
    return _row_keys(old).merge(_row_keys(new).rename(columns={"row": "new_row"}), on=keys)


def _row_keys(table: Table) -> pd.DataFrame:
    keys = pd.DataFrame({"row": np.arange(1, table.row_count + 1)})
    for key, column in (("patient", table.identifier), ("visit", table.visit)):
        keys[key] = table.typed[column.name].to_pandas().str.strip() if column else ""
    keys = keys[keys["patient"] != ""]
    copies = keys.groupby(["patient", "visit"], sort=False)["row"]
    return keys.assign(copies=copies.transform("size"), copy=copies.cumcount())


def _rows_are_equal(old: Table, new: Table, lines: pd.DataFrame) -> Flags:
    equal = np.ones(len(lines), bool)
    for name in (column.name for column in old.columns if column.name in new):
        before = old.typed[name].take(lines["row"].to_numpy() - 1).to_pandas()
        equal &= before == new.typed[name].take(lines["new_row"].to_numpy() - 1).to_pandas()
    return np.asarray(equal)
