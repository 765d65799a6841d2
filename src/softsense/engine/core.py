"""The engine: rows and lab reports in, estimates out. A live step is a replay's block, of one row."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softsense.arrays import Flags, Floats
from softsense.clock import Ticks
from softsense.engine.auto.tracker import AutoState
from softsense.engine.desk import Desk
from softsense.engine.fitted import Fitted
from softsense.engine.labs import Book
from softsense.engine.memory import Memory, Past
from softsense.engine.paper import PaperState
from softsense.engine.recipe import Readings
from softsense.engine.status import Conditions, describe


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
    past: Past
    book: Book
    tracker: AutoState | PaperState
    frozen: bool


class Engine:
    """One sensor running on the data's clock: a memory of the process, and a desk for lab reports."""

    def __init__(self, fitted: Fitted, state: EngineState | None = None) -> None:
        self.fitted, self.memory = fitted, Memory(fitted, state.past if state else None)
        if state:
            self.desk = Desk(fitted, self.memory, state.book, state.tracker, state.frozen)
        else:
            self.desk = Desk(fitted, self.memory, Book(serial=len(fitted.trained.y)))

    @property
    def now(self) -> int | None:
        """The time of the last row."""
        return self.memory.intake.now

    def state(self) -> EngineState:
        return EngineState(self.memory.past(), self.desk.book, self.desk.tracker.state(), self.desk.frozen)

    def run(self, readings: Readings, only: Flags | None = None) -> Block:
        """Estimate at each row, taking in each waiting lab report when its time comes.

        With `only`, which must mark the last row, the others are taken in but get no estimate.
        """
        fitted, desk = self.fitted, self.desk
        rows, F, doubt, refilling, shifts = self.memory.take(readings, only)
        t = rows.t
        numbers, (outside, worn), lab_age = np.empty((5, len(t))), np.empty((2, len(t)), bool), t.copy()
        start = 0
        while start < len(t):
            desk.settle(int(t[start]), int(shifts[start]), readings.t)
            end = len(t) if (due := desk.book.next_due) > t[-1] else int(t.searchsorted(due))
            if shifts[end - 1] != shifts[start]:
                end = start + 1
            part = slice(start, end)
            forecast = desk.tracker.estimate(t[part], F[part], doubt[part])
            numbers[:, part], outside[part], worn[part] = forecast[:5], forecast.outside, desk.tracker.worn
            lab_age[part] -= desk.tracker.newest
            start = end

        if fitted.settings.bounds:
            numbers[[0, 2, 3]] = np.clip(numbers[[0, 2, 3]], *fitted.settings.bounds)
        if np.count_nonzero(unusable := ~rows.usable):
            numbers[:, unusable] = np.nan
        training = t < max(fitted.trained.until, fitted.last_row + 1) + shifts
        conditions = Conditions(
            rows.down, unusable, training, refilling, lab_age > fitted.timing.overdue, worn
        )
        strays = fitted.envelope.strays(rows.Z, outside)
        return Block(numbers, *describe(fitted.recipe, conditions, rows.faults, strays), lab_age, training)
