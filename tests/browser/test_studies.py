from playwright.sync_api import expect

from tests.support.browser import assert_usable, check_example, follow, press


def test_a_running_study_shows_its_progress_and_can_be_cancelled(tab):
    check_example(tab)
    tab.get_by_text("For statisticians").click()
    follow(tab, "Did cleaning help?", then="Did cleaning help?")
    tab.get_by_text("Predictors and synthetic rows").click()
    assert_usable(tab)
    studies = tab.url
    tab.get_by_label("Column to predict", exact=True).select_option(label="systolic_bp")
    press(tab, "Run the study", then="Testing whether cleaning helps")
    expect(tab.get_by_role("main")).to_contain_text("of 5")
    # The page's own polling may leave it first, and then the form's response never arrives.
    tab.get_by_role("button", name="Cancel").click()
    expect(tab.get_by_role("main")).to_contain_text("This was cancelled")
    expect(tab.get_by_role("button", name="Cancel")).to_have_count(0)
    tab.goto(studies)
    expect(tab.get_by_role("main")).to_contain_text("No studies yet")
    expect(tab.get_by_role("main")).not_to_contain_text("under way")
