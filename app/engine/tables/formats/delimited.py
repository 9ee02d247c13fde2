"""CSV, TSV and their relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from app.engine.errors import InputError
from app.engine.tables.answers import Assumption
from app.engine.tables.formats.arrow_threads import lending
from app.engine.tables.formats.encodings import (
    NOT_A_TABLE,
    as_utf8,
    detect_encoding,
)
from app.engine.tables.formats.quoting import refuse_stray_quotes
from app.engine.tables.grid import Dialect, Grid, one_chunk, text_array
from app.engine.tables.limits import MEGABYTE, Limits
from app.engine.tables.spooling import keep_arrays, keep_batches

_SEPARATORS = "\t;|,"  # On a tie the rarer sign wins, since commas also mark decimals.
_RARE_SEPARATORS = "~^:"
_SAMPLE_BYTES = 256_000
_SAMPLE_LINES = 60
_BLOCK_BYTES = 1 << 22
_PREAMBLE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_OTHER_TEXT = re.compile(r'\s*(%PDF|<\?xml|<!doctype|<html|<table|\{\\rtf|\[?\s*\{\s*")', re.I)
_COMMA_NUMBER = re.compile(r"[-<> ]*\d+(,\d+)?")

csv.field_size_limit(_BLOCK_BYTES)


def read_delimited(data: bytes, encoding: str | None, limits: Limits) -> Grid:
    data = data.removesuffix(b"\x1a")  # DOS marks the end of a file so.
    if not data:
        raise InputError("The file is empty.")
    given, encoding = encoding, encoding or detect_encoding(data)
    data = as_utf8(data, encoding, limits)
    declared = _PREAMBLE.match(data)
    data = data[declared.end() :] if declared else data
    sample = data[:_SAMPLE_BYTES].decode(errors="ignore")
    if not sample.strip():
        raise InputError("The file is empty.")
    if len(_CONTROL.findall(sample)) > len(sample) / 200 or _OTHER_TEXT.match(sample):
        raise InputError(NOT_A_TABLE)
    separator = declared[1].decode() if declared else _detect_separator(sample)
    _check_length(data, _usual_width(sample, separator) if separator != " " else 1, limits)
    if separator == " " and '"' not in sample:
        data = re.sub(rb"(?m)^ +| +(?= |\r|$)", b"", data)  # Columns lined up with spaces.
        sample = data[:_SAMPLE_BYTES].decode(errors="ignore")
    line_end = re.search(r"\r\n|\r|\n", re.sub(r'"[^"]*"', "", sample))
    dialect = Dialect(
        separator=separator,
        line_end=line_end[0] if line_end else "\n",
        encoding=encoding,
        preamble=declared[0].decode() if declared else "",
        bare_empty_lines=not re.search(rf"(^|[\r\n]){re.escape(separator)}+[\r\n]", sample),
    )
    grid = _parse(data, dialect, _usual_width(sample, separator), limits)
    if given or encoding.lower().startswith("utf"):
        return grid
    told = Assumption(f"Read the text as {encoding}. If letters look wrong, name another encoding.")
    return replace(grid, assumptions=(*grid.assumptions, told))


def _check_length(data: bytes, width: int, limits: Limits) -> None:
    """Without quotation marks each line is a row, so a long file is refused before it is split."""
    if len(data) > limits.rows and b'"' not in data:
        codes = np.frombuffer(data, np.uint8)
        blocks = np.array_split(codes, len(data) // _SAMPLE_BYTES + 1)
        limits.check_shape(
            sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks) - 1, width
        )


def _detect_separator(sample: str) -> str:
    lines = [line for line in sample.splitlines()[:_SAMPLE_LINES] if line.strip()] or [""]
    text = "\n".join(lines)
    if "," not in lines[0] and "," in text and all(map(_COMMA_NUMBER.fullmatch, lines[1:])):
        return ";"  # One column of numbers with decimal commas.
    signs = [sign for sign in _SEPARATORS if sign in text]
    if len(signs) < 2:
        return signs[0] if signs else _rare_separator(lines)
    # Importing CleverCSV takes longer than splitting most files.
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    dialects = [SimpleDialect(sign, '"', "") for sign in signs]
    scores = ConsistencyDetector().compute_consistency_scores(text, dialects)
    return str(max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter)


def _rare_separator(lines: list[str]) -> str:
    for sign in _RARE_SEPARATORS:
        if len({line.count(sign) for line in lines}) == 1 and lines[0].count(sign) > 1:
            return sign
    if not re.search(r"[\d\"] +[-\d\"]|\S  +\d", "\n".join(lines[1:])):
        return ","
    widths = {
        len(row)
        for row in csv.reader(map(str.strip, lines[1:]), delimiter=" ", skipinitialspace=True)
    }
    if len(widths) == 1:
        return " "
    if len(re.findall(r"\S  +(?=\S)", lines[0])) > 1:
        raise InputError("The columns are lined up with spaces and have gaps: save it as CSV.")
    return ","


def _usual_width(sample: str, separator: str) -> int:
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator)
    return Counter(len(row) for row in islice(rows, 500) if row).most_common(1)[0][0]


def _parse(data: bytes, dialect: Dialect, width: int, limits: Limits) -> Grid:
    """Arrow reads the lines of the usual width, and hands over the others."""
    limits.check_shape(0, width)
    uneven: dict[int, str] = {}
    widest = width

    def keep(row: pyarrow.csv.InvalidRow) -> str:
        nonlocal widest
        uneven[row.number - 1], widest = row.text, max(widest, row.actual_columns)
        fits = row.number - 1 <= min(limits.rows, limits.cells // widest)
        return "skip" if fits and widest <= limits.columns else "error"

    def within_limits(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        count = 0
        for batch in batches:
            count += batch.num_rows
            limits.check_shape(count + len(uneven) - 1, widest)
            yield batch

    names, quoted = [str(number) for number in range(width)], b'"' in data
    reading = partial(pyarrow.csv.ReadOptions, column_names=names, block_size=_BLOCK_BYTES)
    parsing = partial(
        pyarrow.csv.ParseOptions, delimiter=dialect.separator, ignore_empty_lines=False
    )
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    if not quoted and dialect.line_end != "\r" and not limits.on_disk:  # So its length is known.
        # Most files are even, and only those can be split on every core: threads number no lines.
        with suppress(pa.ArrowInvalid):
            with lending() as lend:
                even = pyarrow.csv.read_csv(
                    pa.BufferReader(lend(memoryview(data))), reading(), parsing(), as_text
                )
            limits.check_shape(even.num_rows - 1, width)
            columns, even = even.columns, None
            for number in range(width):  # Each column's chunks go before the next is joined.
                columns[number] = one_chunk(columns[number])
            return Grid(columns=columns, dialect=dialect)

    def stream(view: memoryview, handler: Callable[[pyarrow.csv.InvalidRow], str]) -> pa.Table:
        reader = pyarrow.csv.open_csv(
            pa.BufferReader(view),
            reading(use_threads=False),
            parsing(newlines_in_values=quoted, invalid_row_handler=handler),
            as_text,
        )
        return keep_batches(within_limits(reader), reader.schema, limits.on_disk)

    try:
        with lending() as lend:
            even = stream(lend(memoryview(data)), lend(partial(keep)))
    except pa.ArrowInvalid as error:
        limits.check_shape(max(uneven, default=0), widest)
        if "UTF8" in str(error):
            raise InputError("The file is not UTF-8 text: save it as CSV UTF-8.") from error
        if "straddl" in str(error):
            cause = "check its quotes, or shorten it" if quoted else "shorten it"
            limit = f"{_BLOCK_BYTES / MEGABYTE:.0f} MB"
            raise InputError(f"A row is longer than the limit of {limit}: {cause}.") from error
        hint = ": check its quotes" if quoted else ""
        raise InputError(f"The file's lines cannot be split into cells{hint}.") from error
    columns = keep_arrays(map(one_chunk, even.columns), limits.on_disk)
    grid = _with_uneven(columns, uneven, dialect, limits.on_disk)
    if quoted:
        refuse_stray_quotes(grid, data, dialect.separator, width)
    return grid


def _with_uneven(
    columns: list[pa.Array], lines: dict[int, str], dialect: Dialect, on_disk: bool
) -> Grid:
    if not lines:
        return Grid(columns=columns, dialect=dialect)
    uneven = {
        row: next(csv.reader(io.StringIO(line, newline=""), delimiter=dialect.separator), [])
        for row, line in lines.items()
    }
    even = len(columns[0])
    height, width = even + len(uneven), max(len(columns), *map(len, uneven.values()))
    widths = np.full(height, len(columns), np.int32)
    widths[list(uneven)] = [len(row) for row in uneven.values()]
    order = np.empty(height, np.int64)
    order[np.argsort(widths != len(columns), kind="stable")] = np.arange(height)

    def merged(number: int) -> pa.Array:
        usual = columns[number] if number < len(columns) else pa.repeat("", even)
        others = text_array([row[number] if number < len(row) else "" for row in uneven.values()])
        return pa.concat_arrays([usual, others]).take(order)

    return Grid(
        columns=keep_arrays(map(merged, range(width)), on_disk), dialect=dialect, widths=widths
    )
