"""Which findings are critical, which changes need no person, and which may be made in bulk.

Detectors give evidence, and decide none of this. A missed slip costs little, and a damaged value
costs a great deal, so a change is safe only where no case in `_CASES` holds it back.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

import numpy as np
import pandas as pd

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.findings import ADDITIONAL, PROTOCOL, QUEUE, Cause, make_findings
from app.engine.measures.measure import Zero
from app.engine.plausibility import messages
from app.engine.plausibility.slips import read_plainly
from app.engine.tables.columns import Column, ColumnRole, Kind, Mark
from app.engine.tables.measured import ages
from app.engine.tables.table import Table

# A shifted row ends in a blank, and another specimen lacks part of its panel.
_NEAR_COLUMNS, _SELDOM_BLANK = 3, 0.05
_NEAR_LIMIT = 2  # A value within this factor of a limit may show that the limit is too narrow.
_IS_TEXT = ~np.isin(range(len(Mark)), (Mark.VALUE, Mark.BLANK, Mark.MISSING_CODE))  # By mark.
_SLIPS = (Cause.DECIMAL, Cause.UNIT, Cause.SWAPPED)
_PLAIN = (*_SLIPS, Cause.MISSING_CODE, Cause.UNREADABLE)
_NO_REAL_ZERO = (Cause.CHOICE, Cause.HIDDEN, Cause.REQUIRED, Cause.CALCULATION)


class Hold(StrEnum):
    """Why a change needs a person. Runs store these names."""

    WHOLE = "whole"
    ZERO = "zero"
    CRITICAL = "critical"
    TEXT = "text"
    EXTREME = "extreme"
    RIVAL = "rival"
    UNEXPLAINED = "unexplained"
    CODE = "code"
    PROTOCOL = "protocol"
    GUESSED_COLUMN = "guessed_column"
    BORNE_OUT = "borne_out"
    POSSIBLE = "possible"
    GUESS = "guess"
    ACCIDENT = "accident"
    UNTESTED = "untested"  # Release 1.0.0 made the finding, and did not test its guesses.

    @property
    def words(self) -> str:
        """They follow a count of findings."""
        return _WORDS[self]

    @property
    def bars_everything(self) -> bool:
        """No change at all is made in bulk."""
        return self in _NEVER_IN_BULK

    @property
    def bars_suggestion(self) -> bool:
        """Otherwise the suggestion may be taken in bulk after a preview."""
        return self.bars_everything or self in _NO_SUGGESTION


_WORDS = {
    Hold.WHOLE: "about a whole row or column",
    Hold.ZERO: "where 0 may be real",
    Hold.CRITICAL: "that would be critical if real",
    Hold.TEXT: "with text that may have a meaning",
    Hold.EXTREME: "that may well be real",
    Hold.RIVAL: "with more than one possible correction",
    Hold.UNEXPLAINED: "with no sure correction",
    Hold.CODE: "whose correction the file declares as a code for missing",
    Hold.PROTOCOL: "where the fault may lie in another field",
    Hold.GUESSED_COLUMN: "in a column whose measure or unit is not certain",
    Hold.BORNE_OUT: "that the patient's other values may bear out",
    Hold.POSSIBLE: "that could be true, or nearly so",
    Hold.GUESS: "whose correction is a guess",
    Hold.ACCIDENT: "in a row with other slips or gaps",
    Hold.UNTESTED: "from a check by an earlier release",
}


class Change(Enum):
    """What a person may ask for, for many findings at once."""

    SAFE = auto()  # With one click.
    SUGGESTION = auto()  # After a preview, as is the next.
    REMOVAL = auto()  # A blank or an estimate.


@dataclass(frozen=True, eq=False, kw_only=True)
class _Facts:
    """An entry for each finding."""

    cause: pd.Series
    is_cell: Mask
    queued: Mask
    suggested: Mask  # It has a suggestion, or is a code and so stands for a blank.
    has_rivals: Mask
    certain: Mask
    habit: Mask
    contradicts: Mask
    borne_out: Mask
    is_accident: Mask  # Several one-off slips in a row are more probably values out of place.
    cells: "_Cells"

    def caused_by(self, *causes: Cause) -> Mask:
        return np.asarray(self.cause.isin(causes))


class _Cells:
    """What the table and the dictionary say of each finding's cell."""

    def __init__(self, count: int) -> None:
        def flags() -> Mask:
            return np.zeros(count, bool)

        self.is_number = flags()
        self.is_text = flags()  # Words, a bound, or a date that cannot be read.
        self.real_zero = flags()  # A 0 that nothing shows to be a code.
        self.established = flags()  # The facts that a change would rest on are no mere guesses.
        self.impossible = (
            flags()
        )  # At any age: one that is so only at its age may have a wrong age.
        self.near_limit = flags()
        self.may_be_mask = flags()
        self.unusual = flags()
        self.meant_unusual = flags()
        self.beside_a_gap = flags()  # A column near it is seldom blank, but is in this row.
        self.may_be_real = flags()
        self.meant_is_code = flags()
        self.side: Indexes = np.zeros(count, np.intp)  # Of the value as typed, if it is possible.
        self.hidden_side: Indexes = np.zeros(count, np.intp)  # Of what an impossible one may hide.
        self.meant_side: Indexes = np.zeros(count, np.intp)
        self._gaps: dict[str, Indexes] = {}

    def read(
        self,
        table: Table,
        column: Column,
        lines: Indexes,
        at: Indexes,
        meant: Floats,
        years: Floats,
    ) -> None:
        marks = table.marks.at(column.name, at).to_numpy()
        self.is_text[lines] = _IS_TEXT[marks]
        self.established[lines] = column.is_established or column.kind is not Kind.NUMBER
        if column.kind is not Kind.NUMBER:
            return
        values = np.where(marks == Mark.VALUE, table.numbers_at(column.name, at), np.nan)
        is_zero, is_listed = values == 0, np.isin(values, column.codes)
        self.real_zero[lines] = is_zero & (column.zero is not Zero.MISSING) & ~is_listed
        self.established[lines[is_zero]] = column.sources.zero.is_firm
        self.established[lines[is_listed]] = column.sources.codes.is_firm
        found, at_any_age = column.assess(values, years), column.assess(values)
        self.is_number[lines] = ~np.isnan(values) & (column.role is ColumnRole.MEASUREMENT)
        self.impossible[lines], self.unusual[lines] = at_any_age.impossible, found.unusual
        corrected = column.assess(meant, years)
        self.side[lines], self.meant_side[lines] = found.side, corrected.side
        self.meant_unusual[lines] = corrected.unusual
        place = table.marks.place(column.name)
        for near in table.columns[max(place - _NEAR_COLUMNS, 0) : place + _NEAR_COLUMNS + 1]:
            if near.role is ColumnRole.MEASUREMENT and len(gaps := self._gaps_in(table, near.name)):
                self.beside_a_gap[lines] |= gaps.take(gaps.searchsorted(at), mode="clip") == at
        self.meant_is_code[lines] = np.isin(meant, column.declared.missing)
        limits = column.limits
        near = ~limits.excludes(values * _NEAR_LIMIT) | ~limits.excludes(values / _NEAR_LIMIT)
        if column.measure and column.measure.critical.low is not None:
            near |= (values > 0) & (values < (limits.low or 0))  # It may be a test's floor.
        # Great ages are often hidden behind an impossible one, such as 300.
        self.near_limit[lines], self.may_be_mask[lines] = near, column.is_age
        wrong = found.impossible & ~is_listed & ~np.isin(values, column.recurring)
        if column.measure and column.unit and wrong.any():
            plain = read_plainly(column.measure, column.unit, values[wrong], years[wrong])
            self.hidden_side[lines[wrong]], self.may_be_real[lines[wrong]] = (
                plain.side,
                plain.may_be_real,
            )

    def _gaps_in(self, table: Table, name: str) -> Indexes:
        """The positions of a column's blanks, if it is seldom blank."""
        if name not in self._gaps:
            is_blank = table.cell_marks(name) == Mark.BLANK.value
            is_seldom = np.count_nonzero(is_blank) / len(is_blank) <= _SELDOM_BLANK
            self._gaps[name] = np.flatnonzero(is_blank) if is_seldom else np.empty(0, np.intp)
        return self._gaps[name]


def _is_ruled_out(facts: _Facts) -> Mask:
    """A reversed pair is no more possible than a pressure of 1000. Nor is a column's habit real."""
    is_reversed = facts.caused_by(Cause.SWAPPED) & facts.contradicts
    is_mended = facts.caused_by(*_SLIPS) & facts.certain & facts.cells.impossible
    is_beyond_doubt = facts.habit | facts.contradicts | ~facts.cells.may_be_real
    return is_reversed | (is_mended & is_beyond_doubt & (facts.habit | facts.cells.may_be_real))


def _risk(facts: _Facts) -> Indexes:
    """The side on which the typed value, or one that it may hide, is critical; or 0."""
    cells = facts.cells
    side = np.where(_is_ruled_out(facts), 0, cells.side + cells.hidden_side)
    stands_in = (cells.impossible | _is_ruled_out(facts) | cells.is_text) & facts.caused_by(
        *_PLAIN, Cause.LIMITS
    )
    return np.where(side != 0, side, cells.meant_side * stands_in)


def _cannot_be_true(facts: _Facts) -> Mask:
    """Or it is a code or one of a habit, as the column shows."""
    cells = facts.cells
    # A moved point in other rows says little of this one: a TSH of 150 is no 1.5.
    is_habit = facts.habit & cells.unusual & ~(facts.caused_by(Cause.DECIMAL) | cells.meant_unusual)
    is_past = cells.impossible & ~(facts.caused_by(Cause.DECIMAL) & cells.near_limit & ~facts.habit)
    is_garbled = facts.caused_by(Cause.UNREADABLE)
    is_past &= ~facts.caused_by(Cause.SWAPPED)  # Only an order between the two shows a swap.
    return is_past | facts.contradicts | is_habit | is_garbled


# The first case that applies holds the change back. Those that bar it in bulk too come first.
_CASES: dict[Hold, Callable[[_Facts], Mask]] = {
    Hold.WHOLE: lambda f: ~f.is_cell,
    Hold.ZERO: lambda f: f.cells.real_zero,
    Hold.CRITICAL: lambda f: (_risk(f) != 0) & (_risk(f) != f.cells.meant_side),
    Hold.TEXT: lambda f: f.cells.is_text & ~f.suggested,
    Hold.EXTREME: lambda f: ~f.queued,
    Hold.RIVAL: lambda f: f.has_rivals & f.suggested & ~f.cells.impossible,
    Hold.UNEXPLAINED: lambda f: f.has_rivals | ~f.suggested,
    Hold.CODE: lambda f: f.cells.meant_is_code,
    Hold.PROTOCOL: lambda f: f.caused_by(*PROTOCOL),
    Hold.GUESSED_COLUMN: lambda f: ~f.cells.established,
    Hold.BORNE_OUT: lambda f: f.borne_out & f.caused_by(*_SLIPS) & ~f.contradicts,
    Hold.POSSIBLE: lambda f: ~_cannot_be_true(f),
    Hold.GUESS: lambda f: (
        ~(f.certain & f.caused_by(*_PLAIN)) | (f.cells.may_be_mask & f.caused_by(Cause.DECIMAL))
    ),
    Hold.ACCIDENT: lambda f: f.is_accident,
}
_NEVER_IN_BULK = (Hold.WHOLE, Hold.ZERO, Hold.CRITICAL, Hold.TEXT, Hold.RIVAL)
_NO_SUGGESTION = (Hold.EXTREME, Hold.UNEXPLAINED, Hold.CODE, Hold.UNTESTED)


def apply_policy(table: Table, findings: pd.DataFrame) -> pd.DataFrame:
    """A copy of the findings, with `critical`, `hold` and `safe`."""
    facts = _gather(table, findings)
    cases = np.select([case(facts) for case in _CASES.values()], range(len(_CASES)), len(_CASES))
    cases = np.minimum(cases, cases[_other_halves(findings)])  # A swap is made whole or not at all.
    hold, risk = (
        pd.Series([*map(str, _CASES), ""]).take(cases).set_axis(findings.index),
        _risk(facts),
    )
    warnings = pd.Series(["", messages.CRITICAL_IF_REAL, *map(messages.may_be_critical, (-1, 1))])
    warning = np.select(
        [risk == 0, (risk == facts.cells.side) | facts.cells.may_be_real], [0, 1], 2 + (risk > 0)
    )
    is_warned = (
        (warning > 0)
        & facts.queued
        & facts.cells.is_number
        & (hold != "").to_numpy()
        & ~facts.cells.real_zero
    )
    critical = findings["critical"].to_numpy() | (risk != 0)
    if (own := _own_findings(findings)) is not None:
        # Only the cell's own finding knows whether a slip rules the typed value out.
        critical, is_warned = critical[own], is_warned & (own == np.arange(len(own)))
    reason = findings["reason"].copy()
    reason[is_warned] = (
        reason[is_warned].str[:-1] + "; " + warnings.take(warning[is_warned]).array + "."
    )
    return findings.assign(reason=reason, critical=critical, hold=hold, safe=hold == "")


def with_no_safe_change(findings: pd.DataFrame) -> pd.DataFrame:
    """Findings that release 1.0.0 stored. What it called safe often rested on a guess."""
    defaults = make_findings(len(findings), hold=Hold.UNTESTED)
    return findings.assign(**defaults.drop(columns=findings.columns, errors="ignore"), safe=False)


def bars(table: Table, findings: pd.DataFrame, change: Change) -> pd.Series:
    """For each finding, the `Hold` that keeps this change from being made in bulk; or ""."""
    hold = findings["hold"]
    if change is Change.SAFE:
        return hold
    if change is Change.SUGGESTION:
        return hold.where(~may_take(findings), "")
    cells = _read_cells(table, findings)
    # These would be erased, even where a correction of them could be taken.
    barred = hold.where(hold.isin(_NEVER_IN_BULK), "")
    erased = (
        (Hold.WHOLE, (findings["row"] == 0) | (findings["column"] == "")),
        (Hold.ZERO, cells.real_zero),
        (Hold.CRITICAL, findings["critical"]),
        (Hold.TEXT, cells.is_text & ~findings["value"].str.startswith("#")),
    )
    for reason, found in erased:
        barred = barred.mask((barred == "") & found, str(reason))
    return barred


def may_take(findings: pd.DataFrame) -> pd.Series:
    """Whether each suggestion may be taken in bulk, if need be after a preview."""
    return ~findings["hold"].isin([hold for hold in Hold if hold.bars_suggestion])


def safe_changes(findings: pd.DataFrame) -> pd.DataFrame:
    """The changes (row, column, value, estimated, cause, reason) that need no person.

    The frame keeps the index of `findings`, so the rest are `findings.drop(changes.index)`.
    """
    chosen = findings[findings["safe"]]
    chosen = chosen[is_whole(chosen)]
    changes = chosen.assign(value=chosen["suggestion"], estimated=False)
    return changes[["row", "column", "value", "estimated", "cause", "reason"]]


def is_whole(findings: pd.DataFrame) -> Mask:
    """False for half of a swap whose other half is not among the findings."""
    is_half = np.asarray(findings["partner"] != "")
    return ~is_half | (_other_halves(findings) != np.arange(len(findings)))


def _other_halves(findings: pd.DataFrame) -> Indexes:
    """The position of each swap's other cell; for any other finding, its own."""
    others = np.arange(len(findings))
    halves = np.flatnonzero(findings["partner"] != "")
    swaps = findings.iloc[halves]
    cells = pd.MultiIndex.from_frame(swaps[["row", "column"]])
    found = cells.get_indexer(pd.MultiIndex.from_frame(swaps[["row", "partner"]]))
    others[halves[found >= 0]] = halves[found[found >= 0]]
    return others


def _own_findings(findings: pd.DataFrame) -> Indexes | None:
    """For each finding, its cell's one that is not `ADDITIONAL`, or else itself."""
    if not (is_additional := findings["cause"].isin(ADDITIONAL).to_numpy()).any():
        return None
    names, distinct = pd.factorize(findings["column"])
    cells, own = findings["row"].to_numpy() * len(distinct) + names, np.flatnonzero(~is_additional)
    found = np.append(own, -1)[pd.Index(cells[own]).get_indexer(cells)]
    return np.where(found < 0, np.arange(len(cells)), found)


def _gather(table: Table, findings: pd.DataFrame) -> _Facts:
    cause, rows, cells = findings["cause"], findings["row"].to_numpy(), _read_cells(table, findings)
    queued, habit = np.asarray(findings["level"].isin(QUEUE)), findings["habit"].to_numpy()
    is_code, is_half = (
        np.asarray(cause == Cause.MISSING_CODE),
        np.asarray(findings["partner"] != ""),
    )
    one_off = queued & cells.is_number & ~habit & ~is_code & ~cells.real_zero
    one_off &= ~np.asarray(cause.isin((Cause.FILLED_CONSTANT, Cause.CARRIED_FORWARD, *PROTOCOL)))
    in_row = np.bincount(rows, one_off / (1 + is_half), 1)
    others = _other_halves(findings)
    # A pair that a rule ties is often mistyped together, and counts once.
    tied = np.asarray(
        findings["column"].isin([name for each in table.relations for name in each.names])
    )
    wrong = cells.impossible & ~is_code & ~np.asarray(cause.isin(ADDITIONAL))
    impossible_in_row = np.bincount(rows, wrong & ~tied, 1) + (
        np.bincount(rows, wrong & tied, 1) > 0
    )
    return _Facts(
        cause=cause,
        is_cell=(rows > 0) & np.asarray(findings["column"] != ""),
        queued=queued,
        suggested=(np.asarray(findings["suggestion"] != "") | is_code) & is_whole(findings),
        has_rivals=np.asarray(findings["rivals"] != ""),
        certain=findings["certain"].to_numpy(),
        habit=habit,
        contradicts=findings["contradicts"].to_numpy() | findings["contradicts"].to_numpy()[others],
        borne_out=findings["borne_out"].to_numpy(),
        is_accident=((one_off & (in_row[rows] > 1)) | ((one_off | is_half) & cells.beside_a_gap))
        | (impossible_in_row[rows] > 1),
        cells=cells,
    )


def _read_cells(table: Table, findings: pd.DataFrame) -> _Cells:
    cells, positions, years = _Cells(len(findings)), findings["row"].to_numpy() - 1, ages(table)
    suggestions = findings["suggestion"].str.lstrip("<>")
    meant = pd.to_numeric(suggestions, errors="coerce").to_numpy(float, na_value=np.nan)
    for name, lines in findings.groupby("column", sort=False).indices.items():
        if name and len(lines := lines[positions[lines] >= 0]):
            at = positions[lines]
            cells.read(table, table.column(str(name)), lines, at, meant[lines], years[at])
    # An answer or a score of 0 that the codebook speaks against is no arrest, unlike a pulse of 0.
    measures = [column.name for column in table.columns if column.measure]
    cells.real_zero &= ~np.asarray(
        findings["cause"].isin(_NO_REAL_ZERO) & ~findings["column"].isin(measures)
    )
    return cells
