"""Which rows belong to one patient, and to one visit."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.engine.detect.records.headers import Topic, topic_of
from app.engine.detect.records.keys import Keys, cell_keys, encode, first_positions, row_keys
from app.engine.tables.columns import Column, ColumnRole, Kind, Mark
from app.engine.tables.meaning.vocabulary import names_visit
from app.engine.tables.table import Table

_SCIENTIFIC = r"^\s*\d([.,]\d+)?[eE]\+\d+\s*$"
_RARE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Patients:
    """A row whose identifier is missing or damaged stands alone, and is never merged."""

    first_of_patient: NDArray[np.intp]  # For each row, the position of the patient's first row.
    first_of_visit: NDArray[np.intp]
    visit_columns: tuple[Column, ...] = ()

    @classmethod
    def of(cls, table: Table) -> "Patients":
        own, patient = np.arange(table.row_count), first_of_patients(table)
        if table.identifier is None:
            return cls(own, own)
        visits = _visit_columns(table)
        if not visits or np.array_equal(patient, own):
            return cls(patient, patient, visits)
        parts = [patient, *(cell_keys(table, column) for column in visits)]
        # A partial date has no value, and is no evidence that two rows are one visit.
        parts += [np.where(table.cell_marks(c.name) == Mark.PARTIAL, own, -1) for c in visits]
        return cls(patient, first_positions(row_keys(parts, table.row_count)), visits)


def first_of_patients(table: Table) -> NDArray[np.intp]:
    """`Patients.first_of_patient` alone, without the cost of telling visits apart."""
    if table.identifier is None:
        return np.arange(table.row_count)
    return first_positions(_identifier_keys(table, table.identifier))


def repeats(first: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether each row comes after the first of its kind."""
    return first != np.arange(len(first))


def are_exceptions(rows: NDArray[np.bool_]) -> bool:
    """Whether these rows are too few to be the way that the table is laid out."""
    count, total = np.count_nonzero(rows), len(rows)
    return bool(count <= max(_RARE_SHARE * total, min(2, total / 3)))


def damaged_identifiers(table: Table, column: Column) -> NDArray[np.bool_]:
    """Where a spreadsheet has rounded a long number to a form such as 4.51E+14."""
    typed = table.typed[column.name]
    # The bytes are searched far sooner than a million cells are.
    buffers = (chunk.buffers()[-1] for chunk in typed.chunks)
    if not any(buffer and b"+" in buffer.to_pybytes() for buffer in buffers):
        return np.zeros(table.row_count, dtype=np.bool_)
    return np.asarray(pc.match_substring_regex(typed, _SCIENTIFIC).to_numpy())


def _identifier_keys(table: Table, column: Column) -> Keys:
    # By the text, because 0042 and 42 are two patients.
    texts = table.values if pa.types.is_string(table.values[column.name].type) else table.typed
    codes, _ = encode(texts[column.name])
    missing = np.isin(table.cell_marks(column.name), (Mark.BLANK, Mark.MISSING_CODE)) | (codes < 0)
    alone = missing | damaged_identifiers(table, column)
    return np.where(alone, -1 - np.arange(table.row_count), codes)


def _visit_columns(table: Table) -> tuple[Column, ...]:
    dates = [c for c in table.with_role(ColumnRole.DATE) if c.kind is Kind.DATE]
    events = [column for column in dates if topic_of(column) not in (Topic.BIRTH, Topic.DEATH)]
    # REDCap tells a patient's rows apart by event, instrument and instance together.
    named = [c for c in table.with_role(ColumnRole.CATEGORY) if names_visit(c.name)]
    return (*(table.with_role(ColumnRole.VISIT) or events), *named)
