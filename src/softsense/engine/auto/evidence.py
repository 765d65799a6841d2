"""The log marginal likelihood (5) of a kernel with one curved part, and its gradient (6)."""

from typing import NamedTuple

import numpy as np

from softsense.engine.auto.kernel import Kernel
from softsense.engine.model import Floats
from softsense.gp.linalg import cholesky, cholesky_inverse, solve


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
    """Without its constant. Also gives K's Cholesky factor, which overwrites it, and K^-1 u."""
    L = cholesky(K.T)
    alpha = solve(L, u)
    return float(-0.5 * u @ alpha - np.log(L.diagonal()).sum()), L, alpha


def evidence(kernel: Kernel, P: Floats, apart: Floats, u: Floats, extra: Floats) -> Evidence:
    """Raises LinAlgError where the covariance cannot be factored. `apart` holds |t - t'|, shape (n, n)."""
    parts = kernel.parts(P, P, apart)
    K = kernel.combine(parts)
    K.flat[:: len(K) + 1] += kernel.noise + extra
    value, L, alpha = log_likelihood(K, u)

    # Every derivative is half the sum of M * dK, and M is symmetric.
    lower = cholesky_inverse(L)
    M = np.outer(alpha, alpha)
    M -= lower
    M -= lower.T
    M.flat[:: len(M) + 1] += lower.diagonal()
    phi, Z = P[:, : kernel.ends[0]], P[:, kernel.ends[0] : kernel.ends[1]]
    by_phi, trace = M @ phi, M.trace()
    [curve], [slope], [curved], [wander] = parts.curves, parts.slopes, kernel.curved, kernel.wander
    by_curved = curved * np.vdot(M, curve)
    fast, slow = np.multiply(M, parts.fast, out=parts.fast), np.multiply(M, parts.slow, out=parts.slow)
    wandering = np.multiply(slow, curve, out=curve)
    by_scalars = [
        by_curved,
        wander * wandering.sum(),
        kernel.fast * fast.sum(),
        kernel.slow * slow.sum(),
        kernel.noise * trace,
        kernel.fast * np.vdot(fast, apart * (apart / (apart + kernel.fast_time))) / kernel.fast_time,
        (kernel.slow * np.vdot(slow, apart) + wander * np.vdot(wandering, apart)) / kernel.slow_time,
    ]
    M *= curved
    M += np.multiply(slow, wander, out=slow)
    M *= slope
    by_points = np.column_stack([by_phi, M @ Z - M.sum(1)[:, None] * Z])
    return Evidence(value, -alpha, by_points, np.array(by_scalars) / 2, lower.diagonal().copy())
