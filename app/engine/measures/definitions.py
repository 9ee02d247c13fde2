"""Reading the dictionary's TOML files, and refusing definitions that make no sense."""

import math
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from itertools import pairwise, product
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from app.engine.errors import InputError
from app.engine.measures.headers import Qualifiers
from app.engine.measures.measure import (
    ADULT_YEARS,
    AgeBand,
    Critical,
    Measure,
    Range,
    Relation,
    RelationKind,
    Threshold,
    Unit,
    Zero,
)

_BUILT_IN = Path(__file__).with_name("data")
_RANGES = ("limits", "adult_limits", "usual", "typical", "child_typical", "critical")
_PARTS = dict.fromkeys(_RANGES, Range) | {
    "critical": Critical,
    "units": Unit,
    "thresholds": Threshold,
    "children": AgeBand,
}
_ADDED_TO = ("headers", "loose_headers", "loinc")
_PRODUCT_FIELDS = ("powers", "constant", "tolerance")

Record = TypeVar("Record")


@dataclass(frozen=True)
class _NarrowQualifiers:
    words: list[str]
    measures: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)  # Every measure that has one of these.


@dataclass(frozen=True)
class _File:
    measures: dict[str, dict[str, Any]] = field(default_factory=dict)
    relations: list[dict[str, Any]] = field(default_factory=list)
    qualifiers: list[str] = field(default_factory=list)
    narrow_qualifiers: list[_NarrowQualifiers] = field(default_factory=list)
    unit_spellings: dict[str, tuple[str, ...]] = field(default_factory=dict)
    unit_systems: dict[str, tuple[str, ...]] = field(default_factory=dict)


def read_definitions(
    overrides: str, file_name: str
) -> tuple[dict[str, Measure], tuple[Relation, ...], Qualifiers]:
    """The measures, relations and qualifiers of the built-in files and then of `overrides`."""
    texts = [path.read_text(encoding="utf-8") for path in sorted(_BUILT_IN.glob("*.toml"))]
    try:
        files = [_convert(tomllib.loads(text), _File, "the file") for text in (*texts, overrides)]
        measures = _measures(files)
        relations = tuple(_relation(entry, measures) for file in files for entry in file.relations)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file_name} is not valid TOML: {error}.") from error
    except InputError as error:
        raise InputError(f"In {file_name}, {error}") from error
    return measures, relations, _qualifiers(files, measures)


def _qualifiers(files: list[_File], measures: Mapping[str, Measure]) -> Qualifiers:
    """Nothing is known of a clinic's new measure, so its header may add any of the words."""
    general = [word for file in files for word in file.qualifiers]
    narrow = [each for file in files for each in file.narrow_qualifiers]
    built_in = {key for file in files[:-1] for key in file.measures}
    qualifiers = {}
    for key, measure in measures.items():
        symbols = {unit.symbol for unit in measure.units}
        own = (
            n for n in narrow if key in n.measures or symbols & {*n.units} or key not in built_in
        )
        qualifiers[key] = frozenset([*general, *(word for each in own for word in each.words)])
    return qualifiers


def _measures(files: list[_File]) -> dict[str, Measure]:
    entries: dict[str, dict[str, Any]] = {}
    spellings: dict[str, tuple[str, ...]] = {}
    systems: dict[str, str] = {}
    for file in files:
        for key, entry in file.measures.items():
            if key not in entries and not (entry.get("name") and entry.get("units")):
                problem = f"the measure {key!r} is not built in, so it needs `name` and `units`"
                raise InputError(problem + _hint(key, entries))
            known = entries.get(key, {})
            entries[key] = entry if _is_redefined(known, entry) else _overlay(known, entry)
        for symbol, more in file.unit_spellings.items():
            spellings[symbol] = spellings.get(symbol, ()) + more
        systems |= {symbol: name for name, each in file.unit_systems.items() for symbol in each}
    # Where two measures share a header or a code, the clinic's own is found first.
    keys = sorted(entries, key=lambda key: "name" not in files[-1].measures.get(key, {}))
    return {key: _measure(key, entries[key], spellings, systems) for key in keys}


def _is_redefined(known: dict[str, Any], entry: dict[str, Any]) -> bool:
    """A whole definition in another base unit, whose numbers must not mix with built-in ones."""
    match known.get("units"), entry.get("units"):
        case [{"symbol": base}, *_], [{"symbol": symbol, **rest}, *_]:
            is_base = (rest.get("factor", 1), rest.get("offset", 0)) == (1, 0)
            return "name" in entry and is_base and symbol != base
    return False


def _overlay(known: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A range changes one end at a time, spellings and units add up, and the rest is replaced."""
    merged = known | changes
    for name in known.keys() & changes.keys():
        old, new = known[name], changes[name]
        if isinstance(old, dict) and isinstance(new, dict):
            merged[name] = old | new
        elif name in (*_ADDED_TO, "units") and isinstance(new, list):
            merged[name] = old + new
    return merged


def _measure(
    key: str,
    entry: dict[str, Any],
    spellings: Mapping[str, tuple[str, ...]],
    systems: Mapping[str, str],
) -> Measure:
    where = f"the measure {key!r}"
    if "key" in entry:
        raise InputError(f"`key` has no effect in {where}: its key is the table's name.")
    measure = _convert(entry | {"key": key}, Measure, where)
    # A unit that is given again takes the place of the earlier one.
    units = tuple(
        replace(
            unit,
            spellings=unit.spellings + spellings.get(symbol, ()),
            system=unit.system or systems.get(symbol, ""),
        )
        for symbol, unit in {unit.symbol: unit for unit in measure.units}.items()
    )
    if (units[0].factor, units[0].offset) != (1, 0):
        raise InputError(f"the first unit of {where} is its base, and takes no factor or offset.")
    if not all(0 < unit.factor < math.inf and math.isfinite(unit.offset) for unit in units):
        raise InputError(f"each unit of {where} needs a factor above 0.")
    for name, owner in product(_RANGES, (measure, *measure.children)):
        span = getattr(owner, name, None)
        if span and span.low is not None and span.high is not None and not span.low <= span.high:
            raise InputError(f"`{name}` of {where} has its low end above its high end.")
    ages = [0, *(band.under for band in measure.children)]
    if ages[-1] > ADULT_YEARS or any(young >= old for young, old in pairwise(ages)):
        raise InputError(f"`children` of {where} must rise in age, up to {ADULT_YEARS} at most.")
    is_false_zero = "zero" not in entry and measure.limits.excludes(0.0)
    return replace(measure, units=units, zero=Zero.MISSING if is_false_zero else measure.zero)


def _relation(entry: dict[str, Any], measures: Collection[str]) -> Relation:
    relation = _convert(entry, Relation, "a relation")
    for key in relation.names:
        if key not in measures:
            raise InputError(f"a relation names the unknown measure {key!r}{_hint(key, measures)}")
    if not relation.others:
        raise InputError(f"the relation of {relation.subject!r} needs a measure in `others`.")
    if len(set(relation.names)) < len(relation.names):
        raise InputError(f"the relation of {relation.subject!r} names a measure twice.")
    if relation.kind is not RelationKind.PRODUCT:
        if idle := [name for name in _PRODUCT_FIELDS if name in entry]:
            raise InputError(
                f"`{idle[0]}` has no effect on the `{relation.kind}` relation of "
                f"{relation.subject!r}: only a `product` takes it."
            )
        return relation
    where = f"the product for {relation.subject!r}"
    if len(relation.powers) != len(relation.others):
        raise InputError(f"{where} needs a power for each of `others`.")
    if not all(0 < abs(power) < math.inf for power in relation.powers):
        raise InputError(f"{where} needs powers other than 0.")
    if not (0 < relation.constant < math.inf and 0 <= relation.tolerance < 1):
        raise InputError(f"{where} needs a constant above 0, and a tolerance from 0 to under 1.")
    return relation


def _convert(entry: dict[str, Any], kind: type[Record], where: str) -> Record:
    _refuse_unknown_fields(entry, kind, where)
    try:
        return msgspec.convert(entry, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{where} is not valid: {str(error).replace('$.', '')}.") from error


def _refuse_unknown_fields(entry: Any, kind: Any, where: str) -> None:
    """msgspec skips a misspelt field of a dataclass, and a limit would then be lost unseen."""
    if isinstance(entry, list):
        for item in entry:
            _refuse_unknown_fields(item, kind, where)
    elif isinstance(entry, dict):
        names = [known.name for known in fields(kind)]
        for name, value in entry.items():
            if name not in names:
                raise InputError(f"{where} has the unknown field `{name}`{_hint(name, names)}")
            if name in _PARTS:
                _refuse_unknown_fields(value, _PARTS[name], where)


def _hint(word: str, choices: Collection[str]) -> str:
    close = get_close_matches(word, list(choices), n=1)
    return f": did you mean `{close[0]}`?" if close else "."
