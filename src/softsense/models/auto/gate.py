"""The paper's distance gate, made continuous, and the reach of each regime's own gains."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from softsense.arrays import Flags, Floats
from softsense.gp import squared_distances
from softsense.models.auto import tuning

_ONE_STD = 0.68
"""The share of a normal distribution that lies within one standard deviation."""


@dataclass(frozen=True)
class Gate:
    """Weighs each regime by the training results near a point.

    It counts the results up to `radius` beyond the nearest, so there is always one. A result's weight falls
    to zero at that edge, so the estimate never jumps.
    """

    metric: Floats
    """From features to the g dimensions in which distance is measured, shape (d f, g)."""
    positions: Floats
    """Of the training results in those dimensions, shape (n, g)."""
    members: Floats
    """One where a result belongs to a regime, shape (n, m)."""
    radius: float

    @property
    def features_used(self) -> Flags:
        return np.asarray(self.metric.any(1))

    def weights(self, F: Floats) -> Floats:
        D = np.sqrt(squared_distances(F @ self.metric, self.positions) + self.radius**2)
        closeness = np.maximum(1 / D - 1 / (D.min(1, keepdims=True) + self.radius), 0) ** 2
        W = closeness @ self.members
        return np.asarray(W / W.sum(1, keepdims=True))


@dataclass(frozen=True)
class RegimeSupport:
    """The conditions in which the regimes' own gains apply.

    Those gains act on D = X - W centres, each input's distance from the blend of the regimes' operating
    points. They fade by the factor a = 1 / (1 + sum((D / reach)^p)) while an input that defines the regimes
    is far from that blend. A change of grade is therefore left to the shared gains, and is not taken for a
    huge disturbance within either regime.
    """

    centres: Floats
    """Shape (m, d)."""
    reach: Floats
    """Shape (d,). It is infinite for inputs that do not define the regimes."""

    @classmethod
    def of(cls, W: Floats, X: Floats, defining: Flags) -> Self:
        centres = W.T @ X / W.sum(0)[:, None]
        std = np.quantile(np.abs(X - W @ centres), _ONE_STD, axis=0)
        reach = np.maximum(tuning.SUPPORT_STDS * std, tuning.LEAST_SUPPORT)
        return cls(centres, np.where(defining, reach, np.inf))

    def columns(self, W: Floats, X: Floats) -> Floats:
        """W D a for each regime and input, shape (n, m, d)."""
        D, a = self._distances_and_fading(W, X)
        return np.asarray(W[:, :, None] * (D * a)[:, None, :])

    def input_gradient(self, W: Floats, X: Floats, by_columns: Floats) -> Floats:
        """A gradient with respect to X, from one with respect to `columns`.

        With b the gradient summed over the regimes, it is b a + (b . D) da/dD.
        """
        (D, a), p = self._distances_and_fading(W, X), tuning.SUPPORT_SHARPNESS
        b = np.einsum("nmd,nm->nd", by_columns, W)
        minus_da = a**2 * p * (D / self.reach) ** (p - 1) / self.reach
        return np.asarray(b * a - np.vecdot(b, D)[:, None] * minus_da)

    def _distances_and_fading(self, W: Floats, X: Floats) -> tuple[Floats, Floats]:
        D = X - W @ self.centres
        return D, 1 / (1 + ((D / self.reach) ** tuning.SUPPORT_SHARPNESS).sum(1, keepdims=True))
