"""What a running sensor remembers of the process, so that it can say how things stood at a recent time."""

from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softsense.arrays import Flags, Floats
from softsense.clock import Ticks
from softsense.engine.fitted import Fitted
from softsense.engine.guard import Guard
from softsense.engine.history import History
from softsense.engine.intake import Intake, Rows
from softsense.engine.placement import Placement
from softsense.engine.recipe import Readings


class Taken(NamedTuple):
    rows: Rows
    F: Floats
    doubt: Floats
    refilling: Flags
    shifts: Ticks


@dataclass
class Past:
    intake: Intake
    history: History
    placement: Placement


class Memory:
    def __init__(self, fitted: Fitted, past: Past | None = None) -> None:
        self.fitted = fitted
        self.intake = past.intake if past else Intake(Guard.new(len(fitted.recipe.channels)))
        self.history = past.history if past else History.new(fitted.timing.period, fitted.tail.Z.shape[1])
        self.placement = past.placement if past else Placement()
        self._span = fitted.timing.horizon + int(fitted.model.edges[-1])
        """How far back the filters of the oldest result that can still be used reach."""

    def past(self) -> Past:
        return Past(self.intake, self.history.since((self.intake.now or 0) - self._span), self.placement)

    def take(self, readings: Readings, only: Flags | None = None) -> Taken:
        """Clean and remember rows, and give a model's view of them, or of `only` some."""
        fitted, shifts = self.fitted, self.placement.follow(self.fitted, readings)
        if self.intake.now is None and not shifts[0]:
            self._follow_on(int(readings.t[0]))
        rows = self.intake.take(fitted.recipe, fitted.rules, fitted.timing.gap, readings)
        Z = rows.with_doubt(fitted.effects.sensitivity)
        self.history.append(rows.t, Z, rows.usable, rows.restart, self._span)
        if only is not None:
            rows, Z, shifts = rows[only], Z[only], shifts[only]
        H, doubt, refilling = self.look_back(rows.t, Z)
        return Taken(rows, fitted.model.features(H), doubt, refilling, shifts)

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

    def _follow_on(self, first: int) -> None:
        """Take up the last training rows before the first row, as far as the model keeps them."""
        if first > self.fitted.last_row:
            self.intake, self.history = deepcopy(self.fitted.intake), deepcopy(self.fitted.tail)
        elif (history := self.fitted.tail.before(first)).size:
            self.history, self.intake.now = history, int(history.t[-1])
            self.intake.stopped = not history.usable[-1]
