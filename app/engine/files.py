"""Writing a file or a folder whole, or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT_PREFIX = ".draft-"
_KEPT_OF_NAME = 50  # Characters, so that a draft's name is never too long.


def draft_of(path: Path) -> Path:
    """A name that backups pass over, and that is swept up if a crash leaves it behind."""
    return path.with_name(f"{DRAFT_PREFIX}{secrets.token_hex(4)}-{path.name[-_KEPT_OF_NAME:]}")


@contextmanager
def written_whole(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """A draft path for a file or folder, which becomes `path` only once it is whole.

    A `durable` one is on disk by then, so that a row may name it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(path)
    try:
        yield draft
        for written in (draft, *draft.rglob("*")) if durable else ():
            if written.is_file():
                with written.open("r+b") as file:
                    os.fsync(file.fileno())
        draft.replace(path)
        if durable:
            _flush_folder(path.parent)
    finally:
        erase(draft)


def erase(path: Path) -> None:
    """Remove what no row has ever named."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _flush_folder(folder: Path) -> None:
    """Without this, a power cut could keep the row that names a file and lose the name."""
    if os.name != "nt":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
