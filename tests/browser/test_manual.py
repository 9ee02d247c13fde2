from playwright.sync_api import expect

from tests.support.browser import assert_usable, follow


def test_a_page_leads_to_its_part_of_the_manual(tab):
    tab.goto("/")
    follow(tab, "Manual", then="User's guide")
    expect(
        tab.get_by_role("heading", name="1. Upload, and confirm the columns")
    ).to_be_in_viewport()
    assert_usable(tab)
    follow(tab, "All of the manual", then="Manual")
    assert_usable(tab)
    follow(tab, "Commands and library")
    assert_usable(tab)
