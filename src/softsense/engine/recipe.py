"""Which readings a sensor takes, and what it makes of them: derived inputs and shutdowns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softsense.arrays import Flags, Floats
from softsense.clock import Ticks
from softsense.formula import Formula
from softsense.names import fold

BLOCK = 1024
"""The most rows to work on at once: it bounds the memory, and keeps the work in cache."""


@dataclass(slots=True)
class Readings:
    """Process rows as they came."""

    t: Ticks
    values: Floats
    """Of the recipe's numeric tags."""
    named: Mapping[str, NDArray[Any]]
    """The columns of the tags that formulas name."""
    unheard: Flags | None = None
    """Which `values` were not reported, but only held over."""

    def __getitem__(self, rows: slice) -> "Readings":
        named = {tag: column[rows] for tag, column in self.named.items()}
        unheard = None if self.unheard is None else self.unheard[rows]
        return Readings(self.t[rows], self.values[rows], named, unheard)

    def blocks(self) -> Iterator[tuple[slice, "Readings"]]:
        for start in range(0, len(self.t), BLOCK):
            rows = slice(start, start + BLOCK)
            yield rows, self if len(self.t) <= BLOCK else self[rows]


@dataclass(frozen=True)
class Recipe:
    tags: tuple[str, ...]
    """The numeric tags that are guarded. They and the derived inputs are the channels."""
    derived: dict[str, str]
    inputs: tuple[str, ...]
    """The channels that the model sees."""
    down_when: str | None
    excluded: tuple[tuple[int, int], ...]

    @cached_property
    def channels(self) -> tuple[str, ...]:
        return (*self.tags, *self.derived)

    @cached_property
    def chosen(self) -> Ticks:
        """Where the inputs stand among the channels."""
        return np.array([self.channels.index(name) for name in self.inputs])

    @cached_property
    def formulas(self) -> tuple[Formula, ...]:
        return tuple(map(Formula, [*self.derived.values(), *filter(None, [self.down_when])]))

    @cached_property
    def named(self) -> tuple[str, ...]:
        """The tags that formulas name."""
        return tuple(dict.fromkeys(self._meanings.values()))

    @cached_property
    def text_tags(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._meanings[name] for one in self.formulas for name in one.text_names))

    @cached_property
    def all_tags(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.tags, *self.named]))

    @cached_property
    def sources(self) -> Flags:
        """Which tags each derived input is made from, shape (tags, derived)."""
        made = self.formulas[: len(self.derived)]
        uses = [[tag in map(self._meanings.get, formula.names) for formula in made] for tag in self.tags]
        return np.array(uses, bool).reshape(len(self.tags), len(made))

    def apply(self, readings: Readings) -> tuple[Floats, Flags]:
        """All channels, and whether the unit is down."""
        t, columns = readings.t, {name: readings.named[tag] for name, tag in self._meanings.items()}
        made = [np.broadcast_to(formula(columns), len(t)) for formula in self.formulas]
        down = made.pop() > 0 if self.down_when else np.zeros(len(t), bool)
        for start, end in self.excluded:
            down |= (t >= start) & (t <= end)
        return np.column_stack([readings.values, *made]) if made else readings.values, down

    @cached_property
    def _meanings(self) -> dict[str, str]:
        """The tag that each name in a formula stands for, whatever its letter case."""
        spellings = {fold(tag): tag for tag in self.tags}
        names = (name for formula in self.formulas for name in formula.names)
        return {name: name if name in self.tags else spellings.setdefault(fold(name), name) for name in names}
