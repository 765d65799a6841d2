"""Telling from the tags when the unit is down, and how long it takes to settle afterwards.

Lab samples show what running looks like. The unit is down when several tags that never came near zero at
those samples have fallen most of the way there. It is also down when one has, and many others are far from
where they were. One failed transmitter therefore stops nothing, and nor does a change of grade.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from softsense.arrays import Flags, Floats
from softsense.clock import SECOND, Ticks

_HOUR = 3600 * SECOND
_RUNNING_QUANTILES = (0.1, 0.9)
"""A tag's running range holds most samples, so a few that were taken during a stop do not widen it."""
_CLEAR_OF_ZERO = 0.3
"""A tag can show a stop if the bottom of its running range is at least this share of the top."""
_FALLEN = 0.25
"""It has fallen once it is below this share of that bottom."""
_FALLEN_TAGS_PER_ROOT = 0.7
"""Of 8 tags, 2 must have fallen. Of 50 it is 5, since one closed line can take several with it."""
_FAR_RANGES, _LEAST_RANGE = 2.0, 0.02
"""A far tag is two running ranges outside. A range counts as at least 2% of the level of the tag."""
_LEAST_FAR, _FAR_SHARE = 3, 0.35
"""With fewer fallen tags, at least three tags and a third of all must be far."""
_LONGEST_RAMP = 8 * _HOUR
"""A stop lasts while any tag is still a running range too low, but no more than this beyond its last sign."""
_RAMP_END = _HOUR // 2
"""It lasts this much longer, so that the end of the ramp is not taken for the state of the plant."""
_SETTLING_SHARE, _LONGEST_SETTLING = 0.5, 4 * _HOUR
"""The time constant with which a start-up dies away is half of the stop's length, and at most four hours."""
_SETTLED_AFTER = 12
"""Time constants after which nothing is left of it."""


@dataclass(frozen=True)
class ShutdownRule:
    """For each tag, the readings that speak for a stop. Shapes are (tags,)."""

    fallen_below: Floats
    low_below: Floats
    far_below: Floats
    far_above: Floats

    @classmethod
    def learn(cls, running: Floats) -> Self:
        """From the tags at times when the unit is taken to have been running, shape (n, tags)."""
        # Samples may go on through a stop. If a third of the tags are down to nothing, that is no grade.
        upper_half = cls.from_ranges(*_quantiles(running, (0.5, _RUNNING_QUANTILES[1])))
        n_fallen = np.count_nonzero(upper_half.fallen(running), axis=1)
        is_running = n_fallen < max(_LEAST_FAR, _FAR_SHARE * running.shape[1])
        return cls.from_ranges(*_quantiles(running[is_running], _RUNNING_QUANTILES))

    @classmethod
    def from_ranges(cls, low: Floats, high: Floats) -> Self:
        """From the running range of each tag."""
        # In data that were scaled to run from 0 to 1, zero is only the lowest reading.
        is_scaled = not ((low < 0) | (high > 1)).any()
        can_fall = (low > _CLEAR_OF_ZERO * np.abs(high)) & (not is_scaled)
        fallen_below = np.where(can_fall, _FALLEN * low, -np.inf)
        width = np.maximum(high - low, _LEAST_RANGE * np.abs(high))
        width[width == 0] = np.inf  # A tag that sat at zero has no scale by which to be far.
        low_below, far_below = (np.maximum(low - ranges * width, fallen_below) for ranges in (1, _FAR_RANGES))
        return cls(fallen_below, low_below, far_below, high + _FAR_RANGES * width)

    def fallen(self, X: Floats) -> Flags:
        """Which readings have fallen towards zero. Columns of X beyond the tags are not used."""
        return X[:, : len(self.fallen_below)] < self.fallen_below

    def shows_stop(self, X: Floats) -> Flags:
        n_tags, n_fallen = len(self.fallen_below), np.count_nonzero(self.fallen(X), axis=1)
        n_far = np.count_nonzero((X[:, :n_tags] < self.far_below) | (X[:, :n_tags] > self.far_above), axis=1)
        several_fallen = n_fallen >= max(2, round(_FALLEN_TAGS_PER_ROOT * math.sqrt(n_tags)))
        return np.asarray(several_fallen | ((n_fallen > 0) & (n_far >= max(_LEAST_FAR, _FAR_SHARE * n_tags))))

    def shows_ramp(self, X: Floats) -> Flags:
        return np.asarray((X[:, : len(self.low_below)] < self.low_below).any(1))


@dataclass
class StopTracker:
    """Follows the unit's stops, in time order."""

    first_sign_at: int | None = None
    last_sign_at: int = 0
    last_low_at: int = 0
    """During a stop that the rule found: its first and last sign, and the last row of its ramp so far."""
    down_since: int | None = None
    started_at: int = 0
    settling_time: int = 0
    """Of the last start-up. It is zero if there has been none."""

    def find_down(self, rule: ShutdownRule, t: Ticks, X: Floats) -> Flags:
        """Whether the rule finds the unit down at each row."""
        down = np.zeros(len(t), bool)
        if self.first_sign_at is None and not np.count_nonzero(rule.fallen(X)):
            return down
        rows = zip(t.tolist(), rule.shows_stop(X).tolist(), rule.shows_ramp(X).tolist(), strict=True)
        for row, (now, shows_stop, shows_ramp) in enumerate(rows):
            if shows_stop:
                self.first_sign_at = now if self.first_sign_at is None else self.first_sign_at
                self.last_sign_at = self.last_low_at = now
            elif self.first_sign_at is None:
                continue
            elif shows_ramp and now - self.last_sign_at <= _LONGEST_RAMP:
                self.last_low_at = now
            elif now - self.last_low_at > min(_RAMP_END, self.last_sign_at - self.first_sign_at):
                self.first_sign_at = None
            down[row] = self.first_sign_at is not None
        return down

    def unsettled(self, t: Ticks, down: Flags) -> Floats | None:
        """How much of a start-up is left at each row, from one down to zero. It is None if nothing is."""
        settled = not self.settling_time or t[0] - self.started_at > _SETTLED_AFTER * self.settling_time
        if settled and self.down_since is None and not np.count_nonzero(down):
            return None
        left = np.zeros(len(t))
        for start, end in pairwise([0, *(np.flatnonzero(np.diff(down)) + 1), len(t)]):
            if down[start]:
                self.down_since = int(t[start]) if self.down_since is None else self.down_since
                continue
            if self.down_since is not None:
                length, self.started_at, self.down_since = t[start] - self.down_since, int(t[start]), None
                self.settling_time = int(min(_SETTLING_SHARE * length, _LONGEST_SETTLING))
            if self.settling_time:
                age = (t[start:end] - self.started_at) / self.settling_time
                left[start:end] = np.where(age > _SETTLED_AFTER, 0.0, np.exp(-age))
        return left


def running_down(rule: ShutdownRule, t: Ticks, X: Floats) -> Flags:
    """The rows of every stop, and of the ramp down before it. Only training knows that a stop was coming."""
    return StopTracker().find_down(rule, -t[::-1], X[::-1])[::-1]


def _quantiles(X: Floats, levels: tuple[float, float]) -> Floats:
    """Two quantiles of each column's finite values, shape (2, columns). They are NaN where there are none."""
    quantiles = np.full((2, X.shape[1]), np.nan)
    for j, x in enumerate(X.T):
        if np.isfinite(x).any():
            quantiles[:, j] = np.quantile(x[np.isfinite(x)], levels)
    return quantiles
