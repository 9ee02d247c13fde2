from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from app.engine.codebook.proposals import propose_rules
from app.engine.codebook.trials import try_rules
from app.engine.tables.answers import Answers
from app.engine.tables.declarations import Declaration
from app.engine.tables.frames import table_from_frame
from app.engine.tables.reading import read_table
from app.engine.tables.store import ColumnStore


def names(table):
    return [each.rule.name for each in propose_rules(table).found]


def shuffled(table, seed):
    random = np.random.default_rng(seed)
    orders = {column.name: random.permutation(table.row_count) for column in table.columns}

    def shuffle(part):
        return ColumnStore.of({name: part[name].take(order) for name, order in orders.items()})

    typed, values, marks = map(shuffle, (table.typed, table.values, table.marks))
    return replace(table, typed=typed, values=values, marks=marks)


def smokers(count, seed=0):
    random = np.random.default_rng(seed)
    smokes = np.arange(count) % 2
    return pd.DataFrame(
        {
            "patient_id": [f"P{n}" for n in range(count)],
            "smoker": smokes,
            "cigarettes": np.where(smokes, random.integers(1, 40, count), np.nan),
        }
    )


def test_the_trial_suggests_its_pregnancy_and_smoking_logic(public_data):
    table = read_table(public_data.parent / "trial" / "trial.csv")
    rules = [each.rule for each in propose_rules(table).found]
    trials = try_rules(table, [rule.logic for rule in rules])
    assert {rule.name: trial.failed for rule, trial in zip(rules, trials, strict=True)} == {
        "pregnant must be blank when sex is 1": 3,
        "cigs_day must be blank when smoker is 0": 3,
        "visit_date must not be before visit_date at the previous visit": 2,
    }


def test_no_visit_follows_a_discharge_coded_as_death(public_data):
    table = read_table(public_data / "published" / "diabetes-130.zip")
    # The data set's own list of codes gives 11 as "Expired".
    assert "No visit may follow one where discharge_disposition_id is 11" in names(table)


@pytest.mark.parametrize(
    "path",
    [
        "../trial/trial.csv",
        "redcap/covican.csv",
        "published/framingham-teaching.csv",
        "wild/opt.csv",
        "wild/thyroid.csv",
        "wild/dm.xpt",
        "wild/covid_en.xlsx",
    ],
)
def test_shuffled_columns_get_no_proposal(public_data, path):
    table = read_table(public_data / path)
    assert names(table)
    for seed in range(5):
        assert names(shuffled(table, seed)) == []


def test_many_visits_of_a_few_patients_prove_nothing():
    assert names(table_from_frame(smokers(240))) == ["cigarettes must be blank when smoker is 0"]
    visits = pd.concat(smokers(8, visit).assign(visit=visit) for visit in range(1, 31))
    assert names(table_from_frame(visits)) == []


def test_what_only_the_visit_explains_is_no_rule():
    rows = smokers(200).assign(visit=1, setting="clinic")
    calls = rows.assign(visit=2, setting="telephone", cigarettes=np.nan, smoker=np.nan)
    table = table_from_frame(pd.concat([rows.assign(weight=70.5), calls]))
    assert names(table) == ["cigarettes must be blank when smoker is 0"]


def test_what_the_codebook_declares_is_not_proposed():
    codebook = {"cigarettes": Declaration(shown_if="[smoker] = '1'")}
    assert names(table_from_frame(smokers(240), Answers(codebook=codebook))) == []


def test_a_copy_of_the_condition_adds_no_second_rule_for_the_column():
    frame = smokers(240)
    found = names(table_from_frame(frame.assign(tobacco=frame["smoker"].map({0: "A", 1: "B"}))))
    assert sum(name.startswith("cigarettes") for name in found) == 1


def test_an_order_of_dates_that_follows_from_two_others_is_left_out():
    random = np.random.default_rng(0)
    days = np.cumsum([random.integers(0, 700, 200), *random.integers(1, 9, (2, 200))], axis=0)
    dates = (np.datetime64("2023-01-01") + days).astype(str)
    frame = pd.DataFrame(dict(zip(("referred", "operated", "reviewed"), dates, strict=True)))
    assert set(names(table_from_frame(frame))) == {
        "operated must not be before referred",
        "reviewed must not be before operated",
    }


def test_one_rule_is_found_among_1500_columns():
    random = np.random.default_rng(0)
    noise = np.where(random.random((400, 1498)) < 0.3, np.nan, random.integers(0, 3, (400, 1498)))
    frame = pd.concat([pd.DataFrame(noise).add_prefix("q"), smokers(400)], axis="columns")
    assert names(table_from_frame(frame)) == ["cigarettes must be blank when smoker is 0"]


def test_a_cap_is_stated(monkeypatch):
    monkeypatch.setattr("app.engine.codebook.proposals._MOST_ROWS", 100)
    proposals = propose_rules(table_from_frame(smokers(240)))
    assert len(proposals.found) == 1
    assert "a random 100 of the 240 rows" in proposals.caps[0]


def test_a_category_with_too_many_values_for_a_condition_is_stated():
    frame = smokers(2_000).assign(ward=[f"ward {n % 70}" for n in range(2_000)])
    (cap,) = propose_rules(table_from_frame(frame)).caps
    assert "a condition on ward" in cap


def test_one_slip_gives_two_copies_of_a_date_no_order():
    days = pd.Series(pd.date_range("2023-01-01", periods=200))
    frame = pd.DataFrame({"patient_id": range(200), "consent": days, "seen": days})
    frame.loc[7, "consent"] = pd.Timestamp("2032-01-08")
    assert names(table_from_frame(frame)) == []
