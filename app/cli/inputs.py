"""The argument and options of every command that reads a table."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from app.cli.outputs import say
from app.engine.codebook.rule import Rule
from app.engine.errors import InputError
from app.engine.tables.limits import DEFAULT_LIMITS, Limits

if TYPE_CHECKING:
    from app.engine.tables.answers import Question
    from app.engine.tables.reading import Layout
    from app.engine.tables.table import Table

Command = TypeVar("Command", bound=Callable[..., Any])

# Opening the file reports a missing one in a single line, where click would print its usage too.
_PATH = click.Path(path_type=Path, readable=False)
_MOST_OTHER_CHOICES = 4  # A workbook may have dozens of sheets.
_OPTIONS = (
    click.argument("file", type=_PATH),
    click.option("--columns", type=_PATH, help="A TOML file of answers about the columns."),
    click.option("--codebook", type=_PATH, help="The study's REDCap data dictionary."),
    click.option("--outcome", metavar="COLUMN", help="The column that holds the outcome."),
    click.option("--id", "identifier", metavar="COLUMN", help="The patient identifier's column."),
    click.option("--site", metavar="COLUMN", help="The column of the hospital, ward or device."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook to read."),
    click.option("--measures", type=_PATH, help="A TOML file of the clinic's own measures."),
)


rules_option = click.option(
    "--rules", type=_PATH, help="REDCap's export of data quality rules. True marks a fault."
)


def open_rules(rules: Path | None) -> tuple[Rule, ...]:
    from app.engine.codebook.rules_file import read_rules

    return read_rules(rules) if rules else ()


def files_read(rules: Path | None, source: dict[str, Any]) -> list[Path]:
    """No command overwrites one of these."""
    given = (rules, *(source[key] for key in ("file", "codebook", "columns", "measures")))
    return [path for path in given if path and path.exists()]


def table_options(command: Command) -> Command:
    """Give a command the keywords of `open_table`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def open_table(file: Path, **options: Any) -> "Table":
    return open_with_layout(file, **options)[0]


def open_with_layout(
    file: Path,
    columns: Path | None = None,
    outcome: str | None = None,
    identifier: str | None = None,
    sheet: str | None = None,
    measures: Path | None = None,
    codebook: Path | None = None,
    site: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> tuple["Table", "Layout"]:
    """Read the file, and say on standard error what was assumed. A blocking question stops it."""
    from dataclasses import replace

    from app.engine.measures.dictionary import load_dictionary
    from app.engine.tables.answers import Answers
    from app.engine.tables.answers_file import read_answers
    from app.engine.tables.reading import read_with_layout

    answers = read_answers(columns) if columns else Answers()
    answers = answers.with_roles(outcome, identifier, site)
    answers = replace(answers, sheet=sheet) if sheet else answers
    dictionary = load_dictionary(measures)
    table, layout = read_with_layout(
        file, answers, codebook=codebook, dictionary=dictionary, limits=limits
    )
    if blocking := [question for question in table.questions if question.blocking]:
        raise InputError(_with_answers(blocking[0]))
    for assumption in table.assumptions:
        place = f"{assumption.column}: " if assumption.column else ""
        tell(place + assumption.text)
    for question in table.questions:
        tell(f"{question.text} {_how_to_settle(question)}")
    return table, layout


def tell(text: str) -> None:
    """A remark on standard error, which keeps it out of piped results."""
    say(text, err=True)


def _how_to_settle(question: "Question") -> str:
    """The line for the choice that was assumed, and the values that could stand in it instead."""
    from app.engine.tables.answers_file import answer_line, literal

    assumed, *others = (value for value, _ in question.choices)
    instead = ", ".join(map(literal, others[:_MOST_OTHER_CHOICES]))
    instead += ", ..." if others[_MOST_OTHER_CHOICES:] else ""
    line = f"Settle it in --columns: `{answer_line(question, assumed)}`"
    return f"{line} (assumed), or {instead}." if others else f"{line}."


def _with_answers(question: "Question") -> str:
    from app.engine.tables.answers_file import answer_line

    lines = [f"`{answer_line(question, value)}` ({words})" for value, words in question.choices]
    return f"{question.text} Give --columns a file with the line {' or '.join(lines)}."
