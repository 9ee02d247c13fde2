"""The rows that are compared: their sites, their weights, and what their patients explain."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.codebook.display import Display
from app.engine.codebook.evaluation import Evaluator
from app.engine.detect.records.headers import Topic, topic_of
from app.engine.detect.records.keys import cell_keys, first_positions
from app.engine.detect.records.patients import first_of_patients
from app.engine.detect.records.timeline import clock_column, read_times
from app.engine.detect.sites.signals import WHOLE_COHORT, Aspect, Plot, Signal
from app.engine.plausibility.messages import in_sentence
from app.engine.tables.columns import Column, ColumnRole, Mark
from app.engine.tables.meaning import vocabulary as words
from app.engine.tables.measured import measured
from app.engine.tables.sites import NO_SITE, sites_of
from app.engine.tables.table import Table

LEAST_PATIENTS = 5
# Beyond these the honest differences between sites, and not chance, limit what can be told.
_ROWS_A_SITE, _ROWS_IN_ALL = 1500, 30_000
_PATIENTS_A_SITE, _RUN_ROWS = 30, 10
MOST_OCCASIONS, _KNOTS = 12, (0.02, 0.15, 0.4, 0.6, 0.8, 0.98)


class Study:
    """What is known of each row, whichever column is compared."""

    def __init__(self, table: Table) -> None:
        self.table, self.sites = table, sites_of(table)
        self.display = Display(Evaluator(table))
        self.site_count = len(self.sites.names)
        # Rows that have no site form one more group, which is never named.
        self.site = np.where(self.sites.codes == NO_SITE, self.site_count, self.sites.codes)
        self.patient = first_of_patients(table)
        self.has_visits = bool((self.patient != np.arange(table.row_count)).any())
        self._draws = np.random.default_rng(0).random(table.row_count)[self.patient]

    @cached_property
    def patient_at_site(self) -> Indexes:
        """For each row, the position of its patient's first row at the same site."""
        if (self.site == self.site[self.patient]).all():
            return self.patient
        return first_positions(self.patient * (self.site_count + 1) + self.site)

    def count_patients(self, rows: Indexes) -> Indexes:
        """Among these rows, at each site and last at none."""
        if self.has_visits:
            is_first = np.zeros(len(self.site), bool)
            is_first[self.patient_at_site[rows]] = True
            rows = np.flatnonzero(is_first)
        return np.bincount(self.site[rows], minlength=self.site_count + 1)

    @cached_property
    def clock(self) -> Column | None:
        return clock_column(self.table)

    @cached_property
    def days(self) -> Floats:
        assert self.clock
        return read_times(self.table, self.clock)

    @cached_property
    def case_mix(self) -> dict[str, Floats]:
        """Age and sex, where the table has them, on all of a patient's rows."""
        table, found = self.table, {}
        if age := next((column for column in table.measurements if column.is_age), None):
            found["age"] = measured(table, age)
        if sex := next(
            (c for c in table.with_role(ColumnRole.CATEGORY) if topic_of(c) is Topic.SEX), None
        ):
            codes = pd.Series(cell_keys(table, sex))[table.cell_marks(sex.name) == Mark.VALUE]
            found["sex"] = (
                (codes == codes.mode().min()).reindex(range(table.row_count)).to_numpy(float)
            )
        for name, values in found.items():
            known, of_patient = ~np.isnan(values), np.full(len(values), np.nan)
            of_patient[self.patient[known]] = values[known]
            found[name] = np.where(known, values, of_patient[self.patient])
        return found

    @cached_property
    def of_other_ages(self) -> Mask:
        """For each site, whether the others have hardly anybody of its median age."""
        ages, found = self.case_mix.get("age"), np.zeros(self.site_count + 1, bool)
        if ages is not None and self.site_count > 1:
            sample = self.sample(np.flatnonzero(~np.isnan(ages)))
            ages, ends = (
                ages[sample.rows],
                np.quantile(ages[sample.rows], [0.25, 0.75]) if len(sample.rows) else (0, 0),
            )
            medians = pd.Series(ages).groupby(sample.site).median()
            for site, median in medians[~medians.between(*ends)].items():
                others = ages[sample.site != site]
                found[site] = min(np.mean(others <= median), np.mean(others >= median)) < _KNOTS[0]
        return found & (np.bincount(self.site, minlength=len(found)) >= LEAST_PATIENTS)

    @cached_property
    def _days_in_study(self) -> Floats:
        first = np.full(len(self.days), np.inf)
        np.minimum.at(first, self.patient, np.nan_to_num(self.days, nan=np.inf))
        return self.days - first[self.patient]

    def covariates(self, rows: Indexes, by_date: bool) -> Floats:
        """A line for each of sex, a piece of age, a visit and the time in the study; no NaN."""
        lines = [values[rows] for values in self.case_mix.values()]
        if "age" in self.case_mix:
            lines += _pieces(lines.pop(0))
        if by_date and self.clock:
            lines += _pieces(self.days[rows])
        occasions = self.display.occasions[rows]
        common = np.argsort(-np.bincount(occasions))[:MOST_OCCASIONS]
        lines += [occasions == each for each in common]
        if self.clock and self.has_visits:  # Treatment and illness change a patient's values too.
            lines.append(np.log1p(self._days_in_study[rows]))
        X = np.array(lines, float)
        for line in X:
            if (is_unknown := np.isnan(line)).any():
                line[is_unknown] = 0 if is_unknown.all() else line[~is_unknown].mean()
        X -= X.mean(axis=1, keepdims=True)
        return X

    def sample(self, rows: Indexes) -> "Sample":
        """These rows or, at a large site, those of some of its patients."""
        if len(rows) <= self.most_rows:
            return Sample(self, rows)
        site = self.site[rows]
        sizes = np.bincount(site, minlength=self.site_count + 1)
        if self.has_visits and sizes.max() > self.most_rows:
            least = _PATIENTS_A_SITE / np.maximum(self.count_patients(rows), 1)
            share = self.most_rows / np.maximum(sizes, 1)
            # Long series would leave a site too few patients, so more are taken, each in part.
            if (share < np.minimum(least, 1)).any():
                taken = np.maximum(share, least.clip(max=1))
                is_kept = self._run_draws[rows] < (share / taken)[site]
                return Sample(self, rows[is_kept & (self._draws[rows] < taken[site])])
        return Sample(self, rows[self._draws[rows] * sizes[site] < self.most_rows])

    @property
    def most_rows(self) -> int:
        """About how many of one site's rows a comparison takes."""
        return max(_ROWS_A_SITE, _ROWS_IN_ALL // max(self.site_count, 1))

    @cached_property
    def _run_draws(self) -> NDArray[np.float32]:
        """One for each run of a patient's rows, since a copy is told by the row before it."""
        order, draws = np.argsort(self.patient, kind="stable"), np.empty(len(self.site), np.float32)
        runs = np.random.default_rng(1).random(len(order) // _RUN_ROWS + 1, np.float32)
        draws[order] = runs.repeat(_RUN_ROWS)[: len(order)]
        return draws

    def name(self, site: int) -> tuple[str, str]:
        """As the file writes it and as people are shown it."""
        if site == self.site_count:
            return WHOLE_COHORT, "All sites" if self.site_count > 1 else "Whole cohort"
        name, label = self.sites.names[site], self.sites.labels[site]
        assert self.table.site
        if self._is_observer:
            return name, f"{self.table.site.title} {label}"
        return name, f"Site {label}" if label[:1].isdigit() else label

    def at(self, site: int) -> str:
        """The opening of a sentence: `At York`."""
        if site == self.site_count:
            return "Across the cohort"
        label, own = self.name(site)[1], self.sites.labels[site]
        label = in_sentence(label.removesuffix(own)) + own
        return f"{'With' if self._is_observer else 'At'} {label}"

    @cached_property
    def _is_observer(self) -> bool:
        return bool(self.table.site and words.says(words.OBSERVER, self.table.site.name))


@dataclass(frozen=True, eq=False)
class Sample:
    study: Study
    rows: Indexes
    by_date: bool = False  # Whether the calendar is among the covariates.

    @cached_property
    def site(self) -> Indexes:
        return self.study.site[self.rows]

    @cached_property
    def weights(self) -> Floats:
        """A patient counts once at a site, and their rows share that weight."""
        if not self.study.has_visits:
            return np.ones(len(self.rows))
        codes = pd.factorize(self.study.patient_at_site[self.rows])[0]
        return np.asarray(1 / np.bincount(codes)[codes])

    @cached_property
    def patients(self) -> Floats:
        """At each site, and last among the rows that have none."""
        return self.study.count_patients(self.rows).astype(float)

    @cached_property
    def comparable(self) -> Indexes:
        """The sites that have enough patients, if there are two."""
        sites = np.flatnonzero(self.patients[:-1] >= LEAST_PATIENTS)
        return sites if len(sites) > 1 else sites[:0]

    def means(self, y: Floats | Mask) -> Floats:
        weighted = self.weights * y if self.study.has_visits else y
        totals = np.bincount(self.site, weighted, len(self.patients))
        return totals / np.maximum(self.patients, 1)

    def mean(self, y: Floats | Mask) -> float:
        return float(self.weights @ y / max(self.weights.sum(), 1))

    def signal(
        self,
        site: int,
        column: Column | None,
        aspect: Aspect,
        p: float,
        size: float,
        clause: str,
        plot: Plot,
    ) -> Signal:
        (name, label), reason = self.study.name(site), f"{self.study.at(site)}, {clause}."
        about = column.name if column else ""
        return Signal(name, label, about, aspect, max(float(p), 1e-300), float(size), reason, plot)

    def within(self, y: Floats) -> Floats:
        return y - self.means(y)[self.site]

    def explained(self, y: Floats | Mask) -> Floats:
        """The part of `y` that the covariates predict, about 0.

        It is fitted within sites, so that no site's own fault passes for an effect of its patients.
        """
        X, inverse, _ = self._regression
        return np.asarray(inverse @ (X @ (self.weights * self.within(np.asarray(y, float)))) @ X)

    @cached_property
    def freedom(self) -> float:
        """The patients, less what the sites' means and the covariates use up."""
        _, inverse, gram = self._regression
        used = np.count_nonzero(self.patients) + (inverse * gram).sum()
        return max(self.patients.sum() - used, 1)

    @cached_property
    def _regression(self) -> tuple[Floats, Floats, Floats]:
        """X; the inverse of its Gram matrix within sites, with a ridge; and that matrix."""
        X = self.study.covariates(self.rows, self.by_date)
        means = np.array([self.means(line) for line in X])
        squares = X @ X.T
        weighted = (X * self.weights) @ X.T if self.study.has_visits else squares
        gram = weighted - (means * self.patients) @ means.T
        # The ridge is the weight of a few patients, and keeps a rare visit from explaining itself.
        ridge = LEAST_PATIENTS * np.diag(squares.diagonal() / len(self.rows) + 1e-9)
        return X, np.linalg.inv(gram + ridge), gram


def _pieces(values: Floats) -> list[Floats]:
    """The terms of a line that bends at some quantiles, and is flat at both ends."""
    if np.isnan(values).all():
        return []
    knots = np.nanquantile(values, _KNOTS)
    return list(np.clip(values, knots[:-1, None], knots[1:, None]))
