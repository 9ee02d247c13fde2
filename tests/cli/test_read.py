import pytest
from click.testing import CliRunner

from app.cli import main


@pytest.fixture
def read(tmp_path):
    def read(text, *options, answers=None):
        (tmp_path / "ward.csv").write_text(text, encoding="utf-8")
        if answers is not None:
            (tmp_path / "columns.toml").write_text(answers, encoding="utf-8")
            options = (*options, "--columns", str(tmp_path / "columns.toml"))
        return CliRunner().invoke(main, ["read", str(tmp_path / "ward.csv"), *options])

    return read


def test_the_table_is_printed_in_one_spelling_with_nothing_corrected(read):
    result = read("Ward 4\nid;seen;k;age\n007;19.05.2023;4,2;999\n008;04.05.2023;UNK;0\n")
    assert result.stdout == "id,seen,k,age\n007,2023-05-19,4.2,999\n008,2023-05-04,,0\n"
    assert "Ward 4" in result.stderr


def test_an_ambiguous_file_stops_with_the_line_that_answers_it(read):
    text, answer = "id,seen\na,04/05/2023\n", 'columns."seen".day_first = false'
    result = read(text)
    assert (result.exit_code, result.stdout) == (2, "")
    assert answer in result.stderr
    assert read(text, answers=answer).stdout == "id,seen\na,2023-04-05\n"


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ("header_rwo = 2", "not an answer"),
        ("[columns.agee]\nrole = 'outcome'", "no column named 'agee'"),
        ("[columns.age]\nunit = 'kg'", "not a unit of Age"),
        ("[columns.age]\nmeasure = 'agee'", "no measure"),
        ("encoding = 'rot13'", "not rot13 text"),
        ("[remembered.age]\nunit = 'months'", "'remembered' is not an answer"),
        ("remembered_layout = ['sheet']", "not an answer"),
        ("[columns.age]\ncodes = 999", "not a file of column answers"),
        ("[columns.age]\ncodes = [nan]", "must be numbers"),
        ("[[", "not a file of column answers"),
    ],
)
def test_a_wrong_answer_is_explained_in_one_line(read, answers, cause):
    result = read("id,age\na,50\n", answers=answers)
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert cause in result.stderr


def test_explain_says_what_each_column_was_taken_for_and_why(read):
    answers = "[columns.Gewicht]\nunit = 'kg'\ncodes = [999, -1.5]"
    result = read("id,Gewicht,seen\na,70,19/05/2023\n", "--explain", answers=answers)
    assert "Gewicht: measurement (guessed), Weight (borne out), kg (confirmed)" in result.stderr
    assert "codes 999 -1.5 (confirmed)" in result.stderr
    assert "seen: date (guessed), day first (borne out)" in result.stderr


def test_a_doubt_does_not_stop_a_command_and_comes_with_the_line_that_settles_it(read):
    text = "id,marker\n" + "".join(f"p{n},{300 if n % 5 == 0 else n % 23 + 1}\n" for n in range(90))
    result = read(text)
    assert result.exit_code == 0
    assert '`columns."marker".codes = []` (assumed), or [300].' in result.stderr
    assert not read(text, answers='columns."marker".codes = [300]').stderr
