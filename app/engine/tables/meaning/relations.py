"""The dictionary's cross-field rules, put in terms of a table's columns and tested on its rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from app.engine.arrays import Floats, Mask
from app.engine.measures.measure import Relation, RelationKind
from app.engine.plausibility import messages
from app.engine.plausibility.codes import CODES
from app.engine.plausibility.relations import comparisons, is_broken
from app.engine.plausibility.slips import plain_mechanisms
from app.engine.tables.columns import Column, ColumnRole
from app.engine.tables.layout.arrangement import Field
from app.engine.tables.meaning.profile import row_sample, shared_rows
from app.engine.tables.meaning.styles import Remarks

Occasions = Mapping[str, frozenset[str]]  # For each column, words such as `visit 2` or `standing`.

_LEAST_BROKEN, _ODD_SHARE = 3, 0.2
_TAKEN_ONCE = {"height"}  # One value serves all of a patient's readings.


def resolve_relations(
    columns: Sequence[Column], occasions: Occasions, relations: Iterable[Relation]
) -> tuple[Relation, ...]:
    by_measure: defaultdict[str, dict[str, frozenset[str]]] = defaultdict(dict)
    for column in columns:
        if column.measure and column.role is ColumnRole.MEASUREMENT:
            by_measure[column.measure.key][column.name] = occasions[column.name]
    resolved = []
    for relation in relations:
        subjects = by_measure[relation.subject]
        for subject, occasion in subjects.items():
            alone = len(subjects) == 1
            found = [_partner(occasion, alone, key, by_measure[key]) for key in relation.others]
            others = tuple(name for name in found if name)
            # A formula needs all of its terms; an order holds for each one alone.
            if others and (len(others) == len(found) or not relation.powers):
                resolved.append(replace(relation, subject=subject, others=others))
    return tuple(resolved)


def borne_out_relations(
    relations: Iterable[Relation],
    columns: Sequence[Column],
    fields: Sequence[Field],
    remarks: Remarks,
) -> tuple[Relation, ...]:
    """A rule that most rows break is not about these columns, nor is one that many break oddly."""
    named = {column.name: (field, column) for field, column in zip(fields, columns, strict=True)}
    kept = []
    for comparison in comparisons(relations, named):
        involved = [named[name][1] for name in comparison.names]
        rows = shared_rows([named[name][0] for name in comparison.names])
        values = np.array([row_sample(*named[name], rows) for name in comparison.names])
        for column, line in zip(involved, values, strict=True):
            line[column.assess(line).impossible | np.isin(line, CODES)] = np.nan
        values = values[:, ~np.isnan(values).any(axis=0)]
        broken, total = values[:, _breaks(comparison, involved, values)], values.shape[1]
        odd = int((~_is_mended(comparison, involved, broken)).sum())
        if broken.shape[1] >= _LEAST_BROKEN and (
            broken.shape[1] > total / 2 or odd > _ODD_SHARE * total
        ):
            clause = messages.breach(comparison, [column.label for column in involved])
            share = broken.shape[1] / total
            remarks.tell(
                comparison.subject,
                f"{clause} in {share:.0%} of the rows, so that rule was not applied.",
            )
        else:
            kept.append(comparison)
    return tuple(kept)


def _breaks(comparison: Relation, columns: Sequence[Column], values: Floats) -> Mask:
    return is_broken(comparison, [c.to_base(line) for c, line in zip(columns, values, strict=True)])


def _is_mended(comparison: Relation, columns: Sequence[Column], broken: Floats) -> Mask:
    """The rows that one plain slip explains."""
    mended = np.zeros(broken.shape[1], bool)
    if comparison.kind is not RelationKind.PRODUCT:
        mended |= ~_breaks(comparison, columns, broken[::-1])
    for at, column in enumerate(columns):
        assert column.measure
        assert column.unit
        for mechanism in plain_mechanisms(column.measure, column.unit):
            meant = broken.copy()
            meant[at] = mechanism.undo(meant[at])
            mended |= ~_breaks(comparison, columns, meant) & ~column.assess(meant[at]).impossible
    return mended


def _partner(occasion: frozenset[str], alone: bool, key: str, candidates: Occasions) -> str | None:
    """The candidate that was taken on the same occasion."""
    same = [name for name, other in candidates.items() if other == occasion]
    if not same and len(candidates) == 1:
        [(name, other)] = candidates.items()
        return name if key in _TAKEN_ONCE or (alone and not (occasion and other)) else None
    return same[0] if len(same) == 1 else None
