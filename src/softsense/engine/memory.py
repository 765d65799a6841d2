"""What a running sensor remembers of the process, so that it can say how things stood at a recent time."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

from softsense.clock import Ticks
from softsense.engine.fitted import Fitted
from softsense.engine.guard import Guard
from softsense.engine.history import History
from softsense.engine.intake import Intake, Rows
from softsense.engine.model import Flags, Floats
from softsense.engine.recipe import Readings


class Taken(NamedTuple):
    rows: Rows
    F: Floats
    doubt: Floats
    refilling: Flags


class Memory:
    def __init__(self, fitted: Fitted, intake: Intake | None = None, history: History | None = None) -> None:
        self.fitted = fitted
        self.intake = intake or Intake(Guard.new(len(fitted.recipe.channels)))
        self.history = history or History.new(fitted.timing.period, fitted.tail.Z.shape[1])
        self.span = fitted.timing.horizon + int(fitted.model.edges[-1])
        """How far back the filters of the oldest result that can still be used reach."""

    def take(self, readings: Readings, only: Flags | None = None) -> Taken:
        """Clean and remember rows, and give a model's view of them, or of `only` some.

        The first rows follow on from the training rows, if they are later.
        """
        fitted = self.fitted
        if self.intake.now is None and readings.t[0] > fitted.last_row:
            self.intake, self.history = deepcopy(fitted.intake), deepcopy(fitted.tail)
        rows = self.intake.take(fitted.recipe, fitted.rules, fitted.timing.gap, readings)
        Z = rows.with_doubt(fitted.effects.sensitivity)
        self.history.append(rows.t, Z, rows.usable, rows.restart, self.span)
        if only is not None:
            rows, Z = rows[only], Z[only]
        H, doubt, refilling = self.look_back(rows.t, Z)
        return Taken(rows, fitted.model.features(H), doubt, refilling)

    def covers(self, t: Ticks) -> Flags:
        """Whether the process is known at each time."""
        return self.history.covers(t, self.fitted.timing.gap)

    def look_back(self, t: Ticks, now: Floats | None = None) -> tuple[Floats, Floats, Flags]:
        """H at each time, the variance that faults and restarts add, and whether filters are refilling."""
        effects, edges = self.fitted.effects, self.fitted.model.edges
        H, age = self.history.windows(t, edges, now)
        doubt = np.maximum(H[:, 0, -1], H[:, :, -1] @ effects.profile)
        if np.count_nonzero(age < edges[-1]):
            doubt += np.interp(age, edges, effects.unfilled)
        return H[:, :, :-1], doubt, age < effects.settling
