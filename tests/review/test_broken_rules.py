"""Rules and a codebook in the review, where one cell may have several findings."""

from uuid import UUID

import pytest
import sqlalchemy as sa

from app.cohorts.service import start_check
from app.db import db
from app.engine.codebook.builder import Draft, Template
from app.engine.codebook.rule import Rule
from app.engine.tables.answers import Answers
from app.engine.tables.codebooks import read_codebook
from app.rules.records import CohortRule
from app.rules.service import add_rule
from tests.support.project import plant, project_dictionary, project_export

OLD, OLDER = Rule("Old", "[age] > 85"), Rule("Older", "[age] > 87")


def check_with(reviewer, *rules, answers=None):
    visitor = reviewer.visitor
    with visitor.clinic.context():
        user, cohort_id = visitor.user, UUID(str(reviewer.cohort_id))
        for kept in db.session.scalars(sa.select(CohortRule).filter_by(cohort_id=cohort_id)).all():
            db.session.delete(kept)
        for rule in rules:
            add_rule(user, cohort_id, rule, Draft(template=Template.LOGIC, logic=rule.logic))
        start_check(user, cohort_id, answers)
    visitor.clinic.run_jobs()
    return reviewer


@pytest.fixture
def ward(ward):
    ward[99]["age"], ward[100]["age"], ward[101]["age"] = "86", "88", "89"
    return ward


def test_a_cell_that_breaks_two_rules_is_on_both_cards_and_is_accepted_only_with_both(reviewer):
    check_with(reviewer, OLD, OLDER)
    assert "5 findings match" in reviewer.open("findings?cause=rule").text
    card = reviewer.card("3 rows break the rule “Old”")
    assert card.text.count("Also: Breaks the rule “Older”") == 2
    after = card.submit("Accept as it is")
    assert "2 with a finding on another card too" in after.text
    assert "2 rows break the rule “Old”" in after.text

    cell = reviewer.cell(101, "age")
    assert "“Old”: age is 88" in cell.text
    assert "“Older”: age is 88" in cell.text
    cell.submit("Query")
    assert reviewer.download("open queries").decode().count("age is 88") == 2
    after = reviewer.open("findings?cause=rule").submit("Accept", all_matching="on")
    assert "Accepted age in line 103" in after.text
    assert "the rule" not in reviewer.open("causes").text


def test_one_rule_is_one_card_whichever_columns_it_names(reviewer):
    check_with(reviewer, Rule("Frail", "[age] > 87 or [potassium] > 7"))
    card = reviewer.card("3 rows break the rule “Frail”")
    named = sorted(each.get_text() for each in card.soup.select("tbody .column-name"))
    assert named == ["Age", "Age", "Potassium"]
    assert "1 of these would be critical" in card.text


def test_next_comes_to_each_cell_once(reviewer):
    check_with(reviewer, OLD, OLDER, Rule("High", "[diastolic] > 500"))
    page, paths = reviewer.open("next"), []
    while page.path not in paths:
        paths.append(page.path)
        page = page.follow("Next")
    listed = reviewer.open("findings").soup.select("tbody th a")
    assert len(listed) == len(paths) + 5
    assert {link["href"] for link in listed} == set(paths)


def test_one_click_on_a_slip_settles_the_rule_that_it_broke(reviewer):
    check_with(reviewer, Rule("High", "[diastolic] > 500"))
    assert "3 rows break the rule “High”" in (causes := reviewer.open("causes")).text
    assert "rule “High”" not in causes.submit("Correct all 3").text


def test_an_acceptance_does_not_cover_a_later_rule_here_or_in_the_next_export(
    reviewer, start_review, ward
):
    check_with(reviewer, OLD).card("3 rows break the rule “Old”").submit("Accept as it is")
    newer = start_review(ward, continues=str(reviewer.cohort_id))
    for each in (reviewer, newer):
        causes = check_with(each, OLD, OLDER).open("causes").text
        assert ("rule “Old”" in causes, "2 rows break the rule “Older”" in causes) == (False, True)
    reviewer.cell(101, "age").submit("Accept as it is")
    assert "1 row breaks the rule “Older”" in reviewer.open("causes").text


def test_a_correction_that_mends_nothing_is_doubted_and_its_row_comes_back(reviewer):
    doubted = check_with(reviewer, OLD).cell(102, "age").submit("Save", value="87")
    assert "Breaks the rule “Old”: age is 87. If it is right, save it again." in doubted.text
    doubted.submit("Save")
    assert "2 rows break" in reviewer.open("causes").text
    assert "age is 87" in check_with(reviewer, OLD).card("3 rows break the rule “Old”").text
    assert "rule “Old”" not in check_with(reviewer).open("findings?state=").text


def test_a_required_blank_is_typed_within_the_choices_or_accepted_as_missing(
    start_review, tmp_path
):
    export, codebook = project_export(), tmp_path / "dictionary.csv"
    typed, accepted = (plant(export, record, "severity", "", nth=2) for record in (4, 8))
    codebook.write_text(project_dictionary())
    reviewer = start_review(export.to_dict("records"))
    check_with(reviewer, answers=Answers(codebook=read_codebook(codebook)))
    assert "values are required but missing" in reviewer.open("causes").text
    assert "Severe (2)" in reviewer.cell(*typed).submit("Save", value="3").text
    reviewer.cell(*typed).submit("Save", value="1")
    reviewer.cell(*accepted).submit("Accept as missing")
    assert "Nothing is left to review" in reviewer.open("causes").text
    assert [reviewer.table()[row - 1]["severity"] for row, _ in (typed, accepted)] == ["1", ""]
    assert "Not asked for" in reviewer.open("missing").text


def test_a_doubted_rule_is_the_first_card_and_its_rows_stay_listed(reviewer):
    check_with(reviewer, Rule("Backwards", "[age] > 18"))
    card = reviewer.open("causes").soup.select_one(".cause-card h2").get_text()
    assert card == "The column Age looks at odds with the rule “Backwards”"
    assert "240 of 240 rows break it" in reviewer.card(card).text
    assert "240 rows break the rule “Backwards”" in reviewer.open("causes?extreme=1").text


def test_a_card_of_required_blanks_has_no_empty_plot(start_review, tmp_path):
    export, codebook = project_export(), tmp_path / "dictionary.csv"
    plant(export, 1, "blow_1", ""), plant(export, 2, "blow_1", "")
    codebook.write_text(project_dictionary())
    reviewer = start_review(export.to_dict("records"))
    check_with(reviewer, answers=Answers(codebook=read_codebook(codebook)))
    assert not reviewer.card("2 blow_1 values are required").soup.select(".plot")


def test_the_preview_counts_the_estimates_that_a_rule_forbids(reviewer, ward):
    assert ward[49]["weight_kg"] == ""
    logic = f"[height_cm] = {ward[49]['height_cm']} and [weight_kg] > 0"
    check_with(reviewer, Rule("Not weighed", logic))
    preview = reviewer.open("missing").submit("Show the estimates").text
    assert "Fill 3 missing values?" in preview
    assert "1 where an estimate would break one of the cohort’s rules" in preview
