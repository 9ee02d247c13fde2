"""The missing values of a review, and estimates for them or for wrong cells."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from app.engine.caching import cached_on_argument
from app.engine.detect.findings import Cause
from app.engine.detect.protocol.rules import within_rules
from app.engine.mapping import Mapper
from app.engine.progress import Progress, silent
from app.engine.repair.choices import Imputer
from app.engine.repair.eligibility import remarks
from app.engine.repair.estimates import Estimates, estimate_cells
from app.engine.repair.filling import BlankFiller
from app.engine.repair.summary import describe_accuracy
from app.engine.tables.columns import Mark
from app.engine.tables.table import Table
from app.review.lines import Action, Flags, cell_keys, has_mark
from app.review.revising import Revised
from app.review.runs import Run
from app.review.state import Review, reviser


def open_codes(review: Review) -> pd.DataFrame:
    """The open findings that surely stand for a missing value. Filling settles them too."""
    codes = _sure_codes(review.run)
    return codes[review.open[codes.index]]


def without_codes(review: Review) -> Revised:
    """The completed table, with a blank for each of the open codes."""
    changes, codes = review.ledger.completed_changes, open_codes(review)
    # No line of the ledger has a negative number.
    blanks = codes.assign(value="", estimated=False).set_axis(-1 - codes.index)
    return reviser(review.run, "without codes").apply(pd.concat([changes, blanks]))


def estimate_missing(
    review: Review,
    imputer: Imputer,
    named: Collection[str],
    progress: Progress,
    mapper: Mapper = map,
) -> tuple[Estimates, int]:
    """Estimates for every blank that may be filled, but for queried cells and excluded rows.

    The count is of the others that were dropped because they would break a rule.
    """
    table, hidden = without_codes(review).table, review.doubtful_cells
    progress(0, "Learning from the recorded values")
    filler = BlankFiller.learn(table, imputer, named=named, hidden=hidden)
    found = filler.fill(table, hidden=hidden, progress=progress, mapper=mapper)
    queried = review.ledger.querying_lines(cell_keys(table, found.cells)) >= 0
    excluded = np.isin(found.cells["row"], review.ledger.excluded_rows)
    meant = _meant_something(review, found.cells)
    cells, rules = found.cells[~(queried | excluded | meant)], review.run.structure.options.rules
    kept = within_rules(table, rules, cells)
    return Estimates(kept, found.accuracy), len(cells) - len(kept)


def estimate_wrong(
    review: Review,
    cells: pd.DataFrame,
    imputer: Imputer = Imputer.RFCM,
    progress: Progress = silent,
) -> Estimates:
    table, hidden = review.completed, review.doubtful_cells
    return estimate_cells(
        table,
        cells.loc[~_meant_something(review, cells), ["row", "column"]],
        imputer,
        hidden=hidden,
        progress=progress,
    )


def as_repairs(estimates: Estimates) -> pd.DataFrame:
    """What `draft_lines` takes."""
    repairs = estimates.cells.rename(columns={"value": "new"}).assign(action=Action.REPAIR.value)
    return repairs[["row", "column", "action", "new", "low", "high"]]


def accuracy_in_words(table: Table, estimates: Estimates) -> dict[str, str]:
    return {
        name: describe_accuracy(accuracy, table.column(name).symbol)
        for name, accuracy in estimates.accuracy.items()
    }


@cached_on_argument
def _sure_codes(run: Run) -> pd.DataFrame:
    safe = run.findings[run.field("safe")]
    return safe.loc[safe["cause"] == Cause.MISSING_CODE, ["row", "column"]]


def _meant_something(review: Review, cells: pd.DataFrame) -> Flags:
    """Cells typed as "died", "HI" or "<0.3" are not for estimating, even once they are blanked."""
    worded = np.isin(review.run.find(cells), remarks(review.run.findings).index)
    return worded | has_mark(review.table, cells, Mark.BELOW, Mark.ABOVE)
