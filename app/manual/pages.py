"""The manual's Markdown files as HTML."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from markupsafe import Markup, escape

from app.resources import CHANGELOG, DOCS, README

# Gives the address of a page or a picture, and "" for a file that is no part of the manual.
Locator = Callable[[Path], str]


@dataclass(frozen=True)
class Page:
    title: str
    sections: dict[str, str]  # Each main heading, by its anchor.
    body: Markup


@cache
def page_files() -> dict[str, Path]:
    files = {path.relative_to(DOCS).with_suffix("").as_posix(): path for path in DOCS.rglob("*.md")}
    return files | {"changelog": CHANGELOG}


def anchor_of(heading: str) -> str:
    """As GitHub makes it, so that a link works in both places."""
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def render_contents(locate: Locator) -> Page:
    """The README's table of the pages."""
    table = re.findall(r"^\|.*", README.read_text("utf-8").partition("## Manual")[2], re.MULTILINE)
    return _render("\n".join(["# Manual", *table]), README.parent, locate)


def render_page(path: Path, locate: Locator) -> Page:
    return _render(path.read_text("utf-8"), path.parent, locate)


def _render(text: str, folder: Path, locate: Locator) -> Page:
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    _, title, _, *tokens = markdown.parse(text)
    sections, heading, tables = {}, title.content, 0
    for token, following in pairwise([*tokens, title]):
        if token.type == "heading_open":
            heading = following.content
            token.attrs["id"] = anchor_of(heading)
            if token.tag == "h2":
                sections[anchor_of(heading)] = heading.replace("`", "")
        elif token.type == "table_open":
            tables += 1
            token.type, token.content = "html_block", _TABLE.format(tables, escape(heading))
        elif token.type == "table_close":
            token.type, token.content = "html_block", "</table></div>"
        elif token.attrs.pop("style", "") == "text-align:right":  # The pages allow no inline style.
            token.attrs["class"] = "number"
        for child in token.children or ():
            key = {"link_open": "href", "image": "src"}.get(child.type)
            if key and not re.match("#|https?:", target := str(child.attrs[key])):
                name, mark, anchor = target.partition("#")
                if address := locate((folder / name).resolve()):
                    child.attrs[key] = address + mark + anchor
                else:
                    del child.attrs[key]
    body = markdown.renderer.render(tokens, markdown.options, {})
    return Page(title.content, sections, Markup(body.replace("<pre>", '<pre tabindex="0">')))


_TABLE = (
    '<div class="table-frame" role="region" aria-label="Table {}: {}" tabindex="0">'
    '<table class="table">'
)
