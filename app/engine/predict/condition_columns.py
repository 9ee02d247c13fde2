"""Which columns of a table tell of a condition that the patient already has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import pyarrow as pa
import pyarrow.compute as pc

from app.engine.predict import conditions
from app.engine.predict.conditions import DIABETES, DIAGNOSES, TYPE_1, Heading, Holds, Tense
from app.engine.predict.specification import Field
from app.engine.tables.columns import Column, ColumnRole, Kind
from app.engine.tables.table import Table

_WORDS_OR_ICD_10 = r"[A-Za-z]{2}|[A-Za-z]\d\d"
_MAY_BE_LATER = "may be a study's outcome, and not what was known at the time"
_IS_OUTCOME = "was taken for a study's outcome"
_FEWEST_RAISED, _AGREEMENT = 20, 0.95  # Short of 1, for the slips among the HbA1c values.
_SHORTEST_NAME = 4  # Outside a list of diagnoses, MI is as often Michigan.


class Relevance(Enum):
    COUNTS = auto()
    ASK = auto()
    PASSED_OVER = auto()  # With a note.


@dataclass(frozen=True)
class Evidence:
    column: str
    verdict: Relevance
    why: str = ""  # Completes a sentence that starts with the column's name.


def find_evidence(
    field: Field, table: Table, columns: Sequence[Column], *, follows_source: bool
) -> Iterator[Evidence]:
    """`follows_source` says that the table is laid out as the model's own training file."""
    headings = {c.name: h for c in columns if (h := heading_of(field.key, c))}
    for column in columns:
        if column.measure and not column.is_age:
            continue
        if heading := headings.get(column.name):
            if not _holds_amounts(table, column, heading):
                verdict = _judge(field, table, column, headings, follows_source)
                yield Evidence(column.name, *verdict)
        elif field.key == TYPE_1 and (about := heading_of(DIABETES, column)):
            said = (
                conditions.read_answer(TYPE_1, label, Holds.ANSWER)
                for label in column.choices.values() or column.labels
            )
            if about.holds is Holds.TYPE or conditions.YES in said:
                yield Evidence(column.name, Relevance.COUNTS)
        elif conditions.names_list(column.name) and column.kind is not Kind.DATE:
            if _is_readable_list(table, column):
                yield Evidence(column.name, Relevance.COUNTS)
            elif _is_about_nothing_else(column) and field.key != TYPE_1 and not follows_source:
                yield Evidence(column.name, Relevance.ASK, "may hold diagnoses, in unknown codes")
        elif _mentions(field.key, table, column):
            yield Evidence(column.name, Relevance.ASK, "speaks of it in some rows")


def heading_of(key: str, column: Column) -> Heading | None:
    """A declared label wins over the name: `diabetes` may be labelled "Diabetes in the family"."""
    label = column.declared.label
    by_name = conditions.read_heading(key, column.name)
    if not label:
        return by_name
    by_label = conditions.read_heading(key, label)
    if by_label is None:
        return None if conditions.is_about_others(label) else by_name
    return by_name if by_name and by_label.tense is Tense.UNCLEAR else by_label


def holds_of(key: str, table: Table, column: Column) -> Holds:
    """How a column is read, whether it was found or a person chose it."""
    heading = heading_of(DIABETES if key == TYPE_1 else key, column)
    is_onset = heading.holds is Holds.ONSET if heading else conditions.names_onset(column.name)
    if column.kind is Kind.DATE or (is_onset and not _is_yes_or_no(table, column)):
        return Holds.ONSET
    if key == TYPE_1 and heading and not heading_of(TYPE_1, column):
        return Holds.TYPE
    if heading and heading.holds is Holds.TYPE:
        return Holds.TYPE
    is_list = conditions.names_list(column.name) or _mentions(key, table, column)
    is_list = is_list and _is_readable_list(table, column)
    return Holds.LIST if is_list and not heading else Holds.ANSWER


def _judge(
    field: Field, table: Table, column: Column, headings: dict[str, Heading], follows_source: bool
) -> tuple[Relevance, str]:
    heading = headings[column.name]
    if heading.tense is Tense.LATER:
        return Relevance.PASSED_OVER, _IS_OUTCOME
    if heading.tense is Tense.PAST or (heading.holds is Holds.TYPE and field.key == DIABETES):
        return Relevance.COUNTS, ""
    past = {h.term for h in headings.values() if h.tense is Tense.PAST and h.holds is Holds.ANSWER}
    timed = {h.term for name, h in headings.items() if conditions.names_time_to_event(name)}
    is_outcome = column.role is ColumnRole.OUTCOME and field.key != TYPE_1
    has_twin = heading.term in past
    if (past and heading.term in timed) or (is_outcome and (has_twin or follows_source)):
        return Relevance.PASSED_OVER, _IS_OUTCOME
    if heading.tense is Tense.UNCLEAR:
        if follows_source and column.kind is Kind.NUMBER and heading.term < 0:
            return Relevance.PASSED_OVER, "was taken for a measurement"  # An insulin of all zeros.
        return Relevance.ASK, "may tell of it"
    if follows_source and field.key == DIABETES and heading.holds is Holds.ANSWER:
        return Relevance.ASK, _MAY_BE_LATER
    is_endpoint = DIAGNOSES[field.key].is_endpoint
    if is_endpoint and any(conditions.names_follow_up(each.name) for each in table.columns):
        return Relevance.ASK, _MAY_BE_LATER
    if heading.holds is Holds.ONSET:
        return Relevance.COUNTS, ""
    if has_twin or heading.term in timed:
        return Relevance.ASK, _MAY_BE_LATER
    # The reader takes any last column of diagnoses for the outcome. That says little where the
    # model needs the diagnosis as a risk factor, or where the cells give its type.
    if not is_outcome or field.required or not _is_yes_or_no(table, column):
        return Relevance.COUNTS, ""
    if field.key == DIABETES and _follows_hba1c(table, column):
        return Relevance.COUNTS, ""
    return Relevance.ASK, _MAY_BE_LATER


def _follows_hba1c(table: Table, column: Column) -> bool:
    """Whether it is yes wherever HbA1c is in the diabetic range, and so tells of the present."""
    tests = [c for c in table.columns if c.measure and c.measure.key == "hba1c"]
    if not tests or not (measure := tests[0].measure) or not measure.thresholds:
        return False
    numbers = table.numbers(tests[0].name)
    raised = tests[0].to_base(numbers) >= measure.thresholds[0].value
    raised &= ~tests[0].assess(numbers).impossible
    said = table.values[column.name].filter(pa.array(raised)).cast(pa.string())
    is_yes = pc.match_substring_regex(said, "^(?i:1|y|yes|true|pos|positive)$")
    return len(said) >= _FEWEST_RAISED and (pc.mean(is_yes).as_py() or 0) >= _AGREEMENT


def _distinct(table: Table, column: Column) -> pa.Array:
    return pc.unique(table.values[column.name].cast(pa.string())).drop_null()


def _is_yes_or_no(table: Table, column: Column) -> bool:
    labels = _distinct(table, column)
    is_answer = pc.match_substring_regex(labels, "^([01]|nan|[a-z]+)$", ignore_case=True)
    return bool(pc.all(is_answer).as_py()) and column.kind is not Kind.DATE


def _holds_amounts(table: Table, column: Column, heading: Heading) -> bool:
    """A probability under `heart_failure`, or a time under `TIMEMI`, is no diagnosis."""
    if column.kind is not Kind.NUMBER or heading.holds is Holds.ONSET:
        return False
    numbers = table.numbers(column.name)
    is_fraction = (numbers > 0) & (numbers < 1)
    return conditions.names_time_to_event(column.name) or bool(
        is_fraction.sum() > (numbers >= 1).sum()
    )


def _is_readable_list(table: Table, column: Column) -> bool:
    if column.kind not in (Kind.CATEGORY, Kind.TEXT):
        return False
    labels = _distinct(table, column)
    if pc.all(pc.match_substring_regex(labels, "^(?i:yes|no|true|false)$")).as_py():
        return False
    return bool(pc.mean(pc.match_substring_regex(labels, _WORDS_OR_ICD_10)).as_py() > 0.5)


def _is_about_nothing_else(column: Column) -> bool:
    """`diagnosis_2` may be any disease; `cancer_diagnosis` and `number_diagnoses` may not."""
    general = r"diagnos\w+|diag|dx|icd|cm|snomed|ct|codes?|problems?|list|conditions?|\d+"
    general += "|primary|secondary|main|principal"
    return all(conditions.has(general, w) for w in conditions.plain_words(column.name).split())


def _mentions(key: str, table: Table, column: Column) -> bool:
    """Whether the cells name the condition, under a header that does not."""
    if column.kind not in (Kind.CATEGORY, Kind.TEXT) or conditions.is_about_others(column.name):
        return False
    diagnosis, labels = DIAGNOSES[key], _distinct(table, column)
    names = "|".join(filter(None, [diagnosis.names, diagnosis.hints]))
    pattern = rf"\b(?:{names})\b|\b(?:{diagnosis.icd})\.\d"
    likely = labels.filter(pc.match_substring_regex(labels, pattern, ignore_case=True))
    return any(
        len(text) >= _SHORTEST_NAME and conditions.read_list(key, text) != conditions.NO
        for text in likely.to_pylist()
    )
