import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from app.cli import main
from app.engine import impute_multiple
from app.engine.errors import InputError
from app.engine.library import repair
from app.engine.repair.multiple import impute_table
from app.engine.tables.frames import table_from_frame


def hide(frame, *names, share=0.2):
    rng = np.random.default_rng(0)
    return frame.assign(**{n: frame[n].mask(rng.random(len(frame)) < share) for n in names})


def test_only_blanks_differ_between_imputations_and_a_seed_repeats_them(patients):
    holed = hide(patients, "waist_cm", "sex")
    first, second = impute_multiple(holed, m=2, random_state=5)
    assert first.notna().all(axis=None)
    pd.testing.assert_frame_equal(first.mask(holed.isna()), holed)
    assert (first["waist_cm"] != second["waist_cm"])[holed["waist_cm"].isna()].mean() > 0.9
    pd.testing.assert_frame_equal(impute_multiple(holed, m=2, random_state=5)[0], first)
    assert not impute_multiple(holed, m=2, random_state=6)[0].equals(first)


def test_the_draws_spread_as_the_true_values_do_about_their_trend(patients):
    holed = hide(patients, "waist_cm", share=0.4)
    drawn = pd.concat(impute_multiple(holed, m=5)).loc[holed.index[holed["waist_cm"].isna()]]
    residuals = drawn["waist_cm"] - (30 + 0.8 * drawn["weight_kg"])
    assert (residuals.mean(), residuals.std()) == pytest.approx((0, 3), abs=0.5)


def test_draws_keep_precision_relations_and_structural_blanks(patients):
    is_woman = patients["sex"] == "female"
    births = pd.Series(np.random.default_rng(1).poisson(1.5, 600)).where(is_woman)
    names = "bmi", "weight_kg", "systolic", "diastolic", "pregnancies"
    for each in impute_multiple(hide(patients.assign(pregnancies=births), *names), m=3):
        assert (each["systolic"] > each["diastolic"]).all()
        assert (each["systolic"] % 1 == 0).all()
        assert (each["weight_kg"] / (each["height_cm"] / 100) ** 2 - each["bmi"]).abs().max() < 0.15
        assert each["pregnancies"].notna().equals(is_woman)
        assert set(each["pregnancies"].dropna()) <= set(births.dropna())


def test_the_outcome_is_a_predictor_and_is_filled_only_when_named(patients):
    rng = np.random.default_rng(2)
    outcome = rng.integers(2, size=600)
    holed = hide(
        patients.assign(outcome=outcome, marker=rng.normal(50 + 20 * outcome, 3)),
        "marker",
        "outcome",
    )
    drawn = impute_multiple(holed, m=2)[0]
    assert drawn["outcome"].isna().equals(holed["outcome"].isna())
    means = drawn[holed["marker"].isna()].groupby("outcome")["marker"].mean()
    assert means.tolist() == pytest.approx([50, 70], abs=2)
    assert impute_multiple(holed, m=2, fill="outcome")[0]["outcome"].notna().all()
    once = repair(holed, imputer="rfcm").frame[holed["marker"].isna()]
    assert abs(once.groupby("outcome")["marker"].mean().diff().iloc[1]) < 3


def test_each_arm_has_its_own_model_and_the_arm_is_never_filled(patients):
    arm = pd.Series(np.tile(["A", "B"], 300))
    slope = np.where(arm == "A", 1, -1)
    marker = 100 + slope * (patients["age"] - 50) + np.random.default_rng(3).normal(size=600)
    holed = hide(patients.assign(arm=arm.mask(arm.index < 4), marker=marker), "marker")
    drawn = impute_multiple(holed, m=2)[0]
    assert (drawn["marker"] - marker)[4:].abs().max() < 8
    assert drawn["arm"].isna().sum() == 4
    with pytest.raises(InputError, match="The arm is never imputed"):
        impute_multiple(holed, fill="arm")


def test_the_command_writes_mices_long_layout_which_no_study_takes(patients, tmp_path):
    hide(patients, "waist_cm").to_csv(source := tmp_path / "in.csv", index=False)

    def run(*words):
        return CliRunner().invoke(main, list(map(str, words)))

    written = []
    for out in (tmp_path / "a.csv", tmp_path / "b.csv"):
        assert not run(
            "repair", source, "--out", out, "--imputer", "rfcm", "--imputations", 3
        ).exit_code
        written.append(out.read_bytes())
    assert written[0] == written[1]
    long = pd.read_csv(io.BytesIO(written[0]))
    assert long[".imp"].tolist() == np.repeat(range(4), 600).tolist()
    assert long[".id"].tolist() == list(range(1, 601)) * 4
    assert long["waist_cm"].isna().groupby(long[".imp"]).any().tolist() == [True] + [False] * 3
    refused = run("study", out, "--target", "waist_cm", "--out", tmp_path / "study")
    assert refused.exit_code == 2
    assert "for analysis only" in refused.output


@pytest.mark.parametrize("m", [1, 201])
def test_the_number_of_imputations_has_limits(patients, m):
    with pytest.raises(InputError, match="from 2 to 200"):
        impute_multiple(patients, m=m)


def test_a_constant_is_the_same_at_each_of_a_patients_visits(patients):
    people = patients[["sex", "height_cm", "systolic"]].rename_axis("patient_id")[:200]
    visits = pd.concat([people.assign(visit=n, systolic=people["systolic"] + n) for n in (1, 2)])
    for each in impute_multiple(hide(visits.reset_index(), "sex", "height_cm", share=0.3), m=3):
        assert each.notna().all(axis=None)
        assert (each.groupby("patient_id")[["sex", "height_cm"]].nunique() == 1).all(axis=None)


def test_a_score_out_of_100_stays_on_its_scale(patients):
    score = patients["waist_cm"].rank(pct=True).mul(99).round(1)
    holed = patients[["waist_cm"]].assign(vas=score.mask(score.gt(90) & (score.index % 2 == 0)))
    assert 99 < max(each["vas"].max() for each in impute_multiple(holed)) <= 100


def test_the_arm_is_found_in_a_long_file_that_is_sorted_by_it():
    weight = np.random.default_rng(0).normal(80, 10, 12_000).round(1)
    frame = hide(pd.DataFrame({"arm": np.repeat([1, 2], 6_000), "weight_kg": weight}), "weight_kg")
    assert impute_table(table_from_frame(frame), 2).arm == "arm"


def test_categories_that_are_never_drawn_are_told_of(patients):
    def drawn(count):
        trades = [
            f"trade {chr(97 + n % count // 26)}{chr(97 + n % count % 26)}" for n in range(600)
        ]
        holed = hide(patients[["age"]].assign(trade=trades), "trade")
        draws = pd.concat(impute_multiple(holed, m=5))["trade"]
        return draws[holed.index[holed["trade"].isna()]].nunique()

    assert drawn(30) == 30
    with pytest.warns(UserWarning, match="Only the 40 commonest categories of trade"):
        assert drawn(45) <= 40


def test_a_predictor_that_too_few_values_leave_no_room_for_is_told_of(patients):
    needed = ["age", "height_cm", "systolic", "diastolic"]
    holed = hide(patients[[*needed, "waist_cm"]], "waist_cm")
    few, many = (impute_table(table_from_frame(holed[:n]), 2, needed=needed) for n in (20, 100))
    assert few.caps[0].startswith("Too few values of Waist are recorded")
    assert not many.caps
