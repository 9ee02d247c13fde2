"""Answers as the small TOML file that commands take with `--columns`."""

import json
import math
import tomllib
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec

from app.engine.errors import InputError
from app.engine.tables.answers import LAYOUT, Answers, Choice, ColumnAnswers, Question


def read_answers(path: str | Path) -> Answers:
    try:
        given = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        # What is remembered is no part of the file: whoever gives it vouches for every line.
        _refuse_unknown(given, (*LAYOUT, "columns"))
        answers = msgspec.convert(given, Answers)
    except (UnicodeError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{Path(path).name} is not a file of column answers: {error}.") from error
    for name, column in given.get("columns", {}).items():
        _refuse_unknown(column, [field.name for field in fields(ColumnAnswers)])
        if not all(map(math.isfinite, answers.about(name).codes or ())):
            raise InputError(f"The codes of {name!r} must be numbers, such as [999].")
    return answers


def answers_to_toml(answers: Answers) -> str:
    sections = [_assignments(answers.layout)]
    for name, column in answers.columns.items():
        if lines := _assignments(column.given):
            sections.append(f"[columns.{literal(name)}]\n{lines}")
    return "\n".join(filter(None, sections))


def answer_line(question: Question, value: Choice) -> str:
    """The line of TOML that answers the question with this value."""
    place = "" if question.column is None else f"columns.{literal(question.column)}."
    return f"{place}{question.answer} = {literal(value)}"


def literal(value: object) -> str:
    """The value as TOML writes it."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    # JSON's scalars are TOML's too, except that TOML wants DEL escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _assignments(given: dict[str, Any]) -> str:
    return "".join(f"{key} = {literal(value)}\n" for key, value in given.items())


def _refuse_unknown(given: dict[str, Any], known: Sequence[str]) -> None:
    if unknown := [key for key in given if key not in known]:
        raise InputError(f"{unknown[0]!r} is not an answer: use one of {', '.join(known)}.")
