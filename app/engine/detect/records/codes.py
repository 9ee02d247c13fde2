"""Numbers that do not belong in a column of codes, such as 99 or 11 among zeros and ones."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from app.engine.detect.findings import CODE_PATTERN, Cause
from app.engine.detect.records.flags import Fault, checked_columns, flag_values
from app.engine.detect.records.keys import encode
from app.engine.plausibility.codes import AMONG_ANSWERS, EVIDENT_AMONG_ANSWERS
from app.engine.tables.columns import CATEGORIES, Column, ColumnRole, Kind
from app.engine.tables.sparse import held_cells
from app.engine.tables.table import Table
from app.engine.wording import listed, plain_number

MOST_CODES = 30


def find_stray_codes(table: Table) -> Iterator[pd.DataFrame]:
    for column in coded_columns(table):
        if has_too_many(table, column):
            continue
        if column.kind is Kind.CATEGORY:
            codes, labels = encode(table.values[column.name])
            yield from flag_values(table, column.name, codes, _among_words(labels.to_pylist()))
            continue
        values, counts = pc.value_counts(table.values[column.name]).flatten()
        pairs = zip(values.to_pylist(), counts.to_pylist(), strict=True)
        tally = {value: count for value, count in pairs if not np.isnan(value)}
        yield from flag_values(table, column.name, table.numbers(column.name), _among_codes(tally))


def coded_columns(table: Table) -> list[Column]:
    columns = checked_columns(table, Kind.NUMBER, Kind.CATEGORY)
    return [column for column in columns if column.role in (*CATEGORIES, ColumnRole.OUTCOME)]


def has_too_many(table: Table, column: Column) -> bool:
    """Among so many different values, none stands out as a stray."""
    if column.kind is Kind.CATEGORY:
        return len(encode(table.values[column.name])[1]) > MOST_CODES
    distinct = held_cells(table.values.held(column.name)).unique().to_numpy(zero_copy_only=False)
    return bool(np.count_nonzero(~np.isnan(distinct)) > MOST_CODES)


def _among_words(labels: list[str]) -> dict[int, Fault]:
    spelt = {plain_number(code) for code in (*EVIDENT_AMONG_ANSWERS, -1)}
    if any(label.isdigit() for label in set(labels) - spelt):
        return {}
    reason = "This number among words is probably a code for missing."
    verdict = Fault(0.9, Cause.MISSING_CODE, reason, CODE_PATTERN)
    return {index: verdict for index, label in enumerate(labels) if label in spelt}


def _among_codes(tally: dict[float, int]) -> dict[float, Fault]:
    total = sum(tally.values())
    ordinary = {value: count for value, count in tally.items() if value not in AMONG_ANSWERS}
    rare = {value for value, count in ordinary.items() if count <= max(1, 0.005 * total)}
    real = _connected(set(ordinary) - rare, rare)
    if not real:
        return {}
    verdicts = {
        value: _missing(value, tally[value] / total, real)
        for value in tally.keys() & set(AMONG_ANSWERS)
    }
    strays = ordinary.keys() - real
    # Codes are whole and few, and strays are exceptions: a long tail is a count's.
    coded = len(real) <= MOST_CODES / 3 and all(value % 1 == 0 for value in real)
    if coded and sum(tally[v] for v in strays) <= max(1, 0.03 * total):
        verdicts |= {value: _stray(value, real) for value in strays if total >= 10}
    if real == {0, 1, 2} and 200 * tally[2] <= total and 20 * tally[2] <= min(tally[0], tally[1]):
        reason = "Nearly every other row holds 0 or 1."
        verdicts[2] = Fault(0.4, Cause.UNKNOWN, reason, "unlike the column's codes")
    return {value: verdict for value, verdict in verdicts.items() if verdict}


def _connected(common: set[float], rare: set[float]) -> set[float]:
    """The common codes, with the rare whole ones that lie among them or continue their series."""
    real = set(common)
    for value in sorted(rare, key=abs):
        if real and value % 1 == 0 and min(min(real), 0) <= value <= max(real) + 2:
            real.add(value)
    return real


def _missing(value: float, share: float, real: set[float]) -> Fault | None:
    if value < 0:
        # -1 is also the low end of scales such as worse, same, better.
        apart = min(real) >= 0 and (
            value < -1 or (len(real) > 1 and (share < 0.1 or max(real) > 1))
        )
    else:
        apart = max(real) <= (4 if value == 9 else value / 3) and (len(real) > 1 or value > 9)
    if not apart:
        return None
    evident = value in EVIDENT_AMONG_ANSWERS
    reason = f"Probably a code for missing: the column's codes are {_described(real)}."
    return Fault(0.95 if evident else 0.75, Cause.MISSING_CODE, reason, CODE_PATTERN)


def _stray(value: float, real: set[float]) -> Fault:
    codes = _described(real)
    if value / 11 in real and max(real) <= 6:
        meant = plain_number(value / 11)
        reason = f"Probably a key pressed twice: {meant}."
        return Fault(0.9, Cause.DIGITS, reason, "typed twice", meant)
    score = 0.85 if len(real) == 2 else 0.6 if value % 1 or value < 0 else 0.35
    reason = f"The column's other codes are {codes}."
    return Fault(score, Cause.UNKNOWN, reason, "unlike the column's codes")


def _described(codes: set[float]) -> str:
    texts = [plain_number(code) for code in sorted(codes)]
    return listed(texts) if len(texts) <= 4 else f"{texts[0]} to {texts[-1]}"
