"""Measurements copied from the same patient's previous visit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.arrays import Mask
from app.engine.detect.findings import Cause
from app.engine.detect.records.flags import WORTH_LISTING, Positions, citing_rows, flag
from app.engine.detect.records.keys import cell_keys
from app.engine.detect.records.patients import Patients, repeats
from app.engine.measures.measure import RelationKind
from app.engine.sampling import sample_positions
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


def find_carried_values(table: Table, patients: Patients, copies: Mask) -> Iterator[pd.DataFrame]:
    if np.count_nonzero(repeats(patients.first_of_patient)) < _LEAST_PAIRS:
        return
    earlier, later = _successive_visits(table, patients, copies)
    names = _changing_columns(table)
    if len(later) < _LEAST_PAIRS or not names:
        return
    compared, same = np.stack([_compare(table, name, earlier, later) for name in names], axis=1)
    rates = _chance_rates(compared, same)
    changing = np.flatnonzero(rates <= _STEADY_SHARE)

    evidence = np.zeros(len(later))
    chances = {}
    for index in changing:
        pairs = np.flatnonzero(same[index])
        # A favourite value, such as a pressure of 120, repeats more easily than the average one.
        shares = _value_shares(table.numbers(names[index]), later[pairs])
        chances[index] = pairs, np.maximum(rates[index], shares) ** _TEMPER
        evidence[pairs] += np.log(_COPIED_SHARE / chances[index][1])
        evidence += (compared[index] & ~same[index]) * np.log(
            (1 - _COPIED_SHARE) / (1 - rates[index])
        )
    several = same[changing].sum(axis=0) >= 3
    visit_odds = _fitted_odds(np.exp(np.minimum(evidence, 20)) * several)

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


def _compare(table: Table, name: str, earlier: Positions, later: Positions) -> tuple[Mask, Mask]:
    """Whether both visits have a measurement, and whether it is the same."""
    numbers = table.numbers(name)
    measured = (table.cell_marks(name) == Mark.VALUE) & (numbers != 0)
    compared = measured[earlier] & measured[later]
    return compared, compared & (numbers[earlier] == numbers[later])


def _chance_rates(compared: Mask, same: Mask) -> NDArray[np.float64]:
    """How often each column repeats between visits that were really measured again."""
    chosen = sample_positions(same.shape[1], _SAMPLE)
    compared, same = compared[:, chosen], same[:, chosen]
    varies = same.sum(axis=1) < 0.7 * compared.sum(axis=1)
    alike, total = same[varies].sum(axis=0), compared[varies].sum(axis=0)
    fresh = (alike < 3) | (alike < _COPIED_SHARE * total)
    counts = compared[:, fresh].sum(axis=1)
    return np.where(counts >= _LEAST_PAIRS, (same[:, fresh].sum(axis=1) + 0.5) / (counts + 1), 1)


def _value_shares(numbers: NDArray[np.float64], positions: Positions) -> NDArray[np.float64]:
    shares = pd.Series(numbers[sample_positions(len(numbers), _SAMPLE)]).value_counts(
        normalize=True
    )
    return np.append(shares, 0)[shares.index.get_indexer(numbers[positions])]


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
