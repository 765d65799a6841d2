"""Holding back the values of a tag that is lab data, until the lab would have reported them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from softsense.arrays import Floats
from softsense.clock import Ticks


@dataclass
class LabValues:
    """One tag's value in force, and then its values that still wait, each with the time it counts from."""

    known_from: Ticks
    values: Floats

    @classmethod
    def new(cls) -> Self:
        return cls(np.array([np.iinfo(np.int64).min]), np.array([np.nan]))

    def delayed(self, t: Ticks, x: Floats, delay: int) -> Floats:
        """Take the next readings, and give at each row the last value that is at least `delay` old."""
        present = np.isfinite(x)
        known_from, values = (
            np.append(self.known_from, t[present] + delay),
            np.append(self.values, x[present]),
        )
        is_new = np.append(True, values[1:] != values[:-1])
        known_from, values = known_from[is_new], values[is_new]
        in_force = known_from.searchsorted(t, "right") - 1
        self.known_from, self.values = known_from[in_force[-1] :], values[in_force[-1] :]
        return np.asarray(values[in_force])
