"""What a trained model says that each input does. It is measured by finite differences of the features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from softsense.arrays import Floats
from softsense.models.protocol import Model

_STEP = 0.25
"""In standard deviations: small enough to be local, and large enough to see past the edges of a gate."""
_SLOPE_POINTS, _SHUFFLED_POINTS = 48, 200
"""Slopes, and the effect of shuffling an input, are averaged over this many of the training results."""
_REFILLED = 0.01
"""Filters count as refilled once the unknown past adds this share of the variance that the inputs cause."""
_TINY = 1e-300
"""Keeps shares defined when no input has any effect."""


@dataclass(frozen=True)
class RegimeSummary:
    """Where each of the m regimes lies, by the gate's weights at the training results."""

    shares: Floats
    targets: Floats
    """The mean result in each regime."""
    centres: Floats
    """Of the standardised inputs, shape (m, d)."""
    contrasts: Floats
    """How far each centre is from that of all results, in standard deviations within a regime."""

    @classmethod
    def of(cls, W: Floats, Z: Floats, y: Floats) -> Self:
        averaging = W.T / (W.sum(0)[:, None] + 1e-12)
        centres = averaging @ Z
        std_within = np.sqrt(np.maximum(np.mean(Z**2, 0) - W.mean(0) @ centres**2, 1e-12))
        contrasts = (centres - Z.mean(0)) / std_within if W.shape[1] > 1 else np.zeros_like(centres)
        return cls(W.mean(0), averaging @ y, centres, contrasts)


@dataclass(frozen=True)
class Effects:
    """In the target's unit, per standard deviation of each input, averaged over the training results."""

    step_responses: Floats
    """At each of the model's edges, shape (w, d). The last row is the gain."""
    gain_std: Floats
    sensitivity: Floats
    """The variance of the estimate that each input causes, shape (d,)."""
    window_shares: Floats
    """The share of the inputs' effect that each window carries, shape (w,)."""
    unknown_past_variance: Floats
    """The variance from not knowing the inputs further back than each edge, shape (w,)."""
    refill_time: int
    """The ticks after a restart until that variance no longer matters."""
    regimes: RegimeSummary

    @property
    def importance(self) -> Floats:
        return np.asarray(self.sensitivity / self.sensitivity.sum())

    @cached_property
    def response_shares(self) -> Floats:
        """How much of each input's largest effect a step has had by each edge, shape (w, d)."""
        reached = np.maximum.accumulate(np.abs(self.step_responses)) + _TINY
        return np.asarray(reached / reached[-1])


def measure_effects(model: Model, H: Floats, y: Floats) -> Effects:
    """`H` holds the inputs at the training results `y`."""
    regimes = RegimeSummary.of(model.regime_weights(model.features(H)), H[:, 0], y)
    (_, w, d), H = H.shape, _evenly(H, _SHUFFLED_POINTS)
    F = model.features(H)
    # Features are linear in H, and each belongs to one input. This is what each window adds to each feature.
    filters = model.features(np.eye(w)[:, :, None] * np.ones(d)).reshape(w, d, -1)
    impulses = _impulse_responses(model, F, filters)
    gain_std = _gain_std(model, _evenly(F, _SLOPE_POINTS), filters)
    sensitivity = _shuffling_variance(model, F, d) + gain_std**2 + _TINY

    carried = np.square(impulses).mean(2) ** 0.5 + _TINY
    window_shares = (carried / carried.sum(0)) @ sensitivity / sensitivity.sum()
    impulse = impulses.mean(2)
    unknown_past = _unknown_past_variance(H, impulse)
    refill_time = int(model.edges[np.argmax(unknown_past <= _REFILLED * sensitivity.sum())])
    return Effects(
        impulse.cumsum(0), gain_std, sensitivity, window_shares, unknown_past, refill_time, regimes
    )


def _evenly(rows: Floats, most: int) -> Floats:
    return rows.take(np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(int), axis=0)


def _impulse_responses(model: Model, F: Floats, filters: Floats) -> Floats:
    """The slope of the response by each window of each input, at some results, shape (w, d, points)."""
    points, steps = _evenly(F, _SLOPE_POINTS), _STEP * np.eye(F.shape[1]) * F.std(0).clip(1e-9)
    slopes = [
        (model.response(points + step) - model.response(points - step)) / (2 * step.sum()) for step in steps
    ]
    return np.asarray(np.einsum("wdf,dfn->wdn", filters, np.reshape(slopes, (*filters.shape[1:], -1))))


def _gain_std(model: Model, points: Floats, filters: Floats) -> Floats:
    """The standard deviation of each input's gain, averaged over the points."""
    _, d, f = filters.shape
    contrast, stds = np.repeat([1, -1], len(points)) / (2 * _STEP * len(points)), np.empty(d)
    for j in range(d):
        step = np.zeros(d * f)
        step[j * f : (j + 1) * f] = _STEP * filters[:, j].sum(0)
        covariance = model.response_covariance(np.vstack([points + step, points - step]))
        stds[j] = np.sqrt(max(contrast @ covariance @ contrast, 0.0))
    return stds


def _shuffling_variance(model: Model, F: Floats, d: int) -> Floats:
    """Half the mean squared change in the response when each input is taken from another result."""
    unshuffled, others = model.response(F), np.random.default_rng(0).permutation(len(F))
    variances = np.empty(d)
    for j, own in enumerate(np.split(np.arange(F.shape[1]), d)):
        shuffled = F.copy()
        shuffled[:, own] = F[np.ix_(others, own)]
        variances[j] = np.mean((model.response(shuffled) - unshuffled) ** 2) / 2
    return variances


def _unknown_past_variance(H: Floats, impulse: Floats) -> Floats:
    """For each edge, the mean squared error of taking the inputs as steady before it."""
    true_effect = np.einsum("nwd,wd->nwd", H, impulse)[:, ::-1].cumsum(1)[:, ::-1]
    assumed_effect = H * impulse[::-1].cumsum(0)[::-1]
    variance = np.mean((true_effect - assumed_effect).sum(2) ** 2, axis=0)
    return np.asarray(np.maximum.accumulate(variance[::-1])[::-1])


def steady_gains(model: Model, Z: Floats) -> Floats:
    """The gain of each input with the process at rest at each row of `Z`, shape (n, d)."""
    n, d = Z.shape

    def response(step: float) -> Floats:
        H = (Z[:, None] + step * np.eye(d)).reshape(n * d, 1, d).repeat(len(model.edges), 1)
        return model.response(model.features(H)).reshape(n, d)

    return (response(_STEP) - response(-_STEP)) / (2 * _STEP)


def dead_time_and_lag(step_response: Floats, ages: Floats) -> tuple[float, float]:
    """Those of the first-order response that passes through 28% and 63% at the same ages."""
    peak, final = step_response[np.abs(step_response).argmax()], step_response[-1]
    # A response that mostly dies away again is measured against its peak.
    size = final if abs(final) > abs(peak) / 2 else peak or 1.0
    share = np.maximum.accumulate(np.r_[0.0, step_response / size])
    # A row stands for half a row on either side of its time.
    times = np.r_[0.0, 0.0, ages[1:] + ages[1:2] / 2]
    after_a_third_of_a_lag, after_one_lag = np.interp([1 - np.exp(-1 / 3), 1 - np.exp(-1)], share, times)
    lag = min(1.5 * (after_one_lag - after_a_third_of_a_lag), after_one_lag)
    return float(after_one_lag - lag), float(lag)
