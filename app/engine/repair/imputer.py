"""What every imputer shares: scikit-learn's interface, sampling, limits, precision, intervals."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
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
from app.engine.repair.trials import CHUNK_CELLS, Filler, narrow, run_trials
from app.engine.wording import plain_number


class TableImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, ABC):
    """Fills the blanks in columns of numbers and categories, and changes nothing else.

    An estimate has the range, the usual sign and the precision of its column's values, and lies in
    no gap between them. A row's estimates depend on that row alone. A column that had no value in
    `fit` stays blank. The result is an array, or a data frame where `X` is one that holds labels.
    `RFCMImputer` lists the parameters.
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
        if len(rows) < len(columns[0]):
            columns = [values[rows] for values in columns]
        outcome = None if y is None else np.asarray(y).reshape(len(np.asarray(y)), -1)[rows, 0]

        codes = set(self._positions(self.categorical))
        categorical = [values.dtype == object or at in codes for at, values in enumerate(columns)]
        self.coding_ = Coding.learn(columns, categorical)
        self.targets_ = [position for position in wanted if position in self.coding_.columns]
        matrix = self.coding_.encode(dict(enumerate(columns)), len(rows))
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
        keys = self._keys
        self.accuracy_ = {keys[at]: it.accuracy for at, it in self.calibrations_.items()}
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        columns = self._read(X, reset=False)
        filled = [values.copy() for values in columns]
        for target, rows, block, _ in self._fill(dict(enumerate(columns))):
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
        cannot be ruled out, joined by "|". A data frame may hold only the `needed_columns`.
        """
        check_is_fitted(self)
        parts: dict[int, list[list[Matrix]]] = {}
        for target, rows, block, spread in self._fill(self._read_needed(X)):
            parts.setdefault(target, []).append([rows, block, spread])
        keys, estimates = self._keys, {}
        for target, chunks in parts.items():
            rows, block, spread = (np.concatenate(it) for it in zip(*chunks, strict=True))
            fields = self._with_interval(target, block, spread)
            estimates[keys[target]] = pd.DataFrame(fields, index=rows)
        return estimates

    def needed_columns(self) -> list[Any]:
        """The names or positions of those that are filled or drawn on, in order."""
        if not self.targets_:
            return []
        keys = self._keys
        return [keys[at] for at in narrow(self.filler_, self.coding_, self.targets_)[1].columns]

    def number_codings(self) -> dict[Any, NumberCoding]:
        """The range and precision that were learnt for each column that held numbers."""
        keys, codings = self._keys, self.coding_.columns
        return {keys[at]: it for at, it in codings.items() if isinstance(it, NumberCoding)}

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

    def _fill(
        self, columns: Mapping[int, NDArray[Any]]
    ) -> Iterator[tuple[int, Rows, Matrix, Matrix]]:
        if not self.targets_:
            return
        blank = {target: pd.isna(columns[target]) for target in self.targets_}
        incomplete = np.flatnonzero(np.logical_or.reduce(list(blank.values())))
        filler, coding = narrow(self.filler_, self.coding_, self.targets_)
        step = CHUNK_CELLS // (1 + len(coding.owners))
        for start in range(0, len(incomplete), step):
            rows = incomplete[start : start + step]
            chunk = {position: columns[position][rows] for position in coding.columns}
            filled, spread = filler.fill(coding.encode(chunk, len(rows)))
            for target in self.targets_:
                here, block = blank[target][rows], coding.blocks[target]
                if here.any():
                    yield target, rows[here], filled[here, block], spread[here, block.start]

    def _read_needed(self, X: Any) -> dict[int, NDArray[Any]]:
        if isinstance(X, pd.DataFrame) and list(X) == (needed := self.needed_columns()):
            positions = zip(self._positions(needed), X.items(), strict=True)
            return {at: self._as_learnt(at, series) for at, (_, series) in positions}
        return dict(enumerate(self._read(X, reset=False)))

    def _read(self, X: Any, *, reset: bool) -> list[NDArray[Any]]:
        """Each column as floats, or as objects where it holds labels."""
        if not isinstance(X, pd.DataFrame) or X.empty:
            X = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
            return list(X.T)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            return [_as_array(series) for _, series in X.items()]
        return [self._as_learnt(at, series) for at, (_, series) in enumerate(X.items())]

    def _as_learnt(self, position: int, series: pd.Series) -> NDArray[Any]:
        """A chunk whose numbers are all blank may arrive as objects."""
        values = _as_array(series)
        if values.dtype == object and isinstance(self.coding_.columns.get(position), NumberCoding):
            return _as_array(pd.to_numeric(series))
        return values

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
