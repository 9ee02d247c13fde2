import io
import statistics

import openpyxl
from bs4 import BeautifulSoup

from app.access import Role
from app.review import exports


def lines_of(soup):
    return [
        [" ".join(cell.text.split()) for cell in row.select("th, td")] for row in soup.select("tr")
    ]


def test_a_signed_version_never_changes(reviewer):
    reviewer.open("causes").submit("Correct all 3")
    assert "or tick the box" in reviewer.open("sign-off").submit("Sign off").text
    exporting = reviewer.open("sign-off").submit("Sign off as version 1", despite_open="y")
    version = exporting.soup.select_one("#version option")["value"]
    names = ("corrected table", "log", "report")
    signed = [reviewer.download(name, version=version) for name in names]

    reviewer.open("history").submit("Undo")
    reviewer.cell(1, "age").submit("Blank")
    for method in ("iqr", "hybrid"):
        reviewer.open("methods").submit("Check again", method=method)
    assert [reviewer.download(name, version=version) for name in names] == signed
    assert reviewer.table()[3]["diastolic"] == "1000"


def test_nobody_signs_for_decisions_that_they_have_not_seen(reviewer):
    page = reviewer.open("sign-off")
    reviewer.colleague().cell(1, "age").submit("Blank")
    assert "Decisions were made meanwhile" in page.submit("Sign off", despite_open="y").text


def test_the_report_counts_what_changed_and_who_crossed_a_threshold(reviewer, ward):
    reviewer.open("causes").submit("Correct all 3")
    reviewer.cell(20, "systolic").submit("Swap with")
    reviewer.cell(40, "weight_kg").submit("Use this estimate")
    reviewer.open("rows/7").submit("Exclude the row")
    report = BeautifulSoup(reviewer.download("report"), "html.parser")
    lines = lines_of(report)
    assert (
        "holds 240 rows. The review excluded 1, which leaves 239, and changed 6 cells"
        in report.text
    )
    assert ["Corrected", "5", "0", "5"] in lines
    crossing = next(line for line in lines if line[0].startswith("Diastolic pressure ≥ 90"))
    assert crossing[1:] == [
        "0",
        "1",
        "0",
    ]  # Only the swapped 120: a 1000 that was 100 still meets it.
    after = [float(row["diastolic"]) for row in reviewer.table()]
    shift = next(line for line in lines if line[0] == "Diastolic pressure mmHg")
    assert shift[4:6] == ["239", f"{statistics.mean(after):.1f} ({statistics.stdev(after):.1f})"]
    assert "What was not checked" in report.text
    assert not report.select("[src], link[href^=http]")


def test_a_large_export_is_written_by_a_job(reviewer, monkeypatch):
    monkeypatch.setitem(exports._QUICK_CELLS, "xlsx", 10)
    reviewer.open("causes").submit("Correct all 3")
    ready = reviewer.open("exports").submit("Download the corrected", format="xlsx")
    file = ready.follow("Download patients-draft-corrected.xlsx").response.data
    assert openpyxl.load_workbook(io.BytesIO(file)).active["G5"].value == 100


def test_a_viewer_reads_the_review_and_is_offered_no_decision(reviewer):
    reviewer.cell(30, "potassium").submit("Query")
    viewer = reviewer.colleague("student", role=Role.VIEWER)
    for path in (
        "causes",
        "causes/1",
        "findings",
        "rows/4",
        "missing",
        "queries",
        "history",
        "sign-off",
        "columns",
    ):
        assert not viewer.open(path).soup.select("main form[method=post] button")
