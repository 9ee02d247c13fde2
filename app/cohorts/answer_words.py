"""Answers and their sources in the Columns page's words."""

from typing import Any

from app.engine.measures.dictionary import Dictionary
from app.engine.measures.measure import Zero
from app.engine.tables.answers import Answers
from app.engine.tables.columns import ColumnRole, Source
from app.engine.tables.declarations import Declaration
from app.engine.wording import listed, plain_number

NO_MEASURE = "Not a known measure"
_CHOICES_SHOWN = 8
REMEMBERED = "Remembered"
SOURCE_WORDS = {
    Source.CONFIRMED: "Confirmed",
    Source.DECLARED: "Declared",
    Source.BORNE_OUT: "Fits the values",
    Source.GUESSED: "A guess",
}
# For each answer that has fixed choices.
CHOICE_WORDS: dict[str, dict[Any, str]] = {
    "role": {
        ColumnRole.MEASUREMENT: "Measurement",
        ColumnRole.CATEGORY: "Category",
        ColumnRole.IDENTIFIER: "Patient identifier",
        ColumnRole.VISIT: "Visit",
        ColumnRole.SITE: "Site",
        ColumnRole.OUTCOME: "Outcome",
        ColumnRole.DATE: "Date",
        ColumnRole.NOTE: "Free text",
        ColumnRole.PERSONAL: "Personal detail",
        ColumnRole.IGNORED: "Leave out",
    },
    "zero": {Zero.REAL: "A real value", Zero.MISSING: "Not measured", Zero.ASK: "Ask each time"},
    "day_first": {True: "Day first", False: "Month first"},
    "decimal_mark": {".": "Decimal point", ",": "Decimal comma"},
    "transposed": {False: "Each row is a patient", True: "Each column is a patient"},
    "pivot": {True: "One column for each measure", False: "Keep the rows as they are"},
    "keep_uneven_rows": {True: "Read each line from the left"},
}


def describe_answers(answers: Answers, dictionary: Dictionary) -> list[tuple[str, str]]:
    """A line for each answer about the layout, then for each column, with its name."""
    lines = [("", _describe(name, value, dictionary)) for name, value in answers.layout.items()]
    for column, about in answers.columns.items():
        facts = (_describe(name, value, dictionary) for name, value in about.given.items())
        lines.append((column, " · ".join(facts)))
    return lines


def describe_declaration(declared: Declaration) -> list[str]:
    """The declared facts that no list of the Columns page shows."""
    choices = [f"{label} ({code})" for code, label in declared.choices[:_CHOICES_SHOWN]]
    if more := len(declared.choices) - len(choices):
        choices.append(f"{more:,} more")
    low, high = declared.low, declared.high
    facts = (
        declared.note,
        ", ".join(choices),
        f"From {low} to {high}" if low and high else f"At least {low}" if low else "",
        f"At most {high}" if high and not low else "",
        "Required" if declared.required else "",
        "Identifies people" if declared.identifies else "",
        f"Shown if {declared.shown_if}" if declared.shown_if else "",
        f"Calculated as {declared.formula}" if declared.formula else "",
    )
    return [fact for fact in facts if fact]


def _describe(name: str, value: Any, dictionary: Dictionary) -> str:
    match name:
        case "sheet":
            return f"The sheet is “{value}”"
        case "header_row":
            return f"The header is in row {value}" if value else "The file has no header"
        case "names":
            return f"The columns are, from the left, {listed(value)}"
        case "encoding":
            return f"The text is in {value}"
        case "measure":
            measure = dictionary.measures.get(value)
            return measure.name if measure else value or NO_MEASURE
        case "unit":
            return str(value)
        case "zero":
            return f"0 means: {CHOICE_WORDS[name][value].lower()}"
        case "codes":
            return f"Codes for missing: {listed([plain_number(code) for code in value]) or 'none'}"
    return CHOICE_WORDS[name][value]
