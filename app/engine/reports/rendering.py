"""A report as one HTML file that needs no network."""

from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from app.engine.plots.style import LEVEL_WORDS, Figure, to_json
from app.engine.wording import counted, grouped_number, listed
from app.resources import STATIC, TEMPLATES


def render_report(template: str, **context: Any) -> str:
    """Fill a template that extends `reports/base.html`."""
    return _environment().get_template(template).render(context)


def plotly_script() -> Path:
    """plotly.js as the plotly package ships it, found without the cost of importing that."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "counted": counted,
        "listed": listed,
        "level_words": LEVEL_WORDS,
        "plot_scripts": _plot_scripts,
        "version": version("clearcohort"),
    }
    environment.filters |= {
        "figure_json": _figure_json,
        "number": grouped_number,
    }
    return environment


def _plot_scripts() -> list[Markup]:
    return [Markup(path.read_text("utf-8")) for path in (plotly_script(), STATIC / "plots.js")]


def _figure_json(figure: Figure) -> Markup:
    return Markup(to_json(figure))
