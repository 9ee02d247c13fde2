"""False alarms and harmful changes on real tables, as they were found.

    python -m benchmarks.wild [--data DIR]

`wild/labels.csv` is model-labelled. A label covers a column's cells that hold one of its `values`
(a text, <number, >number or *), and the first that fits wins. A `wrong` cell should be queued, and
may be blanked or multiplied by its `factor`. A `doubtful` one may be queued. Any other change,
made with no person, is harm.
"""

from pathlib import Path

import pandas as pd

from app.engine.detect.check import find_wrong_cells
from app.engine.detect.findings import QUEUE
from app.engine.detect.policy import safe_changes
from app.engine.tables.reading import read_table
from benchmarks.parts import make_parser, print_table


def _numbers(texts: pd.Series) -> pd.Series:
    return pd.to_numeric(texts, errors="coerce").astype(float)


def label_cells(labels: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """`cells`, which have `column` and `value`, with their `label` and `factor`."""
    labelled, numbers = cells.assign(label="real", factor=float("nan")), _numbers(cells["value"])
    for line in labels[::-1].itertuples():
        for wanted in line.values.split():
            bound = pd.to_numeric(wanted.lstrip("<>"), errors="coerce")
            same = (cells["value"].str.strip() == wanted) | (numbers == bound) | (wanted == "*")
            fits = {"<": numbers < bound, ">": numbers > bound}.get(wanted[0], same)
            fits &= cells["column"].str.strip() == line.column
            labelled.loc[fits, ["label", "factor"]] = line.label, float(line.factor or "nan")
    return labelled


def score_table(path: Path, labels: pd.DataFrame) -> dict[str, int]:
    table = read_table(path)
    findings = find_wrong_cells(table)
    queue = findings[findings["level"].isin(QUEUE) & (findings["row"] > 0)]
    queue = label_cells(labels, queue[queue["column"] != ""])
    new = safe_changes(queue)["value"]
    changed = queue.loc[new.index]
    old, meant = _numbers(changed["value"]), _numbers(new)
    is_right = ((meant - old * changed["factor"]).abs() <= 0.01 * meant.abs()) | old.isna()
    named = [name for name in table.typed.column_names if name.strip() in set(labels["column"])]
    cells = table.typed.select(named).expanded().to_pandas().melt(var_name="column").astype("str")
    return {
        "Refused": any(question.blocking for question in table.questions),
        "Real cells queued": (queue["label"] == "real").sum(),
        "Wrong cells queued": (queue["label"] == "wrong").sum(),
        "Wrong cells": (label_cells(labels, cells)["label"] == "wrong").sum(),
        "Changes": len(new),
        "Harmful": (~((changed["label"] == "wrong") & ((new == "") | is_right))).sum(),
    }


def score_folder(folder: Path) -> pd.DataFrame:
    labels = pd.read_csv(folder / "labels.csv", dtype=str, keep_default_na=False)
    paths = [path for path in sorted(folder.iterdir()) if path.stem not in ("labels", "README")]
    scores = {p.name: score_table(p, labels[labels["file"] == p.name]) for p in paths}
    return pd.DataFrame(scores).T.astype(int)


def main() -> None:
    scores = score_folder(make_parser(__doc__).parse_args().data / "wild")
    scores.loc["All"] = scores.sum()
    print_table(["Table", *scores], ([*map(str, line)] for line in scores.itertuples()))


if __name__ == "__main__":
    main()
