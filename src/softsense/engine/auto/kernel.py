"""The covariance of two lab results, taken at times t and t':

    k = 1 + phi . phi' + sum_c m(|z_c - z_c'|) (curved_c + wander_c e) + fast f + slow e + noise

with m the Matern 3/2 correlation, f the same in time, and e = exp(-|t - t'| / slow_time).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from softsense.clock import Ticks
from softsense.engine.model import Floats
from softsense.gp import matern32
from softsense.gp.exponential import decay

JITTER = 1e-7
"""The least noise variance of a result."""
_FADED = -40.0


class Parts(NamedTuple):
    """The matrices, each (q, n), from which the covariance and its gradient are made."""

    linear: Floats
    curves: Floats
    """One for each z, as are their `slopes`."""
    slopes: Floats
    fast: Floats
    slow: Floats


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
        return self.combine(self.parts(P, others, np.abs(t[:, None] - times, dtype=float)))

    def parts(self, P: Floats, others: Floats, apart: Floats) -> Parts:
        products = np.empty((len(self.ends), *apart.shape))
        for product, columns in zip(products, self._columns, strict=True):
            np.matmul(P[:, columns], others[:, columns].T, out=product)
        D, lengths = products[1:], slice(self.ends[-1] + 1, None)
        D *= -2
        D += P[:, lengths].T[:, :, None]
        D += others[:, lengths].T[:, None, :]
        decays = apart * self._rates
        np.maximum(decays, _FADED, out=decays)
        rise = 1 - decays[0]
        fast, slow = decay(decays)
        fast *= rise
        return Parts(products[0], *matern32(D), fast, slow)

    def combine(self, parts: Parts) -> Floats:
        lasting, K = (self._amplitudes @ parts.curves.reshape(len(self.curved), -1)).reshape(
            2, *parts.slow.shape
        )
        K += self.slow
        K *= parts.slow
        K += lasting
        K += parts.linear
        K += self.fast * parts.fast
        K += 1
        return np.asarray(K, float)

    @cached_property
    def _columns(self) -> list[slice]:
        return [slice(start, end) for start, end in pairwise([0, *self.ends])]

    @cached_property
    def _groups(self) -> Floats:
        return np.repeat(np.eye(len(self.ends)), np.diff([0, *self.ends]), axis=0)

    @cached_property
    def _rates(self) -> Floats:
        return np.array([[[-1 / self.fast_time]], [[-1 / self.slow_time]]])

    @cached_property
    def _amplitudes(self) -> Floats:
        return np.array([self.curved, self.wander])

    @cached_property
    def _constant(self) -> float:
        return float(1 + self._amplitudes.sum() + self.fast + self.slow)
