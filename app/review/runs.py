"""One run of the check, as it is stored and as the review looks things up in it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from uuid import UUID, uuid4

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import feather

from app.cohorts.checksums import (
    UNREADABLE,
    DamagedError,
    Stamp,
    is_broken,
    record_checksums,
    stamp_of,
)
from app.cohorts.files import OPEN_COHORTS, cohort_path, load_reading
from app.engine.detect.clusters.storage import load_structure, save_structure
from app.engine.detect.clusters.structure import Structure
from app.engine.detect.findings import ADDITIONAL, PROTOCOL, QUEUE, card_columns
from app.engine.detect.options import CheckOptions
from app.engine.detect.policy import with_no_safe_change
from app.engine.detect.result import CheckResult
from app.engine.detect.sites.signals import Monitoring
from app.engine.files import written_whole
from app.engine.tables.grid import one_chunk
from app.engine.tables.table import Table
from app.jobs.outages import patiently
from app.review.lines import Flags, Integers, cell_keys, find_sorted, places

RUNS = "runs"
_SEPARATOR = "\x1f"
_FINDINGS, _NOT_CHECKED, _SIGNALS = "findings.arrow", "not-checked.json", "signals.json"


@dataclass(frozen=True)
class Recipe:
    """What a run was made from."""

    reading_id: UUID
    revision: int
    options: CheckOptions


@dataclass(frozen=True, eq=False)
class Run:
    """A finding is known by its index in `findings`, where the most suspect come first.

    A cell may have several, as when it breaks two rules. One decision settles them all.

    The files are opened late, so what needs only the table and the decisions outlives their loss.
    """

    id: UUID
    cohort_id: UUID
    table: Table
    folder: Path

    @cached_property
    def findings(self) -> pd.DataFrame:
        """With `card`, and `leads`, which is false for a swap's second cell."""
        with self._opening():
            findings = feather.read_table(self.folder / _FINDINGS, memory_map=True).to_pandas()
        return findings if "hold" in findings else with_no_safe_change(findings)

    @cached_property
    def structure(self) -> Structure:
        with self._opening():
            return load_structure(self.folder)

    @cached_property
    def not_checked(self) -> list[str]:
        with self._opening():
            return list(json.loads((self.folder / _NOT_CHECKED).read_text()))

    @cached_property
    def monitoring(self) -> Monitoring | None:
        """A run of release 1.0.0 has none."""
        with self._opening():
            path = self.folder / _SIGNALS
            return (
                msgspec.json.decode(path.read_bytes(), type=Monitoring) if path.exists() else None
            )

    def require_whole(self) -> None:
        _ = self.findings, self.structure, self.not_checked, self.monitoring

    def hash_as_found(self) -> None:
        self.require_whole()
        record_checksums(self.cohort_id, self.folder)

    @contextmanager
    def _opening(self) -> Iterator[None]:
        if is_broken(self.cohort_id, self.folder):
            raise DamagedError(self.cohort_id, self.folder)
        try:
            yield
        except UNREADABLE as error:
            raise DamagedError(self.cohort_id, self.folder) from error

    @cached_property
    def keys(self) -> Integers:
        return cell_keys(self.table, self.findings)

    @cached_property
    def queued(self) -> Flags:
        return np.asarray(self.findings["level"].isin(QUEUE))

    @cached_property
    def is_breach(self) -> Flags:
        return np.asarray(self.findings["cause"].isin(PROTOCOL))

    @cached_property
    def by_key(self) -> Integers:
        return _by_cell(self.keys, self.findings)

    @cached_property
    def ranks(self) -> Integers:
        """0 for the finding that leads its cell, 1 for the next, and so on."""
        ranks = np.empty(len(self.keys), np.int64)
        firsts = np.searchsorted(self.sorted_keys, self.sorted_keys)
        ranks[self.by_key] = np.arange(len(ranks)) - firsts
        return ranks

    @cached_property
    def is_shared(self) -> bool:
        """Whether any cell has several findings."""
        return bool(self.ranks.any())

    @cached_property
    def sorted_keys(self) -> Integers:
        return self.keys[self.by_key]

    def field(self, name: str) -> np.ndarray:
        return np.asarray(self.findings[name])

    def find(self, cells: pd.DataFrame) -> Integers:
        """The leading finding on each cell, or -1."""
        found = find_sorted(self.sorted_keys, cell_keys(self.table, cells))
        return np.append(self.by_key, -1)[found]

    def all_on(self, key: int) -> Integers:
        """One cell's findings, the leading one first."""
        return self.by_key[slice(*np.searchsorted(self.sorted_keys, [key, key + 1]))]

    def joined(self, cells: pd.DataFrame, field: str, chosen: Flags, separator: str) -> pd.Series:
        """For each cell, by position, this field of its `chosen` findings."""
        indexes = self.by_key[chosen[self.by_key]]
        keys, starts = np.unique(self.keys[indexes], return_index=True)
        texts = one_chunk(pa.array(self.findings[field].take(indexes), pa.large_string()))
        lists = pa.LargeListArray.from_arrays(np.append(starts, len(indexes)), texts)
        found = find_sorted(keys, cell_keys(self.table, cells))
        joined = pc.binary_join(lists, pa.scalar(separator, pa.large_string()))
        return joined.take(pa.array(found, mask=found < 0)).fill_null("").to_pandas()

    def breaches_on(self, cells: pd.DataFrame) -> pd.Series:
        """What a line stores of the protocol's findings on its cell."""
        return self.joined(cells, "pattern", self.is_breach, _SEPARATOR)

    def is_among(self, indexes: Integers, stored: pd.Series) -> Flags:
        """Whether each of these findings is one of the breaches that a line has stored."""
        pairs = pd.MultiIndex.from_arrays([self.findings["pattern"].take(indexes), stored])
        distinct = pairs.unique()
        return pairs.isin([(one, all_) for one, all_ in distinct if one in all_.split(_SEPARATOR)])

    def with_partners(self, indexes: Integers) -> Integers:
        """These findings, and the other halves of the swaps among them."""
        halves = self.findings[["row", "partner"]].take(indexes)
        others = self.find(halves[halves["partner"] != ""].rename(columns={"partner": "column"}))
        chosen = np.zeros(len(self.findings), bool)
        chosen[indexes] = chosen[others[others >= 0]] = True
        return np.flatnonzero(chosen)


def save_run(cohort_id: UUID, recipe: Recipe, result: CheckResult) -> UUID:
    run_id, table = uuid4(), load_reading(cohort_id, recipe.reading_id)
    folder = cohort_path(cohort_id, RUNS, run_id)
    with written_whole(folder) as draft:
        save_structure(result.structure, draft)
        findings = _with_cards(table, result.findings.reset_index(drop=True))
        feather.write_feather(findings, draft / _FINDINGS, "uncompressed", chunksize=2**30)
        (draft / _NOT_CHECKED).write_text(json.dumps(result.not_checked))
        (draft / _SIGNALS).write_bytes(msgspec.json.encode(result.monitoring))
    patiently(lambda: record_checksums(cohort_id, folder, msgspec.json.encode(recipe)))
    return run_id


def load_run(cohort_id: UUID, reading_id: UUID, run_id: UUID) -> Run:
    folder = cohort_path(cohort_id, RUNS, run_id)
    return _run(run_id, cohort_id, load_reading(cohort_id, reading_id), folder, stamp_of(folder))


@lru_cache(maxsize=OPEN_COHORTS)
def _run(run_id: UUID, cohort_id: UUID, table: Table, folder: Path, _stamp: Stamp) -> Run:
    return Run(run_id, cohort_id, table, folder)


def _by_cell(keys: Integers, findings: pd.DataFrame) -> Integers:
    """In the order of the cells. A queued finding leads its cell, and a slip before a rule."""
    is_additional = findings["cause"].isin(ADDITIONAL).to_numpy()
    return np.argsort(
        4 * keys + 2 * ~findings["level"].isin(QUEUE).to_numpy() + is_additional, kind="stable"
    )


def _with_cards(table: Table, findings: pd.DataFrame) -> pd.DataFrame:
    """Number the cards from 1: the queue's first, and the largest first."""
    keys, rows = cell_keys(table, findings), findings["row"]
    by_key = _by_cell(keys, findings)
    partners = cell_keys(table, pd.DataFrame({"row": rows, "column": findings["partner"]}))
    other = np.append(by_key, -1)[find_sorted(keys[by_key], partners)]
    second = places(table, findings["partner"]) < places(table, findings["column"])
    follows = (findings["partner"] != "").to_numpy() & second & (other >= 0)

    kinds = findings.assign(kept=~findings["level"].isin(QUEUE), whole_column=rows == 0)
    kinds["column"] = card_columns(findings)
    kind = kinds.groupby(["kept", "whole_column", "column", "cause", "pattern"]).ngroup().to_numpy()
    kind = np.where(follows, kind[other], kind)
    distinct, first, sizes = np.unique(kind[~follows], return_index=True, return_counts=True)
    order = np.lexsort((-sizes, kinds["kept"].to_numpy()[~follows][first]))
    cards = (np.argsort(order) + 1)[np.searchsorted(distinct, kind)]
    return findings.assign(card=cards, leads=~follows)
