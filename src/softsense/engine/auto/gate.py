"""The paper's distance gate, made continuous."""

from dataclasses import dataclass

import numpy as np

from softsense.arrays import Flags, Floats
from softsense.gp import squared_distances

_REACH = 6.0  # standard deviations within a regime
_SHARPNESS = 10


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

    @property
    def marks(self) -> Flags:
        """The features that the gate looks at."""
        return np.asarray(self.metric.any(1))

    def weights(self, F: Floats) -> Floats:
        D = np.sqrt(squared_distances(F @ self.metric, self.anchors) + self.radius**2)
        closeness = np.maximum(1 / D - 1 / (D.min(1, keepdims=True) + self.radius), 0) ** 2
        W = closeness @ self.members
        return np.asarray(W / W.sum(1, keepdims=True))


@dataclass(frozen=True)
class Territory:
    """Where the experts have a say.

    They see each input's distance from the blend of the regimes' operating points, and fall silent while an
    input that marks the regimes is far from it. A change of grade is thus left to the shared model, and is
    not taken for a huge disturbance within either regime.
    """

    centres: Floats
    """Shape (m, d)."""
    reach: Floats
    """Shape (d,). Infinite for inputs that do not mark the regimes."""

    @classmethod
    def of(cls, W: Floats, X: Floats, marks: Flags) -> "Territory":
        centres = W.T @ X / W.sum(0)[:, None]
        spread = np.quantile(np.abs(X - W @ centres), 0.68, axis=0)
        return cls(centres, np.where(marks, np.maximum(_REACH * spread, 0.25), np.inf))

    def columns(self, W: Floats, X: Floats) -> Floats:
        """Each expert's view of X, shape (n, m, d), given the gate's weights W."""
        D, voice = self._deviations(W, X)
        return np.asarray(W[:, :, None] * (D * voice)[:, None, :])

    def pull_back(self, W: Floats, X: Floats, by_columns: Floats) -> Floats:
        """A gradient with respect to X, from one with respect to `columns`."""
        (D, voice), by = self._deviations(W, X), np.einsum("nmd,nm->nd", by_columns, W)
        fading = voice**2 * _SHARPNESS * (D / self.reach) ** (_SHARPNESS - 1) / self.reach
        return np.asarray(by * voice - np.vecdot(by, D)[:, None] * fading)

    def _deviations(self, W: Floats, X: Floats) -> tuple[Floats, Floats]:
        D = X - W @ self.centres
        return D, 1 / (1 + ((D / self.reach) ** _SHARPNESS).sum(1, keepdims=True))
