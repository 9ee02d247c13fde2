from pathlib import Path
from typing import Any, Literal

import click

from app.cli.inputs import files_read, open_rules, open_with_layout, rules_option, table_options
from app.cli.outputs import say
from app.cli.progress import progress_bar
from app.cli.scheduler import open_workplace, scheduler_option
from app.engine.errors import InputError
from app.engine.repair.choices import Imputer

TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".data", ".dat")
FORMATS: dict[str, Literal["xlsx", "sav", "dta"]] = {".xlsx": "xlsx", ".sav": "sav", ".dta": "dta"}

EXAMPLES = """\b
Examples:
  clearcohort repair visits.csv --out corrected.csv --apply likely
  clearcohort repair visits.xlsx --out completed.xlsx --apply likely --imputer rfcm
  clearcohort repair visits.csv --out completed.csv --imputer rfcm --fill triglycerides
  clearcohort repair trial.csv --out long.csv --imputer rfcm --imputations 20 --fill outcome
"""


@click.command(epilog=EXAMPLES)
@table_options
@rules_option
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The new file, ending in .csv, .xlsx, .sav or .dta. NAME.changes.csv goes beside it.",
)
@click.option(
    "--apply",
    type=click.Choice(["error", "likely"]),
    help="Make the changes that need no person, at this level and above.",
)
@click.option(
    "--imputer",
    type=click.Choice([choice.value for choice in Imputer]),
    help="Estimate blanks and codes for missing, and flag each in a COLUMN_estimated column.",
)
@click.option(
    "--fill",
    multiple=True,
    metavar="COLUMN",
    help="Estimate this column too, though it is mostly empty or holds yes and no. Repeatable.",
)
@click.option(
    "--imputations",
    type=int,
    metavar="M",
    help="Multiple imputation, for analysis: M data sets under the original, with .imp and .id.",
)
@click.option("--arm", metavar="COLUMN", help='Impute within this column\'s groups; "" for none.')
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Of --imputations."
)
@scheduler_option
def repair(
    out: Path,
    rules: Path | None,
    apply: str | None,
    imputer: str | None,
    fill: tuple[str, ...],
    imputations: int | None,
    arm: str | None,
    seed: int,
    scheduler: str | None,
    **source: Any,
) -> None:
    """Write a cleaned copy of FILE, and a log of every change.

    Only what the options ask for is changed. A value that may be real, and a correction that
    rests on a guess, are left for a person. Identifiers, outcomes, dates, diagnoses, drugs
    and fields that do not apply are never estimated. No change is made that would leave its row
    breaking one of the --rules.
    """
    from app.engine.detect.findings import Level
    from app.engine.repair.long_layout import long_frame
    from app.engine.repair.summary import summarise, summarise_imputations
    from app.engine.repair.unattended import change_log, plan_imputations, plan_repair
    from app.engine.tables.exporting import export_table, write_frame

    file, log = Path(source["file"]), out.with_name(f"{out.stem}.changes.csv")
    _check_destination(files_read(rules, source), out, log)
    own_rules = open_rules(rules)
    if imputations is not None and (imputer != Imputer.RFCM or out.suffix.lower() != ".csv"):
        raise InputError(
            "--imputations needs --imputer rfcm, and a name after --out that ends in .csv."
        )
    if imputations is None and (arm is not None or seed):
        raise InputError("--arm and --seed are for multiple imputation: add --imputations 20.")
    if fill and not imputer:
        raise InputError("--fill needs an imputer: add --imputer rfcm.")
    level, imputed = Level(apply) if apply else None, list[str]()
    with open_workplace(scheduler) as (mapper, limits), progress_bar() as progress:
        progress(0, "Reading")
        table, layout = open_with_layout(**source, limits=limits)
        out.parent.mkdir(parents=True, exist_ok=True)
        if imputations is None:
            method = Imputer(imputer) if imputer else None
            plan = plan_repair(
                table,
                apply=level,
                imputer=method,
                named=fill,
                rules=own_rules,
                progress=progress,
                mapper=mapper,
            )
            progress(1, "Writing")
            export_table(
                file,
                table,
                plan.changes,
                out,
                format=FORMATS.get(out.suffix.lower(), "csv"),
                completed=bool(method),
                limits=limits,
                layout=layout,
            )
        else:
            plan, corrected, found = plan_imputations(
                table,
                imputations,
                apply=level,
                named=fill,
                arm=arm,
                seed=seed,
                rules=own_rules,
                progress=progress,
            )
            progress(1, "Writing")
            write_frame(long_frame(corrected, found), out)
            imputed = list(summarise_imputations(found))
        write_frame(change_log(table, plan.changes), log)
    if apply or imputer:
        for line in (*summarise(table, plan), *imputed):
            say(line)
    else:
        click.echo(
            "Nothing was changed: add --apply to correct cells, or --imputer to fill blanks."
        )
    click.echo(f"Wrote {out} and {log}.")


def _check_destination(read: list[Path], out: Path, log: Path) -> None:
    if out.suffix.lower() not in (*TEXT_ENDINGS, *FORMATS):
        raise InputError("The name after --out must end in .csv, .xlsx, .sav or .dta.")
    for path in (out, log):
        if path.exists() and any(map(path.samefile, read)):
            raise InputError(f"Writing {path} would overwrite the original: choose another --out.")
