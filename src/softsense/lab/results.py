"""Lab results as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softsense.arrays import ArrayTable, Floats, Ints
from softsense.clock import Ticks


@dataclass(frozen=True)
class LabResults(ArrayTable):
    """Lab results, each with the time when it was sampled and the time from which it was known."""

    serial: Ints
    """The serial of the report that gave each result."""
    sampled_at: Ticks
    reported_at: Ticks
    value: Floats

    def newest(self, t: Ticks) -> Ints:
        """At each time, the position of the last result sampled before it and reported by then, or -1."""
        known_from, positions = self._newest_by_time
        return positions[known_from.searchsorted(t, "right")]

    def held(self, t: Ticks) -> Floats:
        """The value of the `newest` result at each time, or NaN before the first."""
        return self._values_then_nan[self.newest(t)]

    @cached_property
    def _newest_by_time(self) -> tuple[Ticks, Ints]:
        """The times at which results became known, and the newest one before the first and after each."""
        known_from = np.maximum(self.reported_at, self.sampled_at + 1)
        order = np.argsort(known_from, kind="stable")
        sampled_at = self.sampled_at[order]
        is_newest_so_far = sampled_at == np.maximum.accumulate(sampled_at)
        newest = np.maximum.accumulate(np.where(is_newest_so_far, np.arange(len(order)), 0))
        return known_from[order], np.append(-1, order[newest])

    @cached_property
    def _values_then_nan(self) -> Floats:
        return np.append(self.value, np.nan)
