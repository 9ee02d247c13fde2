"""Which cells to trust before any model is fitted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Mask
from app.engine.detect.cells.mixtures import SecondUnit, find_second_unit, marks_other_patients
from app.engine.detect.cells.outline import FEW_VALUES, Outline
from app.engine.detect.cells.regression import Regression, choose_predictors
from app.engine.detect.cells.sheet import Sheet
from app.engine.measures.measure import Zero
from app.engine.plausibility.codes import is_detached_code, recurring_values
from app.engine.plausibility.slips import Mechanism, Slip
from app.engine.tables.columns import Column, Source

_LEAST_EXPLAINED = 0.05
_NEAR_ZERO = 0.15  # Of the median: values that run down so far may well reach 0.
_CLOSE, _MISFIT = 0.5, 6  # The residuals' deviation in a close relation, and a misfit's multiple.


class Survey(NamedTuple):
    outlines: list[Outline]
    trusted: Mask
    second_units: dict[int, SecondUnit]


def survey(
    columns: Sequence[Column],
    mechanisms: Sequence[list[Mechanism]],
    sheet: Sheet,
) -> Survey:
    """Set aside impossible and wild values, codes, and the parts of columns in another unit."""
    possible = ~(np.isnan(sheet.values) | sheet.impossible)
    trusted = possible.copy()
    seconds: dict[int, SecondUnit] = {}

    def outline_of(at: int) -> Outline:
        column, values = columns[at], sheet.values[at]
        kept = possible[at] & ~seconds[at].cells if at in seconds else possible[at]
        is_zero_real = has_real_zeros(column, values) or _is_baseline(values == 0, sheet)
        outline = Outline.fit(column, values[kept], is_zero_real)
        trusted[at] = kept & ~outline.is_wild(values)
        if len(outline.borrowed):  # One of a handful of values must not vouch for itself.
            trusted[at] &= ~column.usual.excludes(values)
        trusted[at, kept] &= ~is_detached_code(values[kept]) | (values[kept] == outline.spike)
        return outline

    def is_credible(at: int, second: SecondUnit) -> bool:
        if mechanisms[at][second.mechanism].slip is Slip.UNIT:
            return True
        scores = np.delete(sheet.scores(outlines, ~trusted), at, axis=0)
        return not marks_other_patients(second.cells, scores)

    for at, second in enumerate(map(find_second_unit, columns, sheet.values, mechanisms)):
        seconds |= {at: second} if second else {}
    outlines = [outline_of(at) for at in range(len(columns))]
    for at in [at for at, second in seconds.items() if not is_credible(at, second)]:
        del seconds[at]
        outlines[at] = outline_of(at)
    # Pounds and kilograms overlap, but not among patients of one height and waist.
    for at, values in _adjusted_for_the_rest(outlines, sheet, trusted):
        plain = [mechanism for mechanism in mechanisms[at] if not mechanism.offset]
        if at not in seconds and (second := find_second_unit(columns[at], values, plain)):
            second = second._replace(mechanism=mechanisms[at].index(plain[second.mechanism]))
            if is_credible(at, second):
                seconds[at] = second
                outlines[at] = outline_of(at)
    return Survey(outlines, trusted, seconds)


def find_misfits(outlines: Sequence[Outline], sheet: Sheet, trusted: Mask) -> Mask:
    """Cells far off a close relation. Left in the first fit, they would loosen it and hide."""
    features = sheet.features(outlines, ~trusted)
    correlations, sources = features.correlations(), sheet.feature_sources()
    misfits = np.zeros(trusted.shape, bool)
    for at, outline in enumerate(outlines):
        known = trusted[at] & (sheet.values[at] != outline.spike)
        predictors = choose_predictors(correlations, at, sources != at, int(known.sum()))
        if known.sum() >= FEW_VALUES and len(predictors):
            scores = features.values[at]
            fitted = Regression.fit(features, predictors, scores, known * 1.0)
            means, deviations = fitted.predict(features)
            gaps = np.abs(scores - means) / deviations
            scale = np.quantile(gaps[known], 0.9) / 1.645
            misfits[at] = known & (gaps > _MISFIT * scale) & (scale * deviations < _CLOSE)
    return misfits


def has_real_zeros(column: Column, values: Floats) -> bool:
    """A person has said so, or 0 follows on from the rest. If it recurs apart, the reader asks."""
    known = values[~np.isnan(values)]
    if column.zero is not Zero.REAL or not (known == 0).any():
        return False
    low, middle = np.quantile(np.abs(known[known != 0]), [0.01, 0.5]) if known.any() else (0, 0)
    is_attached = low <= _NEAR_ZERO * middle
    return column.sources.zero is Source.CONFIRMED or is_attached or 0 in recurring_values(known)


def _is_baseline(is_zero: Mask, sheet: Sheet) -> bool:
    """Whether 0 opens the patients' series, as it does in days since the first visit."""
    if sheet.patients is None:
        return False
    return bool((is_zero == (np.diff(sheet.patients, prepend=-1) != 0)).mean() > 0.95)


def _adjusted_for_the_rest(
    outlines: Sequence[Outline], sheet: Sheet, trusted: Mask
) -> Iterator[tuple[int, Floats]]:
    """Columns as they would be if every patient were alike in the other columns of the row."""
    sheet = replace(sheet, patients=None)  # One patient's other visits are in the same unit.
    features = sheet.features(outlines, ~trusted)
    correlations, sources = features.correlations(), sheet.feature_sources()
    for at, values in enumerate(sheet.values):
        known = trusted[at] & (values > 0)
        predictors = choose_predictors(correlations, at, sources != at, int(known.sum()))
        if known.sum() >= FEW_VALUES and len(predictors):
            logs = np.log(np.where(known, values, 1))
            means = Regression.fit(features, predictors, logs, known * 1.0).predict(features)[0]
            if means[known].var() > _LEAST_EXPLAINED * logs[known].var():
                yield at, values * np.exp(means[known].mean() - means)
