"""Files in a cohort's folder are lost, cut short or altered, while the server has them open."""

import io
import json
import os
import shutil
import zipfile

import pandas as pd
import pytest
from flask import url_for

from app.access import Role
from app.db import db, transaction
from app.factory import create_app
from app.jobs.service import discard_jobs
from app.jobs.sweeping import sweep
from app.settings import Settings
from app.training.live import load_version
from tests.release.record_installation import RECORDINGS, observe
from tests.support.clinic import PASSWORD, Clinic
from tests.support.models import WOMAN
from tests.support.ward import Reviewer, as_csv
from tests.support.world import World


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


DAMAGE = [os.remove, cut_short, flip_a_bit]


def folder_of(reviewer):
    settings = reviewer.visitor.clinic.app.config["SETTINGS"]
    return settings.data_path / "cohorts" / str(reviewer.cohort_id)


def lose(reviewer, *names):
    for name in names:
        path = folder_of(reviewer) / name
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def derived_files(reviewer):
    found = [*folder_of(reviewer).glob("readings/*/*"), *folder_of(reviewer).glob("runs/*/*")]
    return {path: path.read_bytes() for path in found}


def find_other_mistakes(monkeypatch):
    """As a later release's check would."""
    from app.engine.detect import check

    merge = check._merge
    monkeypatch.setattr(check, "_merge", lambda *given: merge(*given).iloc[:-1])


def store_other_bytes(monkeypatch):
    """As a later release's reader would, if it stored its cells in another way."""
    from app.engine.tables import storage

    def with_remark(cells):
        return cells.unpack(cells.expanded().replace_schema_metadata({"by": "a later release"}))

    parse = storage.parse_rows
    monkeypatch.setattr(
        storage, "parse_rows", lambda *given: [with_remark(p) for p in parse(*given)]
    )


@pytest.fixture
def signed(reviewer):
    """Decided and signed. No export has been written yet, as with release 1.0.0."""
    reviewer.open("causes").submit("Correct all 3")
    reviewer.open("sign-off").submit("Sign off", despite_open="y")
    with reviewer.visitor.clinic.context(), transaction():
        discard_jobs(reviewer.cohort_id)
    return reviewer


@pytest.mark.parametrize("damage", DAMAGE)
def test_each_file_of_a_reading_or_run_is_rebuilt_byte_for_byte(signed, damage):
    whole, overview = derived_files(signed), signed.open().text
    assert len(whole) == 11
    for path in whole:
        damage(path)
        assert signed.open().text == overview
        assert derived_files(signed) == whole


def test_the_answers_outlive_the_folder_and_the_signed_export_is_unchanged(nurse, ward):
    book = io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        pd.DataFrame(ward[:30]).to_excel(writer, sheet_name="Old", index=False)
        pd.DataFrame(ward).to_excel(writer, sheet_name="New", index=False)
    columns = nurse.upload(book.getvalue(), "ward.xlsx").submit("Read the file again", sheet="Old")
    reviewer = Reviewer(nurse, columns.submit("Check the cohort").cohort_id, list(ward[0]))
    reviewer.open("causes").submit("Correct all 3")
    reviewer.open("settings").submit("Check again")
    reviewer.open("sign-off").submit("Sign off", despite_open="y")
    exports = [reviewer.download(name) for name in ("corrected", "report")]
    whole = derived_files(reviewer)
    lose(reviewer, "readings", "runs", "signed")
    assert "30 rows" in reviewer.open().soup.text
    assert [reviewer.download(name) for name in ("corrected", "report")] == exports
    rebuilt = derived_files(reviewer)
    assert len(rebuilt) == 11, "One reading and one run"
    assert rebuilt.items() <= whole.items()


def test_a_viewer_is_told_of_the_rebuild_and_is_brought_back_to_their_page(signed):
    viewer = signed.colleague(role=Role.VIEWER)
    before, path = viewer.open("findings?page=1").text, f"/cohorts/{signed.cohort_id}/findings"
    lose(signed, "runs")
    waiting = viewer.visitor.client.get(path, follow_redirects=True)
    assert "Rebuilding the cohort’s damaged files" in waiting.text
    assert viewer.visitor.client.get(path).location == waiting.request.path, "One job will do"
    assert viewer.visitor.get(waiting.request.path).text == before


def test_a_form_that_meets_damage_says_that_it_was_not_done(reviewer):
    causes = reviewer.open("causes")
    lose(reviewer, "readings")
    assert "That was not done" in causes.submit("Correct all 3").text
    assert reviewer.table("log") == []


@pytest.mark.parametrize("lost", [["runs"], ["readings"], ["readings", "runs"]])
def test_check_again_works_and_keeps_the_decisions(signed, lost):
    corrected, whole = signed.download("corrected"), derived_files(signed)
    lose(signed, *lost)
    assert signed.open("settings").submit("Check again").heading == "Overview"
    assert signed.download("corrected", version="") == corrected
    assert whole.items() <= derived_files(signed).items(), "The signed version has its files"


def test_a_signed_version_never_rests_on_other_findings(signed, monkeypatch):
    version = signed.open("exports").soup.select_one("#version option")["value"]
    lose(signed, "runs")
    find_other_mistakes(monkeypatch)
    assert signed.open().heading == "Overview"
    refusal = signed.open("exports").submit("Download the report", version=version)
    assert "rebuilding does not give the very same file" in refusal.text
    assert signed.table(version=version)[3]["diastolic"] == "100", "It needs no findings"
    assert "Version 2" in signed.open("sign-off").submit("Sign off", despite_open="y").text


def test_a_signed_version_never_rests_on_another_reading(signed, monkeypatch):
    version = signed.open("exports").soup.select_one("#version option")["value"]
    log = signed.download("log")
    lose(signed, "readings")
    store_other_bytes(monkeypatch)
    columns = signed.open()
    assert "the file was read afresh" in columns.text
    columns.submit("Check the cohort")
    assert signed.table(version="")[3]["diastolic"] == "100"
    assert signed.download("log", version=version) == log
    refusal = signed.open("exports").submit("Download the corrected", version=version)
    assert "rebuilding does not give the very same file" in refusal.text


def test_decisions_are_never_laid_on_rows_that_have_moved(signed, monkeypatch):
    from app.review import rebuilding

    def rebuild_backwards(*given, rebuild=rebuilding.rebuild_table):
        table = rebuild(*given)
        return table.take(range(table.row_count)[::-1])

    log = signed.download("log")
    lose(signed, "readings")
    monkeypatch.setattr(rebuilding, "rebuild_table", rebuild_backwards)
    assert "no longer reads as it did when it was reviewed" in signed.open().text
    assert signed.download("log") == log


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_lost_upload_is_named_and_its_cohort_can_be_deleted(signed, damage):
    lost, log = "The file that was uploaded is missing or damaged", signed.download("log")
    damage(folder_of(signed) / "upload")
    assert lost in signed.open("exports").submit("Download the corrected").text
    assert lost in signed.open("columns").submit("Read the file again").text
    lose(signed, "readings")
    page = signed.open(status=410)
    assert lost in page.text
    assert signed.download("log") == log
    assert "was deleted" in page.follow("Delete this cohort").submit("Delete").text


def test_damage_to_an_earlier_cohort_holds_up_no_later_one(signed, nurse, ward):
    lose(signed, "readings", "runs")
    later = nurse.checked(as_csv(ward), continues=str(signed.cohort_id))
    assert Reviewer(nurse, later.cohort_id, []).table()[3]["diastolic"] == "100"
    assert derived_files(signed)


def test_a_program_is_told_to_ask_again(clinic, signed, nurse):
    token = nurse.get("/tokens").submit("Make a token", name="Lab").soup.select_one("#secret").text

    def ask():
        headers = {"Authorization": f"Bearer {token}"}
        return clinic.app.test_client().get(f"/api/v1/checks/{signed.cohort_id}", headers=headers)

    before = ask().json
    lose(signed, "runs")
    assert (ask().status_code, ask().headers["Retry-After"]) == (503, "5")
    clinic.run_jobs()
    assert ask().json == before
    lose(signed, "readings", "upload")
    assert ask().status_code == 410


def walk(visitor, names):
    """The status of every page, after any job that it starts."""
    app, statuses = visitor.clinic.app, {}
    for rule in app.url_map.iter_rules():
        is_page = "GET" in rule.methods and not rule.rule.startswith(("/api/", "/health"))
        if is_page and rule.arguments <= names.keys() - {"token"}:
            with visitor.clinic.context():
                address = url_for(rule.endpoint, **{name: names[name] for name in rule.arguments})
            response = visitor.client.get(address, follow_redirects=True)
            if response.request.path.startswith("/jobs/"):
                visitor.clinic.run_jobs()
                response = visitor.client.get(response.request.path, follow_redirects=True)
            statuses[rule.endpoint] = response.status_code
    return statuses


@pytest.mark.parametrize("damage", DAMAGE)
def test_no_page_fails_whatever_is_damaged(clinic, damage):
    world = World(clinic)
    owner, folder = world.reviewer.visitor, folder_of(world.reviewer)
    whole = walk(owner, world.arguments)
    for path in folder.glob("*/**/*"):
        if path.is_file():
            damage(path)
    changed = dict(walk(owner, world.arguments).items() - whole.items())
    assert changed == dict.fromkeys(
        [
            "analyses.show_analysis",
            "analyses.download_analysis",
            "predictions.show_scoring",
            "predictions.export_scoring",
            "studies.show_study",
            "studies.download_results",
            "studies.download_report",
            "review.download_export",
        ],
        410,
    )
    assert "This study’s file is missing or damaged" in world.reviewer.open("studies").text
    study = world.reviewer.open(f"studies/{world.arguments['study_id']}", 410)
    assert "Run the study again" in study.text
    assert "Delete" not in study.text
    lose(world.reviewer, "")
    assert max(walk(owner, world.arguments).values()) < 500


@pytest.fixture
def first_release(tmp_path):
    """The owner of an installation of release 1.0.0, and what was recorded of it."""
    archive, settings = RECORDINGS / "1.0.0.zip", Settings(data_dir=str(tmp_path))
    record = json.loads(archive.with_suffix(".json").read_text())
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(settings.data_path)
    owner = Clinic(create_app(settings)).nobody()
    owner.get("/sign-in").submit("Sign in", name=record["owner"], password=PASSWORD)
    load_version.cache_clear()
    yield Reviewer(owner, record["arguments"]["cohort_id"], []), record
    with owner.clinic.context():
        db.engine.dispose()


def test_a_reading_of_the_first_release_is_rebuilt_once_the_worker_has_seen_it(first_release):
    reviewer, record = first_release
    with reviewer.visitor.clinic.context():
        sweep()
    lose(reviewer, "readings")
    assert reviewer.open().heading == "Overview"
    seen = observe(reviewer.visitor, reviewer.cohort_id, record["arguments"]["sign_off_id"])
    assert seen == record["expected"]


@pytest.mark.parametrize("lost", ["readings", "runs"])
def test_a_cohort_that_was_damaged_before_the_upgrade_can_be_checked_again(first_release, lost):
    reviewer, record = first_release
    for path in folder_of(reviewer).glob(f"{lost}/*/*.arrow"):
        cut_short(path)
    with reviewer.visitor.clinic.context():
        sweep()
    assert max(walk(reviewer.visitor, record["arguments"]).values()) < 500
    assert reviewer.open("settings").submit("Check again").heading == "Overview"
    draft = reviewer.download("corrected", version="").decode()
    assert draft == record["expected"]["corrected table"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_model_whose_training_rows_are_damaged_too_is_refused(first_release, damage):
    reviewer, _ = first_release
    form = reviewer.visitor.get("/predict/diabetes")
    for path in folder_of(reviewer).glob("models/*/*"):
        damage(path)
    load_version.cache_clear()
    refusal = form.submit("Predict", **WOMAN)
    assert "its files are missing or damaged" in refusal.text
