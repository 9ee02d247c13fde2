"""What a reading assumed, what it must ask, and what a person answered."""

from dataclasses import dataclass, field, replace

from app.engine.measures.measure import Zero
from app.engine.tables.columns import Role

Choice = str | int | bool | tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class ColumnAnswers:
    """Answers about one column. None leaves the matter to the reader."""

    role: Role | None = None
    measure: str | None = None  # A key of the dictionary; "" for no known measure.
    unit: str | None = None
    zero: Zero | None = None
    codes: tuple[float, ...] | None = None  # Numbers that stand for missing; () for none.
    decimal_mark: str | None = None
    day_first: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Answers:
    """The Columns page, or a `--columns` file. None leaves the matter to the reader."""

    sheet: str | None = None
    header_row: int | None = None  # The line or sheet row of the header, from 1; 0 for none.
    names: tuple[str, ...] | None = None  # Headers for a file that has none, from the left.
    encoding: str | None = None  # For text that is not UTF-8, UTF-16 or Windows-1252.
    keep_uneven_rows: bool | None = None  # Read rows with too many cells from the left.
    transposed: bool | None = None  # Each column of the file is a patient or a visit.
    pivot: bool | None = None  # False keeps one row for each measurement.
    columns: dict[str, ColumnAnswers] = field(default_factory=dict)
    # Answers about another file like this one. They are guesses here, and are tested as such.
    remembered: dict[str, ColumnAnswers] = field(default_factory=dict)

    def about(self, name: str) -> ColumnAnswers:
        return self.columns.get(name, ColumnAnswers())

    def remembered_about(self, name: str) -> ColumnAnswers:
        return self.remembered.get(name, ColumnAnswers())

    def with_roles(self, outcome: str | None = None, identifier: str | None = None) -> "Answers":
        """These answers, with the outcome and the identifier moved to the named columns."""
        columns = dict(self.columns)
        for role, chosen in ((Role.OUTCOME, outcome), (Role.IDENTIFIER, identifier)):
            if chosen is None:
                continue
            for name, given in columns.items():
                if given.role is role:
                    columns[name] = replace(given, role=None)
            columns[chosen] = replace(columns.get(chosen, ColumnAnswers()), role=role)
        return replace(self, columns=columns)


@dataclass(frozen=True)
class Assumption:
    """Something that the reader decided and a person may want to know."""

    text: str
    column: str | None = None


@dataclass(frozen=True)
class Question:
    """An ambiguity that the file cannot settle. The table holds the first choice meanwhile."""

    text: str
    answer: str  # The field of `Answers`, or with a column of `ColumnAnswers`, that settles it.
    choices: tuple[tuple[Choice, str], ...]  # Each value with its words.
    column: str | None = None
    blocking: bool = True  # A wrong guess would change values, so commands stop and ask.
