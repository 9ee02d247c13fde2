import re

from playwright.sync_api import expect

from tests.support.browser import assert_usable, check_example, follow, press, settle


def point_at(tab, label):
    """Move the pointer to the first mark of the scatter whose label matches, and give its link."""
    settle(tab)
    plot = tab.locator("#scatter .js-plotly-plot").last
    trace, point, link = next(
        (trace, point, each["customdata"][point])
        for trace, each in enumerate(plot.evaluate("plot => plot.data"))
        for point, words in enumerate(each.get("hovertext", []))
        if re.search(label, words)
    )
    plot.locator(".scatterlayer .trace").nth(trace).locator(".point").nth(point).hover(force=True)
    return link


def test_a_flagged_point_opens_its_patient_and_shows_as_corrected_afterwards(tab):
    check_example(tab)
    follow(tab, "Groups", then="Groups")
    assert_usable(tab)
    tab.get_by_label("Across").select_option(label="Diastolic pressure")
    press(tab, "Plot these")
    link = point_at(tab, r"Diastolic pressure: \d\d0 .*Cannot be true$")
    expect(tab.locator(".hovertext")).to_contain_text("Cannot be true")
    with tab.expect_navigation():
        tab.mouse.down()
        tab.mouse.up()
    assert link in tab.url

    patient = tab.url
    press(tab, "Correct to", then="Groups")
    expect(tab.get_by_label("Across").locator("[selected]")).to_have_text("Diastolic pressure")
    settle(tab)
    expect(tab.get_by_role("button", name="Undo")).to_be_in_viewport()
    expect(tab.locator("#scatter .plot")).to_be_in_viewport()
    tab.goto(patient)
    follow(tab, "See in the group", then=re.compile(r"Group \d: "))
    follow(tab, "Side by side")
    expect(tab.locator("#scatter .legend").last).to_contain_text("Corrected (1)")
    expect(tab.locator("#scatter .annotation")).to_have_count(2)
    assert_usable(tab)

    for label in ("List those of every measure", "Patterns", "Method"):
        follow(tab, label)
        assert_usable(tab)


def test_the_statisticians_page_shows_how_adaptive_dbscan_converged(tab):
    check_example(tab)
    tab.get_by_text("For statisticians").click()
    follow(tab, "Published methods", then="Published methods")
    assert_usable(tab)
    tab.locator("[name=method][value=adaptive]").check()
    press(tab, "Check again", then="Overview")
    follow(tab, "Groups")
    follow(tab, "Method")
    expect(tab.locator(".annotation")).to_have_text("Kept")
    expect(tab.get_by_role("row", name="Naive Bayes")).to_be_visible()
    assert_usable(tab)
