import pytest


@pytest.fixture
def reviewed(reviewer):
    reviewer.open("causes").submit("Correct all 3")
    reviewer.cell(20, "systolic").submit("Swap with")
    reviewer.cell(40, "weight_kg").submit("Use this estimate")
    reviewer.cell(41, "weight_kg").submit("Use this estimate")
    reviewer.cell(30, "potassium").submit("Accept", note="Known renal failure")
    return reviewer


def test_the_next_upload_inherits_decisions_on_unchanged_cells(reviewed, start_review, ward):
    ward[8]["diastolic"] = "900"
    ward[19]["systolic"] = "75"  # Half a swap has changed.
    ward[40]["height_cm"] = "181.0"  # The estimate of this patient's weight rested on it.
    newer = start_review(ward[::-1], continues=str(reviewed.cohort_id))

    rows = {row["patient_id"]: row for row in newer.table("completed table")}
    assert [rows[id_]["diastolic"] for id_ in ("P004", "P009", "P014", "P020")] == [
        "100",
        "900",
        "100",
        "120",
    ]
    assert (rows["P040"]["weight_kg_estimated"], rows["P041"]["weight_kg"]) == ("1", "0")
    assert newer.open("history").text.count("Carried over from the earlier upload") == 3
    assert "Known renal failure" in newer.open("history").text
    assert "P004" not in newer.open("findings").text
    assert "P009" in newer.open("findings").text


def test_without_an_identifier_nothing_is_inherited(start_review, ward):
    nameless = [{name: row[name] for name in list(row)[2:]} for row in ward]
    earlier = start_review(nameless)
    earlier.open("causes").submit("Correct all 3")
    newer = start_review(nameless, continues=str(earlier.cohort_id))
    assert "No earlier decision was carried over" in newer.open().text
    assert newer.table()[3]["diastolic"] == "1000"


def test_excluding_a_copy_does_not_exclude_the_patient_once_the_copy_is_gone(start_review, ward):
    earlier = start_review([ward[0], *ward])
    earlier.open("rows/1").submit("Exclude the row")
    newer = start_review(ward, continues=str(earlier.cohort_id))
    assert len(newer.table()) == len(ward)
