"""A key to the codes, typed under the table: `1 = male`, or a code and its label side by side."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from app.engine.measures.words import fold
from app.engine.tables.grid import Grid, Rows
from app.engine.tables.texts import clean, means_no_value

Line = dict[int, str]  # A row's filled cells, by column.

_LONGEST_LEGEND = 200
_PATIENTS_STUDIED = 200
_MOST_CODES = 15
_TITLE = re.compile(
    r"((colou?r |data |variable )?(keys?|legenda?|l[eé]gende|leyenda|codes|coding|code ?book"
    r"|dictionary|abbreviations|kodierung|codage|c[oó]digos)( (to|for|of) .*)?) ?(:.*)?",
    re.IGNORECASE,
)
_HEADING = re.compile(
    r"(code|value|label|meaning|description|definition|variable|column|field|note)s? ?:?",
    re.IGNORECASE,
)
_LETTER = r"[^\W\d_]"
_ENTRY = re.compile(
    rf"(?=.*{_LETTER})[^=<>]*[^=<> ] ?= ?[^=].*"  # `1 = male`, `male=1`, `sex: 1=m, 2=f`
    rf"|(.*[:(] ?)?(-?\d{{1,3}} ?[-–:)]|\d\.|[A-Z]{{1,3}}( [-–]|:)) ?{_LETTER}{{2}}.*"  # `1 - male`
)
_CODE = re.compile(r"-?\d{1,4}|[A-Z]{1,3}")
_NUMERIC = re.compile(r"[-<>.,]*\d[-\d.,:/ ]*$")
_WORDS = re.compile(rf"{_LETTER}{{2}}")


def find_legend(grid: Grid, header: int | None, body: Rows) -> Rows:
    """The last rows, where they explain codes and none of them could be a patient."""
    if len(body) < 2 or not _is_wordy(_lines(grid, body[-1:])[0]):
        return body[:0]
    names = {fold(name) for name in grid.rows([header])[0]} - {""} if header is not None else set()
    tail = body[1:][-_LONGEST_LEGEND:]
    lines, start = _lines(grid, tail), len(tail)
    while start and _is_wordy(lines[start - 1]):
        start -= 1
    for first in range(start, len(tail)):
        place = len(body) - len(tail) + first
        after_gap = body[place] - body[place - 1] > 1
        if not (_explains(lines[first], names) or (after_gap and _is_pair(lines[first], names))):
            continue
        above = _Patients.of(_lines(grid, body[:place][-_PATIENTS_STUDIED:]))
        if above.resemble(lines[first]):
            continue
        if _is_legend(lines[first:], names, above):
            return tail[first - (first > start and _is_title(lines[first - 1], above)) :]
    return body[:0]


@dataclass(frozen=True)
class _Patients:
    """What the rows above a possible key hold."""

    columns: dict[int, Counter[str]]
    numeric: set[int]
    worded_as_entries: set[int]  # Some exports write every answer as `1 = yes`.
    codes: set[str]

    @classmethod
    def of(cls, lines: Sequence[Line]) -> "_Patients":
        columns: dict[int, Counter[str]] = {}
        for line in lines:
            for number, text in line.items():
                columns.setdefault(number, Counter())[text] += 1

        def mostly(pattern: re.Pattern[str], share: float) -> set[int]:
            return {
                number
                for number, texts in columns.items()
                if sum(n for text, n in texts.items() if pattern.match(text))
                > share * texts.total()
            }

        coded = (c for c in columns.values() if len(c) <= min(_MOST_CODES, c.total() / 2))
        codes = {text for texts in coded for text in texts}
        return cls(columns, mostly(_NUMERIC, 0.5), mostly(_ENTRY, 0.3), codes)

    def resemble(self, line: Line) -> bool:
        """Whether each cell is worded as its column's own are."""
        return all(
            number in self.worded_as_entries or text in self.columns.get(number, ())
            for number, text in line.items()
        )

    def has_misfit(self, line: Line) -> bool:
        """Words where numbers belong, or a cell in a column that the patients leave empty."""
        return any(
            number not in self.columns
            or (number in self.numeric and _WORDS.search(text) and not means_no_value(text))
            for number, text in line.items()
        )

    def names_a_patient(self, line: Line) -> bool:
        """Whether the row starts with a new identifier, written as the others are."""
        first = min(self.columns)
        known, text = self.columns[first], line.get(first, "")
        if text in known or len(known) <= known.total() / 10 or not re.search(r"\d", text):
            return False
        if text.isdecimal():  # A code such as 0 or 99 is not the next patient's number.
            last = max((int(each) for each in known if each.isdecimal()), default=None)
            return last is not None and last < int(text) and not re.fullmatch("9{2,}", text)
        return _outline(text) in map(_outline, known)


def _is_legend(lines: Sequence[Line], names: set[str], above: _Patients) -> bool:
    if any(map(above.names_a_patient, lines)):
        return False
    titled = any(_TITLE.fullmatch(text) for text in lines[0].values())
    entries = 0
    for line in lines:
        if not any(re.search(r"\w", text) for text in line.values()):
            continue  # A ruled line.
        if _explains(line, names):
            entries += sum(max(t.count("="), 1) for t in line.values() if _ENTRY.fullmatch(t))
        elif _is_pair(line, names) and above.has_misfit(line):
            entries += titled or not above.codes.isdisjoint(line.values())
        elif titled and (above.has_misfit(line) or 2 * len(line) <= len(above.columns)):
            entries += 1
        elif len(line) > 1 or " " not in next(
            iter(line.values())
        ):  # A remark may stand among them.
            return False
    return entries >= (1 if titled else 2)


def _is_title(line: Line, above: _Patients) -> bool:
    """A title in any language: words alone, each where the patients have numbers."""
    return all(
        number in above.numeric and not re.search(r"\d", text) and not means_no_value(text)
        for number, text in line.items()
    )


def _explains(line: Line, names: set[str]) -> bool:
    """Whether the row holds only titles, names of columns and entries such as `1 = male`."""
    return all(
        fold(text) in names or any(form.fullmatch(text) for form in (_TITLE, _HEADING, _ENTRY))
        for text in line.values()
    )


def _is_pair(line: Line, names: set[str]) -> bool:
    """Whether the row holds only codes, each beside its label."""
    texts = [text for text in line.values() if fold(text) not in names and text != "="]
    codes, labels = texts[::2], texts[1::2]
    return (
        len(codes) == len(labels) > 0
        and all(map(_CODE.fullmatch, codes))
        and all(map(_WORDS.search, labels))
    )


def _is_wordy(line: Line) -> bool:
    """A key has a label for each number, whereas most patients' rows are mainly numbers."""
    numbers = sum(bool(_NUMERIC.match(text)) for text in line.values())
    return 0 < len(line) >= 2 * numbers


def _outline(text: str) -> str:
    return re.sub(r"\d+", "0", text)


def _lines(grid: Grid, rows: Rows) -> list[Line]:
    return [
        {number: text for number, cell in enumerate(row) if (text := clean(cell))}
        for row in grid.rows(rows)
    ]
