from collections.abc import Iterator
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import click

from app.cli.inputs import open_table, table_options
from app.cli.outputs import refuse_overwriting, say
from app.cli.progress import progress_bar
from app.cli.scheduler import open_workplace, scheduler_option
from app.engine.study.choices import (
    MOST_GROWTH,
    SYNTHETIC_ARMS,
    Arm,
    StudyModel,
    StudyOptions,
    Task,
)

if TYPE_CHECKING:
    from app.engine.study.results import Study

EXAMPLES = """\b
Examples:
  clearcohort study rehab.csv --target berg --out study
  clearcohort study rehab.csv --target tug --id patient --budget 600 --out study
  clearcohort study rehab.csv --target fell --synthetic copula --without falls --out study
"""


@click.command(epilog=EXAMPLES)
@table_options
@click.option("--target", required=True, metavar="COLUMN", help="The number or class to predict.")
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder for report.html, results.csv and study.json.",
)
@click.option(
    "--budget",
    type=float,
    default=StudyOptions.budget,
    show_default=True,
    metavar="SECONDS",
    help="The time that the study may take. One under a minute may be overrun.",
)
@click.option(
    "--task",
    type=click.Choice([task.value for task in Task]),
    help="How to treat a target of few values. By default the target's values decide.",
)
@click.option(
    "--model",
    "models",
    multiple=True,
    type=click.Choice([model.value for model in StudyModel]),
    help="A model to compare; repeatable. By default, all that are installed.",
)
@click.option(
    "--synthetic",
    multiple=True,
    type=click.Choice([arm.value for arm in SYNTHETIC_ARMS]),
    help="Add an arm that also trains on invented rows; repeatable.",
)
@click.option(
    "--growth",
    default=StudyOptions.growth,
    show_default=True,
    help=f"Synthetic rows for each real one, up to {MOST_GROWTH}.",
)
@click.option(
    "--min-correlation",
    default=StudyOptions.min_correlation,
    show_default=True,
    help="Keep only the features whose absolute correlation with the target is at least this.",
)
@click.option(
    "--without",
    multiple=True,
    metavar="COLUMN",
    help="A column not to predict from, or a pattern such as 'item_*'; repeatable.",
)
@click.option("--seed", default=StudyOptions.seed, show_default=True, help="Deals the folds.")
@scheduler_option
def study(
    target: str,
    out: Path,
    budget: float,
    task: str | None,
    models: tuple[str, ...],
    synthetic: tuple[str, ...],
    growth: int,
    min_correlation: float,
    without: tuple[str, ...],
    seed: int,
    scheduler: str | None,
    **source: Any,
) -> None:
    """Test whether cleaning FILE helps to predict one of its columns.

    Raw data and four ways of cleaning are compared on the same held-out patients.
    """
    started = monotonic()
    options = StudyOptions(
        target=target,
        task=Task(task) if task else None,
        budget=budget,
        models=tuple(map(StudyModel, models)),
        synthetic=tuple(map(Arm, synthetic)),
        growth=growth,
        min_correlation=min_correlation,
        without=without,
        seed=seed,
    )
    options.require_extras()

    from app.engine.reports.study_report import FILES, REPORT, RESULTS, write_study_files
    from app.engine.study.running import run_study

    file = Path(source["file"])
    with open_workplace(scheduler) as (mapper, limits), progress_bar() as progress:
        progress(0, "Reading")
        table = open_table(**source, limits=limits)
        refuse_overwriting(file, out, FILES)
        refuse_overwriting(source["codebook"], out, FILES)
        out.mkdir(parents=True, exist_ok=True)  # So that a bad folder does not cost the budget.
        found = run_study(table, options, progress=progress, started=started, mapper=mapper)
        write_study_files(found, click.format_filename(file, shorten=True), out)
    for line in _describe(found):
        say(line)
    click.echo(f"\nOpen {out / REPORT}. Every figure is in {out / RESULTS}.")


def _describe(found: "Study") -> Iterator[str]:
    from app.engine.study.tabulating import noise_text, usage_lines
    from app.engine.study.verdicts import interval_text, signed

    yield from filter(None, (found.verdict, found.synthetic_verdict))
    yield ""
    yield f"{'':<27}{found.metrics[0].label:>7}  Difference from raw (95% interval)"
    for result in found.arms:
        gain = (
            f"{signed(result.gain.value):>7} ({interval_text(result.gain)})" if result.gain else ""
        )
        yield f"{result.arm.label:<27}{result.mean:>7.3f}  {gain}".rstrip()
    yield ""
    yield from filter(None, (noise_text(found), *usage_lines(found)))
    remarks = [f"Warning: {warning}" for warning in found.warnings]
    if remarks := [*remarks, *found.undefined.values(), *found.notes]:
        yield ""
        yield from remarks
