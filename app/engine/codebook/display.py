"""Where each field of a REDCap project is collected, and where its branching logic shows it.

An export has no map of forms to events, so that is inferred from what was filled in at each
occasion: an event, or a repeating instrument within one.
"""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from app.engine.arrays import Indexes, Mask
from app.engine.codebook.evaluation import Evaluator, reads_the_clock
from app.engine.codebook.syntax import Field, LogicError, Node, parse
from app.engine.tables.columns import Column, Mark
from app.engine.tables.declarations import EVENT, INSTRUMENT
from app.engine.tables.showing import shown_visit

# A field is not collected at an occasion where it is filled in this rarely, against the occasion
# at which it is filled most, provided that this many values would have been expected there.
_STRAY_SHARE, _LEAST_EXPECTED = 0.1, 2


class Display:
    """The arrays that it returns are shared, and may be read-only."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.table = evaluator, evaluator.operands.table
        self._shown: dict[str, Mask] = {"": np.broadcast_to(True, self.table.row_count)}
        self._forms: dict[str, Mask] = {}
        self._begun: dict[str, Mask] = {}

    def shown(self, column: Column) -> Mask:
        """Where its branching logic holds. Raises `LogicError` where that cannot be known."""
        if (logic := column.declared.shown_if) not in self._shown:
            self._shown[logic] = self.evaluator.holds(parse_as_entered(logic))
        return self._shown[logic]

    def collected(self, column: Column) -> Mask:
        """Where its form is in use, and the field too is taken. Raises as `shown` does."""
        if not column.declared.form:
            return self._shown[""]
        in_use, filled = self.in_use(column.declared.form), self.answered(column)
        asked = in_use & self.shown(column)
        sizes, counts = self.count(asked), self.count(asked & filled)
        # The extra row keeps one value in one row from setting the standard.
        expected = sizes * (counts / (sizes + 1)).max(initial=0)
        unused = (counts <= _STRAY_SHARE * expected) & (expected >= _LEAST_EXPECTED)
        return np.asarray(filled | (in_use & ~unused[self.occasions]))

    def in_use(self, form: str) -> Mask:
        """Where it was begun, and at the occasions at which it mostly is.

        So a form that is filled in only when needed, as for a withdrawal, is missed by nobody.
        """
        if form not in self._forms:
            begun = self.begun(form)
            is_routine = 2 * self.count(begun) >= self.sizes
            self._forms[form] = begun | is_routine[self.occasions]
        return self._forms[form]

    def begun(self, form: str) -> Mask:
        """The record's identifier, a calculation and the status 0 come without anyone's typing."""
        if form not in self._begun:
            begun = np.zeros(self.table.row_count, bool)
            named = self.evaluator.operands.named
            status = named(f"{form}_complete")
            own = [c for c in self.table.columns if c.declared.form == form and c is not status]
            own = [c for c in own if not c.declared.is_record_id]
            typed = [c for c in own if not c.declared.formula]
            for column in typed or own:
                begun |= self.filled(column)
            if status:
                # To logic, a repeating form's row has the status of its event's other forms.
                is_marked = self.evaluator.calculate(Field((status.name,), 0)) > 0
                begun |= is_marked & self.filled(status)
            if instrument := named(INSTRUMENT):
                begun |= pc.equal(self.table.typed[instrument.name], form).to_numpy()
            self._begun[form] = begun
        return self._begun[form]

    def filled(self, column: Column) -> Mask:
        """Where something was entered, if only a code for missing. An unticked box is nothing."""
        marks = self.table.cell_marks(column.name)
        filled = np.asarray((marks != Mark.BLANK.value) & (marks != Mark.ESTIMATED.value))
        if column.declared.checkbox:
            filled &= self.evaluator.calculate(Field((column.name,), 0)) != 0
        return filled

    def answered(self, column: Column) -> Mask:
        """As `filled`, but any box answers for its whole field."""
        return np.asarray(np.logical_or.reduce([self.filled(c) for c in self.boxes(column)]))

    def boxes(self, column: Column) -> list[Column]:
        """All the columns of its field."""
        if not (field := column.declared.checkbox):
            return [column]
        return [c for c in self.table.columns if c.declared.checkbox == field]

    @cached_property
    def occasions(self) -> Indexes:
        """A number for each row, from 0."""
        keys = np.zeros(self.table.row_count, np.intp)
        for name in self._occasion_columns:
            codes, distinct = pd.factorize(self.table.typed[name].to_pandas())
            keys = keys * len(distinct) + codes
        return np.asarray(pd.factorize(keys)[0])

    @cached_property
    def sizes(self) -> Indexes:
        """The rows of each occasion."""
        return np.bincount(self.occasions)

    def name_occasions(self, rows: Mask) -> list[str]:
        positions = np.flatnonzero(rows)
        firsts = positions[np.unique(self.occasions[positions], return_index=True)[1]]
        cells = self.table.typed.select(self._occasion_columns).expanded().take(firsts).to_pylist()
        named = ((shown_visit(self.table.column(n), t) for n, t in row.items()) for row in cells)
        return [" / ".join(filter(None, parts)) for parts in named]

    @cached_property
    def _occasion_columns(self) -> list[str]:
        found = map(self.evaluator.operands.named, (EVENT, INSTRUMENT))
        if names := [column.name for column in found if column]:
            return names
        visit = self.table.visit
        # A day of follow-up is no schedule: few rows share one.
        if visit and 2 * len(self.table.typed[visit.name].unique()) <= self.table.row_count:
            return [visit.name]
        return []

    def count(self, rows: Mask) -> Indexes:
        """How many of these rows each occasion has."""
        return np.bincount(self.occasions[rows], minlength=len(self.sizes))


def parse_as_entered(logic: str) -> Node:
    """Logic that REDCap worked out when the data were entered."""
    if reads_the_clock(tree := parse(logic)):
        raise LogicError("It depends on the day on which the data were entered.", 0)
    return tree
