"""The form of the Columns page, whose fields depend on the table."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wtforms import Field, HiddenField, RadioField
from wtforms.validators import Optional

from app.cohorts.answer_fields import AnswerField, CodesField
from app.cohorts.answer_words import (
    CHOICE_WORDS,
    NO_MEASURE,
    REMEMBERED,
    SOURCE_WORDS,
    describe_declaration,
)
from app.cohorts.remembering import held_facts, recall
from app.engine.errors import InputError
from app.engine.measures.dictionary import Dictionary
from app.engine.measures.measure import Zero
from app.engine.tables.answers import Answers, ColumnAnswers, Question
from app.engine.tables.columns import ONE_COLUMN_ONLY, Column, ColumnRole, Kind, Source
from app.engine.tables.table import FIRST_EDITION, Table
from app.engine.wording import plain_number
from app.web.forms import Form, choices
from app.web.paging import Page

_LABELS = {
    "role": "Use of",
    "measure": "Measure in",
    "unit": "Unit of",
    "zero": "Meaning of 0 in",
    "codes": "Codes for missing in",
    "day_first": "Order of dates in",
    "decimal_mark": "Decimal mark in",
}


@dataclass(frozen=True)
class ColumnLine:
    position: int
    column: Column
    fields: dict[str, Field]  # By the name of the answer that each gives.
    notes: dict[str, str]  # Where a fact comes from, by the same names.
    is_doubtful: bool

    @property
    def declared(self) -> list[str]:
        return describe_declaration(self.column.declared)


class ColumnsForm(Form):
    table: Table
    positions: list[int]
    dictionary: Dictionary

    @classmethod
    def about(
        cls, table: Table, reading: str, page: Page, dictionary: Dictionary, **options: object
    ) -> "ColumnsForm":
        """The form for a page of a reading's columns, and all of its questions."""
        # Pages keep the file's order, or an answer would shift a column past the pager unseen.
        # The first page shows the doubtful columns of every page above its own.
        first = _doubtful(table)[: page.size] if page.number == 1 else []
        positions = list(dict.fromkeys([*first, *range(page.start, page.stop)]))
        fields = {"reading": HiddenField(default=reading)}
        for number, question in enumerate(table.questions):
            fields[f"question_{number}"] = _question_field(question)
        for position in positions:
            column = table.columns[position]
            for name in _askable(column, table.answers):
                given = table.answers.about(column.name)
                fields[f"{name}_{position}"] = _column_field(name, column, given, dictionary)
        form: ColumnsForm = type(cls.__name__, (cls,), fields)(**options)
        form.table, form.positions, form.dictionary = table, positions, dictionary
        return form

    @cached_property
    def questions(self) -> list[tuple[Question, Field]]:
        """The widest first: a layout decides every column, and a code only a few cells."""
        asked = [(each, self[f"question_{n}"]) for n, each in enumerate(self.table.questions)]
        return sorted(asked, key=lambda q: (bool(q[0].column), q[0].answer in ("zero", "codes")))

    @cached_property
    def lines(self) -> list[ColumnLine]:
        doubtful, used = set(_doubtful(self.table)), recall(self.table).used
        return [
            ColumnLine(
                position,
                column := self.table.columns[position],
                {name: self[key] for name in _LABELS if (key := f"{name}_{position}") in self},
                _notes(column, self.table, used.about(column.name)),
                position in doubtful,
            )
            for position in self.positions
        ]

    def answers(self) -> Answers:
        """The reading's own answers, with whatever the person changed and nothing else."""
        changes: dict[str, dict[str, Any]] = {
            line.column.name: {n: f.data for n, f in line.fields.items() if f.data != f.default}
            for line in self.lines
        }
        layout: dict[str, Any] = {}
        for question, field in self.questions:
            if field.data is None:
                continue
            value = question.choices[field.data][0]
            value = Zero(str(value)) if question.answer == "zero" else value
            given = layout if question.column is None else changes.setdefault(question.column, {})
            if given.setdefault(question.answer, value) != value:
                raise InputError(f"The question and the list differ about {question.column}.")
        for role, count in Counter(given.get("role") for given in changes.values()).items():
            if role in ONE_COLUMN_ONLY and count > 1:
                raise InputError(
                    f"Only one column can be the {CHOICE_WORDS['role'][role].lower()}."
                )
        answers = self.table.answers
        for name, given in changes.items():
            if given:
                answers = answers.with_column(name, **self._with_unit_of_measure(name, given))
        if layout.get("sheet", self.table.sheet) != self.table.sheet:
            return answers.as_guesses().with_layout(sheet=layout["sheet"])
        return answers.with_layout(**layout)

    def require_blocking(self, answers: Answers) -> bool:
        """Whether the check can start. A question that stops it is marked as an error."""
        before = self.table.answers
        if answers.layout != before.layout:
            return True  # The new reading has its own questions, and the check stops at those.
        for question, field in self.questions:
            name = question.column
            is_changed = name is not None and answers.about(name) != before.about(name)
            if question.blocking and not is_changed:
                field.errors = [f"Answer this: {question.text}"]
        return not self.errors

    def _with_unit_of_measure(self, name: str, given: dict[str, Any]) -> dict[str, Any]:
        """A unit confirms its measure, and goes when it is no longer a unit of that measure."""
        held = self.table.column(name).measure
        if "measure" not in given:
            return given | {"measure": held.key} if held and given.get("unit") else given
        measure = self.dictionary.measures.get(given["measure"] or "")
        unit = given.get("unit", self.table.answers.about(name).unit)
        if measure and unit and measure.find_unit(unit):
            return given
        if measure and given.get("unit"):
            raise InputError(
                f"{unit} is not a unit of {measure.name}. Save the measure of {name} first, "
                "and then choose its unit."
            )
        return given | {"unit": None}


def _doubtful(table: Table) -> list[int]:
    asked = {question.column for question in table.questions}
    is_tested = table.edition != FIRST_EDITION
    return [
        position
        for position, column in enumerate(table.columns)
        if column.name in asked or (is_tested and column.measure and not column.is_established)
    ]


def _question_field(question: Question) -> Any:
    words = {number: words for number, (_, words) in enumerate(question.choices)}
    return RadioField(question.text, [Optional()], coerce=int, choices=choices(words))


def _askable(column: Column, answers: Answers) -> set[str]:
    """What can be answered about the column. An answer keeps its field, so it can be changed."""
    names = {"role", *answers.about(column.name).given, *(["codes"] if column.codes else [])}
    if column.day_first is not None:
        names.add("day_first")
    if column.kind is Kind.NUMBER and answers.remembered_about(column.name).decimal_mark:
        names.add("decimal_mark")
    if column.kind is Kind.NUMBER and column.role is ColumnRole.MEASUREMENT:
        names |= {"measure", "zero", "codes"}
        if column.measure and (column.measure.units[1:] or not column.sources.unit.is_firm):
            names |= {"unit"} if column.symbol else set()
    return names


def _column_field(name: str, column: Column, given: ColumnAnswers, dictionary: Dictionary) -> Any:
    label, answer = f"{_LABELS[name]} {column.name}", getattr(given, name)
    if name == "codes":
        assumed = " ".join(map(plain_number, column.codes)) if answer is None else ""
        shown = {"placeholder": assumed or False, "autocomplete": "off"}
        return CodesField(label, column.decimal_mark, default=answer, render_kw=shown)
    if name == "measure":
        measures = (*dictionary.measures.values(), *filter(None, [column.measure]))
        known = sorted(measures, key=lambda measure: measure.name.lower())
        words = {"": NO_MEASURE} | {measure.key: measure.name for measure in known}
    elif name == "unit":
        units = column.measure.units if column.measure else ()
        words = {unit.symbol: unit.symbol for unit in units if unit.symbol}
    else:
        words = CHOICE_WORDS[name]
    if answer is None:
        return AnswerField(label, words, words.get(getattr(held_facts(column), name)))
    # The clinic's dictionary may have lost the measure or the unit since it was answered.
    return AnswerField(label, words | {answer: words.get(answer, answer)}, default=answer)


def _notes(column: Column, table: Table, used: ColumnAnswers) -> dict[str, str]:
    notes = dict.fromkeys(used.given, REMEMBERED)
    tested = ["measure", *(["unit"] if column.symbol else [])] if column.measure else []
    for name in (*tested, *([] if column.day_first is None else ["day_first"])):
        source: Source = getattr(column.sources, name)
        if table.edition == FIRST_EDITION:
            notes.setdefault(name, "Not tested")
        elif name == "measure" and source is Source.BORNE_OUT:
            notes[name] = "From header and values"
        else:
            notes.setdefault(name, SOURCE_WORDS[source])
    for name, fact in (("role", column.role), ("unit", column.symbol), ("codes", column.codes)):
        if fact and getattr(column.sources, name) is Source.DECLARED:
            notes[name] = SOURCE_WORDS[Source.DECLARED]
    confirmed = table.answers.about(column.name).given
    return notes | dict.fromkeys(confirmed, SOURCE_WORDS[Source.CONFIRMED])
