"""The covariance of two lab results, taken at times t and t':

    k = phi . phi'  +  m(z, z') (curved + wander e_slow)  +  fast e_fast  +  slow e_slow  +  noise [same result]

where m is the Matern 3/2 correlation and e = exp(-|t - t'| / tau). A point is the row [phi, z].
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softsense.clock import Ticks
from softsense.engine.model import Floats
from softsense.gp import matern32


@dataclass(frozen=True)
class Kernel:
    n_linear: int
    """How many of a point's columns are phi."""
    curved: float
    wander: float
    """The variance of a part of the map that changes slowly with time."""
    fast: float
    slow: float
    noise: float
    fast_time: float
    slow_time: float

    def variance(self, P: Floats) -> Floats:
        """k of each point with itself, noise apart."""
        phi = P[:, : self.n_linear]
        return np.asarray(np.vecdot(phi, phi) + (self.curved + self.wander + self.fast + self.slow))

    def covariance(self, P: Floats, t: Ticks, others: Floats, times: Ticks) -> Floats:
        """k between points `P` at times `t` and the `others`, noise apart."""
        return self.combine(self.parts(P, others, np.abs(t[:, None] - times, dtype=float)))

    def parts(self, P: Floats, others: Floats, apart: Floats) -> "Parts":
        split = self.n_linear
        Z, other_Z = P[:, split:], others[:, split:]
        # The last column of z is its squared length, so that this costs one product with `others`.
        left = -2 * Z
        left[:, -1] = 1
        D = left @ other_Z.T
        D += Z[:, -1:]
        curve, slope = matern32(np.abs(D, out=D))
        linear = P[:, :split] @ others[:, :split].T
        return Parts(linear, curve, slope, _decay(apart, self.fast_time), _decay(apart, self.slow_time))

    def combine(self, parts: "Parts") -> Floats:
        K = self.wander * parts.slow
        K += self.curved
        K *= parts.curve
        K += parts.linear
        K += self.fast * parts.fast
        K += self.slow * parts.slow
        return K


class Parts(NamedTuple):
    """The matrices from which the covariance, and its gradient, are made."""

    linear: Floats
    curve: Floats
    slope: Floats
    fast: Floats
    slow: Floats


def points(phi: Floats, Z: Floats) -> Floats:
    return np.concatenate([phi, Z, np.vecdot(Z, Z)[:, None]], axis=1)


def _decay(apart: Floats, time: float) -> Floats:
    # The floor keeps out subnormal numbers, which are many times slower to multiply.
    E = np.maximum(apart * (-1 / time), -60.0)
    return np.exp(E, out=E)
