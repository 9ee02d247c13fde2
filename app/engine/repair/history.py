"""What a patient's other visits say about a cell, as further columns for an imputer."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.arrays import Floats, Indexes
from app.engine.detect.records.timeline import Timeline, previous_known
from app.engine.repair.positions import Positions, Rows
from app.engine.repair.trusted import trusted_values
from app.engine.tables.table import Table

_SEPARATOR = "\x1f"  # Between a column's name and that of a feature. No header holds it.
_TAIL = 0.01
_SIDES = ("previous", "next")
_ALL_COLUMNS = 30  # In a wider table, only what is estimated or mostly blank has a history.


@dataclass(frozen=True)
class History:
    """The features that an imputer was fitted with. A table without visits has none."""

    features: dict[str, list[str]] = field(default_factory=dict)  # For each column.
    # For each of them that holds amounts. One wild visit would otherwise set the patient's level.
    bounds: dict[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def learn(
        cls,
        table: Table,
        own: pd.DataFrame,
        targets: Collection[str],
        labelled: Collection[str],
        rows: Rows,
        unknown: Positions,
    ) -> tuple["History", pd.DataFrame]:
        """With its features in these rows, whose own values are in `own`."""
        is_narrow = own.shape[1] <= _ALL_COLUMNS
        # What only the baseline records, such as sex, is mostly blank.
        chosen = [
            name
            for name in own
            if name in targets
            or own[name].isna().mean() > 0.4
            or (is_narrow and name not in labelled)
        ]
        amounts = (name for name in chosen if name not in labelled)
        bounds = {name: tuple(own[name].quantile([_TAIL, 1 - _TAIL])) for name in amounts}
        every = cls({name: [] for name in chosen}, bounds)
        found = every.read(table, Timeline.of(table), rows, unknown)
        kept: dict[str, list[str]] = {}
        seen = {_fingerprint(own[name]) for name in own}
        for key, series in found.items():
            name, feature = str(key).split(_SEPARATOR)
            if (mark := _fingerprint(series)) not in seen and series.nunique() > 1:
                kept.setdefault(name, []).append(feature)
            seen.add(mark)
        history = replace(every, features=kept)
        return history, found[history.names]

    @property
    def names(self) -> list[str]:
        return [name + _SEPARATOR + each for name, own in self.features.items() for each in own]

    @property
    def coded(self) -> list[str]:
        return [key for key in self.names if key.partition(_SEPARATOR)[0] not in self.bounds]

    def only(self, names: Collection[str]) -> "History":
        """With no features but these."""
        features = {
            name: kept
            for name, own in self.features.items()
            if (kept := [each for each in own if name + _SEPARATOR + each in names])
        }
        return replace(self, features=features)

    def timeline_of(self, table: Table) -> Timeline:
        return Timeline.of(table) if self.features else Timeline.without_visits(table.row_count)

    def read(
        self, table: Table, timeline: Timeline, rows: Rows, unknown: Positions
    ) -> pd.DataFrame:
        """A line for each of the sorted `rows`. A column with no features listed gives all."""
        found: dict[str, pd.Series] = {}
        if self.features:
            line = timeline.around(rows)
            ascending = np.argsort(line.order)
            context, back = line.order[ascending], np.argsort(ascending)
            places = ascending[np.searchsorted(context, rows)]
            for name, wanted in self.features.items():
                values = trusted_values(table, table.column(name), context, unknown)[back]
                # A patient who has no value of the column has none of its features.
                own = np.flatnonzero(np.isin(line.patients, line.patients[pd.notna(values)]))
                theirs = Timeline(line.order[own], line.patients[own], line.times[own])
                if name in self.bounds:
                    features = number_history(values[own].clip(*self.bounds[name]), theirs)
                else:
                    features = label_history(values[own], theirs)
                among_own = np.full(len(values), -1)
                among_own[own] = np.arange(len(own))
                at = among_own[places]
                found |= {
                    name + _SEPARATOR + feature: pd.Series(
                        np.append(each, np.nan)[at], dtype=each.dtype, copy=False
                    )
                    for feature, each in features
                    if feature in wanted or not wanted
                }
        return pd.DataFrame(found, index=range(len(rows)), copy=False)


def _fingerprint(series: pd.Series) -> int:
    """Two features are often the same, as the previous value and the mean of one earlier visit."""
    return hash(
        pd.util.hash_array(
            series.round(9).to_numpy() if series.dtype == float else series.to_numpy()
        ).tobytes()
    )


def neighbours(known: NDArray[np.bool_], patients: Indexes) -> tuple[Indexes, Indexes]:
    """The places of the same patient's previous and next known entries; or -1."""
    after = previous_known(known[::-1], patients[::-1])[::-1]
    return previous_known(known, patients), np.where(after < 0, -1, len(known) - 1 - after)


def label_history(labels: NDArray[Any], timeline: Timeline) -> Iterator[tuple[str, NDArray[Any]]]:
    """`labels` follow the timeline's order, as does each feature."""
    places = neighbours(pd.notna(labels), timeline.patients)
    for side, at in zip(_SIDES, places, strict=True):
        yield side, np.append(labels, np.nan)[at]


def number_history(values: Floats, timeline: Timeline) -> Iterator[tuple[str, Floats]]:
    """The nearest values and the line between them, their gaps in time, and the patient's level.

    Earlier and later visits are kept apart, so that a trial can hide the later, as drop-out does.
    """
    known, patients, times = ~np.isnan(values), timeline.patients, timeline.times
    places = neighbours(known, patients)
    before, after = (np.append(values, np.nan)[at] for at in places)
    since, until = (np.abs(np.append(times, np.nan)[at] - times) for at in places)
    yield from zip(_SIDES, (before, after), strict=True)
    yield from zip(("since", "until"), np.log1p([since, until]), strict=True)
    share = np.divide(since, since + until, np.full(len(values), 0.5), where=since + until > 0)
    yield "between", before + share * (after - before)
    sums = pd.DataFrame({"total": np.where(known, values, 0), "count": known * 1.0})
    by_patient = sums.groupby(patients, sort=False)
    running = by_patient.cumsum()
    for name, part in (
        ("earlier", running - sums),
        ("later", by_patient.transform("sum") - running),
    ):
        yield name, (part["total"] / part["count"].where(part["count"] > 0)).to_numpy()
