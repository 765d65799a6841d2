"""Which tags a sensor reads, and what it makes of them: derived inputs, and whether the unit is down."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softsense.arrays import Flags, Floats, Ints
from softsense.clock import Ticks
from softsense.engine.lab_values import LabValues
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
    formula_columns: Mapping[str, NDArray[Any]]
    """The column of each of `InputSpec.formula_tags`. Some may hold text."""
    unreported: Flags | None = None
    """Which `values` were left out of a live reading, and so repeat the one before."""

    def __getitem__(self, rows: slice) -> "Readings":
        columns = {tag: column[rows] for tag, column in self.formula_columns.items()}
        unreported = None if self.unreported is None else self.unreported[rows]
        return Readings(self.t[rows], self.values[rows], columns, unreported)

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

    @cached_property
    def channels(self) -> tuple[str, ...]:
        """The tags and then the derived inputs, which are the columns of X."""
        return (*self.tags, *self.derived)

    @cached_property
    def input_channels(self) -> Ints:
        """The column of X for each input."""
        return np.array([self.channels.index(name) for name in self.inputs])

    @cached_property
    def formula_tags(self) -> tuple[str, ...]:
        """The tags that derived inputs and `down_when` use."""
        return tuple(dict.fromkeys(self._tag_of_name.values()))

    @cached_property
    def text_tags(self) -> tuple[str, ...]:
        """The tags that formulas compare with text."""
        names = (name for formula in self._formulas for name in formula.text_names)
        return tuple(dict.fromkeys(self._tag_of_name[name] for name in names))

    @cached_property
    def all_tags(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.tags, *self.formula_tags]))

    @cached_property
    def derived_from(self) -> Flags:
        """Whether each derived input uses each tag, shape (tags, derived)."""
        formulas = self._formulas[: len(self.derived)]
        uses = [[tag in map(self._tag_of_name.get, one.names) for one in formulas] for tag in self.tags]
        return np.array(uses, bool).reshape(len(self.tags), len(formulas))

    def apply(
        self, readings: Readings, lab_values: dict[str, LabValues] | None = None
    ) -> tuple[Floats, Flags]:
        """X, and whether the unit is down or the period excluded. A sentinel is a missing reading in both.

        For rows that come in parts, `lab_values` carries the delayed lab data from each to the next.
        """
        if self.lab_delays:
            readings = self._delayed(readings, {} if lab_values is None else lab_values)
        t, X = readings.t, readings.values
        for sentinel in self._sentinel_rows:
            X = np.where(sentinel == X, np.nan, X)
        columns = {name: self._formula_column(readings, tag) for name, tag in self._tag_of_name.items()}
        results = [np.broadcast_to(formula(columns), len(t)) for formula in self._formulas]
        down = results.pop() > 0 if self.down_when else np.zeros(len(t), bool)
        for start, end in self.excluded_periods:
            down |= (t >= start) & (t <= end)
        return np.column_stack([X, *results]) if results else X, down

    def _delayed(self, readings: Readings, lab_values: dict[str, LabValues]) -> Readings:
        values, columns = readings.values.copy(), dict(readings.formula_columns)
        for tag, delay in self.lab_delays.items():
            x = columns[tag] if tag in columns else values[:, self.tags.index(tag)]
            x = np.where(np.isin(x, self.sentinels.get(tag, ())), np.nan, x)
            columns[tag] = lab_values.setdefault(tag, LabValues.new()).delayed(readings.t, x, delay)
            if tag in self.tags:
                values[:, self.tags.index(tag)] = columns[tag]
        return Readings(readings.t, values, columns, readings.unreported)

    def _formula_column(self, readings: Readings, tag: str) -> NDArray[Any]:
        column = readings.formula_columns[tag]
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
