from app.engine import check, read_table
from app.engine.tables.example_trial import trial_zip


def test_the_check_finds_what_was_planted_and_keeps_the_real_potassium(tmp_path):
    (path := tmp_path / "trial.zip").write_bytes(trial_zip())
    table = read_table(path)
    result = check(table)
    assert not table.questions
    assert result.queue.value_counts(["column", "cause"]).to_dict() == {
        ("weight", "decimal"): 3,
        ("sbp", "swapped"): 2,
        ("dbp", "swapped"): 2,
        ("menopause", "hidden"): 2,
        ("smoker", "choice"): 1,
        ("age", "range"): 1,
    }
    potassium = result.findings.query("column == 'potassium' and value == '6.6'")
    assert potassium[["level", "critical"]].to_numpy().tolist() == [["unusual", True]]
    signals = result.monitoring.signals
    assert {(each.site, each.column) for each in signals} == {
        ("dunmore", "sbp"),
        ("dunmore", "dbp"),
        ("eastgate", "creatinine"),
    }
