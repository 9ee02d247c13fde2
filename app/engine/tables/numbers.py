"""Numbers as people write them: either decimal mark, grouped digits, a bound, a unit."""

import math
import re
import unicodedata
from dataclasses import dataclass

from app.engine.errors import InputError
from app.engine.tables.meaning.vocabulary import is_unit
from app.engine.tables.texts import clean, quoted

_NUMBER = re.compile(
    r"(?P<bound>[<>]=?|[≤≥])? ?(?P<sign>[-+]?) ?(?P<currency>[$£€]?) ?"
    r"(?P<digits>\d(?:[\d.,]|[ '](?=\d{3}))*|[.,]\d+)(?P<exponent>[eE][-+]?\d{1,3})?"
    r" ?(?P<suffix>(?:[^\W\d_]|[%°/$£€]).{0,19})?",
)
_LOUD_FLAG = re.compile(r"^[↑↓]+ ?| ?(?:[↑↓*!]+|[(\[](?:HH?|LL?)[)\]]|HH|LL|(?i:high|low))$")
# Other ways to write a number, each with its usual form. `2+` and `4-` stay grades.
_OTHER_FORMS = tuple(
    (re.compile(pattern.replace("#", r"(\d[\d.,]*)"), re.IGNORECASE), usual)
    for pattern, usual in (
        (r"(?:less than|under|below|=<) ?#", r"<\1"),
        (r"(?:more than|greater than|over|above|=>) ?#", r">\1"),
        (r"# (?:or|and) (?:more|over|above|older)", r">\1"),
        (r"# or (?:less|fewer)", r"<\1"),
        (r"(\d{2,4}) ?\+", r">\1"),
        (r"\(#\)", r"-\1"),
        (r"# ?[x×*] ?10\^(-?\d\d?)", r"\1e\2"),
        (r"(?=..)#(?<=..)-", r"-\1"),
    )
)
_TWO_UNITS = (
    (re.compile(r"([1-7]) ?(?:'|′|ft) ?(1[01]|\d)? ?(?:\"|”|″|''|in)?", re.IGNORECASE), 12, "in"),
    (re.compile(r"(\d\d?) ?st ?(1[0-3]|\d)? ?(?(2)(?:lbs?)?|(?<!1st))", re.IGNORECASE), 14, "lb"),
)
# A gestation: `38+2`, `38w2d`, `38 2/7`. The names of weeks and days are in several languages.
_WEEKS_AND_DAYS = re.compile(
    r"(?P<weeks>\d\d?) ?(?P<named>w|wks?|weeks?|sa|ssw|sem|s(?= ?\+? ?\d))?"
    r"(?:(?: ?\+ ?|(?<=[a-z]),? ?| (?=\d/7))(?P<days>[0-6])"
    r"(?P<sure>/7| ?(?:d|days?|j|t))?(?:/40| ?(?:w|wks?|weeks|sa|ssw))?)?",
    re.IGNORECASE,
)
_SIGNS = str.maketrans("−–’·٫", "--'..")
_GROUPED = r"[1-9]\d{{0,2}}(?:(?:{0}\d{{3}})+|(?:{0}\d{{2}})+{0}\d{{3}})"
_FORMS = {
    mark: re.compile(rf"(?P<whole>\d*|{_GROUPED.format(group)})(?:\{mark}(?P<fraction>\d*))?")
    for mark, group in ((".", "[, ']"), (",", "[. ']"))
}
FLAGS = ("H", "L")  # High and low, or else hours and litres.
WEEKS = "weeks"
_LONGEST = 60
_LARGEST = 1e100  # Beyond this a number is no measurement, and its square would overflow.


@dataclass(frozen=True)
class WrittenNumber:
    """A number under each decimal mark; NaN where that mark makes no sense of it."""

    with_point: float
    with_comma: float
    bound: str = ""  # "<" or ">" for a censored value.
    suffix: str = ""
    maybe_weeks: bool = False  # `7+3` is weeks and days only in a column of gestations.

    @property
    def is_plausible(self) -> bool:
        """`5 mg` is a number, and `5 West` is a ward."""
        return not self.maybe_weeks and (not self.suffix or is_unit(self.suffix))

    @property
    def is_ambiguous(self) -> bool:
        return abs(self.with_point - self.with_comma) > 0

    @property
    def proven_mark(self) -> str | None:
        if math.isnan(self.with_point):
            return ","
        return "." if math.isnan(self.with_comma) else None

    def value(self, decimal_mark: str) -> float:
        """The column's mark settles only what the text leaves open: `4,2` is always 4.2."""
        return self.with_comma if (self.proven_mark or decimal_mark) == "," else self.with_point


def read_number(cleaned: str) -> WrittenNumber | None:
    if len(cleaned) > _LONGEST or not any(map(str.isdigit, cleaned)):
        return None
    if not cleaned.isascii():
        cleaned = "".join(map(_narrow, cleaned.translate(_SIGNS)))
    for pattern, parts, unit in _TWO_UNITS:
        if both := pattern.fullmatch(cleaned):
            total = float(parts * int(both[1]) + int(both[2] or 0))
            return WrittenNumber(total, total, suffix=unit)
    if gestation := _in_weeks(cleaned):
        return gestation
    if not (found := _NUMBER.fullmatch(_usual_form(_LOUD_FLAG.sub("", cleaned)))):
        return None
    point, comma = (_value(found, mark) for mark in ".,")
    if math.isnan(point) and math.isnan(comma):
        return None
    bound = (found["bound"] or " ")[0].replace("≤", "<").replace("≥", ">").strip()
    return WrittenNumber(point, comma, bound, found["suffix"] or found["currency"])


def parse_number(text: str) -> float:
    """One number that a person typed, with either decimal mark."""
    number = read_number(clean(text))
    if number is None or number.bound or number.suffix:
        problem = f"{quoted(text)} is not a number" if text.strip() else "This is blank"
        raise InputError(f"{problem}: type digits only, such as 23.5.")
    refuse_ambiguous(text, number)
    return number.value(".")


def refuse_ambiguous(text: str, number: WrittenNumber) -> None:
    """A typed `1.250` has a decimal point, as every page shows; `1,250` may be either."""
    if number.is_ambiguous and "," in text:
        small, large = sorted((number.with_point, number.with_comma), key=abs)
        raise InputError(
            f"{quoted(text)} could be {small:g} or {large:g}: type the one that you mean."
        )


def weeks_and_days(weeks: float) -> str:
    """38.29 as `38+2`."""
    return "{}+{}".format(*divmod(round(7 * weeks), 7))


def _in_weeks(text: str) -> WrittenNumber | None:
    found = _WEEKS_AND_DAYS.fullmatch(text)
    # `38` and `38 weeks` are ordinary numbers.
    if not found or not (found["days"] or (found["named"] and not is_unit(found["named"]))):
        return None
    weeks = int(found["weeks"]) + int(found["days"] or 0) / 7
    sure = found["named"] and found["sure"]
    return WrittenNumber(weeks, weeks, suffix=WEEKS, maybe_weeks=not sure)


def _usual_form(text: str) -> str:
    ordinary = text[:1].isdigit() and text[-1].isdigit() and "^" not in text
    for pattern, usual in () if ordinary else _OTHER_FORMS:
        if found := pattern.fullmatch(text):
            return found.expand(usual)
    return text


def _narrow(letter: str) -> str:
    """Full-width digits and signs, as East Asian keyboards type them."""
    return unicodedata.normalize("NFKC", letter) if "！" <= letter <= "～" else letter


def _value(found: re.Match[str], mark: str) -> float:
    parts = _FORMS[mark].fullmatch(found["digits"])
    if parts is None:
        return math.nan
    whole = re.sub(r"\D", "", parts["whole"]) or "0"
    value = float(f"{found['sign']}{whole}.{parts['fraction'] or 0}{found['exponent'] or ''}")
    return value if abs(value) < _LARGEST else math.nan
