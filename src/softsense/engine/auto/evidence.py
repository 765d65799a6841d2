"""The log marginal likelihood (5) of a kernel with one curved part, and its gradient (6)."""

from typing import NamedTuple

import numpy as np

from softsense.arrays import Floats
from softsense.engine.auto.kernel import Kernel
from softsense.gp.linalg import blocks, cholesky, cholesky_inverse, solve


class Evidence(NamedTuple):
    value: float
    by_u: Floats
    by_points: Floats
    """With respect to [phi, z]."""
    by_scalars: Floats
    """With respect to the logarithms of curved, wander, fast, slow, noise, fast_time and slow_time."""
    precision: Floats
    """The diagonal of K^-1."""


def log_likelihood(K: Floats, u: Floats) -> tuple[float, Floats, Floats]:
    """Without its constant. Also gives the Cholesky factor of K, which may overwrite it, and K^-1 u."""
    L = cholesky(K)
    alpha = solve(L, u)
    return float(-0.5 * u @ alpha - np.log(L.diagonal()).sum()), L, alpha


def evidence(kernel: Kernel, P: Floats, apart: Floats, u: Floats, extra: Floats) -> Evidence:
    """Raises LinAlgError where the covariance cannot be factored. `apart` holds |t - t'|, shape (n, n)."""
    # Only the lower triangle is built, in strips of rows that stay in the processor's cache.
    n, strips = len(u), []
    K = np.zeros((n, n), order="F")
    for rows in blocks(n, n):
        strips.append((rows, parts := kernel.parts(P[rows], P[: rows.stop], apart[rows, : rows.stop])))
        K[rows, : rows.stop] = kernel.combine(parts)
    K.flat[:: n + 1] += kernel.noise + extra
    value, L, alpha = log_likelihood(K, u)
    inverse = cholesky_inverse(L)

    # Every derivative is the sum of T * dK, where T is the lower half of alpha alpha' - K^-1.
    phi, Z = P[:, : kernel.ends[0]], P[:, kernel.ends[0] : kernel.ends[1]]
    by_phi, by_Z, pull, sums = np.zeros_like(phi), np.zeros_like(Z), np.zeros(n), np.zeros(7)
    [curved], [wander] = kernel.curved, kernel.wander
    for rows, (_, [curve, fast], [fall, _, slow]) in strips:
        before, lags = slice(rows.stop), apart[rows, : rows.stop]
        T = np.outer(alpha[rows], alpha[before]) - inverse[rows, before]
        T[:, rows] *= np.tri(len(T)) - np.eye(len(T)) / 2
        fast, slow = T * fast, T * slow
        wandering = slow * curve
        sums += [
            np.vdot(T, curve),
            wandering.sum(),
            fast.sum(),
            slow.sum(),
            T[:, rows].trace(),
            np.vdot(fast, lags * lags / (lags + kernel.fast_time)) / kernel.fast_time,
            np.vdot(kernel.slow * slow + wander * wandering, lags) / kernel.slow_time,
        ]
        S = (3 * curved * T + 3 * wander * slow) * fall
        for total, M, X in ((by_phi, T, phi), (by_Z, S, Z)):
            total[rows] += M @ X[before]
            total[before] += M.T @ X[rows]
        pull[rows] += S.sum(1)
        pull[before] += S.sum(0)
    by_scalars = sums * [curved, wander, kernel.fast, kernel.slow, kernel.noise, kernel.fast, 1]
    by_points = np.hstack([by_phi, by_Z - pull[:, None] * Z])
    return Evidence(value, -alpha, by_points, by_scalars, inverse.diagonal().copy())
