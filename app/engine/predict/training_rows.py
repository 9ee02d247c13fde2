"""From a cohort to training rows, or to the reasons why it must not train a model."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from app.engine.arrays import Floats, Mask
from app.engine.errors import InputError
from app.engine.measures.dictionary import Dictionary
from app.engine.predict.evidence import HeldOut, auc
from app.engine.predict.guards import load_guards
from app.engine.predict.link_descriptions import foreign_codes
from app.engine.predict.linking import Link, linked_columns, read_codes
from app.engine.predict.model import Model
from app.engine.predict.rules import Flag
from app.engine.predict.sample import Sample
from app.engine.predict.specification import Specification
from app.engine.predict.table_values import find_units, read_values, require_links
from app.engine.tables.columns import Mark
from app.engine.tables.table import Table
from app.engine.wording import counted

MOST_ROWS = 20_000
_LEAST_EVENTS = 15  # Enough for every inner fold to hold both outcomes.
# With fewer numbers recorded, two patients can agree by chance.
_NUMBERS_OF_A_COPY = 4


class UnfitCohortError(InputError):
    """Every reason at once, so that mending one does not merely reveal the next."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(" ".join(problems))
        self.problems = problems


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Where a cohort keeps what a model learns from."""

    links: dict[str, Link]
    outcome: str
    positive: tuple[str, ...] = ()  # The outcome's codes that mean the patient has the condition.
    positive_from: float | None = None  # In their place, for an outcome such as HbA1c.


@dataclass(frozen=True, eq=False)
class TrainingRows:
    sample: Sample
    positions: NDArray[np.intp]  # Of the sample's rows in the table.
    notes: tuple[str, ...]


def gather_rows(
    specification: Specification,
    table: Table,
    layout: Layout,
    dictionary: Dictionary,
    *,
    reference: Model | None,
    excluded_rows: Collection[int] = (),
) -> TrainingRows:
    """`reference` is a trusted model, against which an inverted outcome shows."""
    table.refuse_imputations()
    inputs = {k: link for k, link in layout.links.items() if not specification.field(k).is_outcome}
    layout = replace(layout, links=inputs)
    require_links(specification, layout.links)
    if layout.outcome in linked_columns(layout.links):
        raise InputError("The outcome cannot also be one of the model's inputs.")
    foreign = foreign_codes(specification, table, layout.links)
    trusted = {key: link for key, link in layout.links.items() if key not in foreign}
    guards = load_guards(specification.key, dictionary)
    units = find_units(specification, table, trusted, dictionary)
    read = read_values(specification, table, trusted, units)
    values = guards.prepare(read.values)
    X, y = guards.inputs(values), _outcome(table, layout)
    signed_out = np.isin(np.arange(1, len(y) + 1), list(excluded_rows))
    kept, notes = _leave_out(
        [
            Flag(signed_out, "They were excluded in the review."),
            Flag(np.isnan(y), "The outcome is not recorded."),
            Flag((~np.isnan(X)).sum(axis=1) == 0, "No input is recorded."),
            *read.faults,
            *guards.impossible(values),
            *guards.excluded(values),
        ]
    )
    rows = _distinct_rows(specification, table, np.flatnonzero(kept), X, y, notes)
    if problems := [*foreign.values(), *_outcome_problems(rows.sample, layout, reference)]:
        raise UnfitCohortError(problems)
    return rows


def _outcome(table: Table, layout: Layout) -> Floats:
    if layout.positive_from is None:
        codes = read_codes(table, layout.outcome)
        y = np.array([*(label in layout.positive for label in codes.labels), np.nan])[codes.of_row]
    else:
        numbers, column = table.numbers(layout.outcome), table.column(layout.outcome)
        unknown = np.isnan(numbers) | column.assess(numbers).impossible
        y = np.where(unknown, np.nan, numbers >= layout.positive_from)
    return np.where(table.cell_marks(layout.outcome) == Mark.ESTIMATED, np.nan, y)


def _leave_out(flags: list[Flag]) -> tuple[Mask, list[str]]:
    kept, notes = np.ones(len(flags[0].rows), dtype=bool), []
    for flag in flags:
        if count := int((flag.rows & kept).sum()):
            notes.append(f"{counted(count, 'row')} left out. {flag.text}")
        kept &= ~flag.rows
    return kept, notes


def _distinct_rows(
    specification: Specification,
    table: Table,
    positions: NDArray[np.intp],
    X: Floats,
    y: Floats,
    notes: list[str],
) -> TrainingRows:
    X, y = X[positions], y[positions]
    twins = _same_rows(X)
    groups = _join_patients(table, positions, twins)
    first = np.zeros(len(y), dtype=bool)
    first[np.unique(2 * twins + y, return_index=True)[1]] = True
    numbers = X[:, [not field.choices for field in specification.inputs]]
    kept = first | ((~np.isnan(numbers)).sum(axis=1) < _NUMBERS_OF_A_COPY)
    if copies := int((~kept).sum()):
        notes.append(
            f"{counted(copies, 'row')} left out for repeating another, which leaves "
            f"{int(kept.sum()):,} of {len(y):,}."
        )
    if kept.sum() > MOST_ROWS:
        drawn = np.random.default_rng(0).choice(np.flatnonzero(kept), MOST_ROWS, replace=False)
        notes.append(
            f"A random {MOST_ROWS:,} of the {int(kept.sum()):,} rows are used, to save time."
        )
        kept = np.isin(np.arange(len(y)), drawn)
    sample = Sample(X[kept], y[kept], np.unique(groups[kept], return_inverse=True)[1])
    if shared := int((np.bincount(sample.groups)[sample.groups] > 1).sum()):
        notes.append(f"{shared:,} rows share a patient or all inputs, and stay in one fold.")
    return TrainingRows(sample, positions[kept], tuple(notes))


def _same_rows(X: Floats) -> NDArray[np.int64]:
    """A number for each row, shared by identical rows."""
    # Adding 0 turns -0.0 into 0.0, and blanks become one value, so equal rows have equal bytes.
    comparable = np.ascontiguousarray(np.nan_to_num(X, nan=np.inf) + 0.0)
    rows = comparable.view(f"V{comparable.itemsize * X.shape[1]}").ravel()
    return np.unique(rows, return_inverse=True)[1]


def _join_patients(
    table: Table, positions: NDArray[np.intp], twins: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Rows are one group when a chain of identifiers and identical inputs joins them."""
    if table.identifier is None or not len(twins):
        return twins
    codes = read_codes(table, table.identifier.name)
    patients = codes.of_row[positions]
    named = patients < len(codes.labels)
    size = len(twins) + len(codes.labels)
    edges = (twins[named], len(twins) + patients[named])
    graph = coo_array((np.ones(int(named.sum())), edges), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1][twins], dtype=np.int64)


def _outcome_problems(sample: Sample, layout: Layout, reference: Model | None) -> Iterator[str]:
    events, others = sample.outcome_counts()
    if min(events, others) < _LEAST_EVENTS:
        yield (
            f"Training needs at least {_LEAST_EVENTS} patients with the outcome and "
            f"{_LEAST_EVENTS} without; the usable rows have {events:,} and {others:,}."
        )
        return
    if reference is None:
        return
    ranking = auc(HeldOut(sample, reference.log_odds(reference.fill(sample.X))[0]))
    if ranking.high < 0.5 and ranking.value < 0.4:
        yield (
            f"The outcome {layout.outcome!r} looks inverted: the patients marked as positive look "
            f"the healthier (AUC {ranking.value:.2f}). Check which code means disease."
        )
