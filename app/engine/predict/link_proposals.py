"""Which columns of a table hold each field.

Nothing is guessed: a column that only may be an input is a `Doubt`, for a person to settle.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from app.engine.measures.dictionary import Dictionary
from app.engine.predict import conditions
from app.engine.predict.condition_columns import (
    Evidence,
    Relevance,
    find_evidence,
)
from app.engine.predict.conditions import DIABETES, DIAGNOSES, Holds
from app.engine.predict.input_columns import Candidate, find_candidates, is_among
from app.engine.predict.linking import (
    MOST_CODES,
    Link,
    joined,
    link_column,
    read_choices,
    read_codes,
)
from app.engine.predict.specification import STAND_INS, Field, Specification
from app.engine.tables.columns import Column, ColumnRole, Source
from app.engine.tables.table import Table
from app.engine.wording import listed

_NEVER_INPUTS = (ColumnRole.IDENTIFIER, ColumnRole.IGNORED)
_ROUNDING = 0.02  # The share by which one value, written in two units, may differ.


@dataclass(frozen=True)
class Doubt:
    """Columns that may hold an input. Of a diagnosis, each column has a doubt of its own."""

    key: str
    columns: tuple[str, ...]
    text: str


@dataclass(frozen=True)
class Proposal:
    links: dict[str, Link] = field(default_factory=dict)
    doubts: list[Doubt] = field(default_factory=list)  # A person must settle these.
    notes: list[Doubt] = field(default_factory=list)  # On columns that were passed over.


def propose_links(
    specification: Specification, table: Table, dictionary: Dictionary
) -> dict[str, Link]:
    """Only the links that are plain. Whoever can ask a person uses `match_columns`."""
    return match_columns(specification, table, dictionary).links


def match_columns(
    specification: Specification, table: Table, dictionary: Dictionary, aside: Collection[str] = ()
) -> Proposal:
    """Match by measure and by name, never by position. The columns `aside` have another use."""
    columns = [
        column
        for column in table.columns
        if column.role not in _NEVER_INPUTS
        and not (column.role is ColumnRole.OUTCOME and column.sources.role is Source.CONFIRMED)
    ]
    candidates = {
        target.key: [
            each
            for each in find_candidates(target, table, columns, dictionary)
            if _has_its_codes(table, target, each.column)
        ]
        for target in specification.fields
        if target.key not in DIAGNOSES
    }
    follows_source = _follows_source(specification, columns, candidates)
    proposal = Proposal()
    for key, found in candidates.items():
        offered = [each for each in found if each.column.name not in aside]
        _propose_input(specification.field(key), table, offered, follows_source, proposal)
    measured = {link.column for key, link in proposal.links.items() if key != "age_at_diabetes"}
    free = [
        c
        for c in columns
        if c.name not in {*measured, *aside} and c.role is not ColumnRole.PERSONAL
    ]
    for target in (each for each in specification.fields if each.key in DIAGNOSES):
        evidence = find_evidence(target, table, free, follows_source=follows_source)
        _propose_diagnosis(target, table, list(evidence), proposal)
    if DIABETES in specification.positions:
        _propose_onsets(specification, table, free, proposal)
    # Nobody need be asked about a weight where the BMI is there, unless the model scores it too.
    idle = {key for given, keys in STAND_INS.items() if given in proposal.links for key in keys}
    idle -= {each.key for each in specification.inputs}
    return replace(proposal, doubts=[each for each in proposal.doubts if each.key not in idle])


def _follows_source(
    specification: Specification, columns: list[Column], candidates: dict[str, list[Candidate]]
) -> bool:
    """Whether the table has a header that only the model's source has, and half of its inputs."""
    inputs = specification.inputs
    count = sum(bool(candidates.get(each.key)) for each in inputs)
    is_marked = any(is_among(column, specification.source_headers) for column in columns)
    return is_marked and count > len(inputs) / 2


def _has_its_codes(table: Table, target: Field, column: Column) -> bool:
    if not target.choices:
        return True
    labels = read_codes(table, column.name).labels
    # A `region` of counties is not the risk region in another coding.
    is_other = target.of_clinic and not any(map(target.find_choice, labels))
    return len(labels) <= MOST_CODES and not is_other


def _propose_input(
    target: Field, table: Table, found: list[Candidate], follows_source: bool, proposal: Proposal
) -> None:
    plain = [each for each in found if not each.doubt]
    plain = plain or [each for each in found if each.fits_source and follows_source]
    names = tuple(each.column.name for each in plain or found)
    if plain and all(_agree(table, target, plain[0].column, each.column) for each in plain[1:]):
        proposal.links[target.key] = link_column(target, table, names[0])
    elif plain:
        text = f"{target.label}: it may be {listed([repr(name) for name in names], 'or')}."
        proposal.doubts.append(Doubt(target.key, names, text))
    elif found:
        clauses = "; ".join(f"{each.column.name!r} {each.doubt}" for each in found)
        proposal.doubts.append(Doubt(target.key, names, f"{target.label}: {clauses}."))


def _agree(table: Table, target: Field, one: Column, other: Column) -> bool:
    """Whether two columns say the same, as an HbA1c in two units does."""
    if target.choices:
        links = (link_column(target, table, each.name) for each in (one, other))
        first, second = (read_choices(table, target, link) for link in links)
        return np.array_equal(first, second, equal_nan=True)
    if not (one.measure and other.measure):
        return False
    first, second = (c.to_base(table.numbers(c.name)) for c in (one, other))
    return np.allclose(first, second, _ROUNDING * (one.unit != other.unit), equal_nan=True)


def _propose_diagnosis(
    target: Field, table: Table, evidence: list[Evidence], proposal: Proposal
) -> None:
    counted = []
    for each in evidence:
        doubt = Doubt(target.key, (each.column,), f"{target.label}: {each.column!r} {each.why}.")
        if each.verdict is Relevance.COUNTS:
            counted.append(link_column(target, table, each.column))
        else:
            (proposal.doubts if each.verdict is Relevance.ASK else proposal.notes).append(doubt)
    if counted:
        proposal.links[target.key] = joined(counted)


def _propose_onsets(
    specification: Specification, table: Table, columns: list[Column], proposal: Proposal
) -> None:
    """A `date of diagnosis` is that of diabetes if it is filled in for diabetics alone."""
    target, link = specification.field(DIABETES), proposal.links.get(DIABETES)
    for column in (each for each in columns if conditions.names_onset(each.name)):
        onset = read_choices(table, target, link_column(target, table, column.name))
        known = read_choices(table, target, link) if link else np.zeros(table.row_count)
        if not ((onset == 1) & (known != 1)).any():
            for doubt in [each for each in proposal.doubts if each.columns == (column.name,)]:
                proposal.doubts.remove(doubt)
                proposal.links[doubt.key] = Link(column.name)
        elif not (link and any(part.holds is Holds.LIST for part in link.parts)):
            text = f"{target.label}: {column.name!r} does not say which diagnosis it dates."
            proposal.doubts.append(Doubt(DIABETES, (column.name,), text))
