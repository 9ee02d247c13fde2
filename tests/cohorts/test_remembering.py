from dataclasses import replace

import pytest

from app.cohorts.records import Cohort
from app.cohorts.remembering import with_true_sources
from app.engine.tables.answers import Answers, ColumnAnswers
from app.engine.tables.answers_file import read_answers
from app.engine.tables.reading import read_table
from app.engine.tables.table import FIRST_EDITION
from tests.support.columns import (
    around,
    as_file,
    as_workbook,
    patients,
    questions,
    reading,
    shown,
    with_recurring,
)


def visits(date, glucose):
    return as_file(id=patients(), seen=[date] * 60, glucose=around(glucose, glucose / 10))


def remembered(page):
    notice = page.soup.find(id="remembered")
    return " ".join(notice.get_text(" ").split()) if notice else ""


def check_with_layout(nurse, content, **layout):
    page = nurse.upload(content).submit("Read the file again", **layout)
    assert page.submit("Check the cohort").heading == "Overview"
    return page


def test_a_file_that_proves_its_own_order_and_unit_overrules_what_is_remembered(nurse):
    nurse.upload(visits("03/04/2024", 5.5)).submit("Check", question_0="0", unit_2="mmol/L")
    page = nurse.upload(visits("11/15/2024", 100))
    assert shown(page, "day_first_1") == ("Month first", "Fits the values")
    assert shown(page, "unit_2") == ("mg/dL", "Fits the values")
    assert "were not used: they do not fit this one seen: Day first glucose: mmol/L" in remembered(
        page
    )
    assert not page.visitor.get(f"/cohorts/{page.cohort_id}/columns.toml").response.text


def test_a_remembered_answer_stays_a_guess_from_file_to_file(nurse):
    nurse.upload(visits("03/04/2024", 5.5)).submit("Check", question_0="1")
    nurse.upload(visits("05/06/2024", 5.5)).submit("Check", zero_2="real")
    page = nurse.upload(visits("07/08/2024", 5.5))
    assert reading(page).answers == Answers(
        remembered={"seen": ColumnAnswers(day_first=False), "glucose": ColumnAnswers(zero="real")}
    )
    assert "The month comes first (assumed for now)" in page.text
    page = page.submit("Save", unit_2="mmol/L").submit("Read the file without them")
    assert (remembered(page), list(reading(page).answers.columns)) == ("", ["glucose"])
    assert reading(page.submit("Forget these answers")).answers == Answers()


def test_a_newer_export_with_another_column_remembers_the_others(nurse):
    earlier = nurse.upload(as_file(id=patients(), a=around(20, 3))).submit("Check", zero_1="ask")
    newer = as_file(id=patients(), a=around(20, 3), b=around(9, 1))
    page = nurse.upload(newer, continues=str(earlier.cohort_id))
    assert shown(page, "zero_1") == ("Ask each time", "Remembered")


def test_the_downloaded_answers_give_a_command_the_same_reading(nurse, tmp_path):
    content = as_file(
        id=patients(), seen=["03/04/2024"] * 60, a=with_recurring(), b=around(80, 9), c=around(9, 1)
    )
    page = nurse.upload(content)
    page = page.submit("Save", question_0="1", question_1="1", measure_3="weight", role_4="ignored")
    page.submit("Check", unit_3="lb")
    page = nurse.upload(content).submit("Save", zero_2="missing")
    (tmp_path / "answers.toml").write_text(page.follow("Download for").response.text)
    (tmp_path / "file.csv").write_bytes(content)
    table = read_table(tmp_path / "file.csv", read_answers(tmp_path / "answers.toml"))
    assert (table.column("a").codes, table.column("b").symbol) == ((300,), "lb")
    for mine, pages in zip(table.columns, reading(page).columns, strict=True):
        assert replace(mine, sources=pages.sources) == pages


def test_lines_with_too_many_cells_are_asked_about_in_every_file(nurse):
    content = b"id,age\na,50\nb,61,7\nc,47\nd,52\n"
    nurse.upload(content).submit("Check", question_0="0")
    assert "too many cells" in questions(nurse.upload(content))[0]


def test_a_code_page_is_not_used_for_unicode_text(nurse):
    text = "id,ward,age\na,Хирургия,50\nb,Терапия,61\nc,Терапия,47\n"
    check_with_layout(nurse, text.encode("cp1251"), encoding="cp1251")
    for encoding, is_used in (("cp1251", True), ("utf-8", False)):
        page = nurse.upload(text.encode(encoding))
        assert "Хирургия" in page.text
        assert ("The text is in cp1251" in remembered(page)) == is_used


def test_an_old_header_row_hides_no_patients(nurse):
    check_with_layout(nurse, b"Ward 4\nMarch\nid,age\na,50\nb,61\nc,47\n", header_row="3")
    for content in (
        b"id,age\na,50\nb,61\nc,47\nd,52\n",
        b"id,age\na,50\nid,age\nb,61\nc,47\nd,52\n",
    ):
        page = nurse.upload(content)
        assert (reading(page).row_count, remembered(page)) == (4, "")


def test_names_are_used_only_where_the_values_read_alike(nurse):
    def headless(first, second):
        return as_file(a=first, b=second).partition(b"\n")[2]

    height, weight = around(170, 8), around(70, 5)
    check_with_layout(nurse, headless(height, weight), names="height, weight", header_row="0")
    assert "from the left, height and weight" in remembered(nurse.upload(headless(height, weight)))
    page = nurse.upload(headless(weight, height))
    assert ([c.name for c in reading(page).columns], remembered(page)) == (
        ["column_1", "column_2"],
        "",
    )


def test_a_sheet_is_used_only_if_it_has_the_same_columns(nurse):
    large, small = visits("19/05/2024", 5.5), b"id,age\na,50\nb,61\n"
    check_with_layout(nurse, as_workbook(A=large, B=small), sheet="B")
    page = nurse.upload(as_workbook(A=large, B=small)).submit("Read the file again")
    assert "The sheet is “B”" in remembered(page)
    page = nurse.upload(as_workbook(A=large, B=b"id,pulse\na,50\nb,61\n"))
    assert (reading(page).sheet, remembered(page)) == ("A", "")


def test_what_the_first_release_remembered_is_not_taken_as_confirmed(tmp_path):
    (tmp_path / "file.csv").write_bytes(visits("19/05/2024", 5.5))
    given = {"glucose": ColumnAnswers(unit="mg/dL")}
    table = replace(
        read_table(tmp_path / "file.csv", Answers(columns=given)), edition=FIRST_EDITION
    )
    answers = with_true_sources(Cohort(answers_remembered=True), table).answers
    assert answers == Answers(remembered=given)
    assert with_true_sources(Cohort(answers_remembered=False), table) is table


@pytest.mark.parametrize("names", ["id a b c d", "id a b", "c b a id"])
def test_the_last_file_like_it_is_remembered_despite_one_column(nurse, names):
    def export(names):
        return as_file(**{n: patients() if n == "id" else around(20, 3) for n in names.split()})

    nurse.upload(export("id a b c")).submit("Check", zero_1="ask")
    page = nurse.upload(export(names))
    assert shown(page, f"zero_{names.split().index('a')}") == ("Ask each time", "Remembered")
    assert not remembered(nurse.upload(export("id a x y")))


def test_another_column_does_not_lose_the_sheet(nurse):
    large, small = visits("19/05/2024", 5.5), b"id,age\na,50\nb,61\n"
    check_with_layout(nurse, as_workbook(A=large, B=small), sheet="B")
    page = nurse.upload(as_workbook(A=large, B=b"id,age,pulse\na,50,70\nb,61,72\n"))
    assert reading(page).sheet == "B"


@pytest.mark.parametrize("answer", [{}, {"question_0": "0"}])
def test_a_new_sheet_must_be_asked_about(nurse, answer):
    march, april = visits("19/03/2024", 5.5), visits("19/04/2024", 5.5)
    nurse.upload(as_workbook(March=march, Notes=b"a,b\nc,d\n")).submit("Check", **answer)
    page = nurse.upload(as_workbook(March=march, April=april, Notes=b"a,b\nc,d\n"))
    page = page.submit("Save", zero_2="real").submit("Check")
    assert "Answer this: The earlier workbook had no “April”" in page.text
    page = page.submit("Check", question_0="1")
    assert (page.heading, reading(page).sheet) == ("Overview", "April")
