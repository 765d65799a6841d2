"""Finding faulty readings, and standing in for them."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from softsense.arrays import Flags, Floats
from softsense.clock import Ticks
from softsense.engine.rules import Rules

Codes = NDArray[np.int8]


class Fault(IntEnum):
    """What is wrong with a reading. Zero is nothing."""

    SPIKING = 1
    STALE = 2
    """Not reported, though it should have moved. Up to this fault, its last reading still says much."""
    LONG_STALE = 3
    FROZEN = 4
    OUT_OF_RANGE = 5
    MISSING = 6


@dataclass
class Guard:
    """The memory that the checks need, per channel."""

    recent: Floats
    """The last two readings, shape (2, c)."""
    moved_at: Ticks
    sound: Floats
    """The last sound reading, standardised."""
    sound_at: Ticks
    """One time for each channel, or one for all."""

    @classmethod
    def new(cls, channels: int) -> "Guard":
        never = np.zeros(channels, np.int64)
        return cls(np.full((2, channels), np.nan), never, np.full(channels, np.nan), never)

    def check(self, rules: Rules, t: Ticks, X: Floats, restart: Flags, unheard: Flags | None) -> Codes | None:
        """The fault of each reading, or None if all are sound. `unheard` marks those only held over."""
        possible = (rules.low <= X) & (rules.high >= X)
        for sentinel in rules.sentinels:
            possible &= sentinel != X
        all_possible = np.count_nonzero(possible) == X.size
        readings = np.concatenate([self.recent, X if all_possible else np.where(possible, X, np.nan)])
        now, column = readings[2:], t[:, None]
        step = np.abs(now - readings[1:-1])
        moved_at = np.where(np.logical_or(step, restart[:, None]), column, self.moved_at)
        if len(t) > 1:
            np.maximum.accumulate(moved_at, out=moved_at)
        self.recent, self.moved_at = readings[-2:], moved_at[-1]

        still = column - moved_at
        frozen, jumped = still > rules.frozen_after, step > rules.jump
        if all_possible and unheard is None and not np.count_nonzero(frozen | jumped):
            return None
        faults = np.zeros(X.shape, np.int8)
        # A second reading at the new level makes it a step; one back at the old level is no jump.
        jumped &= np.abs(now - readings[:-2]) > rules.jump
        # Transmitters spike one at a time. If another tag moves sharply too, it is the plant that moved.
        alone = np.count_nonzero(step > rules.jump / 3, axis=1) == 1
        faults[jumped & (alone & ~restart)[:, None]] = Fault.SPIKING
        faults[frozen] = Fault.FROZEN
        if unheard is not None:
            faults[unheard & (still > rules.stale_after)] = Fault.STALE
            faults[unheard & frozen] = Fault.LONG_STALE
        faults[~possible] = Fault.OUT_OF_RANGE
        faults[np.isnan(X) | (X[:, None] == rules.sentinels).any(1)] = Fault.MISSING
        return faults if faults.any() else None

    def mend(self, rules: Rules, t: Ticks, Z: Floats, faults: Codes | None) -> Floats | None:
        """Replace faulty values of the standardised `Z` in place, and return the variance of each.

        The stand-in weighs the last sound reading, which ages, against what the other tags imply.
        """
        if faults is None:
            self.sound, self.sound_at = Z[-1], t[-1:]
            return None
        faulty = faults > 0
        last = np.maximum.accumulate(np.where(faulty, 0, np.arange(1, len(t) + 1)[:, None]))
        held = np.take_along_axis(np.vstack([self.sound, Z]), last, 0)
        held_at = np.where(last > 0, t[last - 1], self.sound_at)
        self.sound, self.sound_at = held[-1], held_at[-1]
        held_variance = np.where(np.isnan(held), 1e12, (t[:, None] - held_at) * rules.wander)

        doubt = np.zeros_like(Z)
        rows = np.flatnonzero(faulty.any(1))
        patterns, which = np.unique(np.packbits(faulty[rows], axis=1), axis=0, return_inverse=True)
        for pattern in range(len(patterns)):
            alike = rows[which.ravel() == pattern]
            lost = faulty[alike[0]]
            covariance = np.linalg.inv(rules.precision[np.ix_(lost, lost)])
            implied = -Z[np.ix_(alike, ~lost)] @ rules.precision[np.ix_(~lost, lost)] @ covariance
            cells = np.ix_(alike, lost)
            trust = np.diag(covariance) / (np.diag(covariance) + held_variance[cells])
            Z[cells] = trust * np.nan_to_num(held[cells]) + (1 - trust) * implied
            doubt[cells] = (1 - trust) * np.diag(covariance)
        return doubt
