"""Finding faulty readings, and putting substitutes in their place."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from softsense.arrays import Flags, Floats
from softsense.clock import Ticks
from softsense.engine.inputs import Readings
from softsense.engine.limits import TagLimits
from softsense.engine.movement import RECENT_ROWS, STUCK_SLOTS, StuckCheck, find_steps

Faults = NDArray[np.int8]
"""The `Fault` of each reading, or zero for a sound one."""

_SHARP_MOVE = 1 / 3
"""The share of a spike's size from which another tag counts as moving sharply too."""
_UNKNOWN = 1e12
"""The variance of a last sound reading that says nothing."""
_HUGE = 1e100
"""Larger readings are cut to this, so that their differences can be squared."""


class Fault(IntEnum):
    """What is wrong with a reading, from the mildest to the worst."""

    SPIKING = 1
    STUCK = 2
    """It moves, but far less than it ever did in training."""
    DROPPED = 3
    """It is left out of a feed that always carried it."""
    STALE = 4
    """It is not reported, though it should have moved. Up to this fault, the last reading still says much."""
    LONG_STALE = 5
    FROZEN = 6
    FAR_OUT = 7
    """It is out of range, but it moves, so the plant may really be there."""
    OUT_OF_RANGE = 8
    MISSING = 9


class CheckedRows(NamedTuple):
    """What the checks found in some rows. Each field is None if they found nothing, and else (n, c)."""

    faults: Faults | None
    steps: Floats | None
    """The size of each step that is unlike any in training. Such a reading is still used."""


@dataclass
class TagValidator:
    """Checks readings against their limits. Its fields are what it must remember of each channel."""

    recent: Floats
    """The last readings, shape (`RECENT_ROWS`, c)."""
    recent_follow_on: Flags
    """Whether each of them came without a pause."""
    moved_at: Ticks
    stuck_check: StuckCheck
    last_sound: Floats
    """The last sound reading, standardised."""
    last_sound_at: Ticks
    """One time for each channel, or one for all."""

    @classmethod
    def new(cls, channels: int) -> Self:
        recent, no_times = np.full((RECENT_ROWS, channels), np.nan), np.zeros(channels, np.int64)
        follow_on = np.zeros(RECENT_ROWS, bool)
        return cls(recent, follow_on, no_times, StuckCheck.new(channels), recent[-1], no_times)

    def check(
        self, limits: TagLimits, given: Readings, X: Floats, restart: Flags, follows_on: Flags
    ) -> CheckedRows:
        """Check X, which holds the tags of the readings that were `given`, and then the derived inputs."""
        t, in_range = given.t, (limits.low <= X) & (limits.high >= X)
        all_in_range = np.count_nonzero(in_range) == X.size
        if not all_in_range:
            X = X.clip(-_HUGE, _HUGE)
        readings = np.concatenate([self.recent, X])
        follows_on = np.concatenate([self.recent_follow_on, follows_on])
        moves = np.abs(readings[RECENT_ROWS - 1 :] - readings[RECENT_ROWS - 2 : -1])
        move, move_before = moves[1:], moves[:-1]
        moved_at = np.where(np.logical_or(move, restart[:, None]), t[:, None], self.moved_at)
        if len(t) > 1:
            np.maximum.accumulate(moved_at, out=moved_at)
        self.recent, self.recent_follow_on = readings[-RECENT_ROWS:], follows_on[-RECENT_ROWS:]
        self.moved_at = moved_at[-1]

        still_for = t[:, None] - moved_at
        frozen, jumped = still_for > limits.frozen_after, move > limits.spike
        stuck = self.stuck_check.check(t, X, limits.slot, limits.stuck_range)
        suspect = frozen | jumped | stuck | (move_before > limits.step)
        if all_in_range and given.unreported is None and not np.count_nonzero(suspect):
            return CheckedRows(None, None)

        readings = np.where((limits.low <= readings) & (limits.high >= readings), readings, np.nan)
        # A reading that is back at the level before a spike is no spike itself.
        jumped &= np.abs(X - readings[RECENT_ROWS - 2 : -2]) > limits.spike
        # Transmitters spike one at a time. If another tag moves sharply too, it is the plant that moved.
        alone = np.count_nonzero(move > _SHARP_MOVE * limits.spike, axis=1) == 1
        faults = np.zeros(X.shape, np.int8)
        faults[jumped & (alone & ~restart)[:, None]] = Fault.SPIKING
        faults[stuck] = Fault.STUCK
        faults[frozen] = Fault.FROZEN
        if given.unreported is not None and given.dropped is not None:
            tags = slice(given.unreported.shape[1])
            faults[:, tags][given.unreported & (still_for > limits.stale_after)[:, tags]] = Fault.STALE
            faults[:, tags][given.dropped] = Fault.DROPPED
            faults[:, tags][given.unreported & frozen[:, tags]] = Fault.LONG_STALE
        faults[~in_range] = np.where(frozen, Fault.OUT_OF_RANGE, Fault.FAR_OUT)[~in_range]
        faults[np.isnan(X)] = Fault.MISSING
        steps = find_steps(readings, follows_on, limits.step)
        return CheckedRows(faults if faults.any() else None, steps if steps.any() else None)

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

        # A tag that stands still had failed for some time before that was found.
        is_still = (faults == Fault.FROZEN) | (faults == Fault.LONG_STALE)
        unnoticed = np.select(
            [faults == Fault.STUCK, is_still], [STUCK_SLOTS * limits.slot, limits.frozen_after]
        )
        held_variance = (t[:, None] - held_since + unnoticed) * limits.drift_rate
        # If it stands still at a value that training never saw, it failed on its way there.
        is_unseen = (held < limits.seen_low) | (held > limits.seen_high)
        held_variance[np.isnan(held) | (is_unseen & (unnoticed > 0))] = _UNKNOWN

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
