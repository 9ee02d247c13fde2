"""A cohort, a form and a device judge a value alike."""

import pandas as pd
import pytest

from app.engine import check
from tests.support.ward import make_ward
from tests.support.wearables import DETAILS, give_device, reading, send

UNITS = {"systolic": "mmHg", "diastolic": "mmHg", "heart_rate": "/min", "weight": "kg"}
HEADERS = {"weight": "weight_kg"}
CASES = [
    ("systolic", 128, "usual"),
    ("systolic", 179, "usual"),
    ("systolic", 180, "critical"),
    ("systolic", 90, "critical"),
    ("diastolic", 120, "critical"),
    ("heart_rate", 40, "critical"),
    ("heart_rate", 41, "usual"),
    ("heart_rate", 131, "critical"),
    ("diastolic", 0, "asked"),
    ("heart_rate", 0, "asked"),
    ("systolic", 999, "code"),
    ("weight", 999, "code"),
    ("systolic", 1280, "impossible"),
    ("weight", 8, "impossible"),
]


def in_a_cohort(findings, key, row):
    cell = (row, HEADERS.get(key, key))
    if cell not in findings.index:
        return "usual"
    found = findings.loc[cell]
    by_cause = {"zero": "asked", "missing_code": "code"}
    other = "impossible" if found.level == "error" else "critical" if found.critical else "usual"
    return by_cause.get(found.cause, other)


def in_a_form(nurse, key, value):
    entries = DETAILS | {"systolic": 170 if key == "diastolic" else "", key: value}
    typed = {name: str(each) for name, each in entries.items()}
    text = nurse.get("/predict/diabetes-screening").submit("Predict", **typed).text
    signs = {
        "may be what happened": "asked",
        "is a code for missing": "code",
        "outside the expected limits": "impossible",
        "is critically": "critical",
    }
    return next((verdict for words, verdict in signs.items() if words in text), "usual")


def from_a_device(clinic, name, key, value):
    give_device(clinic, None, name, **DETAILS)
    (reply,) = send(clinic, name, reading(**{key: (value, UNITS[key])}))
    by_cause = {"zero": "asked", "missing_code": "code", "critical": "critical"}
    verdicts = [
        "impossible" if f.level == "error" and f.cause not in by_cause else by_cause.get(f.cause)
        for f in reply.findings
    ]
    return next(filter(None, verdicts), "usual")


@pytest.mark.parametrize("database_url", [""])
def test_the_same_values_get_the_same_verdicts(clinic, nurse):
    ward = [row | {"heart_rate": str(60 + at * 7 % 30)} for at, row in enumerate(make_ward())]
    for at, (key, value, _) in enumerate(CASES, 100):
        ward[at] |= {"systolic": "170", "diastolic": "60"} | {HEADERS.get(key, key): str(value)}
    findings = check(pd.DataFrame(ward)).findings.set_index(["row", "column"])
    verdicts = [
        (
            in_a_cohort(findings, key, at + 1),
            in_a_form(nurse, key, value),
            from_a_device(clinic, f"kit-{at}", key, value),
        )
        for at, (key, value, _) in enumerate(CASES, 100)
    ]
    assert verdicts == [(verdict,) * 3 for *_, verdict in CASES]
