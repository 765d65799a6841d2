"""The log marginal likelihood (5) of the default model, and its gradient (6)."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from softsense.engine.auto.kernel import Kernel
from softsense.engine.model import Floats
from softsense.gp import cholesky, cholesky_inverse

SCALARS = ("curved", "wander", "fast", "slow", "noise", "fast_time", "slow_time")


class Evidence(NamedTuple):
    value: float
    by_phi: Floats
    by_Z: Floats
    by_scalars: Floats
    """With respect to the logarithm of each of SCALARS."""


def evidence(kernel: Kernel, P: Floats, apart: Floats, u: Floats, extra: Floats) -> Evidence:
    """Raises LinAlgError where the covariance cannot be factored. `apart` holds |t - t'|, shape (n, n)."""
    parts = kernel.parts(P, P, apart)
    K = kernel.combine(parts)
    K.flat[:: len(K) + 1] += kernel.noise + extra
    L = cholesky(K.T)
    alpha = lapack.dpotrs(L, u, lower=True)[0]
    value = -0.5 * u @ alpha - np.log(L.diagonal()).sum()

    # Every derivative is half the sum of M * dK.
    lower = np.tril(cholesky_inverse(L))
    M = np.outer(alpha, alpha)
    M -= lower
    M -= lower.T
    M.flat[:: len(M) + 1] += lower.diagonal()
    phi, Z = P[:, : kernel.n_linear], P[:, kernel.n_linear : -1]
    by_phi, trace = M @ phi, M.trace()
    curved = np.vdot(M, parts.curve)
    fast, slow = np.multiply(M, parts.fast, out=parts.fast), np.multiply(M, parts.slow, out=parts.slow)
    wander = np.multiply(slow, parts.curve, out=parts.curve)
    M *= kernel.curved
    M += kernel.wander * slow
    M *= parts.slope
    by_scalars = [
        kernel.curved * curved,
        kernel.wander * wander.sum(),
        kernel.fast * fast.sum(),
        kernel.slow * slow.sum(),
        kernel.noise * trace,
        kernel.fast * np.vdot(fast, apart) / kernel.fast_time,
        (kernel.slow * np.vdot(slow, apart) + kernel.wander * np.vdot(wander, apart)) / kernel.slow_time,
    ]
    return Evidence(float(value), by_phi, M @ Z - M.sum(1)[:, None] * Z, np.array(by_scalars) / 2)
