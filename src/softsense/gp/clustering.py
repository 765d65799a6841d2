"""k-means that gives the same clusters on every run, whatever the number of threads."""

import numpy as np

from softsense.arrays import Floats, Ints


def kmeans(X: Floats, n_clusters: int, seed: int = 0, starts: int = 3) -> tuple[Ints, Floats]:
    """Labels and centres: the tightest result of Lloyd's method from a few k-means++ starts.

    Clusters are numbered in the order of their first rows. Too few distinct rows give fewer clusters.
    """
    rng = np.random.default_rng(seed)
    centred = X - X.mean(axis=0)
    results = [_lloyd(centred, _spread_out(centred, n_clusters, rng)) for _ in range(starts)]
    scatter = np.array([np.square(centred - centres(centred, found)[found]).sum() for found in results])
    # Rounding must not choose between results that are equally tight.
    labels = renumber(results[np.argmax(scatter <= scatter.min() * (1 + 1e-7))])
    return labels, centres(X, labels)


def centres(X: Floats, labels: Ints) -> Floats:
    """The mean row of each cluster."""
    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(float)
    return np.asarray(members @ X / np.maximum(members.sum(axis=1, keepdims=True), 1))


def renumber(labels: Ints) -> Ints:
    """Labels 0, 1, ... in order of first appearance."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def merge_small(X: Floats, labels: Ints, least: int) -> tuple[Ints, list[int]]:
    """Join each cluster of under `least` rows to the one with the nearest centre. Also gives their sizes."""
    merged = []
    while len(sizes := np.bincount(labels)) > 1 and sizes.min() < least:
        small = sizes.argmin()
        C = centres(X, labels)
        gaps = np.square(C - C[small]).sum(axis=1)
        gaps[small] = np.inf
        labels = renumber(np.where(labels == small, gaps.argmin(), labels))
        merged.append(int(sizes[small]))
    return labels, merged


def _spread_out(X: Floats, n_clusters: int, rng: np.random.Generator) -> Floats:
    """k-means++: draw each centre in proportion to its squared distance from those already drawn."""
    chosen = [X[rng.integers(len(X))]]
    gaps = np.full(len(X), np.inf)
    while len(chosen) < n_clusters:
        gaps = np.minimum(gaps, np.square(X - chosen[-1]).sum(axis=1))
        if not gaps.any():
            break
        total = gaps.cumsum()
        chosen.append(X[total.searchsorted(rng.random() * total[-1], side="right")])
    return np.array(chosen)


def _lloyd(X: Floats, C: Floats) -> Ints:
    rows = np.column_stack([X, np.ones(len(X))])
    one_hot = np.eye(len(C))
    sums = np.zeros((len(C), rows.shape[1]))
    for _ in range(300):
        labels: Ints = (X @ C.T - 0.5 * np.einsum("ij,ij->i", C, C)).argmax(axis=1)
        sums, before = one_hot.take(labels, axis=0).T @ rows, sums
        if (sums == before).all():
            break
        C = sums[:, :-1] / np.maximum(sums[:, -1:], 1)
    return labels
