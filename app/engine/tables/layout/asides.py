"""Rows that hold no patient: totals, remarks, ruled lines, section titles, further headers."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.tables.grid import Grid, Rows, is_blank, mask, text_array
from app.engine.tables.layout.headers import HEAD_ROWS, Head
from app.engine.tables.plain import plain_numbers
from app.engine.tables.texts import clean

_FOOTER_ROWS = 20
_MOST_STUDIED = 200
_LEAST_SUM = 10  # Smaller numbers add up by chance.
_TOTAL = r"((grand|sub|sous)[ -]?)?(totals?|totale|totaal)|(zwischen)?summe|gesamt|sum"
_SUMMARY = re.compile(
    rf"({_TOTAL}|mean|average|avg|median|mittelwert|moyenne|promedio|sd|std\.? ?dev|stdev"
    r"|min(imum)?|max(imum)?|count)( (rows|records|patients|\(.*\)))? ?:?",
    re.IGNORECASE,
)
_REMARK = re.compile(
    r"[#*†]|n ?=|\(?\d+ (rows?|records?|patients?)\b|(sources?|notes?|totals?|exported"
    r"|generated|printed|created|page|end of|report|confidential)\b",
    re.IGNORECASE,
)
_APPENDIX = re.compile(r"(summary( statistics)?|statistics|notes?) ?(:.*)?", re.IGNORECASE)
_RULE = r"[-=_+:`| ]*"
_SUBTOTAL = rf"(?i:(.* )?({_TOTAL})( .*)?:?)"
# Rows that describe the columns: a laboratory's ranges, or the keys in a Qualtrics export.
_REFERENCE = r"(?i:ref\.?|(ref\.?|reference|normal) (ranges?|values)|\{.ImportId.*)"
_TITLE = r"#? ?\pL[\pL.:]* .*"


def find_interruptions(grid: Grid, body: Rows, capped: bool) -> Rows:
    """Ruled lines, reference ranges, section titles and subtotals, among the patients.

    The first edition's search was `capped`, and took any further ones for patients.
    """
    leading = next((c for c in grid.columns if not is_blank(c.take(body[:HEAD_ROWS])).all()), None)
    if leading is None or len(grid.columns) < 2:
        return body[:0]
    # Most tables start with a code, which this quick test passes over.
    coded = mask(pc.and_not(pc.ascii_is_alnum(leading), pc.ascii_is_alpha(leading)))
    rows = body[~coded[body]]
    labels = leading.take(rows)
    odd = _matches(labels, f"{_RULE}|{_SUBTOTAL}|{_REFERENCE}|{_TITLE}")
    rows, labels = rows[odd], labels.filter(odd)
    if not len(rows):
        return rows

    def labelled(pattern: str) -> Rows:
        chosen = rows[_matches(labels, pattern)]
        return chosen if 2 * len(chosen) <= len(body) else chosen[:0]  # Patients may be named so.

    ruled, titles = labelled(_RULE), labelled(_TITLE)
    for column in grid.columns:
        ruled = ruled[_matches(column.take(ruled), _RULE)] if len(ruled) else ruled
    named = labelled(_SUBTOTAL)
    totals = _subtotals(grid, body, named[:_MOST_STUDIED])
    if not capped and 2 * len(totals) > _MOST_STUDIED < len(named):  # The label means a sum here.
        totals = _subtotals(grid, body, named)
    titles = np.setdiff1d(titles, [*totals, *find_footer(grid, body)])
    titles = titles[:0] if capped and len(titles) > _MOST_STUDIED else _without_values(grid, titles)
    references = np.intersect1d(labelled(_REFERENCE), body[:2])
    return np.unique(np.concatenate([ruled, titles, totals, references]))


def _matches(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return mask(pc.match_substring_regex(cells, f"^({pattern})$"))


def _without_values(grid: Grid, titles: Rows) -> Rows:
    """All of these rows or none: if some have values, the others are patients who have none."""
    if len(grid.columns) < 3:
        return titles[:0]
    starts = range(0, len(titles), _MOST_STUDIED)
    rows = (row for start in starts for row in grid.rows(titles[start : start + _MOST_STUDIED]))
    alone = all(sum(bool(cell.strip()) for cell in row) == 1 for row in rows)
    return titles if alone else titles[:0]


def _subtotals(grid: Grid, body: Rows, labelled: Rows) -> Rows:
    """Only a sum proves a total, since `Total` is also a kind of hip replacement."""
    places = np.searchsorted(body, labelled)
    starts = [0, *(places[:-1] + 1)]
    sections = (body[start : place + 1] for start, place in zip(starts, places, strict=False))
    return labelled[np.array([any(_sums(grid, section, 2)) for section in sections], bool)]


def _sums(grid: Grid, rows: Rows, least_terms: int) -> Iterator[bool]:
    """For each filled cell of the last row, whether it is the sum of those above it."""
    for column in (column for column in grid.columns if column[rows[-1]].as_py().strip()):
        numbers = plain_numbers(pc.replace_substring(column.take(rows), ",", "."), ".")
        terms = np.nan_to_num(numbers[:-1])
        many = np.count_nonzero(terms) >= least_terms and numbers[-1] > _LEAST_SUM
        yield bool(many and np.isclose(terms.sum(), numbers[-1], rtol=1e-3))


def find_footer(grid: Grid, body: Rows) -> Rows:
    tail = body[1:][-_FOOTER_ROWS:]
    rows = [[text for cell in row if (text := clean(cell))] or [""] for row in grid.rows(tail)]
    leading = [clean(cell) for cell in grid.columns[0].take(body[:HEAD_ROWS]).to_pylist()]
    after_gap = np.diff(body[-len(tail) - 1 :]) > 1
    appended = (n for n, row in enumerate(rows) if after_gap[n] and _APPENDIX.fullmatch(row[0]))
    start = next(appended, len(tail))
    while start:
        place = len(body) - len(tail) + start - 1
        if not (_is_footer(grid, rows[start - 1], leading[:place]) or _adds_up(grid, body, place)):
            break
        start -= 1
    return tail[start:]


def _is_footer(grid: Grid, cells: list[str], leading: list[str]) -> bool:
    label = cells[0]
    if label in leading:
        return False
    if _SUMMARY.fullmatch(label):  # Max may be a patient, so it needs more than its name.
        return label.casefold() not in {"max", "min"} or not leading[0].isalpha()
    sparse = len(cells) == 1 or len(cells) <= min(2, len(grid.columns) / 3)
    if sparse and _REMARK.match(label) and not _REMARK.match(leading[0]):
        return not label.startswith("#") or " " in label
    words = len(label.split())
    longest = max(len(text.split()) for text in leading[: max(len(leading) // 2, 1)])
    return len(cells) == 1 < len(grid.columns) and words > longest + 1


def _adds_up(grid: Grid, body: Rows, place: int) -> bool:
    """Whether a row with no label holds only the sums of the rows above it."""
    unlabelled = not grid.columns[0][body[place]].as_py().strip()
    return unlabelled and all(_sums(grid, body[: place + 1], 3))


def find_repeated_headers(grid: Grid, header: int, body: Rows) -> Rows:
    """Reports repeat their header on each page, and so do files that were pasted together."""
    rows = _like_header(grid, header, body)
    for cells in grid.columns if len(rows) else ():
        folded = _folded(cells.take(np.append(rows, header)))
        rows = rows[mask(pc.equal(folded[:-1], folded[-1]))]
    return rows


def find_second_header(grid: Grid, header: int, body: Rows) -> int | None:
    """A row that names other columns, after a gap or in place of a repeated header."""
    after_gaps = body[1:][np.diff(body) > 1][:_MOST_STUDIED]
    suspects = np.union1d(after_gaps, _like_header(grid, header, body)[:_MOST_STUDIED])
    suspects = suspects[(suspects > body[0]) & (suspects < body[-1])]
    if not len(suspects):
        return None
    head = Head.of(grid, body[body < suspects[0]])
    rows = zip(suspects.tolist(), grid.rows(suspects), strict=True)
    return next((row for row, cells in rows if head.is_another_header(cells)), None)


def _like_header(grid: Grid, header: int, body: Rows) -> Rows:
    """The rows that start with one of the header's cells."""
    [names] = grid.rows([header])
    number = next(number for number, name in enumerate(names) if name.strip())
    spellings = [
        spelling
        for name in filter(None, map(clean, names))
        for spelling in (name, name.lower(), name.upper(), name.title(), f"\ufeff{name}")
    ]
    return body[mask(pc.is_in(grid.columns[number], text_array([*spellings, names[number]])))[body]]


def _folded(cells: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_trim(cells, " \ufeff"))
