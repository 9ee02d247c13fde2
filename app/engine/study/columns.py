"""Which columns a study can predict, and predict from."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from app.engine.detect.clusters.outcomes import MOST_CLASSES
from app.engine.errors import InputError
from app.engine.tables.columns import CATEGORIES, Column, ColumnRole, Kind
from app.engine.tables.table import Table

MOST_PREDICTORS = 250
_UNFIT_ROLES = {
    ColumnRole.IDENTIFIER: "the patient’s identifier",
    ColumnRole.VISIT: "names the visit",
    ColumnRole.OUTCOME: "the outcome, which is known only afterwards",
    ColumnRole.DATE: "a date",
    ColumnRole.NOTE: "free text",
    ColumnRole.PERSONAL: "a personal detail",
    ColumnRole.IGNORED: "left out of the cohort’s analysis",
}


def possible_predictors(table: Table) -> list[Column]:
    """Not the outcome, which is known only afterwards."""
    return table.with_role(ColumnRole.MEASUREMENT, *CATEGORIES)


def possible_targets(table: Table) -> list[Column]:
    return [
        column
        for column in table.with_role(ColumnRole.MEASUREMENT, *CATEGORIES, ColumnRole.OUTCOME)
        if column.kind is Kind.NUMBER or 2 <= len(column.labels) <= MOST_CLASSES
    ]


def choose_target(table: Table, name: str) -> Column:
    if (target := table.column(name)) not in possible_targets(table):
        raise InputError(
            f"{name} cannot be a target: choose a measurement, or a column of 2 to "
            f"{MOST_CLASSES} classes."
        )
    return target


def choose_predictors(table: Table, target: Column, without: Sequence[str]) -> tuple[Column, ...]:
    """Each of `without` is a column's name, or else a pattern such as `item_*`."""
    barred = {target.name}
    for name in without:
        matches = [c.name for c in table.columns if name not in table and fnmatchcase(c.name, name)]
        barred.update(matches or [table.column(name).name])
    predictors = tuple(c for c in possible_predictors(table) if c.name not in barred)
    if not predictors:
        raise InputError(f"No measurement or category is left to predict {target.name} from.")
    if len(predictors) > MOST_PREDICTORS:
        raise InputError(
            f"A study takes at most {MOST_PREDICTORS} predictors, and this table has "
            f"{len(predictors):,}: leave some out."
        )
    return predictors


def barred_columns(table: Table, target: Column, predictors: Sequence[Column]) -> dict[str, str]:
    """Why each column that is neither the target nor a predictor is not offered to the models."""
    taken = {column.name for column in (target, *predictors)}
    return {
        column.name: _UNFIT_ROLES.get(column.role, "excluded when the study was set up")
        for column in table.columns
        if column.name not in taken
    }
