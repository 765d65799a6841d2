"""From raw readings to model inputs: shutdowns, derived inputs and the guard, in that order."""

from dataclasses import dataclass

import numpy as np

from softsense.arrays import ArrayTable, Flags, Floats
from softsense.clock import Ticks
from softsense.engine.guard import Codes, Fault, Guard
from softsense.engine.recipe import Readings, Recipe
from softsense.engine.rules import Rules


@dataclass(slots=True)
class Rows(ArrayTable):
    """A block of rows, ready for a model."""

    t: Ticks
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

    def with_doubt(self, sensitivity: Floats) -> Floats:
        """Z, and the variance that its stand-ins add to an estimate.

        As one more column, that doubt passes through the filters, and so lasts as long as their effect.
        """
        doubt = np.zeros(len(self.t)) if self.doubt is None else self.doubt @ sensitivity
        return np.concatenate([self.Z, doubt[:, None]], axis=1)


@dataclass
class Intake:
    """What cleaning remembers from one row to the next."""

    guard: Guard
    now: int | None = None
    stopped: bool = True

    def take(self, recipe: Recipe, rules: Rules, gap: int, readings: Readings) -> Rows:
        t, unheard = readings.t, readings.unheard
        X, down = recipe.apply(readings)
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
        return Rows(t, Z, faults, doubt, down, usable, restart)
