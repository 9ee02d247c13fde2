"""Cause cards: findings that share a column and a cause, and can be settled together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.access import NotFoundError
from app.engine.caching import cached_on_argument
from app.engine.detect.findings import Cause, Level, describe_count
from app.engine.detect.policy import Hold, may_take
from app.engine.tables.columns import Column
from app.review.drafting import in_a_sentence
from app.review.lines import Integers
from app.review.runs import Run
from app.review.state import Review


@dataclass(frozen=True, eq=False)
class CauseCard:
    number: int
    column: Column | None  # None where it is about whole rows, or is a rule's on several columns.
    names_cells: bool
    whole_column: bool
    cause: Cause
    pattern: str
    level: Level  # The gravest of its findings.
    members: Integers  # The least certain first. A swap stands here once.

    @property
    def queued(self) -> bool:
        return self.level is not Level.UNUSUAL

    def headline(self, count: int) -> str:
        pattern = self.pattern or ("wrong" if self.queued else "unusual")
        if self.column and self.whole_column:
            return f"The column {self.column.label} looks {pattern}"
        noun = f"{in_a_sentence(self.column)} value" if self.column else "row"
        return describe_count(count, noun, self.cause, pattern)


@dataclass(frozen=True, eq=False)
class OpenCard:
    """What is left of a card in one review."""

    card: CauseCard
    members: Integers
    correctable: int  # With one click, by their suggestions.
    blankable: int  # With one click, as codes for missing.
    suggested: int  # By their suggestions after a preview; the safe ones among them.
    holds: dict[Hold, int]  # Why the others need a person.
    critical: int
    shared: int  # On cells that have an undecided finding on another card too.

    @property
    def headline(self) -> str:
        return self.card.headline(len(self.members) or len(self.card.members))

    @property
    def counts(self) -> dict[str, int]:
        """The numbers that a card's buttons quote."""
        return {"all": len(self.members), "correct": self.correctable, "blank": self.blankable}


@cached_on_argument
def all_cards(run: Run) -> list[CauseCard]:
    leading = np.flatnonzero(run.field("leads"))[::-1]
    leading = leading[np.argsort(run.field("card")[leading], kind="stable")]
    groups = np.split(leading, np.flatnonzero(np.diff(run.field("card")[leading])) + 1)
    groups = [members for members in groups if len(members)]
    gravest = run.findings.take([members[-1] for members in groups]).itertuples()
    columns = (run.findings["column"].take(members).unique() for members in groups)
    return [
        CauseCard(
            number=finding.card,
            column=run.table.column(names[0]) if len(names) == 1 and names[0] else None,
            names_cells=any(names),
            whole_column=finding.row == 0,
            cause=Cause(finding.cause),
            pattern=finding.pattern,
            level=Level(finding.level),
            members=members,
        )
        for finding, members, names in zip(gravest, groups, columns, strict=True)
    ]


def find_card(run: Run, number: int) -> CauseCard:
    if not 1 <= number <= len(all_cards(run)):
        raise NotFoundError
    return all_cards(run)[number - 1]


def open_part(review: Review, card: CauseCard, without: Sequence[int] = ()) -> OpenCard:
    run, members = review.run, card.members[review.open[card.members]]
    members = members[~np.isin(members, without)]
    findings = run.findings[["safe", "hold", "suggestion", "critical"]].take(members)
    correctable = int((findings["safe"] & (findings["suggestion"] != "")).sum())
    holds = findings.loc[~findings["safe"], "hold"].value_counts()
    return OpenCard(
        card,
        members,
        correctable,
        int(findings["safe"].sum()) - correctable,
        int((may_take(findings) & (findings["suggestion"] != "")).sum()),
        {Hold(str(hold)): int(count) for hold, count in holds.items()},
        int(findings["critical"].sum()),
        int(np.count_nonzero(review.has_other_findings(members))),
    )


def unsettled_cards(review: Review, *, queued: bool) -> list[CauseCard]:
    """Those with an open finding, the largest first. A doubted rule or codebook leads."""
    run = review.run
    cards = all_cards(run)
    sizes = np.bincount(
        run.field("card")[review.open & run.field("leads")], minlength=len(cards) + 1
    )
    unsettled = [card for card in cards if sizes[card.number] and card.queued == queued]
    return sorted(
        unsettled, key=lambda card: (card.cause is not Cause.DOUBTED, -sizes[card.number])
    )
