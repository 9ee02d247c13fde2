from uuid import UUID

from wtforms import (
    BooleanField,
    HiddenField,
    RadioField,
    SelectField,
    SelectMultipleField,
    TextAreaField,
)
from wtforms.validators import DataRequired, Length

from app.engine.detect.findings import Cause
from app.engine.plots.style import LEVEL_WORDS
from app.engine.repair.blanks import ColumnBlanks
from app.engine.repair.choices import Imputer
from app.review.browsing import QUEUE, Filter, Order
from app.review.cards import all_cards
from app.review.records import Version
from app.review.state import STATES, Review
from app.web.formats import moment
from app.web.forms import Form, TextField, choices

CAUSE_WORDS = {
    Cause.MISSING_CODE: "Code for missing",
    Cause.DECIMAL: "Decimal point",
    Cause.UNIT: "Another unit",
    Cause.SWAPPED: "Swapped",
    Cause.SHIFTED: "Out of place in the row",
    Cause.SPECIMEN: "Another specimen",
    Cause.DIGITS: "Mistyped digits",
    Cause.SIGN: "Minus sign",
    Cause.ZERO: "Doubtful zero",
    Cause.LIMITS: "Beyond the limits",
    Cause.JUMP: "Jump between visits",
    Cause.UNKNOWN: "No known cause",
    Cause.DUPLICATE_ID: "Repeated identifier",
    Cause.DAMAGED_ID: "Damaged identifier",
    Cause.RULE: "Broken rule",
    Cause.CHOICE: "Not among the choices",
    Cause.RANGE: "Outside the study’s range",
    Cause.DATATYPE: "Wrong type",
    Cause.HIDDEN: "In a hidden field",
    Cause.REQUIRED: "Required but missing",
    Cause.DOUBTED: "Doubtful rule or codebook",
}
_ORDER_WORDS = {
    Order.MOST_CERTAIN: "Most certain first",
    Order.LEAST_CERTAIN: "Least certain first",
    Order.ROW: "In the file’s order",
    Order.COLUMN: "By column",
}


def cause_in_words(cause: str) -> str:
    return CAUSE_WORDS.get(Cause(cause), cause.replace("_", " ").capitalize())


def note_field(label: str, rows: int = 1, description: str = "") -> TextAreaField:
    return TextAreaField(
        label,
        [Length(max=2_000, message=f"A {label.lower()} can have at most %(max)d characters.")],
        filters=[lambda text: (text or "").replace("\0", "").strip()],
        description=description,
        render_kw={"rows": rows},
    )


def offer_sites(form: Form, review: Review) -> None:
    """Fill the form's filter by site, or take it away if there are none."""
    labels = dict(zip(review.sites.names, review.sites.labels, strict=True))
    form.site.choices = choices({"": "Any site"} | labels)
    if not labels:
        del form.site


class DecisionForm(Form):
    seen = HiddenField()
    note = note_field("Note")

    def show(self, review: Review) -> None:
        """A form that comes back keeps its revision, until the person is told what they missed."""
        if self.met_conflict or not self.seen.data:
            self.seen.data = review.seen


class FindingForm(DecisionForm):
    """Where Query is among the decisions."""

    note = note_field("Note", description="The note of a query goes to the site, on its sheet.")


class CellForm(FindingForm):
    value = TextField("Or type the right value", render_kw={"autocomplete": "off"})
    doubted = HiddenField()  # The typed value that the person has been warned about.


class SignOffForm(DecisionForm):
    despite_open = BooleanField("Sign off although findings are undecided. The report will say so.")


class FillForm(Form):
    seen = HiddenField()
    imputer = SelectField(
        "Method",
        coerce=Imputer,
        choices=choices({each: each.label for each in Imputer}),
        default=Imputer.RFCM,
    )
    named = SelectMultipleField("Also fill")

    def __init__(self, blanks: list[ColumnBlanks], **options: object) -> None:
        super().__init__(**options)
        asked = {
            each.column: f"{each.column}: {each.why_naming}" for each in blanks if each.needs_naming
        }
        self.named.choices = choices(asked)


class SearchForm(Form):
    words = TextField(
        "Patient identifier, or line of your file",
        [DataRequired("Enter an identifier or a line number."), Length(max=200)],
        render_kw={"autocomplete": "off"},
    )


class ListForm(Form):
    """Filters, which come in the address."""

    def fall_back(self) -> None:
        """A choice that is not on offer, as in an old bookmark, becomes the default."""
        self.validate()
        for field in self:
            field.data, field.errors = (field.default if field.errors else field.data), []


class FilterForm(ListForm):
    level = SelectField(
        "Level",
        default=QUEUE,
        choices=choices(
            {QUEUE: "To review", **LEVEL_WORDS, "critical": "Critical if real", "": "Any level"}
        ),
    )
    column = SelectField("Column", default="")
    site = SelectField("Site", default="")
    cause = SelectField("Cause", default="")
    state = SelectField(
        "State",
        default="open",
        choices=choices({s: s.capitalize() for s in STATES} | {"": "Any state"}),
    )
    order = SelectField("Order", default=Order.MOST_CERTAIN, choices=choices(_ORDER_WORDS))

    def __init__(self, review: Review, **options: object) -> None:
        super().__init__(**options)
        offer_sites(self, review)
        run = review.run
        flagged = set(run.findings["column"].unique())
        columns = {str(at): c.title for at, c in enumerate(run.table.columns) if c.name in flagged}
        causes = {card.cause: cause_in_words(card.cause) for card in all_cards(run)}
        self.column.choices = choices({"": "Any column"} | columns)
        self.cause.choices = choices({"": "Any cause"} | causes)

    def wanted(self) -> Filter:
        self.fall_back()
        column = int(self.column.data) if self.column.data else None
        return Filter(**self.data | {"column": column, "order": Order(self.order.data)})


class ExportForm(Form):
    version = SelectField("Version", coerce=lambda id_: UUID(str(id_)) if id_ else None)
    format = RadioField(
        "Format",
        default="csv",
        choices=choices({"csv": "CSV", "xlsx": "Excel", "sav": "SPSS", "dta": "Stata"}),
        description="SPSS and Stata files hold the columns that were checked, with their labels. "
        "An entry such as <0.3 goes into a text variable beside its column. "
        "The lists then come as CSV.",
    )

    def __init__(self, versions: list[Version], *, draft: bool, **options: object) -> None:
        super().__init__(**options)
        signed = {
            str(
                each.id
            ): f"Version {each.number}, signed by {each.user.name} on {moment(each.time)}"
            for each in versions
        }
        self.version.choices = choices(
            ({"": "Draft: the review as it stands"} if draft else {}) | signed
        )
