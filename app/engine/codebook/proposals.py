"""Rules that a table nearly obeys, far beyond what chance would give.

A candidate says that some fault does not occur in some rows: that a column is filled, or is other
than "no", where another has some value; that a visit follows such a row; that two dates are
reversed. With O faults there, and E expected if the columns were independent within each visit,

    p <= exp(-n KL(O / n, E / n)),

where n is the smaller margin of the 2 x 2 table. That is Chernoff's bound on the exact conditional
test. A patient's rows share a weight of 1, so that ten visits are not ten witnesses. Bonferroni's
correction counts every candidate, including those that the screening turns away.

A strong association is not yet a rule, so a candidate must also have the shape of a form's logic:
its condition explains most of the column's blanks, or is itself a "no" or a sex.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.codebook.builder import (
    MOST_CHOICES,
    Condition,
    Demand,
    Draft,
    Template,
    build_rule,
    choices_of,
    none_of,
)
from app.engine.codebook.operands import NEXT, PREVIOUS, Operand, Operands, equal
from app.engine.codebook.rule import Rule
from app.engine.codebook.syntax import Field, LogicError
from app.engine.codebook.trials import patient_numbers, sample_patients
from app.engine.errors import InputError
from app.engine.progress import Item, Progress, counting, silent, stage
from app.engine.tables.columns import CATEGORIES, Column, ColumnRole, Kind
from app.engine.tables.declarations import INSTRUMENT
from app.engine.tables.meaning import vocabulary as words
from app.engine.tables.table import Table
from app.engine.wording import abridged

ALPHA = 0.001  # The chance of any proposal at all, for a table of independent columns.
MOST_PROPOSALS = 40
_MOST_EXCEPTIONS = 0.03  # Of the rows that a rule is about.
_MOST_RISK_RATIO = 0.05  # The fault's rate in those rows, against its rate in the others.
_MOST_RISK_RATIO_OF_NONE = 0.02  # A risk factor can come close to this, and a blank cannot.
_MOST_OF_EXPECTED = 0.25
_LEAST_BLANKS_EXPLAINED = 0.5
_MOST_FOR_A_CONDITION = 3
_MOST_COLUMNS, _MOST_DATES, _MOST_LEVELS, _MOST_VISITS = 2_000, 40, 6_000, 60
_LEAST_ROWS, _MOST_ROWS, _MOST_CELLS = 5_000, 200_000, 10_000_000
_SCREENED_FOR_A_FAULT = 4
_BLOCK_CELLS = 4_000_000
_DAY = 86_400
_UNUSED = (ColumnRole.IDENTIFIER, ColumnRole.VISIT, ColumnRole.PERSONAL, ColumnRole.IGNORED)

_Numbers = NDArray[Any]


@dataclass(frozen=True)
class Proposal:
    rule: Rule
    draft: Draft


@dataclass(frozen=True)
class Proposals:
    found: tuple[Proposal, ...] = ()  # The best first.
    caps: tuple[str, ...] = ()  # A sentence for each thing that was left out for its size.


@dataclass(frozen=True, eq=False)
class _Fault:
    """What a rule would forbid. Its draft lacks only the condition."""

    draft: Draft
    present: Mask
    possible: Mask


@dataclass(frozen=True, eq=False)
class _Factor:
    """A column whose values can be a rule's condition."""

    column: Column
    values: list[str]
    levels: Indexes  # Places in `values`; -1 where it is blank.
    gates: Mask  # The values that can make another answer "no".


@dataclass(frozen=True)
class _Candidate:
    draft: Draft
    log_p: float  # After the correction.
    exceptions: int


def propose_rules(table: Table, progress: Progress = silent) -> Proposals:
    search = _Search(table, stage(progress, 0, 0.3))
    candidates = [*search.conditional_rules(stage(progress, 0.3, 0.95)), *search.date_orders()]
    found: list[Proposal] = []
    for each in _distinct(candidates):
        try:
            rule = build_rule(table, each.draft)
        except InputError:  # Logic cannot name the column.
            continue
        found.append(Proposal(rule, each.draft))
        if len(found) == MOST_PROPOSALS:
            search.caps.append(f"Only the best {MOST_PROPOSALS} proposals were kept.")
            break
    return Proposals(tuple(found), tuple(search.caps))


class _Search:
    def __init__(self, whole: Table, progress: Progress) -> None:
        self.caps: list[str] = []
        columns = self._capped(list(whole.columns), _MOST_COLUMNS, "columns")
        limit = int(np.clip(_MOST_CELLS // len(columns), _LEAST_ROWS, _MOST_ROWS))
        table = whole
        if whole.row_count > limit:
            table = whole.take(sample_patients(whole, limit))
            self.caps.append(
                f"To save time, proposals rest on a random {table.row_count:,} of the "
                f"{whole.row_count:,} rows, so a rule about a rare value may be missed."
            )
        self._operands, self._patients = Operands(table), patient_numbers(table)
        self._visits = self._find_visits(table)
        self._faults: list[_Fault] = list(self._later_visits())
        self._factors: list[_Factor] = []
        self._crowded: list[str] = []
        for column in counting(columns, progress, "Reading the columns"):
            if column.role not in _UNUSED and column.name != INSTRUMENT:
                self._add(column, choices_of(table, column))
        if self._crowded:
            self.caps.append(
                f"No rule was tried with a condition on {abridged(self._crowded, 'other column')}: "
                f"a condition may have at most {MOST_CHOICES} values to choose from."
            )
        fitting = np.cumsum([len(each.values) for each in self._factors]) <= _MOST_LEVELS
        self._factors = self._capped(self._factors, int(fitting.sum()), "columns of categories")
        dates = [c for c in columns if c.kind is Kind.DATE and c.is_shown]
        self._dates = self._capped(dates, _MOST_DATES, "columns of dates")
        levels = sum(len(each.values) for each in self._factors)
        # Each level is tried alone, as the only one left out, and as that which must be filled.
        self._correction = np.log(max(3 * levels * len(self._faults) + len(self._dates) ** 2, 1))

    def _capped(self, items: list[Item], most: int, noun: str) -> list[Item]:
        if len(items) > most:
            self.caps.append(
                f"To save time, only the first {most:,} of {len(items):,} {noun} were compared."
            )
        return items[:most]

    def _load(self, *parts: str) -> Operand:
        return self._operands.load(Field(parts, 0))

    def _find_visits(self, table: Table) -> Indexes:
        """A number for each planned visit and repeating form. Dates are no plan."""
        visits = np.zeros(table.row_count, np.intp)
        event = self._operands.event_column
        for name in (event.name if event else "", INSTRUMENT):
            if name in table:
                codes, kinds = pd.factorize(table.typed[name].to_pandas())
                if len(kinds) <= _MOST_VISITS or table.column(name).kind is Kind.CATEGORY:
                    visits = pd.factorize(visits * len(kinds) + codes)[0]
        return visits

    def _later_visits(self) -> Iterator[_Fault]:
        if event := self._operands.event_column:
            try:
                follows = ~self._load(NEXT, event.name).blank
            except LogicError:
                return
            yield self._fault(Draft(template=Template.LAST_VISIT), follows, np.ones_like(follows))

    def _fault(self, draft: Draft, present: Mask, possible: Mask) -> _Fault:
        """A visit at which it hardly ever occurs is the study's plan, and no evidence of a rule."""
        rates = _shares(present, possible, self._visits)
        planned = (rates > _MOST_RISK_RATIO * rates.max())[self._visits]
        return _Fault(draft, present & planned, possible & planned)

    def _add(self, column: Column, choices: dict[str, str]) -> None:
        operand, declared = self._load(column.name), column.declared
        filled, is_category = ~operand.blank, column.role in (*CATEGORIES, ColumnRole.OUTCOME)
        is_sex = words.says(words.LIFELONG, column.name)
        none = "" if is_sex else none_of(column, choices)
        if is_category and len(choices) > 1:
            levels = np.full(len(filled), -1)
            for level, value in enumerate(choices):
                levels[equal(operand, self._operands.literal(value)) & filled] = level
            gates = np.array([is_sex or value == none for value in choices])
            self._factors.append(_Factor(column, list(choices), levels, gates))
        elif is_category and column.is_shown and column.kind is not Kind.DATE and not choices:
            self._crowded += [column.title] * bool(filled.any())
        if declared.shown_if or declared.formula or column.estimate_flag:
            return
        draft = Draft(template=Template.CONDITION, column=column.name)
        faults = [self._fault(draft, filled, np.ones_like(filled))]
        if none and (column.role is ColumnRole.MEASUREMENT or (is_category and len(choices) == 2)):
            some = filled & ~equal(operand, self._operands.literal(none))
            faults.append(self._fault(replace(draft, demand=Demand.NONE), some, filled))
        self._faults += [f for f in faults if 0 < f.present.sum() < f.possible.sum()]

    def conditional_rules(self, progress: Progress) -> Iterator[_Candidate]:
        if not self._factors:
            return
        indicators = np.concatenate(
            [f.levels == np.arange(len(f.values))[:, None] for f in self._factors], dtype=np.float32
        )
        size = max(1, _BLOCK_CELLS // max(indicators.shape))
        for start in counting(range(0, len(self._faults), size), progress, "Comparing the columns"):
            for factor, fault in self._screen(indicators, self._faults[start : start + size]):
                yield from self._test(factor, fault)

    def _screen(
        self, indicators: _Numbers, faults: list[_Fault]
    ) -> Iterator[tuple[_Factor, _Fault]]:
        """For each fault, the few factors with most rows that should have it and do not."""
        observed, rows = (
            indicators @ np.array(masks, np.float32).T
            for masks in ([f.present for f in faults], [f.possible for f in faults])
        )
        sizes = [len(each.values) for each in self._factors]
        starts = np.cumsum(sizes) - sizes
        all_observed, all_rows = (
            np.repeat(np.add.reduceat(counts, starts), sizes, axis=0) for counts in (observed, rows)
        )
        lacking = rows * all_observed / np.maximum(all_rows, 1) - observed
        lacking[~_nearly_obeyed(observed, rows, all_observed, all_rows)] = 0
        gates = np.concatenate([each.gates for each in self._factors])
        lacking[np.outer(~gates, [each.draft.demand is Demand.NONE for each in faults])] = 0
        scores = np.add.reduceat(lacking, starts)
        for fault, score in zip(faults, scores.T, strict=True):
            best = np.argsort(-score, kind="stable")[: _SCREENED_FOR_A_FAULT + 1]
            for factor in (self._factors[at] for at in best if score[at] >= 1):
                # A checkbox's columns are one field.
                if factor.column.name.split("___")[0] != fault.draft.column.split("___")[0]:
                    yield factor, fault

    def _test(self, factor: _Factor, fault: _Fault) -> Iterator[_Candidate]:
        counts, draft = self._count(factor, fault.present, fault.possible), fault.draft
        each, values = np.eye(len(factor.values), dtype=bool), np.array(factor.values)
        if draft.demand is Demand.NONE:
            is_quiet = counts.nearly_obeyed(each, _MOST_RISK_RATIO_OF_NONE) & factor.gates
        else:
            is_quiet = counts.nearly_obeyed(each)
        chosen = is_quiet & (counts.log_p(each) + self._correction < np.log(ALPHA))
        if draft.template is Template.LAST_VISIT:
            draft = replace(draft, column=factor.column.name, values=tuple(values[chosen].tolist()))
            yield from self._judge(draft, counts, chosen)
            return
        draft = replace(draft, other=factor.column.name, values=tuple(values[chosen].tolist()))
        if draft.demand is Demand.NONE:
            yield from self._judge(draft, counts, chosen)
            return
        asked = ~is_quiet & (counts.rows > 0)
        only = replace(draft, values=tuple(values[asked].tolist()))
        if asked.sum() == 1 and is_quiet.sum() > 1:
            draft, chosen = replace(only, condition=Condition.IS_NOT), is_quiet
        blanks = counts.rows - counts.observed
        if chosen @ blanks < _LEAST_BLANKS_EXPLAINED * blanks.sum():
            return
        yield from self._judge(draft, counts, chosen)
        # A question that is put to only some patients may have to be answered by all of them.
        if asked.sum() == 1 and fault.possible[factor.levels == asked.argmax()].all():
            counts = self._count(factor, ~fault.present, fault.possible)
            yield from self._judge(replace(only, demand=Demand.FILLED), counts, asked)

    def _count(self, factor: _Factor, present: Mask, possible: Mask) -> "_Counts":
        rows = np.flatnonzero(possible & (factor.levels >= 0))
        levels, patients, visits = (x[rows] for x in (factor.levels, self._patients, self._visits))
        return _Counts(len(factor.values), levels, present[rows], patients, visits)

    def _judge(self, draft: Draft, counts: "_Counts", chosen: Mask) -> Iterator[_Candidate]:
        log_p = float(counts.log_p(chosen) + self._correction)
        if log_p < np.log(ALPHA) and counts.nearly_obeyed(chosen):
            yield _Candidate(draft, log_p, int(chosen @ counts.observed))

    def date_orders(self) -> Iterator[_Candidate]:
        days = {column.name: self._load(column.name).numbers // _DAY for column in self._dates}
        base, orders = Draft(template=Template.DATES, low="0"), {}
        for early, late in permutations(days, 2):
            if found := self._test_order(days[early], days[late]):
                orders[early, late] = _Candidate(replace(base, column=late, other=early), *found)
        for (early, late), candidate in orders.items():
            if not any((early, step) in orders and (step, late) in orders for step in days):
                yield candidate
        event = self._operands.event_column
        if event and event.kind is not Kind.DATE and self._patients.max() + 1 < len(self._patients):
            for name, own in days.items():
                if found := self._test_order(self._load(PREVIOUS, name).numbers // _DAY, own):
                    draft = replace(base, column=name, other=name, other_visit=PREVIOUS)
                    yield _Candidate(draft, *found)

    def _test_order(self, early: Floats, late: Floats) -> tuple[float, int] | None:
        """Chance is the share of reversals if each date met another patient's."""
        rows = np.flatnonzero(~np.isnan(early + late))
        early, late = early[rows], late[rows]
        is_reversed, in_order = late < early, np.count_nonzero(late > early)
        exceptions = int(is_reversed.sum())
        if exceptions > min(_MOST_EXCEPTIONS * len(rows), _MOST_RISK_RATIO * in_order):
            return None
        # Two copies of one date have no order, though a few slips may all fall on one side.
        if in_order <= _MOST_EXCEPTIONS * len(rows) or 0.5**in_order > ALPHA:
            return None
        weights = _weights(self._patients[rows])
        chances = np.searchsorted(np.sort(late), early) / len(rows)
        tail = _log_tail(weights @ is_reversed, weights @ chances, weights.sum())
        log_p = float(tail + self._correction)
        return (log_p, exceptions) if log_p < np.log(ALPHA) else None


class _Counts:
    """A fault against a factor. The methods take a mask of levels, or a stack of such masks."""

    def __init__(
        self, size: int, levels: Indexes, present: Mask, patients: Indexes, visits: Indexes
    ) -> None:
        self.rows = np.bincount(levels, minlength=size)
        self.observed = np.bincount(levels[present], minlength=size)
        weights = _weights(patients)
        chances = _shares(weights * present, weights, visits)[visits]
        self._weighted = [np.bincount(levels, weights * x, size) for x in (present, chances, 1)]

    def nearly_obeyed(self, chosen: Mask, ratio: float = _MOST_RISK_RATIO) -> Mask:
        observed, rows = chosen @ self.observed, chosen @ self.rows
        return _nearly_obeyed(observed, rows, self.observed.sum(), self.rows.sum(), ratio)

    def log_p(self, chosen: Mask) -> Floats:
        observed, expected, patients = (chosen @ each for each in self._weighted)
        return _log_tail(observed, expected, np.minimum(patients, self._weighted[0].sum()))


def _nearly_obeyed(
    observed: _Numbers,
    rows: _Numbers,
    all_observed: _Numbers,
    all_rows: _Numbers,
    ratio: float = _MOST_RISK_RATIO,
) -> Mask:
    elsewhere = (all_observed - observed) / np.maximum(all_rows - rows, 1)
    most = rows * np.minimum(_MOST_EXCEPTIONS, ratio * elsewhere)
    return np.asarray((rows > 0) & (observed <= most))


def _log_tail(observed: _Numbers, expected: _Numbers, trials: _Numbers) -> Floats:
    """Chernoff's bound on the binomial's lower tail, which also holds for fractional counts."""
    from scipy.special import rel_entr

    rest = np.maximum(trials - expected, 1e-9)
    divergence = rel_entr(observed, expected) + rel_entr(np.maximum(trials - observed, 0), rest)
    return np.where(observed < _MOST_OF_EXPECTED * expected, -divergence, 0.0)


def _weights(patients: Indexes) -> Floats:
    return 1 / np.bincount(patients)[patients]


def _shares(part: Floats | Mask, whole: Floats | Mask, visits: Indexes) -> Floats:
    return np.bincount(visits, part) / np.maximum(np.bincount(visits, whole), 1e-9)


def _distinct(candidates: list[_Candidate]) -> list[_Candidate]:
    """One condition for each column, the best first.

    Rules that would find something today lead. A condition's many further columns come last.
    """
    kept: list[_Candidate] = []
    explained: set[str] = set()
    pairs: dict[frozenset[str], Draft] = {}
    uses: Counter[str] = Counter()
    # Of two conditions for one column, the true one explains more rows.
    for each in sorted(candidates, key=lambda c: (c.draft.demand is not Demand.BLANK, c.log_p)):
        draft = each.draft
        if draft.template is Template.CONDITION:
            pair = frozenset((draft.column, draft.other))
            if draft.demand is Demand.FILLED:
                if pair not in pairs or pairs[pair].column != draft.column or not each.exceptions:
                    continue
            elif draft.column in explained or pair in pairs:
                continue
            explained.add(draft.column)
            pairs[pair] = draft
        kept.append(each)
    ranks = []
    kept.sort(key=lambda c: (not c.exceptions, c.log_p))
    for each in kept:
        uses[each.draft.other] += 1
        ranks.append(uses[each.draft.other] > _MOST_FOR_A_CONDITION)
    return [kept[at] for at in np.argsort(ranks, kind="stable")]
