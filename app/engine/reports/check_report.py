"""The files of `clearcohort check`."""

from datetime import date
from pathlib import Path

import msgspec
import pandas as pd

from app.engine.detect.findings import PROTOCOL, PUBLIC_FIELDS, Cause, Level
from app.engine.detect.result import CheckResult
from app.engine.detect.sites.signals import SIGNAL_FIELDS
from app.engine.errors import InputError
from app.engine.plots.boxes import boxes
from app.engine.plots.frames import Frame
from app.engine.plots.heat_maps import (
    MOST_CORRELATED,
    MOST_MISSING_COLUMNS,
    correlation_map,
    missing_map,
)
from app.engine.plots.methods import convergence, silhouette_grid
from app.engine.plots.plotted import WHOLE_COHORT, Plotted
from app.engine.plots.scatter import scatter, telling_measures
from app.engine.plots.sites import signal_caption, signal_figure
from app.engine.plots.style import Figure
from app.engine.reports.profiles import profile_groups
from app.engine.reports.rendering import render_report
from app.engine.reports.summary import Summary
from app.engine.reports.withholding import could_name_a_person, reportable_assumptions
from app.engine.tables.exporting import write_frame
from app.engine.tables.origins import line_noun, locate, locate_with_site, with_origins
from app.engine.tables.showing import shown_with_code
from app.engine.tables.table import Table

REPORT, SUMMARY, ROWS = "report.html", "summary.json", "rows.csv"
FINDINGS, SITES = "findings.csv", "sites.csv"
FILES = REPORT, SUMMARY, ROWS, FINDINGS, SITES
_MOST_CAUSES = 15
_MOST_CRITICAL = 10
_MOST_EXAMPLES = 30
_EXAMPLES_A_CAUSE = 3
_MOST_UNUSUAL = 10
_MOST_BOXES = 12
_MOST_TOPICS = 12


def write_check_files(table: Table, result: CheckResult, summary: Summary, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    findings = locate_with_site(table, result.findings[list(PUBLIC_FIELDS)])
    rows = findings["row"].astype("Int64")
    write_frame(findings.assign(row=rows.mask(rows == 0)), folder / FINDINGS)
    write_frame(with_origins(table, result.structure.rows), folder / ROWS)
    write_frame(result.signals, folder / SITES)
    (folder / SUMMARY).write_bytes(msgspec.json.format(msgspec.json.encode(summary)) + b"\n")
    (folder / REPORT).write_text(render_check_report(table, result, summary), "utf-8")


def refuse_foreign_sites_file(folder: Path) -> None:
    """A study may well have a `sites.csv` of its own."""
    if (path := folder / SITES).is_file():
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            if not file.readline(100).startswith(",".join(SIGNAL_FIELDS)):
                raise InputError(
                    f"{path} is not from a check, and would be lost. Choose another --out."
                )


def render_check_report(table: Table, result: CheckResult, summary: Summary) -> str:
    findings, diagnostics = result.findings, result.structure.diagnostics
    cohort = Plotted(table, findings, result.structure)
    critical = findings[findings["critical"]].drop_duplicates(["row", "column"])
    critical = critical.sort_values("score", kind="stable")
    unusual = findings[findings["level"] == Level.UNUSUAL]
    measures = telling_measures(cohort, WHOLE_COHORT)
    return render_report(
        "reports/check.html",
        summary=summary,
        table=table,
        line_noun=line_noun(table),
        today=date.today(),
        assumptions=reportable_assumptions(table),
        causes=summary.causes[:_MOST_CAUSES],
        critical=_lines(table, critical.head(_MOST_CRITICAL)),
        examples=_lines(table, _examples(result.queue)),
        unusual=_lines(table, _examples(unusual, _MOST_UNUSUAL)),
        monitoring=result.monitoring,
        topics=result.monitoring.topics[:_MOST_TOPICS],
        figure_of=signal_figure,
        caption_of=signal_caption,
        profiles=profile_groups(table, result.structure),
        scatter=scatter(Frame(cohort, tuple(measures[:2]))) if len(measures) > 1 else None,
        boxes=_boxes(cohort),
        missing=missing_map(cohort),
        most_missing=MOST_MISSING_COLUMNS,
        most_correlated=MOST_CORRELATED,
        correlations=correlation_map(cohort) if len(measures) > 1 else None,
        grid=silhouette_grid(diagnostics.tuning) if diagnostics.tuning else None,
        convergence=convergence(diagnostics.adaptation) if diagnostics.adaptation else None,
    )


def _examples(findings: pd.DataFrame, limit: int = _MOST_EXAMPLES) -> pd.DataFrame:
    """One finding of each cause before a second of any, and the largest causes first."""
    causes = findings.groupby(["column", "cause", "pattern"], sort=False)["row"]
    ranked = findings.assign(
        turn=causes.cumcount(), rank=-causes.transform("size"), cause_number=causes.ngroup()
    )
    if len(ranked) > limit:
        ranked = ranked[ranked["turn"] < _EXAMPLES_A_CAUSE]
    return ranked.nsmallest(limit, ["turn", "rank"]).sort_values(["rank", "cause_number", "turn"])


def _boxes(cohort: Plotted) -> list[tuple[str, Figure]]:
    """The measures with the most findings."""
    counts = cohort.findings["column"].value_counts()
    columns = sorted(cohort.table.measurements, key=lambda column: -counts.get(column.name, 0))
    return [(c.label, boxes(Frame(cohort, (c.name,)))) for c in columns[:_MOST_BOXES]]


def _lines(table: Table, findings: pd.DataFrame) -> list[dict[str, object]]:
    lines = []
    for line in findings.assign(line=locate(table, findings)["line"]).to_dict("records"):
        column = table.column(line["column"]) if line["column"] else None
        is_withheld = column and could_name_a_person(column) and line["cause"] != Cause.DOUBTED
        if is_withheld:
            line |= {"value": "(withheld)", "suggestion": ""}
        # A reason for these quotes other cells, which may be dates or text.
        if is_withheld or line["cause"] in (Cause.RULE, Cause.HIDDEN):
            line["reason"] = _bare_reason(line["cause"], line["pattern"])
        line |= {key: shown_with_code(column, line[key]) for key in ("value", "suggestion")}
        lines.append(line | {"label": column.label if column else "Whole row"})
    return lines


def _bare_reason(cause: str, pattern: str) -> str:
    if cause == Cause.RULE:
        return f"Breaks the rule “{pattern}”."
    return f"{'It is' if cause in PROTOCOL else 'Looks'} {pattern or 'wrong'}."
