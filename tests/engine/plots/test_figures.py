import json

import numpy as np
import pandas as pd
import pytest

from app.engine.detect.clusters.structure import find_structure
from app.engine.detect.findings import make_findings
from app.engine.detect.options import CheckOptions
from app.engine.plots.boxes import boxes
from app.engine.plots.frames import Frame, Links
from app.engine.plots.heat_maps import correlation_map, correlations, missing_map
from app.engine.plots.plotted import Plotted
from app.engine.plots.scatter import MOST_POINTS, scatter
from app.engine.plots.style import to_json
from app.engine.tables.changes import apply_changes
from app.engine.tables.frames import table_from_frame

LINKS = Links(lambda row, name: f"/patient/{row}", lambda number, row: f"/stack/{row}")
BOTH = ("glucose", "pulse")


def plotted(frame, wrong_rows=(), cause="decimal", excluded_rows=()):
    """The cohort, with an error in the first column of these rows."""
    table = table_from_frame(frame)
    findings = make_findings(
        len(wrong_rows), row=list(wrong_rows), column=frame.columns[0], level="error", cause=cause
    )
    return Plotted(table, findings, find_structure(table, findings, CheckOptions()), excluded_rows)


def clinic(rows=200):
    values = np.random.default_rng(0).normal((100, 70, 50), (15, 9, 12), (rows, 3))
    return pd.DataFrame(values.round(1), columns=[*BOTH, "age"])


def traces(figure, **having):
    plain = json.loads(to_json(figure))["data"]
    return [trace for trace in plain if having.items() <= trace.items()]


@pytest.mark.parametrize("names", [BOTH, ()])
def test_every_flagged_row_of_a_large_cohort_can_be_reached_from_a_small_plot(names):
    cohort = plotted(clinic(30_000), wrong_rows=range(1, 30_001, 3))
    frame = Frame(cohort, names)
    figure = scatter(frame, links=LINKS)
    (flags,) = traces(figure, name="Cannot be true (10,000)")
    stacks, reached = frame.stacks(0), []
    for link in flags["customdata"]:
        row = int(link.split("/")[-1])
        reached += [row] if link.startswith("/patient") else list(stacks.beside(row - 1) + 1)
    assert sorted(reached) == list(range(1, 30_001, 3))
    assert sum(len(trace["x"]) for trace in traces(figure)) <= MOST_POINTS + len(flags["x"])
    assert len(to_json(figure)) < 500_000


def test_a_wild_value_is_drawn_at_the_edge_and_does_not_flatten_the_others():
    frame = clinic()
    frame.loc[0, "glucose"] = 16_000
    figure = scatter(Frame(plotted(frame, wrong_rows=[1]), BOTH))
    (flag,) = traces(figure, name="Cannot be true (1)")
    low, high = figure["layout"]["xaxis"]["range"]
    assert low < frame["glucose"][1:].max() < flag["x"][0] < high < 200
    assert "16000" in flag["hovertext"][0]


def test_a_long_column_name_is_wrapped_and_not_cut():
    name = "grip_strength_of_the_hand_measured_sitting_after_five_minutes_of_rest_left_arm"
    frame = Frame(plotted(clinic().rename(columns={"glucose": name})), (name, "pulse"))
    lines = scatter(frame)["layout"]["xaxis"]["title"]["text"].split("<br>")
    assert "".join(lines) == name
    assert [line[-1] for line in lines] == ["_", "_", "m"]


def test_patients_with_the_same_values_do_not_hide_one_another():
    frame = clinic()
    frame.loc[:49, list(BOTH)] = 100, 70
    points = [
        p
        for t in traces(scatter(Frame(plotted(frame), BOTH)))
        for p in zip(t["x"], t["y"], strict=True)
    ]
    assert len(set(points)) == 200
    assert sum(abs(x - 100) < 2 and abs(y - 70) < 2 for x, y in points) >= 50


def test_a_patient_under_a_flag_is_drawn_but_leaves_the_click_to_the_flag():
    frame = clinic()
    frame.loc[1] = frame.loc[0]
    figure = scatter(Frame(plotted(frame, wrong_rows=[1]), BOTH), links=LINKS)
    links = [link for trace in traces(figure) for link in trace.get("customdata", [])]
    assert "/patient/1" in links
    assert "/patient/2" not in links
    assert sum(len(trace["x"]) for trace in traces(figure)) == 200


def test_neither_an_estimate_nor_an_excluded_row_is_drawn():
    before = plotted(clinic())
    change = pd.DataFrame({"row": [1], "column": "glucose", "value": "99", "estimated": True})
    after = Plotted(apply_changes(before.table, change), before.findings, before.structure, [2])
    links = {to for t in traces(scatter(Frame(after, BOTH), links=LINKS)) for to in t["customdata"]}
    assert links == {f"/patient/{row}" for row in range(3, 201)}


def test_plots_before_and_after_cleaning_share_one_scale():
    frame = clinic()
    after = plotted(frame)
    frame.loc[0, "glucose"] = 1000
    before = plotted(frame, wrong_rows=[1])
    assert Frame(after, BOTH, beside=before).windows == Frame(before, BOTH, beside=after).windows
    assert Frame(after, BOTH).windows != Frame(before, BOTH).windows


def test_a_box_has_tukeys_five_numbers():
    cohort = plotted(pd.DataFrame({"glucose": [90, 92, 94, 96, 98, 100, 102, 104, 119]}))
    (box,) = traces(boxes(Frame(cohort, ("glucose",))), type="box")
    five = [box[key][0] for key in ("lowerfence", "q1", "median", "q3", "upperfence")]
    assert five == [90, 94, 98, 102, 104]


def test_a_row_whose_only_value_is_wrong_is_in_no_group_but_still_on_the_box_plot():
    frame = clinic()[["glucose"]]
    frame.loc[0, "glucose"] = 1000
    cohort = plotted(frame, wrong_rows=[1])
    assert len(cohort.structure.groups) > 1
    (flag,) = traces(boxes(Frame(cohort, ("glucose",)), links=LINKS), name="Cannot be true (1)")
    assert flag["customdata"] == ["/patient/1"]


def test_correlations_are_those_of_pandas_where_values_are_missing():
    frame = clinic().eval("pulse = pulse + glucose / 2").round(1)
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.2)
    np.testing.assert_allclose(correlations(plotted(frame), list(frame)), frame.corr())


def test_the_map_of_missing_values_counts_codes_as_well_as_blanks():
    frame = clinic()
    frame.loc[:19, "glucose"] = np.nan
    frame.loc[20:49, "glucose"] = 999
    figure = missing_map(plotted(frame, wrong_rows=range(21, 51), cause="missing_code"))
    assert figure["layout"]["yaxis"]["ticktext"] == ["Glucose: 25% "]


def test_a_header_is_never_markup_or_a_template_in_a_plot():
    header = "</script><a href='x'>%{y}$x$"
    frame = clinic().rename(columns={"glucose": header})
    frame.loc[0, header] = np.nan
    cohort = plotted(frame)
    figures = [scatter(Frame(cohort, (header, "pulse"))), scatter(Frame(cohort, ()))]
    figures += [boxes(Frame(cohort, (header,))), missing_map(cohort), correlation_map(cohort)]
    written = to_json({"figures": figures})
    assert "<" not in written
    words = str(json.loads(written))
    assert "&lt;/script&gt;" in words
    assert not any(markup in words for markup in ("<a ", "%{y}", "$x$"))


@pytest.mark.parametrize(
    ("days", "title", "middle"), [(18_262, "Age (years)", 50), (200, "Age (days)", 200)]
)
def test_an_age_in_days_is_plotted_in_years_unless_the_patients_are_infants(days, title, middle):
    ages = clinic().drop(columns="age").assign(age_days=days + np.arange(-100, 100))
    frame = Frame(plotted(ages), ("age_days",))
    assert frame.titles == [title]
    assert frame.coordinates(np.array([100]))[0, 0] == pytest.approx(middle, abs=0.01)
