"""What only a browser shows: Enter, live counts, touch, and a phone's width."""

from playwright.sync_api import expect

from tests.support.browser import PHONE, TABLET, check_example, follow, press, settle, watched_tab
from tests.support.ward import as_csv

_HIDDEN = """() => [document.documentElement, ...document.querySelectorAll(".table-frame")]
    .filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.ariaLabel)"""


def check(tab, rows):
    tab.goto("/")
    file = {"name": "ward.csv", "mimeType": "text/csv", "buffer": as_csv(rows)}
    tab.get_by_label("Patient table").set_input_files(file)
    press(tab, "Upload", then="Columns")
    press(tab, "Check the cohort", then="Overview")
    return tab.url


def test_enter_decides_nothing_and_the_count_follows_the_ticks(tab, ward):
    for row in ward[100:130]:
        row |= {"systolic": "160", "diastolic": "1000"}
    cohort, posts = check(tab, ward), []
    tab.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    follow(tab, "Findings")
    tab.get_by_label("Decide all").check()
    tab.keyboard.press("Enter")
    tab.goto(cohort)
    follow(tab, "33 diastolic")
    button, boxes = tab.locator("button[value=apply]"), tab.get_by_label("Leave out")
    boxes.first.check()
    tab.keyboard.press("Enter")
    tab.wait_for_timeout(300)
    assert not posts
    expect(button).to_have_text("Correct 32 of 33")
    press(tab, "Next")
    boxes.first.check()
    expect(button).to_have_text("Correct 31 of 33")
    boxes.first.uncheck()
    press(tab, "Previous")
    boxes.first.uncheck()
    expect(button).to_have_text("Correct all 33")


def test_a_swipe_over_a_plot_scrolls_the_page_and_a_tap_opens_a_point(chromium, shared_server):
    server, cookies = shared_server
    with watched_tab(chromium, server.url, storage_state=cookies, has_touch=True) as tab:
        tab.set_viewport_size(TABLET)
        check_example(tab)
        follow(tab, "Groups", then="Groups")
        settle(tab)
        plot = tab.locator("#scatter .plot")
        plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
        box, before = plot.bounding_box(), tab.evaluate("scrollY")
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        screen = tab.context.new_cdp_session(tab)
        for step, kind in enumerate(["touchStart", *["touchMove"] * 8, "touchEnd"]):
            fingers = [] if kind == "touchEnd" else [{"x": x, "y": y - 20 * step}]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
            tab.wait_for_timeout(60)
        assert tab.evaluate("scrollY") > before + 80
        tab.wait_for_timeout(1000)  # A tap would only stop the glide.
        with tab.expect_navigation():
            plot.locator(".scatterlayer .point").last.tap(force=True)
        assert "back=" in tab.url


def test_long_names_on_a_phone_hide_nothing(tab, ward):
    long = "grip_strength_of_the_hand_measured_sitting_after_five_minutes_of_rest_left_arm"
    rows = [row | {long: row["height_cm"], "x" * 90: row["weight_kg"]} for row in ward]
    cohort = check(tab, [row | {"patient_id": "7" * 30 + row["patient_id"]} for row in rows])
    tab.set_viewport_size(PHONE)
    tab.goto(f"{cohort}rows/4?column=9")
    press(tab, "Query")
    pages = ("causes", "causes/1", "findings", "rows/4?column=9", "queries", "history", "history/1")
    for page in (*pages, "missing", "groups/0?x=9&y=10", "groups/patterns", "../.."):
        tab.goto(cohort + page)
        settle(tab)
        assert tab.evaluate(_HIDDEN) == [], page
