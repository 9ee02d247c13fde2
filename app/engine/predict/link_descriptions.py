"""Sentences that say how each linked column is read, and where its codes are not the model's."""

from collections.abc import Iterator

from app.engine.measures.dictionary import Dictionary
from app.engine.measures.words import fold
from app.engine.predict.conditions import DIAGNOSES, Holds
from app.engine.predict.linking import (
    BLANK,
    MOST_CODES,
    Link,
    Links,
    choice_for,
    read_codes,
    unit_of,
)
from app.engine.predict.specification import Field, Specification
from app.engine.tables.table import Table
from app.engine.wording import abridged, listed

_HOW_READ = {
    Holds.ONSET: "yes where it is filled in",
    Holds.LIST: "yes where it names the condition",
}


def describe_links(
    specification: Specification,
    table: Table,
    links: Links,
    dictionary: Dictionary,
    region: str = "",
) -> list[str]:
    """Which column was taken for each field, so that a wrong match does not pass unseen.

    `region` is the clinic's own.
    """
    lines = []
    for target in (each for each in specification.fields if each.key in links):
        link = links[target.key]
        sources = [
            f"column {part.column!r}{_how_read(target, table, part, dictionary)}"
            for part in link.parts
        ]
        if link.answer:
            sources.append(f"{target.choose(link.answer).label.lower()}, as answered for all rows")
        lines.append(f"{target.label}: {listed(sources, 'or')}.")
    wanted = [f for f in specification.fields if f.scored or f.key in DIAGNOSES]
    for target in [each for each in wanted if each.of_clinic and region and each.key not in links]:
        lines.append(f"{target.label}: {target.choose(region).label.lower()}, the clinic's own.")
        wanted.remove(target)
    if absent := [each for each in wanted if each.key not in links]:
        lines.append(f"No column for {listed([f'“{each.label}”' for each in absent])}.")
    return lines


def _how_read(target: Field, table: Table, link: Link, dictionary: Dictionary) -> str:
    if target.measure:
        how = unit_of(
            table, table.column(link.column), dictionary[target.measure], dictionary
        ).symbol
    elif link.holds in _HOW_READ:
        how = _HOW_READ[link.holds]
    else:
        meanings = (
            (code, target.choose(key).label.lower())
            for code in (*read_codes(table, link.column).labels[:MOST_CODES], BLANK)
            if (key := choice_for(code, target, link)) and not target.ordered
        )
        how = ", ".join(
            f"{code or 'blank'} is {label}" for code, label in meanings if fold(code) != fold(label)
        )
    return f" ({how})" if how else ""


def foreign_codes(specification: Specification, table: Table, links: Links) -> dict[str, str]:
    """For each field whose column follows some other coding, a sentence that says so.

    One stray code is that row's fault. Many show that the rest cannot be trusted either: where
    chest pain runs from 0 to 3, its 1, 2 and 3 are not the model's.
    """
    return {
        key: " ".join(sentences)
        for key, link in links.items()
        if (sentences := list(_foreign_parts(specification.field(key), table, link)))
    }


def _foreign_parts(target: Field, table: Table, link: Link) -> Iterator[str]:
    for part in (each for each in link.parts if target.choices and each.holds is not Holds.LIST):
        codes = read_codes(table, part.column)
        meanings = {label: choice_for(label, target, part) for label in codes.labels}
        strays = [label for label, meaning in meanings.items() if meaning is None]
        count = int(codes.counts[[meaning is None for meaning in meanings.values()]].sum())
        if _counts_from_one(target, part, meanings):
            strays = [code for code in ("1", "2") if code in meanings]
        elif count < 3 or count <= 0.05 * codes.counts.sum():
            continue
        held = abridged(strays, "other", 4)
        if part.holds is Holds.ONSET:
            yield f"{part.column!r} holds {held}, which may mean no diagnosis."
            continue
        yield (
            f"The codes of {part.column!r} are not the model's: it holds {held}, "
            f"where the model has {_own_codes(target)}."
        )


def _counts_from_one(target: Field, link: Link, meanings: dict[str, str | None]) -> bool:
    """Beside a 2 and no 0, a 1 may be either sex, or either answer, however few the rows."""
    if len(target.choices) != 2 or link.holds is not Holds.ANSWER or "0" in meanings:
        return False
    if "2" not in meanings or "1" not in meanings or "1" in link.codes:
        return False
    return meanings["2"] in (None, meanings["1"])


def _own_codes(target: Field) -> str:
    return listed([f"{(c.spellings or (c.key,))[0]} ({c.label.lower()})" for c in target.choices])
