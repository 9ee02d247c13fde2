"""What the check makes of two published files: one full of slips, one full of very ill patients."""

from pathlib import Path

import pandas as pd

from app.engine.detect.check import find_wrong_cells
from app.engine.detect.findings import QUEUE
from app.engine.detect.policy import Change, bars, safe_changes
from app.engine.tables.changes import apply_changes
from app.engine.tables.reading import read_table
from app.engine.tables.table import Table

PRESSURES = ["ap_hi", "ap_lo"]
BULK_DECISIONS = 20
VITALS_AND_LABS = [
    *("meanbp", "hrt", "resp", "temp", "wblc", "pafi", "alb", "bili"),
    *("crea", "sod", "ph", "glucose", "bun", "urine"),
]


def cardio_shares(data: Path) -> dict[str, float]:
    table = read_table(data / "published" / "cardio_train.csv")
    findings = find_wrong_cells(table)
    queue = findings[findings["level"].isin(QUEUE)]
    high, low = (
        pd.Series(table.numbers(name), range(1, table.row_count + 1)) for name in PRESSURES
    )
    queued = high.index.isin(queue.loc[queue["column"].isin(PRESSURES), "row"])
    impossible = ~high.between(30, 375) | ~low.between(10, 300) | (low >= high)
    severe = high.between(180, 260) & low.between(60, 160) & (high - low > 10)
    suggested = queue[queue["column"] == "ap_lo"].set_index("row")["suggestion"].reindex(low.index)
    clicked, previewed = _bulk_decisions(table, queue)
    corrected = apply_changes(table, previewed).frame(PRESSURES)
    return {
        "impossible or reversed pressures queued": queued[impossible].mean(),
        "diastolic pressures of 1000 that get 100": (suggested[low == 1000] == "100").mean(),
        "severe hypertensives with a pressure queued": queued[severe].mean(),
        "queue settled by 20 one-click decisions": len(clicked) / len(queue),
        "queue settled by 20 decisions, with previews": len(previewed) / len(queue),
        "correlation of the pressures after those": corrected.corr().iat[0, 1],
    }


def _bulk_decisions(table: Table, queue: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The changes of the largest decisions: with one click alone, and with previews too.

    The two halves of a swap are counted as two decisions, though one settles both.
    """
    takes = bars(table, queue, Change.SUGGESTION) == ""
    allowed = queue[takes | (bars(table, queue, Change.REMOVAL) == "")]
    previewed = allowed.assign(value=allowed["suggestion"].where(takes, ""), estimated=False)

    def largest(changes: pd.DataFrame) -> pd.DataFrame:
        cards = queue.loc[changes.index].assign(blank=changes["value"] == "")
        cards = cards.groupby(["column", "cause", "pattern", "blank"]).ngroup()
        return changes[cards.isin(cards.value_counts().index[:BULK_DECISIONS])]

    return largest(safe_changes(queue)), largest(previewed)


def support_queued_per_thousand(data: Path) -> float:
    """Of the vital signs and laboratory values that are not 0."""
    table = read_table(data / "published" / "support2.csv")
    findings = find_wrong_cells(table)
    queue = findings[findings["level"].isin(QUEUE) & findings["column"].isin(VITALS_AND_LABS)]
    values = table.frame(VITALS_AND_LABS).fillna(0)
    return 1000 * (pd.to_numeric(queue["value"]) != 0).sum() / (values != 0).sum().sum()


def real_fault_figures(data: Path) -> pd.DataFrame:
    figures = {f"cardio_train: {name}": share for name, share in cardio_shares(data).items()}
    figures["support2: queued in each 1,000 values"] = support_queued_per_thousand(data)
    return pd.DataFrame({"Figure": figures})
