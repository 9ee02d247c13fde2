"""The check: rules, then the cell model, then clusters and fences with the wrong cells hidden."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from app.engine.detect.cells.model import CellModel
from app.engine.detect.clusters.structure import find_structure
from app.engine.detect.findings import QUEUE, gravity, join_findings, with_values
from app.engine.detect.limits import apply_rules, find_contradictions, find_far_codes
from app.engine.detect.options import CheckOptions, Method
from app.engine.detect.policy import apply_policy
from app.engine.detect.protocol.choices import without_declared_answers
from app.engine.detect.protocol.merging import Protocol
from app.engine.detect.records.caps import describe_caps, describe_series
from app.engine.detect.records.faults import find_record_faults
from app.engine.detect.recurrence import bear_out_subgroups, fold_recurring
from app.engine.detect.result import CheckResult
from app.engine.detect.sites.monitoring import monitor
from app.engine.mapping import Mapper
from app.engine.progress import Progress, silent, stage
from app.engine.tables.columns import name_columns
from app.engine.tables.frames import table_from_frame
from app.engine.tables.reading import read_table
from app.engine.tables.table import Table


def check(
    data: Table | pd.DataFrame | str | Path,
    options: CheckOptions | None = None,
    *,
    progress: Progress = silent,
    mapper: Mapper = map,
) -> CheckResult:
    """Find the wrong and the unusual cells of a table, a data frame or a file."""
    table, options = _as_table(data), options or CheckOptions()
    if options.method is Method.CELLS:
        found, skips = _weigh_cells(table, stage(progress, 0, 0.6), mapper)
    else:
        progress(0, "Applying the rules")
        parts = [find_record_faults(table), apply_rules(table), find_contradictions(table)]
        parts.append(find_far_codes(table, table.measurements))
        found, skips = join_findings(parts), []
    is_wrong = found["level"].isin(QUEUE) & (found["row"] > 0) & (found["column"] != "")
    wrong_cells = found.loc[is_wrong, ["row", "column"]].drop_duplicates()
    structure = find_structure(
        table, wrong_cells, options, progress=stage(progress, 0.6, 0.97), mapper=mapper
    )
    # A breach of the protocol may well be a true value, so the clusters have seen it.
    protocol = Protocol(table, options.rules)
    findings = _merge(table, join_findings([found, structure.flags]), protocol)
    progress(0.97, "Comparing sites and periods")
    monitoring = monitor(table, findings.loc[findings["level"].isin(QUEUE), ["row", "column"]])
    progress(1, "Checked")
    not_checked = (
        *protocol.not_checked,
        *_not_checked(table),
        *skips,
        *(describe_series(table) if options.method is Method.CELLS else ()),
        *describe_caps(table),
        *structure.not_checked,
        *monitoring.not_checked,
    )
    return CheckResult(
        findings, structure, not_checked, tuple(protocol.unchecked_rules), monitoring
    )


def find_wrong_cells(
    table: Table,
    model: CellModel | None = None,
    *,
    protocol: Protocol | None = None,
    mapper: Mapper = map,
) -> pd.DataFrame:
    """The findings of the rules and the cell model, which may have been fitted on other rows."""
    return _merge(table, _weigh_cells(table, silent, mapper, model)[0], protocol)


def _as_table(data: Table | pd.DataFrame | str | Path) -> Table:
    if isinstance(data, Table):
        return data
    return table_from_frame(data) if isinstance(data, pd.DataFrame) else read_table(data)


def _weigh_cells(
    table: Table, progress: Progress, mapper: Mapper, model: CellModel | None = None
) -> tuple[pd.DataFrame, list[str]]:
    progress(0, "Applying the rules")
    faults, ruled = find_record_faults(table), apply_rules(table)
    progress(0.15, "Learning what is usual in this cohort")
    model = model or CellModel().fit(table)
    weighed = model.predict(table, progress=stage(progress, 0.3, 1), mapper=mapper)
    codes = find_far_codes(table, model.skipped_)
    return join_findings([faults, weighed, ruled, codes]), list(_describe_skips(model))


def _merge(table: Table, findings: pd.DataFrame, protocol: Protocol | None) -> pd.DataFrame:
    """A cell keeps its gravest finding, or the first of equals. Then the protocol's are added."""
    findings = without_declared_answers(table, findings)
    names, distinct = pd.factorize(findings["column"])
    rows = findings["row"].to_numpy()
    order = np.argsort(-gravity(findings), kind="stable")
    cells = (rows * len(distinct) + names)[order]
    kept = order[np.unique(cells, return_index=True)[1]]
    findings = with_values(table, findings.take(kept).reset_index(drop=True))
    findings = bear_out_subgroups(table, fold_recurring(table, findings))
    findings = protocol.add_to(findings) if protocol else findings
    order = np.lexsort((-findings["score"].to_numpy(), -gravity(findings)))
    return apply_policy(table, findings.take(order).reset_index(drop=True))


def _not_checked(table: Table) -> list[str]:
    if not table.measurements:
        return ["The table has no measurements, so no numbers were checked."]
    if unknown := [column for column in table.measurements if not column.measure]:
        return [f"No clinical limits were applied to {name_columns(unknown)}: not recognised."]
    return []


def _describe_skips(model: CellModel) -> Iterator[str]:
    undersampled = {column.name for column in model.undersampled_}
    if few := [column for column in model.skipped_ if column.name not in undersampled]:
        yield f"Slips were not sought in {name_columns(few)}: too few different values."
    if undersampled:
        yield (
            f"Slips were not sought in {name_columns(model.undersampled_)}: nearly all values are "
            "the same, and the sample held too few of the others."
        )
