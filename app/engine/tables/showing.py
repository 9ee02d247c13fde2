"""The unit in which summaries and plots show a column, where it is not the column's own."""

from dataclasses import replace

import numpy as np

from app.engine.measures.measure import Numbers
from app.engine.tables.columns import Column
from app.engine.tables.table import Table

_YOUNGEST_IN_YEARS = 5  # Nobody pictures an adult of 21,105 days.
_SAMPLE = 2_000


def shown_column(table: Table, name: str) -> Column:
    column = table.column(name)
    measure, unit = column.measure, column.unit
    if not (measure and unit) or not column.is_age or unit == measure.units[0]:
        return column
    ages = table.numbers(name)[:: table.row_count // _SAMPLE + 1]
    ages = ages[~np.isnan(ages)]
    if not len(ages) or unit.to_base(np.median(ages)) < _YOUNGEST_IN_YEARS:
        return column
    return replace(column, unit=measure.units[0], decimals=0)


def shown_numbers(table: Table, name: str, numbers: Numbers) -> Numbers:
    """These numbers of a column, in the unit that is shown."""
    unit = table.column(name).unit
    return unit.to_base(numbers) if unit and unit != shown_column(table, name).unit else numbers
