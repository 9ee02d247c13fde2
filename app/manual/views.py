from pathlib import Path

from flask import Blueprint, abort, render_template, request, url_for

from app.access import Role
from app.manual.pages import page_files, render_contents, render_page
from app.manual.topics import topic_of
from app.resources import DOCS
from app.web.permissions import requires

_IMAGES = DOCS / "images"

blueprint = Blueprint("manual", __name__, _IMAGES, "/images", url_prefix="/manual")


@blueprint.get("/")
@requires(Role.VIEWER)
def show_contents() -> str:
    return render_template("manual/page.html", page=render_contents(_locate))


@blueprint.get("/<path:page>")
@requires(Role.VIEWER)
def show_page(page: str) -> str:
    path = page_files().get(page) or abort(404)
    return render_template("manual/page.html", page=render_page(path, _locate))


@blueprint.app_template_global()
def manual_url() -> str:
    """The part about the page that is being shown."""
    page, _, anchor = topic_of(request.endpoint or "").partition("#")
    if not page:
        return url_for("manual.show_contents")
    return url_for("manual.show_page", page=page, _anchor=anchor or None)


def _locate(path: Path) -> str:
    if path.parent == _IMAGES:
        return url_for("manual.static", filename=path.name)
    names = (name for name, own in page_files().items() if own == path)
    return next((url_for("manual.show_page", page=name) for name in names), "")
