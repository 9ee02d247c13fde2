"""What a declaration settles about a column: its kind, its role and its unit."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from app.engine.measures.dictionary import Dictionary
from app.engine.measures.words import fold
from app.engine.plausibility.codes import ONLY_REDCAP_CODES, redcap_code
from app.engine.tables.columns import ONE_COLUMN_ONLY, Column, ColumnRole, Kind
from app.engine.tables.dates import count_serials
from app.engine.tables.declarations import (
    DATES,
    EVENT,
    INSTANCE,
    INSTRUMENT,
    SITE,
    SURVEY_IDENTIFIER,
    Datatype,
    Declaration,
)
from app.engine.tables.grid import text_array
from app.engine.tables.layout.arrangement import Field
from app.engine.tables.meaning.kinds import find_kind
from app.engine.tables.meaning.profile import Profile
from app.engine.tables.meaning.styles import Remarks
from app.engine.tables.meaning.vocabulary import is_unit, names_identifier
from app.engine.tables.plain import plain_numbers
from app.engine.tables.texts import clean
from app.engine.wording import plain_number

_UNIT_IN_LABEL = re.compile(r"(?: [(\[] ?([^()\[\]]+?) ?[)\]]|(?: in|,) (\S+?))[?:.]?$")
_UNIT_IN_NOTE = re.compile(r"(?:(?:\w+ )?in |units? ?[:=] ?)?[(\[]?([^()\[\],;]+)", re.IGNORECASE)
_ROLES_OF_DATATYPES = {
    Datatype.TEXT: ColumnRole.NOTE,
    Datatype.INTEGER: ColumnRole.MEASUREMENT,
    Datatype.NUMBER: ColumnRole.MEASUREMENT,
    Datatype.DATE: ColumnRole.DATE,
    Datatype.PARTIAL_DATE: ColumnRole.DATE,
    Datatype.CHOICE: ColumnRole.CATEGORY,
}


def with_declared_words(field: Field, dictionary: Dictionary) -> Field:
    """The label as a further header, and the declared unit as the field's."""
    label = field.declared.label
    if field.declared.is_record_id and _names_measure(field.declared, dictionary):
        field = replace(field, declared=replace(field.declared, is_record_id=False))
    field = replace(field, headers=(*field.headers, label)) if label else field
    return replace(field, unit=_declared_unit(field, dictionary) or field.unit)


def _names_measure(declared: Declaration, dictionary: Dictionary) -> bool:
    """A part of a dictionary may start with `age`, where the whole starts with the record."""
    words = declared.name, declared.label
    return any(map(dictionary.named_by, words)) and not any(map(names_identifier, words))


def _declared_unit(field: Field, dictionary: Dictionary) -> str:
    declared = field.declared
    if declared.unit or declared.datatype in (Datatype.CHOICE, Datatype.TEXT, *DATES):
        return declared.unit
    if not (declared.label or declared.note):
        return ""
    if unit := next((c.unit for c in dictionary.candidates(declared.label) if c.unit), None):
        return unit.symbol
    measures = [each.measure for header in field.headers for each in dictionary.candidates(header)]
    for found in (_UNIT_IN_LABEL.search(declared.label), _UNIT_IN_NOTE.match(declared.note)):
        text = "".join(found.groups("")).strip(" .") if found else ""
        if is_unit(text) or (fold(text) and any(each.find_unit(text) for each in measures)):
            return text
    return ""


def declared_kind(profile: Profile, remarks: Remarks) -> Kind | None:
    """None where no type is declared, or where most of the cells contradict it."""
    declared = profile.field.declared
    if declared.datatype is None:
        return None
    if declared.datatype is Datatype.CHOICE:
        return _kind_of_choices(profile)
    if declared.datatype is Datatype.TEXT:
        # A statistics package's strings are often categories. A codebook would list those.
        is_category = not declared.name and find_kind(profile) is Kind.CATEGORY
        return Kind.CATEGORY if is_category else Kind.TEXT
    kind = Kind.DATE if declared.datatype in DATES else Kind.NUMBER
    fitting = _date_count(profile) if kind is Kind.DATE else profile.number_count
    if 2 * fitting >= profile.count:
        return kind
    text = f"It is declared to hold {kind}s, but most of its values are not {kind}s."
    remarks.tell(profile.name, f"{text} That declaration was set aside.")
    return None


def _date_count(profile: Profile) -> int:
    serials = count_serials(profile.numbers())
    return sum(profile.words[text] for text in profile.dates) + profile.partial_date_count + serials


def _kind_of_choices(profile: Profile) -> Kind:
    """Numbers, unless that would lose something: a code such as `NA` or `01`, or the labels."""
    declared = profile.field.declared
    codes = [code for code, _ in declared.choices if code not in declared.missing_texts]
    if not codes:
        return Kind.NUMBER if find_kind(profile) is Kind.NUMBER else Kind.CATEGORY
    numbers = plain_numbers(text_array(codes), ".")
    if np.isnan(numbers).any() or len(set(numbers)) < len(numbers) or holds_labels(profile):
        return Kind.CATEGORY
    if 2 * profile.number_count < profile.count:
        return Kind.CATEGORY
    is_plain = codes == [plain_number(number) for number in numbers]
    lost_padding = np.isin(profile.numbers(), numbers).sum() > _count(profile, codes)
    return Kind.NUMBER if is_plain or lost_padding else Kind.CATEGORY


def holds_labels(profile: Profile) -> bool:
    """Whether the cells are the choices' labels, and not their codes."""
    if not (choices := profile.field.declared.choices):
        return False
    codes, labels = zip(*choices, strict=True)
    as_labels, as_codes = _count(profile, labels), _count(profile, codes)
    if as_labels != as_codes:
        return as_labels > as_codes
    texts = set(profile.texts.to_pylist())  # The site `leeds` is labelled `Leeds`.
    return len(texts.intersection(labels)) > len(texts.intersection(codes))


def _count(profile: Profile, texts: Iterable[str]) -> int:
    counts: Counter[str] = Counter()
    for text, count in zip(profile.texts.to_pylist(), profile.counts.tolist(), strict=True):
        counts[clean(text).casefold()] += count
    return sum(counts[text] for text in {text.casefold() for text in texts})


def declared_roles(
    profiles: Sequence[Profile], kinds: Mapping[str, Kind], given: Mapping[str, ColumnRole]
) -> dict[str, ColumnRole]:
    """The roles that declarations fix, for the columns that a person gave none."""
    roles = dict(given)
    by_precedence = sorted(profiles, key=lambda profile: profile.field.declared.name != EVENT)
    for profile in (profile for profile in by_precedence if profile.name not in given):
        for role in _possible_roles(profile, kinds[profile.name]):
            if role not in ONE_COLUMN_ONLY or role not in roles.values():
                roles.setdefault(profile.name, role)
    return {name: role for name, role in roles.items() if name not in given}


def _possible_roles(profile: Profile, kind: Kind) -> tuple[ColumnRole, ...]:
    """The first that no other column has is its role."""
    declared = profile.field.declared
    if declared.is_record_id:
        return (
            ColumnRole.IDENTIFIER,
            ColumnRole.PERSONAL if declared.identifies else ColumnRole.IGNORED,
        )
    if declared.name in (EVENT, INSTANCE) and profile.count:
        return ColumnRole.VISIT, ColumnRole.CATEGORY
    if declared.name == INSTRUMENT and profile.count:
        return (ColumnRole.CATEGORY,)
    if (declared.name == SITE or declared.role == ColumnRole.SITE) and profile.count:
        return ColumnRole.SITE, ColumnRole.CATEGORY
    # A visit's number is the visit only where it tells a patient's rows apart, which is tested.
    if declared.role and declared.role != ColumnRole.VISIT and profile.count:
        return ColumnRole(declared.role), ColumnRole.IGNORED
    # Dates of birth are checked against ages and visits.
    is_personal = declared.identifies and kind is not Kind.DATE
    return (ColumnRole.PERSONAL,) if is_personal or declared.name == SURVEY_IDENTIFIER else ()


def is_quantity(declared: Declaration) -> bool:
    """A formula may as well give a code, as `if([age] > 65, 1, 0)` does."""
    return declared.datatype in (Datatype.INTEGER, Datatype.NUMBER) and not declared.formula


def follows_datatype(column: Column) -> bool:
    datatype = column.declared.datatype
    return datatype is not None and column.role is _ROLES_OF_DATATYPES[datatype]


def uses_redcap_codes(column: Column, profile: Profile) -> bool:
    """Among words of unknown origin, `NP` may be a nurse practitioner and `OTH` a category."""
    if column.kind is Kind.DATE:
        return True
    if column.role in (ColumnRole.IDENTIFIER, ColumnRole.PERSONAL, ColumnRole.VISIT):
        return False
    return bool(column.declared.form) or not ONLY_REDCAP_CODES.isdisjoint(
        map(redcap_code, profile.texts.to_pylist())
    )
