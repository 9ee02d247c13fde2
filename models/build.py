"""Rebuild the shipped models and their cards: `python models/build.py --data FOLDER`."""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from app.engine.measures.dictionary import load_dictionary
from app.engine.predict.card import Breakdown, ModelCard
from app.engine.predict.evidence import HeldOut, performance, write_card
from app.engine.predict.fitting import describe_inputs, fit_recipe
from app.engine.predict.link_proposals import propose_links
from app.engine.predict.parameters import export_parameters
from app.engine.predict.recipes import SHIPPED_RECIPE
from app.engine.predict.sample import Sample
from app.engine.predict.shipped import ShippedFile
from app.engine.predict.specification import Specification, load_specification
from app.engine.predict.training_rows import Layout, gather_rows
from app.engine.tables.frames import table_from_frame
from app.resources import MODELS

FOLDS, REPEATS = 5, 10
HEART_SITES = {
    "cleveland": "Cleveland",
    "hungarian": "Budapest",
    "switzerland": "Zurich and Basel",
    "va": "Long Beach",
}
HEART_COLUMNS = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal num"
_REPEATED = (
    f"{FOLDS}-fold cross-validation, repeated {REPEATS} times; each patient's held-out log-odds "
    "are averaged. Blanks, curves and penalties were fitted within each training fold."
)


@dataclass(frozen=True, eq=False)
class Source:
    specification: Specification
    sample: Sample
    frame: pd.DataFrame  # The sample's rows, as published.

    def fit(self, rows: np.ndarray) -> Pipeline:
        return fit_recipe(self.specification, SHIPPED_RECIPE, self.sample.take(rows))

    def held_out(self, folds: Iterator[np.ndarray], X: np.ndarray | None = None) -> HeldOut:
        """`X` stands in for the test rows' inputs."""
        X = self.sample.X if X is None else X
        logits = np.empty(len(X))
        for test in folds:
            logits[test] = self.fit(~test).decision_function(X[test])
        return HeldOut(self.sample, logits)

    def repeats(self) -> list[HeldOut]:
        return [self.held_out(self.sample.folds(FOLDS, seed)) for seed in range(REPEATS)]

    def parts(self, column: str) -> dict[str, np.ndarray]:
        return {
            name: (self.frame[column] == name).to_numpy() for name in self.frame[column].unique()
        }

    def without_lipids(self) -> np.ndarray:
        lipids = [field.factor == "Lipids" for field in self.specification.inputs]
        return np.where(lipids, np.nan, self.sample.X)


def _source(key: str, frame: pd.DataFrame, ill: pd.Series) -> Source:
    """Through the same reading and guards as a clinic's cohort."""
    specification, dictionary = load_specification(key), load_dictionary()
    table = table_from_frame(frame.assign(ill=ill.astype(int)))
    layout = Layout(
        links=propose_links(specification, table, dictionary), outcome="ill", positive=("1",)
    )
    rows = gather_rows(specification, table, layout, dictionary, reference=None)
    for note in rows.notes:
        print(f"{key}: {note}", file=sys.stderr)
    return Source(specification, rows.sample, frame.iloc[rows.positions])


def read_pima(data: Path) -> Source:
    frame = pd.read_csv(data / "published" / "pima.csv")
    return _source("diabetes", frame, frame["Outcome"] == 1)


def read_heart(data: Path) -> Source:
    sites = (
        pd.read_csv(
            data / "published" / f"heart-{site}.data", names=HEART_COLUMNS.split(), na_values="?"
        ).assign(site=name)
        for site, name in HEART_SITES.items()
    )
    frame = pd.concat(sites, ignore_index=True)
    # These patients were resting, so the one pressure of 0 was not measured.
    frame["trestbps"] = frame["trestbps"].replace(0, np.nan)
    return _source("heart", frame, frame["num"] > 0)


def read_nhanes(data: Path) -> Source:
    frame = pd.read_csv(data / "nhanes-2011-2016.csv")
    frame = frame[(frame["diagnosed_diabetes"] == "no") & frame["hba1c_pct"].notna()]
    frame = frame.reset_index(drop=True)
    return _source("diabetes-screening", frame, frame["hba1c_pct"] >= 6.5)


def _averaged(source: Source) -> HeldOut:
    return HeldOut(source.sample, np.mean([held.logits for held in source.repeats()], axis=0))


def _breakdown(title: str, held: HeldOut, parts: dict[str, np.ndarray]) -> Breakdown:
    return Breakdown(title, tuple(performance(n, held.where(rows)) for n, rows in parts.items()))


def _pima_card(source: Source) -> ModelCard:
    return write_card(
        source.specification,
        _averaged(source),
        data="Women of Pima heritage aged 21 or more, living near Phoenix, Arizona.",
        credit="National Institute of Diabetes and Digestive and Kidney Diseases; "
        "donated by V. Sigillito, 1990.",
        validation=_REPEATED,
    )


def _heart_card(source: Source) -> ModelCard:
    sites = source.parts("site")
    away = source.held_out(iter(sites.values()))
    return write_card(
        source.specification,
        _averaged(source),
        data="Patients referred for angiography in the 1980s, at four sites in the United States, "
        "Hungary and Switzerland. Two of the 920 rows are copies, and count once.",
        credit="A. Janosi, W. Steinbrunn, M. Pfisterer and R. Detrano; "
        "UCI Machine Learning Repository, doi:10.24432/C52P4X.",
        validation=_REPEATED,
        more=(_breakdown("Each site, left out of training", away, sites),),
    )


def _nhanes_card(source: Source) -> ModelCard:
    cycles = source.parts("cycle")
    held = source.held_out(iter(cycles.values()))
    bare = source.held_out(iter(cycles.values()), source.without_lipids())
    bare_cycles = _breakdown("With the lipids left blank", bare, cycles)
    return write_card(
        source.specification,
        held,
        data="Adults in the United States without a diagnosis of diabetes, examined in NHANES "
        "2011 to 2016. Survey weights are not used, and ages above 80 count as 80.",
        credit="Centers for Disease Control and Prevention, National Center for Health Statistics.",
        validation="Each of the three survey cycles was left out in turn, and scored by a model "
        "fitted to the other two.",
        more=(
            _breakdown("Each survey cycle, left out of training", held, cycles),
            replace(bare_cycles, parts=(performance("All cycles", bare), *bare_cycles.parts)),
        ),
    )


def _build(source: Source, write: Callable[[Source], ModelCard]) -> None:
    pipeline = source.fit(np.ones(len(source.frame), dtype=bool))
    profile = describe_inputs(pipeline, source.sample.X)
    file = ShippedFile(write(source), profile, export_parameters(pipeline))
    path = MODELS / f"{source.specification.key}.json"
    path.write_text(_layout(msgspec.to_builtins(file)) + "\n", encoding="utf-8")
    print(f"Wrote {path.name}: {file.card.overall.rows:,} patients.")


def _layout(value: object, indent: str = "") -> str:
    """JSON with one row of a matrix on each line, at a precision that machines agree on."""
    if isinstance(value, float):
        return repr(float(f"{value:.7g}"))
    inner = indent + " "
    if isinstance(value, dict):
        ends, children = "{}", list(value.values())
        parts = [f'"{key}": {_layout(child, inner)}' for key, child in value.items()]
    elif isinstance(value, list | tuple):
        ends, children = "[]", list(value)
        parts = [_layout(child, inner) for child in value]
    else:
        return msgspec.json.encode(value).decode()
    if not any(isinstance(child, dict | list | tuple) for child in children):
        return f"{ends[0]}{', '.join(parts)}{ends[1]}"
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(parts) + f"\n{indent}{ends[1]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    data = parser.parse_args().data
    with threadpool_limits(1):
        _build(read_pima(data), _pima_card)
        _build(read_heart(data), _heart_card)
        _build(read_nhanes(data), _nhanes_card)


if __name__ == "__main__":
    main()
