"""Acting on a form once, however often a double click or a reload sends it.

The form macro writes a new token into every form. A submission is that token with the values sent,
so the same form sent with other values, or by another button, is another submission. It has
succeeded if its view calls `shown_once`, or redirects without flashing a warning. After a refusal,
a page or a download it is forgotten, and may be sent again.
"""

import hashlib
import hmac
import json
import logging
import secrets
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import timedelta

import sqlalchemy as sa
from flask import Flask, flash, g, make_response, redirect, request
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import FileStorage

from app.access import ConflictError
from app.db import db, now, transaction
from app.installation import current_settings
from app.web.permissions import PUBLIC, permission_of
from app.web.records import Submission

logger = logging.getLogger(__name__)

TOKEN_FIELD = "submission_token"
_PATIENCE_SECONDS = 30.0
_POLL_SECONDS = 0.05
_REPEATED = "That was sent twice, and done only once."
_UNFINISHED = "That was sent already, and has not been answered. See whether it was done."


@dataclass(frozen=True)
class _Key:
    token_hash: str
    fingerprint: str


@dataclass(frozen=True)
class _Outcome:
    location: str
    notice: str | None = None


def submission_token() -> str:
    return secrets.token_urlsafe(16)


def shown_once(location: str, advice: str) -> None:
    """For a view that answers with a secret. None is stored, so a repeat gets advice instead."""
    g.outcome = _Outcome(location, f"{_REPEATED} {advice}")


def dispatch_once(dispatch: Callable[[], ResponseReturnValue]) -> ResponseReturnValue:
    """Wraps every view, so it runs after the checks of permission, size and CSRF token."""
    if (key := _key_of_request()) is None:
        return dispatch()
    if first := _claim(key):
        flash(first.notice or _REPEATED, "warning" if first.notice else "info")
        return redirect(first.location)
    outcome = None
    try:
        response = make_response(dispatch())
        if response.location and "refused" not in g:
            outcome = _Outcome(response.location)
        outcome = g.get("outcome", outcome)
        return response
    finally:
        _settle(key, outcome)


def sweep_submissions() -> None:
    """A form's CSRF token ends with its session, so an older one cannot be sent again."""
    old = Submission.time < now() - timedelta(hours=current_settings().session_hours)
    with transaction():
        db.session.execute(sa.delete(Submission).where(old))


def note_refusal(_app: Flask, *, message: str, category: str) -> None:
    """A form with no page of its own is refused by a warning on the page that it leads back to."""
    if category == "warning":
        g.refused = True


def _key_of_request() -> _Key | None:
    # Reading the form would use up the body of a request to the API.
    if request.method != "POST" or request.endpoint is None or request.path.startswith("/api/"):
        return None
    # A sign-in's result is its cookie, which a repeat must earn for itself.
    if permission_of(request.endpoint) == PUBLIC or not (token := request.form.get(TOKEN_FIELD)):
        return None
    sent = [
        str(g.user.id),
        request.full_path,
        [pair for pair in request.form.items(multi=True) if pair[0] != "csrf_token"],
        [(name, file.filename, _digest(file)) for name, file in request.files.items(multi=True)],
    ]
    # Keyed by the token, which is not stored, so that no value can be found by guessing.
    fingerprint = hmac.new(token.encode(), json.dumps(sent).encode(), "sha256")
    return _Key(hashlib.sha256(token.encode()).hexdigest(), fingerprint.hexdigest())


def _digest(file: FileStorage) -> str:
    digest = hashlib.file_digest(file.stream, "sha256")  # type: ignore[call-overload]
    file.stream.seek(0)
    return digest.hexdigest()


def _claim(key: _Key) -> _Outcome | None:
    """None if this request is the one to act. Otherwise what came of the one that did."""
    earlier = sa.select(Submission.location, Submission.notice).filter_by(**asdict(key))
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        if (first := db.session.execute(earlier).first()) is None:
            try:
                with transaction():
                    db.session.execute(sa.insert(Submission).values(asdict(key)))
            except sa.exc.IntegrityError:
                continue
            return None
        if first.location is not None:
            return _Outcome(first.location, first.notice)
        time.sleep(_POLL_SECONDS)
    # Its process may have died after committing, so acting again is never safe.
    raise ConflictError(_UNFINISHED)


def _settle(key: _Key, outcome: _Outcome | None) -> None:
    of_form = Submission.token_hash == key.token_hash
    this_one = of_form & (Submission.fingerprint == key.fingerprint)
    try:
        db.session.rollback()  # What a view left uncommitted must not be committed with this.
        with transaction():
            if outcome is None:
                db.session.execute(sa.delete(Submission).where(this_one))
                return
            # To go back to a first choice after a second is no repeat.
            superseded = of_form & Submission.location.is_not(None)
            db.session.execute(sa.delete(Submission).where(superseded))
            db.session.execute(sa.update(Submission).where(this_one).values(asdict(outcome)))
    except sa.exc.DBAPIError:  # The person must still learn what became of their form.
        logger.exception("A submission could not be settled")
