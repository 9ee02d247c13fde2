"""Some suspect values of one column, beside the other patients', as typed and as corrected."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from app.engine.plots.plotted import Plotted, sample_of
from app.engine.plots.style import (
    BACKDROP,
    CORRECTED,
    MARK_LOOKS,
    MUTED,
    Figure,
    Look,
    Trace,
    axis,
    column_title,
    figure,
    joined,
    notice,
)
from app.engine.tables.columns import Column
from app.engine.tables.origins import name_rows
from app.engine.wording import plain_number

_SAMPLE_ROWS, _MOST_POINTS = 20_000, 300
_OTHERS, _TYPED, _MEANT = "Other patients", "As typed", "If corrected"


def suspects(
    cohort: Plotted, column: Column, findings: pd.DataFrame, link: Callable[[int], str]
) -> Figure:
    """Equal values share one point, which opens the first of their rows."""
    rows = findings["row"].to_numpy()
    others = cohort.values(column.name, sample_of(cohort.ranks([column.name]) == 0, _SAMPLE_ROWS))
    others, typed = others[np.isfinite(others)], cohort.values(column.name, rows - 1)
    if not len(others) or np.isnan(typed).all():
        return notice("These values cannot be drawn.")
    corrected = pd.to_numeric(findings["suggestion"], errors="coerce").to_numpy(float)
    look = MARK_LOOKS[findings["level"].iloc[-1]]

    def label(shown: np.ndarray) -> list[str]:
        cells = pd.DataFrame({"row": shown, "column": column.name})
        return [joined(name.parts) for name in name_rows(cohort.table, cells)]

    traces = [_box(others), _points(_TYPED, typed, rows, look, link, label)]
    if np.isfinite(corrected).any():
        traces.append(_points(_MEANT, corrected, rows, MARK_LOOKS[CORRECTED], link, label))
    low, high = np.nanmin([others.min(), *typed]), np.nanmax([others.max(), *typed])
    across = axis(column_title(column))
    if low > 0 and high > 30 * low:
        decades = range(int(np.floor(np.log10(low))), int(np.log10(high)) + 1)
        ticks = [step * 10.0**power for power in decades for step in (1, 2, 5)]
        ticks = ticks if len(decades) < 5 else ticks[::3]
        labels = {"tickvals": ticks, "ticktext": [plain_number(tick) for tick in ticks]}
        across = axis(f"{column_title(column)}, logarithmic scale", type="log", **labels)
    return figure(
        traces,
        height=110 + 50 * len(traces),
        showlegend=False,
        xaxis=across,
        yaxis=axis(type="category", autorange="reversed", showgrid=False, fixedrange=True),
    )


def _box(values: np.ndarray) -> Trace:
    names = ("lowerfence", "q1", "median", "q3", "upperfence")
    places = np.percentile(values, [0, 25, 50, 75, 100])
    return {name: [float(place)] for name, place in zip(names, places, strict=True)} | {
        "type": "box",
        "orientation": "h",
        "y": [_OTHERS],
        "name": "",
        "fillcolor": BACKDROP,
        "line": {"color": MUTED, "width": 1.5},
        "hoverinfo": "x",
    }


def _points(
    name: str,
    values: np.ndarray,
    rows: np.ndarray,
    look: Look,
    link: Callable[[int], str],
    label: Callable[[np.ndarray], list[str]],
) -> Trace:
    known = np.isfinite(values)
    distinct, first, counts = np.unique(values[known], return_index=True, return_counts=True)
    shown = np.unique(np.linspace(0, len(distinct) - 1, _MOST_POINTS).round().astype(int))
    leaders = rows[known][first][shown]
    others = [f"<br>and {count - 1:,} more here" if count > 1 else "" for count in counts[shown]]
    return {
        "type": "scatter",
        "mode": "markers",
        "x": distinct[shown],
        "y": [name] * len(shown),
        "customdata": [link(int(row)) for row in leaders],
        "text": [own + more for own, more in zip(label(leaders), others, strict=True)],
        "hovertemplate": "%{x}<br>%{text}<extra></extra>",
        "marker": {
            "color": look.colour,
            "symbol": look.symbol,
            "opacity": 0.75,
            "size": (8 + 5 * np.log10(counts[shown])).round(1),
        },
    }
