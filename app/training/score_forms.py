"""The administrator's forms for the published scores."""

from collections.abc import Iterator
from typing import Any, Self

from flask import request
from wtforms import RadioField, SelectField, SelectMultipleField
from wtforms.validators import DataRequired

from app.engine.measures.dictionary import Dictionary
from app.engine.predict.follow_up import UNITS_IN_A_YEAR, FollowUpLayout, Marker
from app.engine.predict.linking import MOST_CODES, read_codes
from app.engine.predict.score_facts import COUNTRIES
from app.engine.predict.specification import REGION, Specification, load_specification
from app.engine.tables.columns import CATEGORIES, ColumnRole, Kind
from app.engine.tables.table import Table
from app.engine.wording import counted
from app.training.link_form import LinkForm, offered_columns
from app.training.regions import REGIONAL_KEY, region_of
from app.web.forms import Form, choices

_MEANINGS = {"event": "the event", "death": "a death"}


def _regions() -> dict[str, str]:
    labels = load_specification(REGIONAL_KEY).field(REGION).labels
    return {key: f"{label}: {COUNTRIES[key]}" for key, label in labels.items()}


class RegionForm(Form):
    region = RadioField(
        "The clinic’s risk region",
        [DataRequired("Choose the region.")],
        choices=lambda: choices(_regions()),
        description="By country, as in the ESC prevention guidelines of 2021. It applies from the "
        "next prediction. Results already made stay as they are.",
    )


class ValidationForm(LinkForm):
    """Like an input's codes, those of the event and of a death appear once a column is chosen."""

    ticks: dict[str, str]  # The name of the control for the codes, by that of its column.

    unit = SelectField(
        "Unit of the times",
        [DataRequired("Choose the unit of the times.")],
        choices=choices({"": "Choose"} | {unit: unit.capitalize() for unit in UNITS_IN_A_YEAR}),
        default="",
    )

    @classmethod
    def about(cls, specification: Specification, table: Table, dictionary: Dictionary) -> Self:
        coded = [column.name for column in offered_columns(table)]
        timed = table.with_role(
            ColumnRole.MEASUREMENT, *CATEGORIES, ColumnRole.OUTCOME, ColumnRole.VISIT
        )
        times = [column.name for column in timed if column.kind is Kind.NUMBER]
        event = specification.predicts.removesuffix(" within ten years")
        controls = {
            "event": _column("Column of the event", coded, f"It must record {event}.", "event"),
            "time": _column(
                "Column of the follow-up time",
                times,
                "To the event, or else to the end of follow-up.",
                "follow-up time",
            ),
            "start": _column(
                "Counted from (optional)",
                times,
                "The time of each row’s own visit, if follow-up runs from an earlier day.",
            ),
            "death": _column(
                "Column of death (optional)",
                coded,
                "From any cause. Without it, the observed risk comes out too high.",
            ),
            "death_time": _column(
                "Column of the time of death (optional)",
                times,
                "If a death may come after the end of follow-up.",
            ),
        }
        ticks = {}
        for name, meaning in _MEANINGS.items():
            if (column := request.form.get(name, "")) not in coded:
                continue
            if len((codes := read_codes(table, column)).labels) <= MOST_CODES:
                # Named after the column, so that ticks for another column are never carried over.
                ticks[name] = f"{name}-codes-{coded.index(column)}"
                counts = zip(codes.labels, codes.counts.tolist(), strict=True)
                controls[ticks[name]] = SelectMultipleField(
                    f"Values of {column} that mean {meaning}",
                    choices=choices({code: f"{code} ({counted(n, 'row')})" for code, n in counts}),
                )
        chosen = [request.form.get(name, "") for name in ("event", "time", "death", "death_time")]
        return cls.linking(
            specification,
            table,
            dictionary,
            outcomes=[name for name in chosen if name],
            region=region_of(specification.key),
            ticks=ticks,
            **controls,
        )

    def layout(self) -> FollowUpLayout:
        return FollowUpLayout(
            links=self.links(),
            event=self._marker("event"),
            time=self.time.data,
            unit=self.unit.data,
            start=self.start.data,
            death=self._marker("death") if self.death.data else None,
            death_time=self.death_time.data,
        )

    def _marker(self, name: str) -> Marker:
        return Marker(self[name].data, tuple(self[self.ticks[name]].data))

    def _faults(self) -> Iterator[tuple[str, str]]:
        yield from super()._faults()
        for name, meaning in _MEANINGS.items():
            if self[name].data and name not in self.ticks:
                yield name, f"The {name} needs a column of {MOST_CODES} different values at most."
            elif self[name].data and not self[self.ticks[name]].data:
                yield self.ticks[name], f"Tick the values that mean {meaning}."
        if self.death_time.data and not self.death.data:
            yield "death", "A time of death needs the column of death too."


def _column(label: str, names: list[str], description: str, needed_for: str = "") -> Any:
    return SelectField(
        label,
        [DataRequired(f"Choose the column of the {needed_for}.")] if needed_for else [],
        choices=choices({"": "Choose" if needed_for else "No column"} | {n: n for n in names}),
        default="",
        description=description,
    )
