"""Where rows without times lie among the training rows.

Every such file counts its rows from zero. It may hold training rows, from any of them on, or come some
unknown time after training. Only its readings can tell, and each row is judged by those up to it.
"""

from dataclasses import dataclass

import numpy as np

from softsense.clock import SECOND, Ticks
from softsense.engine.fitted import Fitted
from softsense.engine.recipe import Readings

_PROOF = 16
"""Rows that equal training rows through so many changes are those rows, whatever follows."""
_ROUNDING = 1e-5


@dataclass
class Placement:
    shift: int = 0
    """How far the training data must move, to lie where they do on these rows' count."""
    possible: Ticks | None = None
    """The shifts that fit every row so far, the smallest first. None before the first row."""
    doubt: int = _PROOF
    """The changes of reading still to be seen before the shift is final."""
    last: float = np.nan

    def follow(self, fitted: Fitted, readings: Readings) -> Ticks:
        """The shift as of each row."""
        if not self.doubt:
            return np.full(len(readings.t), self.shift)
        shifts = np.empty_like(readings.t)
        for row, (t, mark) in enumerate(
            zip(readings.t.tolist(), fitted.rules.digest(readings.values), strict=True)
        ):
            if self.doubt:
                self._narrow(fitted, t, float(mark))
            shifts[row] = self.shift
        return shifts

    def _narrow(self, fitted: Fitted, t: int, mark: float) -> None:
        times, marks = fitted.marked, fitted.marks
        if self.possible is None:
            if not len(times) or t > fitted.last_row:
                self.doubt = 0
                return
            shifts = t - times[np.abs(marks - mark) < _ROUNDING]
            possible = shifts[np.argsort(np.abs(shifts), kind="stable")]
        else:
            rows = times.searchsorted(t - self.possible).clip(max=len(times) - 1)
            seen = times[rows] == t - self.possible
            # Rows that keep their numbers may run on past training, or into a hole in it.
            possible = self.possible[
                np.where(seen, np.abs(marks[rows] - mark) < _ROUNDING, self.possible == 0)
            ]
        self.doubt -= mark != self.last
        self.possible, self.last = possible, mark
        if len(possible):
            self.shift = int(possible[0])
        else:
            self.shift = t - fitted.trained.until - max(10**6 * SECOND, 1000 * fitted.timing.lab_interval)
            self.doubt = 0
