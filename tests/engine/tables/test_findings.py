"""Awkward files, from their bytes to their findings."""

import pandas as pd
import pytest

from app.engine.detect.check import find_wrong_cells
from app.engine.detect.findings import QUEUE
from app.engine.tables.example import example_csv


@pytest.fixture
def queue(read):
    def queue(content):
        found = find_wrong_cells(read(content))
        return found[found["level"].isin(QUEUE)].sort_values(["row", "column"])

    return queue


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("mrn,age\n4.51E+14,40\n4.51E+14,71", [(1, "mrn"), (2, "mrn")]),
        ("id,bp\na,134/86\nb,78/126", [(2, "bp[diastolic]"), (2, "bp[systolic]")]),
        ("id,visit_date\na,45292\nb,2024-01-09\nc,31/31/24", [(3, "visit_date")]),
        ("pregnancies,glucose,bmi\n0,0,0", [(1, "bmi"), (1, "glucose")]),
        ("sys,kg\n142.0,64.0", []),
        ("id,crp\na,<0.3\nb,> 200\nc,4.1", []),
        ("id,ward\na,North\nb,South\nc,North", []),
    ],
)
def test_a_small_file_has_just_its_wrong_cells_queued(queue, text, cells):
    found = queue(text)
    assert list(zip(found["row"], found["column"], strict=True)) == cells


def test_a_european_spreadsheet_gives_the_same_findings_as_plain_text(queue, read):
    plain = example_csv()
    frame = read(plain).typed.expanded().to_pandas()
    frame["visit_date"] = frame["visit_date"].str.replace(
        r"(\d+)-(\d+)-(\d+)", r"\3.\2.\1", regex=True
    )
    frame = frame.replace(r"^(\d+)\.(\d+)$", r"\1,\2", regex=True)
    saved = "Clinic export\r\n\r\n" + frame.to_csv(sep=";", index=False, lineterminator="\r\n")
    same = ["row", "column", "level", "cause", "suggestion"]
    expected = queue(plain)[same]
    assert len(expected) > 5
    pd.testing.assert_frame_equal(queue(saved.encode("utf-16"))[same], expected)
