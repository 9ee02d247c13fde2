"""Invented tables in the shapes of real exports: plain, wide, sparse and long.

    python -m benchmarks.shapes SHAPE SIZE FILE [--trial]

It prints the file's rows, columns and filled cells. The same arguments give the same cells.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.parts import run_python

FIRST_DAY = np.datetime64("2019-01-01")
SLIP_SHARE = 0.001


def plain(rows: int) -> pd.DataFrame:
    """A screening table of 13 full columns, one row a patient."""
    random = np.random.default_rng(0)
    is_male, age = random.random(rows) < 0.5, random.integers(30, 80, rows)
    height = random.normal(163 + 13 * is_male, 7)
    bmi = random.lognormal(np.log(26.5), 0.15, rows)
    systolic = random.normal(80 + 0.5 * age + 0.8 * bmi, 13)
    measured = {
        "height": height.round(),
        "weight": (bmi * (height / 100) ** 2).round(1),
        "systolic": systolic.round(),
        "diastolic": random.normal(28 + 0.4 * systolic, 6).round(),
        "cholesterol": random.normal(165 + 0.6 * age, 28).round(),
        "glucose": random.lognormal(np.log(68 + bmi), 0.14).round(),
    }
    habits = {"smoker": 0.2, "alcohol": 0.1, "active": 0.7}
    return pd.DataFrame(
        {
            "patient_id": np.arange(1, rows + 1),
            "age": age,
            "sex": np.where(is_male, "male", "female"),
            **{name: _with_slips(values, random) for name, values in measured.items()},
            **{name: random.binomial(1, share, rows) for name, share in habits.items()},
            "outcome": random.binomial(1, 1 / (1 + np.exp((135 - systolic) / 15))),
        }
    )


def wide(columns: int, rows: int = 500) -> pd.DataFrame:
    """A panel of markers that share six factors, with 2% of them blank."""
    random = np.random.default_rng(0)
    factors, table = random.normal(size=(rows, 6)), {"patient_id": np.arange(1, rows + 1)}
    for number in range(1, columns):
        score = factors @ random.normal(0, 0.5, 6) + random.normal(size=rows)
        values = _with_slips((random.uniform(40, 160) * (1 + 0.05 * score)).round(1), random)
        table[f"marker_{number}"] = np.where(random.random(rows) < 0.02, np.nan, values)
    return pd.DataFrame(table)


def redcap(columns: int, rows: int = 2_000) -> pd.DataFrame:
    """Forms of 15 to 35 fields. One form in ten is for nearly all, and the rest are for a few."""
    random = np.random.default_rng(0)
    kinds: dict[str, Callable[[], np.ndarray]] = {
        "box___1": lambda: random.binomial(1, 0.25, rows),
        "grade": lambda: random.integers(1, 5, rows, endpoint=True),
        "amount": lambda: random.normal(random.uniform(40, 90), 9, rows).round(1),
        "date": lambda: FIRST_DAY + random.integers(1_500, size=rows),
    }
    table, form = {"record_id": np.arange(1, rows + 1)}, 0
    while len(table) < columns:
        is_asked = random.random(rows) < (random.uniform(0.04, 0.3) if form % 10 else 0.9)
        count, form = min(random.integers(15, 36), columns - len(table)), form + 1
        for field, kind in enumerate(random.choice(list(kinds), count, p=[0.4, 0.2, 0.3, 0.1])):
            is_answered = is_asked & (random.random(rows) < 0.97)
            table[f"f{form}_{field}_{kind}"] = np.where(
                is_answered, kinds[kind]().astype(str), None
            )
    return pd.DataFrame(table)


def rare(rows: int, assays: int = 80, results: int = 200) -> pd.DataFrame:
    """Many patients, and assays that few of them had. Each assay has one slip."""
    random = np.random.default_rng(0)
    table = {"patient_id": np.arange(1, rows + 1), "age": random.integers(18, 90, rows)}
    for number in range(1, assays + 1):
        tested, values = random.permutation(rows)[:results], np.full(rows, np.nan)
        values[tested] = random.normal(random.uniform(40, 90), 6, len(tested)).round(1)
        values[tested[0]] = round(10 * values[tested[0]])
        table[f"assay_{number}"] = values
    return pd.DataFrame(table)


def dates(columns: int, rows: int = 5_000) -> pd.DataFrame:
    """A date for each visit, about a week apart. A few are typed a year early."""
    random = np.random.default_rng(0)
    day, table = FIRST_DAY + random.integers(900, size=rows), {"patient_id": np.arange(1, rows + 1)}
    for visit in range(1, columns + 1):
        day = day + random.integers(3, 11, rows)
        typed = np.where(random.random(rows) < 2 * SLIP_SHARE, day - 365, day)
        table[f"visit_{visit}_date"] = typed.astype(str)
    return pd.DataFrame(table)


def labs(rows: int, tests: int = 500) -> pd.DataFrame:
    """One result a line, five to a visit and four visits a patient. Tests follow Zipf's law."""
    random = np.random.default_rng(0)
    weights = 1 / np.arange(1, tests + 1)
    draw = partial(random.choice, tests, p=weights / weights.sum())
    visit, test = np.arange(rows) // 5, draw(rows)
    while (is_repeat := pd.Index(visit * tests + test).duplicated()).any():
        test[is_repeat] = draw(is_repeat.sum())
    patient = visit // 4
    return pd.DataFrame(
        {
            "patient_id": patient + 1,
            "date": (FIRST_DAY + patient % 365 + visit % 4 * 91).astype(str),
            "test": pd.Categorical.from_codes(test, [f"assay {n + 1}" for n in range(tests)]),
            "value": _with_slips(random.normal(random.uniform(40, 90, tests)[test], 7), random),
            "unit": "mg/dL",
        }
    ).round(1)


def one_patient(rows: int) -> pd.DataFrame:
    """A bedside monitor's record, with a line for each minute."""
    random, minute = np.random.default_rng(0), np.arange(rows)
    rhythm = 1 + 0.04 * np.sin(2 * np.pi * minute / (24 * 60))
    means = {"systolic": 126, "diastolic": 76, "pulse": 72, "resp_rate": 16, "glucose": 104}
    return pd.DataFrame(
        {
            "patient_id": "P0001",
            "visit_date": (FIRST_DAY + minute.astype("timedelta64[m]")).astype(str),
            **{
                n: random.normal(m * rhythm, 0.07 * m).round().astype(int) for n, m in means.items()
            },
            "temperature": random.normal(36.8, 0.25, rows).round(1),
        }
    )


def as_trial(table: pd.DataFrame) -> pd.DataFrame:
    """With what the features need of each patient: a site, an arm, risk factors and an outcome."""
    patients, identifiers = pd.factorize(table.iloc[:, 0])
    random, count = np.random.default_rng(1), len(identifiers)
    own = plain(count)[["age", "sex", "smoker", "systolic", "cholesterol", "outcome"]]
    own = own.assign(
        site=np.char.add("Site ", random.integers(1, 21, count).astype(str)),
        arm=random.choice(["placebo", "active"], count),
        hdl=random.normal(55, 9, count).round(),
        diabetes="no",
    )
    for name in ("cholesterol", "hdl"):
        own[name] = own[name].mask(random.random(count) < 0.1)
    own["systolic"] *= np.where(random.random(count) < 0.02, 10, 1)
    return table.drop(columns=own.columns, errors="ignore").join(
        own.take(patients).set_axis(table.index)
    )


def _with_slips(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return np.where(random.random(len(values)) < SLIP_SHARE, (10 * values).round(), values)


@dataclass(frozen=True)
class Shape:
    make: Callable[[int], pd.DataFrame]
    usual: int  # The rows or the columns that `make` is given.
    suffix: str = ".csv"

    @property
    def sizes(self) -> dict[str, int]:
        return {"usual": self.usual, "large": 10 * self.usual}


SHAPES = {
    "plain": Shape(plain, 100_000),
    "wide": Shape(wide, 200),
    "redcap": Shape(redcap, 150),
    "rare": Shape(rare, 10_000),
    "dates": Shape(dates, 20),
    "labs": Shape(labs, 100_000),
    "labs_1000_tests": Shape(partial(labs, tests=1_000), 100_000),
    "one_patient": Shape(one_patient, 200_000),
    "xlsx": Shape(plain, 10_000, ".xlsx"),
}


@dataclass(frozen=True)
class Written:
    path: Path
    rows: int
    columns: int
    filled_cells: int

    @property
    def cells(self) -> list[str]:
        return [f"{count:,}" for count in (self.rows, self.columns, self.filled_cells)]


def write_shape(name: str, size: int, folder: Path, *, trial: bool = False) -> Written:
    """Made by another process, because a child's peak memory starts at its parent's."""
    path = folder / f"{name}_{size}{SHAPES[name].suffix}"
    counts, _ = run_python("-m", "benchmarks.shapes", name, size, path, *["--trial"] * trial)
    return Written(path, *map(int, counts.split()))


def add_shape_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--shape", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--size", nargs="+", choices=("usual", "large"), default=["usual", "large"])


def cases(options: argparse.Namespace) -> list[tuple[str, int]]:
    """The shapes and sizes that were asked for, after the plain table that they are set against."""
    chosen = ((name, SHAPES[name].sizes[size]) for name in options.shape for size in options.size)
    return list(dict.fromkeys([("plain", SHAPES["plain"].usual), *chosen]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("size", type=int)
    parser.add_argument("file", type=Path, help="ending in .csv or .xlsx")
    parser.add_argument("--trial", action="store_true", help="add ten columns of a trial")
    options = parser.parse_args()
    table = SHAPES[options.shape].make(options.size)
    if options.trial:  # The limit is 2,000 columns.
        table = as_trial(table.iloc[:, :1_990])
    if options.file.suffix == ".xlsx":
        table.to_excel(options.file, index=False, engine="xlsxwriter")
    else:
        table.to_csv(options.file, index=False, float_format="%.10g")
    print(*table.shape, table.count().sum())


if __name__ == "__main__":
    main()
