"""Finding faulty readings, and putting substitutes in their place."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from softsense.arrays import Flags, Floats
from softsense.clock import Ticks
from softsense.engine.limits import TagLimits

Faults = NDArray[np.int8]
"""The `Fault` of each reading, or zero for a sound one."""

_SHARP_MOVE = 1 / 3
"""The share of a spike's size from which another tag counts as moving sharply too."""
_UNKNOWN = 1e12
"""The variance of the last sound reading, if there has been none."""


class Fault(IntEnum):
    """What is wrong with a reading, from the mildest to the worst."""

    SPIKING = 1
    STALE = 2
    """It is not reported, though it should have moved. Up to this fault, the last reading still says much."""
    LONG_STALE = 3
    FROZEN = 4
    OUT_OF_RANGE = 5
    MISSING = 6


@dataclass
class TagValidator:
    """Checks readings against their limits. Its fields are what it must remember of each channel."""

    last_two: Floats
    """The last two readings, shape (2, c)."""
    moved_at: Ticks
    last_sound: Floats
    """The last sound reading, standardised."""
    last_sound_at: Ticks
    """One time for each channel, or one for all."""

    @classmethod
    def new(cls, channels: int) -> Self:
        no_times = np.zeros(channels, np.int64)
        return cls(np.full((2, channels), np.nan), no_times, np.full(channels, np.nan), no_times)

    def check(
        self, limits: TagLimits, t: Ticks, X: Floats, restart: Flags, unreported: Flags | None
    ) -> Faults | None:
        """The fault of each reading, or None if all are sound."""
        in_range = (limits.low <= X) & (limits.high >= X)
        all_in_range = np.count_nonzero(in_range) == X.size
        readings = np.concatenate([self.last_two, X if all_in_range else np.where(in_range, X, np.nan)])
        now, one_before, two_before = readings[2:], readings[1:-1], readings[:-2]
        step = np.abs(now - one_before)
        moved_at = np.where(np.logical_or(step, restart[:, None]), t[:, None], self.moved_at)
        if len(t) > 1:
            np.maximum.accumulate(moved_at, out=moved_at)
        self.last_two, self.moved_at = readings[-2:], moved_at[-1]

        still_for = t[:, None] - moved_at
        frozen, jumped = still_for > limits.frozen_after, step > limits.spike
        if all_in_range and unreported is None and not np.count_nonzero(frozen | jumped):
            return None
        faults = np.zeros(X.shape, np.int8)
        # A reading that is back at the level before a spike is no spike itself.
        jumped &= np.abs(now - two_before) > limits.spike
        # Transmitters spike one at a time. If another tag moves sharply too, it is the plant that moved.
        alone = np.count_nonzero(step > _SHARP_MOVE * limits.spike, axis=1) == 1
        faults[jumped & (alone & ~restart)[:, None]] = Fault.SPIKING
        faults[frozen] = Fault.FROZEN
        if unreported is not None:
            faults[unreported & (still_for > limits.stale_after)] = Fault.STALE
            faults[unreported & frozen] = Fault.LONG_STALE
        faults[~in_range] = Fault.OUT_OF_RANGE
        faults[np.isnan(X)] = Fault.MISSING
        return faults if faults.any() else None

    def substitute(self, limits: TagLimits, t: Ticks, Z: Floats, faults: Faults | None) -> Floats | None:
        """Replace the faulty values in the standardised `Z`, and give the variance of each substitute.

        A substitute weighs the last sound reading, which ages, against what the other tags imply.
        """
        if faults is None:
            self.last_sound, self.last_sound_at = Z[-1], t[-1:]
            return None
        faulty = faults > 0
        # Rows are counted from one here, and zero stands for the last sound reading before these rows.
        sound_row = np.maximum.accumulate(np.where(faulty, 0, np.arange(1, len(t) + 1)[:, None]))
        held = np.take_along_axis(np.vstack([self.last_sound, Z]), sound_row, 0)
        held_since = np.where(sound_row > 0, t[sound_row - 1], self.last_sound_at)
        self.last_sound, self.last_sound_at = held[-1], held_since[-1]
        held_variance = np.where(np.isnan(held), _UNKNOWN, (t[:, None] - held_since) * limits.drift_rate)

        # Rows in which the same channels are faulty share one conditional normal distribution.
        variances, rows = np.zeros_like(Z), np.flatnonzero(faulty.any(1))
        patterns, pattern_of_row = np.unique(np.packbits(faulty[rows], axis=1), axis=0, return_inverse=True)
        for pattern in range(len(patterns)):
            alike = rows[pattern_of_row.ravel() == pattern]
            lost = faulty[alike[0]]
            covariance = np.linalg.inv(limits.precision[np.ix_(lost, lost)])
            implied = -Z[np.ix_(alike, ~lost)] @ limits.precision[np.ix_(~lost, lost)] @ covariance
            cells, implied_variance = np.ix_(alike, lost), np.diag(covariance)
            held_weight = implied_variance / (implied_variance + held_variance[cells])
            Z[cells] = held_weight * np.nan_to_num(held[cells]) + (1 - held_weight) * implied
            variances[cells] = (1 - held_weight) * implied_variance
        return variances
