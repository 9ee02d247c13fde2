"""Which cell of a row is at fault: a wrong weight makes the BMI look wrong too."""

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.density import FORECAST_LINES, Z_SCORE
from app.engine.detect.cells.design import ORDERS, Design, Visits
from app.engine.detect.cells.likelihood import NEVER, Channel
from app.engine.detect.cells.moves import find_moves, within_reach
from app.engine.detect.cells.sparse import Ragged, blocks, expand, in_blocks, pick
from app.engine.measures.measure import RelationKind
from app.engine.plausibility.codes import CODES
from app.engine.plausibility.slips import FAMILIES, Slip
from app.engine.tables.measured import Breach

_ROUNDS = 3
_ODDS_TO_HIDE = 0.3
_SURPRISING = 0.15  # Of the likeliest number's probability. Other cells are not weighed.
_IS_OF_FAMILY = np.array([[slip in family for slip in Slip] for family in FAMILIES.values()])


class Posterior:
    """Hides the worst of each set of linked cells and weighs the rest again, a few times."""

    hidden: Mask  # The cells that were not trusted.
    forecasts: Floats  # What the trusted rest of its row leads one to expect of each cell.
    real: Floats  # The probability of its number if it is real.
    odds: Floats  # That it is wrong; 0 where it was not worth weighing.
    first_odds: Floats  # The same, while only wild and impossible cells were hidden.
    weighed: Indexes  # The cells that were worth weighing.
    masses: Floats  # A line for each of those and a place for each mechanism, without its rate.

    def __init__(self, channel: Channel, design: Design):
        self.channel, self.design = channel, design
        density, column, values = channel.density, design.column, design.values
        self.placed = in_blocks(density.place, column, values)
        self.is_wild = in_blocks(density.marginal.is_wild, column, values)
        self._is_rare = in_blocks(density.marginal.is_odd, column, values)
        self._is_code = np.isin(values, CODES) & ~density.marginal.is_spike(column, values)
        self._ruled_out = design.impossible | design.contradicted(*RelationKind)
        sources, targets = _edges(density.in_row)
        self._links = _listed(np.append(sources, targets), np.append(targets, sources), design)
        self._dependants = _listed(*_edges(np.maximum(density.in_row, density.in_history)), design)

        self.hidden = design.impossible | design.contradicted(*ORDERS) | self.is_wild
        self.forecasts = np.empty((len(FORECAST_LINES), len(values)))
        self.real, self.odds = np.empty(len(values)), np.zeros(len(values))
        self._is_suspect = np.zeros(len(values), bool)
        self.weighed, self.masses = np.empty(0, np.intp), np.empty((0, channel.rates.shape[1]))
        self._forecast(every := np.arange(len(values)))
        self._weigh(every)
        self.first_odds = self.odds.copy()
        for round_ in range(_ROUNDS):
            before, open_odds = self.hidden, self.odds * ~self.hidden
            self._hide(before | self._worst(open_odds))
            if not round_:
                self._try_runners_up(before, open_odds)

    def by_family(self, cells: Indexes) -> Floats:
        """The odds of each family of slips, a line for each, in cells that were weighed."""
        masses = self.masses[self.weighed.searchsorted(cells)]
        masses *= self.channel.rates[self.design.column[cells]]
        return _IS_OF_FAMILY[:, self.channel.mechanisms.slips] @ masses.T / self.real[cells]

    def given_breach(self, breach: Breach, scores: Floats) -> Floats:
        """The scores of the cells that break a rule, given that they are not all real."""
        cells = self.design.cells_of(breach)
        swapped = np.array([self.by_family(own)[list(FAMILIES).index("swapped")] for own in cells])
        if breach.relation.kind not in ORDERS:  # One wrong term breaks a formula; a swap makes two.
            odds = scores[cells] / (1 - scores[cells] + 1e-6) + NEVER
            return np.maximum(odds / odds.sum(axis=0), swapped / (1 + swapped))
        alone = np.maximum(self.odds[cells] - swapped, NEVER)
        both = swapped[0] * (1 + alone[1]) + alone.prod(axis=0)
        return (both + alone) / (both + alone.sum(axis=0))

    def most_among_links(self, entries: Floats, cells: Indexes) -> Floats:
        """For each cell, the largest entry among its linked columns and its neighbouring visits."""
        design, most = self.design, np.zeros(len(cells))
        column, row = design.column[cells], design.row[cells]
        for at in blocks(len(cells), int(self._links.sizes.mean()) + 1):
            which, linked = self._links.entries(column[at])
            found = pick(entries, design.index.find(linked, row[at][which]), 0)
            np.maximum.at(most[at], which, found)
        return np.fmax(most, np.fmax.reduce(Visits(design, entries).around(column, row)))

    def _try_runners_up(self, before: Mask, open_odds: Floats) -> None:
        """Where hiding the worst leaves the row odd, the runner-up may account for all of it."""
        design, after, left = self.design, self.hidden, self._unexplained()
        second = self._worst(open_odds * ~after) & (left > 1)[design.row]
        if second.any():
            self._hide(np.where(design.patients_of(second)[design.row], before | second, after))
            wins = design.rows_of(second) & (self._unexplained() < left - 1)
            self._hide(np.where(wins[design.row], self.hidden, after))

    def _worst(self, odds: Floats) -> Mask:
        is_worst = odds > _ODDS_TO_HIDE
        cells = np.flatnonzero(is_worst)
        is_worst[cells] = odds[cells] >= self.most_among_links(odds, cells)
        return is_worst

    def _unexplained(self) -> Floats:
        """For each row, the log-odds that are left against the cells in view."""
        cells, design = self.weighed[~self.hidden[self.weighed]], self.design
        sums = np.bincount(design.row[cells], np.log1p(self.odds[cells]), design.row_count)
        return sums.astype(np.float64)

    def _hide(self, hidden: Mask) -> None:
        """Only the cells that the change can reach are weighed again."""
        design, changed, self.hidden = self.design, np.flatnonzero(hidden != self.hidden), hidden
        series = design.first_of_series(changed)
        which, column = self._dependants.entries(design.column[series])
        is_reached = np.zeros(len(hidden) + 1, bool)  # The last entry takes the -1 of a blank.
        spans = design.index.before(column, design.spans[:, design.row[series][which]])
        is_reached[expand(*spans)[1]] = True
        if len(cells := np.flatnonzero(is_reached)):
            self._forecast(cells)
            is_reached[within_reach(self.channel, design, cells)] = True
            self._weigh(np.flatnonzero(is_reached[:-1]))

    def _forecast(self, cells: Indexes) -> None:
        design, density = self.design, self.channel.density
        scores = np.where(self.hidden, np.nan, self.placed[Z_SCORE])
        forecasts = density.forecast(design, scores, cells)
        is_all = len(cells) == len(scores)
        for block in blocks(len(cells)):
            at, forecast = block if is_all else cells[block], forecasts[:, block]
            column, self.forecasts[:, at] = design.column[at], forecast
            real = self.channel.real(column, design.values[at], self.placed[:, at], forecast)
            is_surprising = real < _SURPRISING * density.peak(column, forecast)
            self._is_suspect[at] = is_surprising | self._is_code[at] | self._ruled_out[at]
            self.real[at] = np.where(design.impossible[at], NEVER, real)

    def _weigh(self, wanted: Indexes) -> None:
        design, channel = self.design, self.channel
        odd = self._ruled_out | (self._is_suspect & self._is_rare)
        moves = find_moves(channel, design, odd, self._ruled_out, wanted)
        is_wanted = np.zeros(len(odd), bool)
        is_wanted[wanted] = True
        is_weighed = is_wanted & self._is_suspect
        is_weighed[moves.cells] = True
        cells = np.flatnonzero(is_weighed)
        masses, rates = (
            channel.weigh(design, cells, self.forecasts.take(cells, axis=1)),
            channel.rates,
        )
        totals = self.real[cells] + np.einsum("cm,cm->c", masses, rates[design.column[cells]])
        # Each cell's move is set against every other account of its companion.
        moved = cells.searchsorted(moves.cells)
        np.add.at(masses, (moved, moves.mechanisms), moves.restored / totals[moved[::-1]])
        if not (is_kept := is_wanted[cells]).all():
            masses, cells = masses[is_kept], cells[is_kept]
        self.odds[wanted] = 0
        self.odds[cells] = (
            np.einsum("cm,cm->c", masses, rates[design.column[cells]]) / self.real[cells]
        )
        kept = np.flatnonzero(~is_wanted[self.weighed])
        at = self.weighed[kept].searchsorted(cells)
        self.weighed = np.insert(self.weighed[kept], at, cells)
        self.masses = np.insert(self.masses[kept], at, masses, axis=0) if len(kept) else masses


def _edges(sources: Indexes) -> tuple[Indexes, Indexes]:
    """Each column that a predictor comes from, and the column that it predicts."""
    return sources[sources >= 0], np.nonzero(sources >= 0)[1]


def _listed(owners: Indexes, entries: Indexes, design: Design) -> Ragged:
    count = len(design.columns)
    owners, entries = np.divmod(np.unique(owners * count + entries), count)
    return Ragged(owners, entries, count)
