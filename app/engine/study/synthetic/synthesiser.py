"""Synthetic rows that keep to their columns' types, limits and cross-field rules."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from app.engine.arrays import Floats, Mask
from app.engine.measures.measure import Relation, RelationKind, Unit
from app.engine.plausibility.limits import UNKNOWN_AGE
from app.engine.plausibility.relations import product
from app.engine.study.choices import Arm
from app.engine.study.synthetic.copula import Copula
from app.engine.study.synthetic.margins import Margins
from app.engine.tables.columns import Column
from app.engine.tables.measured import Breach, age_column, find_breaches

_DRAWS = 10


class _Generator(Protocol):
    def draw(self, count: int, rng: np.random.Generator) -> Floats: ...


class Synthesiser:
    """Learns from a matrix with a column for each of `columns`, in which labels are numbered."""

    def __init__(
        self,
        arm: Arm,
        columns: Sequence[Column],
        relations: Sequence[Relation],
        matrix: Floats,
        *,
        seed: int = 0,
        seconds: float = math.inf,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self._columns, self._rng = columns, np.random.default_rng(seed)
        self.learnt = np.where(self._impossible(matrix), np.nan, matrix)
        self._relations = relations
        self._margins = Margins.fit(columns, self.learnt)
        self._generator: _Generator
        if arm is Arm.GAN:
            from app.engine.study.synthetic.gan import Gan

            self._generator = Gan.fit(self._margins, self._rng, seconds=seconds, on_step=on_step)
        else:
            self._generator = Copula.fit(self._margins, self._rng)

    def sample(self, count: int) -> Floats:
        """This many rows; fewer only if nearly all that are drawn break a rule."""
        kept = np.empty((0, len(self._columns)))
        for _ in range(_DRAWS):
            rows = self._margins.rows(self._generator.draw(count + count // 10, self._rng))
            for breach in self._breaches(rows):
                if breach.relation.kind is RelationKind.PRODUCT:
                    self._derive(rows, breach)
            broken = [breach.broken for breach in self._breaches(rows)]
            kept = np.vstack([kept, rows[~np.any([*self._impossible(rows).T, *broken], axis=0)]])
            if len(kept) >= count:
                break
        return kept[:count]

    def _breaches(self, rows: Floats) -> tuple[Breach, ...]:
        return find_breaches(self._relations, self._columns, rows.T)

    def _derive(self, rows: Floats, formula: Breach) -> None:
        """Work out the BMI from the height and the weight, in the rows that have all three."""
        subject, *others = formula.columns
        columns = self._columns
        base = product(formula.relation, [columns[at].to_base(rows[:, at]) for at in others])
        known = ~np.isnan(base + rows[:, subject])
        derived = (columns[subject].unit or Unit("")).from_base(base[known])
        rows[known, subject] = derived.round(self._columns[subject].decimals)

    def _impossible(self, rows: Floats) -> Mask:
        lines = dict(zip(self._columns, rows.T, strict=True))
        age = age_column(self._columns)
        years = age.to_base(lines[age]) if age else UNKNOWN_AGE
        return np.column_stack([c.assess(line, years).impossible for c, line in lines.items()])
