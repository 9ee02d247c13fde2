"""The rows that break one of the cohort's rules, and the cell that each should name."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from app.engine.arrays import Indexes, Mask
from app.engine.codebook.display import Display
from app.engine.codebook.evaluation import Evaluator
from app.engine.codebook.rule import Rule
from app.engine.codebook.syntax import (
    Call,
    Chain,
    Field,
    Literal,
    LogicError,
    Node,
    fields_in,
    parse,
)
from app.engine.detect.findings import Cause, Level, join_findings, make_findings
from app.engine.detect.protocol.breaches import (
    doubt,
    is_doubted,
    score_of,
    values_read,
)
from app.engine.tables.changes import apply_changes
from app.engine.tables.columns import Column, ColumnRole, Kind
from app.engine.tables.table import Table
from app.engine.wording import counted

_NONE = -1


@dataclass(frozen=True, eq=False)
class BrokenRule:
    name: str
    tree: Node
    positions: Indexes
    tested: int  # The rows of the events at which it is broken.
    columns: tuple[str, ...]  # All that it reads in the row's own event.

    @property
    def is_doubted(self) -> bool:
        return is_doubted(len(self.positions), self.tested)

    def broken_in(self, changed: Evaluator) -> Mask:
        """The rows that break it once some cells are changed."""
        try:
            return changed.breaks(self.tree)
        except LogicError:  # A change has taken away the last row of an event that it names.
            return np.zeros(changed.operands.table.row_count, bool)


def distinctly_named(rules: Sequence[Rule]) -> list[Rule]:
    """A rule's findings know it by its name, which is made one printable line."""
    named: dict[str, Rule] = {}
    uses: Counter[str] = Counter()
    for rule in dict.fromkeys(rules):
        name = plain = "".join(filter(str.isprintable, " ".join(rule.name.split()))) or "Unnamed"
        while name in named:
            uses[plain] += 1
            name = f"{plain} ({uses[plain] + 1})"
        named[name] = replace(rule, name=name)
    return list(named.values())


def apply_rule(display: Display, rule: Rule) -> BrokenRule:
    """Raises `LogicError` for logic that the table cannot answer."""
    tree, operands = parse(rule.logic), display.evaluator.operands
    positions = np.flatnonzero(display.evaluator.breaks(tree))
    is_tested = np.bincount(display.occasions[positions], minlength=len(display.sizes)) > 0
    columns = tuple(operands.column_of(field).name for field in fields_in(tree) if field.is_own)
    return BrokenRule(rule.name, tree, positions, int(display.sizes[is_tested].sum()), columns)


def usable_rules(table: Table, rules: Sequence[Rule]) -> list[BrokenRule]:
    """Without those that the table cannot answer, which a check lists."""
    display, usable = Display(Evaluator(table)), []
    for rule in distinctly_named(rules):
        with suppress(LogicError):
            usable.append(apply_rule(display, rule))
    return usable


def rules_against(
    rules: Sequence[BrokenRule], changes: pd.DataFrame, after: Evaluator
) -> pd.Series:
    """For each change, a rule that reads its cell and that its row breaks `after` them; or ""."""
    names, positions = np.full(len(changes), "", object), changes["row"].to_numpy() - 1
    for rule in rules:
        lines = np.flatnonzero(changes["column"].isin(rule.columns))
        if len(lines) and not rule.is_doubted:
            names[lines[rule.broken_in(after)[positions[lines]]]] = rule.name
    return pd.Series(names, changes.index, "str")


def within_rules(table: Table, rules: Sequence[Rule], estimates: pd.DataFrame) -> pd.DataFrame:
    """The estimates (row, column, value) that would break no rule if they were measurements."""
    if not rules:
        return estimates
    after = Evaluator(apply_changes(table, estimates.assign(estimated=False)))
    return estimates[rules_against(usable_rules(table, rules), estimates, after) == ""]


def flag_rules(
    evaluator: Evaluator,
    rules: Sequence[BrokenRule],
    slips: Callable[[BrokenRule], Indexes | None] = lambda _: None,
) -> pd.DataFrame:
    """`slips` gives for each broken row the place of a column whose slip explains it, or -1."""
    table, parts, doubts = evaluator.operands.table, [], []
    names = [*table.typed.column_names, ""]
    for rule in (rule for rule in rules if len(rule.positions)):
        places = _Blame(evaluator, rule.positions).of(rule.tree)[0]
        if (slipped := slips(rule)) is not None:
            places = np.where(slipped == _NONE, places, slipped)
        distinct, sizes = np.unique(places, return_counts=True)
        parts += [
            _lines(evaluator, rule, names[at], rule.positions[places == at]) for at in distinct
        ]
        if rule.is_doubted:
            doubts.append(_doubt(table, rule, names[distinct[sizes.argmax()]]))
    if not parts:
        return join_findings([])
    # One frame for all: making one costs more than working out most rules.
    lines = pa.concat_tables(parts).to_pandas()
    return join_findings([*doubts, make_findings(len(lines), cause=Cause.RULE, **lines)])


def _lines(evaluator: Evaluator, rule: BrokenRule, name: str, positions: Indexes) -> pa.Table:
    count, typed = len(positions), evaluator.operands.table.typed
    read = values_read(evaluator.operands, rule.tree, positions)
    opening = pa.repeat(f"Breaks the rule “{rule.name}”: ", count)
    level = Level.UNUSUAL if rule.is_doubted else Level.LIKELY
    return pa.table(
        {
            "row": positions + 1,
            "column": pa.repeat(name, count),
            "value": typed[name].take(positions).cast(pa.string())
            if name
            else pa.repeat("", count),
            "level": pa.repeat(level.value, count),
            "score": np.full(count, score_of(len(rule.positions), rule.tested)),
            "pattern": pa.repeat(rule.name, count),
            "reason": pc.binary_join_element_wise(opening, *read, ".", ""),
        }
    )


def _doubt(table: Table, rule: BrokenRule, name: str) -> pd.DataFrame:
    share = f"{len(rule.positions):,} of {counted(rule.tested, 'row')} break it"
    reason = f"{share}, so the rule may be wrong: its logic must be true only of a fault."
    # A finding with no row needs a column.
    name = name or next((column.name for column in table.columns if column.is_shown), "")
    return doubt(name, f"the rule “{rule.name}”", reason)


class _Blame:
    """The column that a person would most likely correct, in each of the broken rows.

    A rule's conditions, such as `[sex] = '1'`, say to whom it applies. Its test is a comparison of
    size or with a blank, or else comes last. Of several tests joined by `or`, one that holds.
    """

    def __init__(self, evaluator: Evaluator, positions: Indexes) -> None:
        self._evaluator, self._operands, self._positions = evaluator, evaluator.operands, positions

    def of(self, node: Node, holds: bool = True) -> tuple[Indexes, int]:
        """Each row's place among the columns, or `_NONE`; and how much this looks like a test."""
        match node:
            case Call(name="not", arguments=(inner,)):
                return self.of(inner, not holds)
            case Call(name="if", arguments=(inner, Literal() as result, Literal())):
                return self.of(inner, holds == (result.text not in ("", "0")))
            case Chain(operators=("and" | "or" as word, *_)):
                parts = [self.of(each, holds) for each in node.arguments]
                if (word == "and") == holds:
                    ranked = sorted(parts, key=lambda part: part[1])[::-1]
                    return _first([places for places, _ in ranked]), ranked[0][1]
                options = [places for places, _ in parts]
                if any(not np.array_equal(options[0], other) for other in options[1:]):
                    options = [
                        np.where(self._evaluator.holds(each)[self._positions] == holds, own, _NONE)
                        for each, own in zip(node.arguments, options, strict=True)
                    ]
                return _first(options), max(rank for _, rank in parts)
        options = [self._place(field) for field in _likeliest_first(node)]
        return _first([*options, np.full(len(self._positions), _NONE)]), int(_is_test(node, holds))

    def _place(self, field: Field) -> Indexes:
        table, column = self._operands.table, self._operands.column_of(field)
        if not field.is_own or not self._may_be_named(column):
            return np.full(len(self._positions), _NONE)
        # A repeating form's row borrows the event's other fields, which are corrected elsewhere.
        sources = self._operands.source_rows(field, self._positions)
        is_own = sources == self._positions
        if not is_own.all():
            is_own |= self._operands.load(field).blank[self._positions]
        return np.where(is_own, table.typed.place(column.name), _NONE)

    def _may_be_named(self, column: Column) -> bool:
        is_context = (column.declared.name or column.name).startswith("redcap_") or column in (
            self._operands.event_column if column.role is ColumnRole.VISIT else None,
            self._operands.table.site,
        )
        return column.is_shown and (not is_context or column.kind is Kind.DATE)


def _first(options: list[Indexes]) -> Indexes:
    return np.select([each != _NONE for each in options], options, _NONE)


def _likeliest_first(node: Node) -> list[Field]:
    """A field that stands alone on one side of a comparison, and the later of two dates."""
    if isinstance(node, Field):
        return [node]
    if isinstance(node, Literal):
        return []
    arguments = list(node.arguments)
    if isinstance(node, Call) and node.name == "datediff":
        arguments.reverse()
    elif isinstance(node, Chain) and node.operators[0][0] in "<>=":
        arguments.sort(key=lambda each: not isinstance(each, Field))
    return [field for each in arguments for field in _likeliest_first(each)]


def _is_test(node: Node, holds: bool) -> bool:
    """`[weight] <> ''` mostly guards a test, so it counts as a condition."""
    if isinstance(node, Chain) and node.operators[0] in ("=", "<>"):
        literals = [each.text for each in node.arguments if isinstance(each, Literal)]
        return not literals or ("" in literals and (node.operators[0] == "=") == holds)
    return not isinstance(node, Field | Literal)
