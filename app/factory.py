"""Assembles the application from its features."""

from importlib import import_module

from filelock import FileLock
from flask import Flask

from app import db, resources
from app.engine.errors import InputError
from app.installation import read_secret_key
from app.reserve import draw_on_reserve
from app.settings import Settings, load_settings

# Each has a `wiring.register(app)`, which adds its pages, job handlers and deletion hooks.
FEATURES = (
    "web",
    "manual",
    "audit",
    "accounts",
    "jobs",
    "cohorts",
    "review",
    "rules",
    "groups",
    "training",
    "predictions",
    "studies",
    "analyses",
    "devices",
    "api",
)


def create_app(settings: Settings | None = None, *, migrate: bool = True) -> Flask:
    settings = settings or load_settings()
    settings.data_path.mkdir(mode=0o700, parents=True, exist_ok=True)
    app = Flask("app", template_folder=resources.TEMPLATES, static_folder=resources.STATIC)
    app.config["SETTINGS"] = settings
    db.connect(app, settings)
    for feature in FEATURES:
        import_module(f"app.{feature}.wiring").register(app)
    try:
        with app.app_context():
            draw_on_reserve()
            # Several processes may start at once on a new data directory.
            with FileLock(settings.data_path / "start.lock"):
                app.secret_key = read_secret_key(settings.data_path)
                if migrate:
                    db.migrate()
    except Exception as error:
        if db.is_disk_full(error):
            raise InputError("The disk is full. Free some space, and start again.") from error
        raise
    return app
