from playwright.sync_api import expect

from tests.support.browser import assert_usable, press
from tests.support.columns import as_file, toddlers, with_recurring


def test_doubts_are_settled_on_the_columns_page(tab):
    content = as_file(**toddlers(), **{f"marker{n}": with_recurring() for n in range(8)})
    upload = {"name": "survey.csv", "mimeType": "text/csv", "buffer": content}
    tab.goto("/")
    tab.get_by_label("Patient table").set_input_files(upload)
    press(tab, "Upload", then="Columns")
    tab.get_by_text("5 more questions").click()
    assert_usable(tab)
    tab.get_by_label("months (assumed for now)").check()
    tab.get_by_label("Codes for missing in marker7").fill("300")
    press(tab, "Save the answers", then="Columns")
    expect(tab.get_by_role("heading", name="7 questions")).to_be_visible()
    expect(tab.get_by_label("Unit of age")).to_have_accessible_description("Confirmed")
