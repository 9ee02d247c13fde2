"""Form fields whose data is an answer, or None where the matter is left to the reader."""

import math
import re
from collections.abc import Mapping
from typing import Any

from wtforms import SelectChoice, SelectField, StringField

from app.engine.errors import InputError
from app.engine.tables.numbers import parse_number
from app.engine.wording import plain_number

_UNANSWERED = "?"  # The empty text is taken: it is the answer "no known measure".
_NO_CODES = "none"
_MOST_CODES = 20


class AnswerField(SelectField):
    """A list in which leaving what was `found` differs from choosing the same as one's answer."""

    def __init__(
        self, label: str, words: Mapping[Any, str], found: str | None = None, **options: Any
    ) -> None:
        self._values = {_UNANSWERED: None} | {str(value): value for value in words}
        unanswered = SelectChoice(_UNANSWERED, found or "Have it found", optgroup="Not confirmed")
        answers = [SelectChoice(str(v), text, optgroup="Your answer") for v, text in words.items()]
        super().__init__(label, choices=[unanswered, *answers], coerce=self._value_of, **options)

    def _value_of(self, sent: object) -> Any:
        key = _UNANSWERED if sent is None else str(sent)
        if key not in self._values:
            raise ValueError(key)
        return self._values[key]


class CodesField(StringField):
    """Numbers that stand for a missing value, or the word "none"."""

    data: tuple[float, ...] | None

    def __init__(self, label: str, decimal_mark: str, **options: Any) -> None:
        super().__init__(label, **options)
        self._between = r"[;,\s]+" if decimal_mark == "." else r",?[;\s]+|,$"

    def process_formdata(self, valuelist: list[str]) -> None:
        if not valuelist or (text := valuelist[0].strip()) == self._text():
            return
        if text.lower() == _NO_CODES:
            self.data = ()
            return
        problem = f"{self.label.text}: type numbers with spaces between, such as -1 999, or “none”."
        try:
            codes = {parse_number(part) for part in re.split(self._between, text) if part}
        except InputError as error:
            raise ValueError(problem) from error
        if not all(map(math.isfinite, codes)):
            raise ValueError(problem)
        if len(codes) > _MOST_CODES:
            raise ValueError(f"{self.label.text}: give at most {_MOST_CODES}.")
        self.data = tuple(sorted(codes)) or None

    def _value(self) -> str:
        return self.raw_data[0] if self.raw_data else self._text()

    def _text(self) -> str:
        return "" if self.data is None else " ".join(map(plain_number, self.data)) or _NO_CODES
