"""Numbers that name things are never averaged."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from app.engine.repair.blanks import survey_blanks
from app.engine.repair.filling import BlankFiller
from app.engine.tables.answers import Answers, ColumnAnswers
from app.engine.tables.columns import ColumnRole
from app.engine.tables.frames import table_from_frame

ROWS = 1500
rng = np.random.default_rng(0)
EVEN = rng.integers(1, 41, ROWS)
STATES = rng.choice(np.arange(1, 51), ROWS, p=rng.dirichlet(np.full(50, 0.7)))
OCCUPATIONS = rng.choice([1112, 2211, 2221, 2341, 3221, 5120, 5223, 7233, 8322, 9112], ROWS)
PADDED = np.char.zfill(EVEN.astype(str), 3)
AMOUNTS = {
    "count": rng.negative_binomial(2, 0.2, ROWS),
    "score": rng.binomial(30, 0.8, ROWS),
    "heaped": np.where(rng.random(ROWS) < 0.7, EVEN // 10 * 10, EVEN),
    "even digits": np.where(rng.random(ROWS) < 0.8, EVEN // 2 * 2, EVEN) + 60,
    "weeks in days": np.where(rng.random(ROWS) < 0.7, EVEN // 7 * 7, EVEN),
    "percentage of 12": (rng.binomial(12, 0.6, ROWS) * 100 / 12).round().astype(int),
}


def table_of(header, values, **options):
    typed = np.where(np.arange(ROWS) % 10 == 0, "", values.astype(str))
    frame = pd.DataFrame({"age": 20 + np.arange(ROWS) % 61, header: typed})
    return table_from_frame(frame, **options)


@pytest.mark.parametrize(
    "header", ["birthplace", "country_of_birth", "MotherOccupation", "state", "procedure_code"]
)
def test_a_header_can_say_that_numbers_are_codes(header):
    assert table_of(header, np.arange(ROWS) % 151).column(header).role is ColumnRole.CATEGORY


@pytest.mark.parametrize("header", ["years_in_country", "mini_mental_state", "job_strain"])
def test_a_header_that_only_mentions_a_place_or_a_job_is_a_measurement(header):
    assert table_of(header, EVEN).column(header).role is ColumnRole.MEASUREMENT


@pytest.mark.parametrize(
    ("header", "codes"),
    [("birthplace", EVEN), ("v17", STATES), ("v17", OCCUPATIONS), ("v17", PADDED)],
)
def test_codes_wait_to_be_named_and_then_get_a_recorded_code(header, codes):
    table = table_of(header, codes)
    assert BlankFiller.learn(table).fill(table).cells.empty
    cells = BlankFiller.learn(table, named=[header]).fill(table).cells
    assert len(cells) == ROWS / 10
    assert cells["value"].astype(int).isin(codes.astype(int)).all()
    assert cells["low"].isna().all()


def test_codes_that_an_earlier_release_read_as_a_measurement_are_not_averaged():
    table = table_of("birthplace", EVEN)
    columns = tuple(replace(it, role=ColumnRole.MEASUREMENT) for it in table.columns)
    assert survey_blanks(replace(table, columns=columns))[0].needs_naming


@pytest.mark.parametrize("kind", AMOUNTS)
def test_counts_and_scores_are_not_taken_for_codes(kind):
    assert not survey_blanks(table_of("v17", AMOUNTS[kind]))[0].needs_naming


def test_a_person_can_say_that_the_numbers_are_amounts():
    answers = Answers(columns={"v17": ColumnAnswers(role=ColumnRole.MEASUREMENT)})
    assert not survey_blanks(table_of("v17", STATES, answers=answers))[0].needs_naming
