import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from app.cli import main
from app.engine import check
from app.engine.tables.formats import workbooks
from app.engine.tables.reading import read_table


def repair(*arguments):
    return CliRunner().invoke(main, ["repair", *map(str, arguments)], catch_exceptions=False)


def as_typed(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


@pytest.fixture
def visits(tmp_path):
    """Row 1 has an extra zero, row 2 a blank, row 3 a code for missing, row 4 a pulse of 0."""
    rng = np.random.default_rng(0)
    systolic = rng.normal(130, 15, 300).round()
    frame = pd.DataFrame(
        {
            "patient_id": [f"{number:04}" for number in range(300)],
            "age": rng.integers(20, 80, 300),
            "systolic": systolic.astype(int),
            "diastolic": rng.normal(15 + 0.5 * systolic, 6).astype(int),
            "pulse": rng.normal(72, 9, 300).astype(int),
            "weight_kg": rng.normal(80, 10, 300).round(1),
        }
    )
    frame.loc[0, ["systolic", "diastolic"]] = 160, 1000
    frame.loc[1, "weight_kg"], frame.loc[2, "systolic"], frame.loc[3, "pulse"] = np.nan, 999, 0
    frame.to_csv(tmp_path / "visits.csv", sep=";", decimal=",", index=False)
    return tmp_path / "visits.csv"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.csv"


def log_of(out):
    return as_typed(out.with_name("out.changes.csv"))


def test_the_log_gives_each_change_its_line_in_the_file(visits, out):
    repair(visits, "--out", out, "--apply", "likely")
    log = log_of(out)
    assert list(log)[-3:] == ["patient", "visit", "line"]
    assert set(log["line"].astype(int) - log["row"].astype(int)) == {1}


def test_with_no_option_nothing_changes(visits, out):
    assert "Nothing was changed" in repair(visits, "--out", out).output
    assert out.read_bytes() == visits.read_bytes()
    assert log_of(out).empty


def test_apply_undoes_the_slip_and_leaves_a_possible_arrest(visits, out):
    result = repair(visits, "--out", out, "--apply", "likely")
    expected = as_typed(visits, sep=";")
    expected.loc[0, "diastolic"], expected.loc[2, "systolic"] = "100", ""
    pd.testing.assert_frame_equal(as_typed(out, sep=";"), expected)
    assert log_of(out)[["row", "old", "new"]].to_numpy().tolist() == [
        ["1", "1000", "100"],
        ["3", "999", ""],
    ]
    assert "1 where 0 may be real" in result.output


def test_an_imputer_alone_fills_and_flags_but_corrects_nothing(visits, out):
    repair(visits, "--out", out, "--imputer", "rfcm")
    result = as_typed(out, sep=";")
    assert (result["diastolic"][0], result["pulse"][3]) == ("1000", "0")
    assert 60 < float(result["weight_kg"][1].replace(",", ".")) < 100
    assert list(result.filter(like="_estimated")) == ["systolic_estimated", "weight_kg_estimated"]
    assert list(result.index[result["systolic_estimated"] == "1"]) == [2]
    log = log_of(out)
    assert list(log["cause"]) == ["blank", "missing_code"]
    assert (log["low"].astype(float) < log["high"].astype(float)).all()


def test_an_imputer_alone_keeps_a_lone_99_that_may_be_real(tmp_path, out):
    skinfolds = np.random.default_rng(0).normal(28, 8, 300).clip(8).astype(int)
    for nineties, filled in ((1, 0), (12, 12)):
        frame = pd.DataFrame({"age": 20 + np.arange(300) % 60, "triceps_skinfold_mm": skinfolds})
        frame.loc[: nineties - 1, "triceps_skinfold_mm"] = 99
        frame.to_csv(tmp_path / "skin.csv", index=False)
        repair(tmp_path / "skin.csv", "--out", out, "--imputer", "median")
        assert list(log_of(out)["old"]) == ["99"] * filled


def test_words_in_place_of_a_number_never_become_a_normal_value(visits, out):
    frame = as_typed(visits, sep=";")
    frame.loc[10:13, "systolic"] = "HI", "unrecordable", "verstorben", "#REF!"
    frame.to_csv(visits, sep=";", index=False)
    repair(visits, "--out", out, "--apply", "likely", "--imputer", "rfcm")
    *worded, broken = as_typed(out, sep=";")["systolic"][10:14]
    assert worded == ["HI", "unrecordable", "verstorben"]
    assert 90 < int(broken) < 170


def test_the_ending_chooses_a_workbook(visits, tmp_path):
    repair(visits, "--out", tmp_path / "out.xlsx", "--apply", "error")
    assert pd.read_excel(tmp_path / "out.xlsx", engine="openpyxl")["diastolic"][0] == 100


def test_a_workbook_is_read_once(visits, tmp_path, monkeypatch):
    book, out, readings = tmp_path / "visits.xlsx", tmp_path / "clean.xlsx", []
    repair(visits, "--out", book)
    read = workbooks.read_workbook
    monkeypatch.setattr(workbooks, "read_workbook", lambda *it: readings.append(1) or read(*it))
    repair(book, "--out", out, "--apply", "error")
    assert len(readings) == 1
    assert read_table(out).numbers("diastolic")[0] == 100


def test_the_original_is_never_overwritten(visits, out):
    before = visits.read_bytes()
    out.symlink_to(visits)
    named_like_a_log = visits.with_name("other.changes.csv")
    named_like_a_log.write_bytes(before)
    for source, target in (
        (visits, visits),
        (visits, out),
        (named_like_a_log, visits.with_name("other.csv")),
    ):
        assert repair(source, "--out", target, "--apply", "likely").exit_code == 2
        assert source.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--fill", "pulse"], "needs an imputer"),
        (["--imputer", "rfcm", "--fill", "patient_id"], "Identifiers are never estimated"),
        (["--imputer", "rfcm", "--fill", "puls"], "no column named 'puls'"),
    ],
)
def test_a_request_that_cannot_be_met_writes_nothing(visits, out, options, words):
    result = repair(visits, "--out", out, *options)
    assert (result.exit_code, out.exists()) == (2, False)
    assert words in result.output


@pytest.mark.parametrize(
    "text", ["age,pulse\n40,\n50,70\n60,72\n", "ward,note\nA,\nB,well\n", "age,pulse\n40,\n50,\n"]
)
def test_a_table_with_too_little_to_learn_from_comes_back_whole(tmp_path, out, text):
    (tmp_path / "tiny.csv").write_text(text)
    result = repair(tmp_path / "tiny.csv", "--out", out, "--apply", "likely", "--imputer", "rfcm")
    assert (result.exit_code, out.read_text()) == (0, text)


def test_all_of_pimas_false_zeros_are_filled_and_every_other_cell_is_as_typed(public_data, out):
    source = public_data / "published" / "pima.csv"
    repair(source, "--out", out, "--outcome", "Outcome", "--imputer", "rfcm")
    before, after = as_typed(source), as_typed(out)
    measured = ["Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI"]
    changed = after[before.columns] != before
    assert changed.sum().sum() == 652
    assert changed[measured].equals(before[measured].astype(float) == 0)
    assert (after[measured].astype(float) > 0).all(axis=None)
    for name in measured:
        assert (after[f"{name}_estimated"] == "1").equals(changed[name])


def test_a_value_with_a_possible_correction_is_never_estimated(visits, out):
    frame = as_typed(visits, sep=";")
    frame.loc[10:15, "diastolic"] = ["8044", "5700", "603", "10000", "1133", "910"]
    frame.to_csv(visits, sep=";", index=False)
    findings = check(visits).findings.query("column == 'diastolic' and suggestion != ''")
    repair(visits, "--out", out, "--apply", "likely", "--imputer", "rfcm")
    written = as_typed(out, sep=";").iloc[findings["row"] - 1]
    assert "603" in set(written["diastolic"])  # A guess waits for a person.
    assert "1" not in set(written.get("diastolic_estimated", ()))


def test_the_outputs_ending_chooses_spss_or_stata(visits, tmp_path):
    for name, read in (("out.sav", pd.read_spss), ("out.dta", pd.read_stata)):
        repair(visits, "--out", tmp_path / name, "--apply", "error")
        assert read(tmp_path / name).loc[0, ["patient_id", "diastolic"]].tolist() == ["0000", 100]
