"""Template filters, so that numbers and times look the same on every page."""

import math
from collections.abc import Callable
from datetime import datetime

from markupsafe import Markup

from app.engine.plots.style import Figure, to_json
from app.engine.tables.showing import shown_value, shown_with_code
from app.engine.wording import counted, grouped_number, listed, plain_number, upper_first


def percent(share: float | None, decimals: int = 0) -> str:
    """A share that is neither none nor all never rounds to 0% or 100%."""
    if share is None or math.isnan(share):
        return "–"
    step = 10.0 ** -(decimals + 2)
    if 0 < share < step / 2:
        return f"<{step:.{decimals}%}"
    if 1 - step / 2 <= share < 1:
        return f">{1 - step:.{decimals}%}"
    return f"{share:.{decimals}%}"


def moment(time: datetime) -> str:
    """In the server's time zone, which is the clinic's."""
    local = time.astimezone()
    return f"{local.day} {local:%b %Y, %H:%M}"


def figure_json(figure: Figure) -> Markup:
    return Markup(to_json(figure))


_FILTERS = (plain_number, percent, moment, upper_first, counted, listed, figure_json)
FILTERS: dict[str, Callable[..., str]] = {filter_.__name__: filter_ for filter_ in _FILTERS}
FILTERS |= {
    "number": grouped_number,
    "shown_value": shown_value,
    "shown_with_code": shown_with_code,
}
