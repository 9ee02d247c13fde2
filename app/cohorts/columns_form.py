"""The form of the Columns page, whose fields depend on the table."""

from dataclasses import dataclass, replace
from typing import Any

from wtforms import Field, HiddenField, RadioField, SelectField
from wtforms.validators import AnyOf, InputRequired, Optional

from app.engine.errors import InputError
from app.engine.measures.dictionary import Dictionary
from app.engine.measures.measure import Zero
from app.engine.tables.answers import Answers, Question
from app.engine.tables.columns import ONE_COLUMN_ONLY, Column, Kind, Role
from app.engine.tables.table import Table
from app.web.forms import Form, choices

ROLE_WORDS = {
    Role.MEASUREMENT: "Measurement",
    Role.CATEGORY: "Category",
    Role.IDENTIFIER: "Patient identifier",
    Role.VISIT: "Visit",
    Role.OUTCOME: "Outcome",
    Role.DATE: "Date",
    Role.NOTE: "Free text",
    Role.PERSONAL: "Personal detail",
    Role.IGNORED: "Leave out",
}
_ZERO_WORDS = {Zero.REAL: "A real value", Zero.MISSING: "Not measured", Zero.ASK: "Ask each time"}


@dataclass(frozen=True)
class ColumnLine:
    column: Column
    fields: dict[str, Field]  # By the name of the answer that each gives.


class ColumnsForm(Form):
    table: Table
    positions: range

    @classmethod
    def about(
        cls, table: Table, reading: str, positions: range, dictionary: Dictionary
    ) -> "ColumnsForm":
        """The form for some of a reading's columns, and all of its questions."""
        changed = "The file was read again meanwhile. Look over this page once more."
        fields = {"reading": HiddenField(default=reading, validators=[AnyOf([reading], changed)])}
        for number, question in enumerate(table.questions):
            fields[f"question_{number}"] = _question_field(question)
        for position in positions:
            for answer, field in _column_fields(table.columns[position], dictionary).items():
                fields[f"{answer}_{position}"] = field
        form: ColumnsForm = type(cls.__name__, (cls,), fields)()
        form.table, form.positions = table, positions
        return form

    @property
    def questions(self) -> list[tuple[Question, Field]]:
        return [(each, self[f"question_{n}"]) for n, each in enumerate(self.table.questions)]

    @property
    def lines(self) -> list[ColumnLine]:
        names = ("role", "measure", "unit", "zero")
        return [
            ColumnLine(
                self.table.columns[position],
                {name: self[key] for name in names if (key := f"{name}_{position}") in self},
            )
            for position in self.positions
        ]

    def answers(self) -> Answers:
        """The reading's own answers, with whatever the person changed."""
        answers = self.table.answers
        moved: set[Role] = set()
        for line in self.lines:
            given = {name: f.data for name, f in line.fields.items() if f.data != f.default}
            if "measure" in given:  # The unit and the meaning of 0 were the old measure's.
                given = {"zero": None, **given, "unit": None}
            if (role := given.get("role")) in ONE_COLUMN_ONLY:
                if role in moved:
                    raise InputError(f"Only one column can be the {ROLE_WORDS[role].lower()}.")
                moved.add(role)
                answers = _without_role(answers, role)
            answers = _with_answers(answers, line.column.name, given)
        rearranged = False
        for question, field in self.questions:
            if field.data not in (None, field.default):
                given = {question.answer: question.choices[field.data][0]}
                answers = _with_answers(answers, question.column, given)
                rearranged |= question.column is None and field.data > 0
        # The table was read by the first choice, and another one gives it other columns.
        return replace(answers, columns={}) if rearranged else answers


def _question_field(question: Question) -> Any:
    needed = InputRequired(f"Answer this: {question.text}") if question.blocking else Optional()
    return RadioField(
        question.text,
        [needed],
        coerce=int,
        choices=choices({number: words for number, (_, words) in enumerate(question.choices)}),
        default=None if question.blocking else 0,
    )


def _column_fields(column: Column, dictionary: Dictionary) -> dict[str, Any]:
    def select(label: str, words: dict[Any, str], default: Any, coerce: Any = str) -> Any:
        label = f"{label} {column.name}"
        return SelectField(label, choices=choices(words), default=default, coerce=coerce)

    fields = {"role": select("Use of", ROLE_WORDS, column.role, Role)}
    if column.kind is not Kind.NUMBER or column.role is not Role.MEASUREMENT:
        return fields
    known = {each.key: each.name for each in dictionary.measures.values()}
    if column.measure:
        known[column.measure.key] = column.measure.name
    measures = {"": "Not a known measure"} | dict(sorted(known.items(), key=lambda m: m[1].lower()))
    fields["measure"] = select("Measure in", measures, column.measure.key if column.measure else "")
    if column.measure and len(column.measure.units) > 1:
        units = {unit.symbol: unit.symbol for unit in column.measure.units}
        fields["unit"] = select("Unit of", units, column.symbol)
    fields["zero"] = select("Meaning of 0 in", _ZERO_WORDS, column.zero, Zero)
    return fields


def _with_answers(answers: Answers, column: str | None, given: dict[str, Any]) -> Answers:
    if not given:
        return answers
    if column is None:
        return replace(answers, **given)
    about = replace(answers.about(column), **given)
    return replace(answers, columns=answers.columns | {column: about})


def _without_role(answers: Answers, role: Role) -> Answers:
    for name, about in answers.columns.items():
        if about.role is role:
            answers = _with_answers(answers, name, {"role": None})
    return answers
