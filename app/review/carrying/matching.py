"""Which row of a newer export is surely the same observation as a row of the earlier one.

A row's key is its identifier with every visit and date that both files have. Rows are paired:

1. by a key that each file holds once;
2. where a key repeats, by all their values;
3. by the key as the review corrected it, leaving out the rows that it excluded;
4. by the key without a date or visit that was queried, which the source may have fixed;
5. in REDCap's exports, by its own key, since dates there are filled in and mended like any value.

The last needs only that the rest of the row does not contradict it, and so does the first, where
its key says when the row was recorded. Every other pair must be borne out by the rest of the row.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from app.engine.tables.columns import Column, ColumnRole, Kind, Mark
from app.engine.tables.meaning.vocabulary import EXPORT_TIME, VISIT, says
from app.engine.tables.origins import redcap_key
from app.engine.tables.table import Table
from app.review.carrying.fingerprints import MISSING, Hashes, combined, fingerprints
from app.review.carrying.reasons import Reason
from app.review.lines import Action, Flags, Integers
from app.review.state import Review


def match_rows(earlier: Review, new: Table, decided: pd.DataFrame) -> pd.DataFrame:
    """The earlier rows of the patients with a `decided` cell, indexed by row.

    Each has its `new_row`, or 0 and the `reason`. `unchanged` says that its values are as they
    were typed or corrected, and `fewer` that its key has lost a row.
    """
    old, rows = earlier.table, np.unique(decided["row"][decided["row"] > 0])
    if old.identifier is None or new.identifier is None:
        return _unmatched(rows, Reason.NO_IDENTIFIER)
    ours, theirs = old.identifier.name, new.identifier.name
    if ours != theirs and (ours in new or theirs in old):
        return _unmatched(rows, Reason.OTHER_IDENTIFIER)
    files = _Files(old, earlier.corrected, new, (old.identifier, new.identifier), decided)
    return files.match(rows - 1, earlier.ledger.excluded_rows - 1)


def _unmatched(rows: Integers, reason: Reason) -> pd.DataFrame:
    facts = {"new_row": 0, "reason": int(reason), "unchanged": False, "fewer": False}
    return pd.DataFrame(facts, index=rows)


@dataclass(frozen=True, eq=False)
class _Files:
    old: Table
    corrected: Table
    new: Table
    identifiers: tuple[Column, Column]
    decided: pd.DataFrame

    def match(self, wanted: Integers, excluded: Integers) -> pd.DataFrame:
        before, mended, after = self._keyed_rows(wanted)
        pairs = _pair_single(before, after)
        dated = self._is_dated(pairs.index.to_numpy())
        measured = [pair for pair in self._rest if pair[0].role is ColumnRole.MEASUREMENT]
        pairs = pd.concat(
            [self._uncontradicted(pairs[dated], measured), self._borne_out(pairs[~dated])]
        )

        sizes = before["key"].map(before["key"].value_counts())
        new_sizes = before["key"].map(after["key"].value_counts()).fillna(0)
        repeated = (new_sizes > 0) & (sizes + new_sizes > 2)
        rivals = after[after["key"].isin(before["key"][repeated])]
        pairs = pd.concat([pairs, self._borne_out(self._pair_by_values(before[repeated], rivals))])

        left = mended[~mended.index.isin(pairs.index) & ~mended.index.isin(excluded)]
        free = after[~after.index.isin(pairs)]
        pairs = pd.concat([pairs, self._borne_out(_pair_single(left, free))])

        for time in self._times:
            left = before[~before.index.isin(pairs.index) & ~before.index.isin(excluded)]
            pairs = pd.concat([pairs, self._pair_without(time, left, after, pairs)])

        left = before[~before.index.isin(pairs.index) & ~before.index.isin(excluded)]
        pairs = pd.concat([pairs, self._pair_by_record(left, after, pairs)])

        is_open = before["key"].isin(after["key"][~after.index.isin(pairs)])
        reasons = {
            Reason.CARRIED: before.index.isin(pairs.index),
            Reason.AMBIGUOUS: is_open & repeated,
            Reason.NOT_BORNE_OUT: is_open | (before["patient"] == MISSING),
            Reason.COPY_GONE: new_sizes > 0,
            Reason.VISIT_GONE: before["patient"].isin(after["patient"])
            | mended["patient"].isin(after["patient"]),
        }
        unchanged = pd.Series(self._unchanged(pairs), pairs.index)
        return pd.DataFrame(
            {
                "new_row": pairs.reindex(before.index, fill_value=-1) + 1,
                "reason": np.select(list(reasons.values()), list(reasons), Reason.PATIENT_GONE),
                "unchanged": unchanged.reindex(before.index, fill_value=False),
                "fewer": new_sizes < sizes,
            }
        ).set_axis(before.index + 1)

    @cached_property
    def _shared(self) -> list[tuple[Column, Column]]:
        names = [
            c.name for c in self.old.columns if c.name in self.new and c != self.old.identifier
        ]
        names = [name for name in names if not self._dates_the_file(name)]
        return [(self.old.column(name), self.new.column(name)) for name in names]

    def _dates_the_file(self, name: str) -> bool:
        """The day of the export differs each time, and says nothing of an observation."""
        if (
            self.old.column(name).role is ColumnRole.DATE
            and self.new.column(name).role is ColumnRole.IGNORED
        ):
            return True
        return says(EXPORT_TIME, name) and all(
            table.column(name).kind is Kind.DATE and len(table.typed[name].unique()) == 1
            for table in (self.old, self.new)
        )

    @cached_property
    def _times(self) -> list[tuple[Column, Column]]:
        return [
            pair
            for pair in self._shared
            if any(
                c.kind is Kind.DATE or c.role in (ColumnRole.VISIT, ColumnRole.DATE) for c in pair
            )
        ]

    @cached_property
    def _rest(self) -> list[tuple[Column, Column]]:
        """An ignored column may be a row number, which says nothing of the observation."""
        others = (pair for pair in self._shared if pair not in self._times)
        return [pair for pair in others if any(c.role is not ColumnRole.IGNORED for c in pair)]

    @cached_property
    def _decided_positions(self) -> dict[str, Integers]:
        by_column = self.decided.groupby("column", sort=False)["row"]
        return {str(name): rows.to_numpy() - 1 for name, rows in by_column}

    def _is_decided(self, name: str, positions: Integers) -> Flags:
        return np.isin(positions, self._decided_positions.get(name, positions[:0]))

    def _keyed_rows(self, wanted: Integers) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The `patient` and `key` of the rows in question: as typed, as corrected, and as now."""
        forward = [self.identifiers, *self._times]
        backward = [(theirs, ours) for ours, theirs in forward]
        before = mended = _keys(self.old, forward)
        if any(ours.name in self._decided_positions for ours, _ in forward):
            mended = _keys(self.corrected, forward)
        after = _keys(self.new, backward)
        patients = pd.concat([before["patient"].take(wanted), mended["patient"].take(wanted)])
        ours = before["patient"].isin(patients) | mended["patient"].isin(patients)
        return before[ours], mended[ours], after[after["patient"].isin(patients)]

    def _is_dated(self, positions: Integers) -> Flags:
        """Whether the key alone names one observation. A key that was in doubt does not."""
        occasions = {table.occasion.name for table in (self.old, self.new) if table.occasion}
        if (
            not occasions
            or not occasions <= {ours.name for ours, _ in self._times}
            or not self._name_visits(occasions)
            or self.identifiers[0].name != self.identifiers[1].name
            # If one of the two orders is a wrong guess, 3 April meets the visit of 4 March.
            or any(
                {ours.day_first, theirs.day_first} == {True, False} for ours, theirs in self._times
            )
        ):
            return np.zeros(len(positions), bool)
        dated = self.old.cell_marks(self.identifiers[0].name)[positions] == Mark.VALUE
        for name in occasions:
            dated &= self.old.cell_marks(name)[positions] == Mark.VALUE
        for ours, _ in (self.identifiers, *self._times):
            dated &= ~self._is_decided(ours.name, positions)
        return np.asarray(dated)

    def _name_visits(self, occasions: set[str]) -> bool:
        """A date of enrolment outlasts the values, and each sheet may have a visit 1."""
        are_visits = self.old.visit or self.new.visit or any(says(VISIT, n) for n in occasions)
        has_date = any(self.old.column(name).kind is Kind.DATE for name in occasions)
        return bool(are_visits) and (has_date or self.old.sheet == self.new.sheet)

    def _pair_without(
        self, time: tuple[Column, Column], left: pd.DataFrame, after: pd.DataFrame, pairs: pd.Series
    ) -> pd.Series:
        queried = self.decided[self.decided["action"] == Action.QUERY]
        positions = queried["row"][queried["column"] == time[0].name] - 1
        if not left.index.isin(positions).any():
            return pairs[:0]
        forward = [self.identifiers, *(each for each in self._times if each != time)]
        ours = _keys(self.old, forward).loc[left.index]
        theirs = _keys(self.new, [(b, a) for a, b in forward]).loc[after.index.difference(pairs)]
        found = _pair_single(ours, theirs)
        return self._borne_out(found[found.index.isin(positions)])

    def _pair_by_record(
        self, left: pd.DataFrame, after: pd.DataFrame, pairs: pd.Series
    ) -> pd.Series:
        ours, theirs = redcap_key(self.old), redcap_key(self.new)
        if left.empty or not ours or [c.name for c in ours] != [c.name for c in theirs]:
            return pairs[:0]
        key = list(zip(ours, theirs, strict=True))
        found = _pair_single(
            _keys(self.old, key), _keys(self.new, [(b, a) for a, b in key]).loc[after.index]
        )
        found = found[found.index.isin(left.index) & ~found.isin(pairs)]
        for column in ours:
            found = found[~self._is_decided(column.name, found.index.to_numpy())]
        # An instance's number is used again after a deletion, so every kind of cell has a say.
        return self._uncontradicted(found, [p for p in (*self._times, *self._rest) if p not in key])

    def _pair_by_values(self, before: pd.DataFrame, after: pd.DataFrame) -> pd.Series:
        """Exact copies are paired in order, if there are as many as before."""
        ours = _with_copies(self.old, before, self._rest, self.new)
        theirs = _with_copies(self.new, after, [(b, a) for a, b in self._rest], self.old)
        return _as_pairs(ours.merge(theirs, on=["key", "values", "copies", "copy"]))

    def _uncontradicted(self, pairs: pd.Series, columns: list[tuple[Column, Column]]) -> pd.Series:
        """A source mends a value or two. Where more have changed, they were measured anew."""
        positions = pairs.index.to_numpy()
        agree, differ = np.zeros((2, len(pairs)), np.int64)
        for ours, theirs in columns:
            was = fingerprints(self.old, ours.name, positions, theirs)
            now = fingerprints(self.new, theirs.name, pairs.to_numpy(), ours)
            known = (was != MISSING) & (now != MISSING) & ~self._is_decided(ours.name, positions)
            agree += known & (was == now)
            differ += known & (was != now)
        return pairs[(differ <= 1) | (3 * differ <= agree)]

    def _borne_out(self, pairs: pd.Series) -> pd.Series:
        """The pairs in which every undecided cell agrees, and one of them tells visits apart."""
        positions = pairs.index.to_numpy()
        varying = [c for c, _ in self._rest if c.role is ColumnRole.MEASUREMENT and not c.is_age]
        agree, witnessed = np.ones(len(pairs), bool), np.zeros(len(pairs), bool)
        for ours, theirs in self._rest:
            was = fingerprints(self.old, ours.name, positions, theirs)
            same = was == fingerprints(self.new, theirs.name, pairs.to_numpy(), ours)
            decided = self._is_decided(ours.name, positions)
            agree &= same | decided
            if ours in varying or not varying:
                witnessed |= ~decided & (was != MISSING)
        return pairs[agree & witnessed]

    def _unchanged(self, pairs: pd.Series) -> Flags:
        positions, unchanged = pairs.index.to_numpy(), np.ones(len(pairs), bool)
        for ours, theirs in self._rest:
            now = fingerprints(self.new, theirs.name, pairs.to_numpy(), ours)
            same = now == fingerprints(self.old, ours.name, positions, theirs)
            same[~same] = now[~same] == fingerprints(
                self.corrected, ours.name, positions[~same], theirs
            )
            unchanged &= same
        return unchanged


def _keys(table: Table, columns: list[tuple[Column, Column]]) -> pd.DataFrame:
    """Indexed by position. The first of the columns is the identifier."""
    every = np.arange(table.row_count)
    parts = [fingerprints(table, own.name, every, other) for own, other in columns]
    return pd.DataFrame({"patient": parts[0], "key": combined(parts, len(every))})


def _hash_rows(table: Table, positions: Integers, columns: list[tuple[Column, Column]]) -> Hashes:
    parts = (fingerprints(table, own.name, positions, other) for own, other in columns)
    return combined(parts, len(positions))


def _with_copies(
    table: Table, rows: pd.DataFrame, shared: list[tuple[Column, Column]], other: Table
) -> pd.DataFrame:
    """Without the rows that differ only in a column that the other file lacks."""
    positions = rows.index.to_numpy()
    own = [
        (c, c) for c in table.columns if c.name not in other and c.role is not ColumnRole.IGNORED
    ]
    rows = rows.assign(
        values=_hash_rows(table, positions, shared), own=_hash_rows(table, positions, own)
    )
    copies = rows.groupby(["key", "values"], sort=False)["own"]
    rows = rows.assign(copies=copies.transform("size"), copy=copies.cumcount())
    return rows[copies.transform("nunique") == 1].reset_index(names="position")


def _pair_single(before: pd.DataFrame, after: pd.DataFrame) -> pd.Series:
    ours, theirs = (
        rows.drop_duplicates("key", keep=False).reset_index(names="position")
        for rows in (before, after)
    )
    return _as_pairs(ours.merge(theirs, on="key"))


def _as_pairs(merged: pd.DataFrame) -> pd.Series:
    """New positions, indexed by the earlier ones. A row with no identifier is nobody's."""
    merged = merged[merged["patient_x"] != MISSING]
    return pd.Series(merged["position_y"].to_numpy(), merged["position_x"].to_numpy())
