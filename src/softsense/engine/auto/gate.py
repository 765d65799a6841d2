"""The paper's distance gate, made continuous."""

from dataclasses import dataclass

import numpy as np

from softsense.engine.model import Floats
from softsense.gp import squared_distances


@dataclass(frozen=True)
class Gate:
    """Weighs each regime by the training results near a point.

    The radius reaches `radius` past the nearest result, so it is never empty, and a result's weight falls
    to zero as it leaves, so the estimate never jumps.
    """

    metric: Floats
    """From features to the space in which distance is measured, shape (d f, g)."""
    anchors: Floats
    """The training results in that space, shape (n, g)."""
    members: Floats
    """One where a result belongs to a regime, shape (n, m)."""
    radius: float

    def weights(self, F: Floats) -> Floats:
        D = np.sqrt(squared_distances(F @ self.metric, self.anchors) + self.radius**2)
        closeness = np.maximum(1 / D - 1 / (D.min(1, keepdims=True) + self.radius), 0) ** 2
        W = closeness @ self.members
        return np.asarray(W / W.sum(1, keepdims=True))


def centres(weights: Floats, X: Floats) -> Floats:
    """Each regime's operating point, shape (m, d)."""
    return np.asarray(weights.T @ X / weights.sum(0)[:, None])


def by_regime(weights: Floats, X: Floats, centres: Floats) -> Floats:
    """Each expert's view of the columns X, shape (n, m, d).

    It sees their distance from the blend of all operating points, not from its own. A change of grade is
    thus left to the shared model, and is not taken for a huge disturbance within either regime.
    """
    return np.asarray(weights[:, :, None] * (X - weights @ centres)[:, None, :])
