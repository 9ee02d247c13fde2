"""Cohorts too wide for a page to wait on: their survey, their estimates and their patients."""

from unittest.mock import patch

import numpy as np
import pytest

from app.access import Role
from app.cohorts.records import Cohort
from app.db import db
from app.engine.repair.structural import StructuralBlanks
from app.engine.tables.changes import apply_changes
from app.review.opening import current_review

EXTRA = 200


@pytest.fixture
def wide(start_review, ward):
    """Every third patient smokes, and only they are asked how much. Patient 1 did not say."""
    random = np.random.default_rng(1)
    for number, row in enumerate(ward):
        smokes = number % 3 == 0
        row["smoker"] = "yes" if smokes else "no"
        row["cigarettes"] = str(random.integers(2, 30)) if smokes and number else ""
        for extra in range(EXTRA):
            row[f"colour_{extra}"] = "" if number == extra else random.choice(["red", "tan", "jet"])
    return start_review(ward)


def counts(reviewer, label):
    """Missing, and may be filled."""
    (line,) = (tr for tr in reviewer.open("missing").soup.select("tr") if tr.th.text == label)
    missing, _share, fillable = (int(td.text.strip("%<")) for td in line.select("td.number"))
    return missing, fillable


def test_structural_blanks_are_learnt_once_and_the_counts_follow_each_decision(wide):
    viewer = wide.colleague(role=Role.VIEWER)
    assert viewer.visitor.client.get(f"/cohorts/{wide.cohort_id}/missing").status_code == 302
    assert counts(viewer, "cigarettes") == (161, 1)

    with patch.object(StructuralBlanks, "learn", side_effect=AssertionError):
        blanked = wide.cell(7, "cigarettes").submit("Blank")
        assert counts(wide, "cigarettes") == (162, 2)
        blanked.submit("Undo")
        assert counts(wide, "cigarettes") == (161, 1)
        wide.cell(2, "smoker").submit("Save", value="yes")
        assert counts(wide, "cigarettes") == (161, 2)
        wide.cell(3, "age").submit("Blank")
        assert counts(wide, "Age") == (1, 1)

    wide.cell(1, "age").submit("Exclude the row")
    assert counts(wide, "cigarettes") == (160, 1)


def test_a_new_check_is_surveyed_afresh(wide):
    wide.open("missing")
    wide.open("columns").submit("Check")
    assert wide.visitor.client.get(f"/cohorts/{wide.cohort_id}/missing").status_code == 302
    assert counts(wide, "cigarettes") == (161, 1)


def test_an_estimate_is_made_by_a_job_and_shown_before_it_is_used(wide):
    proposal = wide.cell(50, "weight_kg").submit("Work out an estimate")
    assert "Nothing has been changed yet" in proposal.text
    assert "1 cell holds an estimate" not in wide.open("missing").text
    proposal.submit("Use this estimate")
    assert 40 < float(wide.table("completed table")[49]["weight_kg"]) < 110


def test_a_wide_patient_is_paged_with_findings_first_and_blanks_last(wide):
    def shown(page):
        return [link.text.strip() for link in page.soup.select(".whole-patient th a")]

    first = wide.open("rows/30")
    assert shown(first)[0] == "Potassium"
    last = wide.cell(30, "colour_29")
    assert shown(last)[-2:] == ["cigarettes", "colour_29"]
    assert last.soup.select_one("tr[aria-current] a").text.strip() == "colour_29"
    assert "201 to 210 of 210" in last.text


def test_a_revised_table_is_the_upload_with_its_changes_whatever_came_before(clinic, reviewer):
    def assert_as_from_scratch():
        with clinic.context():
            review = current_review(db.session.get(Cohort, reviewer.cohort_id))
            for table, changes in (
                (review.corrected, review.ledger.corrected_changes),
                (review.completed, review.ledger.completed_changes),
            ):
                expected = apply_changes(review.table, changes)
                assert table.typed.equals(expected.typed)
                assert table.marks.equals(expected.marks)
                assert table.frame().equals(expected.frame())

    for row, column, button, typed in (
        (1, "age", "Blank", {}),
        (50, "weight_kg", "Use this estimate", {}),
        (1, "age", "Save", {"value": "55"}),
        (50, "height_cm", "Save", {"value": "171.5"}),  # The estimate goes stale.
    ):
        decided = reviewer.cell(row, column).submit(button, **typed)
        assert_as_from_scratch()
    decided.submit("Undo")
    assert_as_from_scratch()
