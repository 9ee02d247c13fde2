"""A key to the codes under the table is set aside, and a patient never is."""

import pytest

ROWS = "".join(f"{n},{n % 3 + 1},{n % 2 + 1},{90 + n}\n" for n in range(1, 13))
TABLE = f"id,smoker,sex,glucose\n{ROWS}"
KEYS = [
    ",Key,Key,\n,1= never,1=man,\n,2 = former,2=woman,\n,3=current,,",
    ",,Objaśnienia,\n,,1=M,\n,,2=K,\n---,---,---,---",
    "1 = male,,,\n2 = female,,,",
    ",,,1 - male\n,,,2 - female",
    ",smoker,sex,\n,1: never,1: male,\n,2: former,2: female,",
    '"Sex: 1=male, 2=female",,,',
    "sex,male = 1,female = 2,",
    "Legend,,,\n1,male,,\n2,female,,\n99,not asked,,",
    "Variable,Code,Meaning,\nsex,1,male,\n,2,female,",
    "Key:,,,\nSmoking is as the patient reported it,,,",
    ",,1=male,\n,,2=female,\nSource: the ward's book,,,",
    "Codes,,,\n" + "".join(f",{n} = brand {n},,\n" for n in range(40)),
]


@pytest.mark.parametrize("gap", ["", ",,,\n"])
@pytest.mark.parametrize("key", KEYS)
def test_a_key_is_set_aside_and_shown(read, told, key, gap):
    table = read(TABLE + gap + key)
    assert table.numbers("glucose").tolist() == list(range(91, 103))
    assert "below the table" in told(table)
    assert not table.questions


def test_codes_beside_their_labels_need_no_title_after_a_gap(read):
    assert read(f"{TABLE}\n1,male,,\n2,female,,").row_count == 12


def test_a_total_above_the_key_goes_too_and_both_are_exported(read, export):
    text = f"{TABLE}Total,,,1158\n,,1=male,\n,,2=female,\n"
    assert read(text).row_count == 12
    assert export(read(text)).decode() == text


@pytest.mark.parametrize(
    ("text", "last"),
    [
        (f"{TABLE}\n13,withdrew,,\n14,moved away,,", "14"),
        (f"{TABLE}13,1=never,1=male,\n14,2=former,2=female,", "14"),
        (f"{TABLE},Key,,\n,1=never,,\n13,1,2,99", "13"),
        (f"{TABLE}\nKey,,,\n,1=never,,\n13,refused,,", "13"),
        ("name,age,ward\nAnn,50,North\nBo,61,South\nKey,44,North\nLee,70,South", "Lee"),
        ("pain,sex\n1=mild,1=male\n2=bad,2=female\n1=mild,2=female\n3=worst,1=male", "3=worst"),
        ("id,note\nP1,well\nP2,well\nP3,BP = high\nP4,dose = half", "P4"),
    ],
)
def test_no_patient_is_taken_for_a_key(read, text, last):
    assert read(text).typed.expanded().column(0)[-1].as_py() == last
