"""One measure over a patient's visits, as places in a small SVG.

Plotly would take longer to load than a reviewer spends on a cell.
"""

from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats

_ACROSS, _DOWN = (7, 93), (88, 24)  # With room for a label above the highest point.
_LEAST_SPAN = 0.2  # Of the largest value, so that a trifling change does not look like a leap.


@dataclass(frozen=True)
class Dot:
    visit: int  # Its place among the values.
    x: float  # In percent of the drawing, from the top left.
    y: float


def visit_dots(values: Floats) -> list[Dot]:
    """Visits are evenly spaced. One value alone makes no plot."""
    known = np.flatnonzero(np.isfinite(values))
    if len(known) < 2:
        return []
    scaled = values[known] / (np.abs(values[known]).max() or 1)
    middle, span = (scaled.min() + scaled.max()) / 2, max(np.ptp(scaled), _LEAST_SPAN)
    across = np.interp(known, (0, len(values) - 1), _ACROSS).round(1)
    down = np.interp(scaled, (middle - span / 2, middle + span / 2), _DOWN).round(1)
    return list(map(Dot, known.tolist(), across.tolist(), down.tolist()))
