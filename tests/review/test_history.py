import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from app.review import decisions
from app.review.drafting import draft_lines
from app.review.opening import open_review
from tests.support.ward import as_csv, replay

CELL = st.tuples(st.integers(3, 5), st.sampled_from(["weight_kg", "systolic", "diastolic"]))
STEP = st.one_of(
    st.tuples(
        st.sampled_from(["accept", "correct", "repair", "blank", "query"]),
        st.sets(CELL, min_size=1, max_size=3),
    ),
    st.tuples(
        st.just("exclude"),
        st.sets(st.tuples(st.integers(3, 5), st.just("")), min_size=1, max_size=1),
    ),
    st.tuples(st.just("undo"), st.integers(0, 20)),
)


def latest_wins(ward, made):
    rows = [dict(row) for row in ward]
    for action, cells, value in made:
        for row, column in cells:
            if action != "query" and column:
                kept = {"accept": ward[row - 1][column], "correct": value}
                rows[row - 1][column] = kept.get(action, "")
    excluded = {row for action, cells, _ in made if action == "exclude" for row, _ in cells}
    return [row for number, row in enumerate(rows, 1) if number not in excluded]


@settings(max_examples=12)
@given(steps=st.lists(STEP, min_size=4, max_size=10))
def test_the_upload_plus_the_log_is_the_export_and_undoing_all_is_the_upload(
    clinic, reviewer, ward, steps
):
    user, cohort_id, made = reviewer.visitor.user, reviewer.cohort_id, {}

    def undo(number):
        with clinic.context():
            decisions.undo(user, cohort_id, number)
        del made[number]

    for index, (action, cells) in enumerate(steps):
        if action != "undo":
            value = str(70 + index) if action in ("correct", "repair") else ""
            wanted = pd.DataFrame(sorted(cells), columns=["row", "column"]).assign(
                action=action, new=value
            )
            with clinic.context():
                cohort, review = open_review(user, cohort_id)
                decision = decisions.record(user, cohort, review, draft_lines(review, wanted), "")
            made[decision.number] = action, cells, value
        elif made:
            undo(list(made)[cells % len(made)])

    log = reviewer.table("log")
    assert (
        reviewer.table() == latest_wins(ward, made.values()) == replay(ward, log, estimates=False)
    )
    completed = [{name: row[name] for name in ward[0]} for row in reviewer.table("completed table")]
    assert completed == replay(ward, log, estimates=True)
    for number in list(made):
        undo(number)
    assert (
        reviewer.download("corrected table") == reviewer.download("completed table") == as_csv(ward)
    )


def test_an_estimate_goes_stale_when_a_value_that_it_rested_on_is_undone(reviewer):
    reviewer.cell(50, "age").submit("Save", value="47")
    reviewer.cell(50, "weight_kg").submit("Use this estimate")
    reviewer.cell(40, "weight_kg").submit("Use this estimate")
    reviewer.open("history/1").submit("Undo")
    assert "1 estimate rested on a value that has since changed" in reviewer.open().text
    completed = reviewer.table("completed table")
    assert (completed[49]["weight_kg"], completed[39]["weight_kg_estimated"]) == ("", "1")


def test_an_estimate_outlives_the_correction_of_a_value_that_was_hidden_from_it(start_review, ward):
    ward[3]["weight_kg"] = ""
    reviewer = start_review(ward)
    reviewer.cell(4, "weight_kg").submit("Use this estimate")
    reviewer.cell(4, "diastolic").submit("Correct to 100")
    assert reviewer.table("completed table")[3]["weight_kg_estimated"] == "1"
    reviewer.cell(4, "age").submit("Save", value="47")
    assert reviewer.table("completed table")[3]["weight_kg"] == ""


def test_a_new_check_keeps_decisions_and_the_findings_that_they_settled(reviewer):
    reviewer.open("causes").submit("Correct all 3")
    reviewer.open("settings").submit("Check again")
    assert "ten times too large" not in reviewer.open("causes").text
    reviewer.open("history").submit("Undo")
    assert "3 diastolic pressure values look ten times too large" in reviewer.open("causes").text


def test_reading_a_column_differently_sets_its_decisions_aside(reviewer):
    reviewer.cell(40, "weight_kg").submit("Save", value="81")
    reviewer.cell(4, "diastolic").submit("Correct to 100")
    overview = reviewer.open("columns").submit("Check the cohort", unit_4="lb")
    assert "Decisions on 1 cell are stale" in overview.text
    assert (reviewer.table()[39]["weight_kg"], reviewer.table()[3]["diastolic"]) == ("0", "100")
