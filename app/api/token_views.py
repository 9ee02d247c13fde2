from uuid import UUID

from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from wtforms import SelectField
from wtforms.validators import DataRequired, Length

from app.access import Role
from app.accounts.current import current_user
from app.api import tokens
from app.web.forms import Form, TextField, choices
from app.web.permissions import requires
from app.web.submissions import shown_once

blueprint = Blueprint("tokens", __name__, url_prefix="/tokens")


class TokenForm(Form):
    name = TextField(
        "What will use it?",
        [DataRequired("Say what will use it."), Length(max=80, message="Use 80 letters at most.")],
    )
    days = SelectField(
        "Expires after",
        coerce=int,
        choices=choices({30: "30 days", 90: "90 days", 365: "One year"}),
    )


@blueprint.route("", methods=["GET", "POST"])
@requires(Role.STAFF)
def list_tokens() -> ResponseReturnValue:
    user, form, secret = current_user(), TokenForm(days=90), None
    if form.validate_on_submit():
        secret = tokens.create_token(user, form.name.data, form.days.data)
        shown_once(url_for(".list_tokens"), "If you missed the token, revoke it and make another.")
        form = TokenForm(formdata=None, days=90)
    listed = tokens.list_tokens(user)
    return render_template("tokens/list.html", tokens=listed, form=form, secret=secret)


@blueprint.post("/<uuid:token_id>/revoke")
@requires(Role.STAFF)
def revoke_token(token_id: UUID) -> ResponseReturnValue:
    tokens.revoke_token(current_user(), token_id)
    flash("The token was revoked.")
    return redirect(url_for(".list_tokens"))
