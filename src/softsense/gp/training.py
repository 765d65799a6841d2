"""Choosing hyperparameters by maximum likelihood."""

from collections.abc import Sequence

import numpy as np

from softsense.gp.expert import Expert, Hyperparameters, check_rows
from softsense.gp.kernels import Kernel
from softsense.gp.likelihood import Likelihood
from softsense.gp.linalg import Array
from softsense.gp.optimiser import Optimum, challenge, maximise
from softsense.gp.scaling import standardise
from softsense.gp.threads import one_blas_thread


def fit_expert(X: Array, y: Array, kernel: Kernel = "rbf", restarts: bool = False) -> Expert:
    """The Gaussian process whose hyperparameters maximise the likelihood (5) of these rows."""
    check_rows(len(y))
    with one_blas_thread():
        return Expert.given(X, y, learn([(X, y)], kernel, restarts=restarts)[0], best_signal=True)


def learn(
    sets: Sequence[tuple[Array, Array]],
    kernel: Kernel,
    start: Hyperparameters | None = None,
    restarts: bool = False,
) -> tuple[Hyperparameters, float]:
    """The length scales and noise ratio that best explain sets of rows, and the log likelihood reached.

    Each set is inputs and targets, and has its own mean. Only the ratio of the two variances is set.
    With few rows the likelihood often has several maxima; `restarts` looks for a higher one.
    """
    spread = standardise(np.vstack([X for X, _ in sets]))[2]
    used = spread > 0
    targets = [standardise(y) for _, y in sets]
    scale = max(float(deviation) for _, _, deviation in targets)
    inverse_lengths = np.zeros(len(used))
    if not used.any() or not scale:
        # Nothing to explain, or nothing to explain it with: whatever varies is noise.
        return Hyperparameters(kernel, inverse_lengths, signal=1e-16, noise=1e-10), -np.inf

    inputs = [(X - X.mean(axis=0))[:, used] / spread[used] for X, _ in sets]
    outputs = [t * (deviation / scale) for t, _, deviation in targets]
    likelihood = Likelihood(list(zip(inputs, outputs, strict=True)), kernel)
    d = int(used.sum())
    theta = np.log([*[1 / d] * d, 0.1])
    if start and start.inverse_lengths[used].any():
        w = np.square(start.inverse_lengths * spread)[used]
        theta = np.log([*np.maximum(w, w.max() / 1000), start.noise / start.signal])
    best = maximise(likelihood, theta)
    if restarts:
        best = _climb_again(likelihood, best)
    inverse_lengths[used] = np.exp(best.theta[:-1] / 2) / spread[used]
    return Hyperparameters(kernel, inverse_lengths, 1.0, float(np.exp(best.theta[-1]))), best.value


def _climb_again(likelihood: Likelihood, best: Optimum) -> Optimum:
    """Try a maximum's usual rivals: other inputs in the leading roles, a rougher fit, and a smoother one.

    If the first of these climbs back to the same place, the likelihood is taken to have one maximum.
    """
    w, g = best.theta[:-1], best.theta[-1]
    typical = np.log(np.exp(w).mean())
    swapped = np.clip(2 * typical - 2 - w, typical - 3, typical + 1)
    found = challenge(likelihood, np.append(swapped, g), best)
    if found is None:
        return best
    best = found
    for shift, noise_shift in ((2, -1), (-2, -2)):
        w, g = best.theta[:-1], best.theta[-1]
        theta = np.append(np.maximum(w, w.max() - 5) + shift, g + noise_shift)
        best = challenge(likelihood, theta, best) or best
    return best
