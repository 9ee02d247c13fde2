"""Each column on its own: its transform, its robust range, its rounding and its tail prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.sparse import Ragged, in_blocks
from app.engine.measures.measure import Critical, Range, Zero
from app.engine.plausibility.codes import CODES, NEARLY_ALL, lies_apart, recurring_values
from app.engine.plausibility.limits import MAX_DECIMALS, count_decimals
from app.engine.tables.columns import Column, Source

FEW_VALUES = 30  # With fewer, the dictionary speaks and the other columns do not.
TAIL = 0.02  # The share at each end of a column that is not ordinary.
SELDOM = 0.02  # The weight of whatever is possible but unexpected, such as a second mistake.
_TINY = 1e-30
_LOG = _TINY  # As a power, it gives the logarithm to the last digit, with no case of its own.
_POWERS = np.array([_LOG, 0.25, 0.5, 0.75, 1])
_LOG_PREFERENCE = 0.01  # Products and ratios are linear in logarithms, so these win a near tie.
# A wild value is over four times as far from the median as that side's decile. Round numbers often
# lie exactly there, and the margin keeps a rounding error from deciding about them.
_WILD_REACH = 4 + 1e-9
_DECILE = 0.1
_EDGE_SPIKE, _ANY_SPIKE = 0.1, 0.5  # The shares of a column that make a value a spike.
_BULK = np.linspace(TAIL, 1 - TAIL, round(1 / TAIL) - 1)
_NORMAL_SCORES = np.array([NormalDist().inv_cdf(share) for share in _BULK[::2]])
_TENS = 10.0 ** np.arange(309)


def rounded(values: Floats, decimals: Indexes) -> Floats:
    """As `np.round`, with a number of decimals for each value."""
    return np.rint(values * _TENS[decimals]) / _TENS[decimals]


def steps_of(columns: Sequence[Column]) -> Floats:
    return np.array([10.0**-column.decimals for column in columns])


@dataclass(frozen=True)
class BoxCox:
    """Box-Cox of `1 + |x| / shift`, with the sign of `x`, then centred and scaled to a z-score."""

    power: Floats
    shift: Floats
    centre: Floats
    width: Floats

    @classmethod
    def fit(cls, values: Ragged, spread: Floats, step: Floats) -> "BoxCox":
        bulk, each = values.quantile(_BULK), np.arange(values.count)
        is_positive = (bulk[0] > 0) & (values.quantile(0) >= 0)
        shift, fits = np.where(is_positive, step, spread) / 2, []
        for power in _POWERS:
            bend = cls(np.full(len(each), power), shift, np.zeros(len(each)), np.ones(len(each)))
            bent, slopes = bend.forward(each, bulk), bend.slope(each, bulk)
            width = np.hypot(bent.std(axis=0), spread * slopes.mean(axis=0) / 10)
            bonus = _LOG_PREFERENCE * (is_positive & (power == _LOG))
            fits.append(
                [np.log(slopes).mean(axis=0) - np.log(width) + bonus, bent[len(bulk) // 2], width]
            )
        likelihoods, centres, widths = np.swapaxes(fits, 0, 1)
        best = likelihoods.argmax(axis=0)
        return cls(_POWERS[best], shift, centres[best, each], widths[best, each])

    def forward(self, column: Indexes, values: Floats) -> Floats:
        power = self.power[column]
        bent = np.expm1(power * np.log1p(np.abs(values) / self.shift[column])) / power
        return (np.copysign(bent, values) - self.centre[column]) / self.width[column]

    def slope(self, column: Indexes, values: Floats) -> Floats:
        shift = self.shift[column]
        rise = np.exp((self.power[column] - 1) * np.log1p(np.abs(values) / shift))
        return rise / (shift * self.width[column])

    def backward(self, column: Indexes, scores: Floats) -> Floats:
        bent, power = scores * self.width[column] + self.centre[column], self.power[column]
        size = np.expm1(np.log1p(np.abs(bent) * power) / power)
        return np.copysign(size * self.shift[column], bent)


@dataclass(frozen=True)
class Marginal:
    scale: BoxCox
    median: Floats
    spread: Floats  # The interquartile range, or a stand-in where that is 0.
    spikes: Floats  # Up to two values that many really have, such as 0 or a test's floor; or NaN.
    tame: Floats  # A value beyond these two is wild: no evidence about the rest of its row.
    ordinary: Floats
    borrowed: Ragged  # Stand-in values from the dictionary, where the column has few of its own.

    @classmethod
    def fit(cls, columns: Sequence[Column], values: Ragged) -> "Marginal":
        """`values` are sorted and possible. A column has at least one, or a known measure."""
        pairs, step = list(zip(columns, values, strict=True)), steps_of(columns)
        borrowed = Ragged.of([borrow(*pair) for pair in pairs])
        first = np.where([has_real_zeros(*pair) for pair in pairs], 0, _spikes(values))
        spikes = np.array([first, _spikes(values[values.values != first[values.column]])])
        is_spike = (values.values == spikes.take(values.column, axis=1)).any(axis=0)
        body = values[~is_spike]
        body = body[~is_detached(body, body)].sorted(borrowed)
        low, high = body.sorted(values[is_spike]).quantile([0.25, 0.75])
        spread = np.maximum(
            np.where(high > low, high - low, body.quantile(_BULK).std(axis=0)), step
        )
        kept, each = body, np.arange(len(columns))
        for _ in range(2):  # So that the wild values of the first look do not bend the transform.
            scale = BoxCox.fit(kept, spread, step)
            scores = Ragged(
                body.column, in_blocks(scale.forward, body.column, body.values), len(each)
            )
            deciles = scores.quantile([_DECILE, 1 - _DECILE])
            tame = scale.backward(
                each, _WILD_REACH * np.maximum(np.abs(deciles), 0.6) * [[-1], [1]]
            )
            kept = body[~_is_outside(tame, body.column, body.values)]
        ordinary = body.quantile([TAIL, 1 - TAIL])
        return cls(scale, body.quantile(0.5), spread, spikes, tame, ordinary, borrowed)

    def is_spike(self, column: Indexes, values: Floats) -> Mask:
        return (values == self.spikes[0][column]) | (values == self.spikes[1][column])

    def is_odd(self, column: Indexes, values: Floats) -> Mask:
        return _is_outside(self.ordinary, column, values) & ~self.is_spike(column, values)

    def is_wild(self, column: Indexes, values: Floats) -> Mask:
        return _is_outside(self.tame, column, values) & ~self.is_spike(column, values)


def _is_outside(ends: Floats, column: Indexes, values: Floats) -> Mask:
    return (values < ends[0][column]) | (values > ends[1][column])


def is_detached(values: Ragged, among: Ragged) -> Mask:
    """Codes for missing that lie beyond nearly all of their column's other sorted values."""
    ends = among[~np.isin(among.values, CODES)].quantile(NEARLY_ALL)
    coded = np.isin(values.values, CODES)
    coded[coded] = lies_apart(values.values[coded], *ends[:, values.column[coded]])
    return coded


def has_real_zeros(column: Column, values: Floats) -> bool:
    """A person has said so, or 0 follows on from the rest. If it recurs apart, the reader asks."""
    if column.zero is not Zero.REAL or values.all() or not values.any():
        return False
    low, middle = np.quantile(np.abs(values[values != 0]), [TAIL / 2, 0.5])
    is_confirmed = column.sources.zero is Source.CONFIRMED
    return is_confirmed or low <= 0.15 * middle or 0 in recurring_values(values)


def _spikes(values: Ragged) -> Floats:
    """The commonest value that is no code, if it is frequent at an edge or fills the column."""
    kept = values[~is_detached(values, values)]
    is_new = (np.diff(kept.values, prepend=np.nan) != 0) | (np.diff(kept.column, prepend=-1) != 0)
    distinct, counts = kept[is_new], np.diff(np.flatnonzero(is_new), append=len(is_new))
    most = np.zeros(values.count, np.intp)
    np.maximum.at(most, distinct.column, counts)
    mode = distinct[counts == most[distinct.column]].quantile(0)
    low, high = values[values.values != mode[values.column]].quantile([TAIL, 1 - TAIL])
    needed = np.where((low < mode) & (mode < high), _ANY_SPIKE, _EDGE_SPIKE)
    is_spike = (values.sizes >= FEW_VALUES) & (distinct.sizes > 2) & (most >= needed * values.sizes)
    return np.where(is_spike, mode, np.nan)


def borrow(column: Column, values: Floats) -> Floats:
    """Quantiles of a population like the one that the dictionary describes."""
    measure, unit = column.measure, column.unit
    if len(values) >= FEW_VALUES or not measure or not unit:
        return np.empty(0)
    ends = (measure.typical.low, measure.typical.high, measure.usual.low, measure.usual.high)
    may_be_children = len(values) > 0 and bool(measure.child_typical)
    if None in ends or (
        may_be_children and measure.typical.excludes(unit.to_base(np.median(values)))
    ):
        return np.empty(0)
    bounds = np.array(ends, float)
    in_logs = bounds.min() > 0
    bounds = np.log(bounds) if in_logs else bounds
    scores = bounds[:2].mean() + _NORMAL_SCORES * np.ptp(bounds[2:]) / 6
    return unit.from_base(np.exp(scores) if in_logs else scores)


_ITERATIONS = 30
_PLACES = 4  # Rounding is told apart over this many decimal places.
_STEPS = np.outer(10 ** np.arange(_PLACES), [1, 2, 5]).ravel()  # In finest steps.
_DIVISORS, _CLASS_OF = np.unique(np.gcd(np.arange(10**_PLACES), 10**_PLACES), return_inverse=True)
# Which lattices hold each class of number. The last class and lattice are "finer than all".
_HOLDS = np.ones((len(_DIVISORS) + 1, len(_STEPS) + 1))
_HOLDS[:-1, :-1], _HOLDS[-1, :-1] = _DIVISORS[:, None] % _STEPS == 0, 0


def _classify(values: Floats, finest: Floats) -> Indexes:
    steps = np.clip(values / finest, -1e15, 1e15)
    whole = np.rint(steps)
    on_lattice = np.abs(steps - whole) < 1 / len(_CLASS_OF)
    counted = whole.astype(np.int64)
    counted -= counted // len(_CLASS_OF) * len(_CLASS_OF)  # Several times as fast as `%`.
    return np.where(on_lattice, _CLASS_OF.take(counted), len(_DIVISORS))


@dataclass(frozen=True)
class Rounding:
    """A mixture of lattices: 6.1 is improbable among whole numbers, and 121 among tens."""

    finest: Floats
    # For each column and class of number, the stretch of the axis that is written as it.
    widths: Floats
    usual_width: Floats
    decimals: Indexes

    @classmethod
    def fit(cls, values: Ragged, weights: Floats, spread: Floats, least_step: Floats) -> "Rounding":
        """Estimate the share of values on each lattice, by expectation-maximisation."""

        def tally(kinds: Indexes, size: int) -> Floats:
            counts = np.bincount(values.column * size + kinds, weights, values.count * size)
            return counts.reshape(-1, size).astype(np.float64)

        places = _PLACES - 1 - np.floor(np.log10(spread).round(9)).astype(np.intp)
        finest = np.array([10.0**-each for each in places.tolist()])
        steps = np.column_stack([finest[:, None] * _STEPS, finest / 10])
        allowed = (steps / np.maximum(spread, least_step)[:, None]).round(9) <= 1
        counts = tally(in_blocks(_classify, values.values, finest[values.column]), len(_HOLDS))
        reach, shares = steps * allowed, np.ones(steps.shape)
        for _ in range(_ITERATIONS):
            shares = shares * reach * ((counts / ((reach * shares) @ _HOLDS.T)) @ _HOLDS) + 1e-9
        # A handful of oddly precise values are more probably slips than a habit.
        shares = shares**2 / (shares + 2) + SELDOM * allowed
        widths = (reach * shares / shares.sum(axis=1, keepdims=True)) @ _HOLDS.T
        usual = np.exp((counts * np.log(widths)).sum(axis=1) / counts.sum(axis=1))
        written = tally(in_blocks(count_decimals, values.values), MAX_DECIMALS + 1).cumsum(axis=1)
        decimals = np.minimum((written < 0.95 * written[:, -1:]).sum(axis=1), places)
        return cls(finest, widths, usual, np.maximum(decimals, 0))

    def is_computed(self, column: Indexes, values: Floats) -> Mask:
        """Numbers with more digits than anyone reads off an instrument."""
        return _classify(values, self.finest[column]) == len(_DIVISORS)

    def width(self, column: Indexes, values: Floats) -> Floats:
        return self.widths.take(column * len(_HOLDS) + _classify(values, self.finest[column]))


@dataclass(frozen=True)
class TailPrior:
    """The one patient who is like no other in the file: very ill, or an infant among adults.

    A cohort cannot teach what it does not hold. So each column is fitted as if the file had one
    more patient, drawn from what the dictionary calls extreme but possible.
    """

    knots: Floats  # The limits, and between them the usual range, in orders of size.
    step: Floats
    adult_chance: Floats
    child_chance: Floats

    @classmethod
    def fit(cls, columns: Sequence[Column], medians: Floats, is_child: Ragged) -> "TailPrior":
        """`is_child` has an entry for each value."""

        def ends(span: Range, others: list[float]) -> list[float]:
            return [
                b if a is None else a for a, b in zip((span.low, span.high), others, strict=True)
            ]

        knots, swings, step = [], [], steps_of(columns)
        for column, median in zip(columns, medians.tolist(), strict=True):
            limits, measure = column.limits, column.measure
            usual = ends(column.usual, ends(limits, sorted([median / 3, median * 6])))
            knots.append(sorted([*usual, *ends(limits, usual)]))
            highest = (measure.usual.high or 0) if measure else 0
            swings.append(not measure or measure.critical != Critical() or highest > 1.5 * median)
        # No illness moves a height far, so its tail is thinner.
        adult = np.where(swings, 1, 0.1) / np.maximum(is_child.sizes, FEW_VALUES)
        child = 1 / (1 + (is_child.sum(is_child.values) / 10) ** 2)
        child[[column.is_age for column in columns]] = 0
        return cls(np.arcsinh(np.transpose(knots) / step), step, adult, np.maximum(child, adult))

    def chance(self, column: Indexes, is_child: Mask, narrowing: Floats) -> Floats:
        """`narrowing` is what the rest of the row leaves of the spread: illness shows there too."""
        adult = self.adult_chance[column] * (narrowing**2) ** 2
        return np.where(is_child, self.child_chance[column], adult)

    def density(self, column: Indexes, values: Floats) -> Floats:
        """Even over the orders of size, and ever thinner from the usual range to the limits."""
        least, low, high, most = (line[column] for line in self.knots)
        step = self.step[column]
        size = np.arcsinh(values / step)
        rise, fall = 1 - (low - size) / (low - least + _TINY), (most - size) / (most - high + _TINY)
        left = np.clip(np.minimum(rise, fall), 0, 1)
        return (left**2) ** 2 * left / (np.sqrt(values**2 + step**2) * (high - low + 1))
