"""The paper's gates: which experts answer for a new row, and with what weights.

Distances here are sums of squared differences, not the kernels' matrix product: the rules turn on
exact zeros and on ties, which must fall the same way for a row alone and in a block.
"""

import numpy as np
from scipy.spatial.distance import cdist

from softsense.arrays import Floats
from softsense.gp.linalg import blocks


def distances(A: Floats, B: Floats) -> Floats:
    """Euclidean distances between the rows of A and of B."""
    return np.asarray(cdist(A, B))


def mean_minimum_distance(X: Floats, sample: Floats | None = None) -> float:
    """MMD (8): the mean distance from a row to its nearest other row, over distinct rows.

    The mean over a `sample` of X's rows estimates it.
    """
    sample = X if sample is None else sample
    sample = sample[np.lexsort(sample.T)]
    sample = sample[np.append(True, np.diff(sample, axis=0).any(axis=1))]
    nearest = np.full(len(sample), np.inf)
    for rows in blocks(len(X), len(sample)):
        D = distances(X[rows], sample)
        D[D == 0] = np.inf
        np.minimum(nearest, D.min(axis=0), out=nearest)
    return float(nearest.mean()) if np.isfinite(nearest[0]) else 0.0


def radius_weights(D: Floats, members: Floats, radius: float) -> Floats:
    """Each cluster's share of the inverse distances to the training rows within the radius.

    D is q x n distances, and `members` is n x m, with a one where a row is in a cluster.
    """
    nearest = D.argmin(axis=1)
    least = D.min(axis=1, keepdims=True)
    # Relative to the nearest row, so that coinciding rows count one each and all others nothing.
    closeness = np.divide(least, D, out=np.ones_like(D), where=least < D)
    closeness *= radius > D
    W = closeness @ members
    empty = least[:, 0] >= radius
    W[empty] = members[nearest[empty]]
    return np.asarray(W / W.sum(axis=1, keepdims=True))


def vote_weights(D: Floats, members: Floats, n_neighbors: int) -> Floats:
    """All the weight to the cluster with most of the nearest rows. The nearest row breaks a tie."""
    k = min(n_neighbors, D.shape[1])
    limit = np.partition(D, k - 1, axis=1)[:, k - 1 : k]
    inside, level = limit > D, limit == D
    inside |= level & (level.cumsum(axis=1) <= k - inside.sum(axis=1, keepdims=True))
    votes = inside @ members
    leading = (votes == votes.max(axis=1, keepdims=True)) @ members.T > 0
    return np.asarray(members[np.where(leading, D, np.inf).argmin(axis=1)])
