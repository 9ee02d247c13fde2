"""The imputers beside miceforest and missForest: error, coverage, speed and the outcome leak.

python -m benchmarks.imputation [--data FOLDER] [--quick | --part NAME ...]
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import miceforest
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.model_selection import cross_val_score

from app.engine.library import repair
from app.engine.repair.choices import Imputer, make_imputer
from app.engine.repair.filling import BlankFiller
from app.engine.tables.frames import table_from_frame
from benchmarks.parts import make_parser, print_header, print_line, timed

BLOCKS = (
    ["height_cm", "weight_kg", "bmi", "waist_cm"],
    ["systolic_bp", "diastolic_bp", "pulse"],
    ["total_cholesterol_mg_dl", "hdl_mg_dl"],
)
NHANES_COLUMNS = ["age", *(name for block in BLOCKS for name in block)]
OUTCOMES = {"pima": "Outcome", "liver": "selector", "fitness": "class", "framingham": "TenYearCHD"}
CATEGORIES = {
    "cleveland": ["sex", "cp", "restecg", "exang", "slope", "thal"],
    "framingham": ["male", "education", "currentSmoker"],
    "fitness": ["gender", "class"],
}
REPEATED = {  # The patient's column, the visit's, and the measures that are hidden.
    "published/framingham-teaching.csv": "RANDID PERIOD TOTCHOL SYSBP DIABP BMI HEARTRTE GLUCOSE",
    "wild/pbcseq.csv": "id day bili albumin alk.phos ast platelet protime",
}
RATES = (0.1, 0.3, 0.5)
ACCURACY_ROWS = 1_000  # missForest takes minutes on more.

Cohort = tuple[pd.DataFrame, pd.Series]
Method = Callable[[pd.DataFrame, pd.Series], Any]


def ours(choice: Imputer) -> Method:
    return lambda X, y: make_imputer(choice).fit_transform(X, y)


def mice_forest(X: pd.DataFrame, y: pd.Series | None) -> Any:
    """It has no default number of rounds, so it gets the five of R's mice.

    Mean matching is off, because it adds error on purpose.
    """
    X = X.set_axis([f"c{at}" for at in range(X.shape[1])], axis="columns")
    kernel = miceforest.ImputationKernel(
        X, mean_match_candidates=0, save_all_iterations_data=False, random_state=0
    )
    kernel.mice(5)
    return kernel.complete_data()


def miss_forest(X: pd.DataFrame, y: pd.Series) -> Any:
    """missForest's defaults: ten rounds, 100 trees, and the square root of the columns a split."""
    forest = RandomForestRegressor(max_features="sqrt", random_state=0)
    return IterativeImputer(forest, random_state=0).fit_transform(X)


def published_rfcm(X: pd.DataFrame, y: pd.Series) -> Any:
    """The class means stay in the rows that are estimated, and carry the outcome into them."""
    filled = X.fillna(X.groupby(y).transform("mean"))
    for name in filled.corrwith(y).abs().sort_values(ascending=False).index:
        if (blank := X[name].isna()).any():
            others = filled.drop(columns=name)
            forest = RandomForestRegressor(random_state=0).fit(others[~blank], X[name][~blank])
            filled.loc[blank, name] = forest.predict(others[blank])
    return filled


def nhanes(data: Path, rows: int) -> Cohort:
    """Beyond the rows that there are, rows are drawn again with noise, so that none is a copy."""
    table = pd.read_csv(data / "nhanes-2011-2016.csv").dropna(subset=[*NHANES_COLUMNS, "diabetes"])
    repeat = rows > len(table)
    table = table.sample(rows, replace=repeat, random_state=0, ignore_index=True)
    X = table[NHANES_COLUMNS].astype(float)
    if repeat:
        X += (np.random.default_rng(0).normal(size=X.shape) * 0.2 * X.std().to_numpy()).round(1)
    return X, table["diabetes"]


def clean_table(data: Path, name: str) -> Cohort:
    """The complete rows of the table's measurements."""
    table = pd.read_csv(data / "clean" / f"{name}.csv").dropna()
    table = table.sample(min(len(table), ACCURACY_ROWS), random_state=0, ignore_index=True)
    numbers = table.drop(columns=OUTCOMES[name]).select_dtypes("number").astype(float)
    return numbers.loc[:, numbers.nunique() > 10], table[OUTCOMES[name]]


def hide(X: pd.DataFrame, rate: float, seed: int = 0) -> pd.DataFrame:
    return X.mask(np.random.default_rng(seed).random(X.shape) < rate)


def error(X: pd.DataFrame, holed: pd.DataFrame, filled: Any) -> float:
    """The root mean square error of the hidden cells, in standard deviations."""
    misses = ((np.asarray(filled) - X) / X.std()).to_numpy()[holed.isna() & X.notna()]
    return float(np.sqrt(np.mean(misses**2)))


def coverage(X: pd.DataFrame, estimates: dict[Any, pd.DataFrame]) -> float:
    inside = [X[name][it.index].between(it["low"], it["high"]) for name, it in estimates.items()]
    return float(pd.concat(inside).mean())


def accuracy(data: Path) -> None:
    cohorts = {name: clean_table(data, name) for name in OUTCOMES}
    cohorts["nhanes"] = nhanes(data, ACCURACY_ROWS)
    print_header(["Table", "Hidden", *Imputer, "miceforest", "missForest"])
    covered: dict[Imputer, list[float]] = {choice: [] for choice in Imputer}
    for name, (X, y) in cohorts.items():
        for rate in RATES:
            holed = hide(X, rate)
            fitted = {choice: make_imputer(choice).fit(holed, y) for choice in Imputer}
            results = [imputer.transform(holed) for imputer in fitted.values()]
            results += [mice_forest(holed, y), miss_forest(holed, y)]
            print_line([name, f"{rate:.0%}", *(f"{error(X, holed, it):.3f}" for it in results)])
            for choice, imputer in fitted.items():
                covered[choice].append(coverage(X, imputer.estimate(holed)))
    print_header(["Coverage of the 90% intervals", "Lowest", "Mean", "Highest"])
    for choice, shares in covered.items():
        print_line([choice, *(f"{summary(shares):.1%}" for summary in (min, np.mean, max))])


def visits(data: Path) -> None:
    """15% of the measures' recorded cells are hidden in the whole file, with each of ten seeds."""
    print_header(["Table", "The patient's own mean", "RFCM without visits", "RFCM"])
    for file, names in REPEATED.items():
        patient, visit, *measures = names.split()
        frame = pd.read_csv(data / file)
        X, errors = frame[measures], []
        for seed in range(10):
            holed = hide(X, 0.15, seed)
            own = holed.fillna(holed.groupby(frame[patient]).transform("mean"))
            whole = frame.assign(**holed)
            alone = repair(whole.drop(columns=[patient, visit]), apply=None, imputer="rfcm").frame
            results = own, alone, repair(whole, apply=None, imputer="rfcm", id=patient).frame
            errors.append([error(X, holed, it[measures].fillna(holed.mean())) for it in results])
        print_line([Path(file).stem, *(f"{it:.3f}" for it in np.mean(errors, axis=0))])


def categories(data: Path) -> None:
    """The share of hidden labels that were wrong, and that RFCM's label sets held."""
    print_header(["Table", "Hidden", *Imputer, "miceforest", "RFCM's coverage"])
    for name, labelled in CATEGORIES.items():
        X = pd.read_csv(data / "clean" / f"{name}.csv").dropna()
        X = X.sample(min(len(X), ACCURACY_ROWS), random_state=0, ignore_index=True)
        X = X.astype(dict.fromkeys(labelled, str)).astype(dict.fromkeys(labelled, "category"))
        for rate in RATES:
            holed = hide(X, rate)
            fitted = {choice: make_imputer(choice).fit(holed) for choice in Imputer}
            results = [imputer.transform(holed) for imputer in fitted.values()]
            results.append(mice_forest(holed, None).set_axis(X.columns, axis="columns"))
            truth, hidden = X[labelled].to_numpy(), holed[labelled].isna().to_numpy()
            wrong = [(it[labelled].to_numpy() != truth)[hidden].mean() for it in results]
            estimates = fitted[Imputer.RFCM].estimate(holed)
            held = [
                X[column][row] in labels.split("|")
                for column in labelled
                for row, labels in estimates[column]["labels"].items()
            ]
            print_line([name, f"{rate:.0%}", *(f"{it:.1%}" for it in (*wrong, np.mean(held)))])


def speed(data: Path) -> None:
    methods = {"rfcm": ours(Imputer.RFCM), "miceforest": mice_forest}
    X, y = nhanes(data, 200)
    for method in methods.values():  # Load the libraries and the compiled code.
        method(hide(X, 0.1), y)
    print_header(["Rows", "Imputer", "Seconds", "CPU seconds", "Error"])
    for rows in (10_000, 200_000):
        X, y = nhanes(data, rows)
        holed = hide(X, 0.1)
        for name, method in methods.items():
            filled, *times = timed(partial(method, holed, y))
            figures = [*(f"{it:.2f}" for it in times), f"{error(X, holed, filled):.3f}"]
            print_line([f"{rows:,}", name, *figures])


def scale(data: Path) -> None:
    """A table's whole filling, with the structural tests, the intervals and the written values."""
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(20_000, 5)) @ rng.normal(size=(5, 200)) + rng.normal(size=(20_000, 200))
    print_header(["Rows", "Columns", "Estimates", "Seconds to learn", "Seconds to fill"])
    for X in (nhanes(data, 1_000_000)[0], pd.DataFrame(100 + 5 * wide).add_prefix("c")):
        table = table_from_frame(hide(X.round(1), 0.1))
        start = time.perf_counter()
        filler = BlankFiller.learn(table)
        learnt = time.perf_counter()
        count = len(filler.fill(table).cells)
        seconds = learnt - start, time.perf_counter() - learnt
        print_line([*(f"{it:,}" for it in (*X.shape, count)), *(f"{it:.1f}" for it in seconds)])


def leak(data: Path) -> None:
    """How well a shuffled outcome can be predicted after imputing. Chance is 0.5."""
    X, _ = nhanes(data, 1_000)
    methods = {
        "RFM": ours(Imputer.RFM),
        "RFCM": ours(Imputer.RFCM),
        "RFCM as published": published_rfcm,
    }
    print_header(["Imputer", "AUC for a shuffled outcome"])
    for name, method in methods.items():
        scores = []
        for seed in range(5):
            rng = np.random.default_rng(seed)
            holed, y = X.copy(), pd.Series(rng.permutation(len(X)) % 2)
            for block in BLOCKS:
                holed.loc[rng.random(len(X)) < 0.5, block] = np.nan
            judge = RandomForestClassifier(random_state=seed)
            scores += list(cross_val_score(judge, method(holed, y), y, scoring="roc_auc"))
        print_line([name, f"{np.mean(scores):.3f}"])


def main() -> None:
    parser = make_parser(__doc__)
    parts = {part.__name__: part for part in (accuracy, visits, categories, leak, speed, scale)}
    parser.add_argument("--part", choices=parts, nargs="+", default=parts, help="by default, all")
    parser.add_argument("--quick", action="store_true", help="only the speed and the scale")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="miceforest|lightgbm|sklearn")
    for name in ("speed", "scale") if options.quick else options.part:
        parts[name](options.data)


if __name__ == "__main__":
    main()
