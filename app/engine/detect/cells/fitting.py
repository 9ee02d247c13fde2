"""Fitting the cell model: densities from the trusted cells, and rates from the others, in turn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app.engine.arrays import Floats, Mask
from app.engine.detect.cells.blame import Verdict, judge
from app.engine.detect.cells.density import Density, fit_density
from app.engine.detect.cells.outline import FEW_VALUES, Outline
from app.engine.detect.cells.rates import estimate_rates, prior_rates
from app.engine.detect.cells.regression import choose_predictors
from app.engine.detect.cells.sheet import Sheet
from app.engine.detect.cells.survey import find_misfits, has_real_zeros, survey
from app.engine.detect.cells.weighing import ColumnModel
from app.engine.measures.measure import RelationKind
from app.engine.plausibility.codes import is_detached_code, recurring_values
from app.engine.plausibility.limits import count_decimals
from app.engine.plausibility.slips import Mechanism, Slip, list_mechanisms
from app.engine.tables.columns import Column

_RATE_UPDATES = 6
_SETTLED = 0.2  # A refit would change nothing once no cell's trust moves further than this.
_TYPICAL_VALUES = 30


def fit_columns(columns: Sequence[Column], sheet: Sheet, rounds: int) -> list[ColumnModel]:
    mechanisms = [_mechanisms(column, at, sheet) for at, column in enumerate(columns)]
    rates = [prior_rates(listed) for listed in mechanisms]
    counts = np.isfinite(sheet.values).sum(axis=1).tolist()
    outlines, trusted, seconds = survey(columns, mechanisms, sheet)
    for at, second in seconds.items():
        written = count_decimals(sheet.values[at, second.cells])
        decimals = int(np.quantile(written, 0.8, method="higher"))
        mechanisms[at][second.mechanism] = replace(
            mechanisms[at][second.mechanism], decimals=decimals
        )
        rates[at][second.mechanism] = second.cells.sum() / counts[at]
    trusted &= ~sheet.contradicted(*RelationKind)
    trust = (trusted & ~find_misfits(outlines, sheet, trusted)).astype(float)

    def fitted(trust: Floats, rates: list[Floats]) -> list[ColumnModel]:
        densities = _fit_densities(columns, outlines, sheet, trust)
        return list(map(ColumnModel, columns, densities, map(tuple, mechanisms), rates, counts))

    models = fitted(trust, rates)
    exposure = np.concatenate(list(map(_exposure, models, sheet.values)))
    for _ in range(rounds):
        rates, probability = _fit_rates(models, sheet, judge(models, sheet), ~trusted, exposure)
        earlier, trust = trust, np.where(np.isnan(sheet.values), 0, 1 - probability)
        if np.abs(trust - earlier).max() < _SETTLED:
            return [replace(model, rates=own) for model, own in zip(models, rates, strict=True)]
        models = fitted(trust, rates)
    return models


def _mechanisms(column: Column, at: int, sheet: Sheet) -> list[Mechanism]:
    """A number that many rows hold among their neighbours is no code: a saturation of 99."""
    values = sheet.values[at, ~(np.isnan(sheet.values[at]) | sheet.impossible[at])]
    real = {*recurring_values(values)} - {*values[is_detached_code(values)]}
    real |= {0} if has_real_zeros(column, values) else set()
    listed = list_mechanisms(column.measure, column.unit, _swap_partners(at, sheet))
    return [each for each in listed if each.slip is not Slip.CODE or each.code not in real]


def _swap_partners(at: int, sheet: Sheet) -> dict[int, float]:
    """Values change places with their neighbours, and with the other half of a pair."""
    shares = {at - 2: 0.05, at - 1: 1.0, at + 1: 1.0, at + 2: 0.05}
    for breach in sheet.breaches:
        if breach.relation.kind is not RelationKind.PRODUCT and at in breach.columns:
            shares |= {other: 1.0 for other in breach.columns if other != at}
    return {other: share for other, share in shares.items() if 0 <= other < len(sheet.values)}


def _fit_densities(
    columns: Sequence[Column], outlines: Sequence[Outline], sheet: Sheet, trust: Floats
) -> list[Density]:
    features = sheet.features(outlines, trust < 0.5)
    correlations, sources = features.correlations(), sheet.feature_sources()
    densities = []
    for at, (column, outline) in enumerate(zip(columns, outlines, strict=True)):
        rows = int(features.present[at].sum())
        allowed = (sources != at) & (rows >= FEW_VALUES) & (len(outline.borrowed) == 0)
        predictors = choose_predictors(correlations, at, allowed, rows)
        densities.append(
            fit_density(outline, sheet.values[at], trust[at], features, predictors, column)
        )
    return densities


def _fit_rates(
    models: Sequence[ColumnModel], sheet: Sheet, verdict: Verdict, is_plain: Mask, exposure: Floats
) -> tuple[list[Floats], Floats]:
    """The rates that the verdict implies, and each cell's probability under those rates."""
    evidence = verdict.evidence(models, sheet)
    mechanisms = [mechanism for model in models for mechanism in model.mechanisms]
    cuts = np.cumsum([len(model.mechanisms) for model in models])[:-1]
    rates = [model.rates for model in models]
    probability = verdict.probability.copy()
    # The verdict also knows of rivals and contradictions, so its odds are rescaled, not replaced.
    odds = np.minimum(probability, 1 - 1e-15) / np.maximum(1 - probability, 1e-15)
    for _ in range(_RATE_UPDATES):
        counts = []
        for at, found in enumerate(evidence):
            wrong = found.masses @ rates[at] + 1e-300
            now = odds[at, found.rows] * wrong / (found.masses @ models[at].rates + 1e-300)
            probability[at, found.rows] = now / (1 + now)
            weights = probability[at, found.rows] / wrong
            weights = np.array([weights, weights * is_plain[at, found.rows]])
            counts.append(weights @ found.masses * rates[at])
        spoilt, plain = np.hstack(counts)
        plain *= np.concatenate([model.may_be_habit for model in models])
        updated = estimate_rates(mechanisms, spoilt, plain, exposure, np.concatenate(rates))
        rates = np.split(updated, cuts)
    return rates, probability


def _exposure(model: ColumnModel, values: Floats) -> Floats:
    present = values[~np.isnan(values)]
    typical = np.append(present[:: len(present) // _TYPICAL_VALUES + 1], 1.0)
    return len(present) * model.visible_shares(typical)
