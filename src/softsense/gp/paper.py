"""Training the paper's multi-model, and choosing the settings that it leaves to experience."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from softsense.arrays import Floats
from softsense.gp.clustering import kmeans, merge_small
from softsense.gp.expert import check_rows
from softsense.gp.gate import mean_minimum_distance
from softsense.gp.mixture import Mixture
from softsense.gp.scaling import inverse_range
from softsense.gp.threads import one_blas_thread, parallel_map
from softsense.gp.training import fit_expert

# The first of each wins a tie, and is used when the rows are too few to validate on.
CLUSTER_COUNTS = (3, 2, 4, 5)
RADIUS_FACTORS = (3.0, 2.0, 5.0, 1.5, 8.0, 1.0, 12.0)
NEIGHBOUR_COUNTS = (5, 3, 9, 1, 15, 25)
FOLD_EDGES = (0.6, 0.8, 1.0)
LEAST_TO_VALIDATE = 20
THREADED_FROM = 200  # rows an expert


def fit_paper(
    X: Floats,
    y: Floats,
    n_clusters: int,
    radius_factor: float = 3.0,
    n_neighbors: int | None = None,
    seed: int = 0,
    restarts: bool = False,
) -> Mixture:
    """Scale, cluster, and train an expert on each cluster.

    `n_neighbors` gives the traditional multi-model, and `n_clusters=1` the single model.
    """
    X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
    check_rows(len(y) // n_clusters)
    low, inverse = X.min(axis=0), inverse_range(X)
    X = (X - low) * inverse
    # An expert needs a row for each of its hyperparameters; past 15, so many inputs seldom all matter.
    least = int(np.clip(np.count_nonzero(inverse) + 2, 5, 15))
    with one_blas_thread():
        labels, centres = kmeans(X, n_clusters, seed)
        labels, merged = merge_small(X, labels, least)
    notes = [
        f"A cluster of {size} {'row' if size == 1 else 'rows'} was too small to train "
        f"(the least is {least}), "
        "and was merged into its nearest neighbour."
        for size in merged
    ]
    if len(centres) < n_clusters:
        notes.insert(0, f"The rows are too alike for {n_clusters} clusters, and form {len(centres)}.")
    check_rows(np.bincount(labels).max())
    clusters = [labels == c for c in range(labels.max() + 1)]
    experts = parallel_map(
        lambda rows: fit_expert(X[rows], y[rows], restarts=restarts),
        clusters,
        threaded=len(y) > THREADED_FROM * len(clusters),
    )
    mmd = mean_minimum_distance(X)
    return Mixture(
        low, inverse, X, labels, tuple(experts), mmd, float(radius_factor), n_neighbors, tuple(notes)
    )


def choose_paper(
    X: Floats,
    y: Floats,
    n_clusters: int | None = None,
    radius_factor: float | None = None,
    n_neighbors: int | None = None,
    vote: bool = False,
    seed: int = 0,
    restarts: bool = False,
) -> Mixture:
    """`fit_paper`, with the settings not given chosen by validation. The rows must be in time order.

    Each candidate is trained on the first 60% of the rows and scored on the next 20%, then trained on
    80% and scored on the rest. `vote` asks for the traditional multi-model.
    """
    X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
    counts = CLUSTER_COUNTS if n_clusters is None else (n_clusters,)
    factors = RADIUS_FACTORS if radius_factor is None else (radius_factor,)
    gates: list[tuple[float, int | None]] = [(a, None) for a in factors]
    if vote or n_neighbors is not None:
        gates = [(factors[0], k) for k in (NEIGHBOUR_COUNTS if n_neighbors is None else (n_neighbors,))]
    if n_clusters == 1:
        gates = gates[:1]

    def squared_errors(m: int) -> Floats:
        total = np.zeros(len(gates))
        for start, stop in pairwise(round(edge * len(y)) for edge in FOLD_EDGES):
            trained = fit_paper(X[:start], y[:start], m, seed=seed)
            means = [replace(trained, radius_factor=a, n_neighbors=k).mean(X[start:stop]) for a, k in gates]
            total += np.square(means - y[start:stop]).sum(axis=1)
        return total

    errors = np.zeros((len(counts), len(gates)))
    if errors.size > 1 and len(y) >= LEAST_TO_VALIDATE:
        errors[:] = parallel_map(squared_errors, counts, threaded=len(y) > THREADED_FROM * max(counts))
    i, j = np.argwhere(errors <= errors.min() * (1 + 1e-6))[0]
    return fit_paper(X, y, counts[i], gates[j][0], gates[j][1], seed, restarts)
