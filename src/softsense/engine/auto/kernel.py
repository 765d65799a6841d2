"""The covariance of two lab results, taken at times t and t':

    k = 1 + phi . phi' + sum_c m(|z_c - z_c'|) (curved_c + wander_c e) + fast f + slow e + noise

with m the Matern 3/2 correlation, f the same in time, and e = exp(-|t - t'| / slow_time).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from softsense.arrays import Floats
from softsense.clock import Ticks
from softsense.gp import matern32

JITTER = 1e-7
"""The least noise variance of a result."""


class Parts(NamedTuple):
    """The matrices, each (q, n), from which the covariance and its gradient are made."""

    linear: Floats
    materns: Floats
    """m for each z, then f."""
    falls: Floats
    """exp(-r) for each of those, then e."""


@dataclass(frozen=True)
class Kernel:
    """A point is the row [phi, z_1, z_2, ...], followed by the squared length of each of those."""

    ends: tuple[int, ...]
    """The column at which phi ends, and each z."""
    curved: Floats
    wander: Floats
    """The variance of a part of each curved map that changes slowly with time."""
    fast: float
    slow: float
    noise: float
    fast_time: float
    slow_time: float

    def points(self, columns: Floats) -> Floats:
        return np.concatenate([columns, np.square(columns) @ self._groups], axis=1)

    def variance(self, P: Floats) -> Floats:
        """k of each point with itself, noise apart."""
        return P[:, self.ends[-1]] + self._constant

    def covariance(self, P: Floats, t: Ticks, others: Floats, times: Ticks) -> Floats:
        """k between points `P` at times `t` and the `others`, noise apart."""
        return self.combine(self.parts(P, others, np.abs(t[:, None] - times)))

    def parts(self, P: Floats, others: Floats, apart: Floats | Ticks) -> Parts:
        c = len(self.curved)
        work = np.empty((c + 3, *apart.shape))  # phi . phi', then r for each z and for both drifts
        for product, columns in zip(work, self._columns, strict=False):
            np.matmul(P[:, columns], others[:, columns].T, out=product)
        D = work[1:-2]
        D *= -2
        D += P.T[-c:, :, None]
        D += others.T[-c:, None, :]
        np.sqrt(np.abs(D, out=D), out=D)
        work[-2:] = apart
        work[1:] *= self._rates
        materns, falls = matern32(work[1:])
        return Parts(work[0], materns[:-1], falls)

    def combine(self, parts: Parts) -> Floats:
        sums = self._amplitudes @ parts.materns.reshape(len(parts.materns), -1)
        sums += self._offsets
        lasting, K = sums.reshape(2, *parts.linear.shape)
        K *= parts.falls[-1]
        K += lasting
        K += parts.linear
        return np.asarray(K, float)

    @cached_property
    def _groups(self) -> Floats:
        return np.repeat(np.eye(len(self.ends)), np.diff([0, *self.ends]), axis=0)

    @cached_property
    def _columns(self) -> list[slice]:
        return [slice(start, end) for start, end in pairwise([0, *self.ends])]

    @cached_property
    def _rates(self) -> Floats:
        """From each distance to its r."""
        return np.array([*np.full(len(self.curved), 3**0.5), 1 / self.fast_time, 1 / self.slow_time])[
            :, None, None
        ]

    @cached_property
    def _amplitudes(self) -> Floats:
        """Of each Matern part: one row for what lasts, and one for what fades with e."""
        return np.array([[*self.curved, self.fast], [*self.wander, 0.0]])

    @cached_property
    def _offsets(self) -> Floats:
        return np.array([[1.0], [self.slow]])

    @cached_property
    def _constant(self) -> float:
        return float(self._amplitudes.sum() + self._offsets.sum())
