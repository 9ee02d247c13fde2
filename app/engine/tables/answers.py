"""What a reading assumed, what it must ask, and what a person answered."""

from dataclasses import dataclass, field, replace
from typing import Any

from app.engine.measures.measure import Zero
from app.engine.tables.columns import ONE_COLUMN_ONLY, ColumnRole
from app.engine.tables.declarations import Declaration

Choice = str | int | bool | tuple[float, ...]

# The answers that say where the table is in the file, and so which columns it has.
LAYOUT = ("sheet", "header_row", "names", "encoding", "keep_uneven_rows", "transposed", "pivot")


@dataclass(frozen=True, kw_only=True)
class ColumnAnswers:
    """Answers about one column. None leaves the matter to the reader."""

    role: ColumnRole | None = None
    measure: str | None = None  # A key of the dictionary; "" for no known measure.
    unit: str | None = None
    zero: Zero | None = None
    codes: tuple[float, ...] | None = None  # Numbers that stand for missing; () for none.
    decimal_mark: str | None = None
    day_first: bool | None = None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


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
    remembered_layout: tuple[str, ...] = ()  # Those of `LAYOUT` that are another file's too.
    codebook: dict[str, Declaration] = field(default_factory=dict)  # By the name of a column.
    # The name of its file. "" refuses a codebook that is zipped with the table.
    codebook_name: str | None = None

    @property
    def layout(self) -> dict[str, Any]:
        return {name: value for name in LAYOUT if (value := getattr(self, name)) is not None}

    def about(self, name: str) -> ColumnAnswers:
        return self.columns.get(name, ColumnAnswers())

    def remembered_about(self, name: str) -> ColumnAnswers:
        return self.remembered.get(name, ColumnAnswers())

    def with_layout(self, **given: Any) -> "Answers":
        """These answers, with a person's own about the layout. None takes one back."""
        remembered = tuple(name for name in self.remembered_layout if name not in given)
        return replace(self, **given, remembered_layout=remembered)

    def with_column(self, name: str, **given: Any) -> "Answers":
        """These answers, with more about one column. None takes one back.

        A role that only one column can have leaves the column that had it.
        """
        columns = dict(self.columns)
        if (role := given.get("role")) in ONE_COLUMN_ONLY:
            columns |= {n: replace(c, role=None) for n, c in columns.items() if c.role is role}
        columns[name] = replace(self.about(name), **given)
        return replace(self, columns={n: c for n, c in columns.items() if c != ColumnAnswers()})

    def with_roles(
        self, outcome: str | None = None, identifier: str | None = None, site: str | None = None
    ) -> "Answers":
        """These answers, with each of these roles moved to the named column."""
        answers, roles = self, (ColumnRole.OUTCOME, ColumnRole.IDENTIFIER, ColumnRole.SITE)
        for role, chosen in zip(roles, (outcome, identifier, site), strict=True):
            if chosen is not None:
                answers = answers.with_column(chosen, role=role)
        return answers

    def with_codebook_of(self, other: "Answers") -> "Answers":
        return replace(self, codebook=other.codebook, codebook_name=other.codebook_name)

    def as_guesses(self) -> "Answers":
        """The answers about columns as guesses about another file or sheet, with the codebook."""
        merged = Answers(columns=self.remembered)
        for name, own in self.columns.items():
            if own.measure not in (None, merged.about(name).measure):
                merged = merged.with_column(name, unit=None)  # It was another measure's.
            merged = merged.with_column(name, **own.given)
        return Answers(remembered=merged.columns).with_codebook_of(self)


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
