"""What a running sensor remembers of the process, so that it can say how things stood at a recent time."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from softsense.arrays import Flags, Floats
from softsense.clock import Ticks
from softsense.engine.fitted import FittedSensor
from softsense.engine.history import InputHistory, WindowAverages
from softsense.engine.inputs import Readings
from softsense.engine.preprocessing import CleanRows, Preprocessor
from softsense.engine.validation import TagValidator


class ModelInputs(NamedTuple):
    """What a model needs to know of the process at n times."""

    H: Floats
    input_variance: Floats
    """The variance that substitutes and a recent restart add to the estimate, shape (n,)."""
    refilling: Flags
    """Whether the filters still lack enough of the past, after a restart."""


@dataclass
class ProcessState:
    """The cleaning of rows, and the history of the rows cleaned."""

    preprocessor: Preprocessor
    history: InputHistory

    @classmethod
    def new(cls, fitted: FittedSensor) -> Self:
        validator = TagValidator.new(len(fitted.spec.channels))
        return cls(Preprocessor(validator), InputHistory.new(fitted.timing.period, len(fitted.spec.inputs)))

    def trimmed(self, fitted: FittedSensor) -> Self:
        """This state with only the history that is still needed, for storing."""
        oldest = (self.preprocessor.last_row_at or 0) - fitted.history_needed
        return replace(self, history=self.history.since(oldest))

    def add(self, fitted: FittedSensor, readings: Readings) -> CleanRows:
        """Clean some rows, and remember them."""
        if self.preprocessor.last_row_at is None:
            self._continue_from_training(fitted, int(readings.t[0]))
        rows = self.preprocessor.clean(fitted.spec, fitted.limits, fitted.timing.gap, readings)
        variance = rows.input_variance(fitted.effects.sensitivity)
        self.history.append(rows.t, rows.Z, variance, rows.usable, rows.restart, fitted.history_needed)
        return rows

    def at_rows(self, fitted: FittedSensor, rows: CleanRows) -> ModelInputs:
        """At rows that were just added. Their own values count, even if the history did not keep them."""
        past = self.history.windows(rows.t, fitted.model.edges)
        past.H[:, 0], past.input_variance[:, 0] = rows.Z, rows.input_variance(fitted.effects.sensitivity)
        return _model_inputs(fitted, past)

    def at_times(self, fitted: FittedSensor, t: Ticks) -> ModelInputs | None:
        """At earlier times, or None if the process is not known at all of them."""
        if not self.history.covers(t, fitted.timing.gap).all():
            return None
        return _model_inputs(fitted, self.history.windows(t, fitted.model.edges))

    def _continue_from_training(self, fitted: FittedSensor, first_row_at: int) -> None:
        """Take up the last training rows before the first row, as far as the fitted sensor keeps them."""
        if first_row_at > fitted.last_row_at:
            self.preprocessor, self.history = deepcopy(fitted.preprocessor), deepcopy(fitted.last_rows)
        elif (history := fitted.last_rows.before(first_row_at)).size:
            self.history = history
            self.preprocessor.last_row_at = int(history.t[-1])
            self.preprocessor.was_down = not history.usable[-1]


def _model_inputs(fitted: FittedSensor, past: WindowAverages) -> ModelInputs:
    effects, edges = fitted.effects, fitted.model.edges
    # A substitute counts in full at once, and afterwards for as long as the filters remember it.
    variance = np.maximum(past.input_variance[:, 0], past.input_variance @ effects.window_shares)
    if np.count_nonzero(past.run_age < edges[-1]):
        variance += np.interp(past.run_age, edges, effects.unknown_past_variance)
    return ModelInputs(past.H, variance, past.run_age < effects.refill_time)
