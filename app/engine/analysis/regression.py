"""One linear or logistic model, on one data set or pooled over imputations by Rubin's rules."""

import gc
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from app.engine.analysis.plan import Estimate, Fit
from app.engine.analysis.variables import Variable
from app.engine.arrays import Floats, Mask
from app.engine.errors import InputError
from app.engine.wording import counted

# A log odds ratio's error, for a standard deviation of its term. Only separation gives more.
_SEPARATED = 10.0


def pool(estimates: Floats, variances: Floats, freedom: float) -> Estimate:
    """With Barnard and Rubin's degrees of freedom, from those of one complete data set."""
    m = len(estimates)
    between = (1 + 1 / m) * estimates.var(ddof=1)
    total = variances.mean() + between
    share = between / total
    observed = (freedom + 1) / (freedom + 3) * freedom * (1 - share)
    freedom = 1 / (share**2 / (m - 1) + 1 / observed)
    information = share + (1 - share) * 2 / (freedom + 3)
    return _estimate(estimates.mean(), total, freedom, float(information))


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """The outcome is the first variable. Only the `rows` are fitted."""

    variables: Sequence[Variable]
    rows: Mask

    @classmethod
    def of(cls, variables: Sequence[Variable], *, imputed: bool) -> "OutcomeModel":
        values = [variable.completed(0) if imputed else variable.values for variable in variables]
        return cls(variables, np.asarray(~np.isnan(values).any(axis=0)))

    @property
    def is_logistic(self) -> bool:
        return self.variables[0].levels is not None

    @cached_property
    def terms(self) -> list[tuple[str, int, int | None]]:
        """Each one's label, its variable's place, and its level. Absent levels have none."""
        terms = list[tuple[str, int, int | None]]()
        for place, variable in enumerate(self.variables[1:], 1):
            if variable.levels is None:
                terms.append((variable.label, place, None))
                continue
            present = np.unique(variable.values[self.rows])
            codes, labels = present[~np.isnan(present)].astype(int).tolist(), variable.level_labels
            if len(codes) < 2:
                raise InputError(f"{variable.label} has only one value among these patients.")
            terms += [
                (f"{variable.label}: {labels[code]} against {labels[codes[0]]}", place, code)
                for code in codes[1:]
            ]
        return terms

    def fit(self, title: str, data_sets: Iterable[Sequence[Floats]] | None = None) -> Fit:
        """Pooled over the data sets, or else on the recorded values."""
        count = int(self.rows.sum())
        if not count or count <= len(self.terms) + 1:
            raise InputError(
                f"Only {counted(count, 'patient')} can be used, too few for this model. "
                "Adjust for fewer columns."
            )
        freedom = count - len(self.terms) - 1
        recorded = [[variable.values for variable in self.variables]]
        fits = np.array([self._fit_one(each) for each in data_sets or recorded])
        estimates = {}
        for (label, _, _), (values, variances) in zip(self.terms, fits.T, strict=True):
            if not np.isfinite(variances).all():
                continue
            if len(fits) > 1:
                estimates[label] = pool(values, variances, freedom)
            else:
                freedom_used = np.inf if self.is_logistic else freedom
                estimates[label] = _estimate(values[0], variances[0], freedom_used)
        return Fit(title, count, estimates)

    def _fit_one(self, columns: Sequence[Floats]) -> Floats:
        """A line of coefficients and one of their variances, without the intercept."""
        from statsmodels.genmod.families import Binomial
        from statsmodels.genmod.generalized_linear_model import GLM
        from statsmodels.regression.linear_model import OLS

        y = columns[0][self.rows]
        if not np.ptp(y):
            raise InputError(f"{self.variables[0].label} is the same for all of these patients.")
        X = np.ones((len(y), len(self.terms) + 1), order="F")
        for at, (_, place, code) in enumerate(self.terms, 1):
            values = columns[place][self.rows]
            X[:, at] = values if code is None else values == code
        # Standardised, so that neither the rank nor separation depends on a column's unit.
        scales = X[:, 1:].std(axis=0)
        X[:, 1:] = (X[:, 1:] - X[:, 1:].mean(axis=0)) / np.where(scales > 0, scales, 1)
        self._require_full_rank(X)
        with warnings.catch_warnings(action="ignore"):  # Of separation, which is judged below.
            found = (GLM(y, X, Binomial()) if self.is_logistic else OLS(y, X, hasconst=True)).fit()
            errors = found.bse[1:]
        if self.is_logistic:
            # Each step of the fit leaves its copy of X in a cycle, and they add up to gigabytes.
            gc.collect(1)
            errors = np.where(errors < _SEPARATED, errors, np.nan)
        elif found.rsquared > 1 - 1e-12:
            raise InputError(f"The predictors give {self.variables[0].label} exactly.")
        return np.array([found.params[1:] / scales, (errors / scales) ** 2])

    def _require_full_rank(self, X: Floats) -> None:
        products = X.T @ X / len(X)
        for at, (label, _, _) in enumerate(self.terms, 2):
            if np.linalg.matrix_rank(products[:at, :at], 1e-10, hermitian=True) < at:
                raise InputError(
                    f"“{label}” never varies, or follows from the other predictors. Leave one out."
                )


def _estimate(
    value: float, variance: float, freedom: float, information: float | None = None
) -> Estimate:
    value, error = float(value), float(np.sqrt(variance))
    half = float(stats.t.ppf(0.975, freedom) * error)
    p = float(2 * stats.t.sf(abs(value) / error, freedom))
    return Estimate(value, error, value - half, value + half, p, information)
