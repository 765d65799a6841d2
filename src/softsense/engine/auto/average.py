"""One model from several views: its kernel is a weighted mean of theirs."""

from dataclasses import replace

import numpy as np

from softsense.arrays import Floats
from softsense.clock import Ticks
from softsense.engine.auto.filters import apply_filters
from softsense.engine.auto.kernel import Kernel
from softsense.engine.auto.model import AutoModel, Experts
from softsense.engine.auto.posterior import Results
from softsense.engine.auto.regimes import Proposal
from softsense.engine.auto.view import View

_TEMPER = 150.0
"""A view so many nats behind gets 1/e of the weight. Scores flatter flexible views, so weigh them gently."""
_LEAST_SHARE = 0.05
_NEGLIGIBLE = 0.01
"""Directions that together move the target by less than this share of the noise variance are dropped."""


def average(
    views: list[View], proposal: Proposal | None, edges: Ticks, H: Floats, spread: float
) -> AutoModel:
    """A model that holds no results yet. With a `proposal`, the last view is the one with regimes.

    `H` is a sample of the training rows.
    """
    shares = np.exp((np.array([view.score for view in views]) - max(view.score for view in views)) / _TEMPER)
    views = [view for view, share in zip(views, shares, strict=True) if share > _LEAST_SHARE]
    shares = shares[shares > _LEAST_SHARE] / shares[shares > _LEAST_SHARE].sum()
    kernels = [view.kernel for view in views]
    curved, wander = shares * np.transpose([[one.curved[0], one.wander[0]] for one in kernels])
    fast, slow, noise = (shares @ [[one.fast, one.slow, one.noise] for one in kernels]).tolist()
    times = np.exp(shares @ np.log([[one.fast_time, one.slow_time] for one in kernels])).tolist()

    groups = [view.filters for view in views]
    if proposal:
        groups.append(np.tile(np.eye(len(edges), 1), (H.shape[2], 1, 1)))  # the current values, for the gate
    filters = np.concatenate(groups, axis=2)
    d, _, f = filters.shape
    places = np.split(
        np.arange(d * f).reshape(d, f), np.cumsum([one.shape[2] for one in groups[:-1]]), axis=1
    )
    weights = np.zeros((1 + len(views), d * f))
    for c, view in enumerate(views):
        weights[0, places[c]], weights[1 + c, places[c]] = (
            np.sqrt(shares[c]) * view.weights[0],
            view.weights[1],
        )
    F, steepness = apply_filters(H, filters), [1.0, *(3 * (curved + wander))]
    blocks = [
        _principal(F, row, _NEGLIGIBLE * noise / steep) for row, steep in zip(weights, steepness, strict=True)
    ]

    experts, widths = None, [block.shape[1] for block in blocks]
    if proposal:
        metric = np.zeros((d * f, proposal.gate.metric.shape[1]))
        metric[places[-1][:, 0]] = proposal.gate.metric
        gains = np.sqrt(shares[-1]) * views[-1].weights[2, :, 0]
        experts = Experts(
            replace(proposal.gate, metric=metric), places[-2][:, 0], proposal.zones.territory, gains
        )
        widths[0] += experts.territory.centres.size
    kernel = Kernel(tuple(np.cumsum(widths).tolist()), curved, wander, fast, slow, noise, *times)
    nothing = Results(*(np.zeros(0, np.int64),) * 3, *(np.zeros(0),) * 5)
    return AutoModel(edges, filters, np.hstack(blocks), experts, kernel, views[0].warp, nothing, spread)


def _principal(F: Floats, weights: Floats, negligible: float) -> Floats:
    """The map from F to the main axes of F * weights. Neighbouring filters overlap, so these are few."""
    used = np.flatnonzero(weights)
    _, sizes, axes = np.linalg.svd(F[:, used] * weights[used], full_matrices=False)
    rank = max(1, int(np.count_nonzero(np.cumsum(sizes[::-1] ** 2) > negligible * len(F))))
    projection = np.zeros((len(weights), rank))
    projection[used] = weights[used, None] * axes[:rank].T
    return projection
