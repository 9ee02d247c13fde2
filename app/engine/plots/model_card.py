"""The figures of a model card."""

from app.engine.plots.style import ACCENT, BACKDROP, MUTED, WARM, Figure, Trace, axis, figure
from app.engine.predict.card import CalibrationBin, ModelCard
from app.engine.predict.validation_card import Validation


def calibration_plot(card: ModelCard) -> Figure:
    return _calibration(card.calibration, _top(card.calibration), "Held-out patients")


def recalibration_plots(validation: Validation) -> tuple[Figure, Figure]:
    """Before and after, on the same axes."""
    before, after = validation.before.calibration, validation.after.calibration
    top = _top(before + after)
    return _calibration(before, top, "Patients"), _calibration(after, top, "Held-out patients")


def _top(bins: tuple[CalibrationBin, ...]) -> float:
    return min(1.0, 1.08 * max(max(each.predicted, each.observed.high) for each in bins))


def _calibration(bins: tuple[CalibrationBin, ...], top: float, who: str) -> Figure:
    points: Trace = {
        "type": "scatter",
        "mode": "markers",
        "name": f"{who}, with 95% interval",
        "x": [each.predicted for each in bins],
        "y": [each.observed.value for each in bins],
        "error_y": {
            "array": [each.observed.high - each.observed.value for each in bins],
            "arrayminus": [each.observed.value - each.observed.low for each in bins],
            "thickness": 1.2,
            "width": 3,
        },
        "customdata": [each.rows for each in bins],
        "marker": {"color": ACCENT, "size": 8},
        "hovertemplate": "%{customdata:,} patients<br>Predicted %{x:.1%}, observed %{y:.1%}"
        "<extra></extra>",
    }
    return figure(
        [_line("Perfect", [0, top], [0, top], MUTED, "dot"), points],
        xaxis=axis("Predicted", range=[0, top], tickformat=".0%"),
        yaxis=axis("Observed", range=[0, top], tickformat=".0%"),
    )


def decision_curve(card: ModelCard) -> Figure:
    thresholds = [point.threshold for point in card.decision_curve]
    top = 108 * card.overall.events / card.overall.rows
    model = [100 * point.model for point in card.decision_curve]
    everyone = [100 * point.everyone for point in card.decision_curve]
    return figure(
        [
            _line("By the model", thresholds, model, ACCENT, "solid"),
            _line("Everyone", thresholds, everyone, WARM, "dash"),
            _line("No one", [0, thresholds[-1]], [0, 0], MUTED, "dot"),
        ],
        xaxis=axis("Probability at which to act", tickformat=".0%", rangemode="tozero"),
        yaxis=axis("Net benefit for 100 patients", range=[-top / 10, top], hoverformat=".1f"),
        shapes=[
            {
                "type": "line",
                "x0": card.referral.threshold,
                "x1": card.referral.threshold,
                "yref": "paper",
                "y0": 0,
                "y1": 1,
                "line": {"color": BACKDROP, "width": 1},
                "label": {
                    "text": " Threshold",
                    "textposition": "end",
                    "textangle": 0,
                    "xanchor": "left",
                    "yanchor": "top",
                },
            }
        ],
    )


def _line(name: str, x: list[float], y: list[float], colour: str, dash: str) -> Trace:
    line = {"color": colour, "dash": dash, "width": 2}
    return {"type": "scatter", "mode": "lines", "name": name, "x": x, "y": y, "line": line}
