"""Naming rows, seeing a patient's visits, and getting back to where one was."""

from urllib.parse import quote

import pytest

from tests.support.ward import Reviewer, as_csv


@pytest.fixture
def database_url():
    """These pages store nothing of their own, so one database is enough."""
    return ""


def with_visits(ward, names):
    """Each patient has a row for each of these visits. Only the first records age and sex."""
    rows = []
    for at, row in enumerate(ward):
        patient, turn = divmod(at, len(names))
        constants = {"sex": ("female", "male")[patient % 2]} if not turn else {"sex": "", "age": ""}
        rows.append(row | {"patient_id": f"P{patient:03}", "visit": names[turn]} | constants)
    return rows


def texts(page, selector):
    return [" ".join(each.text.split()) for each in page.soup.select(selector)]


def test_every_page_names_a_row_by_patient_visit_and_line(nurse, ward):
    rows = with_visits(ward, "123")
    cohort_id = nurse.checked(b"Ward 4\n\n\n\n" + as_csv(rows)).cohort_id
    reviewer, name = Reviewer(nurse, cohort_id, list(rows[0])), "P001 visit 1 · line 9"
    for path in ("findings", "causes", "groups/0/marks?box=6"):
        assert name in reviewer.open(path).text
    assert name in reviewer.card("3 diastolic").text
    cell = reviewer.open().submit("Find", words="line 9")
    assert cell.heading == "P001 · visit 1 · line 9"
    assert texts(reviewer.open().submit("Find", words="9"), "tbody th")[0] == name
    assert cell.soup.title.text == "Line 9 – ClearCohort"
    assert not cell.soup.select("[href*=P001], [action*=P001]")
    cell.submit("Query")
    assert name in reviewer.open("queries").text
    assert name in reviewer.open("history/1").text
    assert name in reviewer.open().submit("Find", words="P001").text
    assert "No patient or line" in reviewer.open().submit("Find", words="line 3").text


def test_a_line_of_a_pivoted_file_opens_its_own_cell(nurse):
    lines = [
        f"Q{letter},{test},{value + at},{unit}"
        for test, value, unit in (("sodium", 138, "mmol/L"), ("glucose", 90, "mg/dL"))
        for at, letter in enumerate("abcd")
    ]
    overview = nurse.checked("\n".join(["patient_id,test,value,unit", *lines]).encode())
    cell = overview.submit("Find", words="Line 8")
    assert (cell.heading, texts(cell, ".focus-value")) == ("Qc · line 8", ["92 mg/dL"])


@pytest.mark.parametrize(
    ("names", "order"),
    [
        (("10", "2", "1"), (2, 1, 0)),
        (("V10", "V1", "V2"), (1, 2, 0)),
        (("2024-05-01", "2023-12-01", "2024-06-01"), (1, 0, 2)),
        (("screening", "baseline", "week 2"), (0, 1, 2)),
    ],
)
def test_a_cell_shows_the_visits_in_order_with_age_and_sex(start_review, ward, names, order):
    page = start_review(with_visits(ward, names)).cell(5, "diastolic")
    assert texts(page, ".visits tbody th") == [names[at] for at in order]
    assert texts(page, ".visits-plot text") == [ward[3 + at]["diastolic"] for at in order]
    age, sex = texts(page, ".constants dd")
    assert age.startswith(ward[3]["age"])
    assert sex.startswith("male (Line 5")


def test_rows_with_a_word_for_no_identifier_are_not_one_patient(start_review, ward):
    ward[0]["patient_id"] = ward[1]["patient_id"] = "NA"
    assert not start_review(ward).cell(1, "age").soup.select(".visits")


def test_a_decision_returns_to_the_plot_and_its_undo_to_the_cell(reviewer):
    plot = f"/cohorts/{reviewer.cohort_id}/groups/0?x=6&y=5"
    cell = reviewer.open(f"rows/4?column=6&back={quote(plot + '#scatter')}")
    refused = cell.follow("Systolic").submit("Save", value="high")
    after = refused.submit("Query")
    assert after.path == plot
    undone = after.submit("Undo")
    assert texts(undone, "form.panel h2") == ["Systolic pressure"]
    assert undone.follow("Back to the plot").path == plot


def test_only_a_page_of_the_cohort_is_returned_to(reviewer):
    own = f"/cohorts/{reviewer.cohort_id}/"
    for number, back in enumerate(("//example.invalid", own + "../..", own + "\n", "/account"), 1):
        cell = reviewer.open(f"rows/{number}?column=2&back={quote(back)}")
        assert "Back to" not in cell.text
        undo = reviewer.visitor.client.post
        cell.submit("Query")
        data = {"return": back, "csrf_token": reviewer.visitor.csrf_token()}
        undone = undo(cell.follow("History").soup.select("tbody form")[0]["action"], data=data)
        assert undone.location == own + "history"


def test_undoing_an_exclusion_returns_to_its_row(reviewer):
    cell = reviewer.cell(4, "diastolic")
    assert cell.submit("Exclude the row").submit("Undo").heading == cell.heading
    cell.follow("Age").submit("Exclude the row")
    undone = reviewer.cell(4, "age").submit("Undo")
    assert (undone.heading, texts(undone, "form.panel h2")) == (cell.heading, ["Age"])


def test_a_cards_count_leaves_out_what_was_left_out_on_another_page(start_review, ward):
    for row in ward[100:130]:
        row |= {"systolic": "160", "diastolic": "1000"}
    card = start_review(ward).card("33 diastolic")
    boxes = [box["value"] for box in card.soup.select("[name=leave_out]")]
    second = card.submit("Next", leave_out=boxes[:2])
    assert "One decision for 31 of 33" in second.text
    assert "Corrected 31 diastolic" in second.submit("Correct 31 of 33").text


def test_a_list_says_why_a_value_is_not_in_bulk(reviewer):
    findings = reviewer.open("findings?level=critical")
    assert "Not in bulk: a value that would be critical if real." in findings.text


def test_no_page_calls_an_estimate_a_repair(reviewer):
    cell = reviewer.cell(40, "weight_kg")
    pages = [cell, reviewer.card("2 weight"), cell.submit("Use this estimate")]
    for page in (*pages, *map(reviewer.open, ("findings?state=", "history", "missing"))):
        assert "repair" not in page.text.lower()


def test_upload_comes_before_the_list_of_cohorts(reviewer):
    home = reviewer.visitor.get("/").text
    assert home.index("Check a table") < home.index("patients.csv")
