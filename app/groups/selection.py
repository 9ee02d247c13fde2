"""What an address asks to see. Whatever it leaves out, or gets wrong, has a sensible default."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from werkzeug.datastructures import MultiDict

from app.access import NotFoundError
from app.engine.plots.frames import Frame
from app.engine.plots.plotted import WHOLE_COHORT, sample_of
from app.engine.plots.scatter import can_project, telling_measures
from app.engine.tables.columns import ColumnRole
from app.engine.tables.table import Table
from app.groups.stages import Stage, Stages

BOTH = "both"
PROJECTION = "all"  # In place of a column's position.
_COMPANION_ROWS = 1_000
_COMPANIONS = 60


@dataclass(frozen=True, eq=False)
class Selection:
    """An address names a column by its position, since even a header may be confidential."""

    stages: Stages
    number: int
    arguments: MultiDict[str, str]

    def __post_init__(self) -> None:
        if self.number > len(self.stages.before.structure.groups):
            raise NotFoundError

    @property
    def table(self) -> Table:
        return self.stages.before.table

    @property
    def shown(self) -> list[Stage]:
        asked = self.arguments.get("stage") if self.stages.differ else None
        if asked == BOTH:
            return list(Stage)
        return [Stage.BEFORE if asked == Stage.BEFORE else Stage.AFTER]

    @property
    def stage(self) -> Stage:
        """The stage of a single plot, and of the list."""
        return self.shown[-1]

    @property
    def row(self) -> int | None:
        return self.row_in("row")

    @property
    def can_project(self) -> bool:
        return can_project(self.stages.before)

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """The scatter's two measures; none for the projection, and one if there is no other."""
        asked = [name for name in map(self.measure_in, "xy") if name]
        if self.can_project and PROJECTION in (self.arguments.get("x"), self.arguments.get("y")):
            return ()
        asked = asked or self._flagged_in_row()
        if self.can_project and not asked and self.number == WHOLE_COHORT:
            return ()
        if len(set(asked)) == 1:
            asked += self._companion(asked[0])
        return tuple(dict.fromkeys(asked + self._telling))[:2]

    @property
    def frame(self) -> Frame:
        """The box plot that `box` names, or else the scatter."""
        box = self.measure_in("box")
        return self.stages.frame(self.stage, (box,) if box else self.axes)

    @property
    def axis_arguments(self) -> dict[str, int | str]:
        positions = map(self.position, self.axes)
        return dict(zip("xy", positions, strict=False)) or {"x": PROJECTION}

    @property
    def measures_by_interest(self) -> list[str]:
        """Those on the axes, then those with the most to decide, then the most telling."""
        counts = self.stages.undecided(self.number, "column")
        return sorted(self._telling, key=lambda name: (name not in self.axes, -counts.get(name, 0)))

    def position(self, name: str) -> int:
        return self._positions[name]

    def address_of(self, name: str) -> int | str:
        """A cell page's `column`. Without one, that page would choose a cell of its own."""
        return self.position(name) if name else ""

    def measure_in(self, argument: str) -> str | None:
        position, columns = self.arguments.get(argument, -1, type=int), self.table.columns
        if 0 <= position < len(columns) and columns[position].role is ColumnRole.MEASUREMENT:
            return columns[position].name
        return None

    def row_in(self, argument: str) -> int | None:
        row = self.arguments.get(argument, 0, type=int)
        return row if 1 <= row <= self.table.row_count else None

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.table.columns)}

    @cached_property
    def _telling(self) -> list[str]:
        return telling_measures(self.stages.before, self.number)

    def _flagged_in_row(self) -> list[str]:
        if self.row is None:
            return []
        findings = self.stages.before.findings
        return [
            name
            for name in findings["column"][findings["row"] == self.row]
            if name in self._telling
        ]

    def _companion(self, name: str) -> list[str]:
        """The measure that follows this one most closely, beside which a wrong value stands out."""
        cohort = self.stages.after
        others = [other for other in self._telling if other != name][:_COMPANIONS]
        sample = sample_of(cohort.included, _COMPANION_ROWS)
        # Ranks, because a few wrong values would ruin a plain correlation.
        ranks = pd.DataFrame({each: cohort.values(each, sample) for each in [name, *others]}).rank()
        # A blank counts as the middle rank, so that a seldom measured companion is a weak one.
        centred = (ranks - ranks.mean()).div(ranks.count()).fillna(0).to_numpy()
        return [others[np.abs(centred[:, 0] @ centred[:, 1:]).argmax()]] if others else []
