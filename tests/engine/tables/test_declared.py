"""A declared fact wins over a guess, and yields to a person's answer."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from app.engine.codebook.operands import Operands, equal
from app.engine.codebook.syntax import parse
from app.engine.detect.clusters.outcomes import outcome_classes
from app.engine.errors import InputError
from app.engine.tables.answers import Answers, ColumnAnswers
from app.engine.tables.changes import parse_entry
from app.engine.tables.columns import ColumnRole, Kind, Mark, Source
from app.engine.tables.declarations import Declaration
from app.engine.tables.frames import table_from_frame
from app.engine.tables.showing import shown_value, shown_with_code
from tests.support.codebooks import CODEBOOK, EXPORT, dictionary, number, radio
from tests.support.columns import around, as_file

REDCAP_CODES = "NI INV UNK NASK ASKU NAV MSK NA NAVU NP QS QI TRC UNC DER PINF NINF OTH".split()  # noqa: SIM905


@pytest.fixture
def read_with(read, tmp_path):
    def read_with(content, codebook, answers=None):
        (path := tmp_path / "study.csv").write_bytes(codebook)
        return read(content, answers, codebook=path)

    return read_with


@pytest.fixture
def one(read_with):
    """The table of one declared column, beside the record's."""

    def one(field, values, answers=None, name="q"):
        content = as_file(rec=range(1, len(values) + 1), **{name: values})
        return read_with(content, dictionary(**{name: field}), answers)

    return one


@pytest.mark.parametrize(
    "field",
    [
        number("Weight (kilograms)"),
        number("Weight", note="kg"),
        number("Weight", note="Measured in kilograms, without shoes"),
        {"label": "Weight kg"},
    ],
)
def test_a_label_or_a_note_gives_the_measure_and_its_unit(one, field):
    column = one(field, around(150, 12)).column("q")
    assert (column.measure.key, column.symbol) == ("weight", "kg")
    assert column.sources.measure is column.sources.unit is Source.DECLARED


def test_a_question_gives_its_unit_to_the_measure_that_the_name_gives(one):
    table = one(number("What does the patient weigh, in kg?"), around(150, 12), name="weight")
    assert (table.column("weight").symbol, table.questions) == ("kg", ())


def test_a_label_wins_over_a_name(one):
    column = one(number("Pulse"), around(75, 8), name="weight").column("weight")
    assert column.measure.name == "Pulse"
    column = one(number("Weight against ideal (%)"), around(95, 8), name="weight").column("weight")
    assert (column.measure, column.symbol) == (None, "%")


def test_a_declared_unit_that_most_rows_contradict_is_asked_about(one):
    table = one(number("Creatinine (mg/dL)"), around(85, 12))
    assert not table.column("q").is_established
    assert [(q.answer, {"mg/dL", "µmol/L"} <= dict(q.choices).keys()) for q in table.questions] == [
        ("unit", True)
    ]


def test_a_declared_measure_that_fits_in_no_unit_is_checked_as_unknown(one, told):
    table = one(number("Potassium (mmol/L)"), around(140, 3))
    assert table.column("q").measure is None
    assert "it is declared in mmol/L, but most of its values lie from" in told(table)


def test_a_few_slips_leave_a_declared_unit_standing(one):
    table = one(number("Height (cm)"), [*around(170, 8), 1.72, 1.65, 1700])
    assert table.column("q").sources.unit is Source.DECLARED


def test_an_answer_wins_over_a_declaration_and_a_remembered_one_does_not(one):
    said = {"q": ColumnAnswers(measure="weight", unit="lb")}
    field, values = number("Weight (kg)"), around(150, 12)
    assert one(field, values, Answers(columns=said)).column("q").symbol == "lb"
    for other in (said["q"], ColumnAnswers(measure=""), ColumnAnswers(role=ColumnRole.CATEGORY)):
        assert one(field, values, Answers(remembered={"q": other})).column("q").symbol == "kg"
    secret = {"label": "Town", "identifier": "y"}
    shown = Answers(columns={"q": ColumnAnswers(role=ColumnRole.CATEGORY)})
    assert one(secret, ["Ely", "Bath"] * 9).column("q").role is ColumnRole.PERSONAL
    assert one(secret, ["Ely", "Bath"] * 9, shown).column("q").role is ColumnRole.CATEGORY


def test_a_declared_number_is_a_measurement_however_it_looks(one):
    for values in ([0, 1, 2] * 20, list(range(1, 61))):
        column = one(number("Falls"), values).column("q")
        assert (column.role, column.sources.role) == (ColumnRole.MEASUREMENT, Source.DECLARED)


def test_a_choice_is_a_category_whatever_its_name_and_may_be_the_outcome(one):
    field, values = radio("Band", "0, None | 60, Some | 99, Most"), [0, 60, 99] * 20
    for name, role in (("age", "category"), ("patient_id", "category"), ("outcome", "outcome")):
        table = one(field, values, Answers(remembered={name: ColumnAnswers(codes=(99,))}), name)
        column = table.column(name)
        assert (column.role, column.measure, column.codes, table.questions) == (role, None, (), ())
    assert outcome_classes(table).names == ("None", "Some", "Most")


def test_a_raw_export_writes_the_year_first_whatever_the_validation(one, cells):
    table = one({"label": "Born", "validation": "date_dmy", "identifier": "y"}, ["1963-10-05"] * 3)
    assert (table.column("q").role, cells(table)["q"][0]) == (ColumnRole.DATE, "1963-10-05")
    # A spreadsheet has rewritten these, in an order of its own.
    table = one({"label": "Seen", "validation": "date_dmy"}, ["03/04/2020", "05/06/2020"])
    assert [question.answer for question in table.questions] == ["day_first"]


def test_a_type_that_most_cells_contradict_is_set_aside(one, told):
    table = one({"label": "Creatinine (mg/dL)", "validation": "date_ymd"}, around(1, 0.1))
    assert table.column("q").measure.key == "creatinine"
    assert "declared to hold dates, but most of its values are not" in told(table)


def test_redcaps_own_columns_have_their_meanings(read_with):
    content = as_file(
        REC=[7, 7, 8],
        patient_id=["A1", "A2", "A3"],
        redcap_event_name=["a_arm_1"] * 3,
        redcap_repeat_instance=[1, 2, 1],
        redcap_data_access_group=["x", "y", "z"],
        redcap_survey_identifier=["k", "l", "m"],
    )
    table = read_with(content, dictionary(rec={"identifier": "y"}, patient_id={}))
    roles = ["identifier", "ignored", "visit", "category", "site", "personal"]
    assert [column.role for column in table.columns] == roles


def test_a_part_of_a_dictionary_does_not_make_the_age_the_patient(read_with):
    codebook = b"field_name,field_type,field_label\nage,text,Age\n"
    assert read_with(as_file(id=range(60), age=around(50, 9)), codebook).identifier.name == "id"


def test_declared_codes_are_missing_and_do_not_count_against_the_measure():
    frame = pd.DataFrame({"potassium": [*around(4.2, 0.3, 20), *[66.0] * 40]})
    answers = Answers(codebook={"potassium": Declaration(missing=(66,))})
    column = table_from_frame(frame, answers).column("potassium")
    assert (column.codes, column.sources.codes) == ((66,), Source.DECLARED)
    assert column.is_established
    assert not table_from_frame(frame, answers.with_column("potassium", codes=())).columns[0].codes


@pytest.mark.parametrize(
    ("field", "value"),
    [
        (number("Dose"), "5"),
        ({"validation": "date_ymd"}, "2020-03-01"),
        (radio("Side", "1, Left | 2, Right"), "1"),
        (radio("Side", "l, Left | r, Right"), "l"),
        ({"type": "notes"}, "Well"),
    ],
)
def test_every_missing_data_code_of_redcap_is_missing(one, field, value):
    marks = one(field, [value, value, *REDCAP_CODES]).cell_marks("q")
    assert marks.tolist() == [Mark.VALUE] * 2 + [Mark.MISSING_CODE] * 18


def test_without_a_codebook_the_codes_are_missing_among_numbers_but_not_among_words(read):
    table = read(as_file(dose=[*around(9, 2, 20), *REDCAP_CODES], seen_by=["NP", "OTH"] * 19))
    assert (table.cell_marks("dose")[20:] == Mark.MISSING_CODE).all()
    assert table.column("seen_by").labels == ("NP", "OTH")


def test_a_declared_choice_is_never_missing_and_never_joins_another(one, cells):
    field = radio("Who", "1, Doctor | NP, Nurse | NA, Aide | N, North | NO, Norway | Y, York")
    values = ["1", "1", "1", "1", "NP", "NA", "N", "NO", "Y"]
    assert cells(one(field, [*values, "OTH"]))["q"] == [*values, ""]
    assert cells(one(radio("Ward", "01, A | 02, B"), ["01", "02"]))["q"] == ["01", "02"]


def test_an_export_of_labels_is_read_as_one_of_codes_is(read_with, told):
    codebook = dictionary(
        sex=radio("Sex", "0, Female | 1, Male | 9, Missing"),
        pills=radio("Pills", "1, 0 | 2, 1 | 3, 2"),
        gym={"type": "checkbox", "label": "Gym", "choices": "1, Monday"},
        w1=number("Weight (kg)"),
        w2=number("Weight (kg)", form="exit"),
    )
    content = (
        "Record,Event Name,Sex,Pills,Gym (choice=Monday),Weight (kg),Complete?,Weight (kg)\n"
        "1,Week 4 (Arm 2: Drug),Male,0,Checked,150,Complete,140\n"
        "2,Baseline (Arm 1: None),Missing,1,Unchecked,160,Complete,155\n"
    )
    table = read_with(content, codebook)
    names = ["rec", "redcap_event_name", "sex", "pills", "gym___1", "w1", "visit_complete", "w2"]
    assert [column.declared.name for column in table.columns] == names
    assert "describes 8 of 8 columns, which are headed by their labels" in told(table)
    assert shown_value(table.column("Pills"), "1") == "1"
    operands = Operands(table)
    for field, code, expected in (
        ("[sex]", "9", [False, True]),
        ("[pills]", "2", [False, True]),
        ("[gym(1)]", "1", [True, False]),
        ("[event-name]", "week_4_arm_2", [True, False]),
    ):
        assert equal(operands.load(parse(field)), operands.literal(code)).tolist() == expected


def test_a_reading_says_what_the_codebook_leaves_out(read_with, told):
    said = told(read_with(EXPORT.replace(b"q3", b"extra").replace(b"q2", b"Q2"), CODEBOOK))
    assert "The codebook study.csv describes 3 of 4 columns." in said
    assert "does not describe extra." in said
    assert "no column for the codebook's q3." in said


def test_another_studys_codebook_is_refused(read_with):
    with pytest.raises(InputError, match=r"describes none of the table's columns\. It has rec"):
        read_with(as_file(id=[1, 2], redcap_event_name=["a", "b"]), CODEBOOK)


def test_codes_are_shown_and_typed_by_their_labels(read_with):
    table = read_with(EXPORT, CODEBOOK)
    sex, falls = table.column("q1"), table.column("q3")
    assert (sex.kind, sex.label, falls.label) == (
        Kind.NUMBER, "Sex at birth (q1)", "Falls this year (q3)"
    )  # fmt: skip
    shown = [shown_with_code(sex, text) for text in ("1", "2.0", "3", "", "<1")]
    assert shown == ["Male (1)", "Female (2.0)", "3", "", "<1"]
    assert [parse_entry(sex, text) for text in ("female", "1")] == ["2", "1"]
    with pytest.raises(InputError, match=r"type Male \(1\) or Female \(2\)"):
        parse_entry(sex, "3")
    assert np.array_equal(table.numbers("q1")[:2], [1, 2])
    assert len(replace(falls, declared=Declaration(label="Why? " * 99)).label) < 70
