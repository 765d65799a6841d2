"""Where rows without times lie among the training rows.

Every such file counts its rows from zero. It may hold training rows, from any of them on, or come some
unknown time after training. Only its readings can tell, and each row is judged by those up to it.

The answer is an offset: a row's own number, in ticks, less its place on the training data's clock.
"""

from dataclasses import dataclass

import numpy as np

from softsense.arrays import Floats
from softsense.clock import SECOND, Ticks
from softsense.engine.fitted import FittedSensor
from softsense.engine.inputs import Readings
from softsense.engine.limits import TagLimits

_CHANGES_TO_SETTLE = 16
"""Once rows have matched training rows through this many changes of reading, the offset is final."""
_SAME_CHECKSUM = 1e-5
"""Checksums this close are equal, which allows for a file that was saved with fewer digits."""
_LATER_TICKS, _LATER_LAB_INTERVALS = 10**6 * SECOND, 1000
"""New rows are placed this long after training, so that no drift learned there is carried over to them."""


@dataclass(frozen=True)
class TrainingRows:
    """The time and a checksum of each training row, for data that came without times."""

    t: Ticks
    checksums: Floats


def checksums(limits: TagLimits, values: Floats) -> Floats:
    """One number for each row of tags, which other readings would almost surely change."""
    n_tags = values.shape[1]
    Z = (values - limits.centre[:n_tags]) / limits.scale[:n_tags]
    return np.asarray(np.where(np.abs(Z) < 1e3, Z, 0.0) @ np.sqrt(np.arange(2, n_tags + 2)))


@dataclass
class RowAlignment:
    """The offset as it stands after the rows so far. For data with times it is always zero."""

    offset: int = 0
    candidates: Ticks | None = None
    """The offsets that fit every row so far, the smallest first. It is None before the first row."""
    changes_needed: int = _CHANGES_TO_SETTLE
    last_checksum: float = np.nan

    def follow(
        self, fitted: FittedSensor, training: TrainingRows | None, readings: Readings
    ) -> list[tuple[slice, int]]:
        """The rows in stretches, each with the offset that holds for it."""
        if training is None or not self.changes_needed:
            return [(slice(len(readings.t)), self.offset)]
        starts, offsets = list[int](), list[int]()
        for row, checksum in enumerate(checksums(fitted.limits, readings.values).tolist()):
            if self.changes_needed:
                self._narrow(fitted, training, int(readings.t[row]), checksum)
            if not offsets or offsets[-1] != self.offset:
                starts.append(row)
                offsets.append(self.offset)
        return list(zip(map(slice, starts, [*starts[1:], len(readings.t)]), offsets, strict=True))

    def _narrow(self, fitted: FittedSensor, training: TrainingRows, t: int, checksum: float) -> None:
        if self.candidates is None:
            if t > fitted.last_row_at:  # The rows' numbers carry on from those of training.
                self.changes_needed = 0
                return
            offsets = t - training.t[np.abs(training.checksums - checksum) < _SAME_CHECKSUM]
            self.candidates = offsets[np.argsort(np.abs(offsets), kind="stable")]
        else:
            rows = training.t.searchsorted(t - self.candidates).clip(max=len(training.t) - 1)
            has_row = training.t[rows] == t - self.candidates
            matches = np.abs(training.checksums[rows] - checksum) < _SAME_CHECKSUM
            # Rows that keep their numbers may run on past training, or into a hole in it.
            self.candidates = self.candidates[np.where(has_row, matches, self.candidates == 0)]
        if checksum != self.last_checksum:
            self.changes_needed -= 1
        self.last_checksum = checksum
        if len(self.candidates):
            self.offset = int(self.candidates[0])
        else:
            wait = max(_LATER_TICKS, _LATER_LAB_INTERVALS * fitted.timing.lab_interval)
            self.offset, self.changes_needed = t - fitted.training_results.known_until - wait, 0
