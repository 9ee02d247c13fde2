"""Finding the header among the first rows, and naming the columns from it."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from app.engine.tables.dates import read_date
from app.engine.tables.grid import Grid, Rows
from app.engine.tables.meaning.vocabulary import is_unit, names_identifier
from app.engine.tables.numbers import read_number
from app.engine.tables.texts import clean, means_no_value

HEAD_ROWS = 80
_CANDIDATE_ROWS = 50
_PLAIN = re.compile(r"-?[0-9]+([.,][0-9]+)?")
_PAIR = re.compile(r"\d+ ?/ ?\d+")
_BRACKETED = re.compile(r"[(\[](.+)[)\]]")


class _Shape(Enum):
    BLANK = auto()
    MISSING = auto()
    VALUE = auto()
    WORD = auto()


@dataclass(frozen=True)
class Heading:
    name: str
    headers: tuple[str, ...] = ()
    unit: str | None = None


class Head:
    """The first rows of a grid that hold anything, cleaned. Rows are counted within them."""

    def __init__(self, rows: list[list[str]]) -> None:
        self.rows = rows
        shape = cache(_shape)
        self.shapes = [list(map(shape, row)) for row in rows]
        columns = list(zip(*self.shapes, strict=True))
        self.numeric = [number for number, shapes in enumerate(columns) if _is_numeric(shapes)]

    @classmethod
    def of(cls, grid: Grid, rows: Rows) -> "Head":
        cleaned = cache(clean)
        return cls([list(map(cleaned, row)) for row in grid.rows(rows[:HEAD_ROWS])])

    def is_another_header(self, row: list[str]) -> bool:
        """Whether a later row has only words, and different ones where these rows have numbers."""
        cells = [clean(cell) for cell in row]
        shapes = [_shape(cell) for cell in cells]
        words = {cells[number] for number in self.numeric if shapes[number] is _Shape.WORD}
        return _Shape.VALUE not in shapes and len(words) >= 2

    def find_header(self) -> int | None:
        """The row that best names the columns, or None where the first rows are already data."""
        first = self.first_full_row()
        candidates = []
        for row in range(min(len(self.rows), _CANDIDATE_ROWS)):
            if self._names_numbers(row):
                candidates.append(row)
            elif row > first + 2 and candidates and self._count(row, _Shape.VALUE):
                break
        candidates = [row for row in candidates if not self._follows_data(row)]
        uncommented = [row for row in candidates if not self.rows[row][0].startswith("# ")]
        best = max(uncommented or candidates, key=self._distinct_words, default=None)
        if best is not None and 2 * self._filled(best) >= self._filled(first):
            return best
        return first if not self.numeric or self._differs_from_data(first) else None

    def first_full_row(self) -> int:
        """The first row that is not a title."""
        filled = [self._filled(row) for row in range(len(self.rows))]
        usual = sorted(filled)[len(filled) * 3 // 4]
        return next(row for row, count in enumerate(filled) if count > usual / 2)

    def has_second_row(self, header: int) -> bool:
        """Whether the row below the header holds units or more names, and no patient."""
        row = header + 1
        if row + 1 >= len(self.rows) or not self._count(row, _Shape.WORD):
            return False
        cells = [cell for cell in self.rows[row] if cell and not means_no_value(cell)]
        units = sum(bool(stated_unit(cell)) for cell in cells)
        if self._count(row, _Shape.VALUE) > units:
            return False
        words = {self.rows[row][n] for n in self.numeric if self.shapes[row][n] is _Shape.WORD}
        lacks_patient = not self.rows[row][0] and all(later[0] for later in self.rows[row + 1 :])
        in_numbers = sum(bool(stated_unit(word)) for word in words)
        return 2 * in_numbers > len(words) or len(words) >= (2 if lacks_patient else 3)

    def headings(self, header: int, second_row: bool) -> list[Heading]:
        names = self.rows[header]
        below = self.rows[header + 1] if second_row else [""] * len(names)
        counts = Counter(names)
        above = self.rows[header - 1] if header else [""] * len(names)
        groups = _spread(above) if any(above[1:]) else [""] * len(names)
        headings = []
        for number, (name, spread) in enumerate(zip(names, _spread(names), strict=True)):
            unit = stated_unit(below[number])
            detail = "" if unit or means_no_value(below[number]) else below[number]
            merged = not name or (names[number + 1 : number + 2] == [""] and below[number + 1])
            if detail and (merged or counts[name] > 1):
                parts = [spread, detail]
            elif counts[name] > 1 and name:
                parts = [groups[number], name]
            else:
                parts = [name or above[number]]
            full = " ".join(filter(None, parts))
            headers = tuple(dict.fromkeys(filter(None, [full, *parts, detail])))
            headings.append(Heading(full, headers, unit))
        return headings

    def _count(self, row: int, shape: _Shape) -> int:
        return self.shapes[row].count(shape)

    def _filled(self, row: int) -> int:
        return len(self.rows[row]) - self._count(row, _Shape.BLANK)

    def _distinct_words(self, row: int) -> tuple[bool, int]:
        cells = [cell for cell in self.rows[row] if cell]
        values = self._count(row, _Shape.VALUE)
        units = sum(bool(stated_unit(cell)) for cell in cells)
        return 2 * units <= len(cells), len(set(cells)) - values

    def _names_numbers(self, row: int) -> bool:
        shapes = [self.shapes[row][number] for number in self.numeric]
        return shapes.count(_Shape.WORD) > shapes.count(_Shape.VALUE)

    def _follows_data(self, row: int) -> bool:
        earlier = [
            above
            for above in range(row)
            if self._count(above, _Shape.VALUE) and self._filled(above) >= self._filled(row)
        ]
        return len(earlier) > 2

    def _differs_from_data(self, row: int) -> bool:
        """Whether a row with numbers in it is a header all the same, as in `id,2023,2024`."""
        cells = [cell for cell in self.rows[row] if cell]
        if len(cells) > 3 and cells == [str(number) for number in range(len(cells))]:
            return True
        if self.rows[row][0] and self.shapes[row][0] is _Shape.WORD:
            own = not any(letter.isdigit() for letter in cells[0])
            return 0 in self.numeric or (own and names_identifier(cells[0]))
        return not self._count(row, _Shape.VALUE)


def stated_unit(cell: str) -> str | None:
    inner = bracketed[1].strip() if (bracketed := _BRACKETED.fullmatch(cell)) else cell
    return inner if is_unit(inner) else None


def _shape(cell: str) -> _Shape:
    if not cell:
        return _Shape.BLANK
    if _PLAIN.fullmatch(cell):
        return _Shape.VALUE
    if means_no_value(cell):
        return _Shape.MISSING
    number = read_number(cell)
    if number and (number.is_plausible or (number.maybe_weeks and "+" in cell)):
        return _Shape.VALUE
    return _Shape.VALUE if _PAIR.fullmatch(cell) or read_date(cell) else _Shape.WORD


def _is_numeric(shapes: tuple[_Shape, ...]) -> bool:
    if _Shape.VALUE not in shapes:
        return False
    later = shapes[shapes.index(_Shape.VALUE) :]
    return later.count(_Shape.VALUE) > later.count(_Shape.WORD)


def _spread(cells: list[str]) -> list[str]:
    """A merged cell's text is stored only in its first column."""
    spread, last = [], ""
    for cell in cells:
        last = cell or last
        spread.append(last)
    return spread
