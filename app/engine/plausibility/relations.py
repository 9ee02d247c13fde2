"""Cross-field rules, such as systolic above diastolic. Every value here is in its base unit."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from app.engine.arrays import Floats, Mask
from app.engine.measures.measure import Relation, RelationKind


def comparisons(relations: Iterable[Relation], names: Collection[str]) -> Iterator[Relation]:
    """The rules that can be tested among `names`, with an order split into its pairs."""
    for relation in relations:
        pairs = (replace(relation, others=(other,)) for other in relation.others)
        for each in [relation] if relation.kind is RelationKind.PRODUCT else pairs:
            if all(name in names for name in each.names):
                yield each


def is_broken(comparison: Relation, values: Sequence[Floats] | Floats) -> Mask:
    """`values` has a line for each of the comparison's names. A blank breaks nothing."""
    subject = values[0]
    if comparison.kind is RelationKind.ABOVE:
        return subject <= values[1]
    if comparison.kind is RelationKind.AT_LEAST:
        return subject < values[1]
    gap = np.abs(product(comparison, values[1:]) - subject)
    return gap > comparison.tolerance * np.abs(subject)


def product(relation: Relation, others: Sequence[Floats] | Floats) -> Floats:
    """The subject as its formula gives it; NaN where a term is blank or not above 0."""
    terms = np.asarray(others)
    powers = np.where(terms > 0, terms, np.nan) ** np.array(relation.powers)[:, None]
    return relation.constant * powers.prod(axis=0)
