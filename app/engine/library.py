"""The engine for programs: a path, a data frame or a table in, and frames out."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from os import PathLike
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np
import pandas as pd

from app.engine.codebook.rule import Rule
from app.engine.codebook.rules_file import read_rules
from app.engine.detect.check import check as check_table
from app.engine.detect.findings import PUBLIC_FIELDS, QUEUE
from app.engine.detect.options import CheckOptions
from app.engine.detect.result import CheckResult
from app.engine.errors import InputError
from app.engine.mapping import Mapper
from app.engine.progress import Progress, silent
from app.engine.tables.answers import Answers
from app.engine.tables.codebooks import read_codebook
from app.engine.tables.frames import changed_frame, frame_of, table_from_frame
from app.engine.tables.reading import read_table
from app.engine.tables.table import Table
from app.engine.wording import listed

File = str | PathLike[str]
Data: TypeAlias = Table | pd.DataFrame | File
Rules = File | Mapping[str, str]  # REDCap's export of rules, or each rule's logic by its name.
Choice = TypeVar("Choice", bound=StrEnum)


@dataclass(frozen=True, eq=False)
class RepairResult:
    frame: pd.DataFrame  # The cleaned copy. `COLUMN_estimated` flags each estimate.
    changes: pd.DataFrame  # As `NAME.changes.csv`.
    waiting: pd.DataFrame  # The queued findings that were left as typed.
    not_checked: tuple[str, ...]  # What of the protocol could not be applied.


def check(
    data: Data,
    options: CheckOptions | None = None,
    *,
    id: str | None = None,  # noqa: A002
    outcome: str | None = None,
    site: str | None = None,
    codebook: File | None = None,
    rules: Rules | None = None,
    progress: Progress = silent,
    mapper: Mapper = map,
) -> CheckResult:
    """Find the wrong and the unusual cells, and change nothing.

    Parameters
    ----------
    data : a path, a data frame, or a table from `read_table`.
    options : the method and its settings. By default, the cell model.
    id, outcome, site : the names of those columns, where the guess is wrong. Not with a table.
    codebook : the file of a REDCap data dictionary. Not with a table.
    rules : a file of rules, or each rule's logic by its name. A rule is true of a wrong row.
    progress : is called with the share that is done and the name of the step.
    mapper : a function like `map`, which may work on parts of the rows elsewhere.

    Returns
    -------
    A result with the frames `findings` and `queue`, its errors and likely mistakes, and the
    sentences `not_checked`. A data frame's findings give its `index` too.
    """
    options = options or CheckOptions()
    options = replace(options, rules=(*options.rules, *_rules(rules)))
    table = _table(data, Answers().with_roles(outcome, id, site), codebook)
    result = check_table(table, options, progress=progress, mapper=mapper)
    return replace(result, findings=_with_index(data, result.findings))


def repair(
    data: Data,
    *,
    apply: str | None = "likely",
    imputer: str | None = None,
    fill: Collection[str] = (),
    id: str | None = None,  # noqa: A002
    outcome: str | None = None,
    site: str | None = None,
    codebook: File | None = None,
    rules: Rules | None = None,
) -> RepairResult:
    """Make the changes that need no person, in a copy; and with an `imputer`, estimate blanks.

    Parameters
    ----------
    data, id, outcome, site, codebook, rules : as for `check`.
    apply : "likely" or "error", the lowest level to correct; or None to correct nothing.
    imputer : "rfcm", "rfm", "neural", "knn" or "median"; or None to leave the blanks.
    fill : columns that are estimated only when named, such as mostly empty ones.

    Returns
    -------
    The cleaned `frame`, the log of `changes`, the findings still `waiting`, and `not_checked`.
    """
    from app.engine.repair.choices import Imputer
    from app.engine.repair.unattended import change_log, plan_repair

    if fill and not imputer:
        raise InputError('fill needs an imputer: add imputer="rfcm".')
    level, method = _choose("apply", apply, QUEUE), _choose("imputer", imputer, list(Imputer))
    table, named = (
        _table(data, Answers().with_roles(outcome, id, site), codebook),
        [fill] if isinstance(fill, str) else fill,
    )
    plan = plan_repair(table, apply=level, imputer=method, named=named, rules=_rules(rules))
    frame = data if isinstance(data, pd.DataFrame) else frame_of(table)
    return RepairResult(
        changed_frame(frame, table, plan.changes),
        _with_index(data, change_log(table, plan.changes).reset_index(drop=True)),
        _with_index(data, plan.waiting[list(PUBLIC_FIELDS)].reset_index(drop=True)),
        plan.not_checked,
    )


def impute_multiple(
    data: Data,
    m: int = 20,
    random_state: int = 0,
    *,
    fill: Collection[str] = (),
    arm: str | None = None,
    id: str | None = None,  # noqa: A002
    outcome: str | None = None,
    codebook: File | None = None,
) -> list[pd.DataFrame]:
    """`m` copies with the blanks imputed, for an analysis that is pooled by Rubin's rules.

    Nothing is corrected, so `repair` or review first. What the models had to leave out is said in
    a `UserWarning`.

    Parameters
    ----------
    data, id, outcome, codebook : as for `check`.
    m : the number of imputations.
    random_state : the seed.
    fill : columns that are imputed only when named, such as the outcome.
    arm : the column within whose groups to impute, where the guess is wrong.

    Returns
    -------
    A list of `m` completed data frames.
    """
    from app.engine.repair.multiple import impute_table

    table = _table(data, Answers().with_roles(outcome, id), codebook)
    named = [fill] if isinstance(fill, str) else fill
    found = impute_table(table, m, seed=random_state, named=named, arm=arm)
    for sentence in found.caps:
        warnings.warn(sentence, stacklevel=2)
    frame = data if isinstance(data, pd.DataFrame) else frame_of(table)
    return [changed_frame(frame, table, found.changes(n).assign(estimated=False)) for n in range(m)]


def _table(data: Data, answers: Answers, codebook: File | None) -> Table:
    if codebook is not None:
        path = Path(codebook)
        answers = replace(answers, codebook=read_codebook(path), codebook_name=path.name)
    if isinstance(data, pd.DataFrame):
        return table_from_frame(data, answers)
    if not isinstance(data, Table):
        return read_table(Path(data), answers)
    if answers != Answers():
        raise InputError(
            "id, outcome, site and codebook shape a reading: give the path or the frame."
        )
    return data


def _rules(rules: Rules | None) -> tuple[Rule, ...]:
    if isinstance(rules, Mapping):
        return tuple(Rule(name, logic) for name, logic in rules.items())
    return () if rules is None else read_rules(Path(rules))


def _choose(keyword: str, given: str | None, choices: Collection[Choice]) -> Choice | None:
    if given is not None and given not in choices:
        names = listed([*(repr(choice.value) for choice in choices), "None"], "or")
        raise InputError(f"{keyword} must be {names}, and not {given!r}.")
    return next((choice for choice in choices if choice == given), None)


def _with_index(data: Data, lines: pd.DataFrame) -> pd.DataFrame:
    """A line about a whole column has None."""
    if not isinstance(data, pd.DataFrame):
        return lines
    rows = lines["row"].to_numpy()
    labels = data.index[(rows - 1).clip(0)].to_flat_index().astype(object).to_numpy()
    return lines.assign(index=pd.Series(np.where(rows > 0, labels, None), lines.index, object))
