import pytest

from app.engine.tables.columns import ColumnRole

SURNAMES = ["Smith", "Okafor", "Novak", "Haddad", "Jones", "Silva", "Weber", "Rossi"]


def ward(header, values, visits=1):
    rows = [f"P{row},{value},70" for row, value in enumerate(values) for _ in range(visits)]
    return "\n".join([f"patient id,{header},weight", *rows])


@pytest.mark.parametrize(
    ("header", "shape", "visits"),
    [
        ("Pt", "Ann {}1", 1),
        ("NOK", "Bob {}", 4),
        ("NOK", "Zainab {} (niece)", 1),
        ("Seen by", "Dr {}", 4),
        ("Carer", "K. {}", 1),
        ("Who", '"{}, MARY"', 4),
        ("Who", "john {}", 1),
    ],
)
def test_names_are_personal_under_any_header(read, header, shape, visits):
    table = read(ward(header, map(shape.format, SURNAMES), visits))
    assert table.column(header).role is ColumnRole.PERSONAL


@pytest.mark.parametrize(
    "labels",
    [
        ["Heart Failure", "Atrial Fibrillation", "Crohn Disease", "Hip Fracture", "Chest Pain"],
        ["St Mary", "St John", "St Thomas", "St George", "St James"],
        ["MS relapse", "MS stable", "Stroke", "Fall", "Sepsis"],
    ],
)
def test_diagnoses_and_places_are_not_names(read, labels):
    assert read(ward("Where", labels * 4)).column("Where").role is ColumnRole.CATEGORY


def test_dates_of_birth_are_said_to_identify_people_and_stay_dates(read, told):
    table = read("id,DOB\na,1950-03-14\nb,1961-07-22\n")
    assert table.column("DOB").role is ColumnRole.DATE
    assert "Dates of birth can identify people" in told(table)
