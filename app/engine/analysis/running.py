"""An analysis from start to end."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from app.engine.analysis.methods import methods_paragraph
from app.engine.analysis.missingness import commonest_patterns, describe_missing
from app.engine.analysis.patients import PatientTable, Widener, usual_baseline, visits_of
from app.engine.analysis.plan import Analysis, Cleaning, Fit, Plan, Regression
from app.engine.analysis.regression import OutcomeModel
from app.engine.analysis.shifting import shift_imputations
from app.engine.analysis.table_one import make_table_one
from app.engine.analysis.variables import Variable, analysable, is_score
from app.engine.detect.records.patients import Patients, repeats
from app.engine.errors import InputError
from app.engine.progress import Progress, counting, silent, stage
from app.engine.repair.eligibility import arm_column
from app.engine.repair.multiple import Imputations, impute_table, why_never_imputed
from app.engine.tables.columns import ColumnRole, Mark
from app.engine.tables.table import Table
from app.engine.wording import counted, listed

_EVENTS_A_TERM = 10


@dataclass(frozen=True, eq=False)
class Data:
    """What the download holds beside the results."""

    table: Table  # A row for each patient.
    variables: list[Variable]
    imputations: Imputations


class Frame:
    """How a plan turns the cleaned table, or its upload, into variables."""

    def __init__(self, table: Table, plan: Plan) -> None:
        table.refuse_imputations()
        self.plan, self._levels, self.visits = plan, analysable(table), visits_of(table)
        if unfit := [name for name in plan.columns if name not in self._levels]:
            raise InputError(f"{unfit[0]!r} holds neither numbers nor a few categories.")
        if plan.group and self._levels[plan.group] is None:
            raise InputError(f"{plan.group!r} holds numbers, so it cannot divide Table 1.")
        if plan.outcome and plan.event is None and is_score(table, plan.outcome):
            self._levels = self._levels | {plan.outcome: None}
        if plan.outcome and plan.event not in (self._levels[plan.outcome] or [None]):
            raise InputError("A logistic model needs one of its outcome's values as the event.")
        self.baseline = plan.baseline or usual_baseline(self.visits)
        self.visit = plan.visit or next(reversed(self.visits), "")
        self._varying = []
        if self.visits:
            widener = Widener(table, self.visits, self.baseline, self.visit)
            names = (column.name for column in table.columns)
            self._varying = [n for n in names if widener.varies(n, is_outcome=n == plan.outcome)]
        is_later = plan.outcome in self._varying and self.visit != self.baseline
        if plan.outcome in plan.predictors and not is_later:
            raise InputError(f"{plan.outcome!r} is the outcome, so it cannot be a predictor too.")

    def patients(self, table: Table) -> PatientTable:
        if not self.visits:
            return PatientTable(table, self.plan.outcome, {})
        return Widener(table, self.visits, self.baseline, self.visit).widen(
            self._varying, self.plan
        )

    def variables(self, patients: PatientTable) -> dict[str, Variable]:
        table, found = patients.table, {}
        for name in self.plan.columns:
            found[name] = Variable.of(table, name, is_factor=self._levels[name] is not None)
        if patients.visits and (outcome := self.plan.outcome):
            own = found[outcome]
            for name, visit in ({outcome: self.visits[self.baseline]} | patients.visits).items():
                later = Variable.of(table, name, is_factor=own.levels is not None)
                label = own.label.replace(own.column.label, f"{own.column.label} at {visit}", 1)
                found[name] = replace(later, label=label)
        return found

    def modelled(self, patients: PatientTable, variables: dict[str, Variable]) -> list[Variable]:
        outcome, event = variables[patients.outcome or ""], self.plan.event
        predictors = (variables[name] for name in self.plan.predictors)
        return [outcome if event is None else outcome.as_event(event), *predictors]


def run_analysis(
    table: Table,
    plan: Plan,
    *,
    upload: Table | None = None,
    cleaning: Cleaning | None = None,
    progress: Progress = silent,
) -> tuple[Analysis, Data]:
    """`table` is cleaned and has no estimates. Its `upload` is modelled too, for comparison."""
    progress(0, "Gathering each patient's values")
    frame, cleaning = Frame(table, plan), cleaning or Cleaning()
    patients = frame.patients(table)
    imputations = _impute(patients, plan, stage(progress, 0.05, 0.5))
    by_name = {name: it.with_draws(imputations) for name, it in frame.variables(patients).items()}
    variables, regression = list(by_name.values()), None
    cautions = [
        *patients.cautions,
        *_cautions(table, frame, variables, cleaning),
        *imputations.caps,
    ]
    if plan.outcome:
        modelled = frame.modelled(patients, by_name)
        regression = _regress(frame, modelled, upload, stage(progress, 0.5, 0.95))
        cautions += _model_cautions(modelled, regression)
    progress(0.95, "Describing the missing values")
    left = dict(imputations.left)
    if patients.outcome and not plan.imputes_outcome:
        outcomes = {patients.outcome, *patients.visits}
        left |= dict.fromkeys(outcomes, "The outcome is imputed only if you ask for that.")
    described = [by_name[name] for name in plan.described if name != plan.group]
    analysis = Analysis(
        plan=plan,
        patients=patients.table.row_count,
        cautions=cautions,
        table_one=make_table_one(described, by_name.get(plan.group or "")) if described else None,
        missing=list(describe_missing(variables, left)),
        patterns=commonest_patterns(variables),
        regression=regression,
        methods="",
    )
    rows = (upload or table).row_count
    baseline = frame.visits.get(frame.baseline, "")
    methods = methods_paragraph(analysis, imputations, by_name, cleaning, rows, baseline)
    return replace(analysis, methods=methods), Data(patients.table, variables, imputations)


def _impute(patients: PatientTable, plan: Plan, progress: Progress) -> Imputations:
    """To choose a column as a predictor is to name it."""
    outcomes = [*patients.visits] or [name for name in (patients.outcome,) if name]
    arm = arm_column(patients.table)
    roles = (
        replace(c, role=ColumnRole.OUTCOME) if c.name in outcomes else c
        for c in patients.table.columns
    )
    table = replace(patients.table, columns=tuple(roles))
    wanted = [*plan.predictors, *(outcomes if plan.imputes_outcome else ())]
    return impute_table(
        table,
        plan.m,
        seed=plan.seed,
        named=[name for name in wanted if not why_never_imputed(table, table.column(name), arm)],
        arm=arm.name if arm and arm.name not in outcomes else "",
        needed=plan.predictors,
        only=[*plan.columns, *outcomes],
        progress=progress,
    )


def _regress(
    frame: Frame, variables: list[Variable], upload: Table | None, progress: Progress
) -> Regression:
    plan, model = frame.plan, OutcomeModel.of(variables, imputed=True)
    is_pooled = any(np.isnan(it.values[model.rows]).any() for it in variables)
    if is_pooled:
        numbers = counting(range(plan.m), stage(progress, 0, 0.1), "Fitting the model")
        data_sets = ([variable.completed(number) for variable in variables] for number in numbers)
        fits = [model.fit("Imputed and pooled", data_sets), _beside("Complete cases", variables)]
    else:
        fits = [model.fit("All patients" if model.rows.all() else "Complete cases")]
    if upload is not None:
        patients = frame.patients(upload)
        fits.append(
            _beside("Uncleaned upload", frame.modelled(patients, frame.variables(patients)))
        )
    rest = stage(progress, 0.1, 1)
    return Regression(
        outcome=variables[0].label,
        is_logistic=model.is_logistic,
        predictors=[variable.label for variable in variables[1:]],
        terms=[label for label, _, _ in model.terms],
        fits=fits,
        is_pooled=is_pooled,
        shift=shift_imputations(model, plan.m, plan.seed, rest) if is_pooled else None,
    )


def _beside(title: str, variables: list[Variable]) -> Fit:
    """A comparison that cannot be fitted must not cost the main result."""
    model = OutcomeModel.of(variables, imputed=False)
    try:
        return model.fit(title)
    except InputError as error:
        return Fit(title, int(model.rows.sum()), {}, str(error))


def _cautions(
    table: Table, frame: Frame, variables: list[Variable], cleaning: Cleaning
) -> Iterator[str]:
    if cleaning.undecided:
        yield (
            f"In these columns, {counted(cleaning.undecided, 'doubtful value')} had no decision "
            "at sign-off. They are analysed as typed."
        )
    if not frame.visits and (again := int(repeats(Patients.of(table).first_of_patient).sum())):
        yield f"An identifier is repeated in {counted(again, 'row')}. Each row counts as a patient."
    bounded = [
        variable.label
        for variable in variables
        if variable.name in table
        and np.isin(table.cell_marks(variable.name), (Mark.BELOW, Mark.ABOVE)).any()
    ]
    if bounded:
        yield f"Values such as “<0.3” are analysed at their bound, in {listed(bounded)}."


def _model_cautions(variables: list[Variable], regression: Regression) -> Iterator[str]:
    fit, rows = regression.fits[0], OutcomeModel.of(variables, imputed=True).rows
    if not rows.all():
        lacking = [it.label for it in variables if np.isnan(it.completed(0)).any()]
        yield (
            f"The model leaves out {counted(len(rows) - fit.count, 'patient')} for want of "
            f"a value of {listed(lacking, 'or')}. Missing values, below, says why."
        )
    if lost := [f"“{term}”" for term in regression.terms if term not in fit.estimates]:
        yield f"{listed(lost)} cannot be estimated: all in one group had the event, or none."
    events = int(variables[0].completed(0)[rows].sum()) if regression.is_logistic else None
    if events is not None and (rarer := min(events, fit.count - events)) < _EVENTS_A_TERM * len(
        regression.terms
    ):
        yield (
            f"Only {counted(rarer, 'patient')} had the rarer outcome, for "
            f"{counted(len(regression.terms), 'term')}. With fewer than {_EVENTS_A_TERM} for each, "
            "odds ratios tend to be exaggerated."
        )
