"""From a table and a target to the rows, predictors and patients that every arm shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from app.engine.arrays import Floats, Indexes
from app.engine.detect.clusters.out_of_fold import patients_of
from app.engine.detect.clusters.outcomes import MOST_CLASSES, outcome_classes
from app.engine.detect.limits import find_far_codes
from app.engine.errors import InputError
from app.engine.measures.measure import Relation
from app.engine.predict.sample import Sample
from app.engine.study.choices import StudyOptions, Task
from app.engine.study.columns import (
    barred_columns,
    choose_predictors,
    choose_target,
    possible_predictors,
)
from app.engine.study.pacing import FIRM_BUDGET
from app.engine.tables.columns import Column, ColumnRole, Kind, Mark
from app.engine.tables.measured import ages
from app.engine.tables.table import Table
from app.engine.wording import counted, listed

FOLDS = 5
FEWEST_PATIENTS = 20
MOST_ROWS = 50_000
_ROWS_A_SECOND = 250  # With more, testing them would leave no time for training.
_RARE = 0.05
_LARGEST_NUMBER = 1e15  # The models work in single precision, and square what they are given.


@dataclass(frozen=True, eq=False)
class Problem:
    table: Table  # Without the target, so that no cleaner can read it.
    predictors: tuple[Column, ...]
    barred: dict[str, str]  # The other columns, each with the reason.
    target: Column
    classes: tuple[str, ...]  # Empty for a number.
    sample: Sample  # The predictors as typed, the target or its class number, and the patients.
    relations: tuple[Relation, ...]  # Among the predictors and a numeric target.
    notes: tuple[str, ...]

    def folds(self, seed: int) -> Iterator[tuple[Indexes, Indexes]]:
        """The training and the test rows. A patient's rows, and copies of a row, stay together."""
        for test in self.sample.folds(FOLDS, seed):
            yield np.flatnonzero(~test), np.flatnonzero(test)


def pose_problem(table: Table, options: StudyOptions) -> Problem:
    table.refuse_imputations()
    target = choose_target(table, options.target)
    predictors = choose_predictors(table, target, options.without)
    barred = barred_columns(table, target, predictors)
    y, classes = _read_target(table, target, options.task)
    notes = []
    if unusable := int(np.isnan(y).sum()):
        notes.append(
            f"Every arm leaves out {counted(unusable, 'row')} whose {target.name} is blank, "
            "estimated, impossible or a code for missing."
        )

    rows = np.flatnonzero(~np.isnan(y))
    patients = _find_patients(table, rows, y)
    seconds = max(options.budget or np.inf, FIRM_BUDGET)
    if len(rows) > (most := int(min(MOST_ROWS, _ROWS_A_SECOND * seconds))):
        chosen = sample_patients(patients, most, options.seed)
        notes.append(f"The study uses a random {len(chosen):,} of the {len(rows):,} rows.")
        rows, patients = rows[chosen], patients[chosen]
    y = y[rows]
    if classes:
        sizes = np.array([len(np.unique(patients[y == code])) for code in range(len(classes))])
        common = sizes >= FOLDS
        if rare := [name for name, kept in zip(classes, common, strict=True) if not kept]:
            notes.append(f"Classes of fewer than {FOLDS} patients are left out: {listed(rare)}.")
        classes = tuple(name for name in classes if name not in rare)
        kept = common[y.astype(int)]
        rows, patients, y = rows[kept], patients[kept], (common.cumsum() - 1.0)[y[kept].astype(int)]
    _require_enough(target, y, patients)
    notes += () if classes else _swamping(target, y)
    relations = _narrow(table, predictors if classes else [*predictors, target]).relations
    table = _narrow(table, predictors).take(rows)
    sample = Sample(read_matrix(table, predictors), y, np.unique(patients, return_inverse=True)[1])
    return Problem(table, predictors, barred, target, classes, sample, relations, tuple(notes))


def read_matrix(table: Table, columns: Sequence[Column]) -> Floats:
    """Numbers as they are, and a label as its place in its column's list. Estimates are blank."""
    matrix = np.full((table.row_count, len(columns)), np.nan)
    for at, column in enumerate(columns):
        if column.kind is Kind.NUMBER:
            values = table.numbers(column.name).clip(-_LARGEST_NUMBER, _LARGEST_NUMBER)
        else:
            codes = pd.Index(column.labels).get_indexer(table.values[column.name].to_pandas())
            values = np.where(codes < 0, np.nan, codes)
        matrix[:, at] = np.where(table.cell_marks(column.name) == Mark.ESTIMATED, np.nan, values)
    return matrix


def sample_patients(patients: Indexes, rows: int, seed: int) -> Indexes:
    """At most this many positions, in order, taken a whole patient at a time."""
    draws = np.random.default_rng(seed).random(patients.max() + 1)[patients]
    return np.sort(np.argsort(draws, kind="stable")[:rows])


def _read_target(table: Table, target: Column, task: Task | None) -> tuple[Floats, tuple[str, ...]]:
    """Only what needs no model is judged here, so that every arm has the same targets."""
    y = read_matrix(table, [target])[:, 0]
    if target.kind is Kind.NUMBER:
        y[target.assess(y, ages(table)).impossible] = np.nan
        y[find_far_codes(table, [target])["row"].to_numpy() - 1] = np.nan
    elif task is Task.NUMBER:
        raise InputError(f"{target.name} holds labels, so it cannot be predicted as a number.")
    distinct = len(np.unique(y[~np.isnan(y)]))
    is_scale = target.measure or target.role is ColumnRole.MEASUREMENT or distinct > MOST_CLASSES
    if task is None:
        is_number = target.kind is Kind.NUMBER and is_scale and distinct > 2
        task = Task.NUMBER if is_number else Task.CLASS
    if task is Task.NUMBER or distinct < 2:
        return y, ()
    known = np.flatnonzero(~np.isnan(y))
    alone = replace(_narrow(table, [target]), columns=(replace(target, role=ColumnRole.OUTCOME),))
    alone = alone.take(known)
    if (classes := outcome_classes(alone)) is None:
        raise InputError(f"{target.name} has more than {MOST_CLASSES} values: too many classes.")
    y[known] = classes.codes(alone)
    return y, classes.names


def _find_patients(table: Table, rows: Indexes, y: Floats) -> Indexes:
    """Rows that are alike count as one patient, unless there are too few values to differ in."""
    if not len(rows):
        return rows
    matrix = np.column_stack([read_matrix(table, possible_predictors(table)), y])[rows]
    shares = (np.unique(line, return_counts=True)[1] / len(rows) for line in matrix.T)
    twins_by_chance = len(rows) * np.prod([np.sum(share**2) for share in shares])
    unlike = rows[:, None].astype(float)
    return patients_of(table, rows, matrix if twins_by_chance < _RARE else unlike)


def _require_enough(target: Column, y: Floats, patients: Indexes) -> None:
    if (count := len(np.unique(patients))) < FEWEST_PATIENTS:
        raise InputError(
            f"A study needs at least {FEWEST_PATIENTS} different patients with a usable "
            f"{target.name}, and this table has {count}."
        )
    if np.ptp(y) == 0:
        raise InputError(f"{target.name} hardly varies, so there is nothing to predict.")


def _swamping(target: Column, y: Floats) -> Iterator[str]:
    """No arm may mend a target, so a few wild ones can decide every figure."""
    squares, few = np.sort((y - y.mean()) ** 2), len(y) // 200 + 1
    if (share := squares[-few:].sum() / squares.sum()) > 0.5:
        yield (
            f"{share:.0%} of the variance of {target.name} comes from {counted(few, 'row')}. No "
            "arm changes the target, so check that its extremes are real."
        )


def _narrow(table: Table, wanted: Sequence[Column]) -> Table:
    """These columns, with the ones that tell patients and visits apart."""
    keys = table.with_role(ColumnRole.IDENTIFIER, ColumnRole.VISIT)
    return table.select({column.name for column in (*wanted, *keys)})
