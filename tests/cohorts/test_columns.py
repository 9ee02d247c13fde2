import json
import zipfile

import pytest

from app.access import Role
from app.db import db
from app.engine.tables.answers import Answers, ColumnAnswers
from app.engine.tables.table import EDITION, FIRST_EDITION
from app.factory import create_app
from tests.release.record_installation import RECORDINGS, observe
from tests.support.clinic import PASSWORD, Clinic
from tests.support.columns import (
    around,
    as_file,
    as_workbook,
    patients,
    questions,
    reading,
    shown,
    toddlers,
    with_recurring,
)
from tests.support.ward import Reviewer

ADULTS = as_file(id=patients(), weight=around(80, 9), glucose=around(5.5, 0.6))
LONG = b"patient,test,value,unit\n" + b"".join(
    b"P%d,glucose,5.%d,mmol/L\nP%d,sodium,14%d,mmol/L\n" % (n, n, n, n) for n in range(5)
)


@pytest.fixture
def database_url():
    """Answers are kept in files, so one database is enough."""
    return ""


def test_a_doubt_is_explained_once_and_checking_confirms_nothing(nurse):
    page = nurse.upload(as_file(**toddlers()))
    assert page.text.count("age was taken to be in months") == 1
    assert "months (assumed for now)" in page.text
    assert not page.soup.select(".question [checked]")
    assert shown(page, "unit_1") == ("months", "A guess")
    assert shown(page, "measure_2") == ("Weight", "From header and values")
    assert reading(page.submit("Check the cohort")).answers == Answers()


def test_choosing_the_assumed_unit_confirms_it_and_its_measure(nurse):
    page = nurse.upload(as_file(**toddlers())).submit("Save", question_0="0")
    assert reading(page).answers.columns == {"age": ColumnAnswers(measure="age", unit="months")}
    assert reading(page).column("age").is_established
    assert not questions(page)


def test_a_question_and_its_list_may_not_disagree(nurse):
    page = nurse.upload(as_file(**toddlers())).submit("Save", question_0="0", unit_1="days")
    assert "The question and the list differ about age" in page.text


def test_doubtful_columns_of_every_page_come_first_and_many_questions_are_folded(nurse):
    plain = {f"plain{n}": around(20, 3) for n in range(65)}
    page = nurse.upload(as_file(**plain, **{f"odd{n}": with_recurring() for n in range(30)}))
    names = [cell.contents[0].strip() for cell in page.soup.select(".column-list tbody th")]
    assert (names[0], names[29], names[30], names[-1]) == ("odd0", "odd29", "plain0", "plain59")
    assert len(page.soup.select(".questions > .question")) == 4
    assert "26 more questions" in page.text
    page = page.submit("Next", question_29="1", codes_65="none")
    assert page.soup.select_one(".column-list tbody th").text.startswith("plain60")
    assert reading(page).answers.columns == {
        "odd0": ColumnAnswers(codes=()),
        "odd29": ColumnAnswers(codes=(300,)),
    }


def test_what_was_found_can_be_confirmed_and_taken_back_one_field_at_a_time(nurse):
    page = nurse.upload(ADULTS).submit("Save", zero_1="missing")
    assert shown(page, "zero_1") == ("Not measured", "Confirmed")
    page = page.submit("Save", codes_1="999")
    assert reading(page).answers.columns == {"weight": ColumnAnswers(zero="missing", codes=(999,))}
    assert reading(page.submit("Save", zero_1="?", codes_1="")).answers == Answers()


def test_another_measure_drops_only_a_unit_that_is_not_its_own(nurse):
    page = nurse.upload(ADULTS).submit("Save", unit_1="kg", zero_1="real")
    page = page.submit("Save", measure_1="height")
    assert reading(page).answers.columns == {"weight": ColumnAnswers(measure="height", zero="real")}
    assert "not a unit of Weight" in page.submit("Save", measure_1="weight", unit_1="cm").text


def test_codes_are_numbers(nurse):
    page = nurse.upload(ADULTS).submit("Save", codes_1="999,888; -1")
    assert reading(page).column("weight").codes == (-1, 888, 999)
    assert page.soup.find(id="codes_1")["value"] == "-1 888 999"
    refused = page.submit("Save", codes_1="<b>unknown</b>")
    assert "Codes for missing in weight: type numbers" in refused.text
    assert refused.soup.find(id="codes_1")["value"] == "<b>unknown</b>"


@pytest.mark.parametrize(
    ("content", "button", "field", "other"),
    [
        (b"id,seen\na,03/04/2024\nb,05/06/2024\n", "Save", "day_first_1", "False"),
        (b'id,dose\na,"1,250"\nb,"2,500"\n', "Save", "decimal_mark_1", ","),
        (LONG, "Read the file again", "pivot", "False"),
        (b"x,A,B\nage,50,61\nweight,70,81\nheight,170,181\n", "Read the", "transposed", "False"),
        (b"id,age\na,50\nb,61,7\nc,47\nd,52\n", "Read the file again", "keep_uneven_rows", "?"),
    ],
)
def test_an_answered_question_can_be_changed_later(nurse, content, button, field, other):
    page = nurse.upload(content).submit("Save", question_0="0")
    first = reading(page).answers
    assert first != Answers()
    assert page.soup.select_one(f"#{field} [selected]")["value"] not in ("?", other)
    assert reading(page.submit(button)).answers == first
    assert reading(page.submit(button, **{field: other})).answers != first


def test_other_answers_can_be_saved_before_a_question_that_stops_the_check(nurse):
    page = nurse.upload(b"id,seen,weight\n1,03/04/2024,70\n2,05/06/2024,81\n")
    page = page.submit("Save", unit_2="kg")
    assert shown(page, "unit_2") == ("kg", "Confirmed")
    assert page.submit("Check the cohort", role_1="ignored").heading == "Overview"


def test_a_page_from_before_the_last_reading_answers_nothing(nurse):
    stale = nurse.upload(as_file(id=patients(), a=with_recurring(), b=with_recurring()))
    stale.submit("Save", question_0="0")
    page = stale.submit("Save", question_0="1")
    assert "The file was read again meanwhile" in page.text
    assert list(reading(page.submit("Save")).answers.columns) == ["a"]


def test_another_layout_keeps_the_answers_about_columns_that_remain(nurse):
    page = nurse.upload(ADULTS).submit("Save", unit_1="lb")
    page = page.submit("Read the file again", encoding="cp1250", header_row="1")
    assert shown(page, "unit_1") == ("lb", "Confirmed")

    page = nurse.upload(LONG).submit("Save", role_0="identifier", zero_1="real")
    page = page.submit("Save", question_0="1")
    assert reading(page).answers.columns == {"patient": ColumnAnswers(role="identifier")}
    assert reading(page).row_count == 10


@pytest.mark.parametrize(
    ("button", "choice"), [("Read the file again", {"sheet": "B"}), ("Save", {"question_0": "1"})]
)
def test_answers_about_another_sheet_are_guesses(nurse, button, choice):
    later = as_file(id=patients(12), weight=around(80, 9, 12))
    page = nurse.upload(as_workbook(A=ADULTS, B=later), "book.xlsx").submit("Save", zero_1="real")
    page = page.submit(button, **choice)
    assert "12 rows" in page.soup.select_one(".side-title").text
    assert not reading(page).answers.columns
    assert shown(page, "zero_1") == ("A real value", "Remembered")


def test_the_first_values_of_a_rare_test_are_not_its_blanks(nurse):
    page = nurse.upload(as_file(id=patients(), marker=[""] * 58 + ["1.5", "2.5"]))
    assert page.soup.select(".first-values")[1].text == "1.5 · 2.5"


def test_a_viewer_sees_the_doubts_and_cannot_answer(nurse):
    cohort_id = nurse.upload(as_file(**toddlers())).cohort_id
    page = Reviewer(nurse, cohort_id, []).colleague(role=Role.VIEWER).open("columns")
    assert questions(page)
    assert not page.soup.select("main :is(button, select, .question, [type=text]):not([disabled])")


@pytest.mark.parametrize("button", ["Save and look again", "Check the cohort"])
def test_a_reading_of_the_first_release_is_read_again_from_this_page(settings, button):
    record = json.loads((RECORDINGS / "1.0.0.json").read_text())
    cohort_id, sign_off_id = (record["arguments"][key] for key in ("cohort_id", "sign_off_id"))
    with zipfile.ZipFile(RECORDINGS / "1.0.0.zip") as packed:
        packed.extractall(settings.data_path)
    clinic = Clinic(create_app(settings))
    owner = clinic.nobody()
    owner.sign_in(record["owner"], PASSWORD)
    page = owner.get(f"/cohorts/{cohort_id}/columns")
    assert "its guesses were never tested" in page.text
    assert reading(page).edition == FIRST_EDITION
    assert reading(page.submit(button)).edition == EDITION
    assert "never tested" not in owner.get(page.path).text
    assert observe(owner, cohort_id, sign_off_id) == record["expected"]
    with clinic.context():
        db.engine.dispose()
