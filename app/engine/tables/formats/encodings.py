"""Bytes to text."""

import codecs
from collections.abc import Iterator
from io import TextIOWrapper

import pyarrow as pa

from app.engine.errors import InputError
from app.engine.tables.limits import Limits
from app.engine.tables.spooling import beyond_ascii, keep_bytes

NOT_A_TABLE = "This file is not a table: use CSV, Excel, OpenDocument, SPSS, Stata, SAS or Parquet."
_DETECTED = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_BLOCK_BYTES = 1 << 16


def detect_encoding(data: bytes) -> str:
    data = beyond_ascii(data)
    if b"\0" not in data and _is_utf8(data):  # UTF-16 is full of zeros.
        return "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
    import chardet  # Most files are UTF-8, and need not wait for it.

    found = chardet.detect(data, max_bytes=len(data), include_encodings=_DETECTED)["encoding"]
    if found is None:
        raise InputError(NOT_A_TABLE)
    return found


def _is_utf8(data: bytes) -> bool:
    """Arrow checks the bytes where they lie, many times sooner than they can be decoded."""
    ends = pa.array([0, len(data)], pa.int64()).buffers()[1]
    text = pa.Array.from_buffers(pa.large_string(), 1, [None, ends, pa.py_buffer(data)])
    try:
        text.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def as_utf8(data: bytes, encoding: str, limits: Limits) -> bytes:
    try:
        if codecs.lookup(encoding).name == "utf-8":
            return data  # Arrow checks it as it reads.
        return keep_bytes(_converted(data, encoding, limits), limits.on_disk)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"The file is not {encoding} text: save it as CSV UTF-8.") from error


def _converted(data: bytes, encoding: str, limits: Limits) -> Iterator[bytes]:
    text, size = TextIOWrapper(pa.BufferReader(data), encoding, newline=""), 0
    while block := text.read(_BLOCK_BYTES).encode():
        limits.check_unpacked(size := size + len(block))
        yield block
