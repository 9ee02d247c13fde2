"""Numbers and counts as every page, report and reason writes them."""

import math
from collections.abc import Sequence

_MOST_DECIMALS = 3


def plain_number(value: float, decimals: int = 6) -> str:
    """A number as a cell holds it: no exponent, no grouping, no trailing zeros; NaN is blank."""
    if math.isnan(value):
        return ""
    text = f"{value:.{decimals}f}"
    text = text.rstrip("0").rstrip(".") if "." in text else text
    return "0" if text == "-0" else text


def readable_number(value: float) -> str:
    """A number for a sentence. Many decimals are a machine's: 7.29980469 reads as 7.3."""
    text = plain_number(value)
    if len(text.partition(".")[2]) <= _MOST_DECIMALS:
        return text
    return plain_number(value, max(1, _MOST_DECIMALS - math.floor(math.log10(abs(value)))))


def grouped_number(value: float | None, decimals: int = 0) -> str:
    """A number for a table on a page: `1,204`, or a dash for none."""
    return "–" if value is None or math.isnan(value) else f"{value:,.{decimals}f}"


def upper_first(text: str) -> str:
    """Unlike `capitalize`, this leaves "HbA1c" and "BMI" as they are."""
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 value`, `1,204 values`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    """`a`, `a and b`, `a, b and c`."""
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def abridged(words: Sequence[str], noun: str, most: int = 8) -> str:
    """As `listed`, but a long list ends in a count such as `12 other columns`."""
    others = len(words) - most
    return listed([*words[:most], counted(others, noun)] if others > 0 else words)
