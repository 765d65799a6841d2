"""From raw readings to model inputs: shutdowns, derived inputs and the guard, in that order."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softsense.clock import Ticks
from softsense.engine.guard import Codes, Fault, Guard
from softsense.engine.model import Flags, Floats
from softsense.engine.rules import Rules
from softsense.formula import Formula

Columns = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Recipe:
    """Which readings the sensor takes, and what it makes of them."""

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
        return tuple(dict.fromkeys(name for formula in self.formulas for name in formula.names))

    @cached_property
    def text_tags(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for formula in self.formulas for name in formula.text_names))

    @cached_property
    def all_tags(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.tags, *self.named]))

    @cached_property
    def sources(self) -> Flags:
        """Which tags each derived input is made from, shape (tags, derived)."""
        made = self.formulas[: len(self.derived)]
        uses = [[tag in formula.names for formula in made] for tag in self.tags]
        return np.array(uses, bool).reshape(len(self.tags), len(made))

    def apply(self, t: Ticks, readings: Floats, columns: Columns) -> tuple[Floats, Flags]:
        """All channels, and whether the unit is down. `columns` holds the tags that formulas name."""
        made = [np.broadcast_to(formula(columns), len(t)) for formula in self.formulas]
        down = made.pop() > 0 if self.down_when else np.zeros(len(t), bool)
        for start, end in self.excluded:
            down |= (t >= start) & (t <= end)
        return np.column_stack([readings, *made]) if made else readings, down


class Rows(NamedTuple):
    """A block of rows, ready for a model."""

    Z: Floats
    faults: Codes | None
    """Per channel; None if every reading is sound."""
    doubt: Floats | None
    """The variance of each stand-in in Z."""
    down: Flags
    usable: Flags
    """The unit is running, and enough of its tags are sound."""
    restart: Flags
    """The row does not follow on from the one before, so no filter may reach back past it."""


@dataclass
class Intake:
    """What cleaning remembers from one row to the next."""

    guard: Guard
    now: int | None = None
    stopped: bool = True

    def take(
        self,
        recipe: Recipe,
        rules: Rules,
        gap: int,
        t: Ticks,
        readings: Floats,
        columns: Columns,
        unheard: Flags | None = None,
    ) -> Rows:
        X, down = recipe.apply(t, readings, columns)
        restart = np.empty(len(t), bool)
        restart[0] = self.stopped or self.now is None or t[0] - self.now > gap
        if len(t) > 1:
            restart[1:] = down[:-1] | (t[1:] - t[:-1] > gap)
        self.now, self.stopped = int(t[-1]), bool(down[-1])

        if unheard is not None:
            unheard = np.pad(unheard, ((0, 0), (0, len(recipe.derived))))
        faults = self.guard.check(rules, t, X, restart, unheard)
        usable = ~down
        if faults is not None:
            if recipe.derived:
                n_tags = len(recipe.tags)
                inherited = (faults[:, :n_tags, None] * recipe.sources).max(1, initial=0)
                faults[:, n_tags:] = np.where(inherited > 0, inherited, faults[:, n_tags:])
            usable &= (faults[:, : len(recipe.tags) or None] > Fault.STALE).mean(1) <= 0.5
            X = np.where(faults > 0, 0.0, X)
        Z = (X - rules.centre) / rules.scale
        doubt = self.guard.mend(rules, t, Z, faults)
        if len(recipe.inputs) < len(recipe.channels):
            Z, doubt = Z[:, recipe.chosen], None if doubt is None else doubt[:, recipe.chosen]
        return Rows(Z, faults, doubt, down, usable, restart)


def digest(readings: Floats, rules: Rules) -> Floats:
    """One number per row that other readings would almost surely change."""
    tags = readings.shape[1]
    Z = (readings - rules.centre[:tags]) / rules.scale[:tags]
    return np.asarray(np.where(np.abs(Z) < 1e3, Z, 0.0) @ np.sqrt(np.arange(2, tags + 2)))
