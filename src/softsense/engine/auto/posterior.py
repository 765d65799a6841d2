"""The Gaussian process conditioned on lab results, which can be added and removed as they come."""

from dataclasses import dataclass

import numpy as np

from softsense.arrays import ArrayTable, Floats
from softsense.clock import Ticks
from softsense.engine.auto.kernel import Kernel
from softsense.gp import one_blas_thread
from softsense.gp.linalg import blocks, cholesky, invert_triangle, multiply_triangle


@dataclass(frozen=True)
class Results(ArrayTable):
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
        self._room = np.zeros((max(room, len(results)),) * 2, order="F")
        self.w = np.zeros(0)
        self.revise(results, 0)

    def revise(self, results: Results, kept: int) -> None:
        """Condition on `results`, of which the first `kept` are as they were."""
        self._hold(results[:kept], self.w[:kept])
        if len(new := results[kept:]):
            with one_blas_thread():  # so that no estimate depends on the number of cores
                V = self._covariance(new.P, new.sampled, new.level[:, None], self.results)
                multiply_triangle(self.R, V.T)
                self.add(new, V, self._covariance(new.P, new.sampled, new.level[:, None], new))

    def add(self, new: Results, V: Floats, K: Floats) -> None:
        """Condition on more results, given their v and their covariance with one another."""
        kept, S = len(self.w), K - V @ V.T
        # Far-off points have huge variances, whose rounding could exceed the noise.
        S.flat[:: len(S) + 1] += self.kernel.noise + new.extra + 1e-12 * K.diagonal()
        invert_triangle(corner := cholesky(S.T))
        side = np.asfortranarray(V.T @ -corner.T)
        multiply_triangle(self.R, side, transposed=True)
        rows = self._room[kept : kept + len(new)]
        rows[:, :kept], rows[:, kept : kept + len(new)] = side.T, corner
        self._hold(self.results + new, np.concatenate([self.w, corner @ (new.u - V @ self.w)]))

    def project(self, P: Floats, t: Ticks, level: float) -> tuple[Floats, Floats]:
        """v for each point, shape (q, n), and its variance before any result is known, noise apart."""
        V = self._covariance(P, t, level, self.results)
        multiply_triangle(self.R, V.T)
        return V, self.kernel.variance(P) + level

    def _covariance(self, P: Floats, t: Ticks, level: float | Floats, others: Results) -> Floats:
        K = np.empty((len(P), len(others)))
        for rows in blocks(*K.shape):
            K[rows] = self.kernel.covariance(P[rows], t[rows], others.P, others.sampled)
        if np.count_nonzero(level):
            K += np.minimum(others.level, level)
        return K

    def _hold(self, results: Results, w: Floats) -> None:
        self.results, self.w, self.R = results, w, self._room[: len(w), : len(w)]
        self.level = float(results.level.max(initial=0.0))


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
