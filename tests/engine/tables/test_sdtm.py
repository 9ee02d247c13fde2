"""CDISC SDTM's standard variables."""

import numpy as np
import pandas as pd

from app.engine import check
from app.engine.tables.columns import ColumnRole, Kind, Source
from app.engine.tables.reading import read_table


def laboratory():
    """Glucose is measured in serum and in urine, under one name and one unit."""
    random = np.random.default_rng(0)
    tests = [
        ("GLUC", "Glucose", "SERUM", "mg/dL", 95, 1 / 18, "mmol/L"),
        ("GLUC", "Glucose", "URINE", "mg/dL", 6, 1 / 18, "mmol/L"),
        ("CREAT", "Creatinine", "SERUM", "mg/dL", 0.9, 88.4, "umol/L"),
    ]
    rows = [
        {
            "STUDYID": "T7",
            "DOMAIN": "LB",
            "USUBJID": f"T7-{patient:03}",
            "LBSEQ": 3 * visit + number,
            "LBTESTCD": code,
            "LBTEST": name,
            "LBSPEC": specimen,
            "LBORRES": (value := round(usual * random.uniform(0.8, 1.2), 2)),
            "LBORRESU": unit,
            "LBSTRESN": round(value * factor, 2),
            "LBSTRESU": standard,
            "VISITNUM": visit,
            "LBDTC": f"2023-0{visit}-{patient + 1:02}",
            "LBDY": 30 * visit + patient % 3,
        }
        for patient in range(20)
        for visit in (1, 2)
        for number, (code, name, specimen, unit, usual, factor, standard) in enumerate(tests)
    ]
    return pd.DataFrame(rows)


def measures(table):
    return {c.name: (c.measure and c.measure.key, c.symbol) for c in table.measurements}


def test_a_laboratory_domain_has_a_column_for_each_test_and_specimen(read, told):
    table = read(laboratory().to_csv(index=False))
    assert (table.row_count, table.identifier.name, table.visit.name) == (40, "USUBJID", "VISITNUM")
    assert measures(table) == {
        "Glucose": ("glucose", "mg/dL"),
        "Glucose, urine": (None, "mg/dL"),
        "Creatinine": ("creatinine", "mg/dL"),
    }
    assert table.identifier.sources.role is Source.DECLARED
    assert "derive LBSTRESN from it again" in told(table)
    assert not check(table).findings["level"].isin(["error", "likely"]).any()


def test_a_standard_result_is_read_in_the_standard_unit_under_its_code(read):
    frame = laboratory().drop(columns=["LBORRES", "LBTEST"]).rename(columns=str.lower)
    found = measures(read(frame.to_parquet()))
    assert (found["GLUC"], found["CREAT"][0]) == (("glucose", "mmol/L"), "creatinine")


def test_a_correction_goes_back_to_its_own_record(read, export):
    text = laboratory().to_csv(index=False)
    exported = export(read(text), (1, "Glucose, urine", "7")).decode()
    changed = [new for new in exported.splitlines() if new not in text.splitlines()]
    assert len(changed) == 1
    assert changed[0].startswith("T7,LB,T7-000,4,GLUC,Glucose,URINE,7,")


def test_demographics_give_the_unit_of_age_and_dates_that_are_only_years(read):
    rows = [f"T7,DM,T7-{n:03},{6 + n},MONTHS,{2019 + n % 2},{-n - 1}" for n in range(30)]
    table = read("\n".join(["STUDYID,DOMAIN,USUBJID,AGE,AGEU,BRTHDTC,DMDY", *rows]))
    assert measures(table) == {"AGE": ("age", "months")}
    assert table.column("BRTHDTC").kind is Kind.DATE


def test_the_same_names_mean_nothing_outside_a_domain(read):
    table = read("\n".join(["id,LBSEQ2,LBDY", *(f"P{n},1,{n * 1.5}" for n in range(30))]))
    assert table.column("LBDY").role is ColumnRole.MEASUREMENT


def test_the_cdisc_pilots_domains_are_read_as_they_are_documented(public_data):
    people = read_table(public_data / "wild" / "dm.xpt")
    assert (people.row_count, measures(people)) == (306, {"AGE": ("age", "years")})
    assert people.column("SITEID").role is ColumnRole.SITE
    vitals = read_table(public_data / "wild" / "vs.xpt")
    assert set(measures(vitals).values()) == {
        ("height", "in"),
        ("height", "cm"),
        ("weight", "lb"),
        ("weight", "kg"),
    }
    assert read_table(public_data.parent / "cases" / "sdtm-vitals.csv").row_count == 24


def test_a_partial_date_is_no_finding(read):
    days = ["2016-04", *(f"2016-04-{day:02}" for day in range(1, 29))]
    rows = [f"MH,S-{number},{day}" for number, day in enumerate(days)]
    assert check(read("\n".join(["DOMAIN,USUBJID,MHSTDTC", *rows]))).findings.empty
