"""What every imputer shares: scikit-learn's interface, sampling, limits, precision, intervals."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from app.engine.detect.findings import RIVAL_SEPARATOR
from app.engine.errors import InputError
from app.engine.repair.calibration import Calibration
from app.engine.repair.coding import Coding, LabelCoding, Matrix, NumberCoding
from app.engine.repair.positions import Rows
from app.engine.repair.sampling import sample_rows
from app.engine.repair.trials import Filler, run_trials
from app.engine.wording import plain_number

CHUNK_CELLS = 2_000_000  # Bounds the working memory, whatever the number of rows.


class TableImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, ABC):
    """Fills the blanks in columns of numbers and categories, and changes nothing else.

    An estimate has the range, the usual sign and the precision of its column's values, and lies in
    no gap between them. A row's estimates depend on that row alone. A column that had no value in
    `fit` stays blank. The result is an array, or a data frame where `X` is one that holds labels.

    Parameters
    ----------
    columns : the names or positions of the columns to fill; by default all.
    categorical : the names or positions of columns whose numbers are codes.
    max_samples : how many rows to learn from.
    random_state : the seed. It is fixed by default, so that a repair can be repeated.

    Attributes
    ----------
    accuracy_ : for each column's name or position, its `Accuracy` on hidden cells.
    """

    def __init__(
        self,
        *,
        columns: Collection[str | int] | None = None,
        categorical: Collection[str | int] = (),
        max_samples: int = 20_000,
        random_state: Any = 0,
    ) -> None:
        self.columns = columns
        self.categorical = categorical
        self.max_samples = max_samples
        self.random_state = random_state

    @abstractmethod
    def _learn(self, matrix: Matrix, targets: list[slice], outcome: Any, seed: int) -> Filler:
        """Learn to fill these blocks of the matrix. `outcome` is an array, or None."""

    def fit(self, X: Any, y: Any = None) -> Self:
        columns = self._read(X, reset=True)
        check_consistent_length(columns[0], y)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        rng = np.random.default_rng(seed)

        wanted = self._positions(self._keys if self.columns is None else self.columns)
        recorded = [pd.notna(columns[position]) for position in wanted]
        rows = sample_rows(recorded, len(columns[0]), self.max_samples, rng)
        columns = [values[rows] for values in columns]
        outcome = None if y is None else np.asarray(y).reshape(len(np.asarray(y)), -1)[rows, 0]

        codes = self._positions(self.categorical)
        categorical = [values.dtype == object or at in codes for at, values in enumerate(columns)]
        self.coding_ = Coding.learn(columns, categorical)
        self.targets_ = [position for position in wanted if position in self.coding_.columns]
        matrix = self.coding_.encode(columns)
        blocks = [self.coding_.blocks[position] for position in self.targets_]

        def learn(rows: Rows) -> Filler:
            return self._learn(
                matrix[rows], blocks, None if outcome is None else outcome[rows], seed
            )

        self.calibrations_: dict[int, Calibration] = {}
        if self.targets_:
            self.filler_, self.calibrations_ = run_trials(
                learn, columns, matrix, self.coding_, self.targets_, rng
            )
        self.accuracy_ = {self._keys[at]: it.accuracy for at, it in self.calibrations_.items()}
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        columns = self._read(X, reset=False)
        filled = [values.copy() for values in columns]
        for target, rows, block, _ in self._fill(columns):
            estimates = self.coding_.columns[target].decode(block)
            filled[target] = filled[target].astype(estimates.dtype, copy=False)
            filled[target][rows] = estimates
        if all(values.dtype != object for values in filled):
            return np.column_stack(filled)
        frame = pd.DataFrame(dict(enumerate(filled)), index=getattr(X, "index", None))
        return frame.set_axis(self._keys, axis="columns")

    def estimate(self, X: Any) -> dict[str | int, pd.DataFrame]:
        """For each column, its estimates with their 90% intervals, indexed by row position.

        A number has `value`, `low` and `high`. A category has `value` and `labels`: those that
        cannot be ruled out, joined by "|".
        """
        check_is_fitted(self)
        parts: dict[int, list[list[Matrix]]] = {}
        for target, rows, block, spread in self._fill(self._read(X, reset=False)):
            parts.setdefault(target, []).append([rows, block, spread])
        keys, estimates = self._keys, {}
        for target, chunks in parts.items():
            rows, block, spread = (np.concatenate(it) for it in zip(*chunks, strict=True))
            fields = self._with_interval(target, block, spread)
            estimates[keys[target]] = pd.DataFrame(fields, index=rows)
        return estimates

    def number_coding(self, column: str | int) -> NumberCoding | None:
        """The range and precision that were learnt for a column, if it held numbers."""
        coding = self.coding_.columns.get(self._positions([column])[0])
        return coding if isinstance(coding, NumberCoding) else None

    def _with_interval(self, target: int, block: Matrix, spread: Matrix) -> dict[str, Any]:
        column, calibration = self.coding_.columns[target], self.calibrations_.get(target)
        value = column.decode(block)
        if isinstance(column, LabelCoding):
            possible = block >= (calibration.lower if calibration else -np.inf)
            possible[np.arange(len(block)), block.argmax(axis=1)] = True
            codes, sets = pd.factorize(possible @ (1 << np.arange(column.width)))
            words = [plain_number(it) if isinstance(it, float) else str(it) for it in column.labels]
            texts = [
                RIVAL_SEPARATOR.join(word for at, word in enumerate(words) if bits >> at & 1)
                for bits in sets
            ]
            return {"value": value, "labels": np.array(texts, dtype=object)[codes]}
        reach = calibration.reach(spread) if calibration else (-np.inf, np.inf)
        low, high = (column.as_recorded(value + end) for end in reach)
        return {"value": value, "low": low, "high": high}

    def _fill(self, columns: Sequence[NDArray[Any]]) -> Iterator[tuple[int, Rows, Matrix, Matrix]]:
        blank = {target: pd.isna(columns[target]) for target in self.targets_}
        incomplete = np.flatnonzero(np.logical_or.reduce(list(blank.values())))
        step = CHUNK_CELLS // (1 + sum(column.width for column in self.coding_.columns.values()))
        for start in range(0, len(incomplete), step):
            rows = incomplete[start : start + step]
            filled, spread = self.filler_.fill(self.coding_.encode([it[rows] for it in columns]))
            for target in self.targets_:
                here, block = blank[target][rows], self.coding_.blocks[target]
                if here.any():
                    yield target, rows[here], filled[here, block], spread[here, block.start]

    def _read(self, X: Any, *, reset: bool) -> list[NDArray[Any]]:
        """Each column as floats, or as objects where it holds labels."""
        if not isinstance(X, pd.DataFrame) or X.empty:
            X = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
            return list(X.T)
        validate_data(self, X, reset=reset, skip_check_array=True)
        columns = [_as_array(series) for _, series in X.items()]
        if not reset:  # A chunk whose numbers are all blank may arrive as objects.
            for position, column in self.coding_.columns.items():
                if columns[position].dtype == object and not isinstance(column, LabelCoding):
                    columns[position] = _as_array(pd.to_numeric(X.iloc[:, position]))
        return columns

    @property
    def _keys(self) -> list[Any]:
        return list(getattr(self, "feature_names_in_", range(self.n_features_in_)))

    def _positions(self, chosen: Collection[str | int]) -> list[int]:
        known: dict[Any, int] = {position: position for position in range(self.n_features_in_)}
        known |= {key: position for position, key in enumerate(self._keys)}
        if unknown := [key for key in chosen if key not in known]:
            raise InputError(f"The table has no column named {unknown[0]!r}.")
        return sorted({known[key] for key in chosen})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _as_array(series: pd.Series) -> NDArray[Any]:
    series = series.infer_objects() if series.dtype == object else series
    if not is_numeric_dtype(series):
        return np.asarray(series.to_numpy(dtype=object))
    numbers: Matrix = series.to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(numbers).any():
        raise InputError(f"The column {series.name!r} holds infinity, which cannot be learnt from.")
    return numbers
