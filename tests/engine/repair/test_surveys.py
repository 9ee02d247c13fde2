import msgspec
import pandas as pd
import pytest

from app.engine import read_table
from app.engine.repair.blanks import survey_blanks
from app.engine.repair.surveys import Survey
from app.engine.tables.changes import apply_changes
from tests.support.project import project_dictionary, project_export


@pytest.fixture
def table(tmp_path):
    project_export().to_csv(tmp_path / "export.csv", index=False)
    (tmp_path / "dictionary.csv").write_text(project_dictionary())
    return read_table(tmp_path / "export.csv", codebook=tmp_path / "dictionary.csv")


def test_a_stored_survey_is_the_survey(table):
    survey = Survey.learn(table)
    assert list(survey.blanks) == survey_blanks(table)
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(survey), type=Survey) == survey


def test_counting_the_touched_columns_again_is_as_good_as_counting_them_all(table):
    survey, names = Survey.learn(table), [column.name for column in table.columns]
    sizes = []
    for name in names:
        blanked = pd.DataFrame({"row": range(1, 40), "column": name, "value": ""})
        changed = apply_changes(table, blanked.assign(estimated=False))
        touched = survey.touched_by(changed, [name])
        assert survey.recounted(changed, touched) == survey.recounted(changed, names), name
        sizes.append(len(touched))
    assert min(sizes) < len(names)
