"""Which tags a sensor reads, and what it makes of them: derived inputs, and whether the unit is down."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softsense.arrays import Flags, Floats, Ints
from softsense.clock import Ticks
from softsense.engine.lab_values import LabValues
from softsense.engine.shutdowns import ShutdownRule, StopTracker
from softsense.formula import Formula
from softsense.names import fold

BLOCK_ROWS = 1024
"""The most rows to work on at once. It bounds the memory, and keeps the work in the processor's cache."""


@dataclass(slots=True)
class Readings:
    """Process rows as they came."""

    t: Ticks
    values: Floats
    """Of `InputSpec.tags`, shape (n, tags)."""
    named_columns: Mapping[str, NDArray[Any]]
    """The column of each of `InputSpec.named_tags`. Some may hold text."""
    unreported: Flags | None = None
    """Which `values` were left out of a live reading, and so repeat the one before."""
    dropped: Flags | None = None
    """Which of those were left out of a feed that always carried them."""

    def __getitem__(self, rows: slice) -> "Readings":
        columns = {tag: column[rows] for tag, column in self.named_columns.items()}
        unreported, dropped = (None if one is None else one[rows] for one in (self.unreported, self.dropped))
        return Readings(self.t[rows], self.values[rows], columns, unreported, dropped)

    def blocks(self) -> Iterator[tuple[slice, "Readings"]]:
        for start in range(0, len(self.t), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            yield rows, self if len(self.t) <= BLOCK_ROWS else self[rows]


@dataclass(frozen=True)
class InputSpec:
    """How a sensor's inputs are made from tags."""

    tags: tuple[str, ...]
    """The numeric tags whose readings are checked."""
    derived: dict[str, str]
    """The formula of each derived input."""
    inputs: tuple[str, ...]
    """The tags and derived inputs that the model sees."""
    down_when: str | None
    excluded_periods: tuple[tuple[int, int], ...]
    sentinels: dict[str, tuple[float, ...]]
    """For some tags, the numbers that stand for no reading."""
    lab_delays: dict[str, int] = field(default_factory=dict)
    """For the tags that are lab data, the ticks from a value's row until it may be used."""
    constants: dict[str, float] = field(default_factory=dict)
    """The tags that never changed in training, with their values. They are watched, but are no inputs."""
    shutdown_rule: ShutdownRule | None = None
    """What finds the stops, where there is no `down_when`."""

    @cached_property
    def channels(self) -> tuple[str, ...]:
        """The tags and then the derived inputs, which are the columns of X."""
        return (*self.tags, *self.derived)

    @cached_property
    def n_watched(self) -> int:
        """The causes of extrapolation: each input, each constant tag, and a start-up."""
        return len(self.inputs) + len(self.constants) + 1

    @cached_property
    def input_channels(self) -> Ints:
        """The column of X for each input."""
        return np.array([self.channels.index(name) for name in self.inputs])

    @cached_property
    def formula_tags(self) -> tuple[str, ...]:
        """The tags that derived inputs and `down_when` use."""
        return tuple(dict.fromkeys(self._tag_of_name.values()))

    @cached_property
    def named_tags(self) -> tuple[str, ...]:
        """The tags that are looked up by name: those of formulas, and the constant ones."""
        return tuple(dict.fromkeys([*self.formula_tags, *self.constants]))

    @cached_property
    def text_tags(self) -> tuple[str, ...]:
        """The tags that formulas compare with text."""
        names = (name for formula in self._formulas for name in formula.text_names)
        return tuple(dict.fromkeys(self._tag_of_name[name] for name in names))

    @cached_property
    def all_tags(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.tags, *self.named_tags]))

    @cached_property
    def derived_from(self) -> Flags:
        """Whether each derived input uses each tag, shape (tags, derived)."""
        formulas = self._formulas[: len(self.derived)]
        uses = [[tag in map(self._tag_of_name.get, one.names) for one in formulas] for tag in self.tags]
        return np.array(uses, bool).reshape(len(self.tags), len(formulas))

    def apply(
        self,
        readings: Readings,
        lab_values: dict[str, LabValues] | None = None,
        stops: StopTracker | None = None,
    ) -> tuple[Floats, Flags]:
        """X, and whether the unit is down or the period excluded. A sentinel is a missing reading in both.

        For rows that come in parts, `lab_values` and `stops` carry what is needed from each to the next.
        """
        if self.lab_delays:
            readings = self._delayed(readings, {} if lab_values is None else lab_values)
        t, X = readings.t, readings.values
        for sentinel in self._sentinel_rows:
            X = np.where(sentinel == X, np.nan, X)
        columns = {name: self._named_column(readings, tag) for name, tag in self._tag_of_name.items()}
        results = [np.broadcast_to(formula(columns), len(t)) for formula in self._formulas]
        down = self.excluded(t)
        if self.down_when:
            down |= results.pop() > 0
        if self.shutdown_rule:
            tags = np.where(down[:, None], np.nan, X) if self.excluded_periods else X
            down |= (stops or StopTracker()).find_down(self.shutdown_rule, t, tags)
        return np.column_stack([X, *results]) if results else X, down

    def excluded(self, t: Ticks) -> Flags:
        """Whether each time lies in an excluded period."""
        excluded = np.zeros(len(t), bool)
        for start, end in self.excluded_periods:
            excluded |= (t >= start) & (t <= end)
        return excluded

    def constants_moved(self, readings: Readings) -> Floats:
        """How far each constant tag is from its value, as a share of it, or of one if it is zero."""
        moved = np.empty((len(readings.t), len(self.constants)))
        for j, (tag, value) in enumerate(self.constants.items()):
            moved[:, j] = (self._named_column(readings, tag) - value) / (abs(value) or 1.0)
        return moved

    def _delayed(self, readings: Readings, lab_values: dict[str, LabValues]) -> Readings:
        values, columns = readings.values.copy(), dict(readings.named_columns)
        for tag, delay in self.lab_delays.items():
            x = columns[tag] if tag in columns else values[:, self.tags.index(tag)]
            x = np.where(np.isin(x, self.sentinels.get(tag, ())), np.nan, x)
            columns[tag] = lab_values.setdefault(tag, LabValues.new()).delayed(readings.t, x, delay)
            if tag in self.tags:
                values[:, self.tags.index(tag)] = columns[tag]
        return replace(readings, values=values, named_columns=columns)

    def _named_column(self, readings: Readings, tag: str) -> NDArray[Any]:
        column = readings.named_columns[tag]
        if tag in self.sentinels and tag not in self.text_tags:
            return np.where(np.isin(column, self.sentinels[tag]), np.nan, column)
        return column

    @cached_property
    def _sentinel_rows(self) -> Floats:
        """The sentinels of each tag in a column, padded with NaN, so that all tags are compared at once."""
        of_tags = [self.sentinels.get(tag, ()) for tag in self.tags]
        rows = np.full((max(map(len, of_tags), default=0), len(of_tags)), np.nan)
        for j, sentinels in enumerate(of_tags):
            rows[: len(sentinels), j] = sentinels
        return rows

    @cached_property
    def _formulas(self) -> tuple[Formula, ...]:
        """Those of the derived inputs, and then any `down_when`."""
        return tuple(Formula(text) for text in [*self.derived.values(), self.down_when] if text)

    @cached_property
    def _tag_of_name(self) -> dict[str, str]:
        """The tag that each name in a formula stands for, whatever its letter case."""
        spellings = {fold(tag): tag for tag in self.tags}
        names = (name for formula in self._formulas for name in formula.names)
        return {name: name if name in self.tags else spellings.setdefault(fold(name), name) for name in names}
