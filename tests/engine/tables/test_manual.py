"""The examples in the manual work as they are printed."""

import re
from pathlib import Path

import numpy as np

from app.engine.measures.dictionary import load_dictionary
from app.engine.plausibility.matching import match_header
from app.engine.tables.answers_file import answers_to_toml, read_answers

DOCS = Path(__file__).parents[3] / "docs"


def example(page, folder):
    [text] = re.findall(r"```toml\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    (folder / "example.toml").write_text(text, encoding="utf-8")
    return folder / "example.toml"


def test_the_file_of_answers_is_read_and_written_again(tmp_path):
    answers = read_answers(path := example("files.md", tmp_path))
    assert (answers.header_row, answers.about("gluc").unit) == (3, "mmol/L")
    path.write_text(answers_to_toml(answers), encoding="utf-8")
    assert read_answers(path) == answers


def test_a_clinics_own_measures_change_and_add_to_the_dictionary(tmp_path):
    dictionary = load_dictionary(example("measures.md", tmp_path))
    assert dictionary["potassium"].critical.high == 6
    assert (
        match_header(dictionary, "Knee ROM (deg)", np.array([95.0, 120])).measure.key
        == "knee_flexion"
    )
