"""From raw readings to a model's inputs: shutdowns and derived inputs, then the checks and substitutes."""

from dataclasses import dataclass, field

import numpy as np

from softsense.arrays import ArrayTable, Flags, Floats
from softsense.clock import Ticks
from softsense.engine.inputs import InputSpec, Readings
from softsense.engine.lab_values import LabValues
from softsense.engine.limits import TagLimits
from softsense.engine.shutdowns import StopTracker
from softsense.engine.timing import Timing
from softsense.engine.validation import Fault, Faults, TagValidator

_MOST_FAILED = 0.5
"""With a larger share of the tags failed, substitutes would make up most of the estimate."""


@dataclass(slots=True)
class CleanRows(ArrayTable):
    """Rows that are ready for a model. A field is None where it has nothing to say of any row."""

    t: Ticks
    Z: Floats
    possible_Z: Floats
    """Z, but with the readings that are out of range and may yet be real."""
    faults: Faults | None
    """Of each channel."""
    substitute_variances: Floats | None
    steps: Floats | None
    """Of each input: the size of any step that is unlike those in training, in standard deviations."""
    unsettled: Floats | None
    """How much is left of a start-up, from one down to zero."""
    down: Flags
    usable: Flags
    """The unit is running, and enough of its tags are sound."""
    restart: Flags
    """The row does not follow on from the one before, so no filter may reach back past it."""

    def input_variance(self, sensitivity: Floats) -> Floats:
        """The variance that substitutes and a start-up add to an estimate, given each input's own."""
        variance = np.zeros(len(self.t))
        if self.substitute_variances is not None:
            variance += self.substitute_variances @ sensitivity
        if self.unsettled is not None:
            variance += self.unsettled * sensitivity.sum()
        return variance


@dataclass
class Preprocessor:
    """Cleans rows in time order. Its fields are what it must remember from one row to the next."""

    validator: TagValidator
    last_row_at: int | None = None
    was_down: bool = True
    lab_values: dict[str, LabValues] = field(default_factory=dict)
    stops: StopTracker = field(default_factory=StopTracker)

    def clean(self, spec: InputSpec, limits: TagLimits, timing: Timing, readings: Readings) -> CleanRows:
        t, n_tags = readings.t, len(spec.tags)
        X, down = spec.apply(readings, self.lab_values, self.stops)
        waits = t - np.concatenate([[t[0] if self.last_row_at is None else self.last_row_at], t[:-1]])
        restart = np.concatenate([[self.was_down], down[:-1]]) | (waits > timing.gap)
        self.last_row_at, self.was_down = int(t[-1]), bool(down[-1])

        follows_on = (waits <= timing.pause) & ~(restart | down)
        if np.count_nonzero(down):
            # What the tags read during a stop must leave no trace in the checks or the substitutes.
            X = np.where(down[:, None], np.nan, X)
        (faults, steps), usable = self.validator.check(limits, readings, X, restart, follows_on), ~down
        possible_Z = Z = (X - limits.centre) / limits.scale
        if faults is not None:
            if spec.derived:
                # A derived input has the worst fault of the tags that it is made from.
                inherited = (faults[:, :n_tags, None] * spec.derived_from).max(1, initial=0)
                faults[:, n_tags:] = np.where(inherited > 0, inherited, faults[:, n_tags:])
            measured = faults[:, :n_tags] if n_tags else faults
            usable &= (measured > Fault.STALE).mean(1) <= _MOST_FAILED
            Z = np.where(faults > 0, 0.0, Z)
        variances = self.validator.substitute(limits, t, Z, faults)
        if faults is not None:
            possible_Z = np.where(faults == Fault.FAR_OUT, possible_Z, Z)
        if steps is not None:
            steps = (steps / limits.scale)[:, spec.input_channels]
        if len(spec.inputs) < len(spec.channels):
            Z, possible_Z = Z[:, spec.input_channels], possible_Z[:, spec.input_channels]
            variances = None if variances is None else variances[:, spec.input_channels]
        unsettled = self.stops.unsettled(t, down)
        return CleanRows(t, Z, possible_Z, faults, variances, steps, unsettled, down, usable, restart)
