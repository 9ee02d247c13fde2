from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from app.engine.errors import InputError
from app.engine.measures.dictionary import load_dictionary
from app.engine.predict.equations import Recalibration, load_equation
from app.engine.predict.follow_up import FollowUpLayout, Marker, gather_baselines
from app.engine.predict.link_proposals import propose_links
from app.engine.predict.linking import Link
from app.engine.predict.survival import censoring_weights
from app.engine.predict.validation import cross_validated_risks, validate
from app.engine.tables.columns import Mark
from app.engine.tables.reading import read_table
from tests.support.follow_up import followed_patients

SCORE2 = load_equation("score2", "moderate")
SIMULATED = {
    "event": Marker("status", ("1",)),
    "time": "days",
    "unit": "days",
    "death": Marker("status", ("2",)),
}
FRAMINGHAM = {
    "links": {
        "sex": Link("SEX", {"1": "male", "2": "female"}),
        "smoker": Link("CURSMOKE"),
        "cardiovascular_disease": Link("PREVCHD"),
    },
    "event": Marker("CVD", ("1",)),
    "time": "TIMECVD",
    "start": "TIME",
    "death": Marker("DEATH", ("1",)),
    "death_time": "TIMEDTH",
}


@pytest.fixture
def as_table(tmp_path):
    def read(frame):
        frame.to_csv(tmp_path / "cohort.csv", index=False)
        return read_table(tmp_path / "cohort.csv")

    return read


@pytest.fixture
def gather(as_table):
    def gather(cohort, equation=SCORE2, excluded_rows=(), links=None, **changes):
        table = as_table(cohort) if isinstance(cohort, pd.DataFrame) else cohort
        links = propose_links(equation.specification, table, load_dictionary()) | (links or {})
        layout = FollowUpLayout(links=links, **SIMULATED | changes)
        return gather_baselines(
            equation, table, layout, load_dictionary(), excluded_rows=excluded_rows
        )

    return gather


@pytest.fixture
def framingham(public_data):
    return pd.read_csv(public_data / "published" / "framingham-teaching.csv")


def checked(baselines, live=SCORE2):
    return validate(SCORE2, live, baselines, data="")


def failed(gate):
    return " ".join(check.text for check in gate.checks if not check.passed)


@pytest.mark.parametrize("loss", [0.12, lambda age: np.where(age < 60, 0.2, 0.02)])
def test_a_known_miscalibration_is_recovered_under_heavy_censoring(gather, loss):
    frame, truth = followed_patients(40_000, intercept=0.2, slope=0.8, loss=loss)
    baselines = gather(frame)
    found, gate = checked(baselines)
    assert found.lost > 0.35 * found.patients
    assert found.events / found.patients < 0.8 * truth.mean()  # The naive proportion.
    assert found.observed.value == pytest.approx(truth.mean(), rel=0.04)
    assert found.before.slope.low < 0.8 < found.before.slope.high < 1
    assert np.abs(found.line.apply(baselines.risk) - truth).mean() < 0.01
    assert found.before.ratio.low > 1.5
    assert found.after.ratio.low < 1 < found.after.ratio.high
    # The AUC that the true risks imply, had nobody been lost.
    order = baselines.risk.argsort()
    ill, well = truth[order] / truth.sum(), (1 - truth[order]) / (1 - truth).sum()
    assert found.before.concordance.value == pytest.approx(ill @ well.cumsum(), abs=0.015)
    assert gate.may_promote


def test_ignoring_competing_deaths_overstates_the_risk_and_says_so(gather):
    frame, truth = followed_patients(10_000, intercept=0.5)
    found, gate = checked(gather(frame, death=None))
    assert found.observed.low > truth.mean()
    assert any("observed risk is too high" in caution for caution in gate.cautions)


def test_no_patients_own_outcome_moves_their_held_out_risk(gather):
    baselines = gather(followed_patients(600, intercept=1)[0])
    risk, follow_up = baselines.risk, baselines.follow_up
    weights, patient = censoring_weights(follow_up), follow_up.cases.argmax()
    before = cross_validated_risks(risk, follow_up, weights)
    weights[patient] *= 50
    after = cross_validated_risks(risk, follow_up, weights)
    assert after[patient] == before[patient]
    assert (after != before).mean() == pytest.approx(0.9)


def test_few_events_move_the_intercept_alone_and_fewer_cannot_go_live(gather):
    frame, _ = followed_patients(600, intercept=1)
    found, _ = checked(gather(frame))
    assert 50 <= found.events < 100
    assert (found.line.slope, found.line.intercept > 0.5) == (1, True)
    assert "Enough events" in failed(checked(gather(followed_patients(600)[0]))[1])


def test_a_recalibration_must_not_be_worse_than_the_published_or_the_live_score(gather):
    baselines = gather(followed_patients(3000)[0])
    # A score that already fits these patients: refitting it adds only noise.
    fitting = replace(baselines, risk=checked(baselines)[0].line.apply(baselines.risk))
    assert "no worse than as published" in failed(checked(fitting)[1])

    frame, _ = followed_patients(8000, intercept=1)
    live = replace(SCORE2, version="recalibrated-1", recalibration=Recalibration(1, 1))
    baselines = gather(frame)
    assert checked(baselines, live)[1].may_promote
    blurred = baselines.risk * np.random.default_rng(0).uniform(0.2, 1, len(frame))
    assert "recalibrated-1" in failed(checked(replace(baselines, risk=blurred), live)[1])


def test_a_score_that_ranks_backward_keeps_a_positive_slope_and_is_refused(gather):
    found, gate = checked(gather(followed_patients(3000, intercept=-3, slope=-0.5)[0]))
    assert found.before.slope.high < 0 < found.line.slope
    assert "better than chance" in failed(gate)


def test_framingham_has_the_incidence_that_statsmodels_finds(gather, framingham):
    found, gate = checked(gather(framingham, **FRAMINGHAM))
    assert (found.patients, found.events) == (2454, 322)
    assert found.observed.value == pytest.approx(0.1313, abs=0.0002)
    assert found.patients + sum(gate.left_out.values()) == len(framingham)
    # Nobody there has an HbA1c, so the line is untested for SCORE2-Diabetes.
    assert any("scored with age at diagnosis" in caution for caution in gate.cautions)
    assert gate.may_promote


@pytest.mark.parametrize("spoil", [np.random.default_rng(0).permutation, lambda cvd: 1 - cvd])
def test_shuffled_or_reversed_events_are_refused_although_their_times_are_true(
    gather, framingham, spoil
):
    spoilt = framingham.assign(CVD=spoil(framingham["CVD"]))
    found, gate = checked(gather(spoilt, **FRAMINGHAM | {"death": None}))
    assert found.before.concordance.low > 0.55  # So the C statistic alone would let them pass.
    assert "The event codes" in failed(gate)


def test_a_time_that_runs_from_an_earlier_visit_needs_its_start(gather, framingham):
    with pytest.raises(InputError, match="same at each of a patient’s visits"):
        gather(framingham, **FRAMINGHAM | {"start": ""})


@pytest.mark.parametrize(
    ("change", "unit", "reason"),
    [
        (lambda f: f, "months", "does not look like months"),
        (lambda f: f.assign(days=f["days"] / 365), "days", "longest follow-up is 0.03 years"),
        (lambda f: f.assign(days=f["days"].clip(upper=3000)), "days", "0 of the 2,000"),
        (lambda f: f.assign(status=f["status"].where(f["status"] == 1)), "days", "Every usable"),
        (lambda f: f.assign(age=25), "days", "2,000 rows: SCORE2 is not for people under 40"),
        (lambda f: f[:200], "days", "at least 20 events"),
    ],
)
def test_a_cohort_that_cannot_check_a_score_is_refused_with_the_reason(
    gather, change, unit, reason
):
    with pytest.raises(InputError, match=reason):
        gather(change(followed_patients(2000)[0]), unit=unit)


def test_a_few_who_stay_do_not_stand_for_the_many_who_left(gather):
    with pytest.raises(InputError, match="stay in follow-up that long"):
        gather(followed_patients(5000, loss=0.3)[0])


def test_a_study_that_stops_at_3650_days_has_run_its_ten_years(gather):
    frame, _ = followed_patients(2000)
    stopped = gather(frame.assign(days=frame["days"].clip(upper=3650)))
    assert stopped.follow_up.completed.sum() >= gather(frame).follow_up.completed.sum()


def test_each_patient_counts_once_and_every_other_row_has_its_reason(gather, as_table):
    frame, _ = followed_patients(1000, intercept=1)
    frame = frame.assign(visit_day=0, known_cvd=0, dead=0, death_day=np.nan)
    frame.loc[:9, ["status", "days", "systolic"]] = 0, 4000, 120
    later = frame.loc[:2].assign(visit_day=400, systolic=170)
    frame.loc[1, "hdl"] = np.nan
    frame.loc[2, "known_cvd"] = 1
    frame.loc[3, ["status", "visit_day"]] = 1, 4100
    frame.loc[4, "days"] = 0
    frame.loc[5, "days"] = np.nan
    frame.loc[8:9, ["days", "dead", "death_day"]] = [[1000, 1, 1000], [1000, 1, 2000]]
    table = as_table(pd.concat([later, frame]))
    marks = table.cell_marks("systolic").copy()
    marks[3 + 6] = Mark.ESTIMATED
    table = replace(table, marks=table.marks.with_columns({"systolic": pa.array(marks)}))
    deaths = {"death": Marker("dead", ("1",)), "death_time": "death_day"}
    found = gather(table, excluded_rows=[3 + 8], start="visit_day", **deaths)
    assert {reason[:24]: count for reason, count in found.left_out.items()} == {
        "An earlier row of the pa": 1,
        "HDL cholesterol is neede": 1,
        "Cardiovascular disease i": 2,
        "The event came at or bef": 1,
        "There is no follow-up af": 1,
        "The time is not recorded": 1,
        "An input is an estimate.": 1,
        "Excluded in the review.": 1,
    }
    assert found.values[:2, SCORE2.specification.positions["systolic"]].tolist() == [170, 120]
    assert found.follow_up.years[:2] * 365.25 == pytest.approx([3600, 4000])
    assert found.follow_up.died[2:4].tolist() == [True, False]


def test_no_part_of_a_recalibrated_prevent_exceeds_its_total(gather):
    published = load_equation("prevent")
    values = gather(followed_patients(2000, "prevent")[0], published).values
    before = published.risks(values)
    lowered, raised = (
        replace(published, recalibration=Recalibration(shift, 1)).risks(values) for shift in (-1, 1)
    )
    assert (before["ascvd"] > lowered["probability"]).any()
    for part in ("ascvd", "heart_failure"):
        assert (lowered[part] <= lowered["probability"]).all()
        assert (raised[part] == before[part]).all()
