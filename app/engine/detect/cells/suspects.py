"""What the cell model concludes about each cell that is worth listing."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.blame import Verdict
from app.engine.detect.cells.density import CENTRE
from app.engine.detect.cells.diagnosis import (
    NO_MECHANISM,
    Diagnosis,
    diagnose,
    with_habits,
    with_plain_readings,
)
from app.engine.detect.cells.sheet import Sheet, mending_bounds
from app.engine.detect.cells.support import Panel, find_support
from app.engine.detect.cells.visits import beside
from app.engine.detect.cells.weighing import ColumnModel
from app.engine.measures.measure import RelationKind
from app.engine.tables.measured import find_breaches

LISTED, QUEUED, SURE = 0.01, 0.5, 0.9
NO_BREACH = -1
_CRITICAL_SCORE = 2.5


@dataclass(frozen=True, eq=False, kw_only=True)
class Suspects:
    """The listed cells of one column. Each array has an entry for every one of them."""

    row: Indexes  # From 1.
    value: Floats
    age: Floats
    score: Floats
    queued: Mask
    impossible: Mask
    breach: Indexes  # The rule that it breaks, or `NO_BREACH`.
    is_high: Mask
    jumps: Mask  # It is judged mainly beside the patient's other visits.
    expected: Floats  # A line for each cell: the ends of the range expected for this patient.
    # As in `Diagnosis`.
    mechanism: Indexes
    certainty: Floats
    meant: Floats
    breaks_rule: Mask  # The number meant would contradict its row.
    borne_out: Mask  # Something else about the patient speaks for the typed value.
    is_mixed: Mask  # Its column seems to hold another specimen too.

    @classmethod
    def join(cls, parts: Sequence["Suspects"]) -> "Suspects":
        names = (field.name for field in fields(cls))
        return cls(**{name: np.concatenate([getattr(p, name) for p in parts]) for name in names})


def find_suspects(
    models: Sequence[ColumnModel],
    sheet: Sheet,
    verdict: Verdict,
    positions: Indexes,
    panels: Sequence[Panel],
) -> dict[int, Suspects]:
    """For each column that has any, by its place."""
    breaches, blamed = _blamed_breaches(sheet, verdict)
    queued = (verdict.probability >= QUEUED) | blamed
    listed = (verdict.probability >= LISTED) | queued
    for at, model in enumerate(models):
        listed[at] |= _is_extreme(model, sheet.values[at], sheet.ages)
    cells = {at: np.flatnonzero(line) for at, line in enumerate(listed) if line.any()}
    # No slip is read into values that are probably of another specimen.
    slipped = queued & ~np.array([[panel.is_mixed] for panel in panels])
    diagnoses = _whole_swaps(models, cells, _diagnoses(models, sheet, verdict, slipped, cells))
    mended = sheet.values.copy()
    for at, own in cells.items():
        mended[at, own] = np.where(queued[at, own], diagnoses[at].meant[:, 0], mended[at, own])
    # A correction must agree with its neighbour, whether or not that is corrected too.
    alone = np.where(sheet.impossible, mended, sheet.values)
    broken = _out_of_order(models, sheet, mended)
    broken |= _out_of_order(models, sheet, alone) & sheet.impossible
    borne_out = find_support(models, sheet, queued, panels)
    has_visits: Mask = np.zeros(queued.shape, bool)
    if sheet.patients is not None:
        has_visits = np.isfinite(beside(sheet.values, sheet.patients)).sum(axis=0) > 0
    found = {}
    for at, own in cells.items():
        density, values, forecast = (
            models[at].density,
            sheet.values[at, own],
            verdict.forecasts[at][:, own],
        )
        found[at] = Suspects(
            row=positions[own] + 1,
            value=values,
            age=sheet.ages[own],
            score=verdict.probability[at, own],
            queued=queued[at, own],
            impossible=sheet.impossible[at, own],
            breach=breaches[at, own],
            is_high=density.outline.scale.forward(values) > forecast[CENTRE],
            jumps=has_visits[at, own] & sheet.is_history(density.regression.predictors[:2], at),
            expected=np.column_stack(density.expected_range(forecast)),
            mechanism=diagnoses[at].mechanism,
            certainty=diagnoses[at].certainty,
            meant=diagnoses[at].meant,
            breaks_rule=broken[at, own],
            borne_out=borne_out[at, own],
            is_mixed=np.full(len(own), panels[at].is_mixed),
        )
    return found


def _diagnoses(
    models: Sequence[ColumnModel],
    sheet: Sheet,
    verdict: Verdict,
    queued: Mask,
    cells: dict[int, Indexes],
) -> dict[int, Diagnosis]:
    """Of each column's `cells`, only those in the queue get an account."""
    diagnoses = {at: Diagnosis.none(len(own)) for at, own in cells.items()}
    rows = sheet.with_other_visits(np.flatnonzero(queued.any(axis=0)))
    if not len(rows):
        return diagnoses
    evidence = verdict.take(rows).evidence(models, sheet.take(rows))
    every_row = [
        breach._replace(broken=np.ones(queued.shape[1], bool)) for breach in sheet.breaches
    ]
    possible = np.where(sheet.impossible, np.nan, sheet.values)
    bounds = mending_bounds(every_row, [model.column for model in models], possible)
    for at in np.flatnonzero(queued.any(axis=1)).tolist():
        own, weighed = cells[at], rows[evidence[at].rows]
        wanted = np.flatnonzero(queued[at, weighed])
        found = diagnose(models[at], evidence[at]).take(wanted)
        found = diagnoses[at].replaced(np.searchsorted(own, weighed[wanted]), found)
        impossible = np.where(sheet.impossible[at, own], sheet.values[at, own], np.nan)
        found = with_habits(models[at], found, impossible)
        diagnoses[at] = with_plain_readings(
            models[at], found, impossible, sheet.ages[own], bounds[at][:, own]
        )
    return diagnoses


def _whole_swaps(
    models: Sequence[ColumnModel], cells: dict[int, Indexes], diagnoses: dict[int, Diagnosis]
) -> dict[int, Diagnosis]:
    """A swap stands only where both cells tell of it."""

    def swapped(at: int, other: int) -> Indexes:
        if at not in cells or other not in models[at].swap_mechanisms:
            return np.empty(0, np.intp)
        return cells[at][diagnoses[at].mechanism == models[at].swap_mechanisms[other]]

    whole = {}
    for at, diagnosis in diagnoses.items():
        halves = [
            np.setdiff1d(swapped(at, other), swapped(other, at))
            for other in models[at].swap_mechanisms
        ]
        is_half = np.isin(cells[at], np.concatenate([cells[at][:0], *halves]))
        whole[at] = replace(
            diagnosis, mechanism=np.where(is_half, NO_MECHANISM, diagnosis.mechanism)
        )
    return whole


def _out_of_order(models: Sequence[ColumnModel], sheet: Sheet, values: Floats) -> Mask:
    relations = (breach.relation for breach in sheet.breaches)
    breaches = find_breaches(relations, [model.column for model in models], values)
    return replace(sheet, breaches=breaches).contradicted(RelationKind.ABOVE, RelationKind.AT_LEAST)


def _is_extreme(model: ColumnModel, values: Floats, ages: Floats) -> Mask:
    """Far out in this cohort, however probably real. A critical value need not be so far."""
    outline = model.density.outline
    is_extreme = outline.is_wild(values)
    critical = np.flatnonzero(model.column.assess(values, ages).critical)
    is_extreme[critical] |= np.abs(outline.scale.forward(values[critical])) > _CRITICAL_SCORE
    return is_extreme


def _blamed_breaches(sheet: Sheet, verdict: Verdict) -> tuple[Indexes, Mask]:
    """The rule that each cell breaks, and the cell that must answer for each broken rule."""
    breaches = np.full(sheet.values.shape, NO_BREACH)
    blamed = np.zeros(sheet.values.shape, bool)
    for number, breach in enumerate(sheet.breaches):
        rows = np.flatnonzero(breach.broken)
        cells = np.ix_(np.array(breach.columns), rows)
        worst = np.array(breach.columns)[verdict.probability[cells].argmax(axis=0)]
        blamed[worst, rows] = True
        breaches[cells] = number
    return breaches, blamed
