"""A synthetic trial to try codebooks, sites and visits on. It describes no real person."""

import io
import zipfile

import numpy as np
import pandas as pd

_SEED, _PATIENTS = 2025, 300
_SITES = ("ashford", "brook_park", "castle_hill", "dunmore", "eastgate", "fairview")
_EVENTS = {"baseline_arm_1": 0, "week_12_arm_1": 84, "week_24_arm_1": 168}
_DECIMALS = {"height": 1, "weight": 1, "potassium": 1}

_HEADERS = (
    *("field_name", "form_name", "field_type", "field_label", "select_choices_or_calculations"),
    *("text_validation_type_or_show_slider_number", "text_validation_min", "text_validation_max"),
    "branching_logic",
)
_FIELDS = (
    ("record_id", "enrolment", "text", "Record ID"),
    ("arm", "enrolment", "radio", "Treatment arm", "0, Placebo | 1, Active"),
    ("age", "enrolment", "text", "Age (years)", "", "integer", "40", "79"),
    ("sex", "enrolment", "radio", "Sex", "1, Female | 2, Male"),
    ("menopause", "enrolment", "yesno", "Menopause", "", "", "", "", "[sex] = '1'"),
    ("smoker", "enrolment", "yesno", "Smoker"),
    ("height", "enrolment", "text", "Height (cm)", "", "number"),
    ("visit_date", "visit", "text", "Date of the visit", "", "date_ymd"),
    ("weight", "visit", "text", "Weight (kg)", "", "number"),
    ("sbp", "visit", "text", "Systolic blood pressure (mmHg)", "", "integer"),
    ("dbp", "visit", "text", "Diastolic blood pressure (mmHg)", "", "integer"),
    ("pulse", "visit", "text", "Pulse (beats/min)", "", "integer"),
    ("potassium", "visit", "text", "Potassium (mmol/L)", "", "number"),
    ("creatinine", "visit", "text", "Creatinine (µmol/L)", "", "integer"),
)


def trial_zip() -> bytes:
    """A REDCap export of a blood pressure trial, with its data dictionary. Always the same."""
    random = np.random.default_rng(_SEED)
    rows = _true_visits(random)
    _add_faults_of_sites(rows, random)
    dictionary = pd.DataFrame([dict(zip(_HEADERS, each, strict=False)) for each in _FIELDS])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, table in (("trial.csv", _as_typed(rows)), ("dictionary.csv", dictionary)):
            text = table.to_csv(index=False, lineterminator="\n")
            archive.writestr(
                zipfile.ZipInfo(name), text
            )  # With no date, so the bytes never change.
    return packed.getvalue()


def _true_visits(random: np.random.Generator) -> pd.DataFrame:
    """The active arm lowers the systolic pressure by 8 mmHg."""

    def normal(mean: float | np.ndarray, deviation: float) -> np.ndarray:
        return random.normal(mean, deviation, _PATIENTS)

    male, arm = random.random(_PATIENTS) < 0.5, random.permutation(_PATIENTS) % 2
    age, height = normal(60, 9).clip(40, 79).round(), normal(np.where(male, 176, 163), 6.5)
    enrolment = {
        "arm": arm,
        "age": age,
        "sex": 1 + male,
        "menopause": np.where(male, np.nan, age > normal(51, 3)),
        "smoker": (random.random(_PATIENTS) < 0.2) * 1,
        "height": height,
    }
    site = random.choice(_SITES, _PATIENTS)
    start = np.datetime64("2025-01-06") + np.sort(random.integers(0, 270, _PATIENTS))
    weight, tension = np.exp(normal(np.log(28.5), 0.13)) * (height / 100) ** 2, normal(0, 9)
    pulse, potassium, kidneys = normal(72, 7), normal(4.25, 0.25), normal(0, 0.15)
    visits, attends = [], np.ones(_PATIENTS, bool)
    for event, day in _EVENTS.items():
        treated, today = arm * (day > 0), normal(tension, 5)
        visit = {
            "record_id": np.arange(1001, 1001 + _PATIENTS),
            "redcap_event_name": event,
            "redcap_data_access_group": site,
            **(dict.fromkeys(enrolment, np.nan) if day else enrolment),
            "visit_date": (start + day + random.integers(-5, 6, _PATIENTS) * (day > 0)).astype(str),
            "weight": normal(weight, 0.9),
            "sbp": normal(150 + 0.3 * (age - 60) + today - 8 * treated, 4),
            "dbp": normal(90 - 0.2 * (age - 60) + today / 2 - 4 * treated, 5),
            "pulse": normal(pulse, 5),
            "potassium": normal(potassium + 0.15 * treated, 0.2),
            "creatinine": np.where(male, 86, 68) * np.exp(normal(kidneys + (age - 60) / 300, 0.06)),
        }
        visits.append(pd.DataFrame(visit)[attends])
        attends = attends & (random.random(_PATIENTS) > 0.05 + 0.06 * (today > 8))
    return pd.concat(visits).sort_values("record_id", kind="stable", ignore_index=True)


def _add_faults_of_sites(rows: pd.DataFrame, random: np.random.Generator) -> None:
    """One site rounds its pressures, and another seldom measures creatinine."""
    site, pressures = rows["redcap_data_access_group"], ["sbp", "dbp"]
    rows.loc[site == "dunmore", pressures] = rows[pressures].round(-1)
    lacking = random.random(len(rows)) < np.where(site == "eastgate", 0.6, 0.03)
    rows.loc[lacking, "creatinine"] = np.nan


def _as_typed(rows: pd.DataFrame) -> pd.DataFrame:
    """With slips, breaches of the protocol, and one critical result that is real."""
    rows, first = rows.round({"weight": 1}), rows["arm"].notna()
    baselines, later = rows.index[first], rows.index[~first]
    rows.loc[later[40], "potassium"] = 6.6
    rows.loc[later[[90, 210, 330]], "weight"] *= 10
    rows.loc[later[[120, 260]], ["sbp", "dbp"]] = rows.loc[later[[120, 260]], ["dbp", "sbp"]].values
    rows.loc[baselines[17], "age"] = 34
    rows.loc[baselines[140], "smoker"] = 2
    rows.loc[rows.index[rows["sex"] == 2][[8, 77]], "menopause"] = 1
    for name in rows.select_dtypes("number"):
        rows[name] = rows[name].map(f"{{:.{_DECIMALS.get(name, 0)}f}}".format, na_action="ignore")
    return rows
