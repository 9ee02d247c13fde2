"""Each site against the others: level, spread, last digits, repeats, blanks and findings."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from app.engine.arrays import Floats, Mask
from app.engine.detect.sites.funnels import Comparison, compare, split_in_camps
from app.engine.detect.sites.sample import LEAST_PATIENTS, Sample
from app.engine.detect.sites.signals import Aspect, Digits, Funnel, Plot, Tested
from app.engine.detect.sites.values import Values
from app.engine.plausibility import messages
from app.engine.tables.columns import Column
from app.engine.wording import abridged, counted, listed, upper_first

WORTH_WORDING = 0.01  # No larger p survives the correction, so no sentence is written for it.
# The least effects that are reported: in standard deviations, as a ratio of those, and as a share.
LEAST_SHIFT, _LEAST_RATIO, _LEAST_SHARE = 0.5, 1.5, 0.2
_LEAST_SPLIT = 1  # In standard deviations, between two halves of the sites.
_LEAST_FINDINGS, _RARE_RATIO = 0.05, 3
# How far honest sites are expected to differ, on the scale of each test. The first is an
# intraclass correlation of 0.01, the median of 1,039 variables in Adams and others (2004).
_PRIOR_LEVEL, _PRIOR_SPREAD, _PRIOR_SHARE = 0.1, 0.07, 0.1
_PRIOR_DIGITS = _PRIOR_SHARE / 2  # Case mix moves other shares, but not that of a last digit.
_MOSTLY_BLANK = 0.6
_COARSE = (0.2, 2.5)  # Rounding matters at these multiples of the standard deviation.


def compare_levels(values: Values) -> Tested:
    """A site must differ both as recorded and for patients like its own."""
    sample, sites, unit = values.sample, values.sample.comparable, values.deviation
    means, plain = (sample.means(each)[sites] / unit for each in (values.adjusted, values.scores))
    patients, variance = sample.patients[sites], values.residual_variance / unit**2
    found = compare(means, patients, variance, _PRIOR_LEVEL, sample.freedom)
    noun, mix = _noun(values.column), listed(list(sample.study.case_mix))
    unexplained = f". The gap remains after allowing for {mix}" if mix else ""

    def median(rows: Mask) -> str:
        return values.amount(float(np.median(values.numbers[rows])))

    def plot(at: int) -> Funnel:
        quantity = f"{values.column.label}, in SD from the typical site"
        return found.funnel(at, quantity, _labels(sample), lambda y: y - found.centre[at])

    def tell(at: int) -> tuple[str, Plot]:
        own, others = median(sample.site == sites[at]), median(sample.site != sites[at])
        return f"the median of {noun} is {own}; elsewhere it is {others}{unexplained}", plot(at)

    gaps, is_alike = means - found.centre, ~sample.study.of_other_ages[sites]
    sizes = np.minimum(np.abs(gaps), np.sign(gaps) * (plain - np.median(plain))) * is_alike
    # Of two sites, or of two camps, nothing says which is right.
    sizes = sizes * (len(sites) > 2) / LEAST_SHIFT
    tested = _tested(sample, values.column, Aspect.LEVEL, 2 * found.p, sizes, tell)
    if is_alike.sum() < 2:
        return tested
    p, apart = split_in_camps(means[is_alike], variance / patients[is_alike], sample.freedom)
    if p < WORTH_WORDING and min(apart, np.ptp(plain[is_alike])) >= _LEAST_SPLIT:
        ends = np.flatnonzero(is_alike)[[means[is_alike].argmin(), means[is_alike].argmax()]]
        low, high = (f"{median(sample.site == sites[at])} ({_labels(sample)[at]})" for at in ends)
        clause = f"the sites disagree on {noun}: its median runs from {low} to {high}{unexplained}"
        about = sample.study.site_count, values.column, Aspect.LEVEL
        tested.signals.append(
            sample.signal(*about, p / len(sites), apart / _LEAST_SPLIT, clause, plot(ends[0]))
        )
    return tested


def compare_spreads(values: Values) -> Tested:
    """Against what the site's own patients would give. The cube root makes a variance normal."""
    sample, sites = values.sample, values.sample.comparable
    patients, squares = sample.patients[sites], sample.within(values.scores) ** 2
    expected = values.residual_variance + sample.means(sample.within(values.explained) ** 2)[sites]
    ratios = sample.means(squares)[sites] * patients / (patients - 1) / (expected + 1e-9)
    y = np.cbrt(ratios / (np.median(ratios) or 1))
    kurtosis = sample.mean(squares**2) / sample.mean(squares) ** 2
    found = compare(y, patients, max(kurtosis - 1, 2) / 9, _PRIOR_SPREAD, sample.freedom)

    def tell(at: int) -> tuple[str, Plot]:
        is_own = sample.site == sites[at]
        own, others = (
            values.pair(np.quantile(values.numbers[rows], [0.1, 0.9]), "and")
            for rows in (is_own, ~is_own)
        )
        how = "less" if y[at] < found.centre[at] else "more"
        clause = f"{_noun(values.column)} varies {how} than elsewhere: 8 values in 10 lie between"
        quantity = "Spread, in % of a typical site’s"
        funnel = found.funnel(at, quantity, _labels(sample), lambda y: 100 * y.clip(0) ** 1.5)
        return f"{clause} {own}; elsewhere between {others}", funnel

    sizes = 1.5 * np.abs(np.log((y + 0.01) / (found.centre + 0.01))) / np.log(_LEAST_RATIO)
    sizes *= ~sample.study.of_other_ages[sites] & ((len(sites) > 2) | (y < found.centre))
    return _tested(sample, values.column, Aspect.SPREAD, 2 * found.p, sizes, tell)


def compare_digits(values: Values) -> Iterator[Tested]:
    """Rounding to a multiple of 5 or 10 at any place, if that is coarse for this column."""
    spread = float(np.ptp(values.in_unit(np.array([-1, 1])))) / 2
    if not (kept := values.numbers != 0).all():  # A zero says nothing of rounding, either way.
        rest = replace(values.sample, rows=values.sample.rows[kept])
        values = Values(values.column, rest, values.numbers[kept])
    sample, column, numbers = values.sample, values.column, values.numbers
    places = 10.0 ** np.arange(-column.decimals - 1, 9)
    for place, multiple in ((place, multiple) for place in places for multiple in (5, 10)):
        step = place * multiple
        if not _COARSE[0] * spread <= step <= _COARSE[1] * spread:
            continue
        is_round = np.abs(numbers / step - np.rint(numbers / step)) < 1e-6
        if step in (5, 10) and not column.decimals:
            habit = f"{_noun(column)} ends in 0{' or 5' if step == 5 else ''}"
        elif step == 1:
            habit = f"{_noun(column)} is a whole number"
        else:
            habit = f"{_noun(column)} is a multiple of {messages.amount(step, column.unit)}"

        def plot(site: int, place: float = place) -> Digits:
            return _digits(values, place, site)

        if len(sample.comparable):
            yield compare_shares(sample, column, Aspect.DIGITS, is_round, habit, plot=plot)
        if column.measure:  # A dose or a score is round by design.
            yield _rounded_throughout(values, is_round, 10.0**-column.decimals / step, habit, plot)


def _rounded_throughout(
    values: Values, is_round: Mask, chance: float, habit: str, plot: Callable[[int], Digits]
) -> Tested:
    """Where most sites round, or there is only one, chance is the standard."""
    sample, whole = values.sample, values.sample.study.site_count
    share, patients = sample.mean(is_round), int(sample.patients.sum())
    shares = sample.means(is_round)[sample.comparable]
    usual = np.median(shares) if len(shares) else 1
    size, signals = (min(share, usual) - chance) / (2 * _LEAST_SHARE), []
    if size >= 1:
        p = float(bdtrc(round(share * patients) - 1, patients, chance))
        clause = f"{habit} {_how_often(share)}; by chance it would {_how_often(chance)}"
        if not (is_coarse := shares - chance > _LEAST_SHARE).all():
            names = [
                label for label, coarse in zip(_labels(sample), is_coarse, strict=True) if coarse
            ]
            clause += f". The sites that round are {abridged(names, 'other')}"
        signals.append(
            sample.signal(whole, values.column, Aspect.DIGITS, p, size, clause, plot(whole))
        )
    return Tested(Aspect.DIGITS, 1, signals)


def _digits(values: Values, place: float, site: int) -> Digits:
    sample, digits = values.sample, (np.rint(np.abs(values.numbers) / place) % 10).astype(np.intp)
    is_own = (sample.site == site) | (site == sample.study.site_count)

    def shares(rows: Mask) -> list[float]:
        counts = np.bincount(digits, sample.weights * rows, 10)
        return list((100 * counts / counts.sum()).round(2).tolist()) if rows.any() else []

    is_last = np.isclose(place, 10.0**-values.column.decimals)
    rounded = "" if is_last else f", to the nearest {messages.amount(place, values.column.unit)}"
    return Digits(f"Last digit of {_noun(values.column)}{rounded}", shares(is_own), shares(~is_own))


def compare_repeats(values: Values) -> Iterator[Tested]:
    """One value that a site writes for many patients, and values copied from the visit before."""
    sample, column, (distinct, codes, _) = values.sample, values.column, values.distinct
    inverse, keys = pd.factorize(sample.site * len(distinct) + codes)
    sites, candidates = np.divmod(keys, len(distinct))
    is_common = np.bincount(inverse, sample.weights) >= np.maximum(
        _LEAST_SHARE * sample.patients[sites], LEAST_PATIENTS
    )
    for code in np.unique(candidates[is_common]).tolist():
        habit = f"{_noun(column)} is exactly {messages.amount(distinct[code], column.unit)}"
        yield compare_shares(
            sample,
            column,
            Aspect.REPEATS,
            codes == code,
            habit,
            ratio=_RARE_RATIO,
            tries=len(distinct),
        )
    if sample.study.has_visits:
        patient = sample.study.patient[sample.rows]
        order = np.argsort(patient, kind="stable")
        follows = np.diff(patient[order]) == 0
        later = Sample(sample.study, sample.rows[order[1:][follows]])
        if len(later.comparable):
            is_copy = (np.diff(codes[order]) == 0)[follows]
            habit = f"{_noun(column)} is the same as in the patient’s previous row"
            yield compare_shares(later, column, Aspect.REPEATS, is_copy, habit, ratio=_RARE_RATIO)


def compare_blanks(sample: Sample, column: Column, is_missing: Mask) -> Tested:
    habit = f"{_noun(column)} is missing"
    if sample.mean(is_missing) > _MOSTLY_BLANK:  # Such as a date of death, which few should have.
        return Tested(Aspect.MISSING, 0, [])
    # A site that opened late lacks what is not yet due, as do the others' latest patients.
    return compare_shares(replace(sample, by_date=True), column, Aspect.MISSING, is_missing, habit)


def compare_findings(sample: Sample, column: Column | None, is_queued: Mask) -> Tested:
    habit = f"{_noun(column)} looks wrong" if column else "there is a finding"
    return compare_shares(
        sample, column, Aspect.FINDINGS, is_queued, habit, least=_LEAST_FINDINGS, ratio=_RARE_RATIO
    )


def compare_shares(
    sample: Sample,
    column: Column | None,
    aspect: Aspect,
    happens: Mask,
    habit: str,
    *,
    least: float = _LEAST_SHARE,
    ratio: float = 1,
    tries: int = 1,
    plot: Callable[[int], Digits] | None = None,
) -> Tested:
    """Only an excess is a signal: by `least`, and by `ratio`. `tries` is what it was chosen from.

    Anscombe's arcsine transform gives a share the same variance at any size.
    """
    sites = sample.comparable
    patients, shares = sample.patients[sites], sample.means(happens)[sites]
    if np.ptp(shares) < least:
        return Tested(aspect, len(sites), [])
    adjusted = (shares - sample.means(sample.explained(happens))[sites]).clip(0, 1)
    y = np.arcsin(np.sqrt((adjusted * patients + 3 / 8) / (patients + 3 / 4)))
    found = compare(y, patients, 1 / 4, _PRIOR_DIGITS if aspect is Aspect.DIGITS else _PRIOR_SHARE)
    others = (shares @ patients - shares * patients) / (patients.sum() - patients)

    def tell(at: int) -> tuple[str, Plot]:
        clause = f"{habit} {_how_often(shares[at])}; elsewhere {_how_often(others[at])}"
        return clause, plot(sites[at]) if plot else _share_funnel(sample, found, at, habit, shares)

    excess = np.minimum(adjusted, shares) - ratio * np.minimum(np.sin(found.centre) ** 2, others)
    sizes = np.where((excess > 0) & (y > found.centre), (shares - others) / least, 0)
    return _tested(sample, column, aspect, found.p * tries, sizes, tell)


def _share_funnel(sample: Sample, found: Comparison, at: int, habit: str, shares: Floats) -> Funnel:
    """The dots are the shares as they are, without the transform's pull toward the middle."""
    quantity, drawn = (
        f"{upper_first(habit)} (%)",
        replace(found, y=np.arcsin(shares.clip(0, 1) ** 0.5)),
    )
    return drawn.funnel(
        at, quantity, _labels(sample), lambda y: 100 * np.sin(y.clip(0, np.pi / 2)) ** 2
    )


def _tested(
    sample: Sample,
    column: Column | None,
    aspect: Aspect,
    p: Floats,
    sizes: Floats,
    tell: Callable[[int], tuple[str, Plot]],
) -> Tested:
    sites, chosen = sample.comparable, np.flatnonzero((p < WORTH_WORDING) & (sizes >= 1))
    signals = [
        sample.signal(sites[at], column, aspect, p[at], sizes[at], *tell(at))
        for at in chosen.tolist()
    ]
    return Tested(aspect, len(sites), signals)


def _labels(sample: Sample) -> list[str]:
    return [sample.study.name(site)[1] for site in sample.comparable]


def _noun(column: Column) -> str:
    return messages.in_sentence(column.label)


def _how_often(share: float) -> str:
    if share > 0.95:
        return "in every row" if share > 1 - 1e-9 else "in nearly every row"
    if share >= 0.095:
        return f"in {counted(min(round(10 * share), 9), 'row')} of 10"
    return f"in 1 row of {float(f'{1 / share:.1g}'):,.0f}" if share > 1e-9 else "in none"
