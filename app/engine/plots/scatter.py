"""The scatter of a group against the rest of its cohort."""

import numpy as np
import pandas as pd

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.clusters.distances import closest
from app.engine.detect.clusters.groups import EVERYONE, Group
from app.engine.plots.frames import Frame, Links
from app.engine.plots.plotted import RANKS, WHOLE_COHORT, Plotted, sample_of
from app.engine.plots.style import (
    BACKDROP,
    INK,
    MARK_LOOKS,
    MARK_WORDS,
    Figure,
    Trace,
    figure,
    group_look,
    notice,
)

MOST_POINTS = 1_800
_BACKDROP_POINTS = 1_200
_BACKDROP: Trace = {
    "type": "scatter",
    "mode": "markers",
    "name": "Other groups",
    "hoverinfo": "skip",
    "marker": {"color": BACKDROP, "size": 5, "opacity": 0.6},
}
_SEED_GAP = 0.003  # These three are shares of the plot's width.
_FLAG_RADIUS = 0.009
_WIDEST_DISC = 0.017
_ASPECT = 1.5


def can_project(cohort: Plotted) -> bool:
    projection = cohort.structure.projection
    return projection is not None and len(projection.columns) > 2


def telling_measures(cohort: Plotted, number: int) -> list[str]:
    """The measurements, with those that set the group (or any group) apart first."""
    groups = [g for g in cohort.structure.groups if number in (g.number, WHOLE_COHORT)]
    traits = sorted((t for g in groups for t in g.traits), key=lambda trait: -abs(trait.shift))
    names = [trait.column for trait in traits] + [c.name for c in cohort.table.measurements]
    return list(dict.fromkeys(names))


def scatter(
    frame: Frame,
    number: int = WHOLE_COHORT,
    *,
    links: Links | None = None,
    highlight: int | None = None,
) -> Figure:
    """A sample of the unflagged patients and all the flagged. `highlight` is a row to point at."""
    cohort = frame.cohort
    members, unflagged = cohort.members(number), frame.ranks == 0
    sample = frame.drawable(sample_of(members & unflagged, MOST_POINTS))
    flags = frame.flag_traces(number, links)
    if not len(sample) and not flags:
        return notice("No patient here has both of these values.")

    others = frame.drawable(sample_of(cohort.included & ~members & unflagged, _BACKDROP_POINTS))
    x, y = _fan_out(frame, np.concatenate([sample, others]))
    traces = [_BACKDROP | {"x": x[len(sample) :], "y": y[len(sample) :]}] if len(others) else []
    covered = _covered(frame, x[: len(sample)], y[: len(sample)], flags)
    for group in cohort.structure.groups:
        in_group, style = cohort.groups[sample] == group.number, _group_style(group, len(sample))
        if len(own := np.flatnonzero(in_group & ~covered)):
            traces.append(frame.points(sample[own], links) | style | {"x": x[own], "y": y[own]})
        if len(under := np.flatnonzero(in_group & covered)):
            traces.append(
                _BACKDROP | style | {"x": x[under], "y": y[under], "showlegend": not len(own)}
            )
    if frame.beside:
        flags = _with_every_mark(flags)
    across, up = frame.windows
    return figure(
        traces + flags + ring(frame, highlight, links),
        height=520,
        showlegend=True,
        xaxis=across.axis(frame.titles[0], showticklabels=bool(frame.names)),
        yaxis=up.axis(frame.titles[1], showticklabels=bool(frame.names)),
        shapes=across.shading("x") + up.shading("y"),
        annotations=pointer(frame, highlight, links),
    )


def ring(frame: Frame, row: int | None, links: Links | None) -> list[Trace]:
    """A circle around one patient, who may not be in the sample; none if they cannot be drawn."""
    if row is None or not frame.can_draw(row):
        return []
    point = frame.points(np.array([row - 1]), links)
    # An unsampled value may be the only one beyond the scale, and then there is no band for it.
    for letter, window in zip("xy", frame.windows, strict=False):
        point[letter] = point[letter].clip(*window.ends)
    marker = {"symbol": "circle-open", "size": 20, "color": INK, "line": {"width": 2.5}}
    return [point | {"marker": marker, "showlegend": False, "cliponaxis": False}]


def pointer(frame: Frame, row: int | None, links: Links | None) -> list[Trace]:
    """An arrow to the ring, as a layout's annotations."""
    if row is None or not (rings := ring(frame, row, None)):
        return []
    place = {letter: float(rings[0][letter][0]) for letter in "xy"[: len(frame.windows)]}
    # The label leans towards the middle, where there is room for it.
    leans = [at > w.low + w.width / 2 for at, w in zip(place.values(), frame.windows, strict=True)]
    arrow = {"arrowhead": 2, "arrowwidth": 2, "arrowcolor": INK, "standoff": 12}
    (name,) = frame.row_labels(np.array([row - 1]), links)
    label = {
        "text": name.replace(" · ", "<br>"),
        "bgcolor": "white",
        "bordercolor": INK,
        "borderpad": 3,
    }
    offsets = {"ax": -65 if leans[0] else 65, "ay": 45 if leans[-1] else -45}
    return [arrow | label | offsets | place]


def _covered(frame: Frame, x: Floats, y: Floats, flags: list[Trace]) -> Mask:
    """The points under a flag. They must ignore the pointer, which Plotly gives to the smallest."""
    if not flags or not len(x):
        return np.zeros(len(x), dtype=bool)
    scale = np.array([frame.windows[0].width, frame.windows[1].width * _ASPECT])
    marks = np.vstack([np.column_stack([trace["x"], trace["y"]]) for trace in flags])
    return closest(np.column_stack([x, y]) / scale, marks / scale).squared < _FLAG_RADIUS**2


def _with_every_mark(flags: list[Trace]) -> list[Trace]:
    """Two stages get legends of one length, so that their plots line up."""
    drawn, traces = {trace["marker"]["symbol"]: trace for trace in flags}, []
    for mark in RANKS.values():
        look = MARK_LOOKS[mark]
        empty = {"mode": "markers", "x": [None], "y": [None], "name": f"{MARK_WORDS[mark]} (0)"}
        marker = {"color": look.colour, "symbol": look.symbol, "size": 9}
        traces.append(drawn.get(look.symbol, empty | {"marker": marker}))
    return traces


def _fan_out(frame: Frame, positions: Indexes) -> list[Floats]:
    """Patients with the same two values form a small disc, like the seeds of a sunflower.

    Clinics round: hundreds of pressures of 120/80 would otherwise look like one patient.
    """
    x, y = frame.placed(positions)
    order = np.random.default_rng(0).permutation(len(positions))
    spots = pd.DataFrame({"x": x, "y": y}).take(order).groupby(["x", "y"])["x"]
    turn, crowd = spots.cumcount().sort_index(), spots.transform("size").sort_index()
    radius = np.sqrt(turn) * np.minimum(_SEED_GAP, _WIDEST_DISC / np.sqrt(crowd))
    angle = turn * np.pi * (3 - np.sqrt(5))
    across, up = frame.windows
    return [
        across.rounded(x + np.asarray(radius * np.cos(angle)) * across.width),
        up.rounded(y + np.asarray(radius * np.sin(angle)) * up.width * _ASPECT),
    ]


def _group_style(group: Group, points: int) -> Trace:
    look, crowded = group_look(group.number), points > 1_000
    marker = {"color": look.colour, "symbol": look.symbol, "opacity": 0.6 if crowded else 0.8}
    # Plotly draws triangles and stars smaller than a circle of the same size.
    size = (6 if crowded else 7) + 2 * (look.symbol not in ("circle", "square"))
    return {
        "name": f"Group {group.number}" if group.name != EVERYONE else "Not flagged",
        "legendgroup": str(group.number),
        "marker": marker | {"size": size},
    }
