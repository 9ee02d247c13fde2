"""Chained equations: each incomplete column is drawn from the others in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.repair.conditionals import choose_terms, draw_labels, draw_numbers, spline_terms
from app.engine.repair.history import neighbours

MOST_TERMS = 30  # Straight ones, in one column's model.
LEAST_ROWS = 20  # A stratum with fewer recorded values borrows the model of a wider one.
_KNOTS, _LEAST_DISTINCT = (0.05, 0.275, 0.5, 0.725, 0.95), 8
_CHOOSING_ROWS, _CANDIDATES = 20_000, 80
_VISIT_TERMS = 4  # The previous and next values, and the means of the earlier and later ones.


@dataclass(frozen=True, eq=False)
class Variable:
    values: Floats  # NaN where unknown. A label is its number, the commonest first.
    is_drawn: Mask  # The unknown values that exist. The others do not apply to their rows.
    labels: int = 0  # How many, for a category.
    bounds: tuple[float, float] = (-np.inf, np.inf)
    is_lumpy: bool = False
    is_needed: bool = False  # It is in every model, however little it seems to tell.
    varies: bool = False  # Between one patient's visits.

    @property
    def method(self) -> str:
        if self.labels:
            return "logistic regression"
        curved = "regression with natural cubic splines and local residuals"
        return "predictive mean matching" if self.is_lumpy else curved


@dataclass(eq=False)
class _Model:
    """Of one variable in one stratum."""

    recorded: Indexes
    drawn: Indexes
    terms: Indexes  # Lines of the matrix, and beyond them of the variable's own other visits.
    starts: dict[int, Floats] = field(default_factory=dict)


class Chain:
    """`strata` are ever coarser divisions of the rows. The last has only one stratum.

    Each patient's rows lie together, in the order of time.
    """

    def __init__(
        self, variables: Sequence[Variable], strata: Sequence[Indexes], patients: Indexes
    ) -> None:
        self._variables, self._strata, self._patients = variables, strata, patients
        self._coders = [_Coder(variable) for variable in variables]
        ends = np.cumsum([1, *(coder.width for coder in self._coders)])
        self._lines = list(map(slice, ends[:-1], ends[1:]))
        self._matrix = np.ones((ends[-1], len(patients)))
        self._values = [variable.values.copy() for variable in variables]
        for at, coder in enumerate(self._coders):
            self._matrix[self._lines[at]] = coder.encode(self._values[at])
        incomplete = [at for at, variable in enumerate(variables) if variable.is_drawn.any()]
        self._order = sorted(incomplete, key=lambda at: variables[at].is_drawn.sum())
        self._visits = {
            at: _Visits(variables[at], patients) for at in incomplete if variables[at].varies
        }
        self._models: dict[int, list[_Model]] = {}
        self.cramped: set[int] = set()  # The variables with a model that lacks a needed term.
        self._curves = {
            lines.start: [*range(lines.start + coder.straight, lines.stop - coder.has_gaps)]
            for lines, coder in zip(self._lines, self._coders, strict=True)
            if coder.curved
        }
        self._owners = np.repeat(np.arange(-1, len(variables)), np.diff(ends, prepend=0))
        is_straight = self._owners >= 0
        is_straight[[line for own in self._curves.values() for line in own]] = False
        is_needed = np.array([variable.is_needed for variable in variables])[self._owners]
        self._needed = np.flatnonzero(is_straight & is_needed)
        self._optional = np.flatnonzero(is_straight & ~is_needed)

    @cached_property
    def sweeps(self) -> int:
        """The more that is drawn from other draws, the longer a chain remembers its start."""
        if len(self._order) < 2 and not self._visits:
            return 1
        share = max(self._variables[at].is_drawn.mean() for at in self._order)
        return 10 if self._visits or share > 0.3 else 5

    def run(self, rng: np.random.Generator, *, choosing: bool = False) -> dict[int, Floats]:
        """One imputation, from a new random start. A first run must be `choosing` the terms."""
        for at in self._order:
            variable = self._variables[at]
            rows = np.flatnonzero(variable.is_drawn)
            self._set(at, rows, rng.choice(variable.values[~np.isnan(variable.values)], len(rows)))
        for sweep in range(self.sweeps):
            for at in self._order:
                if choosing and sweep in (0, self.sweeps - 1):
                    self.cramped.discard(at)
                    self._models[at] = list(self._choose(at, rng))
                for model in self._models[at]:
                    self._draw(at, model, rng)
        return {at: self._values[at][self._variables[at].is_drawn] for at in self._order}

    def _set(self, at: int, rows: Indexes, values: Floats) -> None:
        self._values[at][rows] = values
        self._matrix[self._lines[at], rows] = self._coders[at].encode(values)

    def _features(self, at: int, terms: Indexes, rows: Indexes) -> Floats:
        X, width = np.empty((len(terms), len(rows))), len(self._matrix)
        others = self._other_visits(at, rows) if terms.max() >= width else self._matrix[:0]
        for line, term in zip(X, terms.tolist(), strict=True):
            if term < width:
                self._matrix[term].take(rows, out=line, mode="clip")
            else:
                line[:] = others[term - width]
        return X

    def _other_visits(self, at: int, rows: Indexes) -> Floats:
        return self._visits[at].features(
            self._matrix[self._lines[at]][: self._coders[at].straight], rows
        )

    def _draw(self, at: int, model: _Model, rng: np.random.Generator) -> None:
        variable = self._variables[at]
        X = self._features(at, model.terms, np.append(model.recorded, model.drawn))
        X, new, y = *np.split(X, [len(model.recorded)], axis=1), variable.values[model.recorded]
        if variable.labels:
            values = draw_labels(X, y.astype(np.intp), new, model.starts, rng).astype(float)
        else:
            values = draw_numbers(X, y, new, matched=variable.is_lumpy, rng=rng).clip(
                *variable.bounds
            )
        self._set(at, model.drawn, values)

    def _choose(self, at: int, rng: np.random.Generator) -> Iterator[_Model]:
        variable = self._variables[at]
        waiting, is_recorded = variable.is_drawn.copy(), ~np.isnan(variable.values)
        for strata in self._strata:
            least = 1 if strata is self._strata[-1] else LEAST_ROWS
            for stratum in np.unique(strata[waiting]):
                inside = strata == stratum
                if len(recorded := np.flatnonzero(inside & is_recorded)) >= least:
                    some = rng.permutation(recorded)[:_CHOOSING_ROWS]
                    yield _Model(
                        recorded, np.flatnonzero(inside & waiting), self._terms(at, np.sort(some))
                    )
                    waiting &= ~inside

    def _terms(self, at: int, rows: Indexes) -> Indexes:
        width, coder = len(self._matrix), self._coders[at]
        Y = self._matrix[self._lines[at]][: coder.straight, rows]
        visits = range(width, width + (_VISIT_TERMS * coder.straight + 2) * (at in self._visits))
        needed = [*visits, *self._needed[self._owners[self._needed] != at].tolist()]
        others, curves = self._optional[self._owners[self._optional] != at], self._curves
        if len(others) > _CANDIDATES:
            X = np.asfortranarray(self._matrix.take(rows, axis=1)[others])
            links = np.abs(np.nan_to_num(X @ (Y - Y.mean(axis=1)[:, None]).T))
            others = others[np.argsort(-links.max(axis=1))[:_CANDIDATES]]
        optional = others.tolist()
        lines = [0, *needed, *optional]
        lines += [term for line in lines for term in curves.get(line, ())]
        place = {line: n for n, line in enumerate(lines)}
        chosen, is_cramped = choose_terms(
            self._features(at, np.array(lines), rows),
            Y,
            [place[line] for line in needed],
            [place[line] for line in optional],
            {place[line]: [place[n] for n in curves[line]] for line in lines if line in curves},
            MOST_TERMS,
        )
        if is_cramped:
            self.cramped.add(at)
        return np.array(lines)[chosen]


class _Coder:
    """A variable's lines of the matrix: straight, then curved, then "does not apply"."""

    def __init__(self, variable: Variable) -> None:
        recorded = variable.values[~np.isnan(variable.values)]
        self._labels, self._centre, self._scale = (
            variable.labels,
            recorded.mean(),
            recorded.std() or 1,
        )
        knots = np.unique(np.quantile((recorded - self._centre) / self._scale, _KNOTS))
        is_smooth = not self._labels and len(np.unique(recorded)) >= _LEAST_DISTINCT
        self._knots = knots if is_smooth and len(knots) > 2 else knots[:0]
        self.straight, self.curved = max(self._labels - 1, 1), max(len(self._knots) - 2, 0)
        self.has_gaps = bool((np.isnan(variable.values) & ~variable.is_drawn).any())
        self.width = self.straight + self.curved + self.has_gaps

    def encode(self, values: Floats) -> Floats:
        lines, is_absent = np.empty((self.width, len(values))), np.isnan(values)
        if self._labels:
            lines[: self.straight] = values == np.arange(1, self.straight + 1)[:, None]
        else:
            lines[0] = np.where(is_absent, 0, (values - self._centre) / self._scale)
        if self.curved:
            lines[1 : 1 + self.curved] = spline_terms(lines[0], self._knots)
        if self.has_gaps:
            lines[-1] = is_absent
        return lines


class _Visits:
    """The same patient's other values of one variable, recorded or drawn."""

    def __init__(self, variable: Variable, patients: Indexes) -> None:
        self._exists = ~np.isnan(variable.values) | variable.is_drawn
        self._before, self._after = neighbours(self._exists, patients)
        self._first = np.searchsorted(patients, patients)
        self._end = np.searchsorted(patients, patients, side="right")

    def features(self, lines: Floats, rows: Indexes) -> Floats:
        sums = np.zeros((len(lines) + 1, lines.shape[1] + 1))
        np.cumsum(np.vstack([lines, self._exists]), axis=1, out=sums[:, 1:])
        sides = self._before[rows], self._after[rows]
        parts = (
            sums[:, rows] - sums[:, self._first[rows]],
            sums[:, self._end[rows]] - sums[:, rows + 1],
        )
        nearest = (lines[:, at] * (at >= 0) for at in sides)
        means = (part[:-1] / np.maximum(part[-1], 1) for part in parts)
        return np.vstack([*nearest, *means, *(at >= 0 for at in sides)])
