"""How wrong the imputed values would have to be to change the conclusion: a tipping point.

Imputation assumes that values are missing at random. A shift that is alike for everybody seldom
moves a comparison, so only one side of it is shifted.
"""

from dataclasses import dataclass

import numpy as np

from app.engine.analysis.plan import Estimate, Shift
from app.engine.analysis.regression import OutcomeModel
from app.engine.analysis.variables import Variable
from app.engine.arrays import Floats, Mask
from app.engine.errors import InputError
from app.engine.progress import Progress, counting
from app.engine.wording import readable_number

_STEPS = [step / 4 for step in range(-4, 5)]  # Of the largest shift.
_LARGEST = 3  # In standard deviations. In a factor, the largest changes every imputed value.
_HALVINGS = 5
_CONCLUSIONS = {-1: "a lower outcome", 0: "no clear effect", 1: "a higher outcome"}


def shift_imputations(model: OutcomeModel, m: int, seed: int, progress: Progress) -> Shift | None:
    """Of the outcome, or else of the main predictor, or else of the covariate that lacks most."""
    counts = [_imputed_rows(variable, model).sum() for variable in model.variables]
    place = 0 if counts[0] else 1 if counts[1] else int(np.argmax(counts))
    shifted = _Shifted(model, place, m, seed)
    estimates = {step: shifted.estimate(step) for step in counting(_STEPS, progress, "Shifting")}
    found = {step: estimate for step, estimate in estimates.items() if estimate}
    if 0 not in found or not shifted.count:
        return None
    start, tipped = found[0], None
    changed = [step for step, estimate in found.items() if estimate.sign != start.sign]
    sides = ([step for step in changed if step * side > 0] for side in (-1, 1))
    nearest = [_narrow(shifted, min(steps, key=abs), start) for steps in sides if steps]
    whose = f"the imputed values of {shifted.variable.label} ({shifted.count:,})"
    among = f"among patients with {shifted.side}"
    if nearest:
        tipped = min(nearest, key=abs)
        beyond = min((step for step in changed if step * tipped > 0), key=abs)
        becomes = 0 if start.sign else found[beyond].sign
        verdict = (
            f"The conclusion changes from {_CONCLUSIONS[start.sign]} to {_CONCLUSIONS[becomes]} "
            f"if, {among}, {shifted.describe(tipped, whose)}."
        )
    else:
        verdict = (
            f"The conclusion, {_CONCLUSIONS[start.sign]}, stands even if, {among}, "
            f"{shifted.describe(min(found), whose)}, "
            f"or {shifted.describe(max(found), 'those values')}."
        )
    is_factor = shifted.variable.levels is not None
    how = "reclassified, from none to all" if is_factor else f"shifted by up to {_LARGEST} SD"
    return Shift(
        axis="Imputed values changed, %" if is_factor else f"Added to {shifted.variable.label}",
        method=f"{whose} {among} were {how}",
        amounts=[step * shifted.largest for step in found],
        estimates=list(found.values()),
        tipping_point=None if tipped is None else tipped * shifted.largest,
        verdict=verdict,
    )


def _imputed_rows(variable: Variable, model: OutcomeModel) -> Mask:
    """A row that is fitted has a value, so one that was missing there is imputed."""
    return np.asarray(np.isnan(variable.values) & model.rows)


def _narrow(shifted: "_Shifted", beyond: float, start: Estimate) -> float:
    """By bisection, from the step before the first that changes the conclusion."""
    before = beyond - np.sign(beyond) * (_STEPS[1] - _STEPS[0])
    for _ in range(_HALVINGS):
        middle = (before + beyond) / 2
        found = shifted.estimate(middle)
        before, beyond = (
            (before, middle) if found and found.sign != start.sign else (middle, beyond)
        )
    return float(beyond)


@dataclass(eq=False)
class _Shifted:
    model: OutcomeModel
    place: int
    m: int
    seed: int

    def __post_init__(self) -> None:
        self.variable = variable = self.model.variables[self.place]
        self._other = 0 if self.place else 1
        self.largest = 100.0 if variable.levels else _LARGEST * float(np.nanstd(variable.values))
        other = self.model.variables[self._other]
        if other.levels is None:
            self._edge = float(np.nanmedian(other.values[self.model.rows]))
            self.side = f"{other.label} above {readable_number(self._edge)}"
        else:
            self.side = self._named_level(self._other)
        self.count = int(self._chosen(other.completed(0)).sum())

    def estimate(self, step: float) -> Estimate | None:
        try:
            found = self.model.fit("", (self._data_set(n, step) for n in range(self.m)))
        except InputError:
            return None
        return found.estimates.get(self.model.terms[0][0])

    def describe(self, step: float, whose: str) -> str:
        amount = abs(step) * self.largest
        if self.variable.levels is None:
            size = f"{readable_number(float(f'{amount:.2g}'))} ({abs(step) * _LARGEST:.1f} SD)"
            return f"{whose} are too {'low' if step > 0 else 'high'} by {size}"
        level = self.variable.level_labels[self._level(self.place)]
        share = "all" if amount == 100 else f"{amount:.0f}%"
        if step > 0:
            return f"{share} of {whose} that are not “{level}” should be"
        return f"{share} of {whose} that are “{level}” should not be"

    def _level(self, place: int) -> int:
        """The event, or the level of a predictor's first term."""
        return next((code or 0 for _, own, code in self.model.terms if own == place), 1)

    def _named_level(self, place: int) -> str:
        variable: Variable = self.model.variables[place]
        label = variable.level_labels[self._level(place)]
        return f"{variable.label}: {label}" if place else variable.label

    def _chosen(self, other: Floats) -> Mask:
        is_factor = self.model.variables[self._other].levels is not None
        on_side = other == self._level(self._other) if is_factor else other > self._edge
        return np.asarray(on_side & _imputed_rows(self.variable, self.model))

    def _data_set(self, number: int, step: float) -> list[Floats]:
        columns = [variable.completed(number) for variable in self.model.variables]
        rows, own = np.flatnonzero(self._chosen(columns[self._other])), columns[self.place]
        if self.variable.levels is None:
            own[rows] += step * self.largest
            return columns
        # The same draws at every step, so that a larger shift changes the same values and more.
        rows = rows[np.random.default_rng([self.seed, number]).random(len(rows)) < abs(step)]
        level = self._level(self.place)
        if step > 0:
            own[rows] = level
        else:
            own[rows[own[rows] == level]] = np.nanmin(self.variable.values[self.model.rows])
        return columns
