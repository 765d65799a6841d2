"""A search over all dead times and lags at once, which a gradient cannot do.

It samples a sparse linear model by Gibbs's method: each input is either absent or acts through one
response from a grid, with its gain integrated out. Drift and noise are sampled from a small grid too.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from softsense.arrays import Floats
from softsense.engine.auto.filters import USUAL_ROUNDING, responses

_SWEEPS, _BURN_IN = 60, 20
_GRID = ((0.15, 0.15), (0.45, 0.3), (0.9, 0.55))  # the lag's share, and the step in log delay that suits it
_GAINS = np.array([0.01, 0.1, 0.6])[:, None]  # prior variances of a gain
_NOISES = np.geomspace(1e-4, 1, 25)
_MOST_RESULTS = 400


class Guess(NamedTuple):
    """Where to start from, for each input."""

    relevance: Floats
    """Between 0 and 1."""
    delay: Floats
    spread: Floats


def scan(H: Floats, u: Floats, apart: Floats, ages: Floats) -> Guess:
    some = np.linspace(0, len(u) - 1, min(len(u), _MOST_RESULTS)).astype(int)
    H, u, apart = H[some], u[some], apart[np.ix_(some, some)]
    d, rng = H.shape[2], np.random.default_rng(0)
    grid = [
        (delay, width) for width, step in _GRID for delay in np.arange(-1, np.log(ages.max() / 1.5), step)
    ]
    delays, widths = np.transpose(grid)
    prior = widths / widths.sum()
    filters = [
        responses(np.tile(age, (len(grid), 1)), delays, logit(widths), np.full(1, USUAL_ROUNDING), 1)[:, :, 0]
        for age in ages
    ]
    X = np.array(filters) @ H.transpose(2, 1, 0)  # (d, grid, n)
    whiteners, log_determinants = _disturbances(apart)

    choice, gains, visits = np.full(d, -1), np.zeros(d), np.zeros((d, len(grid)))
    whitened: dict[int, tuple[Floats, Floats]] = {}
    disturbance, noise = 0, 0.3
    for sweep in range(_SWEEPS):
        if disturbance not in whitened:
            whitened[disturbance] = X @ whiteners[disturbance], u @ whiteners[disturbance]
        candidates, target = whitened[disturbance]
        share = (np.count_nonzero(choice >= 0) + 1.5) / (1.25 * d + 3)
        log_prior = np.log(prior * share / (1 - share) / len(_GAINS))
        for j in rng.permutation(d):
            choice[j] = -1
            others = np.flatnonzero(choice >= 0)
            odds = log_prior + _log_odds(
                candidates[j], candidates[others, choice[others]], gains[others], target, noise
            )
            chance = np.exp(np.append(odds, 0.0) - max(odds.max(), 0.0))
            chance /= chance.sum()
            if sweep >= _BURN_IN:
                visits[j] += chance[:-1].reshape(odds.shape).sum(0) / (_SWEEPS - _BURN_IN)
            if (drawn := int(chance.cumsum().searchsorted(rng.random()))) < odds.size:
                gains[j], choice[j] = _GAINS[drawn // len(grid), 0], drawn % len(grid)
        present = np.flatnonzero(choice >= 0)
        A = X[present, choice[present]] * np.sqrt(gains[present])[:, None]
        fits = np.array([_noise_evidence(A @ W, u @ W) for W in whiteners]) - log_determinants[:, None] / 2
        disturbance, level = divmod(int((fits + rng.gumbel(size=fits.shape)).argmax()), len(_NOISES))
        noise = _NOISES[level]

    belief = visits + 1e-3 * prior
    belief /= belief.sum(1, keepdims=True)
    delay = belief @ delays
    broadened = np.sqrt(belief @ widths**2 + belief @ delays**2 - delay**2)  # by doubt about the delay
    return Guess(visits.sum(1), delay, logit(broadened.clip(max=0.9)))


def _disturbances(apart: Floats) -> tuple[list[Floats], Floats]:
    """A few mixes of drift, noise and an offset: a matrix that whitens each, and its log determinant."""
    n, span = len(apart), apart.max()
    whiteners, log_determinants = [], []
    for time, drift in ((2 * span / n, 0.8), *((span / 8, share) for share in (0.05, 0.5, 0.9, 0.99))):
        L = np.linalg.cholesky(drift * np.exp(-(apart / time).clip(max=60)) + (1 - drift) * np.eye(n) + 3)
        whiteners.append(np.linalg.inv(L).T)
        log_determinants.append(2 * np.log(L.diagonal()).sum())
    return whiteners, np.array(log_determinants)


def _log_odds(candidates: Floats, others: Floats, gains: Floats, target: Floats, noise: float) -> Floats:
    """The evidence for adding each candidate to the `others`, for each size of gain."""
    basis = np.linalg.solve(np.linalg.cholesky(others @ others.T + np.diag(noise / gains)), others)
    shared = candidates @ basis.T
    novel = (np.vecdot(candidates, candidates) - np.vecdot(shared, shared)).clip(0) / noise
    fit = (candidates @ target - shared @ (basis @ target)) / noise
    return np.asarray(fit**2 * _GAINS / (1 + _GAINS * novel) / 2 - np.log1p(_GAINS * novel) / 2)


def _noise_evidence(A: Floats, target: Floats) -> Floats:
    """The log likelihood of `target` under the covariance A'A + noise I, for each noise level."""
    values, vectors = np.linalg.eigh(A @ A.T)
    explained = ((vectors.T @ (A @ target)) ** 2 / (values + _NOISES[:, None])).sum(1)
    spread = np.log1p(values / _NOISES[:, None]).sum(1) + len(target) * np.log(_NOISES)
    return np.asarray(-((target @ target - explained) / _NOISES + spread) / 2)
