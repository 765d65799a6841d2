"""The engine: rows and lab reports in, estimates out. A live step is a replay's block, of one row."""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softsense.clock import SECOND, Ticks
from softsense.engine.auto.tracker import AutoState, AutoTracker
from softsense.engine.fitted import Fitted
from softsense.engine.guard import Guard
from softsense.engine.history import History
from softsense.engine.intake import Columns, Intake, Rows, digest
from softsense.engine.labs import MAX_ENTRIES, Book, Outcome, Report, repeats
from softsense.engine.model import Flags, Floats, Samples, Tracker
from softsense.engine.paper import PaperState, PaperTracker
from softsense.engine.status import Condition, describe

NO_PROCESS = "no process data at its sampling time, or the unit was down"
BLOCK = 1024
"""The most rows to pass to `run` at once: it bounds the memory, and keeps the work in cache."""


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
    """One sensor running on the data's clock."""

    def __init__(self, fitted: Fitted, state: EngineState | None = None) -> None:
        self.fitted = fitted
        self.tracker = self._new_tracker(state.tracker if state else None)
        self.intake = state.intake if state else Intake(Guard.new(len(fitted.recipe.channels)))
        self.history = state.history if state else History.new(fitted.timing.period, fitted.tail.Z.shape[1])
        self.book = state.book if state else Book(serial=len(fitted.trained.y))
        self.shift = state.shift if state else 0
        """How far the training data were moved to lie before rows whose numbers began again."""
        self.frozen = state.frozen if state else False
        self.decided: deque[tuple[Report, Outcome, str]] = deque(maxlen=MAX_ENTRIES)
        self._keep = fitted.timing.horizon + int(fitted.model.edges[-1])

    def state(self) -> EngineState:
        history = self.history.since((self.intake.now or 0) - self._keep)
        return EngineState(self.intake, history, self.book, self.tracker.state(), self.shift, self.frozen)

    def reset(self) -> None:
        """Forget the lab results that have arrived since training."""
        self.tracker = self._new_tracker(None)
        self.tracker.shift(self.shift)
        self.book.standing.clear()

    def take(
        self,
        t: Ticks,
        readings: Floats,
        columns: Columns,
        unheard: Flags | None = None,
        only: Flags | None = None,
    ) -> tuple[Rows, Floats, Floats, Flags]:
        """Clean and remember rows. Also gives their features, their doubt, and which are refilling."""
        fitted = self.fitted
        if self.intake.now is None:
            self._begin(int(t[0]), readings[:1])
        rows = self.intake.take(fitted.recipe, fitted.rules, fitted.timing.gap, t, readings, columns, unheard)
        # The doubt that failed tags cast travels with the inputs, so that it lasts as long as their effect.
        Z = np.zeros((len(t), rows.Z.shape[1] + 1))
        Z[:, :-1] = rows.Z
        if rows.doubt is not None:
            Z[:, -1] = rows.doubt @ fitted.effects.sensitivity
        self.history.append(t, Z, rows.usable, rows.restart, self._keep)
        if only is not None:
            t, Z, rows = t[only], Z[only], Rows(*(None if part is None else part[only] for part in rows))  # type: ignore[arg-type]
        H, doubt, refilling = self._look_back(t, Z)
        return rows, fitted.model.features(H), doubt, refilling

    def run(
        self,
        t: Ticks,
        readings: Floats,
        columns: Columns,
        unheard: Flags | None = None,
        only: Flags | None = None,
    ) -> Block:
        """Estimate at each row, taking in each waiting lab report when its time comes.

        With `only`, which must mark the last row, the others are taken in but get no estimate.
        """
        fitted = self.fitted
        rows, F, doubt, refilling = self.take(t, readings, columns, unheard, only)
        t = t if only is None else t[only]
        numbers, outside, lab_age = np.empty((5, len(t))), np.empty(len(t), bool), t.copy()
        conditions = np.zeros(len(t), np.int8)
        start, last = 0, int(t[-1])
        while start < len(t):
            self.settle(int(t[start]))
            due = self.book.next_due
            part = slice(start, len(t) if due > last else int(t.searchsorted(due)))
            forecast = self.tracker.estimate(t[part], F[part], doubt[part])
            numbers[:, part], outside[part] = forecast[:5], forecast.outside
            lab_age[part] -= self.tracker.newest
            if self.tracker.worn:
                conditions[part] = Condition.WORN
            start = part.stop

        if fitted.settings.bounds:
            numbers[[0, 2, 3]] = np.clip(numbers[[0, 2, 3]], *fitted.settings.bounds)
        training = t < max(fitted.trained.until, fitted.last_row + 1) + self.shift
        for condition, holds in (
            (Condition.TRAINING, training),
            (Condition.REFILLING, refilling),
            (Condition.OVERDUE, lab_age > fitted.timing.overdue),
            (Condition.DOWN, rows.down),
            (Condition.UNUSABLE, ~rows.usable),
        ):
            if np.count_nonzero(holds):
                conditions[holds] |= condition.value
                if condition is Condition.UNUSABLE:
                    numbers[:, holds] = np.nan
        strays = fitted.envelope.strays(rows.Z, outside)
        return Block(numbers, *describe(fitted.recipe, conditions, rows.faults, strays), lab_age, training)

    def settle(self, now: int) -> None:
        """Decide every waiting report that is known by `now`."""
        while self.book.next_due <= now:
            report = self.book.pop()
            self.decided.append((report, *self._decide(report, now)))

    def _decide(self, report: Report, now: int) -> tuple[Outcome, str]:
        fitted, trained = self.fitted, self.fitted.trained
        earlier = self.book.standing.get(report.key)
        if earlier is None:
            earlier = trained.find(report, self.shift)
            if earlier and (repeats(report, earlier) or report.reported <= earlier.reported):
                return "repeated", "the model was trained on this sample"
        elif repeats(report, earlier):
            return "repeated", "already known"
        elif report.reported < earlier.reported:
            return "ignored", "a later report on this sample is already known"
        if self.frozen:
            return "ignored", "lab updates are frozen"
        if now - report.sampled > fitted.timing.horizon:
            return "ignored", f"sampled more than {fitted.clock.spell(fitted.timing.horizon)} ago"

        if earlier:
            self.tracker.forget(earlier.serial)
        self.book.enter(report, fitted.timing.horizon)
        if report.value is None:
            return (
                ("withdrawn", "") if earlier else ("ignored", "no value, and no earlier result to withdraw")
            )
        outcome, reason = self._learn(report, report.value)
        if outcome == "accepted" and earlier and earlier.value is not None:
            return "corrected", reason or f"was {earlier.value:g}"
        return outcome, reason

    def _learn(self, report: Report, value: float) -> tuple[Outcome, str]:
        if flaw := self.fitted.settings.impossible(value):
            return "rejected", flaw
        sampled = np.array([report.sampled])
        if self.history.covers(sampled, self.fitted.timing.gap)[0]:
            H, doubt, _ = self._look_back(sampled)
        elif self.fitted.model.needs_process:
            return "ignored", NO_PROCESS
        else:
            H, doubt = np.zeros((1, 0, 0)), np.zeros(1)
        serial, reported, y = np.array([report.serial]), np.array([report.reported]), np.array([value])
        *reinstated, verdict = self.tracker.learn(Samples(serial, sampled, reported, y, H, doubt))
        if reasons := {other.serial: other.reason for other in reinstated}:
            standing = self.book.standing.values()
            self.decided += [
                (one, "accepted", reasons[one.serial]) for one in standing if one.serial in reasons
            ]
        return "accepted" if verdict.accepted else "rejected", verdict.reason

    def _look_back(self, t: Ticks, now: Floats | None = None) -> tuple[Floats, Floats, Flags]:
        """H at each time, the variance that faults and restarts add, and whether filters are refilling."""
        effects, edges = self.fitted.effects, self.fitted.model.edges
        H, age = self.history.windows(t, edges, now)
        doubt = np.maximum(H[:, 0, -1], H[:, :, -1] @ effects.profile)
        if np.count_nonzero(age < edges[-1]):
            doubt += np.interp(age, edges, effects.unfilled)
        return H[:, :, :-1], doubt, age < effects.settling

    def _begin(self, first: int, readings: Floats) -> None:
        """Place the first row: within the training data, following on from it, or apart from it."""
        fitted = self.fitted
        if first > fitted.last_row:
            self.intake, self.history = deepcopy(fitted.intake), deepcopy(fitted.tail)
        elif fitted.clock.row:
            row = (first - fitted.first_row) // fitted.timing.period
            if not (
                0 <= row < len(fitted.marks) and np.isclose(fitted.marks[row], digest(readings, fitted.rules))
            ):
                # Every file counts its rows from zero, so this one comes some unknown time after training.
                self.shift = (
                    first - fitted.trained.until - max(10**6 * SECOND, 1000 * fitted.timing.lab_interval)
                )
                self.tracker.shift(self.shift)

    def _new_tracker(self, state: AutoState | PaperState | None) -> Tracker:
        model = self.fitted.model
        if model.kind == "auto":
            return AutoTracker(model, state if isinstance(state, AutoState) else None)
        return PaperTracker(model, state if isinstance(state, PaperState) else None)
