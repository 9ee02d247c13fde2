"""Which columns identify patients, order their visits, hold the outcome or name people."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from app.engine.tables.columns import ColumnRole, Kind
from app.engine.tables.declarations import EVENT, Datatype
from app.engine.tables.meaning import vocabulary as words
from app.engine.tables.meaning.declared import is_quantity
from app.engine.tables.meaning.keys import (
    find_shared_keys,
    is_patient_number,
    is_record_number,
    key_rank,
)
from app.engine.tables.meaning.names import holds_names
from app.engine.tables.meaning.profile import Profile

_CONTACT = (
    r"^\s*[^@\s]+@[^@\s]+\.[A-Za-z]{2,}\s*$"
    r"|^\s*(\+[0-9][0-9 ().-]{8,}|\(?[0-9]{3}\)?[ .-][0-9]{3}[ .-][0-9]{4}|0[0-9]{2,4} [0-9 ]{6,})$"
    r"|^[0-9]{3}-[0-9]{2}-[0-9]{4}$|^[A-Z]{1,2}[0-9][0-9A-Z]? [0-9][A-Z]{2}$"
    r"|^[0-9]+[a-z]?,? .* (?i:street|st|road|rd|avenue|ave|lane|ln|drive|dr|way|close|court)\b"
)
_MOST_CLASSES = 10
_MOST_GROUPS = 100
_LONGEST_HEADER = 8
_KEY_ROWS = 100_000


def find_roles(
    profiles: Sequence[Profile],
    kinds: Mapping[str, Kind],
    given: Mapping[str, ColumnRole],
    measured: set[str],
) -> dict[str, ColumnRole]:
    """The roles that are more than a column's kind. A person's answers stand."""
    roles = dict(given)
    measured = measured - {p.name for p in profiles if is_patient_number(p, p is profiles[0])}

    def free() -> list[Profile]:
        return [p for p in profiles if p.name not in roles and p.name not in measured and p.count]

    choices = {p.name for p in profiles if p.field.declared.datatype is Datatype.CHOICE}
    if ColumnRole.SITE not in given.values():
        roles |= {site.name: ColumnRole.SITE for site in _find_site(free(), kinds)}
    unlisted = [p for p in free() if p.name not in choices]
    roles |= {p.name: ColumnRole.PERSONAL for p in unlisted if _is_personal(p, kinds[p.name])}
    ranks = {p.name: 0 if p.name in choices else _rank(p, kinds, p is profiles[0]) for p in free()}
    shared = find_shared_keys(profiles)
    named = sorted((p for p in free() if ranks[p.name]), key=lambda p: -ranks[p.name])
    keys = [p for p in named if p.name not in shared]
    if keys and ColumnRole.IDENTIFIER not in given.values():
        roles[keys[0].name] = ColumnRole.IDENTIFIER
    identifier = next((p for p in profiles if roles.get(p.name) is ColumnRole.IDENTIFIER), None)
    if identifier and ColumnRole.VISIT not in given.values():
        roles |= {visit.name: ColumnRole.VISIT for visit in _find_visit(identifier, free(), kinds)}
    for p in free():
        is_numbered = p.name not in choices and not _is_amount(p)
        if ranks[p.name] or (is_numbered and is_record_number(p, kinds[p.name])):
            roles[p.name] = _role_of_key(p, tells_patients_apart=p in keys)
    if ColumnRole.OUTCOME not in given.values():
        roles |= {
            outcome.name: ColumnRole.OUTCOME for outcome in _find_outcome(free(), profiles[-1])
        }
    return roles


def _rank(profile: Profile, kinds: Mapping[str, Kind], first: bool) -> int:
    return 0 if _is_amount(profile) else key_rank(profile, kinds[profile.name], first)


def _is_amount(profile: Profile) -> bool:
    """A declared number is no key by its values alone. `mrn` may be declared an integer too."""
    keys = words.PATIENT_KEY, words.CHART_NUMBER, words.ANY_KEY, words.GROUP_KEY, words.RECORD_KEY
    return is_quantity(profile.field.declared) and not profile.says(*keys)


def _role_of_key(profile: Profile, tells_patients_apart: bool) -> ColumnRole:
    """A key that is not the identifier. Sites and wards are few, and worth comparing."""
    if profile.says(words.CHART_NUMBER):
        return ColumnRole.PERSONAL
    if tells_patients_apart or len(profile.texts) == 1:
        return ColumnRole.IGNORED
    grouping = profile.distinct_share <= 0.5 and len(profile.texts) <= _MOST_GROUPS
    return ColumnRole.CATEGORY if grouping or profile.says(words.VISIT) else ColumnRole.IGNORED


def _is_personal(profile: Profile, kind: Kind) -> bool:
    if kind is Kind.DATE:
        return False
    asks_more = len(profile.name.split()) > _LONGEST_HEADER  # A question may mention a telephone.
    if profile.says(words.PERSONAL) and not asks_more:  # And `phone_call` may be a yes or a no.
        return len(profile.texts) > 3 or profile.distinct_share > 0.5 or profile.share(".{6}") > 0.5
    if kind is Kind.NUMBER:
        return False
    is_key = profile.says(words.PATIENT_KEY)
    numbered = is_key and profile.share("[0-9]") > 0.5
    return holds_names(profile, is_key) or (not numbered and profile.share(_CONTACT) > 0.5)


def _find_site(free: Sequence[Profile], kinds: Mapping[str, Kind]) -> list[Profile]:
    def names_sites(profile: Profile) -> bool:
        declared, texts = profile.field.declared, set(profile.texts.to_pylist())
        labels = {label for _, label in declared.choices} or texts
        is_flag = not declared.choices and texts <= {"0", "1"}
        return (
            kinds[profile.name] is not Kind.DATE
            and not (profile.numbers() % 1).any()
            and profile.distinct_share <= 0.5
            and not (is_flag or is_quantity(declared) or declared.identifies)
            and 3 * sum(words.says(words.NO_SITE, label) for label in labels) < len(labels)
        )

    found = (p for pattern in words.SITES for p in free if p.says(pattern) and names_sites(p))
    return [p for p in found if not p.says(words.SITES[-1]) or p.share(r"[0-9]|^.{1,2}$") > 0.5][:1]


def _find_visit(
    identifier: Profile, free: Sequence[Profile], kinds: Mapping[str, Kind]
) -> list[Profile]:
    """The column that best tells one patient's rows apart, where patients have several."""
    # REDCap's event is the visit, although a repeating form gives it several rows.
    headers = {p.name.casefold(): p for p in free}
    if event := headers.get(EVENT) or ("repeat instance" in headers and headers.get("event name")):
        return [event]
    named = [p for p in free if p.says(words.VISIT)]
    dated = [p for p in free if kinds[p.name] is Kind.DATE and not p.says(words.BIRTH)]
    candidates = [*named, *dated, *(p for p in free if p.says(words.ELAPSED))]
    if not candidates:
        return []
    # Whole patients, since a file may give everybody's first visit before anybody's second.
    patients = _codes(identifier.field.cells)
    rows = np.flatnonzero(np.bincount(patients)[patients] > 1)
    if len(rows) > _KEY_ROWS:
        rows = rows[patients[rows].argsort(kind="stable")[:_KEY_ROWS]]
    patients = patients[rows].astype(np.int64)
    repeats = len(patients) - len(np.unique(patients))

    def told_apart(profile: Profile) -> float:
        pairs = len(np.unique(patients * _KEY_ROWS + _codes(profile.field.held.take(rows))))
        return 1 - (len(patients) - pairs) / repeats

    shares = [told_apart(profile) for profile in candidates] if repeats else [0]
    good = max(0.5, max(shares) - 0.1)
    return [p for p, share in zip(candidates, shares, strict=False) if share >= good][:1]


def _codes(cells: pa.Array) -> NDArray[np.int32]:
    return np.asarray(cells.dictionary_encode().indices)


def _find_outcome(free: Sequence[Profile], last: Profile) -> list[Profile]:
    """A diagnosis may as well be a risk factor, so it counts only in the last column."""
    classes = [profile for profile in free if len(profile.texts) <= _MOST_CLASSES]
    named = [profile for profile in classes if profile.says(words.OUTCOME)]
    return named[-1:] or [p for p in classes if p is last and p.says(words.LAST_OUTCOME)]
