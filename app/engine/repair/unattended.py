"""A repair with nobody reviewing: undo the safe slips first, then estimate what is missing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from app.engine.arrays import Mask
from app.engine.codebook.rule import Rule
from app.engine.detect.check import find_wrong_cells
from app.engine.detect.findings import PROTOCOL, QUEUE, Cause, Level, make_findings
from app.engine.detect.policy import safe_changes
from app.engine.detect.protocol.merging import Protocol
from app.engine.detect.protocol.rules import within_rules
from app.engine.mapping import Mapper
from app.engine.progress import Progress, silent, stage
from app.engine.repair.blanks import ColumnBlanks
from app.engine.repair.calibration import Accuracy
from app.engine.repair.choices import Imputer
from app.engine.repair.eligibility import remarks
from app.engine.repair.filling import BlankFiller
from app.engine.repair.multiple import Imputations, impute_table
from app.engine.tables.changes import apply_changes
from app.engine.tables.origins import with_origins
from app.engine.tables.table import Table

CELL = ["row", "column"]
LOG_FIELDS = [*CELL, "old", "new", "estimated", "cause", "reason", "low", "high", "labels"]


@dataclass(frozen=True, eq=False)
class Repair:
    changes: pd.DataFrame  # With cause and reason, and for an estimate its interval.
    waiting: pd.DataFrame  # The queued findings that were left as typed.
    accuracy: dict[str, Accuracy] = field(default_factory=dict)
    blanks: list[ColumnBlanks] = field(default_factory=list)  # As they were before estimating.
    not_checked: tuple[str, ...] = ()  # Of the protocol.
    withheld: int = 0  # Estimates that would have broken a rule.


def plan_repair(
    table: Table,
    *,
    apply: Level | None = None,
    imputer: Imputer | None = None,
    named: Collection[str] = (),
    rules: Sequence[Rule] = (),
    progress: Progress = silent,
    mapper: Mapper = map,
) -> Repair:
    """Take the safe changes at the level `apply` and above, then fill blanks with `imputer`."""
    progress(0, "Looking for wrong cells")
    if not (apply or imputer):
        return Repair(safe_changes(make_findings(0)), make_findings(0))
    protocol = Protocol(table, rules)
    findings = find_wrong_cells(table, protocol=protocol, mapper=mapper)
    queue, corrections, waiting = _triage(findings, apply)
    if imputer is None:
        return Repair(corrections, waiting, not_checked=tuple(protocol.not_checked))

    # A code that cannot be filled stays as typed, unless `apply` has blanked it.
    codes = safe_changes(waiting[waiting["cause"] == Cause.MISSING_CODE])
    cleared = pd.concat([corrections, codes])
    corrected = apply_changes(table, cleared)
    progress(0.4, "Learning from the recorded values")
    filler = BlankFiller.learn(corrected, imputer, named=named, hidden=waiting)
    estimates = filler.fill(
        corrected, hidden=waiting, progress=stage(progress, 0.5, 1), mapper=mapper
    )
    # Where a slip may explain the typed value, an estimate would stand in for what was meant.
    meant = [remarks(queue), queue[queue["suggestion"] != ""]]
    # A blank that the protocol forbids is a person's to settle, unless one has named its column.
    required = findings[findings["cause"] == Cause.REQUIRED]  # Doubted ones are not queued.
    breaches = pd.concat([waiting[waiting["cause"].isin(PROTOCOL)], required])
    breaches = breaches[~breaches["column"].isin(list(named))]
    filled = _without(estimates.cells, pd.concat([*meant, _without(breaches, cleared)]))
    offered, filled = len(filled), within_rules(corrected, rules, filled)
    filled = filled.merge(cleared[[*CELL, "cause", "reason"]], on=CELL, how="left")
    filled = filled.fillna({"cause": "blank", "reason": "No value was recorded."})
    changes = pd.concat([_without(corrections, filled), filled.assign(estimated=True)])
    return Repair(
        changes,
        _without(waiting, filled),
        estimates.accuracy,
        filler.blanks,
        tuple(protocol.not_checked),
        offered - len(filled),
    )


def plan_imputations(
    table: Table,
    m: int,
    *,
    apply: Level | None = None,
    named: Collection[str] = (),
    arm: str | None = None,
    seed: int = 0,
    rules: Sequence[Rule] = (),
    progress: Progress = silent,
) -> tuple[Repair, Table, Imputations]:
    """The safe changes, the table with them made, and its imputations."""
    progress(0, "Looking for wrong cells")
    protocol = Protocol(table, rules)
    queue, corrections, waiting = _triage(find_wrong_cells(table, protocol=protocol), apply)
    cleared = pd.concat(
        [corrections, safe_changes(waiting[waiting["cause"] == Cause.MISSING_CODE])]
    )
    corrected, waiting = apply_changes(table, cleared), _without(waiting, cleared)
    # A value that is only doubted is analysed as it stands, so the models must see it too.
    hidden = pd.concat([waiting[waiting["level"] == Level.ERROR], remarks(queue)])
    found = impute_table(
        corrected,
        m,
        seed=seed,
        named=named,
        arm=arm,
        hidden=hidden,
        progress=stage(progress, 0.2, 1),
    )
    return Repair(cleared, waiting, not_checked=tuple(protocol.not_checked)), corrected, found


def _triage(findings: pd.DataFrame, apply: Level | None) -> tuple[pd.DataFrame, ...]:
    """The queue, its safe changes at this level and above, and the findings that are left."""
    queue = findings[findings["level"].isin(QUEUE)].reset_index(drop=True)
    levels = QUEUE[: QUEUE.index(apply) + 1] if apply else ()
    corrections = safe_changes(queue[queue["level"].isin(levels)])
    # A rule's finding is on a corrected cell only where the correction mends it.
    is_mended = _among(queue, corrections) & (queue["cause"] == Cause.RULE).to_numpy()
    return queue, corrections, queue[~is_mended].drop(corrections.index)


def change_log(table: Table, changes: pd.DataFrame) -> pd.DataFrame:
    """One line a change, in the order of the file, with the cell as it was typed."""
    log = changes.rename(columns={"value": "new"}).reset_index(drop=True)
    rows, old, place = log["row"].to_numpy(), np.empty(len(log), object), np.empty(len(log), int)
    for name, lines in log.groupby("column").indices.items():
        old[lines] = table.typed[name].take(rows[lines] - 1).to_numpy()
        place[lines] = table.typed.place(name)
    log = log.assign(old=old, estimated=log["estimated"].astype(int)).reindex(columns=LOG_FIELDS)
    return with_origins(table, log.iloc[np.lexsort((place, rows))])


def _without(cells: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    return cells[~_among(cells, others)]


def _among(cells: pd.DataFrame, others: pd.DataFrame) -> Mask:
    found = cells[CELL].merge(others[CELL].drop_duplicates(), how="left", indicator=True)
    return np.asarray(found["_merge"] == "both")
