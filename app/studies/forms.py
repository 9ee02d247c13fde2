from wtforms import SelectField, SelectMultipleField
from wtforms.validators import InputRequired

from app.engine.extras import Extra
from app.engine.study.choices import MOST_GROWTH, Arm, StudyOptions, Task
from app.engine.study.columns import possible_predictors, possible_targets
from app.engine.tables.table import Table
from app.web.forms import Form, NumberField, choices

_BUDGETS = {60: "1 minute", 120: "2 minutes", 300: "5 minutes", 900: "15 minutes", 3600: "1 hour"}
_TASKS = {"": "As its values suggest", Task.NUMBER: "As a number", Task.CLASS: "As classes"}
_GENERATORS = {Arm.COPULA: "From a Gaussian copula", Arm.GAN: "From a GAN"}


class StudyForm(Form):
    """Columns go by position, because a browser may alter the spaces and breaks of a header."""

    target = SelectField(
        "Column to predict",
        [InputRequired("Choose the column to predict.")],
        description="A measurement, a score such as Berg, or a class.",
    )
    budget = SelectField("Time to spend", coerce=int, choices=choices(_BUDGETS), default=120)
    task = SelectField("Treat the column to predict", choices=choices(_TASKS), default="")
    min_correlation = NumberField(
        "Least correlation that a predictor needs",
        default=0.0,
        description="From 0, which keeps every column, to below 1. The sign is ignored.",
    )
    synthetic = SelectMultipleField(
        "Also train on synthetic rows",
        coerce=Arm,
        choices=choices(_GENERATORS),
        description="They are made inside the study, and never leave it.",
    )
    growth = SelectField(
        "Synthetic rows for each real one",
        coerce=int,
        choices=choices({count: str(count) for count in range(1, MOST_GROWTH + 1)}),
        default=1,
    )
    without = SelectMultipleField(
        "Columns not to predict from",
        description="Tick any that give the answer away, such as the items of a total score.",
    )

    def __init__(self, table: Table) -> None:
        super().__init__()
        if not Extra.GAN.installed:
            self.synthetic.choices = choices({Arm.COPULA: _GENERATORS[Arm.COPULA]})
        self._names = {str(at): column.name for at, column in enumerate(table.columns)}
        places = {name: place for place, name in self._names.items()}
        targets = {places[column.name]: column.name for column in possible_targets(table)}
        self.target.choices = choices({"": "Choose a column"} | targets)
        self.without.choices = choices({places[c.name]: c.name for c in possible_predictors(table)})

    def options(self) -> StudyOptions:
        return StudyOptions(
            target=self._names[self.target.data],
            task=Task(self.task.data) if self.task.data else None,
            budget=self.budget.data,
            synthetic=tuple(dict.fromkeys(self.synthetic.data or ())),
            growth=self.growth.data,
            min_correlation=self.min_correlation.data,
            without=tuple(self._names[place] for place in self.without.data or ()),
        )
