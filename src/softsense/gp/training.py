"""Maximum-likelihood training."""

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import minimize

from softsense.gp.expert import Expert
from softsense.gp.kernels import squared_distances
from softsense.gp.linalg import Array, cholesky, cholesky_inverse


def fit_expert(X: Array, y: Array) -> Expert:
    """The Gaussian process whose hyperparameters maximise the likelihood (5)."""
    n, d = X.shape
    centre, sd = X.mean(0), X.std(0)
    unit = np.divide(1, sd, out=np.zeros(d), where=np.ptp(X, axis=0) > 0)
    U = (X - centre) * unit
    scale = float(y.std()) if np.ptp(y) > 0 else 0.0
    t = (y - y.mean()) / scale if scale else np.zeros(n)

    def solve(theta: Array) -> tuple[Array, Array, Array, Array, float, float]:
        Z = U * np.exp(theta[:-1] / 2)
        K = np.exp(-0.5 * squared_distances(Z, Z)).T
        L = cholesky(np.asfortranarray(K + np.exp(theta[-1]) * np.eye(n)))
        a = lapack.dpotrs(L, t, lower=True)[0]
        v = max(t @ a / n, 1e-12)
        return Z, K, L, a, v, -0.5 * n * (np.log(2 * np.pi * v) + 1) - np.log(L.diagonal()).sum()

    def loss(theta: Array) -> tuple[float, Array]:
        try:
            Z, K, L, a, v, value = solve(theta)
        except np.linalg.LinAlgError:
            return 1e12, np.zeros(d + 1)
        M = np.outer(a, a / v).T - cholesky_inverse(L)
        P = blas.dsymm(1.0, M * K, np.column_stack([Z, np.ones(n)]), lower=True)
        slopes = (Z * (P[:, :-1] - Z * P[:, -1:])).sum(0) / 2
        return -value, -np.append(slopes, np.exp(theta[-1]) * np.trace(M) / 2)

    theta = np.append(np.full(d, np.log(0.3 / d)), -3.0)
    if scale:
        theta = minimize(loss, theta, jac=True, method="L-BFGS-B", bounds=[(-20, 8)] * (d + 1)).x
    _, _, _, a, v, value = solve(theta)
    inverse_lengths = unit * np.exp(theta[:-1] / 2)
    Z = (X - centre) * inverse_lengths
    return Expert(centre, inverse_lengths, Z, a, float(y.mean()), scale, v, v * np.exp(theta[-1]), value)
