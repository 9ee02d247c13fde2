import numpy as np
import pytest

from app.engine.errors import InputError
from app.engine.measures.dictionary import load_dictionary
from app.engine.measures.measure import Critical, Range
from app.engine.plausibility.matching import match_header

ORDER = "[[relations]]\nkind = 'at_least'\nsubject = 'hip'\nothers = ['waist']\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "clinic.toml"
        path.write_text(text, encoding="utf-8")
        return load_dictionary(path)

    return load


def test_a_clinic_changes_one_end_of_a_range_and_keeps_the_rest(load):
    potassium = load("[measures.potassium]\ncritical = { high = 6 }")["potassium"]
    assert potassium.critical == Critical(2.8, 6)
    assert potassium.limits == Range(0.5, 15)
    assert load_dictionary()["potassium"].critical.high == 6.2


def test_a_clinics_spellings_and_units_are_added_to_the_built_in_ones(load):
    dictionary = load(
        '[measures.weight]\nheaders = ["q17"]\nunits = [{ symbol = "st", factor = 6.35 }]'
    )
    assert match_header(dictionary, "Q17", np.array([11.0, 12.5, 13]), "st").unit.factor == 6.35
    assert match_header(dictionary, "Gewicht", np.array([70.0])).unit.symbol == "kg"


def test_a_new_measure_needs_only_a_name_and_a_unit(load):
    dictionary = load('[measures.knee]\nname = "Knee flexion"\nunits = [{ symbol = "degrees" }]')
    assert match_header(dictionary, "knee_flexion_left", np.arange(90.0, 130)).measure.key == "knee"


def test_an_edited_file_is_read_again(load):
    load("[measures.age]\nlimits = { high = 120 }")
    assert load("[measures.age]\nlimits = { high = 118 }")["age"].limits.high == 118


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[measures.age", "not valid TOML"),
        ("[age]\nzero = 'ask'", "unknown field `age`"),
        ("[measures.age]\nlimit = { high = 9 }", "did you mean `limits`"),
        ("[measures.age]\nlimits = { hihg = 9 }", "did you mean `high`"),
        ("[measures.age]\nlimits = [0, 9]", "'age' is not valid.*limits"),
        ("[measures.age]\nlimits = { low = 200 }", "low end above its high end"),
        ("[measures.age]\nzero = 'maybe'", "'age' is not valid.*zero"),
        ("[measures.age]\nunits = [{ symbol = 'h', factor = 0 }]", "factor above 0"),
        ("[measures.potasium]\nzero = 'ask'", "not built in.*did you mean `potassium`"),
        ("[[relations]]\nkind = 'above'\nsubject = 'hip'\nothers = ['wiast']", "mean `waist`"),
        ("[[relations]]\nkind = 'product'\nsubject = 'hip'\nothers = ['age']", "needs a power"),
        (f"{ORDER}constant = 2", "`constant` has no effect on the `at_least` relation"),
        (f"{ORDER}tolerance = 0.1", "`tolerance` has no effect"),
        ("[measures.age]\nlimits = { inclusive = true }", "unknown field `inclusive`"),
        ("[measures.age]\nchildren = [{ under = 5 }, { under = 1 }]", "must rise in age"),
    ],
)
def test_a_mistake_in_the_clinics_file_is_named(load, text, message):
    with pytest.raises(InputError, match=f"clinic.toml.*{message}"):
        load(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.toml"):
        load_dictionary(tmp_path / "absent.toml")


def test_a_clinics_own_measure_keeps_its_unit_though_one_of_that_name_is_built_in(load):
    own = 'name = "MCHC"\nunits = [{ symbol = "g/L" }]\nlimits = { low = 200, high = 450 }'
    mchc = load(f"[measures.mchc]\n{own}")["mchc"]
    assert ([unit.symbol for unit in mchc.units], mchc.limits) == (["g/L"], Range(200, 450))
    assert (
        match_header(load(f"[measures.ours]\n{own}"), "MCHC", np.array([330.0])).measure.key
        == "ours"
    )
