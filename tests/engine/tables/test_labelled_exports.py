"""SPSS and Stata exports, read back by ReadStat and by pandas' own reader of Stata files."""

from datetime import date, datetime, time
from io import BytesIO

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from app.engine.errors import InputError
from app.engine.tables.answers import Answers
from app.engine.tables.columns import Mark
from app.engine.tables.declarations import Datatype, Declaration

CLINIC = """\
id;Weight (kg);crp;bp;seen;taken;at;sex;note
007;70,5;<0,3;134/86;26.03.2020;2020-03-26 08:30;08:30:00;F;Größe fehlt
008;154 lb;12;120/80;2016-04;2020-03-27 09:00;09:00:00;M;
009;NA;haemolysed;141/90;27.03.2020;;;F;=1+1
010;81;4,5;118/76;28.03.2020;2020-03-28 10:00;10:15:00;M;well
"""


@pytest.fixture(params=["sav", "dta"])
def kind(request):
    return request.param


@pytest.fixture
def exported(export):
    """An export as pyreadstat reads it. Of a Stata file, pandas must read the same."""

    def exported(table, kind, *lines, **options):
        content = export(table, *lines, format=kind, **options)
        frame, about = getattr(pyreadstat, f"read_{kind}")(BytesIO(content), user_missing=True)
        if kind == "dta":
            other = pd.read_stata(BytesIO(content), convert_categoricals=False, convert_dates=False)
            plain, _ = pyreadstat.read_dta(BytesIO(content), disable_datetime_conversion=True)
            pd.testing.assert_frame_equal(other, plain, check_dtype=False)
        return frame, about

    return exported


def values(series):
    return [None if pd.isna(value) else value for value in series]


def test_numbers_dates_and_text_keep_their_types(read, exported, kind):
    frame, about = exported(read(CLINIC), kind)
    assert values(frame["id"]) == ["007", "008", "009", "010"]
    assert values(frame["Weight_kg"]) == [70.5, 69.9, None, 81]
    assert values(frame["bp_diastolic"]) == [86, 80, 90, 76]
    assert values(frame["seen"])[:2] == [date(2020, 3, 26), None]
    assert frame["taken"][0] == datetime(2020, 3, 26, 8, 30)
    assert frame["at"][3] == time(10, 15)
    assert values(frame["note"]) == ["Größe fehlt", "", "=1+1", "well"]
    assert about.column_names_to_labels["Weight_kg"] == "Weight (kg)"


def test_what_no_number_can_say_is_kept_beside_it(read, exported, kind):
    frame, _ = exported(read(CLINIC), kind)
    assert values(frame["crp"]) == [None, 12, None, 4.5]
    assert values(frame["crp_text"]) == ["<0,3", "", "haemolysed", ""]
    assert values(frame["seen_text"]) == ["", "2016-04", "", ""]
    assert values(frame["Weight_kg_text"]) == ["", "154 lb", "", ""]
    assert "taken_text" not in frame


def test_an_estimate_leaves_only_with_its_flag(read, exported, export, kind):
    table, lines = read(CLINIC), [(3, "Weight (kg)", "75", True), (4, "Weight (kg)", "18")]
    corrected, _ = exported(table, kind, *lines, excluded_rows=[1])
    assert values(corrected["Weight_kg"]) == [69.9, None, 18]
    assert "Weight_kg_estimated" not in corrected
    completed, _ = exported(table, kind, *lines, completed=True)
    assert values(completed["Weight_kg_estimated"]) == [0, 0, 1, 0]
    again = read(export(table, *lines, format=kind, completed=True))
    assert (again.numbers("Weight_kg")[2], again.cell_marks("Weight_kg")[2]) == (75, Mark.ESTIMATED)
    assert values(exported(again, kind)[0]["Weight_kg_estimated"]) == [0, 0, 1, 0]


def test_forbidden_names_are_mapped_and_kept_as_labels(read, exported, kind):
    long = "how many times did the patient wake during the night before the visit, roughly"
    names = ["a b", "a_b", "A_B", "2nd", "with", "Größe", "体重", f"{long} 1", f"{long} 2", "%"]
    row = ",".join(["1.5"] * len(names))
    header = ",".join(f'"{name}"' for name in names)
    frame, about = exported(read(f"{header}\n{row}\n{row}\n", Answers(header_row=1)), kind)
    assert frame.columns[1] == "a_b"
    assert frame.shape == (2, len(names))
    for name, new, label in zip(names, frame.columns, about.column_labels, strict=True):
        assert new == name or label.startswith(name)


def test_a_codebook_gives_the_labels(read, exported, export, kind):
    sexes, wards = (("1", "Male"), ("2", "Female")), (("a", "Acute"), ("r", "Rehabilitation"))
    codebook = {
        "sex": Declaration(label="Sex at birth", datatype=Datatype.CHOICE, choices=sexes),
        "ward": Declaration(datatype=Datatype.CHOICE, choices=wards),
    }
    table = read("id,sex,ward\n1,2,a\n2,1,r\n", Answers(codebook=codebook))
    frame, about = exported(table, kind)
    assert values(frame["id"]) == [1, 2]
    assert about.column_names_to_labels["sex"] == "Sex at birth"
    assert about.variable_value_labels["sex"] == {1: "Male", 2: "Female"}
    if kind == "sav":
        assert about.variable_value_labels["ward"] == dict(wards)
    else:
        other = pd.read_stata(BytesIO(export(table, format=kind)))
        assert values(other["sex"]) == ["Female", "Male"]
        assert values(other["ward_label"]) == ["Acute", "Rehabilitation"]


def test_spss_missing_values_stay_declared(read, exported, upload):
    frame = pd.DataFrame({"id": ["1", "2", "3"], "age": [99.0, -3, 41], "ward": ["ZZ", "A", "B"]})
    missing = {"age": [{"lo": -9.0, "hi": -1.0}, 99.0], "ward": ["ZZ"]}
    labels = {"age": {99.0: "Refused"}}
    pyreadstat.write_sav(frame, upload, missing_ranges=missing, variable_value_labels=labels)
    source = pyreadstat.read_sav(upload, user_missing=True)
    table = read(upload.read_bytes())
    again, about = exported(table, "sav")
    pd.testing.assert_frame_equal(again, source[0])
    assert (about.missing_ranges, about.variable_value_labels) == (source[1].missing_ranges, labels)
    stata, about = exported(table, "dta")
    assert values(stata["age"]) == ["b", "a", 41]
    assert about.variable_value_labels["age"] == {"a": "-3", "b": "99: Refused"}


def test_stata_missing_values_stay_declared(read, exported, export, upload):
    frame = pd.DataFrame({"id": range(5), "x": pd.Series([*"zcde", -500.5], dtype=object)})
    labels = {"x": {"z": "Refused"}}
    options = {"missing_user_values": {"x": list("cdez")}, "variable_value_labels": labels}
    pyreadstat.write_dta(frame, upload, **options)
    table = read(upload.read_bytes())
    again, about = exported(table, "dta")
    assert (values(again["x"]), about.variable_value_labels) == ([*"zcde", -500.5], labels)
    spss, about = exported(table, "sav")
    meanings = spss["x"].map(about.variable_value_labels["x"])
    assert values(meanings) == [".z: Refused", ".c", ".d", ".e", None]
    hidden, _ = pyreadstat.read_sav(BytesIO(export(table, format="sav")))
    assert values(hidden["x"]) == [None] * 4 + [-500.5]


def test_a_missing_code_that_spss_has_no_room_for_never_becomes_a_value(read, export):
    codebook = {"x": Declaration(missing=(1.0, 3.0, 5.0, 7.0, 9.0))}
    table = read("\n".join(["x", *map(str, range(1, 10))]), Answers(codebook=codebook))
    frame, _ = pyreadstat.read_sav(BytesIO(export(table, format="sav")))
    assert frame["x"].dropna().tolist() == [2, 4, 6, 8]
    assert [text for text in frame["x_text"] if text] == ["7", "9"]


def test_long_text_is_whole_or_refused(read, exported, export, kind):
    table = read(f"id,note\n1,{'é' * 5_000}\n2,\n3,short\n")
    assert values(exported(table, kind)[0]["note"]) == ["é" * 5_000, "", "short"]
    with pytest.raises(InputError, match="note holds a text of more than 32,767 bytes"):
        export(read(f"id,note\n1,{'é' * 20_000}\n2,short\n"), format="sav")


def test_an_identifier_too_long_for_a_number_stays_text(read, exported, kind):
    frame, _ = exported(read("id,age\n12345678901234567,40\n2,50\n"), kind)
    assert values(frame["id"]) == ["12345678901234567", "2"]


def test_the_time_of_writing_is_not_in_the_file(read, exported, kind):
    assert exported(read(CLINIC), kind)[1].creation_time.year == 1980


def test_a_table_whose_every_row_is_excluded_keeps_its_variables(read, exported, kind):
    frame, _ = exported(read(CLINIC), kind, excluded_rows=np.arange(1, 5).tolist())
    assert frame.empty
    assert "crp" in frame


def test_each_stata_variable_has_value_labels_of_its_own(read, export):
    names = ["a", "q11", *"bcdefghij", "q1", "x" * 32]
    codebook = {name: Declaration(choices=(("1", f"{name} is so"),)) for name in names}
    row = ",".join("1" * len(names))
    table = read(f"{','.join(names)}\n{row}\n{row}\n", Answers(codebook=codebook))
    with pd.read_stata(BytesIO(export(table, format="dta")), iterator=True) as file:
        assert file.read().iloc[0].tolist() == [f"{name} is so" for name in names]
        assert list(file.value_labels()) == names  # Stata allows them 32 characters too.


def test_a_wide_spss_string_keeps_its_labels_and_its_missing_value(read, export):
    declared = Declaration(choices=(("é", "Elsewhere"),), missing_texts=("ZZ",))
    table = read("id,ward\n1,rehabilitation\n2,ZZ\n3,é\n", Answers(codebook={"ward": declared}))
    frame, about = pyreadstat.read_sav(BytesIO(export(table, format="sav")))
    assert values(frame["ward"]) == ["rehabilitation", None, "é"]
    assert about.variable_value_labels == {"ward": {"é": "Elsewhere"}}


def test_strings_of_digits_stay_strings_unless_they_are_a_known_measure(
    read, exported, upload, kind
):
    frame = pd.DataFrame(
        {
            "id": [f"P{n}" for n in range(40)],
            "area": [f"{n * 37 % 101 * 199:05}" for n in range(40)],
            "item": [f"{n % 7}.{n % 11}" for n in range(40)],
            "weight_kg": [f"{60 + n * 7 % 31}.5" for n in range(40)],
        }
    )
    for write in (pyreadstat.write_sav, lambda *both: frame.to_excel(both[1], index=False)):
        write(frame, source := upload.with_suffix(".xlsx"))
        again, _ = exported(read(source.read_bytes()), kind)
        assert values(again["area"]) == values(frame["area"])
        assert values(again["item"]) == values(frame["item"])
        assert again["weight_kg"][0] == 60.5


def test_no_digit_is_lost_from_a_number(read, exported, kind):
    long = [str(466_734_223_985_890_393 // n) for n in range(1, 13)]
    rows = [f"P{n},{long[n]},{n % 5 * 7363:05},{long[0] if n == 3 else n**3}" for n in range(12)]
    frame, _ = exported(read("\n".join(["id,token,area,count", *rows])), kind)
    assert values(frame["token"]) == long
    assert frame["area_text"][1] == "07363"
    assert frame["count_text"][3] == long[0]


def test_percentages_and_truth_values_are_plain_numbers(read, exported, kind):
    text = "id,hba1c,fasted,titre\n1,6.4%,TRUE,1.5e-09\n2,5.8%,FALSE,2e-09\n3,7.1%,,4e-09\n"
    frame, about = exported(read(text), kind)
    assert list(frame) == ["id", "hba1c", "fasted", "titre"]
    assert values(frame["fasted"]) == [1, 0, None]
    assert about.variable_value_labels["fasted"] == {0: "FALSE", 1: "TRUE"}
    assert about.original_variable_types["titre"] == {"sav": "E10.3", "dta": "%10.0g"}[kind]


@pytest.mark.parametrize(
    ("display", "number", "text"),
    [
        ("%tw", 2602, "2010w3"),
        ("%tm", 602, "2010-03"),
        ("%tq", 201, "2010-Q2"),
        ("%th", 101, "2010-H2"),
        ("%ty", 2010, "2010"),
    ],
)
def test_a_column_of_periods_stays_one(read, export, upload, kind, display, number, text):
    frame = pd.DataFrame({"id": ["a", "b"], "x": [number, np.nan]})
    pyreadstat.write_dta(frame, upload, variable_format={"x": display})
    content = export(read(upload.read_bytes()), format=kind)
    if kind == "dta":
        assert pd.read_stata(BytesIO(content), convert_dates=False)["x"][0] == number
    again = read(content)
    assert again.typed.expanded().to_pydict() == {"id": ["a", "b"], "x": [text, ""]}
