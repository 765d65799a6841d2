"""Newton's method in a trust region, on the likelihood's average information.

It takes about a dozen evaluations where L-BFGS takes sixty, because it has the curvature from the start.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from softsense.gp.likelihood import Likelihood
from softsense.gp.linalg import Array

# Bounds on log w, for standardised inputs, and on log g. Below g = 1e-10, rounding swamps the noise.
LOWEST, HIGHEST = -23.0, 12.0
_MOST_STEPS = 60
_LONGEST_STEP = 3.0
_NEGLIGIBLE = 0.01  # nats


class Optimum(NamedTuple):
    value: float
    theta: Array
    signal: float
    merged: bool = False
    """Whether the climb stopped because it was heading for its rival."""


def maximise(
    likelihood: Likelihood, theta: Array, rival: Optimum | None = None, tolerance: float = 1e-4
) -> Optimum:
    """Climb from theta until a step promises under `tolerance` nats a row.

    Given a `rival` found earlier, stop once the climb is heading for it, or has no hope of passing it.
    """
    theta = np.clip(theta, LOWEST, HIGHEST)
    value = likelihood.value(theta)
    signal = likelihood.signal
    enough = tolerance * likelihood.rows
    reach, gain = 2.0, np.inf
    step = before = np.zeros_like(theta)
    for steps in range(_MOST_STEPS if np.isfinite(value) else 0):
        gradient, H = likelihood.derivatives()
        H = _secant(H, step, before - gradient)
        size = np.abs(gradient)
        # A weight that no longer matters stays put, so that it has not far to come back if it is needed.
        floor = np.where((size < _NEGLIGIBLE) & (H.diagonal() < _NEGLIGIBLE), 0, LOWEST - theta)
        while True:
            # size / reach holds a flat direction to the trust region. The second term fades: it keeps the
            # first steps from dropping an input before the others have settled.
            damping = size / reach + 3 * 0.5**steps + 1e-9
            step = _bounded_step(
                gradient, H, damping, np.maximum(floor, -reach), np.minimum(HIGHEST - theta, reach)
            )
            promise = float(step @ (gradient - H @ step / 2))
            settled = promise < enough and gain < 10 * enough and not (step > reach / 2).any()
            hopeless = False
            if rival and value < rival.value:
                if _same_hill(theta + step, rival.theta):
                    return Optimum(value, theta, signal, merged=True)
                hopeless = value + HOPE * (promise + gain) < rival.value
            if settled or hopeless or not promise > 1e-6 or reach < 0.01:
                return Optimum(value, theta, signal)
            gain = (reached := likelihood.value(theta + step)) - value
            if gain > 0:
                break
            reach, gain = min(reach, np.abs(step).max()) / 3, promise
        if gain > 0.6 * promise:
            reach = min(2 * reach, _LONGEST_STEP)
        elif gain < 0.25 * promise:
            reach /= 2
        theta, value, signal, before = theta + step, reached, likelihood.signal, gradient
        if gain < enough and promise < 2 * enough and not (step > reach / 4).any():
            break
    return Optimum(value, theta, signal)


def _same_hill(a: Array, b: Array) -> bool:
    """Whether two thetas agree on the noise, and on every weight that matters beside the largest."""
    faint = np.full(len(a), max(a[:-1].max(), b[:-1].max()) - FAINT)
    faint[-1] = LOWEST
    return bool(np.abs(np.logaddexp(a, faint) - np.logaddexp(b, faint)).max() < NEAR)


FAINT, NEAR, HOPE = 4.0, 1.0, 3.0


def _secant(H: Array, step: Array, change: Array) -> Array:
    """H corrected to the curvature seen over the last step: a BFGS update, damped as by Powell."""
    expected = H @ step
    modelled, seen = step @ expected, step @ change
    if modelled < 1e-9:
        return H
    if seen < 0.2 * modelled:
        change = expected + (change - expected) * (0.8 * modelled / (modelled - seen))
        seen = 0.2 * modelled
    return np.asarray(H - expected[:, None] * (expected / modelled) + change[:, None] * (change / seen))


def _bounded_step(gradient: Array, H: Array, damping: Array, low: Array, high: Array) -> Array:
    """Newton's step, solved again with each coordinate that leaves its bounds pinned to them."""
    pinned = np.where(gradient > 0, high <= 0, low >= 0)
    step = np.zeros_like(gradient)
    identity = np.eye(len(step))
    A = H + identity * damping
    for _ in step:
        free = lapack.dgesv(np.where(pinned[:, None], identity, A), np.where(pinned, step, gradient))[2]
        step = np.minimum(np.maximum(free, low), high)
        beyond = (step != free) & ~pinned
        if not beyond.any():
            break
        pinned |= beyond
    return step
