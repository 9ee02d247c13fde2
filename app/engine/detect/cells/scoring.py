"""The learned score: features that say nothing of which table a cell is from, and a network."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import msgspec
import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.detect.cells.density import CENTRE, RARE, SPIKE, TAIL_MASS, Z_SCORE, standardise
from app.engine.detect.cells.likelihood import NEVER
from app.engine.detect.cells.marginal import FEW_VALUES, SELDOM
from app.engine.detect.cells.posterior import Posterior
from app.engine.detect.cells.sparse import Ragged, blocks, pick
from app.engine.plausibility.codes import EVIDENT
from app.engine.plausibility.slips import FAMILIES, Slip
from app.resources import MODELS

NETWORK_FILE = MODELS / "cell-score.json"
_CHANNEL = 0.2  # The noisy channel's weight in the log-odds, for cells unlike all training.
_SURE_ODDS = 100  # At these odds a cell counts as half a mistake of its family.
_FAR = 1000  # Odds beyond it are evident, and no feature reaches much further.
_CLOSE, _LARGE = 0.01, 4  # In z-scores.
_NEIGHBOURS = np.array([[1], [4]])  # The gaps to these, inward, tell a tail from a stray.


@dataclass(frozen=True)
class Network:
    """A multilayer perceptron with rectified units. Its output is a log-odds."""

    features: list[str]
    weights: list[list[list[float]]]
    biases: list[list[float]]

    def predict(self, X: Floats) -> Floats:
        """`X` has a line for each cell."""
        layers = list(zip(map(np.array, self.weights), map(np.array, self.biases), strict=True))
        outputs = np.empty(len(X))
        for at in blocks(len(X), max(map(len, self.biases))):
            units = X[at]
            for layer, (weights, biases) in enumerate(layers):
                units = (np.maximum(units, 0) if layer else units) @ weights + biases
            outputs[at] = units[:, 0]
        return outputs


@cache
def shipped_network() -> Network:
    return msgspec.json.decode(NETWORK_FILE.read_bytes(), type=Network)


class Reference(NamedTuple):
    """What each column held in the fitted rows."""

    scores: Ragged  # The z-scores of all possible values, sorted.
    trusted: Ragged  # Those that were not hidden.
    spread_trend: Floats  # How the residuals' size grows with the prediction.
    context: dict[str, Floats]  # The features that all its cells share.

    @classmethod
    def fit(cls, posterior: Posterior, rate: float) -> "Reference":
        design, counts = posterior.design, posterior.channel.counts
        cells = np.flatnonzero(posterior.is_weighed)
        scores = Ragged(design.column, posterior.placed[Z_SCORE], len(counts))
        evident = scores.sum(posterior.odds > _FAR)
        # A column with a habit counts as one with a few slips.
        most = 1 + SELDOM * counts
        capped = np.minimum(evident, most)
        # What the file's surest mistakes are like tells what else to expect in it.
        shares = posterior.by_family(cells) / (_SURE_ODDS + posterior.odds[cells])
        sure = np.minimum([scores[cells].sum(line) for line in shares], most).sum(axis=1)
        mix = np.log((1 + sure) / (len(sure) + sure.sum()))
        possible, trusted = scores[~design.impossible], scores[~posterior.hidden]
        forecast = posterior.forecasts[:SPIKE].compress(~posterior.hidden, axis=1)
        sizes = np.abs(standardise(trusted.values, forecast)[0])
        means = trusted.sum(forecast[CENTRE]) / np.maximum(trusted.sizes, 1)
        centres = forecast[CENTRE] - means[trusted.column]
        context = {
            **{
                f"file_{name}": np.full(len(counts), x)
                for name, x in zip(FAMILIES, mix, strict=True)
            },
            "values": np.log1p(counts),
            "file_rate": np.full(len(counts), np.log(rate)),
            "column_hidden": np.log((1 + possible.sizes - trusted.sizes) / (1 + possible.sizes)),
            "evident_here": np.log1p(evident),
            "evident_elsewhere": np.log1p(capped.sum() - capped),
        }
        trend = trusted.sum(sizes * centres) / (trusted.sum(centres**2) + 1)
        centre = Ragged(np.arange(len(counts)), np.zeros(len(counts)), len(counts))
        return cls(possible.sorted(centre), trusted.sorted(centre), trend, context)


def score_cells(posterior: Posterior, reference: Reference, network: Network) -> Floats:
    """The probability that each cell is wrong. With few values it is the channel's alone."""
    channel, design = posterior.channel, posterior.design
    scores = posterior.odds / (1 + posterior.odds)
    cells, features = describe_cells(posterior, reference)
    column, X = design.column[cells], np.array([features[name] for name in network.features]).T
    learned = network.predict(X)
    score = 1 / (1 + np.exp(-learned - _CHANNEL * (features["odds"] - learned)))
    # A value that a very ill patient could have is queued only if both agree.
    score[(features["tail_prior"] > 0) & (features["odds"] < 0)] /= 2
    # The network would take the many values of a second unit or a code for real ones.
    habits = {
        "rescaled": ~np.isnan(channel.mechanisms.decimals),
        "coded": channel.habits & channel.mechanisms.are(Slip.CODE),
    }
    for family, is_habit in habits.items():
        share = np.exp(features[family] - features["odds"]) * np.any(is_habit, axis=1).take(column)
        score = np.maximum(score, share * scores[cells])
    scores[cells] = np.where(channel.counts[column] >= FEW_VALUES, score, scores[cells])
    # A product of matrices differs in its last digit with their size, and so with the chunks.
    return np.where(design.impossible, 1, scores.round(8))


def describe_cells(posterior: Posterior, reference: Reference) -> tuple[Indexes, dict[str, Floats]]:
    """The possible cells that were weighed, and their features."""
    channel, design = posterior.channel, posterior.design
    density, marginal = channel.density, channel.density.marginal
    cells = np.flatnonzero((posterior.odds + posterior.first_odds > 0) & ~design.impossible)
    column, values = design.column[cells], design.values[cells]
    odds, first_odds = posterior.odds[cells], posterior.first_odds[cells]
    forecast, placed = posterior.forecasts.take(cells, axis=1), posterior.placed[:, cells]
    z, common = placed[Z_SCORE], density.common(column, placed, forecast) + NEVER
    residuals, sides = standardise(z, forecast)
    sign, trusted = np.where(residuals < 0, -1, 1), reference.trusted
    about = np.array([z - 1e-9, z + 1e-9])
    (below, above), ties = trusted.ranks(column, about), reference.scores.ranks(column, about)
    inward = np.where(z < 0, above + _NEIGHBOURS - 1, below - _NEIGHBOURS)
    first_gap, further_gap = np.abs(z - trusted.at(column, inward))
    median, spread = marginal.median[column], marginal.spread[column]
    tail = np.abs(marginal.ordinary[(values >= median).astype(np.intp), column] - median)
    expected = marginal.scale.backward(column, forecast[CENTRE])
    amounts = {
        "residual": residuals * sign,
        "residual_in_view": _residuals_in_view(posterior, cells) * sign,
        "score": z * sign,
        "centre": forecast[CENTRE] * sign,
        "spread_here": forecast[CENTRE] * reference.spread_trend[column],
        "from_expected": np.abs(values - expected) / spread,
        "in_tails": np.abs(values - median) / (tail + spread / _FAR),
        "trusted_beyond": np.where(z < 0, below, trusted.sizes[column] - above),
        "ties": np.maximum(ties[1] - ties[0] - 1, 0),
        "expected_ties": channel.counts[column] * channel.real_alone(column, values),
        **_rest_of_row(posterior, cells),
        "is_high": sign,
        "is_hidden": posterior.hidden[cells] * 1.0,
    }
    by_family = np.zeros((len(FAMILIES), len(cells)))
    by_family[:, odds > 0] = posterior.by_family(cells[odds > 0])
    beside = design.beside(cells, np.array([[-1], [1]]))
    ratios = {
        "odds": odds,
        "first_odds": first_odds,
        **dict(zip(FAMILIES, by_family, strict=True)),
        "linked_odds": posterior.most_among_links(posterior.odds, cells),
        "lead": first_odds / (1 + posterior.most_among_links(posterior.first_odds, cells)),
        "beside_odds": pick(posterior.odds, beside, 0).max(axis=0),
        "surprise": density.peak(column, forecast) / common,
        "tail_prior": forecast[RARE] * placed[TAIL_MASS] / common,
        "rounding": density.rounding.width(column, values) / density.rounding.usual_width[column],
        "scale": sides,
        "first_gap": first_gap + _CLOSE,
        "further_gap": further_gap + _CLOSE,
    }
    features = {name: np.arcsinh(x.clip(-_FAR, _FAR)) for name, x in amounts.items()}
    features |= {name: np.log(x.clip(1 / _FAR, _FAR**2)) for name, x in ratios.items()}
    return cells, features | {name: x[column] for name, x in reference.context.items()}


def _residuals_in_view(posterior: Posterior, cells: Indexes) -> Floats:
    """Illness moves several values at once, which shows only when nothing is hidden."""
    design, scores = posterior.design, posterior.placed[Z_SCORE]
    forecast, again = (
        posterior.forecasts.take(cells, axis=1),
        design.patients_of(posterior.hidden)[design.row[cells]],
    )
    in_view = np.where(design.impossible | np.isin(design.values, EVIDENT), np.nan, scores)
    forecast[:, again] = posterior.channel.density.forecast(design, in_view, cells[again])
    return standardise(scores[cells], forecast)[0]


def _rest_of_row(posterior: Posterior, cells: Indexes) -> dict[str, Floats]:
    """How far out the other possible values of each cell's row are."""
    design, count = posterior.design, posterior.design.row_count
    every = np.flatnonzero(design.rows_of(cells)[design.row] & ~design.impossible)
    row, own, scores = (
        design.row[every],
        every.searchsorted(cells),
        posterior.placed[Z_SCORE][every],
    )
    residuals = standardise(scores, posterior.forecasts[:SPIKE].take(every, axis=1))[0]
    others = np.maximum(np.bincount(row, minlength=count) - 1, 1)[row[own]]
    features = {}
    for name, amounts in (("row_scores", scores), ("row_residuals", residuals)):
        sizes = np.minimum(np.abs(amounts), _LARGE)
        features[name] = (np.bincount(row, sizes, count)[row[own]] - sizes[own]) / others
    believed, (largest, second) = np.abs(scores) * (posterior.odds[every] < 1), np.zeros((2, count))
    np.maximum.at(largest, row, believed)
    is_largest = believed == largest[row]
    is_alone = is_largest & (np.bincount(row, is_largest, count) == 1)[row]
    np.maximum.at(second, row, believed * ~is_alone)
    return features | {"row_believed": np.where(is_alone[own], second[row[own]], largest[row[own]])}
