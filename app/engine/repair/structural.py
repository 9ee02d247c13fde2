"""Blanks that are not missing: the field does not apply, or was never collected there.

Both leave the same trace, a set of rows in which the column is practically never filled in. The
sets tried are each visit, each label of each category, each zero of a count, and the rows before
or after the ages and dates at which the column occurs. A codebook says more: see `UnaskedCells`.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.caching import cached_on_argument
from app.engine.codebook.conditions import condition_in_words
from app.engine.codebook.display import Display
from app.engine.codebook.evaluation import Evaluator
from app.engine.codebook.syntax import LogicError
from app.engine.measures.measure import Zero
from app.engine.repair.divisions import Division, Levels, cross, divide, find_divisions
from app.engine.tables.columns import CATEGORIES, Column, ColumnRole, Kind, Mark
from app.engine.tables.declarations import INSTANCE, INSTRUMENT
from app.engine.tables.grid import mask, one_chunk
from app.engine.tables.missing import NOT_APPLICABLE, is_declared_missing, with_reasons_only
from app.engine.tables.showing import shown_visit
from app.engine.tables.table import Table
from app.engine.wording import listed, plain_number

STRAY_SHARE = 0.05  # How often, against other rows, a field may be filled in where it should not.
CHANCE = 1e-4  # The risk, for each way of dividing the rows, of taking random blanks for a pattern.
# The weaker evidence that is enough where a set of rows holds exactly the column's blanks.
EXACT_MATCH_EVIDENCE = 4.0

_NOT_APPLICABLE = rf"(?i)^\s*({NOT_APPLICABLE})\s*$"
_DOES_NOT_APPLY = "The file says that it does not apply."
_DROP_OUT = re.compile(
    r"(?i)withdr|drop(ped)?[ _-]?out|discontinu|lost|ltfu|complet|attend|disposition|missed|no.show"
)
_DEATH = re.compile(r"(?i)\b(died|dead|death|deceased)\b")
_UNMEASURABLE = r"^\s*(PINF|NINF|TRC)\s*$"  # REDCap's codes for infinity and for a trace.


@dataclass(frozen=True)
class UnusedLevels:
    """A column is not recorded where these columns have one of these labels."""

    columns: tuple[str, ...]
    labels: frozenset[str]

    def describe(self, table: Table) -> str:
        columns = [table.column(name) for name in self.columns]
        parts = (label.split(" / ", len(columns) - 1) for label in sorted(self.labels))
        labels = [" / ".join(map(shown_visit, columns, each)) for each in parts]
        if len(labels) > 4:
            labels = [*labels[:3], f"{len(labels) - 3} others"]
        names = " / ".join(column.title for column in columns)
        return f"It is not recorded where {names} is {listed(labels, 'or')}."


@dataclass(frozen=True)
class UnusedEnd:
    """A column is not recorded beyond an age or a day."""

    scale: str
    dated: bool
    edge: float
    above: bool

    def describe(self, table: Table) -> str:
        side = (("below", "above"), ("before", "after"))[self.dated][self.above]
        edge = np.datetime64(int(self.edge), "D") if self.dated else plain_number(self.edge)
        return f"It is not recorded where {table.column(self.scale).title} is {side} {edge}."

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.scale,)

    def covers(self, positions: Floats) -> Mask:
        return positions > self.edge if self.above else positions < self.edge


@dataclass(frozen=True)
class RedcapNotApplicable:
    """A column's `NA` is REDCap's code for "not applicable", and not R's word for any blank."""

    columns: tuple[str, ...] = ()


Gap = UnusedLevels | UnusedEnd | RedcapNotApplicable


def without_drop_out(table: Table, gaps: Iterable[Gap]) -> Iterator[Gap]:
    """Whoever withdrew had values that nobody recorded, and whoever died had none."""
    for gap in gaps:
        if isinstance(gap, UnusedLevels) and len(gap.columns) == 1:
            column = table.column(gap.columns[0])
            is_about_it = any(_DROP_OUT.search(heading) for heading in column.headings)
            shown = {label: shown_visit(column, label) for label in gap.labels}
            kept = frozenset(
                label
                for label, text in shown.items()
                if _DEATH.search(text) or not (is_about_it or _DROP_OUT.search(text))
            )
            yield from [UnusedLevels(gap.columns, kept)] * bool(kept)
        else:
            yield gap


class UnaskedCells:
    """Where a codebook's forms do not ask for a field. It needs each patient's rows together."""

    def __init__(self, table: Table) -> None:
        self._display = Display(Evaluator(table))

    def is_known(self, column: Column) -> bool:
        try:
            self._display.shown(column)
        except LogicError:
            return False
        return True

    def causes(self, column: Column) -> Iterator[tuple[Mask, str]]:
        display = self._display
        if (column.declared.name or column.name) in (INSTRUMENT, INSTANCE):
            yield ~display.filled(column), "Only a repeating form or event has one."
        if not (column.declared.form or column.declared.shown_if):
            return
        if not self.is_known(column):
            everywhere = np.ones(display.table.row_count, bool)
            yield everywhere, "Its branching logic cannot be worked out, so it may not apply."
            return
        shown, collected = display.shown(column), display.collected(column)
        if logic := column.declared.shown_if:
            words = condition_in_words(display.evaluator.operands, logic)
            yield ~shown & collected, f"The form asks for it only if {words}."
        yield ~collected, "It is collected only at some events or on some forms."

    def rows(self, column: Column) -> Mask:
        """Where it is not asked for, or may not be."""
        none = np.zeros(self._display.table.row_count, bool)
        return reduce(np.logical_or, (rows for rows, _ in self.causes(column)), none)


class StructuralBlanks:
    """Finds them in any column of one table, and divides the table's rows only once."""

    def __init__(
        self, table: Table, unasked: UnaskedCells | None = None, *, fills_empty_rows: bool = False
    ) -> None:
        self._table, self._unasked, self._fills_empty_rows = table, unasked, fills_empty_rows
        self._divided: dict[tuple[str, ...], Division] = {}

    def learn(self, name: str) -> tuple[Gap, ...]:
        """Where the column is not recorded, as rules that hold in any part of the table."""
        table, column = self._table, self._table.column(name)
        recorded = used = _recorded(table, column)
        if column.role is ColumnRole.MEASUREMENT:
            # Behind a "no", one person leaves cigarettes a day blank and the next writes 0.
            used = recorded & (table.numbers(name) != 0)
        gaps: list[Gap] = []
        for division, unused in _unused_levels(self._levels, recorded, used):
            if division.columns != (name,):
                labels = frozenset(division.labels[level] for level in np.flatnonzero(unused))
                gaps.append(UnusedLevels(division.columns, labels))
                self._divided[division.columns] = division
        gaps += [end for end in _unused_ends(table, self._scales, recorded) if end.scale != name]
        if column.declared.form and self._keeps_blanks:
            gaps.append(RedcapNotApplicable())
        return tuple(gaps)

    def find(self, name: str, blank: Mask, gaps: Iterable[Gap] | None = None) -> tuple[Mask, str]:
        """Which of the column's blanks are structural, and one sentence on the largest cause.

        A part of a table must be given the `gaps` that were learnt from the whole.
        """
        found, largest, sentence = np.zeros_like(blank), 0, ""
        if not blank.any():
            return found, sentence
        for rows, words in self._causes(name, self.learn(name) if gaps is None else gaps):
            rows = rows & blank
            if (count := np.count_nonzero(rows)) > largest:
                largest, sentence = int(count), words
            found |= rows
        return found, sentence

    def _causes(self, name: str, gaps: Iterable[Gap]) -> Iterator[tuple[Mask, str]]:
        table = self._table
        if self._unasked:
            yield from self._unasked.causes(table.column(name))
        for gap in gaps:
            if isinstance(gap, UnusedEnd):
                yield gap.covers(_positions(table, table.column(gap.scale))), gap.describe(table)
            elif isinstance(gap, RedcapNotApplicable):
                yield pc.equal(table.typed[name], "NA").to_numpy(), _DOES_NOT_APPLY
            else:
                division = self._division(gap.columns)
                unused = np.array([label in gap.labels for label in division.labels])
                yield unused[division.levels], gap.describe(table)
        if not self._fills_empty_rows:
            yield empty_rows(table), "Nothing at all was measured in these rows."
        if (table.cell_marks(name) == Mark.MISSING_CODE.value).any():
            cells = one_chunk(table.typed[name])
            yield mask(pc.match_substring_regex(cells, _NOT_APPLICABLE)), _DOES_NOT_APPLY
            yield mask(pc.match_substring_regex(cells, _UNMEASURABLE)), "It was off the scale."
            coded = is_declared_missing(cells, with_reasons_only(table.column(name).declared))
            yield coded, "The file's code for missing may mean that it does not apply."

    @cached_property
    def _keeps_blanks(self) -> bool:
        """Whether a missing number is mostly an empty cell, as REDCap itself exports it."""
        table = self._table
        cells = [table.typed[it.name] for it in table.columns if it.kind is Kind.NUMBER]
        empty, worded = (
            sum(pc.sum(pc.equal(each, text)).as_py() or 0 for each in cells) for text in ("", "NA")
        )
        return bool(empty > worded)

    def _division(self, columns: tuple[str, ...]) -> Division:
        if columns not in self._divided:
            parts = (divide(self._table, self._table.column(name)) for name in columns)
            self._divided[columns] = reduce(cross, parts)
        return self._divided[columns]

    @cached_property
    def _levels(self) -> Levels:
        return Levels(find_divisions(self._table), self._table.row_count)

    @cached_property
    def _scales(self) -> "_Scales":
        table = self._table
        columns = [
            it
            for it in table.columns
            if it.kind is Kind.DATE
            or (it.kind is Kind.NUMBER and it.measure and it.measure.key == "age")
        ]
        beyond = np.empty((table.row_count, len(columns), 2), np.int32)
        for at, column in enumerate(columns):
            beyond[:, at] = _count_beyond(_positions(table, column))
        return _Scales(columns, beyond)


@cached_on_argument
def empty_rows(table: Table) -> Mask:
    """Rows with nothing to estimate from, and visits at which nothing was measured."""
    columns = table.measurements
    if table.visit is None or len(columns) < 3:
        columns = table.with_role(ColumnRole.MEASUREMENT, *CATEGORIES)
    empty = np.full(table.row_count, len(columns) >= 3)
    for column in columns:
        if not empty.any():
            break
        positions, marks = table.filled(column.name)
        numbers = partial(table.numbers_at, column.name, positions)
        empty[positions[_is_recorded(column, marks, numbers)]] = False
    return empty


def _recorded(table: Table, column: Column) -> Mask:
    return _is_recorded(column, table.cell_marks(column.name), partial(table.numbers, column.name))


def _is_recorded(column: Column, marks: NDArray[np.int8], numbers: Callable[[], Floats]) -> Mask:
    recorded: Mask = (marks == Mark.VALUE.value) | (marks == Mark.BELOW.value)
    recorded |= (marks == Mark.ABOVE.value) | (marks == Mark.PARTIAL.value)
    if column.kind is Kind.NUMBER and column.zero is Zero.MISSING:
        recorded &= numbers() != 0
    return recorded


def _unused_levels(levels: Levels, recorded: Mask, used: Mask) -> Iterator[tuple[Division, Mask]]:
    """The divisions that have any. A schedule is judged by `recorded`, and the rest by `used`."""
    sizes, planned, rows = levels.sizes, levels.planned, len(used)
    # Two answers that are blank together are simply missing.
    candidates = (sizes > 0) & (planned | ~levels.is_blank)
    total = np.where(planned, np.count_nonzero(recorded), np.count_nonzero(used))
    filled = levels.count_sample(used)
    if planned.any() and used is not recorded:
        filled = np.where(planned, levels.count_sample(recorded), filled)
    if (stride := levels.stride) > 1:
        # Most pairs of columns are cleared by a glance at some of the rows.
        is_few = filled * stride <= 4 * STRAY_SHARE * sizes * total / rows + stride
        doubted = np.unique(levels.owners[candidates & is_few])
        candidates &= np.isin(levels.owners, doubted)
        for at in doubted:
            division = levels.divisions[at]
            filled[levels.span(at)] = division.count(recorded if division.planned else used)
    unused = _beyond_chance(filled, sizes, total, rows, levels.siblings)
    unused = candidates & (unused | (planned & (filled == 0)))
    for at in np.unique(levels.owners[unused]):
        yield levels.divisions[at], unused[levels.span(at)]


class _Scales(NamedTuple):
    """The ages and the dates."""

    columns: list[Column]
    beyond: NDArray[np.int32]  # For each row and scale, how many rows lie below and above it.


def _positions(table: Table, scale: Column) -> Floats:
    if scale.kind is not Kind.DATE:
        return table.numbers(scale.name)
    days = table.values[scale.name].to_numpy() - np.datetime64(0, "D")
    return np.asarray(days / np.timedelta64(1, "D"))


def _count_beyond(positions: Floats) -> Indexes:
    """How many lie below and above each. An unknown one counts them all, which no known one can."""
    known = np.flatnonzero(~np.isnan(positions))
    _, ranks, ties = np.unique(positions[known], return_inverse=True, return_counts=True)
    counts, through = np.full((len(positions), 2), len(positions)), ties.cumsum()
    counts[known] = np.column_stack([through - ties, len(known) - through])[ranks]
    return counts


def _unused_ends(table: Table, scales: _Scales, recorded: Mask) -> Iterator[UnusedEnd]:
    """A question put only to adults, or a test that came in during the study."""
    known, rows = scales.beyond[np.flatnonzero(recorded)], len(recorded)
    sizes = known.min(axis=0, initial=rows).astype(np.intp)
    sizes[sizes == rows] = 0
    unused = _beyond_chance(0 * sizes, sizes, len(known), rows, 1, trust_exact=False)
    for at, is_above in np.argwhere(unused).tolist():
        scale = scales.columns[at]
        edge = (np.nanmax if is_above else np.nanmin)(_positions(table, scale)[recorded])
        yield UnusedEnd(scale.name, scale.kind is Kind.DATE, float(edge), bool(is_above))


def _beyond_chance(
    filled: Indexes,
    sizes: Indexes,
    total: Indexes | int,
    rows: int,
    tries: Indexes | int,
    *,
    trust_exact: bool = True,
) -> Mask:
    """Which sets of rows are nearly empty, when the rest are not, by a likelihood-ratio test."""
    rest_filled, rest = total - filled, rows - sizes
    evidence = _fit(filled, sizes) + _fit(rest_filled, rest) - _fit(total, rows)
    rare = filled * rest <= STRAY_SHARE * rest_filled * sizes
    exact = trust_exact & (filled == 0) & (rest_filled == rest) & (sizes > 1)
    needed = np.where(exact, EXACT_MATCH_EVIDENCE, np.log(tries / CHANCE))
    return np.asarray(rare & (evidence > needed))


def _fit(filled: Any, size: Any) -> Any:
    """The log-likelihood of `filled` out of `size` at its own rate."""
    parts = (filled, size - filled)
    return sum(part * np.log(np.maximum(part, 1) / np.maximum(size, 1)) for part in parts)
