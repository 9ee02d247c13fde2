"""Reading a pandas frame as a table, and giving one back with changes made."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, time
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from app.engine.arrays import Indexes
from app.engine.errors import InputError
from app.engine.measures.dictionary import Dictionary
from app.engine.tables.answers import Answers
from app.engine.tables.changes import apply_changes, changes_by_column
from app.engine.tables.columns import Kind, Mark
from app.engine.tables.dates import SECONDS_IN
from app.engine.tables.declarations import UNDECLARED
from app.engine.tables.formats.arrow_types import declared_text, holds_text
from app.engine.tables.formats.stored import series_text
from app.engine.tables.grid import one_chunk
from app.engine.tables.layout.arrangement import Arrangement, Field, distinct_names, flag_name
from app.engine.tables.layout.pairs import replace_side, split_pressures
from app.engine.tables.layout.sdtm import with_standard_variables
from app.engine.tables.reading import build_table
from app.engine.tables.table import Table

_WORDED = (Mark.UNREADABLE, Mark.BELOW, Mark.ABOVE, Mark.PARTIAL)


def table_from_frame(
    frame: pd.DataFrame, answers: Answers | None = None, *, dictionary: Dictionary | None = None
) -> Table:
    """Every row of the frame is a row of the table, in the same order.

    A named index gives the first columns, unless the frame has a column of that name.
    """
    if frame.empty:
        raise InputError("The table has no rows of patients.")
    return build_table(_arrange(frame).compacted(), answers or Answers(), dictionary)


def frame_of(table: Table) -> pd.DataFrame:
    """The values. A column that holds a bound or unreadable text is given as it was typed."""
    frame = table.frame()
    for name in table.typed.column_names:
        if np.isin(table.cell_marks(name), _WORDED).any():
            frame[name] = table.typed[name].to_pandas()
    return frame


def changed_frame(frame: pd.DataFrame, table: Table, changes: pd.DataFrame) -> pd.DataFrame:
    """A copy of the frame that `table` was read from. `COLUMN_estimated` flags each estimate."""
    fields, levels = {field.name: field for field in _arrange(frame).fields}, _named_levels(frame)
    frame, corrected = _with_index_columns(frame).copy(), apply_changes(table, changes)
    for change in changes_by_column(table, changes):
        name, at = change.column.name, change.positions
        place, part = fields[name].source, fields[name].part
        cells = frame.iloc[:, place]
        if part is not None:
            pairs = replace_side(series_text(cells.iloc[at]), part, change.typed)
            new = pairs.to_numpy(zero_copy_only=False)
        elif change.column.kind is Kind.NUMBER and pd.api.types.is_numeric_dtype(cells):
            new = corrected.numbers(name)[at]
        else:
            new = _in_own_type(cells, fields[name], change.typed.to_pylist())
        frame.isetitem(place, _with_cells(cells, at, new))
        if change.estimated.any():
            flag = change.column.estimate_flag or flag_name(name)
            frame[flag] = (corrected.cell_marks(name) == Mark.ESTIMATED.value).astype(int)
        if place < len(levels):
            index = [frame.index.get_level_values(n) for n in range(frame.index.nlevels)]
            index[levels[place]] = pd.Index(frame.iloc[:, place])
            frame.index = pd.MultiIndex.from_arrays(index) if len(index) > 1 else index[0]
    return frame.iloc[:, len(levels) :]


def _with_cells(cells: pd.Series, positions: Indexes, new: np.ndarray) -> pd.Series:
    """In the column's own type, unless that cannot hold them."""
    is_object = new.dtype == object
    wide = cells.astype(object) if is_object else cells.astype(np.float64)
    wide.iloc[positions] = np.where(new == "", np.nan, new) if is_object else new
    if isinstance(cells.dtype, pd.CategoricalDtype):
        added = [
            it for it in wide.iloc[positions].dropna().unique() if it not in cells.cat.categories
        ]
        return wide.astype((cells.cat.add_categories(added) if added else cells).dtype)
    with suppress(TypeError, ValueError):
        narrow = wide.astype(cells.dtype)
        if is_object:
            return narrow if narrow.isna().equals(wide.isna()) else wide
        if np.allclose(narrow.astype(np.float64), wide, 1e-6, 0, equal_nan=True):
            return narrow
    return wide


def _in_own_type(cells: pd.Series, field: Field, texts: list[str]) -> np.ndarray:
    """Left to cast the text, pandas would read `97` as nanoseconds and `FALSE` as true."""
    held = cells.cat.categories if isinstance(cells.dtype, pd.CategoricalDtype) else cells
    zone = held.dtype.tz if isinstance(held.dtype, pd.DatetimeTZDtype) else None
    readers: dict[str, Callable[[str], object]] = {
        "boolean": {"TRUE": True, "FALSE": False}.__getitem__,
        "integer": lambda text: float(text) if "." in text else int(text),
        "floating": float,
        "mixed-integer-float": float,
        "decimal": Decimal,
        "date": date.fromisoformat,
        "time": time.fromisoformat,
        "datetime": lambda text: pd.Timestamp(text, tz=zone),
        "timedelta": lambda text: pd.Timedelta(
            microseconds=round(float(text) * SECONDS_IN[field.declared.unit] * 1e6)
        ),
    }
    read = readers.get(pd.api.types.infer_dtype(held).removesuffix("64"), str)
    values: dict[str, object] = {text: text for text in texts}
    for text in filter(None, set(texts)):
        with suppress(ValueError, KeyError, ArithmeticError):
            values[text] = read(text)
    return np.fromiter(map(values.__getitem__, texts), object, len(texts))


def _named_levels(frame: pd.DataFrame) -> list[int]:
    names = enumerate(frame.index.names)
    return [level for level, name in names if name is not None and name not in frame.columns]


def _with_index_columns(frame: pd.DataFrame) -> pd.DataFrame:
    flat = frame.copy(deep=False)
    for place, level in enumerate(_named_levels(frame)):
        flat.insert(place, frame.index.names[level], frame.index.get_level_values(level), True)
    return flat


def _arrange(frame: pd.DataFrame) -> Arrangement:
    series = [values for _, values in _with_index_columns(frame).items()]
    names = distinct_names(str(values.name) for values in series)
    fields = tuple(map(_field, range(len(names)), names, series))
    arranged = Arrangement(fields=fields, owners=np.arange(len(frame)))
    return split_pressures(with_standard_variables(arranged))


def _field(source: int, name: str, values: pd.Series) -> Field:
    try:
        array = one_chunk(pa.array(values, from_pandas=True))
        is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
        cells, declared = declared_text(array, pa.field(name, array.type), is_categorical)
        stored = not holds_text(array.type)
    except (pa.ArrowException, OverflowError):  # Objects of several types.
        cells, declared, stored = series_text(values), UNDECLARED, False
    headers = (str(values.name),)
    return Field(
        name=name, held=cells, headers=headers, declared=declared, stored=stored, source=source
    )
