"""A table that is kept on disk is the table that memory would hold."""

import gzip
import tempfile
from io import BytesIO

import pandas as pd
import pyarrow as pa
import pytest

from app.engine.errors import InputError
from app.engine.tables.limits import CLUSTER_LIMITS

TEXT = (
    "id,Größe,bp,sex,seen\n007,170,120/80,F,2024-01-05\n008,,135/85,m,\n009,181,UNK,M,2024-02-01\n"
)
FRAME = pd.read_csv(BytesIO(TEXT.encode()), dtype={"id": str, "sex": "category"})


def workbook():
    FRAME.to_excel(content := BytesIO(), index=False, engine="xlsxwriter")
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        "sep=;\n" + TEXT.replace(",", ";") + "\x1a",
        "Ward 3\n" + TEXT.replace("\n008", "\n\n008") + "3 patients\n",
        TEXT.replace(",F,", ',"F\nchecked",'),
        ("id,name\n" + "1,Ann\n" * 30_000 + "2,Zoë\n").encode("cp1252"),
        gzip.compress(TEXT.encode(), mtime=0),
        FRAME.to_parquet(row_group_size=2),
        workbook(),
    ],
    ids=lambda _: "",
)
def test_the_reading_and_its_export_are_the_same(read, export, content):
    usual, kept = read(content), read(content, limits=CLUSTER_LIMITS)
    assert (kept.columns, kept.assumptions) == (usual.columns, usual.assumptions)
    assert kept.typed.equals(usual.typed)
    assert kept.marks.equals(usual.marks)
    pd.testing.assert_frame_equal(kept.frame(), usual.frame())
    change = 2, "id", "5"
    assert export(kept, change, limits=CLUSTER_LIMITS) == export(usual, change)


@pytest.mark.parametrize(("content", "words"), [("", "empty"), ('a,b\n1,"2\n3,4\n5,6', "closed")])
def test_a_bad_file_gets_the_same_refusal(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content, limits=CLUSTER_LIMITS)


def test_the_cells_are_neither_in_memory_nor_in_a_named_file(read, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    before = pa.total_allocated_bytes()
    table = read("Title\nage,pulse\n" + "54,72\n61,80\n" * 100_000, limits=CLUSTER_LIMITS)
    assert pa.total_allocated_bytes() - before < table.typed.expanded().nbytes / 10
    assert table.numbers("pulse").sum() == 152 * 100_000
    assert not list(scratch.iterdir())


def test_plain_ascii_needs_no_remark_on_its_encoding(read):
    assert not read("age,pulse\n54,72\n61,80\n").assumptions
