"""Which columns may be estimated at all. Nobody is given a diagnosis or a drug by a model."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from app.engine.detect.findings import Cause
from app.engine.measures.words import split_words
from app.engine.repair.coding import MOST_LABELS
from app.engine.sampling import sample_positions
from app.engine.tables.columns import CATEGORIES, Column, ColumnRole, Kind, Mark
from app.engine.tables.declarations import Datatype
from app.engine.tables.meaning import vocabulary
from app.engine.tables.meaning.kinds import is_whole
from app.engine.tables.meaning.nominal import looks_nominal
from app.engine.tables.table import Table

FEWEST_VALUES = 5
NUMBERS_READ = 5_000  # Enough to tell codes from amounts.
MOST_LABELS_READ = 200
_PADDED_SHARE = 0.05  # Nobody writes an amount as 007.
_MAY_BE_CODES = "These numbers look like codes, so an estimate would be one of the commonest."


def _words(anywhere: str = "", whole: str = "") -> re.Pattern[str]:
    """Stems that count inside any word, and short words that count only alone."""
    return re.compile("|".join([*anywhere.split(), *(rf"\b{word}\b" for word in whole.split())]))


# The time to an event is half of an outcome: a short one says that the event happened.
_OUTCOME = _words(
    r"outcome death mortality surviv readmi relapse recurrence endpoint deceased hospdead censor "
    r"\btime\s(to|until)\s \b(days|months|years)\sto\s length\sof\sstay vital\sstatus "
    r"follow\s?up\s(time|days|months|years) (time|days|months|years)\s(of\s)?follow\s?up",
    r"died dead target surv pfs dfs s?los (d|fu|event)\s?time os\s(time|days|months) "
    r"time\s?(dth|ap|mi|mifc|chd|strk|cvd|hyp)",
)
# A bare `arm` may be the one with the cuff, which is no more for a model to say.
_ARM = _words(r"randomi[sz] allocat ^((study|trial|actual|planned)\s)?arm(\s?cd|\scode)?$", r"rand")
_TREATMENT = _words(
    r"^((study|trial)\s)?((treatment|intervention)(\sgroup|\sarm)?|group|trt|treat|tx)$"
)
_MOST_ARMS = 8
_DIAGNOSIS = _words(r"diagnos snomed comorbidity$", r"diag dx icd")
_DRUG = _words(
    r"medicat medikament medicament medicine prescri dosage dosis dosierung farmac",
    r"drugs? \w*meds med rx atc dose",
)
_DOSE, _DOSE_UNIT = _words(whole="dose dosage"), _words(r"\b(mg|units)$")
# These speak only of categories: `diabetes` is a diagnosis, but `diabetes_years` is a number.
_DISEASE = _words(
    r"disease disorder syndrome illness condition comorbid prevalent history diabet hyperten "
    r"hyperlip dyslip stroke infarct angina ischa?em fibrillat failure cancer tumou?r carcino "
    r"malignan metasta asthma dementia alzheimer parkinson depress anxiety epilep sepsis cirrhos "
    r"pneumon fracture infect allerg covid obes itis\b osis\b opathy a?emia\b "
    r"krank maladie enfermedad doenca malattia hypertonie hiperten",
    r"dm t\s[12]\sdm? htn chd cad cvd ihd chf hf mi af afib ckd copd tia cva pad hiv tb hx "
    r"(prev|any|hosp)(chd|cvd|ap|mi|strk|hyp) dz\w*",
)
# A drug's own name. A number under one is a dose, unless the dictionary knows it as a measure.
_DRUG_NAME = _words(
    r"aspirin warfarin heparin prednis levothyrox morphine paracetamol ibuprofen "
    r"\w{4}statin\b formin\b \w\wpril\b sartan\b olol\b dipine\b gliptin\b gliflozin\b "
    r"glitazone\b glutide\b glinide\b \w{3}mab\b cillin\b mycin\b prazole\b semide\b "
    r"\b(gli[bcmpq]|glyb)\w+ide\b thiazide\b xaban\b (prop|hex|but|az)amide\b carbose\b glitol\b"
)
_MEDICINE = _words(
    r"treat therap vaccin insulin anticoag antibio antihypert diuretic steroid blocker inhibitor "
    rf"placebo chemo statins?\b {_DRUG_NAME.pattern}",
    r"acei? arb nsaids?",
)
_DISEASE_CODE = re.compile(r"[A-Z]\d\d(\.?\d{1,3})?|[A-Z]\d\d[A-Z]{2}\d\d")  # ICD-10 or ATC
_NO = {"no", "n", "false", "none", "absent", "negative", "nein", "non", "nao", "nee"}
_HABIT = _words(
    r"smok tobacco alcohol drink exercis activ married employ gender", r"sex male female"
)
_IDENTITY = _words(r"ethnic religio nationality", r"race")

SCHEDULE = re.compile(r"\b(repeat instrument|event name|visit|time ?point|wave|period)$")
PLACE = re.compile(r"\b(site|cent(re|er)|clinic|hospital|access group)( id| name| code)?$")
_BOOKKEEPING = re.compile(
    r"\b(complete|units?|id|encounter|specialty|ward|physician|doctor|(payer|insurer)( code)?)$"
)

_ROLES = {
    ColumnRole.IDENTIFIER: "Identifiers are never estimated.",
    ColumnRole.VISIT: "Visits are never estimated.",
    ColumnRole.SITE: "Sites are never estimated.",
    ColumnRole.OUTCOME: "Outcomes are never estimated.",
    ColumnRole.DATE: "Dates are never estimated.",
    ColumnRole.NOTE: "Free text is never estimated.",
    ColumnRole.PERSONAL: "Personal details are never estimated.",
    ColumnRole.IGNORED: "This column is left out of the analysis.",
}


def _says(column: Column, *patterns: re.Pattern[str]) -> bool:
    """Whether its header or its declared label does."""
    headings = [plain_words(heading) for heading in column.headings]
    return any(pattern.search(heading) for pattern in patterns for heading in headings)


def why_not_estimable(table: Table, column: str) -> str:
    """One sentence on why no cell of this column may be estimated; empty when they may."""
    about = table.column(column)
    if about.role in _ROLES:
        return _ROLES[about.role]
    if about.declared.formula:
        return "A calculated field follows from its formula, and is never estimated."
    if not is_predictor(about):
        return _ROLES[ColumnRole.OUTCOME if _says(about, _OUTCOME) else ColumnRole.NOTE]
    if _says(about, SCHEDULE, PLACE, _BOOKKEEPING) and holds_codes(table, about):
        return "Where, when and how a record was made is never estimated."
    if subject := _forbidden_subject(table, about):
        return f"This looks like a {subject}, which is never estimated."
    if np.count_nonzero(table.cell_marks(column) == Mark.VALUE) < FEWEST_VALUES:
        return f"Fewer than {FEWEST_VALUES} values are recorded, too few to learn from."
    return ""


def is_outcome(column: Column) -> bool:
    """The outcome, or another column that its header calls one, or the time to an event."""
    is_data = column.role in (ColumnRole.MEASUREMENT, ColumnRole.CATEGORY)
    return column.role is ColumnRole.OUTCOME or (
        is_data and not column.measure and _says(column, _OUTCOME)
    )


def arm_column(table: Table) -> Column | None:
    """The category that its header calls the randomised arm, or else the treatment or the group."""
    found = (
        column
        for pattern in (_ARM, _TREATMENT)
        for column in table.with_role(ColumnRole.CATEGORY)
        if _says(column, pattern) and 1 < len(_labels(table, column)) <= _MOST_ARMS
    )
    return next(found, None)


def is_predictor(column: Column) -> bool:
    """Whether estimates may draw on the column. A second outcome would leak like the first."""
    return (
        column.role in (ColumnRole.MEASUREMENT, *CATEGORIES)
        and column.kind in (Kind.NUMBER, Kind.CATEGORY)
        and (column.measure is not None or not _says(column, _OUTCOME))
    )


def holds_codes(table: Table, column: Column) -> bool:
    """Whether estimates must be values that the column has recorded, and never their mean."""
    if column.role in CATEGORIES or column.declared.datatype is Datatype.CHOICE:
        return True
    is_amount = vocabulary.says(vocabulary.QUANTITY, column.name)
    if column.measure or column.unit or column.sources.role.is_firm or is_amount:
        return False
    recorded = np.flatnonzero(table.cell_marks(column.name) == Mark.VALUE.value)
    rows = recorded[sample_positions(len(recorded), NUMBERS_READ)]
    numbers = table.numbers(column.name)[rows]
    if not is_whole(numbers):
        return False
    padded = pc.match_substring_regex(table.typed[column.name].take(rows), r"^\s*0[0-9]+\s*$")
    # A reading stored by an earlier release may have taken such a header for a measurement's.
    if vocabulary.says(vocabulary.NOMINAL, column.name) or padded.to_numpy().mean() > _PADDED_SHARE:
        return True
    if table.identifier:
        patients = table.typed[table.identifier.name].take(rows).to_pandas()
        numbers = numbers[~pd.DataFrame({"of": patients, "number": numbers}).duplicated()]
    return looks_nominal(numbers)


def why_ask_first(table: Table, column: Column) -> str:
    """One sentence on why a column's subject makes it wait to be named; empty when it need not."""
    if column.role is not ColumnRole.CATEGORY:
        return _MAY_BE_CODES if holds_codes(table, column) else ""
    if _says(column, _HABIT):
        return ""
    if _says(column, _IDENTITY):
        return "This is for patients to say about themselves."
    # No list holds every disease and drug in every language.
    labels = [plain_words(label) for label in _labels(table, column)]
    if len(labels) <= 2 or any(label.partition(" ")[0] in _NO for label in labels):
        return "A yes-or-no column may record a diagnosis or a drug."
    if len(labels) > MOST_LABELS:
        return f"It has many categories, and only the commonest {MOST_LABELS} can be estimates."
    return ""


def remarks(findings: pd.DataFrame) -> pd.DataFrame:
    """Cells that held words, such as "died", in any language. `#REF!` is a spreadsheet's."""
    unreadable = findings[findings["cause"] == Cause.UNREADABLE]
    worded = [text[:1] != "#" and any(map(str.isalpha, text)) for text in unreadable["value"]]
    return unreadable.loc[worded]


def plain_words(text: str) -> str:
    """`prevalentStroke_2` as `prevalent stroke 2`."""
    return " ".join(split_words(text))


def _forbidden_subject(table: Table, column: Column) -> str:
    if column.role is ColumnRole.MEASUREMENT:
        if column.measure:
            return "drug" if _says(column, _DOSE) else ""
        dosed = _says(column, _MEDICINE) and _says(column, _DOSE_UNIT)
        drug = dosed or _says(column, _DRUG, _DRUG_NAME)
        return "drug" if drug else "diagnosis" if _says(column, _DIAGNOSIS) else ""
    if _says(column, _ARM):
        return "randomised arm"
    if _says(column, _DRUG, _MEDICINE):
        return "drug"
    if _says(column, _DIAGNOSIS, _DISEASE):
        return "diagnosis"
    labels = _labels(table, column)
    words = [plain_words(label) for label in labels]
    if _many(map(_MEDICINE.search, words)):
        return "drug"
    named = _many(map(_DISEASE.search, words)) or _many(map(_DISEASE_CODE.fullmatch, labels))
    return "diagnosis" if named else ""


def _labels(table: Table, column: Column) -> list[str]:
    if column.declared.datatype is Datatype.CHOICE and column.choices:
        return list(column.choices.values())[:MOST_LABELS_READ]
    values = table.values[column.name]
    if column.kind is Kind.CATEGORY:
        labels = [it for chunk in values.chunks[:1] for it in chunk.dictionary.to_pylist()]
        return labels[:MOST_LABELS_READ]
    codes = pc.unique(values)[:MOST_LABELS_READ].to_pylist()
    return [f"{code:g}" for code in codes if code is not None and np.isfinite(code)]


def _many(matches: Iterable[object]) -> bool:
    found = [bool(match) for match in matches]
    return 3 * sum(found) >= len(found) > 0
