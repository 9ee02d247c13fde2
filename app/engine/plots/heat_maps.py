"""Where values are missing, and which measures move together."""

from itertools import pairwise
from typing import Any

import numpy as np

from app.engine.arrays import Floats
from app.engine.detect.findings import Cause
from app.engine.plots.plotted import Plotted, sample_of
from app.engine.plots.style import ACCENT, WARM, Figure, axis, figure, notice, text, wrapped
from app.engine.tables.columns import ColumnRole, Mark
from app.engine.tables.origins import line_noun, lines_at

MOST_MISSING_COLUMNS = 40
MOST_CORRELATED = 20
CORRELATION_ROWS = 100_000
_BANDS = 60
_TICKS = 5
_FEWEST_PAIRS = 5
_ABSENT = (Mark.BLANK, Mark.MISSING_CODE, Mark.UNREADABLE, Mark.ESTIMATED)


def missing_map(cohort: Plotted) -> Figure:
    """The share missing of each column, in stretches of the file. Codes for missing count."""
    table = cohort.table
    edges = np.unique(np.linspace(0, table.row_count, _BANDS + 1).astype(int))
    spans = list(pairwise(edges.tolist()))
    rows = np.array([np.count_nonzero(cohort.included[start:end]) for start, end in spans])
    findings = cohort.findings
    codes = findings.loc[(findings["cause"] == Cause.MISSING_CODE.value) & (findings["row"] > 0)]
    coded = {name: own.to_numpy() - 1 for name, own in codes.groupby("column")["row"]}
    counts = {}
    for column in table.columns:
        if column.role not in (ColumnRole.PERSONAL, ColumnRole.IGNORED, ColumnRole.NOTE):
            marks = table.cell_marks(column.name)
            absent = np.logical_or.reduce([marks == mark.value for mark in _ABSENT])
            absent[coded.get(column.name, [])] = True
            absent &= cohort.included
            if absent.any():
                counts[column] = np.array([np.count_nonzero(absent[a:b]) for a, b in spans])
    if not counts:
        return notice("No values are missing.")

    shown = sorted(counts, key=lambda column: -counts[column].sum())[:MOST_MISSING_COLUMNS]
    labels = [f"{text(c.label, 28)}: {_share(counts[c].sum() / rows.sum())} " for c in shown]
    noun = line_noun(table).capitalize()
    firsts, lasts = lines_at(table, edges[:-1]).tolist(), lines_at(table, edges[1:] - 1).tolist()
    stretches = [f"{noun}s {a:,} to {b:,}" for a, b in zip(firsts, lasts, strict=True)]
    step = -(-len(spans) // _TICKS)
    ticks = {"tickvals": edges[:-1:step] + 1, "ticktext": [f"{at:,}" for at in firsts[::step]]}
    trace = {
        "type": "heatmap",
        "x": edges + 0.5,
        "z": (100 * np.array([counts[c] for c in shown]) / np.maximum(rows, 1)).round(1),
        "text": [[f"{wrapped(c.label)}<br>{each}" for each in stretches] for c in shown],
        "hovertemplate": "%{text}: %{z}% missing<extra></extra>",
        "zmin": 0,
        "zmax": 100,
        # The scale rises steeply at first, or a few blanks in a long stretch would not show.
        "colorscale": [[0, "#f5f7fa"], [0.001, "#dbeaf5"], [0.5, ACCENT], [1, "#06283d"]],
        "showscale": False,
        "ygap": 3,
    }
    return figure(
        [trace],
        height=max(170, 90 + 24 * len(shown)),
        dragmode=False,
        xaxis=axis(f"{noun} of the file", showgrid=False, **ticks),
        yaxis=_labelled(labels, autorange="reversed"),
    )


def correlations(cohort: Plotted, names: list[str]) -> Floats:
    """Pearson's r of each pair, over the rows that have both; NaN where it cannot be told."""
    sample = sample_of(cohort.included, CORRELATION_ROWS)
    values = np.array([cohort.values(name, sample) for name in names])
    blank = np.isnan(values)
    known = (~blank).astype(np.float64)
    values[blank] = 0
    values -= (values.sum(axis=1) / np.maximum(known.sum(axis=1), 1))[:, None]
    values[blank] = 0
    pairs, sums, squares = known @ known.T, values @ known.T, values**2 @ known.T
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = squares - sums**2 / pairs
        spread[spread <= 1e-12 * squares] = np.nan
        r = (values @ values.T - sums * sums.T / pairs) / np.sqrt(spread * spread.T)
    return np.where(pairs >= _FEWEST_PAIRS, r, np.nan)


def correlation_map(cohort: Plotted) -> Figure:
    columns = cohort.table.measurements[:MOST_CORRELATED]
    if len(columns) < 2:
        return notice("Correlations need two measures.")
    r = correlations(cohort, [column.name for column in columns]).round(2) + 0.0
    r[np.triu_indices(len(columns))] = np.nan
    labels = [text(column.label, 24) for column in columns]
    whole = [wrapped(column.label) for column in columns]
    trace = {
        "type": "heatmap",
        "z": r[1:, :-1],
        "text": [[f"{down}<br>and {across}" for across in whole[:-1]] for down in whole[1:]],
        "hovertemplate": "%{text}: %{z:.2f}<extra></extra>",
        "hoverongaps": False,
        "texttemplate": "%{z:.2f}" if len(columns) <= 14 else "",
        "textfont": {"size": 12 if len(columns) <= 8 else 9},
        "zmin": -1,
        "zmax": 1,
        "colorscale": [[0, WARM], [0.5, "#f5f7fa"], [1, ACCENT]],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    return figure(
        [trace],
        height=220 + 22 * len(columns),
        dragmode=False,
        xaxis=_labelled(labels[:-1], tickangle=-40),
        yaxis=_labelled(labels[1:], autorange="reversed"),
    )


def _labelled(labels: list[str], **settings: Any) -> dict[str, Any]:
    """Lines are numbered and then labelled, because two columns may share a label."""
    return axis(tickvals=list(range(len(labels))), ticktext=labels, showgrid=False, **settings)


def _share(share: float) -> str:
    if share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"
