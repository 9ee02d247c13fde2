import io
import shutil
import subprocess
import zipfile

import docx
import numpy as np
import pandas as pd
import pytest

from app.engine.analysis.files import write_analysis
from app.engine.analysis.patients import visits_of
from app.engine.analysis.plan import Plan
from app.engine.analysis.regression import pool
from app.engine.analysis.running import run_analysis
from app.engine.analysis.table_one import standardised_difference
from app.engine.errors import InputError
from app.engine.tables.frames import table_from_frame
from app.engine.tables.reading import read_table

POOL_IN_R = """
suppressMessages(library(mice))
arguments <- commandArgs(TRUE)
imputed <- as.mids(read.csv(arguments[1], na.strings = ""))
pooled <- pool(with(imputed, eval(parse(text = arguments[2]))))
found <- cbind(summary(pooled, conf.int = TRUE), fmi = pooled$pooled$fmi)
figures <- c("estimate", "std.error", "2.5 %", "97.5 %", "p.value", "fmi")
write.csv(found[-1, figures], row.names = FALSE)
"""


@pytest.fixture
def trial():
    """Treatment lowers the score by 6. A high baseline makes the score likelier to be missing."""
    rng, count = np.random.default_rng(3), 400
    active, (baseline, noise, other) = np.arange(count) % 2, rng.normal(size=(3, count))
    frame = pd.DataFrame(
        {
            "arm": np.where(active, "Active", "Placebo"),
            "baseline": (50 + 10 * baseline).round(1),
            "marker": (20 + 3 * other).round(1),
            "smoker": rng.choice(["no", "yes"], count),
            "score": (50 + 6 * baseline - 6 * active + 8 * noise).round(1),
            "relapse": (rng.random(count) < 0.3 + 0.2 * (other > 0)).astype(int),
        }
    )
    frame.loc[rng.random(count) < 0.1 + 0.4 * (baseline > 0), "score"] = np.nan
    for name in ("marker", "smoker"):
        frame.loc[rng.random(count) < 0.15, name] = np.nan
    return frame


def analyse(frame, **plan):
    return run_analysis(table_from_frame(frame), Plan(**plan))[0]


def download(table, plan, folder):
    write_analysis(*run_analysis(table, plan), folder / "analysis.zip")
    with zipfile.ZipFile(folder / "analysis.zip") as packed:
        return {name: packed.read(name) for name in packed.namelist()}


ANCOVA = {"outcome": "score", "predictors": ("arm", "baseline"), "imputes_outcome": True}


@pytest.mark.parametrize(
    ("plan", "formula"),
    [
        (
            Plan(**ANCOVA | {"predictors": ("arm", "baseline", "smoker")}),
            "lm(score ~ I(arm == 'Active') + baseline + smoker)",
        ),
        (
            Plan(outcome="relapse", event="1", predictors=("marker", "smoker")),
            "glm(relapse ~ marker + smoker, binomial, control = list(epsilon = 1e-12))",
        ),
    ],
)
def test_mice_reads_the_download_and_pools_to_the_same_figures(trial, tmp_path, plan, formula):
    if not shutil.which("Rscript"):
        pytest.skip("R and its package mice are not installed")
    files = download(table_from_frame(trial), plan, tmp_path)
    (tmp_path / "long.csv").write_bytes(files["imputations.csv"])
    (tmp_path / "pool.R").write_text(POOL_IN_R)
    printed = subprocess.check_output(["Rscript", "pool.R", "long.csv", formula], cwd=tmp_path)
    ours = pd.read_csv(io.BytesIO(files["model.csv"])).query("data == 'Imputed and pooled'")
    figures = ["estimate", "std_error", "low", "high", "p", "missing_information"]
    np.testing.assert_allclose(ours[figures], pd.read_csv(io.BytesIO(printed)), 1e-4, 1e-12)


def test_rubins_rules_on_a_worked_example():
    found = pool(np.array([1.0, 2, 3]), np.array([0.5, 0.5, 0.5]), 1e12)
    assert found.value == 2
    assert found.error**2 == pytest.approx(0.5 + (1 + 1 / 3) * 1)
    # The degrees of freedom are 2 / (8/11)² = 3.78, whose 97.5% quantile is 2.841.
    assert (found.high - 2) / found.error == pytest.approx(2.841, abs=1e-3)


def test_table_one_has_the_figures_that_tableone_publishes_for_pbc(public_data):
    table = read_table(public_data / "training" / "pbc.csv")
    plan = Plan(group="trt", described=("age", "bili", "edema", "stage"), m=2)
    found = run_analysis(table, plan)[0].table_one
    assert found.header[1:4] == ["All (n = 418)", "trt: 1 (n = 158)", "trt: 2 (n = 154)"]
    age, bili, edema, *rest = found.lines
    assert age[1:] == ["50.7 (10.4)", "51.4 (11.0)", "48.6 (10.0)", "0", "0.270"]
    assert bili[2:] == ["1.40 [0.80, 3.20]", "1.30 [0.72, 3.60]", "0", "0.171"]
    assert edema[-1] == "0.058"
    assert rest[1][:4] == ["0.5", "44 (10.5)", "16 (10.1)", "13 (8.4)"]
    assert rest[3][-2:] == ["6", "0.246"]
    assert rest[4][:4] == ["1", "21 (5.1)", "12 (7.6)", "4 (2.6)"]
    assert "106 patients count only under All" in found.note


def test_a_standardised_difference_by_its_definition():
    assert standardised_difference([np.array([1.0, 3]), np.array([2.0, 4])]) == pytest.approx(
        0.5**0.5
    )
    shares = [np.array([1.0, 0, 0, 0]), np.array([1.0, 1, 0, 0])]
    expected = 0.25 / np.sqrt((0.25 * 0.75 + 0.5 * 0.5) / 2)
    assert standardised_difference(shares, 2) == pytest.approx(expected)
    assert standardised_difference([np.zeros(3), np.ones(3)], 2) == np.inf


def test_the_model_is_shown_beside_complete_cases_and_the_upload(trial):
    upload = trial.copy()
    upload.loc[trial["score"].last_valid_index(), "score"] = 5000
    found = run_analysis(table_from_frame(trial), Plan(**ANCOVA), upload=table_from_frame(upload))[
        0
    ]
    pooled, complete, raw = found.regression.fits
    term = "arm: Active against Placebo"
    cases = trial.dropna(subset="score")
    X = np.column_stack([cases["arm"] == "Active", cases["baseline"], np.ones(len(cases))])
    assert complete.estimates[term].value == pytest.approx(np.linalg.lstsq(X, cases["score"])[0][0])
    assert (pooled.count, complete.count) == (400, len(cases))
    # Given the baseline, complete cases are unbiased here, so the two differ only by chance.
    theirs = complete.estimates[term]
    assert pooled.estimates[term].value == pytest.approx(theirs.value, abs=theirs.error)
    assert pooled.estimates[term].sign == -1
    assert raw.estimates[term].sign == 0
    assert f"{400 - len(cases)} values were imputed 20 times" in found.methods
    assert "seed 0), separately in each level of arm that" in found.methods


def test_an_outcome_is_imputed_only_on_request(trial):
    found = analyse(trial, outcome="score", predictors=("arm", "marker"))
    assert found.regression.fits[0].count == trial["score"].count()
    assert f"leaves out {trial['score'].isna().sum()} patients for want of" in found.cautions[0]


def test_the_shift_named_as_the_tipping_point_brings_the_interval_to_zero(trial):
    analysis, data = run_analysis(table_from_frame(trial), Plan(**ANCOVA))
    shift, score = analysis.regression.shift, data.variables[-1]
    assert "from a lower outcome to no clear effect" in shift.verdict
    assert "too low by" in shift.verdict
    X = np.column_stack([trial["arm"] == "Active", trial["baseline"], np.ones(400)]).astype(float)
    moved = shift.tipping_point * (trial["score"].isna() & (trial["arm"] == "Active")).to_numpy()
    fits = [np.linalg.lstsq(X, score.completed(n) + moved) for n in range(20)]
    variances = np.array([fit[1][0] / 397 * np.linalg.inv(X.T @ X)[0, 0] for fit in fits])
    assert pool(np.array([fit[0][0] for fit in fits]), variances, 397).high == pytest.approx(
        0, abs=0.1
    )


def test_reclassifying_imputed_events_moves_an_odds_ratio_one_way(trial):
    trial.loc[::5, "relapse"] = np.nan
    plan = {"outcome": "relapse", "event": "1", "predictors": ("arm",), "imputes_outcome": True}
    shift = analyse(trial, **plan).regression.shift
    assert (np.diff([estimate.value for estimate in shift.estimates]) > 0).all()
    assert (shift.amounts[0], shift.amounts[-1]) == (-100, 100)


def test_only_what_truly_goes_with_being_missing_is_named(trial):
    found = {each.label: each for each in analyse(trial, described=tuple(trial)).missing}
    assert [it.partition(":")[0] for it in found["score"].associations] == ["baseline"]
    assert found["marker"].associations == []
    assert sum(found["marker"].imputed) == pytest.approx(1)


def test_visits_become_one_row_a_patient_and_an_absent_visit_is_imputed(trial):
    first = trial[["arm", "smoker"]].assign(visit="baseline", score=trial["baseline"])
    last = trial[["score"]].assign(visit="week 12").dropna()  # Those who left have no row.
    long = (
        pd.concat([first, last]).rename_axis("patient_id").sort_index(kind="stable").reset_index()
    )
    plan = ANCOVA | {"predictors": ("arm", "score"), "described": ("score",), "group": "arm"}
    found, wide = analyse(long, **plan), analyse(trial, **ANCOVA)
    assert found.patients == found.regression.fits[0].count == 400
    assert found.regression.outcome == "score at week 12"
    assert found.table_one.lines[0][1].startswith(f"{trial['baseline'].mean():.1f} (")
    for ours, theirs in zip(found.regression.fits, wide.regression.fits, strict=True):
        (one, _), (other, _) = ours.estimates.values(), theirs.estimates.values()
        assert one.value == pytest.approx(other.value, abs=0.3)


def long_form(arms, **values):
    """A row for each patient and visit. `values` has each visit's, with NaN for no row."""
    frame = pd.DataFrame(values).assign(arm=arms).rename_axis("patient_id").reset_index()
    rows = frame.melt(["patient_id", "arm"], var_name="visit", value_name="y").dropna()
    return rows.sort_values(["patient_id", "visit"], ignore_index=True)


@pytest.mark.parametrize(
    "names",
    [
        ("Baseline", "4 weeks", "8 weeks", "12 weeks"),
        ("Baseline", "6 weeks", "3 months", "1 year"),
        ("Screening", "Baseline", "Week 4", "Week 12"),
        ("Pre", "Post", "Follow-up", "End of study"),
        ("Day -7", "Day 1", "Day 14", "Month 2"),
        ("Baseline", "V2", "V10", "Final visit"),
    ],
)
def test_visits_are_ordered_by_their_names_and_not_by_the_file(trial, names):
    long = long_form(trial["arm"], **dict.fromkeys(names, trial["baseline"]))
    long.loc[long.index[-1], "visit"] = long["visit"].iloc[-1].upper()
    assert tuple(visits_of(table_from_frame(long))) == names


def odds_ratio(found):
    return np.exp(next(iter(found.regression.fits[0].estimates.values())).value)


def test_a_rare_event_is_taken_at_its_own_visit():
    arms, (early, late) = np.tile(["Placebo", "Active"], 500), np.zeros((2, 1000))
    early[:8] = late[:4] = late[101:121:2] = 1
    long = long_form(arms, **{"Week 4": early, "Week 12": late})
    found = analyse(long, outcome="y", event="1", predictors=("arm",))
    assert odds_ratio(found) == pytest.approx((12 / 488) / (2 / 498))


def test_a_death_counts_at_the_visits_that_follow_it():
    arms, (start, early, late) = np.tile(["Placebo", "Active"], 100), np.zeros((3, 200))
    early[0:40:2] = early[1:11:2] = late[100:110] = 1
    late[early == 1] = np.nan
    long = long_form(arms, **{"Baseline": start, "Week 4": early, "Week 12": late})
    found = analyse(long, outcome="y", event="1", predictors=("arm",), imputes_outcome=True)
    assert odds_ratio(found) == pytest.approx((10 / 90) / (25 / 75))
    assert "carried forward for 25 patients" in found.cautions[0]


def test_a_late_value_and_a_second_value_at_one_visit_are_pointed_out(trial):
    long = long_form(trial["arm"], **{"Baseline": trial["baseline"], "Week 12": trial["score"]})
    long["lipid"] = (long["y"] / 10).where(long["visit"] == "Week 12")
    long = pd.concat([long, long[long["visit"] == "Week 12"][:3].assign(y=1)])
    found = analyse(long, described=("lipid",), outcome="y", predictors=("arm",))
    assert found.cautions[:2] == [
        "lipid is taken from Week 12, where it is recorded.",
        "y has two different values at Week 12 in 3 patients. The first is used.",
    ]


def test_those_who_withdrew_are_imputed_and_those_who_died_are_not(trial):
    gone = np.where(trial.index % 3, "Withdrew", "Died")
    trial["ending"] = np.where(trial["score"].isna(), gone, "On study")
    fit = analyse(trial, **ANCOVA).regression.fits[0]
    assert fit.count == (trial["ending"] != "Died").sum()


def test_a_score_can_be_a_linear_outcome(trial):
    trial["grade"] = trial.index % 4
    fit = analyse(trial, outcome="grade", predictors=("arm",)).regression.fits[0]
    assert fit.estimates["arm: Active against Placebo"].value == pytest.approx(1)


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ({"outcome": "score", "predictors": ("score",)}, "cannot be a predictor too"),
        ({"outcome": "score", "predictors": ("baseline", "double")}, "“double” never varies, or"),
        ({"outcome": "double", "predictors": ("baseline",)}, "give double exactly"),
        ({"outcome": "relapse", "predictors": ("arm",)}, "as the event"),
        ({"described": ("arm",), "group": "marker"}, "cannot divide Table 1"),
        ({"outcome": "score"}, "both an outcome and a main predictor"),
    ],
)
def test_an_unfit_plan_is_refused_with_its_cause(trial, plan, cause):
    with pytest.raises(InputError, match=cause):
        analyse(trial.assign(double=trial["baseline"] * 2), **plan)


def test_a_level_with_no_events_gets_no_odds_ratio(trial):
    trial["ward"] = np.where((trial["relapse"] == 0) & (trial.index < 30), "South", "North")
    found = analyse(trial, outcome="relapse", event="1", predictors=("baseline", "ward"))
    assert list(found.regression.fits[0].estimates) == ["baseline"]
    assert "cannot be estimated" in found.cautions[0]


def test_the_download_repeats_with_its_seed_and_keeps_text_as_text(trial, tmp_path):
    table = table_from_frame(trial.rename(columns={"marker": "=1+1\x07<b>"}))
    plan = Plan(**ANCOVA, described=("=1+1\x07<b>", "smoker"), group="arm", m=5)
    files, again = download(table, plan, tmp_path), download(table, plan, tmp_path)
    for name in ("imputations.csv", "model.csv", "codebook.csv", "methods.txt"):
        assert files[name] == again[name]
    assert b",=1+1" not in files["imputations.csv"] + files["codebook.csv"]
    word = docx.Document(io.BytesIO(files["table-1.docx"])).tables[0]
    excel = pd.read_excel(io.BytesIO(files["table-1.xlsx"]), engine="calamine")
    assert word.cell(1, 0).text == "=1+1 <b>, mean (SD)"
    expected = f"{trial['marker'].mean():.2f} ({trial['marker'].std():.2f})"
    assert word.cell(1, 1).text == excel.iloc[0, 1] == expected


def test_a_schedule_too_long_to_choose_from_is_told_of():
    patient, visit = np.divmod(np.arange(600), 30)
    score = np.random.default_rng(0).normal(50, 10, 600).round(1)
    frame = pd.DataFrame({"patient_id": patient, "visit": visit, "score": score})
    assert "visit has 30 values" in " ".join(analyse(frame, described=("score",)).cautions)
