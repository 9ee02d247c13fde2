"""A date of which only a part is known is neither an error nor a blank."""

import pytest

from app.engine.detect.check import check
from app.engine.tables.columns import Kind, Mark


def diagnoses(*dates, header="diagnosed"):
    return "\n".join([f"id;{header}", *(f"P{n};{date}" for n, date in enumerate(dates))]) + "\n"


FULL = ("2015-09-25", "2018-01-14", "2019-06-29")
PARTIAL = [
    "2012", "2016-04", "04/2016", "4.2016", "201604", "Apr 2016", "Apr-16", "März 2016",
    "2016 April", "UN-APR-2016", "UNUNK2016", "2016-04-UN", "2016-04-00", "2016---15",
    "??/04/2016", "04/XX/2016", "99/99/2016", "--/04/2016", "Q2 2016", "2016年4月", "15-APR-UNKN",
]  # fmt: skip


@pytest.mark.parametrize("text", PARTIAL)
def test_a_partial_date_is_kept_as_typed_and_told(read, cells, told, text):
    table = read(diagnoses(*FULL, text))
    assert table.cell_marks("diagnosed")[-1] == Mark.PARTIAL
    assert cells(table)["diagnosed"] == [*FULL, text]
    assert "1 partial date" in told(table)


@pytest.mark.parametrize("text", ["2016-13", "2016-02-30", "2016-14-UN", "216-04", "31 Apr 2016"])
def test_an_impossible_date_is_not_partial(read, text):
    assert read(diagnoses(*FULL, text)).cell_marks("diagnosed")[-1] == Mark.UNREADABLE


def test_partial_dates_give_no_finding_and_are_exported(read, export):
    text = diagnoses(*FULL, *(date for date in PARTIAL if not date.startswith("-")))
    table = read(text)
    assert table.column("diagnosed").kind is Kind.DATE
    assert check(table).findings.empty
    assert export(table).decode() == text


@pytest.mark.parametrize(
    ("dates", "header", "kind"),
    [
        (["2012", "2009", "2014", "2015-09-25"], "onset", Kind.DATE),
        (["2012", "2009", "2014", "2016-04"], "onset", Kind.DATE),
        (["2016-04", "2016-05", "2017-01"], "onset date", Kind.DATE),
        (["2009-10", "2011-12", "2011-12"], "season", Kind.CATEGORY),
        (["2012", "2009", "2014"], "onset date", Kind.NUMBER),
    ],
)
def test_a_column_may_hold_more_partial_dates_than_whole_ones(read, dates, header, kind):
    assert read(diagnoses(*dates, header=header)).column(header).kind is kind
