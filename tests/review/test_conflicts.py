"""Nobody overwrites what they have not seen, and a swap stays whole."""

import pytest


def pressures(reviewer, row):
    cells = reviewer.table()[row - 1]
    return cells["systolic"], cells["diastolic"]


def test_saving_a_doubted_value_again_does_not_replace_a_colleagues_decision(reviewer):
    doctor = reviewer.colleague()
    opened = reviewer.cell(30, "potassium")
    doctor.cell(30, "potassium").submit("Save", value="4.4")
    doubted = opened.submit("Save", value="6.9")
    assert "save it again" in doubted.text
    told = doubted.submit("Save")
    assert "doctor corrected potassium" in told.text
    assert reviewer.table()[29]["potassium"] == "4.4"
    told.submit("Save")
    assert reviewer.table()[29]["potassium"] == "6.9"


def test_a_row_that_a_colleague_has_just_corrected_is_not_excluded(reviewer, ward):
    opened = reviewer.open("rows/4")
    reviewer.colleague().cell(4, "diastolic").submit("Correct to 100")
    assert "doctor corrected diastolic pressure" in opened.submit("Exclude the row").text
    assert len(reviewer.table()) == len(ward)


def test_a_colleagues_undo_is_not_overwritten_unseen(reviewer):
    reviewer.cell(4, "diastolic").submit("Correct to 100")
    opened = reviewer.cell(4, "diastolic")
    reviewer.colleague().open("history").submit("Undo")
    assert "doctor undid" in opened.submit("Blank").text
    assert pressures(reviewer, 4) == ("160", "1000")


@pytest.mark.parametrize("between", [None, "Blank", "Query"])
def test_a_swap_is_taken_back_and_made_again_whole(reviewer, between):
    reviewer.cell(20, "systolic").submit("Swap with")
    if between:
        reviewer.cell(20, "diastolic").submit(between)
    reviewer.cell(20, "diastolic").submit("Go back to the typed value")
    assert pressures(reviewer, 20) == ("70", "120")
    reviewer.cell(20, "diastolic").submit("Swap with")
    assert pressures(reviewer, 20) == ("120", "70")


def test_a_bulk_decision_leaves_a_correction_that_is_queried(reviewer):
    reviewer.cell(4, "diastolic").submit("Save", value="96")
    reviewer.cell(4, "diastolic").submit("Query")
    reviewer.open("findings?state=").submit("Accept", all_matching="y")
    assert pressures(reviewer, 4) == ("160", "96")


def test_an_estimate_is_not_made_on_a_row_that_a_colleague_has_since_changed(reviewer):
    opened = reviewer.cell(40, "weight_kg")
    reviewer.colleague().cell(40, "age").submit("Save", value="47")
    assert "doctor corrected age" in opened.submit("Use this estimate").text


def test_typing_the_typed_value_again_goes_back_to_it(reviewer):
    reviewer.cell(20, "systolic").submit("Swap with")
    reviewer.cell(20, "systolic").submit("Save", value="70")
    assert pressures(reviewer, 20) == ("70", "120")


def test_a_code_that_no_row_has_is_not_taken_without_a_question(reviewer, ward):
    reviewer.cell(1, "outcome").submit("Save", value="7")
    assert reviewer.table()[0]["outcome"] == ward[0]["outcome"]
