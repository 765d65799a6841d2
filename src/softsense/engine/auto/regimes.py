"""Looking for operating regimes in which the inputs act differently."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist

from softsense.arrays import Flags, Floats, Ints
from softsense.engine.auto.evidence import log_likelihood
from softsense.engine.auto.filters import apply_filters
from softsense.engine.auto.gate import Gate, Territory
from softsense.engine.auto.scan import Guess
from softsense.engine.auto.view import Problem, View, Zones
from softsense.gp import kmeans

_MOST_REGIMES = 6
_LEAST_RESULTS = 12  # in each regime
_RADIUS_FACTOR = 3.0
_MOST_RESULTS = 400
_BLENDS = (0.3, 0.45)
_LEAST_SEPARATION = 3.6
"""Of neighbouring regimes, in deviations within them. Halving an even spread gives 3.46."""
_ROUGH = 0.02
"""Noise that allows for a candidate's gains and dead times not being trained yet."""


class Proposal(NamedTuple):
    gate: Gate
    """On the current value of each input."""
    zones: Zones
    guess: Guess


def propose(problem: Problem, view: View) -> Proposal | None:
    """The clustering whose local gains best stand in for what `view` found curved; None if there is none.

    Distances use the view's own measure of what matters, so an irrelevant tag cannot steer the gate.
    """
    (n, _, d), Z = problem.H.shape, problem.H[:, 0]
    F = apply_filters(problem.H, view.filters).reshape(n, d, -1)
    bend = (view.weights[1] * F.std(0)) ** 2 + 1e-300
    lagged = view.filters @ (bend**2 / (bend**2).sum(1, keepdims=True).clip(1e-300))[:, :, None]
    X, relevance = apply_filters(problem.H, lagged), np.sqrt(bend.sum(1) / bend.sum(1).max())
    clusterings = list(_clusterings(Z, relevance))
    if not clusterings:
        return None

    some = np.linspace(0, n - 1, min(n, _MOST_RESULTS)).astype(int)
    P, u = view.kernel.points(view.columns(F[some])), view.warp.forward(problem.y[some])
    parts = view.kernel.parts(P, P, problem.apart[np.ix_(some, some)])
    extra = problem.doubt / view.warp.slope(problem.y) ** 2 + view.distrust + _ROUGH
    straight = view.kernel.combine(parts) - 0.97 * view.kernel.curved[0] * parts.materns[0]
    straight += np.diag(view.kernel.noise + extra[some])

    def merit(gate: Gate) -> float:
        W = gate.weights(Z[some])
        own = Territory.of(W, X[some], gate.marks).columns(W, X[some]) * np.sqrt(relevance) / 2
        columns = np.hstack([W, own.reshape(len(W), -1)])
        return log_likelihood(straight + columns @ columns.T, u)[0]

    # Results close in time are close in every tag, which says nothing of the spacing of operating points.
    strangers = problem.apart > problem.apart.max() / 100
    best = max(clusterings, key=lambda one: merit(_gate(Z, one, strangers, _BLENDS[0])))
    gate = max((_gate(Z, best, strangers, blend) for blend in _BLENDS), key=merit)
    W = gate.weights(Z)
    delay = (lagged[:, :, 0] * np.log(problem.ages.clip(0) + 0.5)).sum(1)
    return Proposal(gate, Zones(W, Territory.of(W, Z, gate.marks)), Guess(relevance, delay, np.zeros(d)))


def _clusterings(X: Floats, relevance: Floats) -> Iterator[tuple[Floats, Ints]]:
    """k-means in a few metrics: each of the three inputs that matter most, and the first two or more."""
    ranked, axes = np.argsort(-relevance), np.diag(relevance / X.std(0).clip(1e-12))
    ranked = ranked[relevance[ranked] > 0.15]
    for inputs in dict.fromkeys([*zip(ranked[:3], strict=True), tuple(ranked[:2]), tuple(ranked[:5])]):
        metric = axes[:, inputs]
        for m in range(2, _MOST_REGIMES + 1):
            labels, means = kmeans(X @ metric, m)
            sizes = np.bincount(labels, minlength=m)
            if sizes.min() >= _LEAST_RESULTS and _separation(X @ metric, labels, means) > _LEAST_SEPARATION:
                yield metric, labels


def _separation(X: Floats, labels: Ints, centres: Floats) -> float:
    """The least distance between two centres, over their results' spread along the line between."""
    ratios = []
    for a, b in combinations(range(len(centres)), 2):
        line, both = centres[a] - centres[b], (labels == a) | (labels == b)
        ratios.append(line @ line / (((X - centres[labels])[both] @ line).std() + 1e-12))
    return float(min(ratios))


def _gate(X: Floats, clustering: tuple[Floats, Ints], strangers: Flags, blend: float) -> Gate:
    """The radius is a multiple of the MMD (8), and at least a share `blend` of the way to the next regime."""
    metric, labels = clustering
    anchors, members = X @ metric, np.eye(labels.max() + 1)[labels]
    mmd = np.where(strangers, cdist(anchors, anchors), np.inf).min(1).mean()
    nearest = pdist(members.T @ anchors / members.sum(0)[:, None]).min()
    return Gate(metric, anchors, members, float(max(_RADIUS_FACTOR * mmd, blend * nearest)))
