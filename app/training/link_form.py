"""Which column holds each input, and what its codes mean. It works without scripts: choosing
another column brings the form back with that column's codes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

from flask import request
from wtforms import SelectField

from app.engine.measures.dictionary import Dictionary
from app.engine.predict.conditions import DIAGNOSES, Holds
from app.engine.predict.link_descriptions import foreign_codes
from app.engine.predict.link_proposals import Proposal, match_columns
from app.engine.predict.linking import (
    BLANK,
    MOST_CODES,
    Link,
    choice_for,
    joined,
    link_column,
    read_codes,
)
from app.engine.predict.specification import YES_OR_NO, Field, Specification
from app.engine.tables.columns import Column, ColumnRole, Kind
from app.engine.tables.showing import shown_with_code
from app.engine.tables.table import Table
from app.engine.wording import counted, upper_first
from app.web.forms import Form, choices

# No column's name starts with a space.
_UNSETTLED, _FOR_ALL = " ?", " all:"
_OFFERED_ROLES = (ColumnRole.MEASUREMENT, ColumnRole.CATEGORY, ColumnRole.OUTCOME)
_HOW_READ = {
    Holds.ONSET: "Any entry counts as Yes.",
    Holds.LIST: "An entry counts as Yes if it names this, in words or as an ICD-10 code.",
}


@dataclass(frozen=True)
class Source:
    """A control that picks a column, with the controls for that column's codes."""

    name: str
    link: Link | None = None  # None while it picks no column.
    codes: dict[str, str] = field(default_factory=dict)  # Each control's name, by its code.
    note: str = ""
    too_many_codes: bool = False


@dataclass(frozen=True)
class LinkRow:
    field: Field
    sources: list[Source]  # Only a diagnosis has more than one.

    @property
    def name(self) -> str:
        return self.sources[0].name


class LinkForm(Form):
    rows: list[LinkRow]

    @classmethod
    def linking(
        cls,
        specification: Specification,
        table: Table,
        dictionary: Dictionary,
        *,
        outcomes: Collection[str] = (),
        region: str = "",
        **controls: Any,
    ) -> Self:
        """`outcomes` are the columns that a model is to be fitted to or tested on, so none is an
        input. `region` is the clinic's own, for the rows that are given none."""
        proposal = match_columns(specification, table, dictionary, outcomes)
        builder = _Builder(specification, table, proposal, outcomes, region, controls)
        is_training = bool(outcomes)
        rows = [builder.row(f) for f in specification.fields if not (f.is_outcome and is_training)]
        form: Self = type(cls.__name__, (cls,), {"rows": rows, **controls})()
        for row in (row for row in rows if form[row.name].data in outcomes):
            form[row.name].data = ""  # It was an input until it was chosen as the outcome.
        return form

    def is_settled(self) -> bool:
        """Whether it was sent with every code in view. Faults are left on their fields."""
        if not self.validate_on_submit():
            return False
        for name, fault in self._faults():
            self[name].errors = [fault]
        return not self.errors

    def links(self) -> dict[str, Link]:
        links = {}
        for row in self.rows:
            parts = [self._link(source.link, source) for source in row.sources if source.link]
            if (chosen := self[row.name].data).startswith(_FOR_ALL):
                links[row.field.key] = Link(answer=chosen.removeprefix(_FOR_ALL), others=(*parts,))
            elif parts:
                links[row.field.key] = joined(parts)
        return links

    def _link(self, link: Link, source: Source) -> Link:
        answers = {code: self[name].data for code, name in source.codes.items()}
        settled = {code: answer for code, answer in answers.items() if answer != _UNSETTLED}
        return replace(link, codes=link.codes | settled)

    def _faults(self) -> Iterator[tuple[str, str]]:
        taken: dict[str, str] = {}
        for row in self.rows:
            label = row.field.label
            for source in row.sources:
                name, codes = source.name, source.codes.values()
                # One list of diagnoses tells of them all, so it is shared.
                column = (
                    source.link.column if source.link and row.field.key not in DIAGNOSES else ""
                )
                if self[name].data == _UNSETTLED:
                    what = (
                        "its column"
                        if name == row.name
                        else f"whether {self[name].label.text} counts"
                    )
                    yield name, f"{label}: choose {what}."
                elif source.too_many_codes:
                    yield name, f"{label} needs a column of {MOST_CODES} different values at most."
                elif any(each not in request.form for each in codes):
                    yield name, f"{label} has a new column: check its codes, then go on."
                elif column and taken.setdefault(column, label) != label:
                    yield name, f"{taken[column]} and {label} cannot share a column."
                for each in (each for each in codes if request.form.get(each) == _UNSETTLED):
                    yield each, f"{label}: choose the meaning of {self[each].label.text}."


@dataclass(frozen=True)
class _Builder:
    """Adds each row's controls, for the columns that were sent or else proposed."""

    specification: Specification
    table: Table
    proposal: Proposal
    outcomes: Collection[str]
    region: str
    controls: dict[str, Any]

    def row(self, target: Field) -> LinkRow:
        link = self.proposal.links.get(target.key)
        proposed = {part.column: part for part in link.parts} if link else {}
        doubts = [each for each in self.proposal.doubts if each.key == target.key]
        default, why = link.column if link else "", ""
        if doubts and target.key not in DIAGNOSES:
            default, why = _UNSETTLED, doubts[0].text.removeprefix(f"{target.label}: ")
        known = {*proposed, *(name for each in doubts for name in each.columns)}
        offered = {
            column.name: _describe(column)
            for column in self.table.columns
            if column.name in known
            or (_may_hold(column, target) and column.name not in self.outcomes)
        }
        name = f"column-{target.key}"
        self.controls[name] = SelectField(
            target.label,
            choices=choices(
                ({_UNSETTLED: "Choose"} if why else {}) | self._without_column(target) | offered
            ),
            default=default,
            description=upper_first(why),
        )
        chosen = request.form.get(name, default)
        sources = [self._source(name, target, chosen if chosen in offered else "", proposed)]
        if target.key in DIAGNOSES:
            sources += self._further_sources(target, proposed, {default, chosen})
        return LinkRow(target, sources)

    def _without_column(self, target: Field) -> dict[str, str]:
        options = {"": "No column"}
        if target.of_clinic and self.region:
            options = {"": f"The clinic's: {target.choose(self.region).label}"}
        if target.required or target.of_clinic:
            options |= {_FOR_ALL + c.key: f"For all rows: {c.label}" for c in target.choices}
        return options

    def _further_sources(
        self, target: Field, proposed: dict[str, Link], shown: set[str]
    ) -> Iterator[Source]:
        """The other columns that tell of a diagnosis, or may."""
        others = dict.fromkeys(proposed, ("yes", ""))
        for default, found in ((_UNSETTLED, self.proposal.doubts), ("", self.proposal.notes)):
            for each in (each for each in found if each.key == target.key):
                why = each.text.removeprefix(f"{target.label}: {each.columns[0]!r}")
                others.setdefault(each.columns[0], (default, f"It{why}"))
        for column, (default, why) in others.items():
            if column in shown:
                continue
            name = f"also-{target.key}-{self._place(column)}"
            prompt = {_UNSETTLED: "Choose"} if default == _UNSETTLED else {}
            self.controls[name] = SelectField(
                f"“{column}”",
                choices=choices(prompt | {"yes": "Count this column", "": "Leave it out"}),
                default=default,
                description=why,
            )
            counts = request.form.get(name, default) == "yes"
            yield self._source(name, target, column if counts else "", proposed)

    def _source(self, name: str, target: Field, column: str, proposed: dict[str, Link]) -> Source:
        if not column:
            return Source(name)
        link = proposed.get(column) or link_column(target, self.table, column)
        link = replace(link, others=())
        if not target.choices:
            return Source(name, link)
        codes = read_codes(self.table, column)
        counts = dict(zip(codes.labels, codes.counts.tolist(), strict=True))
        meanings = {code: choice_for(code, target, link) for code in counts}
        note, asked = _HOW_READ.get(link.holds, ""), list(counts)
        if note:  # Beyond the commonest entries in doubt, each row gives its own reason.
            unknown = (code for code in counts if meanings[code] is None)
            asked = sorted(unknown, key=lambda code: -counts[code])[:MOST_CODES]
        elif len(counts) > MOST_CODES:
            return Source(name, link, too_many_codes=True)
        elif any(meanings[code] is None for code in counts if _is_number(code)):
            # Under another coding even the familiar numbers mean something else.
            note = foreign_codes(self.specification, self.table, {target.key: link}).get(
                target.key, ""
            )
            meanings |= {code: None for code in counts if note and _is_number(code)}
        # A register may leave a statin blank for those who take none.
        blanks = self.table.row_count - sum(counts.values())
        if blanks and target.required and target.choices == YES_OR_NO:
            asked, counts[BLANK], meanings[BLANK] = [*asked, BLANK], blanks, ""
        names, places = {}, {code: index for index, code in enumerate(counts)}
        for code in asked:
            names[code] = f"code-{target.key}-{self._place(column)}-{places[code]}"
            prompt = {_UNSETTLED: "Choose its meaning"} if meanings[code] is None else {}
            what = f"“{shown_with_code(self.table.column(column), code)}”" if code else "A blank"
            self.controls[names[code]] = SelectField(
                f"{what} in {self.table.column(column).title} ({counted(counts[code], 'row')})",
                choices=choices(prompt | target.labels | {"": "Not recorded"}),
                default=_UNSETTLED if prompt else meanings[code],
            )
        return Source(name, link, names, note)

    def _place(self, column: str) -> int:
        return self.table.columns.index(self.table.column(column))


def offered_columns(table: Table) -> list[Column]:
    return [column for column in table.columns if _is_offered(column)]


def _is_offered(column: Column) -> bool:
    return column.role in _OFFERED_ROLES and column.kind in (Kind.NUMBER, Kind.CATEGORY)


def _may_hold(column: Column, target: Field) -> bool:
    if target.key in DIAGNOSES and column.role in (ColumnRole.DATE, ColumnRole.NOTE):
        return True
    return _is_offered(column) and (bool(target.choices) or column.kind is Kind.NUMBER)


def _is_number(code: str) -> bool:
    return code.lstrip("-").replace(".", "", 1).isdecimal()


def _describe(column: Column) -> str:
    is_said = not column.symbol or f"({column.symbol})" in column.title
    return column.title if is_said else f"{column.title} ({column.symbol})"
