"""The trained default model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from softsense.arrays import Floats, Ints
from softsense.clock import Ticks
from softsense.engine.auto.filters import apply_filters
from softsense.engine.auto.gate import Gate, Territory
from softsense.engine.auto.kernel import Kernel
from softsense.engine.auto.posterior import Posterior, Results
from softsense.engine.auto.warp import Warp
from softsense.engine.model import Samples


@dataclass(frozen=True)
class Experts:
    """What each regime adds to the shared model: gains of its own on some features."""

    gate: Gate
    features: Ints
    territory: Territory
    weights: Floats


@dataclass(frozen=True)
class AutoModel:
    edges: Ticks
    filters: Floats
    """Each input's features as weights on its windows, shape (d, w, f)."""
    projection: Floats
    """From the features to the kernel's columns, after those of the experts."""
    experts: Experts | None
    kernel: Kernel
    warp: Warp
    results: Results
    spread: float
    """How much larger than the kernel says the squared errors on new data are expected to be."""
    repeatability: float = 0.0
    earlier: Floats | None = None
    """The filters as they stood one uncertainty of the sampling time before."""
    kind: Literal["auto"] = "auto"
    needs_process: ClassVar[bool] = True

    def features(self, H: Floats) -> Floats:
        return apply_filters(H, self.filters)

    def points(self, F: Floats) -> Floats:
        columns = F @ self.projection
        if experts := self.experts:
            own = experts.territory.columns(experts.gate.weights(F), F[:, experts.features]) * experts.weights
            columns = np.concatenate([own.reshape(len(F), -1), columns], axis=1)
        return self.kernel.points(columns)

    def extra_noise(self, samples: Samples) -> Floats:
        """The variance that failed tags, the lab's repeatability and an uncertain time add to each u."""
        variance = samples.doubt + self.repeatability**2
        if self.earlier is not None:
            then = self.response(apply_filters(samples.H, self.earlier))
            variance = variance + (self.response(self.features(samples.H)) - then) ** 2
        return variance / self.warp.slope(samples.y) ** 2

    def weights(self, F: Floats) -> Floats:
        """Each regime's weight, shape (n, m)."""
        return self.experts.gate.weights(F) if self.experts else np.ones((len(F), 1))

    def response(self, F: Floats) -> Floats:
        """What the inputs alone say of the target, as of the end of training."""
        return self.warp.back(self._at_the_end(self.points(F)) @ self._alpha)

    def response_covariance(self, F: Floats) -> Floats:
        P, end = self.points(F), np.zeros(len(F), np.int64)
        K = self._at_the_end(P)
        V, slope = K @ self.posterior.R.T, self.warp.slope(self.warp.back(K @ self._alpha))
        return (self._lasting.covariance(P, end, P, end) - V @ V.T) * np.outer(slope, slope * self.spread)

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior(self.kernel, self.results)

    @cached_property
    def _alpha(self) -> Floats:
        return self.posterior.w @ self.posterior.R

    @cached_property
    def _lasting(self) -> Kernel:
        return replace(self.kernel, fast=0.0, slow=0.0)

    def _at_the_end(self, P: Floats) -> Floats:
        sampled = self.results.sampled
        return self._lasting.covariance(P, np.full(len(P), sampled.max()), self.results.P, sampled)
