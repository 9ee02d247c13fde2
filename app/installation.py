"""The running installation: its settings and its data directory."""

import secrets
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from flask import current_app

from app.engine.files import erase, written_whole
from app.settings import Settings

SECRET_KEY_FILE = "secret-key"
SCRATCH_FOLDER = "tmp"
ADDRESS_FILE = "address"  # Where the server last listened. Empty until one has.


def current_settings() -> Settings:
    settings: Settings = current_app.config["SETTINGS"]
    return settings


def data_path(*parts: object) -> Path:
    return current_settings().data_path.joinpath(*map(str, parts))


def read_secret_key(data_dir: Path) -> str:
    """The key that signs cookies, made on first use."""
    path = data_dir / SECRET_KEY_FILE
    if not path.exists():
        with written_whole(path) as draft:
            draft.touch(mode=0o600)
            draft.write_text(secrets.token_hex(32))
    return path.read_text()


def mark_unserved(data_dir: Path) -> None:
    """For an installation that a command makes before the first `serve`."""
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    (data_dir / ADDRESS_FILE).touch(mode=0o600)


def is_unserved(data_dir: Path) -> bool:
    path = data_dir / ADDRESS_FILE
    return path.exists() and not path.stat().st_size


def record_address(address: str) -> None:
    """For the links that commands print. A server that cannot write it must still start."""
    if address != recorded_address():
        with suppress(OSError), written_whole(data_path(ADDRESS_FILE)) as draft:
            draft.write_text(address)


def recorded_address() -> str:
    path = data_path(ADDRESS_FILE)
    return path.read_text() if path.exists() else ""


def removals_paused() -> FileLock:
    """A backup holds this for a moment, while it takes hold of the files that its rows name."""
    return FileLock(data_path("removal.lock"))


def remove(path: Path) -> None:
    """Remove a stored file or folder, if it is there, once no row names it."""
    with removals_paused():
        erase(path)
