"""A report gets passed around, so it shows no cell that could name a person."""

import re

from app.engine.tables.columns import Column, ColumnRole, Kind
from app.engine.tables.table import Table

_QUOTATION = re.compile("“.*”")


def could_name_a_person(column: Column) -> bool:
    """Any date may be a date of birth, and any free text may hold a name."""
    return column.role in (ColumnRole.PERSONAL, ColumnRole.IDENTIFIER) or column.kind in (
        Kind.DATE,
        Kind.TEXT,
    )


def reportable_assumptions(table: Table) -> list[str]:
    """What the reader assumed, without its quotations of title lines and of withheld cells."""
    shown = {column.name for column in table.columns if not could_name_a_person(column)}
    personal = {column.name for column in table.with_role(ColumnRole.PERSONAL)}
    return [
        (f"{each.column}: " if each.column else "")
        + (each.text if each.column in shown else _QUOTATION.sub("“…”", each.text))
        for each in table.assumptions
        if each.column not in personal
    ]
