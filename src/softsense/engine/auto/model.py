"""The trained default model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from softsense.clock import Ticks
from softsense.engine.auto.gate import Gate
from softsense.engine.auto.kernel import Kernel, points
from softsense.engine.auto.posterior import Posterior, Results
from softsense.engine.auto.warp import Warp
from softsense.engine.model import Floats


@dataclass(frozen=True)
class Embedding:
    """From features F, shape (n, d f), to the kernel's points."""

    linear: Floats
    """The prior standard deviation of each feature's coefficient, shape (d f,)."""
    curved: Floats
    """The inverse of each feature's length scale."""
    gate: Gate | None
    local: Floats
    """Like `linear`, for what each regime's expert adds; the last is for its offset."""

    def __call__(self, F: Floats) -> Floats:
        phi = [F * self.linear, np.ones((len(F), 1))]
        if self.gate:
            own = np.column_stack([F, phi[1]])[:, self._used] * self.local[self._used]
            phi.append((self.gate.weights(F)[:, :, None] * own[:, None, :]).reshape(len(F), -1))
        return points(np.concatenate(phi, axis=1), F * self.curved)

    @cached_property
    def _used(self) -> Ticks:
        return np.flatnonzero(self.local)


@dataclass(frozen=True)
class AutoModel:
    edges: Ticks
    filters: Floats
    """Each input's features as weights on its windows, shape (d, w, f)."""
    earlier: Floats | None
    """The same, as they stood one uncertainty of the sampling time before."""
    embedding: Embedding
    kernel: Kernel
    warp: Warp
    results: Results
    spread: float
    """How much larger the squared errors on new data should be than the kernel says."""
    repeatability: float
    kind: Literal["auto"] = "auto"
    needs_process: ClassVar[bool] = True

    def features(self, H: Floats) -> Floats:
        return apply_filters(H, self.filters)

    def weights(self, F: Floats) -> Floats:
        """Each regime's weight, shape (n, m)."""
        return self.embedding.gate.weights(F) if self.embedding.gate else np.ones((len(F), 1))

    def response(self, F: Floats) -> Floats:
        """What the inputs alone say of the target, with the drift set aside."""
        return self.warp.back(self._lasting(self.embedding(F)) @ self._alpha)

    def response_covariance(self, F: Floats) -> Floats:
        P = self.embedding(F)
        V = self._lasting(P) @ self._posterior.R.T
        return (self._lasting(P, P) - V @ V.T) * (self.warp.unit**2 * self.spread)

    def timing_noise(self, H: Floats) -> Floats:
        """The variance that an uncertain sampling time adds to results taken at `H`."""
        if self.earlier is None:
            return np.zeros(len(H))
        moved = self.response(self.features(H)) - self.response(apply_filters(H, self.earlier))
        return (moved / self.warp.unit) ** 2

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior(self.kernel, self.results)

    @cached_property
    def _alpha(self) -> Floats:
        return self._posterior.w @ self._posterior.R

    def _lasting(self, P: Floats, others: Floats | None = None) -> Floats:
        """The covariance of the response at `P`, as of the end of training, with the results or `others`."""
        kernel, end = replace(self.kernel, fast=0.0, slow=0.0), self.results.sampled.max()
        if others is None:
            return kernel.covariance(P, np.full(len(P), end), self.results.P, self.results.sampled)
        return kernel.covariance(P, np.full(len(P), end), others, np.full(len(others), end))


def apply_filters(H: Floats, filters: Floats) -> Floats:
    """F, shape (n, d f), from H, shape (n, w, d)."""
    return np.asarray((H.transpose(2, 0, 1) @ filters).transpose(1, 0, 2).reshape(len(H), -1))
