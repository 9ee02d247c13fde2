import re

import pytest

from app.manual.pages import page_files
from app.manual.topics import TOPICS


def test_every_page_is_reached_from_the_contents_and_every_link_and_picture_opens(nurse):
    pages, waiting, anchors = {}, ["/manual/"], set()
    while waiting:
        if (path := waiting.pop()) in pages:
            continue
        pages[path] = article = nurse.get(path).soup.article
        for picture in article.select("img"):
            with nurse.client.get(picture["src"]) as response:
                assert response.mimetype == "image/png"
        for link in article.select("a[href]:not([href^=http])"):
            target, _, anchor = link["href"].partition("#")
            waiting.append(target or path)
            anchors |= {(target or path, anchor)} if anchor else set()
    assert set(pages) == {"/manual/", *(f"/manual/{name}" for name in page_files())}
    assert [(path, anchor) for path, anchor in anchors if not pages[path].find(id=anchor)] == []
    assert not any(article.select("[style]") for article in pages.values())


def test_every_topic_is_of_a_real_page_and_leads_to_a_heading(clinic, nurse):
    assert not TOPICS.keys() - {*clinic.app.view_functions, *clinic.app.blueprints}
    for topic in set(TOPICS.values()):
        page, _, anchor = topic.partition("#")
        soup = nurse.get(f"/manual/{page}").soup
        assert not anchor or soup.find(re.compile("h[23]"), id=anchor), topic


def test_a_page_links_to_its_own_part(nurse):
    link = nurse.get("/tokens").soup.find("a", string="Manual")
    assert link["href"] == "/manual/api#tokens"


@pytest.mark.parametrize("name", ["nothing", "../README", "../pyproject.toml", "guide.md"])
def test_no_other_file_is_served(nurse, name):
    assert nurse.client.get(f"/manual/{name}").status_code == 404
