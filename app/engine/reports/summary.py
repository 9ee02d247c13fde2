"""The counts of a check: `summary.json`, and the top of the report."""

from dataclasses import dataclass

import pandas as pd

from app.engine.detect.clusters.diagnostics import Diagnostics
from app.engine.detect.clusters.groups import Group
from app.engine.detect.findings import QUEUE, Cause, Level, card_columns, describe_count
from app.engine.detect.options import CheckOptions
from app.engine.detect.result import CheckResult
from app.engine.tables.columns import ColumnRole
from app.engine.tables.table import Table


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    role: ColumnRole
    measure: str | None
    unit: str | None


@dataclass(frozen=True)
class CauseSummary:
    """Queued findings that one decision could settle."""

    column: str
    cause: str
    pattern: str
    count: int
    sentence: str


@dataclass(frozen=True, kw_only=True)
class Summary:
    file: str
    rows: int
    columns: tuple[ColumnSummary, ...]
    options: CheckOptions
    levels: dict[str, int]
    queued: int
    queued_rows: int
    critical: int
    causes: tuple[CauseSummary, ...]  # Largest first.
    signals: tuple[str, ...]  # About sites and periods, the largest first.
    groups: tuple[Group, ...]
    not_checked: tuple[str, ...]
    diagnostics: Diagnostics


def summarise(table: Table, result: CheckResult, file: str) -> Summary:
    findings = result.findings
    queue = findings[findings["level"].isin(QUEUE)]
    return Summary(
        file=file,
        rows=table.row_count,
        columns=tuple(
            ColumnSummary(c.name, c.role, c.measure.name if c.measure else None, c.symbol or None)
            for c in table.columns
        ),
        options=result.structure.options,
        levels={level.value: int((findings["level"] == level).sum()) for level in Level},
        queued=len(queue),
        queued_rows=queue.loc[queue["row"] > 0, "row"].nunique(),
        critical=len(findings[findings["critical"]].drop_duplicates(["row", "column"])),
        causes=_causes(table, queue),
        signals=tuple(signal.reason for signal in result.monitoring.signals),
        groups=result.structure.groups,
        not_checked=result.not_checked,
        diagnostics=result.structure.diagnostics,
    )


def _causes(table: Table, queue: pd.DataFrame) -> tuple[CauseSummary, ...]:
    queue = queue.assign(column=card_columns(queue))
    counts = queue.value_counts(["column", "cause", "pattern"]).reset_index(name="size")
    return tuple(
        CauseSummary(column, cause, pattern, size, _sentence(table, column, cause, pattern, size))
        for column, cause, pattern, size in counts.itertuples(index=False)
    )


def _sentence(table: Table, column: str, cause: str, pattern: str, count: int) -> str:
    place = f"{table.column(column).label}: " if column else ""
    if cause == Cause.DOUBTED:
        return f"{place}most rows are {pattern}"
    return place + describe_count(count, "value" if column else "row", cause, pattern or "wrong")
