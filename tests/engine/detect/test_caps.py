"""A cap or a sample either loses nothing, or is listed with its reason."""

from itertools import islice, product

import numpy as np
import pandas as pd

from app.engine.detect.cells.model import CellModel
from app.engine.detect.check import check
from app.engine.detect.options import CheckOptions, Method
from app.engine.tables.answers import Answers, ColumnAnswers
from app.engine.tables.columns import ColumnRole
from app.engine.tables.frames import table_from_frame


def checked(frame, method=Method.IQR, **roles):
    answers = Answers(columns={name: ColumnAnswers(role=role) for name, role in roles.items()})
    return check(table_from_frame(frame, answers), CheckOptions(method=method))


def says(result, words):
    return any(words in sentence for sentence in result.not_checked)


def pulses(count):
    return pd.DataFrame({"pulse": np.random.default_rng(0).normal(72, 9, count).round()})


def words(count):
    return ["".join(letters) for letters in islice(product("bcdfghjklm", repeat=4), count)]


def days(numbers):
    return pd.Timestamp("2015-01-01") + pd.to_timedelta(numbers, "D")


def test_a_small_full_table_meets_no_cap():
    assert checked(pulses(300)).not_checked == ()


def test_columns_with_too_many_labels_are_listed():
    frame = pulses(6000).assign(
        ward=np.resize(words(31), 6000), drug=np.resize(words(201), 6000), town=words(6000)
    )
    result = checked(
        frame, ward=ColumnRole.CATEGORY, drug=ColumnRole.CATEGORY, town=ColumnRole.CATEGORY
    )
    assert says(result, "Stray codes were not sought in ward, drug and town: more than 30")
    assert says(result, "only of the 200 commonest labels of drug.")
    assert says(result, "Misspellings were not sought in town: more than 5,000")


def test_unreadable_texts_beyond_those_examined_are_findings_and_are_listed():
    frame = pulses(30_000).astype(int).astype(str)
    frame.loc[:5000, "pulse"] = words(5001)
    result = checked(frame, pulse=ColumnRole.MEASUREMENT)
    assert says(result, "Only the first 5,000 different unreadable texts of pulse")
    assert result.finding(row=5001, column="pulse").cause == "unreadable"


def test_a_rare_test_in_a_long_table_is_judged_on_all_of_its_values():
    frame = pulses(300_000).assign(ferritin=np.nan, sodium=np.nan)
    frame.loc[:59, "ferritin"] = [*range(60, 100), *[83] * 20]
    frame.loc[:5, "sodium"] = [138, 139, 140, 141, 142, 152]
    result = checked(frame, ferritin=ColumnRole.MEASUREMENT, sodium=ColumnRole.MEASUREMENT)
    assert result.finding(row=60, column="ferritin").cause == "filled_constant"
    assert result.finding(row=6, column="sodium").cause == "extreme"
    assert says(result, "constants were sought in a sample of pulse, so")
    assert says(result, "grouped without ferritin and sodium: mostly blank")


def test_a_rare_test_that_is_copied_between_visits_is_found_in_a_long_table():
    frame = pulses(400_000).assign(
        patient_id=np.arange(400_000) // 5, visit=np.arange(400_000) % 5, ferritin=np.nan
    )
    frame.loc[:119, "ferritin"] = [*[231] * 5, *range(60, 175)]
    assert checked(frame).finding(row=3, column="ferritin").cause == "carried_forward"


def test_a_death_before_birth_is_found_however_few_have_died():
    frame = pd.DataFrame({"date_of_birth": days(np.arange(200_000) % 3000)})
    frame.loc[[7, 8, 2900], "date_of_death"] = days([3100, 3200, 2500])
    assert checked(frame).queue["row"].tolist() == [2901]


def test_every_overlong_stay_that_a_slip_explains_is_found():
    admitted = np.arange(30_000) % 300 + 365
    stays = np.where(np.arange(30_000) < 2100, 368, 3)
    frame = pd.DataFrame(
        {"admission_date": days(admitted), "discharge_date": days(admitted + stays)}
    )
    found = checked(frame).queue
    assert set(found.loc[found["cause"] == "date", "row"]) == set(range(1, 2101))


def test_values_whose_outcome_has_no_fences_are_counted():
    frame = pulses(100).assign(died=["yes"] * 3 + ["no"] * 97)
    result = checked(frame, Method.CLASS_IQR, died=ColumnRole.OUTCOME)
    assert says(result, "3 values of pulse could not be compared with others of the same outcome")


def test_a_site_of_few_patients_with_long_series_is_still_compared():
    patient = np.arange(400_000) // 2000
    frame = pulses(400_000).assign(patient_id=patient, site=np.array(words(20))[patient // 10])
    frame.loc[frame["site"] == "bbbb", "pulse"] += 30
    result = checked(frame, site=ColumnRole.SITE)
    assert ("bbbb", "level") in zip(result.signals["site"], result.signals["signal"], strict=True)
    assert says(result, "a sample of about 1,500 rows of each large site")


def test_one_long_series_is_said_to_be_cut_and_not_to_be_compared_in_time():
    frame = pulses(6000).assign(patient_id="P1", date=days(np.arange(6000) / 10))
    result = checked(frame, Method.CELLS, patient_id=ColumnRole.IDENTIFIER)
    assert says(result, "in stretches of 5,000")
    assert says(result, "The values of pulse were not compared between sites or periods")


def test_a_column_whose_other_values_the_sample_missed_is_named_with_that_reason():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(50, 5, (60_000, 12)).round(1)).add_prefix("marker_")
    frame["dose_given"] = 2.5
    frame.loc[[10, 20_000, 40_000], "dose_given"] = 1.25, 3.75, 7.5
    assert (
        "Slips were not sought in dose_given: nearly all values are the same, and the sample held "
        "too few of the others."
    ) in check(frame).not_checked


def test_a_column_of_zeros_for_not_measured_is_fitted_to_its_few_real_values():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(50, 5, (60_000, 12)).round(1)).add_prefix("marker_")
    frame["glucose_mg_dl"] = 0.0
    frame.loc[random.choice(60_000, 150, replace=False), "glucose_mg_dl"] = np.arange(150) % 50 + 80
    assert CellModel().fit(table_from_frame(frame)).reference_.trusted.sizes[-1] > 140
