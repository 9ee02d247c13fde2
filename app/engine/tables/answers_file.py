"""Answers as the small TOML file that commands take with `--columns`."""

import json
import tomllib
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import msgspec

from app.engine.errors import InputError
from app.engine.tables.answers import Answers, Choice, ColumnAnswers, Question


def read_answers(path: str | Path) -> Answers:
    try:
        given = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        answers = msgspec.convert(given, Answers)
    except (UnicodeError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{Path(path).name} is not a file of column answers: {error}.") from error
    _refuse_unknown(given, Answers)
    for column in given.get("columns", {}).values():
        _refuse_unknown(column, ColumnAnswers)
    return answers


def answers_to_toml(answers: Answers) -> str:
    given = asdict(answers)
    columns = given.pop("columns")
    sections = [_assignments(given)]
    for name, column in columns.items():
        if lines := _assignments(column):
            sections.append(f"[columns.{_literal(name)}]\n{lines}")
    return "\n".join(filter(None, sections))


def answer_line(question: Question, value: Choice) -> str:
    """The line of TOML that answers the question with this value."""
    place = "" if question.column is None else f"columns.{_literal(question.column)}."
    return f"{place}{question.answer} = {_literal(value)}"


def _assignments(given: dict[str, Any]) -> str:
    return "".join(
        f"{key} = {_literal(value)}\n" for key, value in given.items() if value is not None
    )


def _literal(value: object) -> str:
    # JSON's scalars and lists are TOML's too, except that TOML wants DEL escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _refuse_unknown(given: dict[str, Any], kind: type) -> None:
    known = [field.name for field in fields(kind)]
    if unknown := [key for key in given if key not in known]:
        raise InputError(f"{unknown[0]!r} is not an answer: use one of {', '.join(known)}.")
