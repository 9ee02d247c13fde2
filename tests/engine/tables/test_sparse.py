import pickle

import numpy as np
import pandas as pd
import pytest

from app.engine.distributed.parcels import pack
from app.engine.errors import InputError
from app.engine.tables.changes import apply_changes
from app.engine.tables.columns import Mark
from app.engine.tables.limits import Limits
from app.engine.tables.measured import written_cells
from app.engine.tables.origins import cell_on_line, lines_at
from app.engine.tables.reading import read_table
from app.engine.tables.sparse import Sparse
from app.engine.tables.storage import load_table, save_table

ROWS = 6_000
RARE = {
    "assay": {0: "1.5", 7: "<0.3", 4_000: "UNK", ROWS - 1: "2.5"},
    "smoker": {3: "yes", 9: "No", 10: "no", 11: "no"},
    "seen_date": {5: "2021-03-04", 6: "2021-05-06", 5_000: "2016-04"},
    "note": {8: "came late"},
    "nothing": {},
}


@pytest.fixture
def rare(read):
    frame = pd.DataFrame({name: pd.Series(c, dtype=object) for name, c in RARE.items()})
    return read(frame.reindex(range(ROWS)).rename_axis("patient_id").to_csv())


def extract(tests=40):
    """Each patient has one common result, and one of the rare ones."""
    rows = (f"P{n},sodium,140,mmol/L\nP{n},assay {n % tests},{n}.5,mg/L\n" for n in range(ROWS))
    return "patient_id,test,value,unit\n" + "".join(rows)


def typed_in(table):
    return {name: table.typed[name].to_pylist() for name in RARE}


def typed_at(positions):
    return {name: [cells.get(at, "") for at in positions] for name, cells in RARE.items()}


def test_a_mostly_blank_column_keeps_only_its_filled_cells(rare):
    for part in (rare.typed, rare.values, rare.marks):
        assert isinstance(part.held("assay"), Sparse)
        assert not isinstance(part.held("patient_id"), Sparse)
    assert typed_in(rare) == typed_at(range(ROWS))
    positions, marks = rare.filled("assay")
    assert positions.tolist() == [0, 7, 4_000, ROWS - 1]
    assert marks.tolist() == [Mark.VALUE, Mark.BELOW, Mark.MISSING_CODE, Mark.VALUE]
    assert np.nansum(rare.numbers("assay")) == pytest.approx(4.3)
    assert rare.values["smoker"][8:12].to_pylist() == [None, "no", "no", "no"]
    assert rare.frame()["seen_date"].dropna().dt.month.to_dict() == {5: 3, 6: 5}


@pytest.mark.parametrize("positions", [[ROWS - 1, 2, 7, 0, 7, 9, 8], [1, 2], []])
def test_rows_are_taken_in_any_order_and_more_than_once(rare, positions):
    assert typed_in(rare.take(positions)) == typed_at(positions)
    assert rare.typed.at("assay", positions).to_pylist() == typed_at(positions)["assay"]


def test_written_cells_follow_their_rows(rare):
    taken = rare.slice(0, ROWS).take([ROWS - 1, 7, 3, 0, ROWS - 1]).select({"assay"})
    positions, numbers = written_cells(taken, taken.column("assay"))
    assert (positions.tolist(), numbers.tolist()) == ([0, 3, 4], [2.5, 1.5, 2.5])


def test_a_reading_for_a_cluster_has_the_same_sparse_columns(rare, upload):
    spooled = read_table(upload, limits=Limits(on_disk=True))
    assert isinstance(spooled.values.held("assay"), Sparse)
    assert typed_in(spooled) == typed_at(range(ROWS))


def test_a_row_beyond_the_table_is_no_blank(rare):
    with pytest.raises(IndexError):
        rare.typed.at("assay", [ROWS])
    with pytest.raises(IndexError):
        rare.select({"assay"}).take([-1])


def test_a_parcel_holds_only_its_own_rows_and_columns(rare):
    part = rare.slice(4, 8)
    assert typed_in(pickle.loads(pack(part))) == typed_at(range(4, 8))
    assert b"came late" in pickle.dumps(rare.typed)
    assert b"came late" not in pickle.dumps(part.select({"note"}).typed)
    alone = pickle.loads(pack(rare.select({"assay"})))
    assert (alone.row_count, alone.typed.column_names) == (ROWS, ["assay"])


def test_a_stored_reading_stays_sparse(rare, read, tmp_path):
    save_table(rare, tmp_path / "kept")
    loaded = load_table(tmp_path / "kept")
    assert isinstance(loaded.values.held("smoker"), Sparse)
    assert typed_in(loaded) == typed_at(range(ROWS))
    pd.testing.assert_frame_equal(loaded.frame(), rare.frame())
    save_table(read("age\n40\n"), tmp_path / "kept")
    assert load_table(tmp_path / "kept").typed.column_names == ["age"]


def test_changes_fill_and_empty_the_cells_of_a_sparse_column(rare, changes):
    lines = (3, "assay", "9.5", True), (1, "assay", ""), (2, "smoker", "yes")
    changed = apply_changes(rare, changes(*lines))
    assert changed.typed["assay"][:3].to_pylist() == ["", "", "9.5"]
    assert changed.filled("assay")[0].tolist() == [2, 7, 4_000, ROWS - 1]
    assert changed.cell_marks("assay")[2] == Mark.ESTIMATED
    assert changed.values["smoker"][:4].to_pylist() == [None, "yes", None, "yes"]
    assert typed_in(rare) == typed_at(range(ROWS))


def test_the_limit_counts_the_cells_that_a_pivot_holds(read, upload):
    """The file has 48,000 cells. The table has 252,000, of which 18,000 are filled."""
    table = read(extract(), limits=Limits(cells=50_000))
    assert (table.row_count, len(table.columns)) == (ROWS, 42)
    with pytest.raises(InputError, match="wider than the limit of 40 columns"):
        read_table(upload, limits=Limits(columns=40))


def test_a_rare_result_is_traced_to_its_line_and_corrected_there(read, export):
    table = read(extract())
    assert table.typed["assay 1"][41].as_py() == "41.5"
    assert lines_at(table, np.array([41, 42]), "assay 1").tolist() == [85, 86]
    assert cell_on_line(table, 85) == (42, "assay 1")
    expected = extract().replace("P41,assay 1,41.5", "P41,assay 1,4.5")
    assert export(table, (42, "assay 1", "4.5")).decode() == expected


def test_a_format_that_stores_every_blank_is_refused_beyond_the_limit(read, export):
    with pytest.raises(InputError, match=r"With its blank cells.* 50,000 cells"):
        export(read(extract()), format="sav", limits=Limits(cells=50_000))


def test_an_estimate_is_known_by_its_flag_in_a_sparse_column(read):
    rows = ["1,2.5,1", "2,3.5,0", *(f"{n},," for n in range(3, ROWS))]
    table = read("\n".join(["id,assay,assay_estimated", *rows]))
    assert table.filled("assay")[1].tolist() == [Mark.ESTIMATED, Mark.VALUE]
