"""One run of the check, as it is stored and as the review looks things up in it."""

import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from uuid import UUID, uuid4

import numpy as np
import pandas as pd
from pyarrow import feather

from app.cohorts.files import cohort_path, load_reading
from app.engine.detect.clusters.storage import load_structure, save_structure
from app.engine.detect.clusters.structure import Structure
from app.engine.detect.findings import QUEUE
from app.engine.detect.policy import with_no_safe_change
from app.engine.detect.result import CheckResult
from app.engine.tables.table import Table
from app.installation import written_whole
from app.review.lines import Flags, Integers, cell_keys, find_sorted, places

_FINDINGS, _NOT_CHECKED = "findings.arrow", "not-checked.json"


@dataclass(frozen=True, eq=False)
class Run:
    """A finding is known by its index in `findings`, where the most suspect come first."""

    id: UUID
    table: Table
    folder: Path

    @cached_property
    def findings(self) -> pd.DataFrame:
        """With `card`, and `leads`, which is false for a swap's second cell."""
        findings = feather.read_table(self.folder / _FINDINGS, memory_map=True).to_pandas()
        return findings if "hold" in findings else with_no_safe_change(findings)

    @cached_property
    def structure(self) -> Structure:
        return load_structure(self.folder)

    @cached_property
    def not_checked(self) -> list[str]:
        return list(json.loads((self.folder / _NOT_CHECKED).read_text()))

    @cached_property
    def keys(self) -> Integers:
        return cell_keys(self.table, self.findings)

    @cached_property
    def queued(self) -> Flags:
        return np.asarray(self.findings["level"].isin(QUEUE))

    @cached_property
    def by_key(self) -> Integers:
        return np.argsort(self.keys)

    @cached_property
    def sorted_keys(self) -> Integers:
        return self.keys[self.by_key]

    def field(self, name: str) -> np.ndarray:
        return np.asarray(self.findings[name])

    def find(self, cells: pd.DataFrame) -> Integers:
        """The finding on each cell, or -1."""
        found = find_sorted(self.sorted_keys, cell_keys(self.table, cells))
        return np.append(self.by_key, -1)[found]

    def with_partners(self, indexes: Integers) -> Integers:
        """These findings, and the other halves of the swaps among them."""
        halves = self.findings[["row", "partner"]].take(indexes)
        others = self.find(halves[halves["partner"] != ""].rename(columns={"partner": "column"}))
        chosen = np.zeros(len(self.findings), bool)
        chosen[indexes] = chosen[others[others >= 0]] = True
        return np.flatnonzero(chosen)


def save_run(cohort_id: UUID, table: Table, result: CheckResult) -> UUID:
    run_id = uuid4()
    with written_whole(cohort_path(cohort_id, "runs", run_id)) as draft:
        save_structure(result.structure, draft)
        findings = _with_cards(table, result.findings.reset_index(drop=True))
        feather.write_feather(findings, draft / _FINDINGS, "uncompressed", chunksize=2**30)
        (draft / _NOT_CHECKED).write_text(json.dumps(result.not_checked))
    return run_id


@lru_cache(maxsize=8)
def load_run(cohort_id: UUID, reading_id: UUID, run_id: UUID) -> Run:
    return Run(run_id, load_reading(cohort_id, reading_id), cohort_path(cohort_id, "runs", run_id))


def _with_cards(table: Table, findings: pd.DataFrame) -> pd.DataFrame:
    """Number the cards from 1: the queue's first, and the largest first."""
    keys, rows = cell_keys(table, findings), findings["row"]
    by_key = np.argsort(keys)
    partners = cell_keys(table, pd.DataFrame({"row": rows, "column": findings["partner"]}))
    other = np.append(by_key, -1)[find_sorted(keys[by_key], partners)]
    second = places(table, findings["partner"]) < places(table, findings["column"])
    follows = (findings["partner"] != "").to_numpy() & second & (other >= 0)

    kinds = findings.assign(kept=~findings["level"].isin(QUEUE), whole_column=rows == 0)
    kind = kinds.groupby(["kept", "whole_column", "column", "cause", "pattern"]).ngroup().to_numpy()
    kind = np.where(follows, kind[other], kind)
    distinct, first, sizes = np.unique(kind[~follows], return_index=True, return_counts=True)
    order = np.lexsort((-sizes, kinds["kept"].to_numpy()[~follows][first]))
    cards = (np.argsort(order) + 1)[np.searchsorted(distinct, kind)]
    return findings.assign(card=cards, leads=~follows)
