"""What the cell model concludes about each cell that is worth listing, and what speaks for it."""

from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.detect.cells.density import CENTRE, Z_SCORE
from app.engine.detect.cells.design import ORDERS, Design, Visits
from app.engine.detect.cells.diagnosis import Diagnosis, diagnose, prefer_plain_corrections
from app.engine.detect.cells.likelihood import CANDIDATE_COST
from app.engine.detect.cells.mechanisms import NO_MECHANISM, of_mechanism
from app.engine.detect.cells.posterior import Posterior
from app.engine.detect.cells.sparse import Entries, Products, Ragged, blocks, pick

LISTED, QUEUED, SURE = 0.01, 0.5, 0.9
NO_BREACH = -1
_CRITICAL_SCORE, _EXTREME_SCORE = 2.5, 3.5
_TOGETHER, _LEAST_STRAYS = 0.75, 3
_ALIKE = 0.2  # The share of a value by which another visit may differ and still agree.


class Suspects(NamedTuple):
    """The listed cells. Each array has an entry for every one of them."""

    column: Indexes
    row: Indexes  # From 1.
    value: Floats
    age: Floats
    score: Floats
    queued: Mask
    impossible: Mask
    breach: Indexes  # The rule that it breaks, or `NO_BREACH`.
    is_high: Mask
    jumps: Mask  # It is judged mainly beside the patient's other visits.
    expected: Floats  # A line for each cell: the ends of the range expected for this patient.
    breaks_rule: Mask  # The number meant would contradict its row.
    borne_out: Mask  # Something else about the patient speaks for the typed value.
    is_foreign: Mask  # Its column seems to hold another specimen too.
    # As in `Diagnosis`.
    mechanism: Indexes
    certainty: Floats
    doubt: Floats
    meant: Floats


class Panels(NamedTuple):
    """The columns that are filled in the same rows as each column, as a blood count's are."""

    companions: Ragged
    is_mixed: Mask  # Most of the column's odd values lie in rows without them.

    @classmethod
    def fit(cls, posterior: Posterior) -> "Panels":
        design, count = posterior.design, len(posterior.design.columns)
        filled = Entries(design.column, design.row, np.ones(len(design.row)))
        products = Products([filled], [count], design.row_count)
        shared = np.array([products[at] for at in range(count)])
        # A column's impossible values say nothing of where it belongs.
        for at in np.unique(design.column[design.impossible]).tolist():
            own = design.by_column.slices[at]
            rows = design.row[own][design.impossible[own]]
            shared[at] -= (design.index.find(np.arange(count)[:, None], rows) >= 0).sum(axis=1)
        together = shared >= _TOGETHER * np.maximum(shared.diagonal(), 1)[:, None]
        together &= together.T & ~np.eye(count, dtype=bool)
        panels = cls(
            Ragged(*np.divmod(np.flatnonzero(together), count), count), np.zeros(count, bool)
        )
        is_odd = (design.impossible | posterior.is_wild) & posterior.channel.is_known[design.column]
        odd = design.by_column[is_odd]
        absent = odd.sum(panels.are_absent(design, np.flatnonzero(is_odd)))
        return panels._replace(is_mixed=(absent >= _LEAST_STRAYS) & (2 * absent > odd.sizes))

    def are_absent(self, design: Design, cells: Indexes) -> Mask:
        column, row, blanks = design.column[cells], design.row[cells], np.zeros(len(cells))
        for at in blocks(len(cells), self.companions.sizes.max() + 1):
            which, companion = self.companions.entries(column[at])
            is_blank = design.index.find(companion, row[at][which]) < 0
            blanks[at] = np.bincount(which, is_blank, len(blanks[at]))
        return 2 * blanks > self.companions.sizes[column]


def find_suspects(posterior: Posterior, panels: Panels, scores: Floats) -> Suspects:
    """Rows are numbered within the design."""
    design, density = posterior.design, posterior.channel.density
    queued, breaches = np.zeros(len(scores), bool), np.full(len(scores), NO_BREACH)
    for number, breach in enumerate(design.breaches):
        cells = design.cells_of(breach)
        scores[cells], breaches[cells] = posterior.given_breach(breach, scores), number
        queued[np.choose(scores[cells].argmax(axis=0), cells)] = True
    listed = (scores >= LISTED) | posterior.is_wild
    listed |= design.critical & (np.abs(posterior.placed[Z_SCORE]) > _CRITICAL_SCORE)
    strays = np.flatnonzero(design.unusual & panels.is_mixed[design.column])
    strays = strays[panels.are_absent(design, strays)]
    scores[strays] = np.maximum(scores[strays], QUEUED)
    queued |= scores >= QUEUED
    cells = np.flatnonzero(listed | queued)
    column, row, queued = design.column[cells], design.row[cells], queued[cells]
    is_mixed, forecast = panels.is_mixed[column], posterior.forecasts[:, cells]
    # No slip is read into values that are probably of another specimen.
    found = _diagnose(posterior, cells, queued & ~is_mixed)
    borne_out = queued & is_mixed
    borne_out[queued] |= _has_support(posterior, cells[queued])
    borne_out[queued] |= panels.are_absent(design, cells[queued])
    has_visits = np.isfinite(Visits(design, design.values).around(column, row)).any(axis=0)
    return Suspects(
        column=column,
        row=row,
        value=design.values[cells],
        age=design.ages[row],
        score=scores[cells],
        queued=queued,
        impossible=design.impossible[cells],
        breach=breaches[cells],
        is_high=posterior.placed[Z_SCORE, cells] > forecast[CENTRE],
        jumps=has_visits & (density.in_history[:2, column] == column).any(axis=0),
        expected=np.column_stack(density.expected_range(column, forecast)),
        breaks_rule=_breaks_an_order(design, cells, queued, found.meant[:, 0]),
        borne_out=borne_out,
        is_foreign=is_mixed,
        **found._asdict(),
    )


def _diagnose(posterior: Posterior, cells: Indexes, is_wanted: Mask) -> Diagnosis:
    """Of the listed cells, only the wanted ones get an account."""
    channel, design, found = posterior.channel, posterior.design, Diagnosis.none(len(cells))
    column, wanted = (
        design.column[cells],
        np.flatnonzero(is_wanted & posterior.is_weighed[cells]),
    )

    def put(at: Indexes, part: Diagnosis) -> None:
        for whole, each in zip(found, part, strict=True):
            whole[at] = each

    for at in (wanted[block] for block in blocks(len(wanted), CANDIDATE_COST)):
        put(at, diagnose(channel, posterior, cells[at]))
    impossible = wanted[design.impossible[cells[wanted]]]
    for own, at in enumerate(Ragged(column[impossible], impossible, len(design.columns))):
        if len(at):
            part, chosen = Diagnosis._make(each[at] for each in found), cells[at]
            values, ages = design.values[chosen], design.ages[design.row[chosen]]
            bounds = design.mending_bounds(chosen, if_broken=False)
            prefer_plain_corrections(channel, own, part, values, ages, bounds)
            put(at, part)
    # A swap stands only where both cells tell of it.
    partners = np.full(len(design.values), -1, np.int32)
    partners[cells] = told = of_mechanism(channel.mechanisms.partner, column, found.mechanism, -1)
    others = design.index.find(told, design.row[cells])
    found.mechanism[(told >= 0) & (pick(partners, others, -1) != column)] = NO_MECHANISM
    return found


def _breaks_an_order(design: Design, cells: Indexes, queued: Mask, meant: Floats) -> Mask:
    """A correction must agree with its neighbour, whether or not that is corrected too."""
    orders = [each.relation for each in design.breaches if each.relation.kind in ORDERS]
    broken = np.zeros(len(cells), bool)
    for is_mended, is_judged in ((queued, True), (design.impossible[cells],) * 2):
        mended = design.values.copy()
        mended[cells[is_mended]] = meant[is_mended]
        for breach in design.find_breaches(orders, mended):
            is_involved = np.isin(design.column[cells], breach.columns)
            broken |= is_involved & is_judged & breach.broken[design.row[cells]]
    return broken


def _has_support(posterior: Posterior, cells: Indexes) -> Mask:
    """A formula or another visit agrees with the value, or a related value is extreme too."""
    channel, design = posterior.channel, posterior.design
    column, row, values = design.column[cells], design.row[cells], design.values[cells]
    gaps = np.abs(Visits(design, design.values).around(column, row) - values)
    supported = design.obeys_a_formula(cells) | (gaps <= _ALIKE * np.abs(values)).any(axis=0)
    is_extreme = (np.abs(posterior.placed[Z_SCORE]) > _EXTREME_SCORE) & ~design.impossible
    related = design.index.find(channel.density.in_row[:, column], row)
    supported |= pick(is_extreme, related, False).any(axis=0)
    # Nothing makes up for being many times past a limit.
    near = values * np.array([[0.5], [1], [2]])
    return supported & ~channel.limits.exclude(column, near).all(axis=0)
