"""Run every comparison, correct for their number, and keep one account of each fault."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import msgspec
import numpy as np
import pandas as pd

from app.engine.arrays import Indexes, Mask
from app.engine.codebook.syntax import LogicError
from app.engine.detect.sites import comparisons
from app.engine.detect.sites.periods import Calendar, compare_periods
from app.engine.detect.sites.sample import LEAST_PATIENTS, MOST_OCCASIONS, Sample, Study
from app.engine.detect.sites.signals import WHOLE_COHORT, Aspect, Monitoring, Signal, Tested
from app.engine.detect.sites.values import Values
from app.engine.tables.columns import Column, ColumnRole, Kind, Mark, name_columns
from app.engine.tables.meaning import vocabulary as words
from app.engine.tables.measured import is_doubted, written_cells
from app.engine.tables.table import Table
from app.engine.wording import abridged, counted

ALPHA = 0.1  # The most that the chance of any false signal in a study may be.
# Bonferroni's correction, within families that share that chance. The fifth that is left goes to
# the tests of shares, whose faults stand out most. A step stands for every change in time.
_SHARES = {Aspect.LEVEL: 0.3, Aspect.SPREAD: 0.2, Aspect.STEP: 0.3}
_LEAST_DISTINCT, _RARELY_FILLED, _MANY_FINDINGS = 3, 0.05, 0.05
_NEARLY_CONSTANT = 2.5  # The size of a repeat that takes half of a site's values.
_IN_TIME = (Aspect.STEP, Aspect.DRIFT, Aspect.PERIOD)
# A fault shows in several ways: a step widens the spread, and rounding makes values repeat.
# Each aspect yields to these, in the same column at the same site.
_YIELDS_TO = {
    Aspect.LEVEL: (*_IN_TIME, Aspect.REPEATS, Aspect.FINDINGS),
    Aspect.SPREAD: (*_IN_TIME, Aspect.LEVEL, Aspect.REPEATS, Aspect.FINDINGS),
    Aspect.DIGITS: (Aspect.FINDINGS,),
    Aspect.REPEATS: (Aspect.FINDINGS,),
}


def monitor(table: Table, queue: pd.DataFrame) -> Monitoring:
    """`queue` has the `row` and `column` of each finding. Its cell counts as no value."""
    study = Study(table)
    calendar = Calendar.of(study)
    tests, found = Counter[Aspect | None](), []
    scant: list[Column] = []
    for tested in _compare(study, calendar, queue[queue["row"] > 0], scant):
        family = tested.aspect if tested.aspect in _SHARES else None
        tests[family] += tested.tests
        found += [(family, signal) for signal in tested.signals]
    shares = {family: _SHARES[family] if family else 1 - sum(_SHARES.values()) for family in tests}
    tries = {family: tests[family] * sum(shares.values()) / shares[family] for family in tests}
    adjusted = (msgspec.structs.replace(each, p=each.p * tries[family]) for family, each in found)
    signals = sorted((s for s in adjusted if s.p <= ALPHA), key=lambda s: (-s.size, s.p))
    return Monitoring(
        tuple(_one_account(signals)),
        tuple(_describe(study, calendar)),
        tuple(_describe_bounds(study, calendar, scant, bool(tests))),
    )


def _compare(
    study: Study, calendar: Calendar | None, queue: pd.DataFrame, scant: list[Column]
) -> Iterator[Tested]:
    """`scant` is given the columns that have too few values for any comparison of them."""
    table, queued_rows = study.table, queue["row"].to_numpy() - 1
    by_column = queue.groupby("column").indices
    everyone = study.sample(np.arange(table.row_count))
    has_sites = bool(len(everyone.comparable))

    def mask(rows: Indexes) -> Mask:
        is_among = np.zeros(table.row_count, bool)
        is_among[rows] = True
        return is_among

    for column in table.with_role(
        ColumnRole.MEASUREMENT, ColumnRole.CATEGORY, ColumnRole.OUTCOME, ColumnRole.DATE
    ):
        is_queued = mask(queued_rows[by_column.get(column.name, [])])
        if has_sites:
            yield from _compare_entries(everyone, column, is_queued)
        if column.role is ColumnRole.MEASUREMENT and (has_sites or calendar or column.measure):
            values = _values(study, column, is_queued)
            if _are_enough(values):
                yield from _compare_values(values, calendar)
            elif has_sites or calendar:
                scant.append(column)
    if has_sites:
        yield comparisons.compare_findings(everyone, None, mask(queued_rows)[everyone.rows])


def _values(study: Study, column: Column, is_queued: Mask) -> Values:
    positions, numbers = written_cells(study.table, column)
    is_kept = ~is_doubted(column, numbers)
    # Many findings are a fault of their own, such as a change of unit.
    if np.count_nonzero(is_queued) < _MANY_FINDINGS * np.count_nonzero(is_kept):
        is_kept &= ~is_queued[positions]
    sample = study.sample(positions[is_kept])
    if len(sample.rows) < np.count_nonzero(is_kept):
        spread = np.empty(study.table.row_count)
        spread[positions] = numbers
        return Values(column, sample, spread[sample.rows])
    return Values(column, sample, numbers[is_kept])


def _are_enough(values: Values) -> bool:
    has_patients = values.sample.patients.sum() >= 2 * LEAST_PATIENTS
    return bool(has_patients and len(values.distinct[0]) >= _LEAST_DISTINCT)


def _compare_values(values: Values, calendar: Calendar | None) -> Iterator[Tested]:
    column, sample = values.column, values.sample
    yield from comparisons.compare_digits(values)
    # Sites enrol whom they have, and those who enrol late are followed for less long.
    if column.is_age or (not column.measure and words.says(words.DURATION, column.name)):
        return
    if not (calendar or len(sample.comparable)) or values.deviation < 1e-6:
        return
    if len(sample.comparable):
        yield comparisons.compare_levels(values)
        yield comparisons.compare_spreads(values)
        yield from comparisons.compare_repeats(values)
    if calendar:
        yield compare_periods(values, calendar)


def _compare_entries(everyone: Sample, column: Column, is_queued: Mask) -> Iterator[Tested]:
    """Whether values are there at all, where they are asked for; and whether they look wrong."""
    study, table = everyone.study, everyone.study.table
    given, marks = table.filled(column.name)
    is_given = marks != Mark.MISSING_CODE.value
    if column.kind is Kind.NUMBER and column.codes:
        is_given &= ~np.isin(table.numbers_at(column.name, given), column.codes)
    given = given if is_given.all() else given[is_given]
    if has_gaps := len(given) < table.row_count:
        is_missing = np.ones(table.row_count, bool)
        is_missing[given] = False
        with suppress(LogicError):  # The check lists such logic as not checked.
            if (sample := _where_asked(everyone, column, given)) and len(sample.comparable):
                yield comparisons.compare_blanks(sample, column, is_missing[sample.rows])
    if np.count_nonzero(is_queued) >= LEAST_PATIENTS:
        sample = study.sample(np.flatnonzero(~is_missing | is_queued)) if has_gaps else everyone
        if len(sample.comparable):
            yield comparisons.compare_findings(sample, column, is_queued[sample.rows])


def _where_asked(everyone: Sample, column: Column, given: Indexes) -> Sample | None:
    display = everyone.study.display
    counts = np.bincount(display.occasions[given], minlength=len(display.sizes))
    if not (is_used := counts >= _RARELY_FILLED * display.sizes).any():
        return None
    asked = display.shown(column) & display.collected(column)
    if not is_used.all():
        asked = asked & is_used[display.occasions]
    return everyone if asked.all() else everyone.study.sample(np.flatnonzero(asked))


def _one_account(signals: list[Signal]) -> Iterator[Signal]:
    """`signals` has the largest first."""
    first: dict[tuple[str, str, Aspect], Signal] = {}
    for signal in signals:
        first.setdefault((signal.site, signal.column, signal.aspect), signal)
    # One round value for most patients is a repeat. Many round values are rounding.
    for site, column, aspect in list(first):
        digits, repeats = (first.get((site, column, a)) for a in (Aspect.DIGITS, Aspect.REPEATS))
        if aspect is Aspect.DIGITS and digits and repeats:
            del first[site, column, aspect if repeats.size > 0.7 * digits.size else Aspect.REPEATS]
    # A shifted column has its commonest value elsewhere too.
    for (site, column, aspect), signal in list(first.items()):
        is_slight = aspect is Aspect.REPEATS and signal.size < _NEARLY_CONSTANT
        if is_slight and (site, column, Aspect.LEVEL) in first:
            del first[site, column, aspect]
    for site, column, aspect in list(first):  # A site that is named accounts for any disagreement.
        if site and aspect in (Aspect.LEVEL, Aspect.FINDINGS, *_IN_TIME):
            first.pop((WHOLE_COHORT, column, Aspect.LEVEL), None)
        if site and aspect is Aspect.DIGITS:
            first.pop((WHOLE_COHORT, column, aspect), None)
    explained = {site for site, column, aspect in first if column and aspect is Aspect.FINDINGS}
    for (site, column, aspect), signal in first.items():
        yields = any((site, column, other) in first for other in _YIELDS_TO.get(aspect, ()))
        if not yields and (column or site not in explained):
            yield signal


def _describe_bounds(
    study: Study, calendar: Calendar | None, scant: list[Column], has_tested: bool
) -> Iterator[str]:
    if scant:
        yield (
            f"The values of {name_columns(scant)} were not compared between sites or periods: "
            f"that needs {2 * LEAST_PATIENTS} patients and {_LEAST_DISTINCT} different values."
        )
    if not has_tested:
        return
    if np.bincount(study.site).max(initial=0) > study.most_rows:
        whose = "each large site" if study.site_count > 1 else "the cohort"
        yield (
            f"Signals were sought in a sample of about {study.most_rows:,} rows of {whose}, "
            "drawn by patient."
        )
    if (study.site_count > 1 or calendar) and len(study.display.sizes) > MOST_OCCASIONS:
        yield (
            f"The table has over {MOST_OCCASIONS} different visits. Signals compare the rarer ones "
            "as if they were one."
        )
    if calendar and (undated := np.count_nonzero(calendar.period < 0)):
        yield (
            f"Steps and drifts were sought without {counted(int(undated), 'row')} whose date is "
            "missing or far from the rest."
        )


def _describe(study: Study, calendar: Calendar | None) -> Iterator[str]:
    everyone, site = Sample(study, np.arange(study.table.row_count)), study.table.site
    sites = everyone.comparable
    if not site:
        yield "No sites were compared: no column has the role of the site."
    elif not len(sites):
        yield f"No sites were compared: that needs two with {LEAST_PATIENTS} patients each."
    else:
        yield f"{counted(len(sites), 'site')} were compared, by {site.title}."
        if small := np.setdiff1d(np.arange(study.site_count), sites).tolist():
            names = abridged([study.name(each)[1] for each in small], "other")
            yield f"Not compared, with fewer than {LEAST_PATIENTS} patients: {names}."
        if apart := [study.name(each)[1] for each in sites if study.of_other_ages[each]]:
            names = abridged(apart, "other")
            yield f"Not compared in level or spread, for want of others of their ages: {names}."
        if unnamed := int((study.site == study.site_count).sum()):
            yield f"Not compared, for want of a site: {counted(unnamed, 'row')}."
    if calendar and study.clock:
        span = f"from {calendar.words(0)} to {calendar.words(-1)}"
        yield f"Steps and drifts were sought {span}, by {study.clock.title}."
    elif study.clock:
        yield f"No step or drift was sought: {study.clock.title} spans too few days or too many."
    else:
        yield "No step or drift was sought: no column dates the rows."
