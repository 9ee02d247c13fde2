"""What the bounds on the checks of the records leave unchecked, in sentences."""

from collections.abc import Iterator

import numpy as np

from app.engine.detect.records import codes, constants, spelling, unreadable
from app.engine.detect.records.flags import checked_columns
from app.engine.detect.records.patients import first_of_patients
from app.engine.detect.records.timeline import LONGEST_SERIES
from app.engine.tables.columns import Kind, name_columns
from app.engine.tables.table import Table


def describe_caps(table: Table) -> Iterator[str]:
    categories = checked_columns(table, Kind.CATEGORY)
    if many := [c for c in codes.coded_columns(table) if codes.has_too_many(table, c)]:
        yield (
            f"Stray codes were not sought in {name_columns(many)}: more than {codes.MOST_CODES} "
            "different values."
        )
    counts = {column: spelling.count_labels(table, column)[2] for column in categories}
    if many := [c for c in categories if len(counts[c]) > spelling.MOST_LABELS]:
        yield (
            f"Misspellings were not sought in {name_columns(many)}: more than "
            f"{spelling.MOST_LABELS:,} different labels."
        )
    if some := [c for c in categories if c not in many and spelling.has_many_common(counts[c])]:
        yield (
            f"Misspellings were sought only of the {spelling.MOST_COMMON} commonest labels of "
            f"{name_columns(some)}."
        )
    read = checked_columns(table, Kind.NUMBER, Kind.DATE)
    if many := [column for column in read if unreadable.has_too_many(table, column)]:
        yield (
            f"Only the first {unreadable.MOST_STUDIED:,} different unreadable texts of "
            f"{name_columns(many)} were examined for a correction or a critical result. "
            "The others are listed as unreadable."
        )
    if sampled := constants.sampled_columns(table):
        yield (
            f"Filled-in constants were sought in a sample of {name_columns(sampled)}, so one "
            "that fills only a few rows may be missed."
        )


def describe_series(table: Table) -> Iterator[str]:
    """For the cell model, which draws on a patient's other visits."""
    if table.identifier and table.measurements and table.row_count > LONGEST_SERIES:
        is_cut = np.bincount(first_of_patients(table)) > LONGEST_SERIES
        if is_cut.any():
            yield (
                f"A patient’s rows were compared with each other in stretches of "
                f"{LONGEST_SERIES:,}, and not from one stretch to the next."
            )
