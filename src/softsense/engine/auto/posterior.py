"""The Gaussian process conditioned on lab results, which can be added and removed as they come."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from softsense.clock import Ticks
from softsense.engine.auto.kernel import Kernel
from softsense.engine.columnar import Columnar
from softsense.engine.model import Floats

_PANEL = 256


@dataclass(frozen=True)
class Results(Columnar):
    """Lab results in the order in which they became known."""

    serial: Ticks
    sampled: Ticks
    reported: Ticks
    u: Floats
    P: Floats
    extra: Floats
    """Noise variance on top of the kernel's: failed tags, an uncertain time, or an outlying value."""
    level: Floats
    """The summed variance of the step changes that came before each result."""
    surprise: Floats
    """The squared error of the estimate made when it was sampled, over that estimate's variance."""


class Posterior:
    """Holds R = L^-1, where K = L L' is the covariance of the results, and w = R u.

    With v = R k, the mean (2) is v . w and the variance (3) is k(x, x) - v . v. R is lower triangular,
    so the first m terms of either sum give the answer from the first m results alone.
    """

    def __init__(self, kernel: Kernel, results: Results, room: int = 0) -> None:
        self.kernel = kernel
        self._R = np.zeros((max(room, len(results)),) * 2)
        self.w = np.zeros(0)
        self.revise(results, 0)

    def revise(self, results: Results, kept: int) -> None:
        """Condition on `results`, of which the first `kept` are as they were."""
        self.results, new, n = results, results[kept:], len(results)
        self.level = float(results.level.max(initial=0.0))
        self.w = self.w[:kept]
        if n == kept:
            return
        K = self.kernel.covariance(new.P, new.sampled, results.P, results.sampled)
        if self.level:
            K += np.minimum(new.level[:, None], results.level)
        V = self._whiten(K[:, :kept])
        S = K[:, kept:] - V @ V.T
        # Far-off points have huge variances, whose rounding could exceed the noise.
        S.flat[:: len(S) + 1] += self.kernel.noise + new.extra + 1e-12 * K[:, kept:].diagonal()
        corner = lapack.dtrtri(np.linalg.cholesky(S), lower=True)[0]
        self._R[kept:n, :kept] = -corner @ (V @ self._R[:kept, :kept])
        self._R[kept:n, kept:n] = corner
        self.w = np.concatenate([self.w, corner @ (new.u - V @ self.w)])

    def project(self, P: Floats, t: Ticks, level: float) -> tuple[Floats, Floats]:
        """v for each point, shape (q, n), and its variance before any result is known, noise apart."""
        K = self.kernel.covariance(P, t, self.results.P, self.results.sampled)
        if level:
            K += np.minimum(self.results.level, level)
        return self._whiten(K), self.kernel.variance(P) + level

    @property
    def R(self) -> Floats:
        return self._R[: len(self.w), : len(self.w)]

    def _whiten(self, K: Floats) -> Floats:
        """K R', in panels that skip most of R's zeros."""
        V = np.empty_like(K)
        for start in range(0, K.shape[1], _PANEL):
            end = min(start + _PANEL, K.shape[1])
            np.matmul(K[:, :end], self._R[start:end, :end].T, out=V[:, start:end])
        return V


def thin(sampled: Ticks, most: int) -> Ticks:
    """The rule for forgetting: the positions of at most `most` results to keep.

    They are spread evenly over the square root of their age, so recent ones are all kept and old ones
    sparsely.
    """
    if len(sampled) <= most:
        return np.arange(len(sampled))
    order = np.argsort(sampled, kind="stable")[::-1]
    depth = np.sqrt((sampled.max() - sampled[order]) / max(np.ptp(sampled), 1))
    few, many = 1, 10**7
    while many - few > 1:
        cells = (few + many) // 2
        few, many = (
            (cells, many) if np.count_nonzero(np.diff(np.floor(depth * cells))) < most else (few, cells)
        )
    return np.sort(order[np.diff(np.floor(depth * few), prepend=-1) > 0])
