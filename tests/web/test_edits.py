from concurrent.futures import ThreadPoolExecutor

from app.access import Role

TOLD = "changed while you had it open"


def value(page, name):
    return page.soup.select_one(f"#{name} [selected], input#{name}")["value"]


def two_forms(clinic, nurse):
    doctor = clinic.person("doctor")
    patient = nurse.get("/patients/new").submit("Save", label="Ann", age="50", weight="80")
    patient.submit("Save sharing", people=str(doctor.user.id))
    return [each.get(patient.path).follow("Edit the details") for each in (nurse, doctor)]


def test_the_second_to_edit_a_patient_is_told_and_neither_edit_is_lost(clinic, nurse):
    first, second = two_forms(clinic, nurse)
    saved = first.submit("Save", weight="82")
    told = second.submit("Save", age="51")
    assert TOLD in told.text
    assert "is now 82 kg" in told.text
    assert value(nurse.get(saved.path).follow("Edit the details"), "age") == "50"
    final = told.submit("Save").follow("Edit the details")
    assert (value(final, "age"), value(final, "weight")) == ("51", "82")


def test_a_typed_number_keeps_its_own_unit_and_a_third_edit_is_told_too(clinic, nurse):
    first, second = two_forms(clinic, nurse)
    saved = first.submit("Save", weight="180", weight_unit="lb")
    told = second.submit("Save", weight="83")
    assert "saving again replaces 180 lb" in told.text
    assert (value(told, "weight"), value(told, "weight_unit")) == ("83", "kg")
    saved.follow("Edit the details").submit("Save", label="Anne")
    assert "is now Anne" in told.submit("Save").text


def test_another_refusal_does_not_hide_a_colleagues_edit(clinic, nurse):
    first, second = two_forms(clinic, nurse)
    first.submit("Save", weight="82")
    assert TOLD in second.submit("Save", age="580").submit("Save", age="58").text


def test_of_edits_at_the_same_moment_one_is_saved(clinic, nurse):
    with ThreadPoolExecutor(2) as both:
        forms = two_forms(clinic, nurse)
        pages = both.map(lambda form, age: form.submit("Save", age=age), forms, ("51", "52"))
    assert sorted(TOLD in page.text for page in pages) == [False, True]


def test_an_old_page_does_not_share_again_with_somebody_since_removed(clinic, nurse):
    left, new = (str(clinic.person(name).user.id) for name in ("left", "new"))
    patient = nurse.get("/patients/new").submit("Save", label="Ann")
    cohort_id = nurse.upload(b"age,pulse\n40,70\n50,80\n").cohort_id
    settings = f"/cohorts/{cohort_id}/settings"
    for path in (patient.path, settings):
        old = nurse.get(path).submit("Save sharing", people=left)
        nurse.get(path).submit("Save sharing", people=[])
        told = old.submit("Save sharing", people=[left, new])
        assert TOLD in told.text
        saved = told.submit("Save sharing")
        assert [box["value"] for box in saved.soup.select("[name=people][checked]")] == [new]

    old = nurse.get(settings)
    nurse.get(settings).submit("Rename", name="Ward 1")
    told = old.submit("Rename", name="Ward 2")
    assert "is now Ward 1" in told.text
    assert "was renamed" in told.submit("Rename").text


def test_an_old_page_does_not_give_back_a_role(clinic, nurse):
    first, second = (
        clinic.person(name, Role.ADMIN).get(f"/people/{nurse.user.id}") for name in ("one", "two")
    )
    first.submit("Save", role="viewer")
    told = second.submit("Save", totp_required="y")
    assert TOLD in told.text
    saved = told.submit("Save")
    assert [box["value"] for box in saved.soup.select("main [checked]")] == ["viewer", "y"]
