from functools import partial
from importlib.resources import files

import jinja2
from flask import Blueprint, Flask, g, message_flashed
from flask_bootstrap import Bootstrap5
from flask_wtf import CSRFProtect

from app.access import Role
from app.engine.plots.style import LEVEL_WORDS
from app.web.errors import register_error_pages
from app.web.formats import FILTERS
from app.web.headers import add_security_headers
from app.web.paging import url_with
from app.web.submissions import dispatch_once, note_refusal, submission_token
from app.web.transport import configure_transport

csrf = CSRFProtect()


def register(app: Flask) -> None:
    app.config.update(
        BOOTSTRAP_SERVE_LOCAL=True,
        MAX_FORM_PARTS=20_000,  # The Columns page has several fields for each of 2,000 columns.
        WTF_CSRF_TIME_LIMIT=None,  # The token ends with its session.
    )
    Bootstrap5(app)
    configure_transport(app, app.config["SETTINGS"])
    plotly_js = str(files("plotly") / "package_data")
    app.register_blueprint(Blueprint("plotly", __name__, plotly_js, "/plotly/static"))
    register_error_pages(app)
    app.dispatch_request = partial(dispatch_once, app.dispatch_request)  # type: ignore[method-assign]
    message_flashed.connect(note_refusal, app)
    app.after_request(add_security_headers)
    app.jinja_env.undefined = jinja2.StrictUndefined
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(FILTERS)
    app.jinja_env.globals.update(
        url_with=url_with, may=_may, level_words=LEVEL_WORDS, submission_token=submission_token
    )


def _may(role: str) -> bool:
    """Whether to offer the signed-in person what needs this role."""
    return g.get("user") is not None and g.user.role.includes(Role(role))
