"""Rows that were entered twice, told apart from patients who happen to look alike."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.arrays import Floats
from app.engine.detect.findings import Cause
from app.engine.detect.records.flags import (
    CERTAIN,
    LIKELY,
    WORTH_LISTING,
    Positions,
    citing_rows,
    flag,
)
from app.engine.detect.records.keys import (
    BLANK,
    Keys,
    cell_keys,
    first_positions,
    hash_rows,
    hash_term,
    row_keys,
)
from app.engine.detect.records.patients import Patients, are_exceptions, repeats
from app.engine.sampling import sample_positions
from app.engine.tables.columns import Column, ColumnRole, Kind
from app.engine.tables.table import Table

_SAMPLE = 30_000
_COLUMNS_LEFT_OUT = 4
_COARSE = 0.15  # A column in which two patients agree this often holds answers, not measurements.
_LEAST_COARSE_CHANCE = 1e-3
_CAUTION = 3  # Columns depend on each other in more ways than the estimate sees.


def find_duplicate_rows(
    table: Table, patients: Patients
) -> tuple[NDArray[np.bool_], list[pd.DataFrame]]:
    """Which rows are probably copies, and the findings. The first of each set is not flagged."""
    copies = np.zeros(table.row_count, dtype=np.bool_)
    columns, keys = _compared_columns(table)
    first = first_positions(keys)
    if not columns or not repeats(first).any():
        return copies, []

    findings = []
    if repeats(patients.first_of_visit).any():
        original = first_positions(row_keys([keys, patients.first_of_visit], table.row_count))
        # Where a visit has many rows, such as readings of a pulse, two may agree by chance.
        if are_exceptions(repeats(patients.first_of_visit) & ~repeats(original)):
            copies = repeats(original)
            findings += _flag_rows(table, np.flatnonzero(copies), original, CERTAIN, "exactly")

    suspects = np.flatnonzero(repeats(first) & ~copies)
    if len(suspects):
        scores = _copy_probabilities(table, columns, first[suspects])
        listed = scores >= WORTH_LISTING
        same = patients.first_of_patient[suspects] == patients.first_of_patient[first[suspects]]
        same |= table.identifier is None
        for chosen, how in ((same, "exactly"), (~same, "in everything but its identifier")):
            findings += _flag_rows(
                table, suspects[listed & chosen], first, scores[listed & chosen], how
            )
        copies[suspects[scores >= LIKELY]] = True
    return copies, findings


def _compared_columns(table: Table) -> tuple[list[Column], Keys]:
    """One column's keys are held at a time, since a table may be larger than memory."""
    compared = [
        c for c in table.columns if c.role not in (ColumnRole.IDENTIFIER, ColumnRole.IGNORED)
    ]
    columns = [column for column in compared if column.kind is not Kind.TEXT]
    keys = hash_rows(table, columns)
    texts = [column for column in compared if column.kind is Kind.TEXT]
    # Text is slow to compare, and can only matter if the rest leaves some rows alike.
    if texts and pd.Index(keys).has_duplicates:
        return columns + texts, row_keys([keys, hash_rows(table, texts)], table.row_count)
    return columns, keys


def _flag_rows(
    table: Table, positions: Positions, first: Positions, score: float | NDArray, how: str
) -> list[pd.DataFrame]:
    if not len(positions):
        return []
    reason = citing_rows(table, f"This row repeats {{}} {how}.", first[positions])
    pattern = "entered twice" if how == "exactly" else "entered twice under different identifiers"
    return [
        flag(table, "", positions, score, cause=Cause.DUPLICATE_ROW, reason=reason, pattern=pattern)
    ]


def _copy_probabilities(
    table: Table, columns: list[Column], originals: Positions
) -> NDArray[np.float64]:
    """For each row that matches an earlier one, the probability that it is a copy of it.

    A row is a copy, or else meets a look-alike by chance. The share of copies is fitted to the
    table, so a few matches among a million coarse rows are put down to chance.
    """
    count, (which, distinct) = table.row_count, pd.factorize(originals)
    chosen = sample_positions(count, _SAMPLE)
    sampled, matched = _Chances(len(chosen)), _Chances(len(distinct))
    hashes, agreements = np.zeros(len(chosen), np.int64), np.zeros(len(columns))
    for place, column in enumerate(columns):
        keys = cell_keys(table, column)
        sample = keys[chosen]
        share = pd.Series(sample).value_counts(normalize=True)
        sampled.add(sample, share)
        matched.add(keys[distinct], share)
        hashes += hash_term(sample, place)
        agreements[place] = _agreement(share)
    near = _chance_from_near_matches(
        hashes, agreements, lambda place: cell_keys(table, columns[place])[chosen]
    )
    dependence, chances = max(1.0, near / sampled.chances().mean()), matched.chances()

    look_alikes = _CAUTION * dependence * chances * count / 2
    sizes = np.bincount(which)
    copy_share = 0.01
    for _ in range(20):
        scores = copy_share / (copy_share + look_alikes)
        copy_share = float(sizes @ scores + 0.1) / (count + 10)
    return np.asarray(np.minimum(scores, 0.98)[which])


class _Chances:
    """The chance that another patient has each row's values, were the columns independent."""

    def __init__(self, count: int) -> None:
        self._fine, self._coarse = np.ones((2, count))

    def add(self, keys: Keys, share: pd.Series) -> None:
        # A value that the sample missed is as rare as its rarest; shared blanks are no evidence.
        known = np.append(np.where(share.index == BLANK, 1, share), share.min())
        product = self._coarse if _agreement(share) > _COARSE else self._fine
        product *= known[share.index.get_indexer(keys)]

    def chances(self) -> Floats:
        # Answers go together (the well say no to everything), so they can prove only so much.
        return np.maximum(self._fine * np.maximum(self._coarse, _LEAST_COARSE_CHANCE), 1e-100)


def _agreement(share: pd.Series) -> float:
    return float(share @ share)


def _chance_from_near_matches(
    hashes: Keys, agreements: Floats, keys_of: Callable[[int], Keys]
) -> float:
    """How often two patients match by chance, judged by the pairs that differ in one column only.

    Copies do not make such pairs, and the count allows for dependence among the other columns.
    """
    size, matches, estimates = len(hashes), _matching_pairs(hashes), [0.0]
    for left_out in np.argsort(agreements)[:_COLUMNS_LEFT_OUT].tolist():
        if (agreement := agreements[left_out]) < 0.9:
            near = _matching_pairs(hashes - hash_term(keys_of(left_out), left_out)) - matches
            estimates.append(near * agreement / (1 - agreement))
    return max(estimates) / (size * (size - 1) / 2)


def _matching_pairs(keys: Keys) -> float:
    sizes = np.unique(keys, return_counts=True)[1]
    return float(sizes @ (sizes - 1) / 2)
