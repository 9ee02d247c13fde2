"""Which numbers name patients, which name other things, and which are counts."""

import numpy as np
import pandas as pd
import pytest

from app.engine.tables.columns import ColumnRole

RANDOM = np.random.default_rng(0)
SERIALS = RANDOM.integers(20_000, 90_000, 60)
SMALL = RANDOM.integers(1, 25, 60)


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


@pytest.mark.parametrize(
    ("columns", "patient"),
    [
        ({"STUDYID": "T1", "SUBJID": [1, 2, 1, 2], "USUBJID": ["A1", "A2", "B1", "B2"]}, "USUBJID"),
        ({"study_id": ["T1", "T1", "T2", "T2"], "patient_id": [4, 9, 2, 7]}, "patient_id"),
        ({"study_id": [1, 1, 2, 2], "id": [1, 2, 3, 4]}, "study_id"),
        ({"study_id": "T1", "id": [4, 9, 2, 7]}, "id"),
        ({"study_id": "T1", "pulse": [60, 72, 80, 66]}, None),
        ({"site_id": [1, 1, 2, 2], "pulse": [60, 72, 80, 66]}, None),
        ({"patient_id": "removed", "sex": ["F", "M", "F", "M"]}, None),
        ({"patient_id": 0, "age": [30, 71, 45, 80]}, None),
        ({"id": [1, 2, 3, 4], "patient_id": "P7", "pulse": [60, 72, 80, 66]}, "patient_id"),
        ({"study_id": ["S4"], "pulse": [60]}, "study_id"),
        ({"STUDYID": ["T1"], "SUBJID": ["12"]}, "SUBJID"),
        ({"Pt": range(1, 26), "pulse": 60}, "Pt"),
        ({"pulse": [60, 72, 80, 66], "PT": [12.1, 13.4, 11.8, 15.2]}, None),
    ],
)
def test_the_identifier_is_the_column_that_names_patients(read, columns, patient):
    identifier = read(csv(**columns)).identifier
    assert (identifier and identifier.name) == patient


@pytest.mark.parametrize(
    ("header", "values"),
    [
        *((header, SERIALS) for header in ("Med_Rec", "No_Patiant", "Accession", "Lab No", "ref")),
        *((header, SMALL) for header in ("bed", "episode_no", "FAMID", "Sample number")),
        ("SITEID", 700 + SMALL),
        ("LIS", 2_024_000_000 + SERIALS),
    ],
)
def test_a_record_number_is_no_measurement(read, header, values):
    table = read(csv(id=range(60), **{header: values}))
    assert table.column(header).role in (ColumnRole.IGNORED, ColumnRole.CATEGORY, ColumnRole.SITE)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        *((header, SMALL) for header in ("no_of_visits", "num_samples", "beds", "time_to_rec")),
        *((header, SERIALS) for header in ("charges", "num_steps", "no of cells", "copy number")),
        ("thrombo_no", 1000 * (SERIALS // 200)),
        ("sample_volume", SERIALS),
    ],
)
def test_a_count_stays_a_measurement(read, header, values):
    assert read(csv(id=range(60), **{header: values})).column(header).role is ColumnRole.MEASUREMENT


def test_readings_of_one_visit_are_joined_by_patient_and_time_point(read, cells):
    table = read(
        "STUDYID,USUBJID,VSTEST,VSORRES,VSORRESU,VISITNUM,VSTPT\n"
        "T1,A,Systolic,130,mmHg,1,LYING\nT1,A,Systolic,112,mmHg,1,STANDING\n"
        "T1,A,Diastolic,70,mmHg,1,STANDING\n"
        "T1,B,Systolic,150,mmHg,1,LYING\nT1,B,Diastolic,95,mmHg,1,LYING\n"
    )
    assert table.identifier.name == "USUBJID"
    assert cells(table)["Systolic"] == ["130", "112", "150"]
    assert cells(table)["Diastolic"] == ["", "70", "95"]


def test_one_patients_monitor_is_still_joined_by_time(read):
    rows = [
        f"{2 * hour + n},P7,2024-01-05 0{hour}:00,{reading}"
        for hour in range(3)
        for n, reading in enumerate(["pulse,70,/min", "SpO2,97,%"])
    ]
    table = read("\n".join(["id,patient_id,time,parameter,value,unit", *rows]))
    assert (table.row_count, table.identifier.name) == (3, "patient_id")


@pytest.mark.parametrize("unit", ["%", " mg"])
def test_consecutive_amounts_are_no_numbering(read, unit):
    table = read("\n".join(["share,arm", *(f"{n}{unit},{'ab'[n % 2]}" for n in range(21, 61))]))
    assert table.column("share").role is ColumnRole.MEASUREMENT
