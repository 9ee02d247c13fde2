"""What a plot's axes show, and where the flagged rows fall on them.

Flagged rows are never sampled. Those that would be drawn on top of one another become one stack,
so a plot of a million rows stays small and each of them can still be reached.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.engine.arrays import Floats, Indexes
from app.engine.detect.clusters.groups import comparative, join_comparatives
from app.engine.detect.findings import Level
from app.engine.plots.plotted import LOWEST_WRONG_RANK, RANKS, Plotted, sample_of
from app.engine.plots.style import (
    MARK_LOOKS,
    MARK_WORDS,
    Trace,
    column_title,
    joined,
    text,
    wrapped,
)
from app.engine.plots.window import Window
from app.engine.tables.origins import WHOLE_ROW, line_noun, lines_of_cells, name_rows
from app.engine.tables.showing import shown_column, shown_numbers

SAMPLE_ROWS = 20_000
_MOST_STACKS = 900
_CROWD = 350  # More stacks than this are drawn small, or they would hide the cohort.
_FINEST_GRIDS = {1: 40, 2: 120}  # Stacks along an axis, by the number of axes.


@dataclass(frozen=True)
class Links:
    """Where a click leads, as paths. A plot without them is for a report, and names no patient."""

    cell: Callable[[int, str], str]  # Given a row, and a column or `WHOLE_ROW`.
    stack: Callable[[int, int], str]  # Given a group's number and any row of the stack.


@dataclass(frozen=True, eq=False)
class Stacks:
    positions: Indexes  # Of the flagged rows that can be drawn.
    stack: Indexes  # For each of these, its stack.
    leaders: Indexes  # For each stack, the position of its first row.
    sizes: Indexes

    def beside(self, position: int) -> Indexes:
        """The positions that share a stack with this one."""
        return self.positions[np.isin(self.stack, self.stack[self.positions == position])]


@dataclass(frozen=True, eq=False)
class Frame:
    """One measure, two, or with no names the projection of them all."""

    cohort: Plotted
    names: tuple[str, ...]
    beside: Plotted | None = None  # The cohort at another stage, whose plot has the same scale.

    @property
    def finding_columns(self) -> tuple[str, ...]:
        """The columns whose findings the plot marks. A scatter marks those on whole rows too."""
        if len(self.names) == 1:
            return self.names
        return (*(self.names or [c.name for c in self.cohort.table.measurements]), "")

    @property
    def titles(self) -> list[str]:
        if self.names:
            return [column_title(shown_column(self.cohort.table, name)) for name in self.names]
        return list(self._directions())

    @cached_property
    def ranks(self) -> NDArray[np.int8]:
        return self.cohort.ranks(self.finding_columns)

    @cached_property
    def windows(self) -> list[Window]:
        """The same for every group, so that their plots can be compared."""
        frames = [self, Frame(self.beside, self.names)] if self.beside else [self]
        trusted, everything = map(np.vstack, zip(*(f._extent() for f in frames), strict=True))
        return [Window.fit(*pair) for pair in zip(trusted.T, everything.T, strict=True)]

    def coordinates(self, positions: Indexes) -> Floats:
        """A row for each position and a column for each axis; NaN where it cannot be drawn."""
        if self.names:
            return np.column_stack(
                [
                    shown_numbers(self.cohort.table, n, self.cohort.values(n, positions))
                    for n in self.names
                ]
            )
        projection = self.cohort.structure.projection
        assert projection is not None
        matrix = np.column_stack([self.cohort.values(n, positions) for n in projection.columns])
        return np.where(
            np.isnan(matrix).all(axis=1, keepdims=True), np.nan, projection.apply(matrix)
        )

    def drawable(self, positions: Indexes) -> Indexes:
        return positions[~np.isnan(self.coordinates(positions)).any(axis=1)]

    def can_draw(self, row: int) -> bool:
        return bool(self.cohort.included[row - 1]) and bool(len(self.drawable(np.array([row - 1]))))

    def placed(self, positions: Indexes) -> list[Floats]:
        """Where the rows are drawn, along each axis."""
        return self._place(self.coordinates(positions))

    def stacks(self, number: int) -> Stacks:
        positions, coordinates = self._flagged
        own = self.cohort.members(number)[positions] & ~np.isnan(coordinates).any(axis=1)
        positions, placed = positions[own], self._place(coordinates[own])
        shares = [(at - w.low) / w.width + 0.5 for at, w in zip(placed, self.windows, strict=True)]
        cells = _FINEST_GRIDS[len(shares)]
        while True:
            keys = self.ranks[positions].astype(np.intp)
            for share in shares:
                keys = keys * 2 * cells + (share * cells).astype(np.intp)
            counts = np.bincount(keys)
            if np.count_nonzero(counts) <= _MOST_STACKS:
                break
            cells = cells * 2 // 3
        stack = (np.cumsum(counts > 0) - 1)[keys]
        leaders = np.full(np.count_nonzero(counts), self.cohort.table.row_count)
        np.minimum.at(leaders, stack, positions)
        return Stacks(positions, stack, leaders, counts[counts > 0])

    def cells(self, positions: Indexes) -> pd.DataFrame:
        """The row and column that each point stands for: the marked cell, where it has a mark."""
        return pd.DataFrame({"row": positions + 1, "column": self._columns_at(positions)})

    def row_labels(self, positions: Indexes, links: Links | None) -> list[str]:
        table = self.cohort.table
        if links:
            return [joined(name.parts) for name in name_rows(table, self.cells(positions))]
        noun = line_noun(table).capitalize()
        lines = lines_of_cells(table, positions, self._columns_at(positions))
        return [f"{noun} {line:,}" for line in lines.tolist()]

    def points(self, positions: Indexes, links: Links | None) -> Trace:
        """The part of a trace that puts these rows in place, with their labels and links."""
        lines = [self.row_labels(positions, links)]
        for name in self.names:
            column = self.cohort.table.column(name)
            label, unit = wrapped(column.label), text(column.symbol, 16)
            values = self.cohort.typed(name, positions)
            if unit and not all(value[-1:].isdigit() for value in values):
                unit = ""  # Some were typed with a unit of their own.
            lines.append([f"{label}: {text(value, 24)} {unit}" for value in values])
        trace: Trace = {"type": "scatter", "mode": "markers", "hoverinfo": "text"}
        trace |= dict(zip("xy", self.placed(positions), strict=False))
        labels = {"hovertext": ["<br>".join(own) for own in zip(*lines, strict=True)]}
        if links:
            rows = (positions + 1).tolist()
            trace["customdata"] = list(map(links.cell, rows, self._columns_at(positions)))
        return trace | labels

    def flag_traces(self, number: int, links: Links | None) -> list[Trace]:
        """A trace for each level that has a flagged row in the group."""
        stacks, traces = self.stacks(number), []
        crowded = len(stacks.leaders) > _CROWD
        size_alone = 5.5 if crowded else 9
        for rank, level in RANKS.items():
            own = self.ranks[stacks.leaders] == rank
            if not own.any():
                continue
            leaders, sizes = stacks.leaders[own], stacks.sizes[own]
            trace = self.points(leaders, links)
            for index, name in enumerate(self._columns_at(leaders)):
                size = int(sizes[index])
                # With two measures or more, the mark alone does not say which is meant.
                which = f"{wrapped(self.cohort.table.column(name).label)}: " if name else ""
                which = "" if len(self.names) == 1 else which
                more = f"<br>and {size - 1:,} more here" if size > 1 else ""
                trace["hovertext"][index] += f"<br>{which}{MARK_WORDS[level]}{more}"
                if links and more:
                    trace["customdata"][index] = links.stack(number, int(leaders[index]) + 1)
            look = MARK_LOOKS[level]
            trace["marker"] = {
                "color": look.colour,
                "symbol": look.symbol,
                "size": (size_alone + 3 * np.log10(sizes)).round(1),
                "opacity": 1 if rank >= LOWEST_WRONG_RANK else 0.5 if crowded else 0.8,
                "line": {"width": 1.2 if level == Level.UNUSUAL else 0.6, "color": "white"},
            }
            traces.append(trace | {"name": f"{MARK_WORDS[level]} ({sizes.sum():,})"})
        return traces

    @cached_property
    def _flagged(self) -> tuple[Indexes, Floats]:
        positions = np.flatnonzero(self.cohort.included & (self.ranks > 0))
        return positions, self.coordinates(positions)

    def _columns_at(self, positions: Indexes) -> NDArray[np.object_]:
        if len(self.names) == 1:
            return np.full(len(positions), self.names[0], object)
        columns = np.full(len(positions), WHOLE_ROW, object)
        if (marked := self.ranks[positions] > 0).any():
            columns[marked] = self._marked_columns.loc[positions[marked] + 1].to_numpy()
        return columns

    @cached_property
    def _marked_columns(self) -> pd.Series:
        """By row, the column of the most suspect finding among those of the level that is drawn."""
        findings = self.cohort.findings_in(self.finding_columns)
        ranks = self.ranks[findings["row"].to_numpy() - 1]
        drawn = [(ranks == rank) & (findings["level"] == str(at)) for rank, at in RANKS.items()]
        marked = findings.loc[np.logical_or.reduce(drawn), ["row", "column"]]
        return marked.drop_duplicates("row").set_index("row")["column"]

    def _extent(self) -> tuple[Floats, Floats]:
        """The coordinates that the scale should frame, and those that it must have room for."""
        sample = sample_of(self.cohort.included, SAMPLE_ROWS)
        sampled = self.coordinates(sample)
        trusted = sampled[self.ranks[sample] < LOWEST_WRONG_RANK]
        return trusted, np.vstack([sampled, self._flagged[1]])

    def _place(self, coordinates: Floats) -> list[Floats]:
        return [w.place(values) for w, values in zip(self.windows, coordinates.T, strict=True)]

    def _directions(self) -> Iterator[str]:
        """Each projected axis, named by the weightiest measures that name no axis before it."""
        projection = self.cohort.structure.projection
        assert projection is not None
        unused = list(range(len(projection.columns)))
        for weights in projection.axes:
            unused.sort(key=np.abs(weights).__getitem__, reverse=True)
            words = [
                comparative(
                    self.cohort.table.column(projection.columns[at]), higher=weights[at] > 0
                )
                for at in unused[:2]
            ]
            del unused[:2]
            yield text(f"Towards {join_comparatives(words)}", 60) + " →"
