from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.cli.inputs import files_read, open_rules, open_table, rules_option, table_options
from app.cli.loading import loading_libraries
from app.cli.outputs import refuse_overwriting, say
from app.cli.progress import progress_bar
from app.cli.scheduler import open_workplace, scheduler_option
from app.engine.detect.options import CheckOptions, Grouping, Method
from app.engine.errors import InputError
from app.engine.progress import stage
from app.engine.wording import abridged, counted

if TYPE_CHECKING:
    from app.engine.reports.summary import Summary

_CAUSES_SHOWN, _SIGNALS_SHOWN = 5, 8

EXAMPLES = """\b
Examples:
  clearcohort check visits.csv --out checked
  clearcohort check visits.xlsx --out checked --id patient --outcome diabetes
  clearcohort check visits.csv --out checked --method hybrid --k 3 --alpha 0.7
  clearcohort check trial.csv --out checked --codebook dictionary.csv --rules rules.csv
  clearcohort check visits.csv --out checked --site hospital
  clearcohort check visits.csv --out checked --fail-on error
  clearcohort check registry.parquet --out checked --scheduler tls://dask.example.org:8786
"""


@click.command(epilog=EXAMPLES)
@table_options
@rules_option
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder for report.html, findings.csv, sites.csv, rows.csv and summary.json.",
)
@click.option(
    "--method",
    type=click.Choice([method.value for method in Method]),
    default=CheckOptions.method.value,
    show_default=True,
    help="cells names the wrong cell and its cause. The others are published ways to flag unusual "
    "values and patients; adaptive and class-iqr need an outcome.",
)
@click.option(
    "--k",
    default=CheckOptions.k,
    show_default=True,
    help="The fences' distance from the quartiles, in interquartile ranges.",
)
@click.option(
    "--alpha",
    default=CheckOptions.alpha,
    show_default=True,
    help="The weight of the clustering in the hybrid score, from 0 to 1.",
)
@click.option(
    "--grouping",
    type=click.Choice([grouping.value for grouping in Grouping]),
    default=CheckOptions.grouping.value,
    show_default=True,
    help="How a cohort without clusters is divided. network needs an outcome.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["error", "likely"]),
    help="Exit with 1 if there is a finding at this level or above, and with 2 if a rule could "
    "not be checked. The files are still written.",
)
@scheduler_option
def check(
    out: Path,
    rules: Path | None,
    fail_on: str | None,
    method: str,
    k: float,
    alpha: float,
    grouping: str,
    scheduler: str | None,
    **source: Any,
) -> None:
    """Find the wrong cells in FILE, and write a report.

    FILE is not changed. The exit status is 0 whether or not anything is found, unless --fail-on
    makes it 1. For input that cannot be used it is 2.
    """
    options = CheckOptions(method=Method(method), k=k, alpha=alpha, grouping=Grouping(grouping))

    with loading_libraries():
        from app.engine.detect.check import check as check_table
        from app.engine.reports.check_report import (
            FILES,
            FINDINGS,
            REPORT,
            refuse_foreign_sites_file,
            write_check_files,
        )
        from app.engine.reports.summary import summarise

    options = replace(options, rules=open_rules(rules))
    file = Path(source["file"])
    if out.exists() and not out.is_dir():
        raise InputError(f"--out must name a folder, and {out} is a file.")
    for each in files_read(rules, source):
        refuse_overwriting(each, out, FILES)
    refuse_foreign_sites_file(out)
    with open_workplace(scheduler) as (mapper, limits), progress_bar() as progress:
        progress(0, "Reading")
        table = open_table(**source, limits=limits)
        result = check_table(table, options, progress=stage(progress, 0.2, 0.9), mapper=mapper)
        progress(0.9, "Writing the report")
        summary = summarise(table, result, click.format_filename(file, shorten=True))
        write_check_files(table, result, summary, out)
    for line in _describe(summary):
        say(line)
    click.echo(f"\nOpen {out / REPORT}. Every finding is in {out / FINDINGS}.")
    if fail_on and result.unchecked_rules:
        names = abridged([f"“{name}”" for name in result.unchecked_rules], "other")
        raise InputError(f"--fail-on cannot pass a table that was not checked against {names}.")
    failed = summary.queued if fail_on == "likely" else summary.levels["error"]
    if fail_on and failed:
        say(f"Failed: {counted(failed, 'finding')} at the level {fail_on} or above.", err=True)
        raise SystemExit(1)


def _describe(summary: "Summary") -> Iterator[str]:
    from app.engine.plots.style import LEVEL_WORDS

    yield f"Checked {counted(summary.rows, 'row')} and {counted(len(summary.columns), 'column')}."
    yield ""
    for level, words in LEVEL_WORDS.items():
        yield f"{summary.levels[level]:>9,}  {words.lower()}"
    if summary.causes:
        yield ""
        yield from (f"  {cause.sentence}" for cause in summary.causes[:_CAUSES_SHOWN])
    if (more := len(summary.causes) - _CAUSES_SHOWN) > 0:
        yield f"  and {counted(more, 'smaller cause')}"
    if summary.critical:
        yield ""
        yield f"If real, {counted(summary.critical, 'value')} would need urgent attention."
    if summary.signals:
        yield ""
        yield "Sites and periods to look into:"
        yield from (f"  {sentence}" for sentence in summary.signals[:_SIGNALS_SHOWN])
        if (more := len(summary.signals) - _SIGNALS_SHOWN) > 0:
            yield f"  and {more:,} more, in sites.csv"
    if summary.not_checked:
        yield ""
        yield "Not checked:"
        yield from (f"  {sentence}" for sentence in summary.not_checked)
