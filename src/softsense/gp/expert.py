"""One trained Gaussian process."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from softsense.gp.kernels import squared_distances
from softsense.gp.linalg import Array, blocks, cholesky


@dataclass(frozen=True, eq=False)
class Expert:
    """A Gaussian process with kernel (4), conditioned on its training rows."""

    centre: Array
    inverse_lengths: Array
    Z: Array
    alpha: Array
    y_mean: float
    y_scale: float
    signal: float
    noise: float
    log_likelihood: float

    @cached_property
    def _whitener(self) -> Array:
        K = np.exp(-0.5 * squared_distances(self.Z, self.Z)) + self.noise / self.signal * np.eye(len(self.Z))
        return np.asarray(lapack.dtrtri(cholesky(K), lower=True)[0])

    def predict(self, X: Array) -> tuple[Array, Array]:
        """The mean (2), and the variance (3) with the noise."""
        mean, explained = np.empty((2, len(X)))
        for rows in blocks(len(X), len(self.Z)):
            K = np.exp(-0.5 * squared_distances((X[rows] - self.centre) * self.inverse_lengths, self.Z))
            mean[rows] = K @ self.alpha
            explained[rows] = np.square(K @ self._whitener.T).sum(1)
        variance = self.signal * np.maximum(1 - explained, 0) + self.noise
        return self.y_mean + self.y_scale * mean, self.y_scale**2 * variance

    def covariance(self, X: Array) -> Array:
        """The joint covariance of the noise-free values at a few rows."""
        Z = (X - self.centre) * self.inverse_lengths
        V = np.exp(-0.5 * squared_distances(Z, self.Z)) @ self._whitener.T
        return self.y_scale**2 * self.signal * (np.exp(-0.5 * squared_distances(Z, Z)) - V @ V.T)
