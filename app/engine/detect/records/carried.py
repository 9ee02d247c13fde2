"""Measurements copied from the same patient's previous visit."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.arrays import Mask
from app.engine.detect.findings import Cause
from app.engine.detect.records.flags import WORTH_LISTING, Positions, citing_rows, flag
from app.engine.detect.records.keys import cell_keys
from app.engine.detect.records.patients import Patients, repeats
from app.engine.measures.measure import RelationKind
from app.engine.sampling import RowSample
from app.engine.tables.columns import Kind, Mark
from app.engine.tables.table import Table

_LEAST_PAIRS = 10
_SAMPLE = 20_000
_STEADY_MEASURES = ("age", "height", "pregnancies", "diabetes_pedigree", "birth_weight")
_STEADY_SHARE = 0.35  # A column that repeats more often than this is meant to stay the same.
_COPIED_SHARE = 0.9  # Of the measurements of a visit that was copied.
_VISIT_PRIOR = 0.005
_PRIOR_VISITS = 200
_RUN_PRIOR = 0.0005
_TEMPER = 0.75  # Stable patients repeat in several columns at once, so each repeat says less.


class _Comparison(NamedTuple):
    """One column, in the pairs of successive visits that both have a measurement."""

    pairs: NDArray[np.int32]
    same: Mask


def find_carried_values(table: Table, patients: Patients, copies: Mask) -> Iterator[pd.DataFrame]:
    if np.count_nonzero(repeats(patients.first_of_patient)) < _LEAST_PAIRS:
        return
    earlier, later = _successive_visits(table, patients, copies)
    names = _changing_columns(table)
    if len(later) < _LEAST_PAIRS or not names:
        return
    comparisons = list(_compare(table, names, earlier, later))
    rates = _chance_rates(comparisons, len(later))

    evidence, alike = np.zeros(len(later)), np.zeros(len(later), np.int16)
    chances, rows = {}, RowSample(table.row_count, _SAMPLE)
    for index in np.flatnonzero(rates <= _STEADY_SHARE):
        compared, same = comparisons[index]
        evidence[compared[~same]] += np.log((1 - _COPIED_SHARE) / (1 - rates[index]))
        if len(pairs := np.sort(compared[same])):
            # A favourite value, such as a pressure of 120, repeats more easily than the average.
            shares = _value_shares(table, names[index], rows, later[pairs])
            chances[index] = pairs, np.maximum(rates[index], shares) ** _TEMPER
            evidence[pairs] += np.log(_COPIED_SHARE / chances[index][1])
            alike[pairs] += 1
    visit_odds = _fitted_odds(np.exp(np.minimum(evidence, 20)) * (alike >= 3))

    for index, (pairs, chance) in chances.items():
        odds = np.maximum(visit_odds[pairs], _run_odds(earlier[pairs], later[pairs], chance))
        scores = np.minimum(odds / (1 + odds), 0.95)
        if (listed := scores >= WORTH_LISTING).any():
            yield flag(
                table,
                names[index],
                later[pairs[listed]],
                scores[listed],
                cause=Cause.CARRIED_FORWARD,
                reason=citing_rows(
                    table,
                    "This may be copied from the patient's previous visit, in {}: "
                    "more stayed exactly the same than chance explains.",
                    earlier[pairs[listed]],
                ),
                pattern="copied from the previous visit",
            )


def _fitted_odds(ratios: NDArray[np.float64]) -> NDArray[np.float64]:
    """The share of copied visits is fitted, so a few matches among very many visits are chance."""
    share, suspects = _VISIT_PRIOR, ratios[ratios > 0]
    for _ in range(20):
        copied = (share * suspects / (share * suspects + 1 - share)).sum()
        share = (copied + _PRIOR_VISITS * _VISIT_PRIOR) / (len(ratios) + _PRIOR_VISITS)
    return ratios * share / (1 - share)


def _successive_visits(
    table: Table, patients: Patients, copies: Mask
) -> tuple[Positions, Positions]:
    """Each row that follows another of the same patient, with that row."""
    kept = np.flatnonzero(~copies)
    patient = patients.first_of_patient[kept]
    # Named events, such as `baseline`, have no order but the file's.
    ordered = [
        column for column in patients.visit_columns if column.kind in (Kind.NUMBER, Kind.DATE)
    ]
    times = [cell_keys(table, column)[kept] for column in ordered[:1]]
    steps = np.diff(patient)
    if (steps < 0).any() or any(((time[1:] < time[:-1]) & (steps == 0)).any() for time in times):
        kept = kept[np.lexsort([*times, patient])]
    earlier, later = kept[:-1], kept[1:]
    follows = patients.first_of_patient[earlier] == patients.first_of_patient[later]
    if patients.visit_columns:
        follows &= patients.first_of_visit[earlier] != patients.first_of_visit[later]
    return earlier[follows], later[follows]


def _changing_columns(table: Table) -> list[str]:
    # BMI repeats whenever weight does, which is no further evidence.
    derived = {r.subject for r in table.relations if r.kind is RelationKind.PRODUCT}
    return [
        column.name
        for column in table.measurements
        if column.name not in derived
        and not (column.measure and column.measure.key in _STEADY_MEASURES)
    ]


def _compare(
    table: Table, names: list[str], earlier: Positions, later: Positions
) -> Iterator[_Comparison]:
    pair_at = np.full(table.row_count, -1, np.int32)
    pair_at[later] = np.arange(len(later))
    measured = np.zeros(table.row_count)  # 0 is no measurement. Each column leaves it blank again.
    for name in names:
        positions = table.marked(name, Mark.VALUE)
        measured[positions] = numbers = table.numbers_at(name, positions)
        pairs = pair_at[positions]
        before = measured[earlier[pairs]]
        measured[positions] = 0
        compared = (pairs >= 0) & (numbers != 0) & (before != 0)
        yield _Comparison(pairs[compared], (numbers == before)[compared])


def _chance_rates(comparisons: list[_Comparison], count: int) -> NDArray[np.float64]:
    """How often each column repeats between visits that were really measured again."""
    sample = RowSample(count, _SAMPLE)
    sampled, (alike, total) = [], np.zeros((2, count), np.int16)
    for pairs, same in comparisons:
        chosen = sample.among(pairs)
        sampled.append(_Comparison(pairs[chosen], same[chosen]))
        if same[chosen].sum() < 0.7 * len(chosen):
            alike[pairs[same]] += 1
            total[pairs] += 1
    fresh = (alike < 3) | (alike < _COPIED_SHARE * total)
    counts, equal = np.transpose([(fresh[p].sum(), (fresh[p] & same).sum()) for p, same in sampled])
    return np.where(counts >= _LEAST_PAIRS, (equal + 0.5) / (counts + 1), 1)


def _value_shares(
    table: Table, name: str, rows: RowSample, positions: Positions
) -> NDArray[np.float64]:
    filled = table.filled(name)[0]
    sample = table.numbers_at(name, filled[rows.among(filled)])
    shares = pd.Series(sample).value_counts(normalize=True)
    return np.append(shares, 0)[shares.index.get_indexer(table.numbers_at(name, positions))]


def _run_odds(
    earlier: Positions, later: Positions, chance: NDArray[np.float64]
) -> NDArray[np.float64]:
    """For each repeat, the odds that its run of one value over successive visits was copied."""
    starts = np.ones(len(later), dtype=np.bool_)
    starts[1:] = earlier[1:] != later[:-1]
    run = np.cumsum(starts) - 1
    further = np.bincount(run)[run] - 1
    # A steady patient who has repeated once repeats again more easily; the table shows how easily.
    continuing = np.maximum(chance, (np.bincount(run) > 1).sum() / (starts.sum() + 10))
    return _RUN_PRIOR / chance * (0.7 / continuing) ** np.minimum(further, 20)
