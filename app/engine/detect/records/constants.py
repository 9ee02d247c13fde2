"""One value, such as the column's mean, written in wherever a measurement was missing."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.detect.findings import Cause
from app.engine.detect.records.flags import Fault, flag_values
from app.engine.detect.records.patients import first_of_patients
from app.engine.detect.records.timeline import has_visits
from app.engine.sampling import RowSample
from app.engine.tables.columns import Column, Mark
from app.engine.tables.table import Table
from app.engine.wording import plain_number

_SAMPLE = 30_000
_LEAST_DISTINCT = 15
_SIDE_SHARE = 0.05  # A spike at either end is a floor, a ceiling or top-coding.
_SPIKE = 3
_ROUND_SPIKE = 8  # People round: half of a clinic's diastolic pressures can be 80.
_FAVOURITES = {"respiratory_rate": (16, 18), "heart_rate": (72,)}
_COARSE_SHARE = 0.06  # Where even the second value is this common, one step holds many patients.
_MOST_SPIKES = 3
_FEW_PATIENTS, _FEW_ROWS = 5, 4


def find_filled_constants(table: Table) -> Iterator[pd.DataFrame]:
    rows = RowSample(table.row_count, _SAMPLE)
    for column in table.measurements:
        positions = table.marked(column.name, Mark.VALUE)
        sample = table.numbers_at(column.name, positions[rows.among(positions)])
        # Zeros are a matter of their own: real, missing, or to be asked about.
        spikes = dict(_spikes(column, sample[sample != 0]))
        if spikes and has_visits(table):
            spikes = _among_patients(table, column, positions, spikes)
        if spikes:
            yield from flag_values(table, column.name, table.numbers(column.name), spikes)


def sampled_columns(table: Table) -> list[Column]:
    """Those of which the search sees only some values."""
    if table.row_count <= _SAMPLE:
        return []
    rows = RowSample(table.row_count, _SAMPLE)
    cells = ((column, table.marked(column.name, Mark.VALUE)) for column in table.measurements)
    return [column for column, positions in cells if len(rows.among(positions)) < len(positions)]


def _among_patients(
    table: Table, column: Column, positions: NDArray[np.intp], spikes: dict[float, Fault]
) -> dict[float, Fault]:
    """Not those that a few long records make, such as the age of a patient with hourly rows."""
    values, patients = table.numbers_at(column.name, positions), first_of_patients(table)[positions]
    kept = {}
    for value, fault in spikes.items():
        rows = np.unique(patients[values == value], return_counts=True)[1]
        if np.sort(rows)[-_FEW_PATIENTS:].sum() <= max(rows.sum() / 2, _FEW_PATIENTS * _FEW_ROWS):
            kept[value] = fault
    return kept


def _spikes(column: Column, sample: NDArray[np.float64]) -> Iterator[tuple[float, Fault]]:
    values, counts = np.unique(sample, return_counts=True)
    if len(values) < _LEAST_DISTINCT:
        return
    order = np.argsort(-counts, kind="stable")
    below = np.cumsum(counts) - counts
    inner = np.minimum(below, len(sample) - below - counts) >= _SIDE_SHARE * (len(sample) - counts)
    # A mean is often the only fraction among whole numbers, and then needs no spike to show.
    too_exact = np.abs(values - values.round(column.decimals + 1)) > 1e-9
    if 0 < too_exact.sum() <= _MOST_SPIKES:
        for index in np.flatnonzero(too_exact & inner & (counts >= 3)):
            if _is_central(values[index], sample):
                yield (
                    values[index],
                    _verdict(values[index], 0.95, "has more decimals than the rest"),
                )
        order = order[~too_exact[order]]

    top, runner_up = order[:2]
    value, count, rival = values[top], counts[top], counts[runner_up]
    if not inner[top] or count - rival < 3.5 * np.sqrt(count + rival):
        return
    if _is_round(column, value) or rival >= _COARSE_SHARE * len(sample):
        # Without knowing the measure, this may be a standard dose or the usual years at school.
        spike = column.measure is not None and count >= _ROUND_SPIKE * rival
    else:
        spike = count >= _SPIKE * rival and (
            column.measure is not None or _is_central(value, sample)
        )
    if spike:
        how = f"is {count / rival:.0f} times as common as any other value"
        yield value, _verdict(value, 0.9 * (1 - rival / count), how)


def _is_round(column: Column, value: float) -> bool:
    favourites = _FAVOURITES.get(column.measure.key, ()) if column.measure else ()
    return value in favourites or round(value * 10**column.decimals, 6) % 5 == 0


def _is_central(value: float, sample: NDArray[np.float64]) -> bool:
    """Whether the value could be a mean or a median of the others."""
    others = sample[sample != value]
    low, high = np.quantile(others, [0.3, 0.7])
    return bool(low <= value <= high or abs(value - others.mean()) <= 0.1 * (high - low))


def _verdict(value: float, score: float, how: str) -> Fault:
    reason = f"Probably filled in rather than measured: {plain_number(value)} {how}."
    return Fault(score, Cause.FILLED_CONSTANT, reason, "filled in rather than measured")
