"""Growing one fold's training rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from app.engine.arrays import Indexes
from app.engine.predict.sample import Sample
from app.engine.study.choices import Arm, StudyOptions
from app.engine.study.models import SYNTHETIC
from app.engine.study.problem import Problem
from app.engine.study.results import Fidelity
from app.engine.study.synthetic.fidelity import measure_fidelity
from app.engine.study.synthetic.synthesiser import Synthesiser
from app.engine.tables.columns import Column, ColumnRole, Kind

_MOST_ROWS = 100_000


def augment(
    arm: Arm,
    problem: Problem,
    rows: tuple[Indexes, Indexes],
    options: StudyOptions,
    *,
    seconds: float,
    on_step: Callable[[], None],
) -> tuple[Sample, Fidelity | None]:
    """The training rows and more like them. The test rows serve only to measure closeness."""
    train, test = (problem.sample.take(part) for part in rows)
    target = replace(problem.target, role=ColumnRole.MEASUREMENT)
    if problem.classes:
        target = Column(name=target.name, kind=Kind.CATEGORY, role=ColumnRole.CATEGORY)
    columns = (*problem.predictors, target)
    synthesiser = Synthesiser(
        arm,
        columns,
        problem.relations,
        np.column_stack([train.X, train.y]),
        seed=options.seed,
        seconds=seconds,
        on_step=on_step,
    )
    made = synthesiser.sample(min(options.growth * len(train.y), _MOST_ROWS))
    made = made[~np.isnan(made[:, -1])]
    if not len(made):
        return train, None
    grown = Sample(
        np.vstack([train.X, made[:, :-1]]),
        np.concatenate([train.y, made[:, -1]]),
        np.concatenate([train.groups, np.full(len(made), SYNTHETIC)]),
    )
    held_out = np.column_stack([test.X, test.y])
    return grown, measure_fidelity(columns, synthesiser.learnt, made, held_out)
