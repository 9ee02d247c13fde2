"""The base of every form."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from flask_wtf import FlaskForm
from wtforms import Field, SelectChoice, StringField

from app.access import ConflictError
from app.engine.errors import InputError
from app.engine.tables.numbers import parse_number
from app.engine.wording import plain_number


def choices(labels: Mapping[Any, str]) -> list[SelectChoice]:
    return [SelectChoice(value, label) for value, label in labels.items()]


class Form(FlaskForm):
    met_conflict = False

    class Meta:
        csrf = False  # CSRFProtect checks every request, and the form macro writes the token.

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
