"""The main job from the first login, as the user's guide shows it.

With `--screenshots`, this takes the guide's pictures.
"""

import csv
import io
from pathlib import Path

import pytest
from playwright.sync_api import expect

from app.engine.tables.example import example_csv
from tests.browser.prediction_steps import predict_diabetes, predict_heart, retrain_screening
from tests.support.browser import (
    assert_usable,
    create_first_admin,
    download,
    follow,
    press,
    settle,
    watched_tab,
)
from tests.support.server import running_server

IMAGES = Path(__file__).parents[2] / "docs" / "images"


@pytest.fixture
def look(request):
    def look_at(tab, picture=None, top=0):
        assert_usable(tab)
        if picture and request.config.getoption("--screenshots"):
            tab.wait_for_timeout(500)  # Plots return to their full width.
            tab.evaluate("top => scrollTo({top, behavior: 'instant'})", top)
            tab.screenshot(path=IMAGES / f"{picture}.png")

    return look_at


def test_a_clinic_goes_from_first_login_to_export_prediction_and_retraining(
    chromium, tmp_path, look
):
    with (
        running_server(tmp_path, web_processes=1) as server,
        watched_tab(chromium, server.url) as tab,
    ):
        tab.goto(server.first_link)
        look(tab)
        create_first_admin(tab, server.first_link)
        look(tab)
        upload(tab, look)
        settle_causes(tab, look)
        review_cells(tab, look)
        look_at_groups(tab, look)
        fill_and_sign_off(tab, look)
        export(tab, look)
        predict_diabetes(tab, settle)
        look(tab, "prediction")
        predict_heart(tab, settle)
        retrain_screening(tab, settle)


def upload(tab, look):
    file = {"name": "Example clinic.csv", "mimeType": "text/csv", "buffer": example_csv()}
    tab.get_by_label("Patient table").set_input_files(file)
    press(tab, "Upload", then="Columns")
    look(tab, "columns")
    press(tab, "Check the cohort", then="Overview")
    look(tab, "overview")


def settle_causes(tab, look):
    follow(tab, "Review the causes", then="Causes")
    look(tab, "causes")
    tab.get_by_role("link", name="diastolic pressure values look ten times too large").first.click()
    look(tab, "card")
    press(tab, "Correct all", then="Causes")
    expect(tab.get_by_role("status")).to_contain_text("diastolic pressure values")
    press(tab, "Undo", then="Causes")
    for _ in range(2):
        press(tab, "Correct all", then="Causes")
    expect(tab.get_by_text("diastolic pressure values look ten times too large")).to_have_count(0)


def open_first_row(tab):
    with tab.expect_navigation():
        tab.locator("tbody th a").first.click()


def review_cells(tab, look):
    follow(tab, "Review one by one", then="· line")
    look(tab, "cell")
    press(tab, "Query", then="· line")
    follow(tab, "Findings", then="Findings")
    look(tab)
    tab.get_by_label("Cause").select_option("missing_code")
    press(tab, "Show")
    open_first_row(tab)
    press(tab, "Use this estimate", then="· line")
    expect(tab.get_by_role("status")).to_contain_text("Estimated")

    follow(tab, "Overview", then="Overview")
    with tab.expect_navigation():
        tab.locator(".notice-danger a").click()
    open_first_row(tab)
    expect(tab.get_by_text("it needs urgent attention").first).to_be_visible()
    press(tab, "Accept as real")
    for page in ("Queries", "History"):
        follow(tab, page, then=page)
        look(tab)
    follow(tab, "Corrected", then="Corrected")
    look(tab)


def look_at_groups(tab, look):
    follow(tab, "Overview", then="Overview")
    with tab.expect_navigation():
        tab.locator("main a[href*='/groups/']").first.click()
    look(tab, "group", top=400)
    assert tab.locator(".scatterlayer .point").count() > 100
    assert tab.locator(".boxlayer .box").count() > 1


def fill_and_sign_off(tab, look):
    follow(tab, "Missing values", then="Missing values")
    look(tab)
    press(tab, "Show the estimates", then="Fill")
    look(tab, "estimates")
    press(tab, "Use these estimates", then="Missing values")
    follow(tab, "Findings", then="Findings")
    tab.get_by_label("Decide all").check()
    press(tab, "Take the sure suggestions", then="Findings")
    follow(tab, "Sign-off", then="Sign-off")
    look(tab, "sign-off")
    tab.get_by_label("Sign off although").check()
    press(tab, "Sign off as version 1", then="Export")


def export(tab, look):
    look(tab)
    corrected, completed = (
        list(csv.DictReader(io.StringIO(download(tab, f"Download the {name} table").decode())))
        for name in ("corrected", "completed")
    )
    assert max(float(row["diastolic_bp"]) for row in corrected) < 150
    assert any(row["waist_cm"] == "" for row in corrected)
    assert all(row["waist_cm"] for row in completed)
    assert b"Version 1, signed off by admin" in download(tab, "Download the report")
    for page in ("Settings", "Delete the cohort"):
        follow(tab, page)
        look(tab)
