"""Expectation-maximisation: densities from the trusted cells, and rates from the others."""

from dataclasses import replace

import numpy as np

from app.engine.arrays import Floats, Mask
from app.engine.detect.cells.covariates import NO_PREDICTOR, Covariates
from app.engine.detect.cells.density import Density
from app.engine.detect.cells.design import ORDERS, Design
from app.engine.detect.cells.likelihood import NEVER, Channel
from app.engine.detect.cells.marginal import (
    FEW_VALUES,
    SELDOM,
    Marginal,
    has_real_zeros,
    is_detached,
)
from app.engine.detect.cells.mechanisms import Mechanisms
from app.engine.detect.cells.mixtures import SecondUnit, find_second_unit, marks_other_patients
from app.engine.detect.cells.posterior import Posterior
from app.engine.detect.cells.regression import Regression
from app.engine.detect.cells.sparse import Ragged, in_blocks
from app.engine.measures.measure import RelationKind
from app.engine.plausibility.codes import recurring_values
from app.engine.plausibility.limits import count_decimals
from app.engine.plausibility.slips import PRIOR_SHARES, Slip, list_mechanisms

_RATE_UPDATES = 8
_PRIOR_RATE, _PRIOR_CELLS = 0.01, 60  # Of mistakes, and the weight of that belief.
_FIRMNESS = 8  # How many mistakes it takes to move a slip's share of the file, or of a column.
_HIDDEN_HUMP = 0.1  # A smaller share that shows only beside other columns may be a poor fit.
_SHARES = np.array([PRIOR_SHARES[slip] for slip in Slip])


def fit_channel(design: Design, rounds: int) -> tuple[Channel, Posterior, float]:
    """The channel, what it makes of these rows, and the file's rate of mistakes."""
    mechanisms, cells = _list_mechanisms(design), design.by_column
    pooled = _PRIOR_RATE * _SHARES
    rates = pooled[mechanisms.slips] * mechanisms.share
    marginal, trusted, seconds = _first_look(design, mechanisms)
    decimals = {}
    for at, (second, is_foreign) in seconds.items():
        written = count_decimals(design.values[cells.slices[at]][is_foreign])
        decimals[at, second] = int(np.quantile(written, 0.8, method="higher"))
        rates[at, second] = is_foreign.mean()
    mechanisms = mechanisms.with_decimals(decimals) if decimals else mechanisms
    trusted &= ~design.contradicted(*RelationKind)
    trust = trusted.astype(np.float64)
    scores = in_blocks(marginal.scale.forward, design.column, design.values)
    for _ in range(max(rounds, 1)):
        density = Density.fit(design, marginal, scores, trust)
        channel = Channel(design.columns, density, mechanisms, rates, cells.sizes)
        posterior = Posterior(channel, design)
        rates, pooled, trust = _fit_rates(posterior, ~trusted, pooled)
    return replace(channel, rates=rates), posterior, pooled.sum()


def _list_mechanisms(design: Design) -> Mechanisms:
    # Values change places with their neighbours, and with the other half of a pair.
    count, nearby = len(design.columns), {-2: 0.1, -1: 1.0, 1: 1.0, 2: 0.1}
    partners = [
        {at + step: share for step, share in nearby.items() if 0 <= at + step < count}
        for at in range(count)
    ]
    for pair in (each.columns for each in design.breaches if each.relation.kind in ORDERS):
        partners[pair[0]][pair[1]] = partners[pair[1]][pair[0]] = 1.0
    possible, lists = design.by_column[~design.impossible].sorted(), []
    detached = possible[is_detached(possible, possible)]
    for column, values, codes, others in zip(
        design.columns, possible, detached, partners, strict=True
    ):
        # A number that many rows hold among their neighbours is no code: a saturation of 99.
        real = {*recurring_values(values)} - {*codes}
        real |= {0} if has_real_zeros(column, values) else set()
        listed = list_mechanisms(column.measure, column.unit, others)
        lists.append([m for m in listed if m.slip is not Slip.CODE or m.code not in real])
    return Mechanisms.of(lists)


def _first_look(
    design: Design, mechanisms: Mechanisms
) -> tuple[Marginal, Mask, dict[int, SecondUnit]]:
    """Set aside impossible and wild values, codes, and the parts of columns in another unit."""
    kept, cells = ~design.impossible, design.by_column
    marginal, trusted = _fit_marginal(design, kept)
    scores = in_blocks(marginal.scale.forward, design.column, design.values)
    scores[~trusted] = np.nan
    seconds = _find_second_units(design, mechanisms, scores)
    # A site may use other units in several columns. Older children differ in all the rest too.
    rest = np.flatnonzero(trusted & ~np.isin(design.column, list(seconds)))
    others = Ragged(design.column[rest], scores[rest], cells.count)
    for at, second in list(seconds.items()):
        foreign = cells.bounds[at] + np.flatnonzero(second.cells)
        may_be_real = ~design.columns[at].usual.excludes(design.values[foreign])
        is_among = design.rows_of(foreign)[design.row[rest]]
        if may_be_real.mean() > 0.5 and marks_other_patients(is_among, others):
            del seconds[at]
        else:
            kept[foreign] = False
    if seconds:
        marginal, trusted = _fit_marginal(design, kept)
    return marginal, trusted, seconds


def _fit_marginal(design: Design, kept: Mask) -> tuple[Marginal, Mask]:
    """And the cells that it trusts."""
    cells, values = design.by_column, design.by_column[kept].sorted()
    marginal = Marginal.fit(design.columns, values)
    trusted = kept & ~marginal.is_wild(cells.column, cells.values)
    trusted &= ~is_detached(cells, values) | marginal.is_spike(cells.column, cells.values)
    for at in np.flatnonzero(marginal.borrowed.sizes).tolist():
        own = cells.slices[at]  # One of a handful of values must not vouch for itself.
        trusted[own] &= ~design.columns[at].usual.excludes(cells.values[own])
    return marginal, trusted


def _find_second_units(
    design: Design, mechanisms: Mechanisms, scores: Floats
) -> dict[int, SecondUnit]:
    cells, adjustment = design.by_column, np.zeros(len(scores))

    def search(at: int) -> SecondUnit | None:
        own = cells.slices[at]
        return find_second_unit(
            design.columns[at], cells.values[own], mechanisms, at, adjustment[own]
        )

    seconds = {at: second for at in range(cells.count) if (second := search(at))}
    # Pounds and kilograms overlap, but not among patients of one height and waist.
    # One patient's other visits are in the same unit, so they are not consulted.
    covariates = Covariates(replace(design, patients=None), scores)
    is_used = ~np.isnan(scores) & (cells.values > 0) & ~np.isin(cells.column, list(seconds))
    predictors = covariates.choose_predictors(np.flatnonzero(cells.sum(is_used) >= FEW_VALUES))
    sizes = (predictors != NO_PREDICTOR).sum(axis=0)
    is_used &= sizes[cells.column] > 0
    logs = Ragged(cells.column[is_used], np.log(cells.values[is_used]), cells.count)
    X = covariates.select(predictors, logs.column, design.row[is_used])
    regression = Regression.fit(sizes, X, logs, np.ones(len(logs.column)))
    means = in_blocks(lambda *part: regression.predict(*part)[0], logs.column, X)
    adjustment[is_used] = means - (logs.sum(means) / np.maximum(logs.sizes, 1))[logs.column]
    for at in np.flatnonzero(sizes).tolist():
        second = search(at)
        if second and second.cells[is_used[cells.slices[at]]].mean() >= _HIDDEN_HUMP:
            seconds[at] = second
    return seconds


def _fit_rates(
    posterior: Posterior, is_plain: Mask, pooled: Floats
) -> tuple[Floats, Floats, Floats]:
    """Empirical Bayes: each column's rates, the file's, and the probability that each cell is real.

    Counts are pooled from mechanism to slip to file. A count far above its pool is no evidence
    about other columns. It is a habit of its own column only so far as plain cases bear it out:
    otherwise the model could call a long tail of ill patients wrong, learn from it, and grow sure.
    """
    channel, cells = posterior.channel, np.flatnonzero(posterior.is_weighed)
    slips, shares, rates = channel.mechanisms.slips, channel.mechanisms.share, channel.rates
    weighed, real = posterior.design.by_column[cells], posterior.real[cells]
    exposure = np.maximum(channel.counts, 1)[:, None]
    reach, trust = shares * exposure, np.ones(len(is_plain))
    slip_reach = np.bincount(slips, reach.sum(axis=0), len(Slip))
    # Most masses are 0.
    cell, place = np.nonzero(masses := posterior.masses(cells))
    masses, entry = masses[cell, place], weighed.column[cell] * len(slips) + place
    plain_masses = masses * is_plain[cells][cell]
    for _ in range(_RATE_UPDATES):
        weights = 1 / (np.bincount(cell, masses * rates.take(entry), len(cells)) + real + NEVER)
        trust[cells], weights = real * weights, weights[cell]
        spoilt, plain = (
            np.bincount(entry, each * weights, rates.size).reshape(rates.shape) * rates
            for each in (masses, plain_masses)
        )
        expected = pooled[slips] * reach
        # One slip may be chance, but whoever writes another unit once does so again.
        ordinary = np.minimum(spoilt, expected + 3 * np.sqrt(expected) + (slips != Slip.UNIT))
        mistakes = ordinary.sum() + _PRIOR_RATE * _PRIOR_CELLS
        base = _SHARES * mistakes / (_SHARES @ slip_reach + _PRIOR_CELLS)
        seen = np.bincount(slips, ordinary.sum(axis=0), len(Slip))
        pooled = np.minimum(base * (seen + _FIRMNESS) / (base * slip_reach + _FIRMNESS), SELDOM)
        own = (ordinary + _FIRMNESS) / (pooled[slips] * reach + _FIRMNESS)
        habitual = np.minimum(spoilt - ordinary, 2 * plain) * channel.may_be_habit
        rates = pooled[slips] * shares * own + habitual / exposure
    return rates, pooled, trust
