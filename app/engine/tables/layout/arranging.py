"""From a grid to the table's columns. It needs no dictionary, so an export can retrace it."""

from app.engine.tables.answers import Answers
from app.engine.tables.grid import Grid
from app.engine.tables.layout.arrangement import Arrangement
from app.engine.tables.layout.body import find_table
from app.engine.tables.layout.pairs import split_pressures
from app.engine.tables.layout.pivoting import pivot_measurements
from app.engine.tables.layout.sdtm import with_standard_variables
from app.engine.tables.limits import Limits
from app.engine.tables.table import EDITION, FIRST_EDITION


def arrange(grid: Grid, answers: Answers, limits: Limits, edition: int = EDITION) -> Arrangement:
    """An earlier `edition` retraces a stored reading, so that its exports stay what they were."""
    table = find_table(grid, answers, limits.on_disk, edition)
    if edition > FIRST_EDITION:
        table = with_standard_variables(table)
    table = split_pressures(pivot_measurements(table, answers, limits, edition))
    # The first edition's files must rebuild byte for byte.
    return table if edition == FIRST_EDITION else table.compacted(limits.on_disk)
