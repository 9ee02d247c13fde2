"""`clearcohort read`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from app.cli.inputs import open_table, table_options, tell
from app.engine.wording import counted, plain_number

if TYPE_CHECKING:
    from app.engine.tables.columns import Column


@click.command(
    epilog="\b\nExamples:\n  clearcohort read visits.xlsx --sheet March > visits.csv\n"
    "  clearcohort read visits.csv --explain"
)
@table_options
@click.option("--explain", is_flag=True, help="Also say what each column was taken for, and why.")
def read(explain: bool, **source: Any) -> None:
    """Print the table as it was understood, as CSV.

    Nothing is corrected. What was assumed goes to standard error.
    """
    from app.engine.tables.canonical import canonical_cells
    from app.engine.tables.exporting import PLAIN_CSV
    from app.engine.tables.formats.csv_writer import write_csv
    from app.engine.tables.formats.stored import under_names

    table = open_table(**source)
    for column in table.columns if explain else ():
        tell(f"{column.name}: {_explained(column)}")
    names = [column.name for column in table.columns]
    cells = [canonical_cells(table, name) for name in names]
    write_csv(under_names(names, cells), sys.stdout.buffer, PLAIN_CSV)


def _explained(column: "Column") -> str:
    """Each fact about the column, with its source."""
    from app.engine.tables.columns import ColumnRole, Source

    sources = column.sources
    facts = [(str(column.role), sources.role)]
    if column.measure:
        facts += [(column.measure.name, sources.measure), (column.symbol, sources.unit)]
    elif column.role is ColumnRole.MEASUREMENT:
        facts += [("no known measure", sources.measure), (column.symbol, sources.unit)]
    if column.role is ColumnRole.MEASUREMENT:
        facts.append((f"zero {column.zero}", sources.zero))
    if column.codes or sources.codes is Source.CONFIRMED:
        codes = " ".join(map(plain_number, column.codes))
        facts.append((f"codes {codes or 'none'}", sources.codes))
    if choices := column.declared.choices:
        facts.append((counted(len(choices), "choice"), Source.DECLARED))
    if column.day_first is not None:
        facts.append(("day first" if column.day_first else "month first", sources.day_first))
    return ", ".join(f"{fact} ({source.replace('_', ' ')})" for fact, source in facts if fact)
