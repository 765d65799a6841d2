"""The engine: rows and lab reports in, estimates out. A live step is a replay's block, of one row."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softsense.clock import SECOND, Ticks
from softsense.engine.auto.tracker import AutoState
from softsense.engine.desk import Desk
from softsense.engine.fitted import Fitted
from softsense.engine.history import History
from softsense.engine.intake import Intake
from softsense.engine.labs import Book
from softsense.engine.memory import Memory
from softsense.engine.model import Flags, Floats
from softsense.engine.paper import PaperState
from softsense.engine.recipe import Readings
from softsense.engine.status import Conditions, describe

_PROOF = 16
"""So many rows in a row, equal to training rows at one place only, are those rows."""
_ROUNDING = 1e-5


class Block(NamedTuple):
    """Estimates for a block of rows. Numbers are NaN where the status is bad."""

    numbers: Floats
    """Estimate, std, lower, upper and correction, shape (5, n)."""
    status: list[str]
    reason: list[str]
    lab_age: Ticks
    training: Flags


@dataclass(frozen=True)
class EngineState:
    intake: Intake
    history: History
    book: Book
    tracker: AutoState | PaperState
    shift: int
    frozen: bool


class Engine:
    """One sensor running on the data's clock: a memory of the process, and a desk for lab reports."""

    def __init__(self, fitted: Fitted, state: EngineState | None = None) -> None:
        self.fitted = fitted
        if state:
            self.memory = Memory(fitted, state.intake, state.history)
            self.desk = Desk(fitted, self.memory, state.book, state.tracker)
            self.desk.shift, self.desk.frozen = state.shift, state.frozen
        else:
            self.memory = Memory(fitted)
            self.desk = Desk(fitted, self.memory, Book(serial=len(fitted.trained.y)))

    @property
    def now(self) -> int | None:
        """The time of the last row."""
        return self.memory.intake.now

    def state(self) -> EngineState:
        memory, desk = self.memory, self.desk
        history = memory.history.since((self.now or 0) - memory.span)
        return EngineState(memory.intake, history, desk.book, desk.tracker.state(), desk.shift, desk.frozen)

    def run(self, readings: Readings, only: Flags | None = None) -> Block:
        """Estimate at each row, taking in each waiting lab report when its time comes.

        With `only`, which must mark the last row, the others are taken in but get no estimate.
        """
        fitted, desk = self.fitted, self.desk
        if self.now is None:
            desk.shift = self._shift_for(readings)
            desk.tracker.shift(desk.shift)
        rows, F, doubt, refilling = self.memory.take(readings, only)
        t = rows.t
        numbers, (outside, worn), lab_age = np.empty((5, len(t))), np.empty((2, len(t)), bool), t.copy()
        start, last = 0, int(t[-1])
        while start < len(t):
            desk.settle(int(t[start]))
            due = desk.book.next_due
            part = slice(start, len(t) if due > last else int(t.searchsorted(due)))
            forecast = desk.tracker.estimate(t[part], F[part], doubt[part])
            numbers[:, part], outside[part], worn[part] = forecast[:5], forecast.outside, desk.tracker.worn
            lab_age[part] -= desk.tracker.newest
            start = part.stop

        if fitted.settings.bounds:
            numbers[[0, 2, 3]] = np.clip(numbers[[0, 2, 3]], *fitted.settings.bounds)
        if np.count_nonzero(unusable := ~rows.usable):
            numbers[:, unusable] = np.nan
        training = t < max(fitted.trained.until, fitted.last_row + 1) + desk.shift
        conditions = Conditions(
            rows.down, unusable, training, refilling, lab_age > fitted.timing.overdue, worn
        )
        strays = fitted.envelope.strays(rows.Z, outside)
        return Block(numbers, *describe(fitted.recipe, conditions, rows.faults, strays), lab_age, training)

    def _shift_for(self, readings: Readings) -> int:
        """How far to move the training results, to where they lie among rows that begin with these.

        Every file without times counts its rows from zero. It may hold training rows, from any on.
        If not, it comes some unknown time after training.
        """
        fitted, first = self.fitted, int(readings.t[0])
        if not fitted.clock.row or first > fitted.last_row:
            return 0
        marks, period = fitted.rules.digest(readings.values[:_PROOF]), fitted.timing.period
        same = np.flatnonzero(np.abs(fitted.marks - marks[0]) < _ROUNDING)
        if (first - fitted.first_row) // period in same:
            return 0
        same = same[same + _PROOF <= len(fitted.marks)]
        for k, mark in enumerate(marks):
            same = same[np.abs(fitted.marks[same + k] - mark) < _ROUNDING]
        if len(marks) == _PROOF and len(same) == 1:
            return first - fitted.first_row - int(same[0]) * period
        return first - fitted.trained.until - max(10**6 * SECOND, 1000 * fitted.timing.lab_interval)
