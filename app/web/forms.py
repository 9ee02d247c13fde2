"""The base of every form."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from flask import g
from flask_wtf import FlaskForm
from markupsafe import escape
from werkzeug.datastructures import MultiDict
from wtforms import Field, HiddenField, SelectChoice, StringField, TextAreaField
from wtforms.meta import DefaultMeta
from wtforms.widgets import Select

from app.access import ConflictError
from app.engine.errors import InputError
from app.engine.tables.numbers import parse_number
from app.engine.wording import plain_number


def choices(labels: Mapping[Any, str]) -> list[SelectChoice]:
    return [SelectChoice(value, label) for value, label in labels.items()]


class _QuickSelect(Select):
    """The same markup, sooner. A page may list 2,000 columns in each of a dozen menus."""

    @classmethod
    def render_option(cls, choice: Any, **attributes: Any) -> str:
        if attributes or choice.render_kw or choice.selected or not isinstance(choice.value, str):
            return str(super().render_option(choice, **attributes))
        value, label = escape(choice.value), escape(choice.label or choice.value)
        return f'<option value="{value}">{label}</option>'


class Form(FlaskForm):
    met_conflict = False
    # If not, only notes are refilled: a cohort's page may have moved on to another cell.
    refills_whole = False

    class Meta:
        csrf = False  # CSRFProtect checks every request, and the form macro writes the token.

        def render_field(self, field: Field, render_kw: dict[str, Any]) -> Any:
            if type(field.widget) is Select:
                field.widget = _QuickSelect(field.widget.multiple)
            return DefaultMeta.render_field(self, field, render_kw)

    def __init__(self, *formdata: Any, **options: Any) -> None:
        super().__init__(*formdata, **options)
        if "typed" in g and not formdata and "formdata" not in options:
            self.refill(g.typed)

    def refill(self, typed: MultiDict[str, str]) -> None:
        """Show again what was typed here before a session ended.

        Hidden fields start afresh, since they say what the person has been shown.
        """
        for each in self:
            is_note = isinstance(each, TextAreaField) and each.name in typed
            if is_note or (self.refills_whole and not isinstance(each, HiddenField)):
                each.process(typed)

    @contextmanager
    def reporting_errors(self, field: Field | None = None) -> Iterator[None]:
        """Show a service's refusal on the form, which keeps what was typed."""
        try:
            yield
        except InputError as error:
            self.met_conflict = isinstance(error, ConflictError)
            if field is None:
                self.form_errors.append(str(error))
            else:
                field.errors = [*field.errors, str(error)]


class TextField(StringField):
    """One line of text, without surrounding space or the NUL that PostgreSQL cannot store."""

    def process_formdata(self, valuelist: list[str]) -> None:
        self.data = valuelist[0].replace("\0", "").strip() if valuelist else ""


class NumberField(StringField):
    """A required number, with either decimal mark."""

    def process_formdata(self, valuelist: list[str]) -> None:
        try:
            self.data = parse_number(valuelist[0] if valuelist else "")
        except InputError as error:
            raise ValueError(str(error)) from error

    def _value(self) -> str:
        if self.raw_data:
            return self.raw_data[0]
        return "" if self.data is None else plain_number(self.data)
