import io
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from app.access import Role
from app.audit.records import AuditEntry
from app.cohorts.checksums import checksums_of
from app.cohorts.files import cohort_path
from app.cohorts.records import Cohort
from app.db import db
from app.engine.codebook.rule import Rule
from app.review.runs import RUNS, Recipe
from app.rules.records import CohortRule

HEAVY = "[weight_kg] > 95"
PROPOSED = "pregnant must be blank when sex is male"


def patients():
    random, place = np.random.default_rng(0), np.arange(200)
    frame = pd.DataFrame(
        {
            "patient_id": [f"P{n:03}" for n in place],
            "sex": np.where(place % 2, "male", "female"),
            "pregnant": np.where(place % 2, "", random.choice(["yes", "no"], 200)),
            "weight_kg": random.uniform(55, 90, 200).round(1),
        }
    )
    frame.loc[[1, 3], "pregnant"], frame.loc[[10, 20, 30], "weight_kg"] = "no", (96, 97.5, 99)
    return frame.to_csv(index=False).encode()


@pytest.fixture
def home(nurse):
    return f"/cohorts/{nurse.checked(patients()).cohort_id}"


def add(person, home, logic=HEAVY, name="Heavy", save="Save, and update later"):
    return person.get(f"{home}/rules/new").submit("Preview", logic=logic, name=name).submit(save)


def send(person, home, text):
    file = io.BytesIO(text if isinstance(text, bytes) else text.encode()), "rules.csv"
    return person.get(f"{home}/rules").submit("Import the rules", file=file)


def listed(person, home):
    cells = person.get(f"{home}/rules").soup.select(".rules tbody th")
    return [next(cell.stripped_strings) for cell in cells]


def checked_with(person, home):
    """The rules in the published run's own recipe."""
    cohort_id = person.get(f"{home}/rules").cohort_id
    with person.clinic.context():
        cohort = db.session.get(Cohort, cohort_id)
        kept = checksums_of(cohort_id, cohort_path(cohort_id, RUNS, cohort.run_id))
        return list(msgspec.json.decode(kept.recipe, type=Recipe).options.rules)


def test_a_nurse_builds_a_rule_and_sees_who_breaks_it_before_saving(nurse, home):
    page = nurse.get(f"{home}/rules").follow("Blank or filled")
    page = page.submit("Continue", column="2", other="1").submit("Preview", values=["male"])
    assert "Broken by 2 of 200 rows" in page.text
    assert "P001 · line 3 male no P003 · line 5 male no" in page.text
    assert listed(nurse, home) == []
    assert page.submit("Save and update").heading == "Overview"
    assert checked_with(nurse, home) == [Rule(PROPOSED, "[sex] = 'male' and [pregnant] <> ''")]
    assert PROPOSED in nurse.get(home).follow("Causes").text
    edit = nurse.get(f"{home}/rules").follow("Edit")
    assert edit.soup.select_one("[name=values][checked]")["value"] == "male"


def test_a_rule_that_was_changed_after_its_preview_is_previewed_again(nurse, home):
    page = nurse.get(f"{home}/rules/new?kind=range").submit("Continue", column="3")
    page = page.submit("Preview", high="95").submit("Save, and", high="9.5")
    assert "not saved yet" in page.text
    assert "Most rows fail" in page.text
    assert listed(nurse, home) == []


def test_a_syntax_error_points_at_its_place(nurse, home):
    page = nurse.get(f"{home}/rules/new").submit("Preview", logic="[weight_kg] > 9\r\nand ) 1")
    assert "“)” cannot come here" in page.text
    mark = page.soup.select_one("mark")
    assert (mark.previous_sibling, mark.text) == ("[weight_kg] > 9\nand ", ")")
    assert not page.soup.select("[name=save]")


def test_several_rules_need_one_check_and_the_pages_warn_until_then(nurse, home):
    add(nurse, home)
    add(nurse, home, "[weight_kg] < 30", "Light")
    assert checked_with(nurse, home) == []
    assert "findings do not follow them yet" in nurse.get(f"{home}/sign-off").text
    overview = nurse.get(home).submit("Update the findings")
    assert "do not follow" not in overview.text
    assert [rule.name for rule in checked_with(nurse, home)] == ["Heavy", "Light"]
    nurse.get(f"{home}/rules/1").submit("Remove").submit("Update the findings")
    assert [rule.name for rule in checked_with(nurse, home)] == ["Light"]


def test_rules_outlive_another_method_and_a_failed_check(nurse, home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("app.review.checking.check_at", lambda *_: 1 / 0)
        assert "went wrong" in add(nurse, home, save="Save and update").text
    assert "do not follow them yet" in nurse.get(home).text
    nurse.get(f"{home}/methods").submit("Check again", method="iqr")
    assert checked_with(nurse, home) == [Rule("Heavy", HEAVY)]


def test_an_update_keeps_the_method_of_a_check_that_it_replaces(nurse, home):
    sent = {"method": "iqr", "k": "2", "alpha": "0.5", "grouping": "kmeans"}
    nurse.client.post(f"{home}/checks", data=sent | {"csrf_token": nurse.csrf_token()})
    add(nurse, home, save="Save and update")
    assert nurse.get(f"{home}/methods").soup.select_one("[name=method][checked]")["value"] == "iqr"
    assert checked_with(nurse, home) == [Rule("Heavy", HEAVY)]


def test_a_signed_version_stays_as_it_was_and_a_new_rule_asks_for_another(nurse, home):
    nurse.get(f"{home}/sign-off").submit("Sign off", despite_open="y")
    add(nurse, home, save="Save and update")
    assert "Sign off as version 2" in nurse.get(f"{home}/sign-off").text


def test_an_edit_does_not_overwrite_one_that_it_has_not_seen(nurse, home):
    add(nurse, home)
    first, second = (nurse.get(f"{home}/rules/1") for _ in range(2))
    first.submit("Preview", logic="[weight_kg] > 98").submit("Save, and")
    assert "changed this rule meanwhile" in second.submit("Remove").text
    refused = second.submit("Preview", logic="[weight_kg] > 60").submit("Save, and")
    assert "changed this rule meanwhile" in refused.text
    assert "[weight_kg] > 98" in nurse.get(f"{home}/rules").text
    assert "[weight_kg] > 60" in refused.submit("Save, and").text


def test_rules_saved_at_once_are_all_kept_and_none_twice(nurse, home):
    previews = [
        nurse.with_same_cookie()
        .get(f"{home}/rules/new")
        .submit("Preview", logic=f"[weight_kg] > {n}")
        for n in (91, 92, 93, 93)
    ]
    with ThreadPoolExecutor(4) as presses:
        pages = list(presses.map(lambda page: page.submit("Save, and"), previews))
    assert sorted(listed(nurse, home)) == [f"[weight_kg] > {n}" for n in (91, 92, 93)]
    assert sum("already says this" in page.text for page in pages) == 1


def test_an_import_says_what_became_of_each_rule_and_an_export_reads_back(nurse, home):
    add(nurse, home)
    page = send(
        nurse,
        home,
        "rule_name,rule_logic\nAgain,[weight_kg]>95\n=Old,[age] > 99\nMinus,-[weight_kg] > 0\n",
    )
    assert "2 rules were added. This table cannot answer 1 of them" in page.text
    assert "1 duplicate was skipped: “Again”" in page.text
    assert "The table has no column “age”" in page.text
    assert "Not checked" in page.text
    exported = page.follow("Export the rules").response.data
    assert exported.startswith(b"rule_name,rule_logic,real_time_execution")
    other = f"/cohorts/{nurse.upload(patients()).cohort_id}"
    assert "cannot answer 1 of them" in send(nurse, other, exported).text
    nurse.get(f"{other}/columns").submit("Check the cohort")
    assert checked_with(nurse, other) == [
        Rule("Heavy", HEAVY),
        Rule("=Old", "[age] > 99"),
        Rule("Minus", "(-[weight_kg] > 0)"),
    ]


def test_a_bad_or_overlong_file_adds_nothing(nurse, home):
    header = "rule_name,rule_logic\n"
    refusals = {
        "it needs the headers": "a,b\n1,2\n",
        "holds no rules": header,
        "a cohort may have 500": header + "".join(f"r,[weight_kg] > {n}\n" for n in range(501)),
        "over 10,000 characters": f"{header}r,1{' + 1' * 3000}\n",
        "100,000 characters of logic": header
        + "".join(f"r,{n}{' + 1' * 2000}\n" for n in range(13)),
    }
    for words, text in refusals.items():
        assert words in send(nurse, home, text).text
    assert listed(nurse, home) == []


def test_a_proposal_is_a_rule_only_once_accepted(nurse, home):
    page = nurse.get(f"{home}/rules")
    assert f"{PROPOSED} Broken by 2 of 200 rows" in page.text
    assert listed(nurse, home) == []
    dismissed = page.submit("Dismiss")
    assert PROPOSED not in dismissed.text
    assert "no longer proposed" in page.submit("Accept").text
    accepted = dismissed.submit("Bring back").submit("Accept")
    assert listed(nurse, home) == [PROPOSED]
    assert PROPOSED not in accepted.soup.select_one("#proposals").text


def test_a_large_table_is_searched_by_a_job(nurse, home, monkeypatch):
    monkeypatch.setattr("app.rules.proposing._QUICK_CELLS", 0)
    page = nurse.get(f"{home}/rules")
    assert PROPOSED not in page.text
    page.submit("Look for rules").submit("Accept")
    assert listed(nurse, home) == [PROPOSED]


def test_rules_and_dismissals_carry_over_and_follow_their_originals(nurse, home):
    for limit in (95, 96, 97):
        add(nurse, home, f"[weight_kg] > {limit}", f"Over {limit}")
    nurse.get(f"{home}/rules").submit("Dismiss")
    later = f"/cohorts/{nurse.checked(patients(), continues=home.split('/')[2]).cohort_id}"
    assert [rule.name for rule in checked_with(nurse, later)] == ["Over 95", "Over 96", "Over 97"]
    assert PROPOSED not in nurse.get(f"{later}/rules").text

    nurse.get(f"{later}/rules/1").submit("Remove")
    nurse.get(f"{home}/rules/2").submit("Save, and", name="Renamed")
    nurse.get(later).submit("Update the findings")
    assert listed(nurse, later) == ["Over 97", "Renamed"]

    question = nurse.get(f"{home}/delete")
    assert "3 rules" in question.text
    question.submit("Delete")
    assert listed(nurse, later) == ["Over 97", "Renamed"]
    assert "do not follow" not in nurse.get(later).text
    with nurse.clinic.context():
        assert len(set(db.session.scalars(sa.select(CohortRule.cohort_id)))) == 1


def test_rules_follow_a_later_choice_of_the_cohort_that_is_continued(nurse, home):
    add(nurse, home)
    later = f"/cohorts/{nurse.checked(patients()).cohort_id}"
    for earlier, names in ((home.split("/")[2], ["Heavy"]), ("", [])):
        nurse.post(f"{later}/carry-over", {"continues": earlier})
        nurse.get(later).submit("Update the findings")
        assert [rule.name for rule in checked_with(nurse, later)] == names


def test_a_viewer_sees_the_rules_and_no_way_to_change_them(clinic, nurse, home):
    viewer = clinic.person("viewer", Role.VIEWER)
    nurse.get(f"{home}/settings").submit("Save sharing", people=[str(viewer.user.id)])
    add(nurse, home)
    page = viewer.get(f"{home}/rules")
    assert "3 of 200 rows" in page.text
    assert not page.soup.main.select("button")


def test_changes_are_audited_without_their_text(nurse, home):
    add(nurse, home, "[patient_id] = 'P007'", "P007")
    nurse.get(f"{home}/rules/1").submit("Save, and", name="Only P007")
    nurse.get(f"{home}/rules").submit("Accept").follow("Export the rules")
    nurse.get(f"{home}/rules/1").submit("Remove")
    send(nurse, home, "rule_name,rule_logic\nP007,1 = 2\n")
    with nurse.clinic.context():
        entries = db.session.scalars(sa.select(AuditEntry).order_by(AuditEntry.id)).all()
    verbs = [each.action[5:] for each in entries if each.action.startswith("rule.")]
    assert verbs == ["add", "edit", "accept", "export", "remove", "import"]
    assert not any("P007" in each.detail for each in entries)


def test_a_column_that_identifies_people_is_never_shown(nurse):
    rows = "".join(f"P{n},Smithson{n % 9},{60 + n}\n" for n in range(30))
    cohort_id = nurse.upload(f"patient_id,surname,weight_kg\n{rows}".encode()).cohort_id
    new = f"/cohorts/{cohort_id}/rules/new"
    preview = nurse.get(new).submit("Preview", logic="[surname] <> ''")
    assert "withheld" in preview.text
    values = nurse.get(f"{new}?kind=values").submit("Continue", column="1")
    assert "Smithson" not in preview.response.text + values.response.text
