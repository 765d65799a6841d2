"""Partial least squares with one target, from covariances, so that many small fits run as one."""

import numpy as np

from softsense.arrays import Floats


def pls_path(XX: Floats, Xy: Floats, components: int) -> Floats:
    """The coefficients with 1, 2, ... components: (..., p, p) and (..., p) give (..., p, components).

    PLS with k components is the k-th conjugate-gradient step on the normal equations. Once the
    data are used up, further components change nothing.
    """
    coefficients, residual, direction = np.zeros_like(Xy), Xy, Xy
    size = np.vecdot(residual, residual)
    floor = 1e-20 * size
    path = []
    for _ in range(components):
        pushed = (XX @ direction[..., None])[..., 0]
        curvature = np.vecdot(direction, pushed)
        alive = (size > floor) & (curvature > 0)
        step = np.divide(size, curvature, out=np.zeros_like(size), where=alive)[..., None]
        coefficients = coefficients + step * direction
        residual = residual - step * pushed
        before, size = size, np.vecdot(residual, residual)
        turn = np.divide(size, before, out=np.zeros_like(size), where=alive)[..., None]
        direction = residual + turn * direction
        path.append(coefficients)
    return np.stack(path, axis=-1)


def fit_pls(X: Floats, y: Floats, components: int) -> Floats:
    """`pls_path` for centred rows X (n, p)."""
    return pls_path(X.T @ X, X.T @ (y - y.mean()), components)


def relevant_directions(X: Floats, y: Floats, most: int) -> Floats:
    """An orthonormal basis (p, k) of the space that the first `most` components span."""
    if X.shape[1] <= most:
        return np.eye(X.shape[1])
    steps = np.diff(fit_pls(X, y, most), axis=1, prepend=0.0)
    basis: Floats = np.linalg.qr(steps)[0]
    return basis


def local_pls(
    X: Floats, y: Floats, queries: Floats, allowed: Floats, localities: tuple[float, ...], components: int
) -> Floats:
    """Locally weighted PLS: one weighted fit for each query, giving (queries, localities, components).

    Row i counts for a query by exp(-d_i / (locality * sd(d))), if `allowed` (queries, n) is 1 there.
    """
    squares = np.vecdot(queries, queries)[:, None] - 2 * queries @ X.T + np.vecdot(X, X)
    distance = np.sqrt(np.maximum(squares, 0))
    count = np.maximum(allowed.sum(axis=1), 1)
    distance -= (np.vecdot(distance, allowed) / count)[:, None]
    distance /= np.sqrt(np.vecdot(distance**2, allowed) / count)[:, None] + 1e-12
    distance = np.clip(distance, -20, 20)

    # Every query's weighted moments come from one product with the rows' own outer products.
    offset = y.mean()
    Z = np.column_stack([np.ones(len(y)), X, y - offset])
    i, j = np.triu_indices(Z.shape[1])
    unfold = np.zeros((Z.shape[1],) * 2, dtype=int)
    unfold[i, j] = unfold[j, i] = np.arange(len(i))
    products = Z[:, i] * Z[:, j]
    estimates = []
    for locality in localities:
        moments = (np.exp(distance * (-1 / locality)) * allowed) @ products
        moments = (moments / np.maximum(moments[:, :1], 1e-300))[:, unfold]
        mean = moments[:, 0, 1:]
        covariance = moments[:, 1:, 1:] - mean[:, :, None] * mean[:, None, :]
        # The inputs are standardised; a trace of ridge keeps a neighbourhood of one row solvable.
        XX = covariance[:, :-1, :-1] + 1e-6 * np.eye(X.shape[1])
        path = pls_path(XX, covariance[:, :-1, -1], components)
        estimates.append(offset + mean[:, -1:] + np.einsum("qp,qpk->qk", queries - mean[:, :-1], path))
    return np.stack(estimates, axis=1)
