"""REDCap's dictionaries, and how they reach a reading."""

from dataclasses import replace
from pathlib import Path

import pytest

from app.engine.errors import InputError
from app.engine.tables.answers import Answers
from app.engine.tables.codebooks import read_codebook
from app.engine.tables.columns import ColumnRole, Source
from app.engine.tables.declarations import Datatype
from app.engine.tables.limits import DEFAULT_LIMITS
from app.engine.tables.reading import read_table, retrace
from app.engine.tables.storage import read_description, rebuild_table, save_table
from app.engine.tables.table import FIRST_EDITION
from tests.support.codebooks import CODEBOOK, EXPORT, dictionary, radio, zipped

DATA = Path(__file__).parents[4] / "shared" / "data"
public = pytest.mark.skipif(not DATA.exists(), reason="The public data is not here.")


@pytest.fixture
def load(tmp_path):
    def load(content):
        (path := tmp_path / "study.csv").write_bytes(content)
        return read_codebook(path)

    return load


@public
@pytest.mark.parametrize(
    ("study", "export", "name", "facts"),
    [
        ("covican", "redcap/covican", "potassium",
         {"note": "mmol/L", "low": "1", "high": "14", "shown_if": "[available_analytics]='1'"}),
        ("checkboxes-1", "redcap/checkboxes-1", "check_two___e",
         {"label": "check two: E", "checkbox": "check_two", "form": "form_2"}),
        ("clinical-trial-1", "published/redcap-clinical-trial-1", "dob",
         {"datatype": Datatype.DATE, "low": "1900-01-01", "identifies": True}),
        ("longitudinal", "published/redcap-longitudinal", "bmi",
         {"formula": "round(([weight]*10000)/(([height])^(2)),1)"}),
        ("repeating-instruments", "published/redcap-repeating-instruments", "sex",
         {"label": "Gender", "choices": (("0", "Female"), ("1", "Male"))}),
    ],
)  # fmt: skip
def test_a_published_dictionary_describes_every_column_of_its_export(study, export, name, facts):
    table = read_table(DATA / f"{export}.csv", codebook=DATA / f"redcap/{study}-dictionary.csv")
    assert {key: getattr(table.column(name).declared, key) for key in facts} == facts
    assert all(column.declared.name == column.name for column in table.columns)
    assert table.identifier == table.columns[0]
    assert not table.questions


@public
def test_the_longitudinal_weights_are_in_kilograms():
    codebook = DATA / "redcap/longitudinal-dictionary.csv"
    table = read_table(DATA / "published/redcap-longitudinal.csv", codebook=codebook)
    for column in map(table.column, ("weight", "weight2")):
        assert (column.symbol, column.sources.unit) == ("kg", Source.DECLARED)
    assert table.numbers("weight2")[0] == 234
    assert table.column("vld2").measure.key == "creatinine"


def test_the_headers_of_the_api_give_what_those_of_the_download_give(load):
    headers = (
        b"field_name,form_name,field_type,field_label,select_choices_or_calculations,field_note,"
        b"text_validation_type_or_show_slider_number,text_validation_min,text_validation_max,"
        b"identifier,branching_logic,required_field\r\n"
    )
    codebook = load(headers + CODEBOOK.partition(b"\n")[2])
    assert codebook == load(CODEBOOK)
    assert (codebook["q1"].required, codebook["q2"].high) == (True, "250")


def test_a_label_keeps_its_commas_and_signs_and_loses_its_markup(load):
    field = radio("<p><b>Age</b> &amp; sex</p>", "1, <5, or unborn | -1, >5")
    declared = load(dictionary(band=field))["band"]
    assert declared.label == "Age & sex"
    assert declared.choices == (("1", "<5, or unborn"), ("-1", ">5"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (EXPORT, "study.csv is not a REDCap data dictionary"),
        (CODEBOOK.partition(b"\n")[0], "declares no field"),
        (CODEBOOK + b"Q2,visit,text\r\n", "declared twice, on lines 4 and 6"),
        (CODEBOOK + b",visit,text\r\n", "Line 6 of study.csv has no field name"),
        (CODEBOOK + b"q9,visit,radoi\r\n", "Line 6 of study.csv has the unknown field type"),
        (b"PK\x03\x04", "The codebook study.csv cannot be read"),
    ],
)
def test_a_faulty_dictionary_is_refused_with_its_place(load, content, words):
    with pytest.raises(InputError, match=words):
        load(content)


@pytest.mark.parametrize(
    ("validation", "typed", "meant"),
    [
        ("date_ymd", "12/31/2029", "2029-12-31"),
        ("date_mdy", "31 Dec 2029", "2029-12-31"),
        ("date_dmy", "47483", "2029-12-31"),
        ("date_dmy", "03/04/2029", "03/04/2029"),
        ("date_dmy", "today", "today"),
        ("integer", "1,000", "1000"),
        ("number", "1,000", "1,000"),
        ("number", "2,5", "2.5"),
        ("number", "1.250", "1.25"),
        ("number_1dp_comma_decimal", "1,250", "1.25"),
        ("number", "1E+02", "100"),
        ("number", "[other]", "[other]"),
    ],
)
def test_a_limit_that_a_spreadsheet_rewrote_is_read_where_it_has_one_meaning(
    load, validation, typed, meant
):
    assert load(dictionary(q={"validation": validation, "high": typed}))["q"].high == meant


def test_capitals_and_a_remark_below_the_table_change_nothing(load):
    assert load(CODEBOOK.replace(b"visit,radio", b"Visit,Radio") + b"Total\r\n") == load(CODEBOOK)


def test_a_dictionary_given_as_the_table_is_recognised(read):
    for content in (CODEBOOK, zipped({"study.csv": CODEBOOK, "README.txt": ""})):
        with pytest.raises(InputError, match="is a REDCap data dictionary, not a table"):
            read(content)


@pytest.mark.parametrize(
    "names", [("a.csv", "b.csv"), ("codebook_study_DATA.csv", "fields.csv"), ("a.txt", "b.csv")]
)
def test_a_zipped_dictionary_is_told_by_its_headers(read, export, names):
    table = read(zipped({names[0]: EXPORT, names[1]: CODEBOOK}))
    assert (table.column("q2").symbol, table.answers.codebook_name) == ("kg", names[1])
    assert export(table) == EXPORT


def test_a_zipped_dictionary_yields_to_a_given_one_and_to_a_refusal(read, tmp_path):
    (other := tmp_path / "other.csv").write_bytes(CODEBOOK.replace(b"(kg)", b"(lb)"))
    content = zipped({"a.csv": EXPORT, "b.csv": CODEBOOK})
    assert read(content, codebook=other).column("q2").symbol == "lb"
    assert read(content, Answers(codebook_name="")).column("q2").measure is None


@pytest.mark.parametrize(
    ("others", "words"),
    [
        ({"b.csv": CODEBOOK.replace(b"\nq", b"\nz").replace(b"rec", b"z0")}, "describes none"),
        ({"b.csv": CODEBOOK, "c.csv": CODEBOOK}, "It holds 2 of them"),
        ({"b.csv": CODEBOOK + b"q2,visit,text\r\n"}, "declared twice"),
    ],
)
def test_a_zipped_dictionary_of_no_use_is_named_and_stops_nothing(read, told, others, words):
    table = read(zipped({"a.csv": EXPORT} | others))
    assert (table.row_count, table.answers.codebook) == (60, {})
    assert words in told(table).partition("No codebook in the archive was used.")[2]


@pytest.mark.parametrize(
    ("files", "was_read"),
    [
        ({"a.csv": EXPORT, "dictionary.csv": CODEBOOK}, EXPORT),
        # The first edition went by names, and here took the dictionary for the table.
        ({"mapping.csv": EXPORT, "b.csv": b"field_name,field_type,field_label\na,text,1\n"},
         b"field_name,field_type,field_label\na,text,1\n"),
    ],
)  # fmt: skip
def test_a_first_edition_reading_of_a_zip_is_retraced_and_rebuilt(
    read, upload, tmp_path, monkeypatch, files, was_read
):
    monkeypatch.setattr("app.engine.tables.reading.is_dictionary", lambda grid: False)
    table = replace(read(was_read), edition=FIRST_EDITION)
    upload.write_bytes(zipped(files))
    save_table(table, tmp_path / "kept")
    rebuilt = rebuild_table(upload, read_description(tmp_path / "kept"), DEFAULT_LIMITS)
    assert rebuilt.typed.equals(table.typed)
    assert retrace(upload, table, DEFAULT_LIMITS)[1].typed.equals(table.typed)


def test_a_reading_with_a_codebook_is_rebuilt_without_its_file(read, upload, tmp_path):
    table = read(zipped({"a.csv": EXPORT + b"R60,NAV,MSK,1\n", "b.csv": CODEBOOK}))
    save_table(table, tmp_path / "kept")
    rebuilt = rebuild_table(upload, read_description(tmp_path / "kept"), DEFAULT_LIMITS)
    assert (rebuilt.columns, rebuilt.answers) == (table.columns, table.answers)
    assert rebuilt.marks.equals(table.marks)
    assert rebuilt.column("rec").role is ColumnRole.IDENTIFIER
