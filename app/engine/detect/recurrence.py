"""Findings that recur too regularly to be slips: in one value, or in one kind of row."""

import numpy as np
import pandas as pd

from app.engine.detect.findings import QUEUE, Cause, Level, join_findings, make_findings
from app.engine.detect.records.keys import cell_keys
from app.engine.plausibility.matching import are_many
from app.engine.tables.columns import CATEGORIES
from app.engine.tables.table import Table
from app.engine.tables.texts import quoted
from app.engine.wording import counted, listed

_LEAST_NUMBERS, _LEAST_TEXTS, _SHOWN = 5, 10, 3
_ONE_OFF = (Cause.DIGITS, Cause.JUMP, Cause.UNKNOWN, Cause.SWAPPED, Cause.SHIFTED)


def fold_recurring(table: Table, findings: pd.DataFrame) -> pd.DataFrame:
    """Fingers do not make one number again and again, and a common text is an answer.

    So it is the reading of the column that is in doubt. `findings` have their `value`.
    """
    unknown = [column.name for column in table.measurements if not column.measure]
    is_text = (findings["cause"] == Cause.UNREADABLE) & (findings["suggestion"] == "")
    is_number = findings["cause"].isin(_ONE_OFF) & findings["column"].isin(unknown)
    cells = findings[(is_text | is_number) & findings["level"].isin(QUEUE) & (findings["row"] > 0)]
    counts = cells.groupby(["column", "value"])["row"].transform("size")
    is_common = np.vectorize(are_many, otypes=[bool])(counts, table.row_count) & (
        counts >= _LEAST_TEXTS
    )
    cells = cells[np.where(is_text[cells.index], is_common, counts >= _LEAST_NUMBERS)]
    if cells.empty:
        return findings
    # The other half of such a swap has lost its reason too.
    halves = pd.MultiIndex.from_frame(findings[["row", "partner"]])
    kept = findings[~halves.isin(pd.MultiIndex.from_frame(cells[["row", "column"]]))]
    folded = (_about_the_column(str(name), own["value"]) for name, own in cells.groupby("column"))
    joined = join_findings([kept.drop(cells.index, errors="ignore"), *folded])
    return joined.drop_duplicates(["row", "column"])


def bear_out_subgroups(table: Table, findings: pd.DataFrame) -> pd.DataFrame:
    """Where most rows of one specimen or ward seem rescaled, they may be of another kind."""
    queue = findings[findings["level"].isin(QUEUE) & (findings["row"] > 0)]
    is_shifted = (queue["cause"].isin((Cause.DECIMAL, Cause.UNIT)) & queue["certain"]).to_numpy()
    names, positions = pd.factorize(queue["column"])[0], queue["row"].to_numpy() - 1
    is_odd = np.zeros(len(queue), bool)
    for category in table.with_role(*CATEGORIES) if is_shifted.any() else ():
        levels = pd.factorize(cell_keys(table, category))[0]
        sizes, own = np.bincount(levels), levels[positions]
        alike = pd.factorize(names * len(sizes) + own)[0]
        counts, sizes = np.bincount(alike)[alike], sizes[own]
        is_odd |= (2 * counts >= sizes) & (sizes > 1) & (2 * sizes < table.row_count)
    is_borne_out = findings.index.isin(queue.index[is_odd & is_shifted])
    return findings.assign(borne_out=findings["borne_out"] | is_borne_out)


def _about_the_column(name: str, values: pd.Series) -> pd.DataFrame:
    texts = [quoted(text) for text in values.value_counts().index]
    shown = listed([*texts[:_SHOWN], *(["the like"] if len(texts) > _SHOWN else [])], "or")
    reason = (
        f"{counted(len(values), 'row')} hold {shown}, unlike the rest. So many are no slips: "
        "if the column holds codes or answers, say so under Columns."
    )
    return make_findings(
        1,
        column=name,
        level=Level.LIKELY,
        score=0.5,
        reason=reason,
        pattern="like codes or answers",
    )
