"""A backup is a ZIP of a data directory with a SQLite database, whichever database it came from.

It is encrypted as it is written, so its destination never holds a plain copy.
"""

import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from app.access import Operator
from app.audit.service import audit
from app.backups.encryption import Keys, decrypt, encrypting, is_encrypted
from app.backups.inventory import UNREADABLE, Lack, find_lacks
from app.backups.rows import copy_rows, holds_rows, snapshot
from app.db import SQLITE_FILE, db, purge_deleted, transaction
from app.engine.errors import InputError
from app.engine.files import DRAFT_PREFIX, draft_of, erase, written_whole
from app.factory import create_app
from app.installation import SCRATCH_FOLDER, SECRET_KEY_FILE, removals_paused
from app.settings import Settings

_NOT_STORED = shutil.ignore_patterns(
    f"{DRAFT_PREFIX}*", f"{SQLITE_FILE}*", "*.lock", SCRATCH_FOLDER, "lost+found"
)


def check_destination(settings: Settings, archive: Path) -> None:
    if archive.exists():
        raise InputError(f"{archive} exists already. Choose another name.")
    if archive.resolve().is_relative_to(settings.data_path):
        raise InputError("Keep a backup outside the data directory.")


def back_up(settings: Settings, archive: Path, keys: Keys | None = None) -> list[Lack]:
    """Saves what there is, and returns what it lacks. Safe while the server runs."""
    check_destination(settings, archive)
    with _opened(settings), _staging(settings) as copy:
        if not holds_rows(db.session.connection()):
            raise InputError("The database is empty. Is CLEARCOHORT_DATABASE_URL as the server's?")
        unread = _copy_installation(settings.data_path, copy)
        purge_deleted()  # One that came during the snapshot had to give way to it.
        with _opened(Settings(data_dir=str(copy))):
            lacks = {lack.path: lack for lack in [*find_lacks(), *unread]}
        for lack in lacks.values():
            if lack.problem == UNREADABLE:
                erase(copy / lack.path)
        with written_whole(archive) as draft:
            _pack(copy, draft, keys)
        detail = f"{archive.stat().st_size:,} bytes, {'encrypted' if keys else 'not encrypted'}"
        lacking = f", files lacking: {len(lacks):,}" if lacks else ""
        audit(Operator(), "backup.make", None, detail + lacking)
    return list(lacks.values())


def restore(settings: Settings, archive: Path, keys: Keys | None = None) -> list[Lack]:
    """Into an empty data directory and an empty database, so that nothing is overwritten."""
    folder = settings.data_path
    if _contents(folder):
        raise InputError(f"{folder} is not empty. Restore into an empty directory.")
    try:
        with _opened(settings), _staging(settings) as copy, transaction():
            target = db.session.connection()
            if holds_rows(target):
                raise InputError("The database is not empty. Restore into a new one.")
            _unpack(archive, copy, keys or Keys())
            with _opened(Settings(data_dir=str(copy))):  # Which migrates an older backup.
                copy_rows(db.session.connection(), target)
                lacks = find_lacks()
            names = os.listdir(copy)  # noqa: PTH208
            for name in set(names) - _NOT_STORED(copy, names):
                (copy / name).replace(folder / name)
            audit(Operator(), "backup.restore")
    except BaseException:
        for path in _contents(folder):
            erase(path)
        raise
    return lacks


def _copy_installation(folder: Path, copy: Path) -> list[Lack]:
    """A file is written before the row that names it, and removed after that row has gone.

    So the files that are there just after a snapshot, with removals paused, are all it needs.
    A hard link takes hold of one at once, however large it is. Returns those that it cannot read.
    """
    pause, unread = removals_paused(), []
    with pause, snapshot(db.engine) as source:
        try:
            shutil.copytree(folder, copy, ignore=_NOT_STORED, copy_function=_take_hold)
        except shutil.Error as failures:  # It has gone on past each of them.
            for path, _, reason in failures.args[0]:
                if _is_readable(Path(path)):
                    raise OSError(reason) from failures  # The copy failed, as on a full disk.
                unread.append(Lack(Path(path).relative_to(folder).as_posix(), "a file", UNREADABLE))
        pause.release()
        with _opened(Settings(data_dir=str(copy))), transaction():
            copy_rows(source, db.session.connection())
    return unread


def _take_hold(path: str, target: str) -> None:
    try:
        Path(path).open("rb").close()  # A link could be made to a file that cannot be read.
    except FileNotFoundError:  # If a row names it, the inventory says so.
        return
    try:
        os.link(Path(path).resolve(), target)
    except OSError:  # It is on another disk, or is another user's.
        shutil.copyfile(path, target)


def _is_readable(path: Path) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY))
    except OSError:
        return False
    return True


def _pack(folder: Path, archive: Path, keys: Keys | None) -> None:
    archive.touch(mode=0o600)
    options = {"compresslevel": 1, "strict_timestamps": False}
    with (
        archive.open("wb") as file,
        encrypting(file, keys) if keys else nullcontext(file) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, **options) as packed,  # type: ignore[call-overload]
    ):
        for path in sorted(folder.rglob("*")):
            if path.suffix != ".lock":
                packed.write(path, path.relative_to(folder))


def _unpack(archive: Path, folder: Path, keys: Keys) -> None:
    # A ZIP is read from its end, so it is decrypted first, in the data directory.
    plain = draft_of(folder.with_name("backup.zip"))
    try:
        if was_encrypted := is_encrypted(archive):
            plain.touch(mode=0o600)
            decrypt(archive, plain, keys)
        with zipfile.ZipFile(plain if was_encrypted else archive) as packed:
            if not {SQLITE_FILE, SECRET_KEY_FILE} <= set(packed.namelist()):
                raise InputError(f"{archive} is not a ClearCohort backup.")
            packed.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{archive} is damaged, or is not a ClearCohort backup.") from error
    finally:
        erase(plain)


def _contents(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if path.name != "lost+found"]


@contextmanager
def _opened(settings: Settings) -> Iterator[None]:
    with create_app(settings).app_context():
        try:
            yield
        finally:
            db.session.close()
            db.engine.dispose()  # The last connection to close folds SQLite's log into its file.


@contextmanager
def _staging(settings: Settings) -> Iterator[Path]:
    """On the data directory's own disk, which hard links and renaming both need."""
    path = draft_of(settings.data_path / "backup")
    try:
        yield path
    finally:
        erase(path)
