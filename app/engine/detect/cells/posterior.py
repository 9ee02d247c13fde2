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
from app.engine.plausibility.slips import FAMILIES
from app.engine.tables.measured import Breach

_ROUNDS = 3
_ODDS_TO_HIDE = 0.3
_SURPRISING = 0.15  # Of the likeliest number's probability. Other cells are not weighed.


class Posterior:
    """Hides the worst of each set of linked cells and weighs the rest again, a few times."""

    hidden: Mask  # The cells that were not trusted.
    forecasts: Floats  # What the trusted rest of its row leads one to expect of each cell.
    real: Floats  # The probability of its number if it is real.
    odds: Floats  # That it is wrong; 0 where it was not worth weighing.
    first_odds: Floats  # The same, while only wild and impossible cells were hidden.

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
        self._lines = np.full(len(values), -1)  # Each weighed cell's, in the two tables below.
        self._masses: list[Floats] = []
        self._by_family = np.empty((0, len(FAMILIES)))
        self._forecast(every := np.arange(len(values)))
        self._weigh(every)
        self.first_odds = self.odds.copy()
        for round_ in range(_ROUNDS):
            before, open_odds = self.hidden, self.odds * ~self.hidden
            self._hide(before | self._worst(open_odds))
            if not round_:
                self._try_runners_up(before, open_odds)

    @property
    def is_weighed(self) -> Mask:
        return self._lines >= 0

    def masses(self, cells: Indexes) -> Floats:
        """For weighed cells, a line with the mass of each mechanism, without its rate."""
        lines, found = self._lines[cells], np.empty((len(cells), self.channel.rates.shape[1]))
        for part in self._masses:
            at = np.flatnonzero((lines >= 0) & (lines < len(part)))
            found[at] = part[lines[at]]
            lines -= len(part)
        return found

    def by_family(self, cells: Indexes) -> Floats:
        """For weighed cells, the odds of each family of slips, a line for each."""
        return self._by_family.take(self._lines[cells], axis=0).T / self.real[cells]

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
        cells, design = np.flatnonzero(self.is_weighed & ~self.hidden), self.design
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
        masses = channel.weigh(design, cells, self.forecasts.take(cells, axis=1))
        by_family = channel.sum_families(design.column[cells], masses)
        # Each cell's move is set against every other account of its companion.
        moved = cells.searchsorted(moves.cells)
        totals = self.real[moves.cells] + by_family[moved].sum(axis=2)
        np.add.at(masses, (moved, moves.mechanisms), moves.restored / totals[::-1])
        moved = moved.ravel()
        by_family[moved] = channel.sum_families(design.column[cells[moved]], masses[moved])
        if not (is_kept := is_wanted[cells]).all():
            cells, masses, by_family = cells[is_kept], masses[is_kept], by_family[is_kept]
        self.odds[wanted] = 0
        self.odds[cells] = by_family.sum(axis=1) / self.real[cells]
        # New lines are appended, since moving the others would cost more than weighing these.
        self._lines[wanted] = -1
        self._lines[cells] = len(self._by_family) + np.arange(len(cells))
        self._by_family = np.vstack([self._by_family, by_family])
        self._masses.append(masses)


def _edges(sources: Indexes) -> tuple[Indexes, Indexes]:
    """Each column that a predictor comes from, and the column that it predicts."""
    return sources[sources >= 0], np.nonzero(sources >= 0)[1]


def _listed(owners: Indexes, entries: Indexes, design: Design) -> Ragged:
    count = len(design.columns)
    owners, entries = np.divmod(np.unique(owners * count + entries), count)
    return Ragged(owners, entries, count)
