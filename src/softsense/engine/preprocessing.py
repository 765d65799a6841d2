"""From raw readings to a model's inputs: shutdowns and derived inputs, then the checks and substitutes."""

from dataclasses import dataclass, field

import numpy as np

from softsense.arrays import ArrayTable, Flags, Floats
from softsense.clock import Ticks
from softsense.engine.inputs import InputSpec, Readings
from softsense.engine.lab_values import LabValues
from softsense.engine.limits import TagLimits
from softsense.engine.validation import Fault, Faults, TagValidator

_MOST_FAILED = 0.5
"""With a larger share of the tags failed, substitutes would make up most of the estimate."""


@dataclass(slots=True)
class CleanRows(ArrayTable):
    """Rows that are ready for a model."""

    t: Ticks
    Z: Floats
    faults: Faults | None
    """Of each channel. It is None if every reading is sound."""
    substitute_variances: Floats | None
    """Of each value in Z."""
    down: Flags
    usable: Flags
    """The unit is running, and enough of its tags are sound."""
    restart: Flags
    """The row does not follow on from the one before, so no filter may reach back past it."""

    def input_variance(self, sensitivity: Floats) -> Floats:
        """The variance that the substitutes add to an estimate, given how much each input moves it."""
        if self.substitute_variances is None:
            return np.zeros(len(self.t))
        return self.substitute_variances @ sensitivity


@dataclass
class Preprocessor:
    """Cleans rows in time order. Its fields are what it must remember from one row to the next."""

    validator: TagValidator
    last_row_at: int | None = None
    was_down: bool = True
    lab_values: dict[str, LabValues] = field(default_factory=dict)

    def clean(self, spec: InputSpec, limits: TagLimits, gap: int, readings: Readings) -> CleanRows:
        t, unreported, n_tags = readings.t, readings.unreported, len(spec.tags)
        X, down = spec.apply(readings, self.lab_values)
        restart = np.empty(len(t), bool)
        restart[0] = self.was_down or self.last_row_at is None or t[0] - self.last_row_at > gap
        if len(t) > 1:
            restart[1:] = down[:-1] | (t[1:] - t[:-1] > gap)
        self.last_row_at, self.was_down = int(t[-1]), bool(down[-1])

        if unreported is not None:
            unreported = np.pad(unreported, ((0, 0), (0, len(spec.derived))))
        faults, usable = self.validator.check(limits, t, X, restart, unreported), ~down
        if faults is not None:
            if spec.derived:
                # A derived input has the worst fault of the tags that it is made from.
                inherited = (faults[:, :n_tags, None] * spec.derived_from).max(1, initial=0)
                faults[:, n_tags:] = np.where(inherited > 0, inherited, faults[:, n_tags:])
            measured = faults[:, :n_tags] if n_tags else faults
            usable &= (measured > Fault.STALE).mean(1) <= _MOST_FAILED
            X = np.where(faults > 0, 0.0, X)
        Z = (X - limits.centre) / limits.scale
        variances = self.validator.substitute(limits, t, Z, faults)
        if len(spec.inputs) < len(spec.channels):
            Z = Z[:, spec.input_channels]
            variances = None if variances is None else variances[:, spec.input_channels]
        return CleanRows(t, Z, faults, variances, down, usable, restart)
