"""The common ways to write a number or a date, read by Arrow a whole column at a time."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.tables.grid import mask

_NUMBER = r"^-?[0-9]{1,30}(\%s[0-9]{1,25})?$"
_ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,6})?)?Z?)?$"
_YEAR_LAST = (
    r"^(?P<first>[0-9]{1,2})%s(?P<second>[0-9]{1,2})%s(?P<year>[1-9][0-9]{3})"
    r"(?: (?P<hours>[0-9]{1,2}):(?P<minutes>[0-5][0-9])(?::(?P<seconds>[0-5][0-9]))?"
    r"(?: (?P<half>[AP])M)?)?$"
)

Moments = NDArray[np.datetime64]


def plain_numbers(texts: pa.Array, decimal_mark: str) -> NDArray[np.float64]:
    """The texts that are only digits and this decimal mark; NaN for every other."""
    plain = pc.match_substring_regex(texts, _NUMBER % decimal_mark)
    digits = texts if plain.true_count == len(texts) else texts.filter(plain)
    if decimal_mark != ".":
        digits = pc.replace_substring(digits, decimal_mark, ".")
    values = np.full(len(texts), np.nan)
    values[mask(plain)] = digits.cast(pa.float64()).to_numpy()
    return values


def plain_moments(texts: pa.Array, date_format: str) -> Moments:
    """The texts that are real dates in ISO's form or the column's own; NaT for every other."""
    if not date_format.startswith("%Y"):
        return _year_last(texts, date_format)
    is_iso = pc.match_substring_regex(texts, _ISO_DATE)
    iso = pc.if_else(is_iso, texts, None) if is_iso.false_count else texts
    iso = pc.utf8_rtrim(iso, "Z") if pc.ends_with(iso, "Z").true_count else iso
    with suppress(pa.ArrowInvalid):  # Arrow is faster, but stops at a day that does not exist.
        return np.array(iso.cast(pa.timestamp("us")), "datetime64[us]")
    moments = pd.to_datetime(iso.to_pandas(), format="ISO8601", errors="coerce", cache=False)
    return moments.to_numpy("datetime64[us]", copy=True)


def _year_last(texts: pa.Array, date_format: str) -> Moments:
    # Arrow's own strptime would turn 31 February into a day of March.
    separator = f"\\{date_format[2:].partition('%')[0]}"
    *parts, half = pc.extract_regex(texts, _YEAR_LAST % (separator, separator)).flatten()
    first, second, year, hours, minutes, seconds = (
        pc.ascii_lpad(part.fill_null(""), 1, "0").cast(pa.int64()).to_numpy() for part in parts
    )
    day, month = (first, second) if date_format.startswith("%d") else (second, first)
    morning, evening = (mask(pc.equal(half.fill_null(""), letter)) for letter in "AP")
    real = (month >= 1) & (month <= 12) & (hours <= np.where(morning | evening, 12, 23))
    hours = np.where(morning | evening, hours % 12 + 12 * evening, hours)
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    real &= days.astype("datetime64[M]") == months
    moments = days + (3600 * hours + 60 * minutes + seconds).astype("timedelta64[s]")
    return np.where(real, moments.astype("datetime64[us]"), np.datetime64("NaT", "us"))
