"""Deciding each lab report when its time comes, and passing the sound ones to the model."""

from collections import deque
from typing import Any

import numpy as np

from softsense.clock import Ticks
from softsense.engine.auto.tracker import AutoTracker
from softsense.engine.fitted import Fitted
from softsense.engine.labs import Book, Outcome, Report, repeats
from softsense.engine.memory import Memory
from softsense.engine.model import Samples, Tracker
from softsense.engine.paper import PaperTracker

NO_PROCESS = "no process data at its sampling time, or the unit was down"


class Desk:
    def __init__(
        self, fitted: Fitted, memory: Memory, book: Book, tracker_state: Any = None, frozen: bool = False
    ) -> None:
        self.fitted, self.memory, self.book, self.frozen = fitted, memory, book, frozen
        self.tracker, self._shift = self._new_tracker(tracker_state), memory.placement.shift
        self.decided: deque[tuple[Report, Outcome, str]] = deque()

    def reset(self) -> None:
        """Forget the lab results that have arrived since training."""
        self.tracker = self._new_tracker(None)
        self.tracker.shift(self._shift)
        self.book.standing.clear()

    def settle(self, now: int, shift: int, rows: Ticks) -> None:
        """Decide every report that is known by `now`, each as of the first of `rows` that knows it."""
        if shift != self._shift:
            self._shift = shift
            self.reset()
        while self.book.next_due <= now:
            report = self.book.pop()
            self.decided.append(
                (report, *self._decide(report, int(rows[rows.searchsorted(report.reported)])))
            )

    def _decide(self, report: Report, now: int) -> tuple[Outcome, str]:
        fitted, trained = self.fitted, self.fitted.trained
        earlier = self.book.find(report)
        if earlier is None:
            earlier = trained.find(report, self._shift)
            if earlier and (repeats(report, earlier) or report.reported <= earlier.reported):
                return "repeated", "the model was trained on this sample"
        elif repeats(report, earlier):
            self.book.enter(report, earlier, fitted.timing.horizon)
            return "repeated", "already known"
        elif report.reported < earlier.reported:
            return "ignored", "a later report on this sample is already known"
        if self.frozen:
            return "ignored", "lab updates are frozen"
        if now - report.sampled > fitted.timing.horizon:
            return "ignored", f"sampled more than {fitted.clock.spell(fitted.timing.horizon)} ago"

        if earlier:
            self.tracker.forget(earlier.serial)
        self.book.enter(report, earlier, fitted.timing.horizon)
        if report.value is None:
            return (
                ("withdrawn", "") if earlier else ("ignored", "no value, and no earlier result to withdraw")
            )
        outcome, reason = self._learn(report, report.value)
        if earlier is None or earlier.value is None:
            return outcome, reason
        if outcome == "accepted":
            moved = f", sampled at {fitted.clock.time(earlier.sampled)}" * (earlier.sampled != report.sampled)
            return "corrected", reason or f"was {earlier.value:g}{moved}"
        # The lab has disowned the earlier value, though the new one cannot take its place.
        return (
            "withdrawn" if outcome == "ignored" else outcome,
            f"{reason}; {earlier.value:g} is no longer used",
        )

    def _learn(self, report: Report, value: float) -> tuple[Outcome, str]:
        if flaw := self.fitted.settings.impossible(value):
            return "rejected", flaw
        sampled = np.array([report.sampled])
        if self.memory.covers(sampled)[0]:
            H, doubt, _ = self.memory.look_back(sampled)
        elif self.fitted.model.needs_process:
            return "ignored", NO_PROCESS
        else:
            H, doubt = np.zeros((1, 0, 0)), np.zeros(1)
        serial, reported, y = np.array([report.serial]), np.array([report.reported]), np.array([value])
        *reinstated, verdict = self.tracker.learn(Samples(serial, sampled, reported, y, H, doubt))
        if reasons := {other.serial: other.reason for other in reinstated}:
            standing = dict.fromkeys(self.book.standing.values())
            self.decided += [
                (one, "accepted", reasons[one.serial]) for one in standing if one.serial in reasons
            ]
        return "accepted" if verdict.accepted else "rejected", verdict.reason

    def _new_tracker(self, state: Any) -> Tracker:
        model = self.fitted.model
        return AutoTracker(model, state) if model.kind == "auto" else PaperTracker(model, state)
