"""Choosing hyperparameters by maximum likelihood."""

from collections.abc import Sequence

import numpy as np

from softsense.gp.expert import Expert, Hyperparameters
from softsense.gp.kernels import Kernel
from softsense.gp.likelihood import Likelihood
from softsense.gp.linalg import Array
from softsense.gp.optimiser import Optimum, maximise
from softsense.gp.scaling import standardise
from softsense.gp.threads import one_blas_thread

# With fewer rows than this, the likelihood often has several maxima and a second climb is cheap.
RESTART_BELOW = 500
MORE = 2


def fit_expert(X: Array, y: Array, kernel: Kernel = "rbf") -> Expert:
    """The Gaussian process whose hyperparameters maximise the likelihood (5) of these rows."""
    with one_blas_thread():
        return Expert.given(X, y, learn([(X, standardise(y)[0])], kernel))


def learn(sets: Sequence[tuple[Array, Array]], kernel: Kernel, tolerance: float = 1e-4) -> Hyperparameters:
    """The hyperparameters that best explain sets of rows together. Each is inputs and centred targets."""
    spread = standardise(np.vstack([X for X, _ in sets]))[2]
    used = spread > 0
    inverse_lengths = np.zeros(len(used))
    if not used.any() or not any(y.any() for _, y in sets):
        # Nothing to explain, or nothing to explain it with: whatever varies is noise.
        return Hyperparameters(kernel, inverse_lengths, signal=1e-10, noise=1.0)

    scaled = [((X - X.mean(axis=0))[:, used] / spread[used], y) for X, y in sets]
    likelihood = Likelihood(scaled, kernel)
    d = int(used.sum())
    best = maximise(likelihood, np.log([*[1 / d] * d, 0.1]), tolerance=tolerance)
    if likelihood.rows < RESTART_BELOW:
        best = _climb_again(likelihood, best)
    inverse_lengths[used] = np.exp(best.theta[:-1] / 2) / spread[used]
    return Hyperparameters(kernel, inverse_lengths, best.signal, best.signal * float(np.exp(best.theta[-1])))


def _climb_again(likelihood: Likelihood, best: Optimum) -> Optimum:
    """Try the usual rivals of a maximum: other inputs in the leading roles, a rougher fit, a smoother one.

    If the first climb comes back to the same place, the likelihood is taken to have one maximum.
    """
    w, g = best.theta[:-1], best.theta[-1]
    typical = np.log(np.exp(w).mean())
    swapped = np.clip(2 * typical - 2 - w, typical - 3, typical + 1)
    found = maximise(likelihood, np.append(swapped, g), best)
    if found.merged:
        return found if found.value > best.value else best
    for shift, noise_shift in ((2, -1), (-2, -2))[:MORE]:
        best = found if found.value > best.value else best
        w, g = best.theta[:-1], best.theta[-1]
        found = maximise(likelihood, np.append(np.maximum(w, w.max() - 5) + shift, g + noise_shift), best)
    return found if found.value > best.value else best
