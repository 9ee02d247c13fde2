"""What an unattended repair did and left, in words."""

from collections.abc import Iterator

import pandas as pd

from app.engine.detect.findings import Cause
from app.engine.detect.policy import Hold
from app.engine.repair.calibration import Accuracy
from app.engine.repair.estimates import SAMPLE_ROWS
from app.engine.repair.multiple import Imputations
from app.engine.repair.unattended import Repair
from app.engine.tables.table import Table
from app.engine.wording import counted, listed, plain_number

MOST_NAMES = 6


def summarise(table: Table, repair: Repair) -> Iterator[str]:
    changes = repair.changes
    estimates, blanked = changes[changes["estimated"]], int((changes["value"] == "").sum())
    corrected = len(changes) - len(estimates) - blanked
    yield f"Cells corrected: {corrected:,}. Blanked: {blanked:,}. Estimated: {len(estimates):,}."
    counts = estimates["column"].value_counts()
    for name, accuracy in repair.accuracy.items():
        if name in counts:
            error = describe_accuracy(accuracy, table.column(name).symbol)
            yield f"  {name}: {counted(counts[name], 'estimate')}. {error}"
    if len(estimates) and table.row_count > SAMPLE_ROWS:
        yield (
            f"To save time, the imputer learnt from a random {SAMPLE_ROWS:,} of the "
            f"{table.row_count:,} rows, and from more where a column has few values."
        )
    yield from _left_blank(repair)
    if repair.withheld:
        yield f"Withheld: {counted(repair.withheld, 'estimate')} that would have broken a rule."
    yield from _left_as_typed(repair.waiting)
    if (repair.waiting["cause"] == Cause.REQUIRED).any() and repair.blanks:
        yield "A required blank is estimated only if its column is named with --fill."
    if repair.not_checked:
        yield "Not checked:"
        yield from (f"  {sentence}" for sentence in repair.not_checked)


def summarise_imputations(found: Imputations) -> Iterator[str]:
    total = sum(len(draws.rows) for draws in found.draws.values())
    within = f", within each level of {found.arm}" if found.arm else ""
    yield f"{found.m} imputations of {counted(total, 'cell')}{within}, with the seed {found.seed}."
    yield from (f"  {name}: {len(draws.rows):,}" for name, draws in found.draws.items())
    yield from _by_reason(found.left)
    yield from found.caps
    yield "They are for analysis only: fit the model to each, and pool by Rubin's rules."


def describe_accuracy(accuracy: Accuracy, unit: str = "") -> str:
    """A column's error on hidden cells beside the median's, as one or two sentences."""
    if accuracy.labels:
        rival = "the commonest label"
        figures = f"Wrong {accuracy.error:.0%} of the time; {rival}, {accuracy.median_error:.0%}."
    else:
        rival = "the median"
        error, median = (
            plain_number(float(f"{it:.3g}")) for it in (accuracy.error, accuracy.median_error)
        )
        figures = f"Off by {f'{error} {unit}'.strip()} on average; {rival}, by {median}."
    return figures if accuracy.beats_median else f"{figures} Not clearly better than {rival}."


def _left_blank(repair: Repair) -> Iterator[str]:
    filled = set(repair.changes.loc[repair.changes["estimated"], "column"].unique())
    left = {}
    for blanks in repair.blanks:
        left[blanks.column] = blanks.why_not or blanks.why_structural
        if blanks.needs_naming and blanks.column not in filled:
            left[blanks.column] = f"{blanks.why_naming} Name it with --fill to estimate it."
    return _by_reason(left)


def _by_reason(left: dict[str, str]) -> Iterator[str]:
    reasons: dict[str, list[str]] = {}
    for name in filter(left.get, left):
        reasons.setdefault(left[name], []).append(name)
    if reasons:
        yield "Blanks that were not filled:"
    for reason, names in reasons.items():
        more = [f"{len(names) - MOST_NAMES + 1} more"] if len(names) > MOST_NAMES else []
        yield f"  {listed(names[: MOST_NAMES - len(more)] + more)}: {reason}"


def _left_as_typed(waiting: pd.DataFrame) -> Iterator[str]:
    if waiting.empty:
        return
    yield f"Left as typed: {counted(len(waiting), 'finding')}, which `clearcohort check` lists."
    for hold, count in waiting["hold"].value_counts().items():
        yield f"  {count:,} {Hold(str(hold)).words if hold else 'that --apply likely would settle'}"
