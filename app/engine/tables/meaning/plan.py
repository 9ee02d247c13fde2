"""The plan of a table: all that is needed to read any batch of its rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from app.engine.errors import InputError
from app.engine.measures.dictionary import Dictionary
from app.engine.measures.measure import Relation
from app.engine.tables.answers import Answers, Assumption, Question
from app.engine.tables.columns import CATEGORIES, ONE_COLUMN_ONLY, Column, ColumnRole, Kind, Source
from app.engine.tables.declarations import Datatype
from app.engine.tables.labels import column_labels
from app.engine.tables.layout.arrangement import Arrangement, estimate_flags
from app.engine.tables.meaning import vocabulary
from app.engine.tables.meaning.codebook_fields import with_codebook
from app.engine.tables.meaning.codes import settle_codes
from app.engine.tables.meaning.crosscheck import guess_measures
from app.engine.tables.meaning.declared import (
    declared_kind,
    declared_roles,
    follows_datatype,
    holds_labels,
    is_quantity,
    uses_redcap_codes,
    with_declared_words,
)
from app.engine.tables.meaning.kinds import find_kind, is_whole, looks_coded
from app.engine.tables.meaning.measures import Clues, Guess, occasion_of, with_measure
from app.engine.tables.meaning.profile import Profile, profiles_of
from app.engine.tables.meaning.relations import borne_out_relations, resolve_relations
from app.engine.tables.meaning.roles import find_roles
from app.engine.tables.meaning.styles import FileStyle, Remarks, settle_dates, settle_decimal_mark
from app.engine.tables.missing import with_answered_codes
from app.engine.tables.sparse import held_cells
from app.engine.tables.texts import quoted
from app.engine.wording import listed

_MOST_TRANSPOSED = 500
_BIRTH_DATES = "Dates of birth can identify people. They are checked, and they stay in exports."
_PLAIN_ROLES = {
    Kind.NUMBER: ColumnRole.MEASUREMENT,
    Kind.CATEGORY: ColumnRole.CATEGORY,
    Kind.DATE: ColumnRole.DATE,
    Kind.TEXT: ColumnRole.NOTE,
}
_KINDS_OF_ROLES = {
    ColumnRole.IDENTIFIER: Kind.TEXT,
    ColumnRole.PERSONAL: Kind.TEXT,
    ColumnRole.NOTE: Kind.TEXT,
    ColumnRole.MEASUREMENT: Kind.NUMBER,
    ColumnRole.DATE: Kind.DATE,
}


@dataclass(frozen=True)
class Plan:
    columns: tuple[Column, ...]
    relations: tuple[Relation, ...]
    assumptions: tuple[Assumption, ...]
    questions: tuple[Question, ...]


def make_plan(table: Arrangement, answers: Answers, dictionary: Dictionary) -> Plan:
    fields, described = with_codebook(table.fields, answers)
    fields = [
        replace(f, declared=with_answered_codes(f.declared, answers.about(f.name).codes))
        for f in fields
    ]
    profiles = profiles_of([with_declared_words(field, dictionary) for field in fields])
    remarks = Remarks(described)
    _refuse_unknown_columns(answers, [profile.name for profile in profiles])
    given = {name: column.role for name, column in answers.columns.items() if column.role}
    found = {p.name: declared_kind(p, remarks) or find_kind(p) for p in profiles}
    fixed = declared_roles(profiles, found, given)
    given = _remembered_roles(profiles, answers, fixed | given) | fixed | given
    kinds = {p.name: _kind(p, given.get(p.name), answers, found[p.name]) for p in profiles}
    numeric = [profile for profile in profiles if kinds[profile.name] is Kind.NUMBER]
    style = FileStyle.of(table, numeric, [p for p in profiles if kinds[p.name] is Kind.DATE])
    # Numbers come first, because a known measure is never an identifier or an outcome.
    told = {profile.name: Remarks() for profile in numeric}
    clues = {p.name: _clues(p, style, answers, told[p.name]) for p in numeric}
    coded = {name for name, each in clues.items() if _is_declared_coded(each, given.get(name))}
    guesses = guess_measures({n: each for n, each in clues.items() if n not in coded}, dictionary)
    measured = {name for name, guess in guesses.items() if not guess.dropped}
    flags = estimate_flags(table.fields)
    given |= {flag.name: ColumnRole.IGNORED for flag in flags.values()}
    roles = find_roles(profiles, kinds, given, measured)

    columns = []
    for profile in profiles:
        name, role = profile.name, roles.get(profile.name)
        kind = _kind_in_role(kinds[name], role)
        if kind is Kind.NUMBER:
            column = _as_numbers(clues[name], guesses.get(name), name in coded, told[name])
            column = replace(column, role=role or column.role)
            remarks.assumptions += told[name].assumptions
            remarks.questions += told[name].questions
        else:
            role = role or _PLAIN_ROLES[kind]
            column = Column(name=name, kind=kind, role=role, declared=profile.field.declared)
            column = replace(column, redcap_codes=uses_redcap_codes(column, profile))
            column = _as_text(column, profile, style, answers, remarks)
            _tell_if_unmeasured(column, profile, dictionary, remarks)
        if answers.about(name).role:
            column = replace(column, sources=replace(column.sources, role=Source.CONFIRMED))
        elif name in fixed or follows_datatype(column):
            column = replace(column, sources=replace(column.sources, role=Source.DECLARED))
        if flag := flags.get(name):
            column = replace(column, estimate_flag=flag.name)
            remarks.tell(name, f"The values that {flag.name} marks are estimates.")
        columns.append(column)
    if answers.transposed is None and _is_transposed(profiles[0], measured, dictionary):
        choices = ((True, "Each column is a patient"), (False, "Each row is a patient"))
        text = "The first column names measures. Is each further column a patient or a visit?"
        remarks.questions.insert(0, Question(text, "transposed", choices))
    held = Counter(column.measure.key for column in columns if column.measure)
    columns = [
        replace(c, shares_measure=held[c.measure.key] > 1) if c.measure else c for c in columns
    ]
    occasions = {name: occasion_of(clues[name].profile, guesses[name].match) for name in measured}
    relations = resolve_relations(columns, occasions, dictionary.relations)
    relations = borne_out_relations(relations, columns, table.fields, remarks)
    columns = settle_codes(columns, clues, dictionary.relations, relations, remarks)
    return Plan(tuple(columns), relations, tuple(remarks.assumptions), tuple(remarks.questions))


def _remembered_roles(
    profiles: Sequence[Profile], answers: Answers, given: Mapping[str, ColumnRole]
) -> dict[str, ColumnRole]:
    """The roles from another file that this one's columns can have."""
    roles = {}
    for profile in profiles:
        role = answers.remembered_about(profile.name).role
        is_taken = role in ONE_COLUMN_ONLY and role in given.values()
        is_constant = role is ColumnRole.IDENTIFIER and len(profile.texts) == 1 < profile.count
        is_other_kind = (
            role is ColumnRole.MEASUREMENT and profile.number_share < 0.5 and profile.count
        ) or (role is ColumnRole.DATE and not (profile.dates or profile.number_count))
        datatype = profile.field.declared.datatype
        is_declared = datatype is not None and role in _PLAIN_ROLES.values()
        if role and not (is_taken or is_constant or is_other_kind or is_declared):
            roles[profile.name] = role
    return roles


def _refuse_unknown_columns(answers: Answers, names: Sequence[str]) -> None:
    if unknown := [name for name in answers.columns if name not in names]:
        shown = [*names[:12], *(["others"] if len(names) > 12 else [])]
        raise InputError(f"The table has no column named {unknown[0]!r}: it has {listed(shown)}.")


def _is_transposed(first: Profile, measured: set[str], dictionary: Dictionary) -> bool:
    if measured or not 2 <= len(first.field.held) <= _MOST_TRANSPOSED or first.distinct_share < 0.9:
        return False
    named = sum(bool(dictionary.named_by(text)) for text in first.words if len(text) > 1)
    return named >= max(2, 0.3 * first.count)


def _tell_if_unmeasured(
    column: Column, profile: Profile, dictionary: Dictionary, remarks: Remarks
) -> None:
    """Ages in bands, or times as `0:12`, escape every check of numbers."""
    if (
        column.role not in (ColumnRole.CATEGORY, ColumnRole.NOTE)
        or column.choices
        or not profile.words
    ):
        return
    if profile.share("[0-9]") > 0.3 and any(map(dictionary.named_by, profile.field.headers)):
        example = quoted(profile.words.most_common(1)[0][0])
        remarks.tell(column.name, f"It holds text such as {example}, so no limits apply to it.")


def _kind(profile: Profile, role: ColumnRole | None, answers: Answers, found: Kind) -> Kind:
    if role in _KINDS_OF_ROLES:
        return _KINDS_OF_ROLES[role]
    is_measured = answers.about(profile.name).measure or profile.field.part is not None
    return Kind.NUMBER if is_measured else found


def _kind_in_role(kind: Kind, role: ColumnRole | None) -> Kind:
    if role in _KINDS_OF_ROLES:
        return _KINDS_OF_ROLES[role]
    if role is ColumnRole.IGNORED:
        return Kind.TEXT
    if kind is Kind.TEXT and role in (*CATEGORIES, ColumnRole.OUTCOME):
        return Kind.CATEGORY
    return kind


def _clues(profile: Profile, style: FileStyle, answers: Answers, remarks: Remarks) -> Clues:
    mark = settle_decimal_mark(profile, style, answers, remarks)
    return Clues(profile, mark, answers.about(profile.name), answers.remembered_about(profile.name))


def _is_declared_coded(clues: Clues, role: ColumnRole | None) -> bool:
    declared = clues.profile.field.declared
    is_choice = declared.datatype is Datatype.CHOICE or declared.role == ColumnRole.VISIT
    is_measured = role is ColumnRole.MEASUREMENT or clues.given.measure or clues.given.unit
    return role in CATEGORIES or (is_choice and not is_measured)


def _as_numbers(clues: Clues, guess: Guess | None, coded: bool, remarks: Remarks) -> Column:
    profile = clues.profile
    column = Column(
        name=profile.name,
        kind=Kind.NUMBER,
        role=ColumnRole.MEASUREMENT,
        decimal_mark=clues.decimal_mark,
        declared=profile.field.declared,
        redcap_codes=True,
    )
    column = with_measure(column, clues, guess, remarks)
    if column.measure or (is_quantity(column.declared) and not coded):
        return column
    if coded or _is_coded(column, profile):
        return replace(column, role=ColumnRole.CATEGORY)
    if profile.count:
        return column
    # A codebook may require a field that nobody has filled in.
    return replace(column, role=ColumnRole.CATEGORY if column.declared.form else ColumnRole.IGNORED)


def _as_text(
    column: Column, profile: Profile, style: FileStyle, answers: Answers, remarks: Remarks
) -> Column:
    if column.kind is Kind.DATE:
        if profile.says(vocabulary.BIRTH):
            remarks.tell(column.name, _BIRTH_DATES)
        return settle_dates(column, profile, style, answers, remarks)
    if column.kind is Kind.CATEGORY:
        return _with_labels(column, profile, remarks)
    is_known = answers.about(column.name).role or column.declared.identifies
    if column.role is ColumnRole.PERSONAL and not is_known:
        remarks.tell(
            column.name, "This seems to identify people, so it is kept out of the analysis."
        )
    return column


def _is_coded(column: Column, profile: Profile) -> bool:
    numbers = profile.numbers(column.decimal_mark)
    if column.unit or not is_whole(numbers):
        return False
    if profile.says(vocabulary.NOMINAL) and not profile.says(vocabulary.QUANTITY):
        return True
    if profile.says(vocabulary.CODED, vocabulary.DATE_PART, vocabulary.VISIT):
        return bool(len(np.unique(numbers)) <= 100) or profile.says(vocabulary.ANY_KEY)
    binary = numbers.max() <= 1
    return looks_coded(numbers) and (binary or not profile.says(vocabulary.QUANTITY))


def _with_labels(column: Column, profile: Profile, remarks: Remarks) -> Column:
    """Labels come from the whole column, so that a rare one has a single spelling too."""
    counted = pc.value_counts(held_cells(profile.field.held))
    texts, counts = counted.field("values").to_pylist(), counted.field("counts").to_pylist()
    column = replace(column, holds_labels=holds_labels(profile))
    labels = column_labels(column, zip(texts, counts, strict=True))
    if others := sorted(set(profile.words) - set(labels)):
        shown = listed([quoted(text) for text in others[:3]])
        remarks.tell(column.name, f"Other spellings, such as {shown}, joined their categories.")
    return replace(column, labels=labels)
