"""One calm look for every figure, and the only way that a figure becomes JSON.

Figures are plain dictionaries in Plotly's schema, because building `plotly.graph_objects` takes
longer than a page may. Colours are Okabe and Ito's, and always come with a shape or a word.

The pages' security policy forbids the style attributes that Plotly writes for a colour bar and for
any tag but `<br>`, so figures use neither.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from app.engine.detect.findings import Level
from app.engine.tables.columns import Column

Figure = dict[str, Any]
Trace = dict[str, Any]

INK = "#1f2933"
MUTED = "#52606d"
GRID = "#e8ecf0"
BACKDROP = "#b8c2cc"  # The rest of the cohort, behind what a figure is about.
ACCENT = "#0072b2"
WARM = "#d55e00"


@dataclass(frozen=True)
class Look:
    colour: str
    symbol: str


LEVEL_WORDS = {
    Level.ERROR: "Cannot be true",
    Level.LIKELY: "Probably wrong",
    Level.UNUSUAL: "Extreme but possible",
}
# A plot marks a cell by its finding's level, or as corrected.
CORRECTED = "corrected"
MARK_WORDS: dict[str, str] = {**{str(k): v for k, v in LEVEL_WORDS.items()}, CORRECTED: "Corrected"}
MARK_LOOKS: dict[str, Look] = {
    Level.ERROR: Look("#b3261e", "x"),
    Level.LIKELY: Look("#e69f00", "diamond"),
    Level.UNUSUAL: Look(INK, "circle-open"),
    CORRECTED: Look("#17663a", "cross"),
}
# No group borrows the colour or the shape of a mark.
_GROUP_LOOKS = (
    Look(ACCENT, "circle"),
    Look("#cc79a7", "square"),
    Look("#2aa9a0", "triangle-up"),
    Look("#6b5b95", "triangle-down"),
    Look("#8c7a2b", "pentagon"),
    Look("#56b4e9", "star"),
)

_LINE_LENGTH, _MOST_LINES = 38, 8
# A line ends after a space or an underscore, if it has one.
_LINE = re.compile(rf".{{1,{_LINE_LENGTH}}}(?:$|(?<=[\s_]))|.{{1,{_LINE_LENGTH}}}", re.DOTALL)
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "%": "&#37;", "$": "&#36;"})


def group_look(number: int) -> Look:
    return _GROUP_LOOKS[(number - 1) % len(_GROUP_LOOKS)]


def text(words: str, limit: int | None = None) -> str:
    """Users' words, safe from Plotly's HTML tags, `%{}` templates and `$` formulas."""
    if limit is not None and len(words) > limit:
        # Long names often differ only at their ends, as in "…_left_arm" and "…_right_arm".
        words = words[: limit // 2] + "…" + words[limit // 2 + 1 - limit :]
    return words.translate(_ESCAPES)


def wrapped(words: str) -> str:
    """Users' words, escaped, in lines that fit a phone."""
    return "<br>".join(text(line.strip()) for line in _LINE.findall(words)[:_MOST_LINES])


def joined(parts: Iterable[str]) -> str:
    """The parts of a row's name, escaped."""
    return " · ".join(text(part, _LINE_LENGTH) for part in parts)


def column_title(column: Column) -> str:
    """`Glucose (mg/dL)`, escaped."""
    return wrapped(column.label + (f" ({column.symbol})" if column.symbol else ""))


def axis(title: str = "", **settings: Any) -> dict[str, Any]:
    """An axis. The title must be escaped already."""
    return {
        "title": {"text": title, "standoff": 8, "font": {"size": 13}},
        "automargin": True,
        "gridcolor": GRID,
        "linecolor": BACKDROP,
        "zeroline": False,
        "exponentformat": "e",  # A raised exponent needs an inline style, which pages forbid.
        "minexponent": 7,
        **settings,
    }


def figure(traces: list[Trace], *, height: int = 360, **layout: Any) -> Figure:
    """Traces in the house style. Further keywords are keys of Plotly's layout."""
    return {
        "data": traces,
        "layout": {
            "height": height,
            "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
            "paper_bgcolor": "white",
            "plot_bgcolor": "white",
            "colorway": [look.colour for look in _GROUP_LOOKS],
            "margin": {"l": 8, "r": 12, "t": 28, "b": 8},
            "hovermode": "closest",
            "hoverlabel": {"bgcolor": "white", "bordercolor": MUTED, "font": {"color": INK}},
            "legend": {
                "orientation": "h",
                "x": 0,
                "y": 1.02,
                "yanchor": "bottom",
                "font": {"size": 12},
                "traceorder": "normal",
            },
            "xaxis": axis(),
            "yaxis": axis(),
            **layout,
        },
    }


def notice(words: str) -> Figure:
    """What stands in for a figure that has nothing to show."""
    message = {"text": text(words), "showarrow": False, "font": {"color": MUTED, "size": 14}}
    hidden = {"visible": False}
    return figure([], height=120, annotations=[message], xaxis=hidden, yaxis=hidden)


def to_json(drawing: Figure) -> str:
    """JSON that is safe inside a `<script>` element too. NumPy is accepted, and NaN is null."""
    return msgspec.json.encode(drawing, enc_hook=_plain).decode().replace("<", "\\u003c")


def _plain(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise NotImplementedError(f"A figure cannot hold a {type(value).__name__}")
