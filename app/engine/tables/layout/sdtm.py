"""CDISC's Study Data Tabulation Model, whose variables are declared by their standard names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow.compute as pc

from app.engine.tables.answers import Assumption
from app.engine.tables.columns import ColumnRole
from app.engine.tables.declarations import Datatype, Declaration
from app.engine.tables.grid import is_blank
from app.engine.tables.layout.arrangement import Arrangement, Field
from app.engine.wording import listed

_TERM, _SET_ASIDE = Declaration(role=ColumnRole.CATEGORY), Declaration(role=ColumnRole.IGNORED)
# `--` is the domain's two letters. What is derived from other cells, or only numbers the records,
# is no measurement: it must not be estimated, nor make a patient unusual.
_VARIABLES = {
    "USUBJID": Declaration(role=ColumnRole.IDENTIFIER),
    "STUDYID|DOMAIN|SUBJID|--(SEQ|GRPID|REFID|SPID|LNKID)": _SET_ASIDE,
    "VISITNUM": Declaration(role=ColumnRole.VISIT),
    "SITEID": Declaration(role=ColumnRole.SITE),
    "INVID|(ACT)?ARM(CD)?|VISIT|EPOCH|TAETORD|--(TESTCD|TEST|TPTNUM|REPNUM|TOXGR)": _TERM,
    "--(LLT|PT|HLT|HLGT|BDSY|SOC)S?CD": _TERM,  # MedDRA's codes.
    "INVNAM": Declaration(role=ColumnRole.PERSONAL),
    "[A-Z]{2,5}DTC": Declaration(datatype=Datatype.PARTIAL_DATE),
    "VISITDY|--(ST|EN)?DY|--(ORNRLO|ORNRHI|STNRLO|STNRHI|LLOQ|ULOQ)": _SET_ASIDE,
}
_DOMAIN = re.compile(r"([A-Z]{2})(?:SEQ|TESTCD|(?:ST)?DTC)")
# Each result with its unit: as collected, and then in the study's standard unit.
_RESULTS = (("--ORRES", "--ORRESU"), ("--STRESN", "--STRESU"), ("--STRESC", "--STRESU"))
_OCCASION = ("VISITNUM", "VISIT", "--DTC", "--TPTNUM", "--TPT", "--POS", "--REPNUM")
_BLOOD = "(?i)blood|serum|plasma"


@dataclass(frozen=True, kw_only=True)
class Results:
    """The columns of a Findings domain, which has one row for each test."""

    value: Field
    test: Field
    unit: Field | None
    loinc: Field | None
    specimen: Field | None
    keys: tuple[Field, ...]


def with_standard_variables(table: Arrangement) -> Arrangement:
    variables = _variables(table.fields)
    declared = {
        field: declaration
        for key, field in variables.items()
        for names, declaration in _VARIABLES.items()
        if re.fullmatch(names, key)
    }
    for value, unit in (("AGE", "AGEU"), ("--DOSE", "--DOSU")):
        units = set(variables[unit].cells.unique().to_pylist()) - {""} if unit in variables else ()
        if value in variables and len(units) == 1:
            declared[variables[value]] = Declaration(unit=min(units).strip().lower())
    fields = (
        replace(field, declared=field.declared.over(declared[field]))
        if field in declared
        else field
        for field in table.fields
    )
    return replace(table, fields=tuple(fields))


def find_results(fields: Sequence[Field]) -> Results | None:
    filled = {key: f for key, f in _variables(fields).items() if not is_blank(f.cells).all()}
    test = filled.get("--TEST") or filled.get("--TESTCD")
    value, unit = next((pair for pair in _RESULTS if pair[0] in filled), ("", ""))
    if not (test and value and "USUBJID" in filled):
        return None
    return Results(
        value=filled[value],
        test=test,
        unit=filled.get(unit),
        loinc=filled.get("--LOINC"),
        specimen=filled.get("--SPEC") or _urinalysis(filled.get("--CAT")),
        keys=tuple(filled[key] for key in ("USUBJID", *_OCCASION) if key in filled),
    )


def with_specimen(test: Field, specimen: Field | None) -> Field:
    """`Glucose, urine`. A test's bare name is taken for the blood's, with the blood's limits."""
    if specimen is None:
        return test
    bare = pc.or_(is_blank(specimen.cells), pc.match_substring_regex(specimen.cells, _BLOOD))
    named = pc.binary_join_element_wise(test.cells, pc.utf8_lower(specimen.cells), ", ")
    return replace(test, held=pc.if_else(bare, test.cells, named))


def tell_of_copies(value: Field, aside: Sequence[Field]) -> list[Assumption]:
    """A result is stored up to three times, and only one of them is reviewed."""
    copies = [f.name for f in aside if re.fullmatch("[A-Z]{2}STRES[CN]", f.name.upper())]
    text = f"A correction changes {value.name} only: derive {listed(copies)} from it again."
    return [Assumption(text)] if copies else []


def _urinalysis(category: Field | None) -> Field | None:
    """A study that names no specimens tells urine by the test's category."""
    if category is None:
        return None
    is_urine = pc.match_substring(category.cells, "urin", ignore_case=True)
    return replace(category, held=pc.if_else(is_urine, "urine", ""))


def _variables(fields: Sequence[Field]) -> dict[str, Field]:
    """The columns by their standard names, such as `--DTC`; none unless the table is a domain."""
    named = {field.name.upper(): field for field in fields}
    prefixes = [found[1] for name in named if (found := _DOMAIN.fullmatch(name))]
    if "DOMAIN" in named:
        prefixes.insert(0, named["DOMAIN"].cells[0].as_py().strip().upper())
    if "USUBJID" not in named or not prefixes:
        return {}
    prefix = max(prefixes, key=prefixes.count)
    return named | {f"--{name[2:]}": field for name, field in named.items() if name[:2] == prefix}
