"""The counts of a review, which the overview, the sign-off and the report all show."""

from dataclasses import dataclass

import numpy as np

from app.review.ledger import Standing
from app.review.lines import CHANGING, Action, Flags
from app.review.state import STATES, Review


@dataclass(frozen=True, kw_only=True)
class Tally:
    """Cells in an excluded row are in no export, so they count as neither changed nor stale."""

    rows: int
    excluded_rows: int
    queue: dict[str, int]  # Findings, by their state.
    unusual: dict[str, int]
    changed: dict[str, int]  # Cells, flagged or not, by the action in force on them.
    critical: int  # Values in the export that are urgent if real.
    accepted_critical: int  # Those that a person accepted or gave.
    open_queries: int
    stale_estimates: int
    set_aside: int  # Lines on columns that are now read differently.

    @property
    def queue_size(self) -> int:
        return sum(self.queue.values())

    @property
    def undecided(self) -> int:
        """The queued findings that would be exported as typed, though nobody has accepted them."""
        return self.queue["open"] + self.queue[Action.QUERY.done]

    @property
    def settled(self) -> int:
        return self.queue_size - self.undecided


def tally(review: Review) -> Tally:
    run, ledger = review.run, review.ledger

    def by_state(chosen: Flags) -> dict[str, int]:
        states = review.states[chosen]
        return {word: int(np.count_nonzero(states == code)) for word, code in STATES.items()}

    return Tally(
        rows=review.table.row_count,
        excluded_rows=len(ledger.excluded_rows),
        queue=by_state(run.queued),
        unusual=by_state(~run.queued),
        changed={each.done: ledger.count_exported(Standing.IN_FORCE, each) for each in CHANGING},
        critical=len(review.critical_cells),
        accepted_critical=int(review.critical_cells["confirmed"].sum()),
        open_queries=len(ledger.open_queries),
        stale_estimates=ledger.count_exported(Standing.STALE, Action.REPAIR),
        set_aside=int(np.count_nonzero(ledger.standings == Standing.MISREAD)),
    )
