"""The trained default model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from softsense.arrays import Floats, Ints
from softsense.clock import Clock, Ticks
from softsense.models.auto.filters import apply_filters
from softsense.models.auto.gate import Gate, RegimeSupport
from softsense.models.auto.kernel import Kernel
from softsense.models.auto.online import AutoState, OnlineAutoModel
from softsense.models.auto.posterior import Posterior, ResultPoints
from softsense.models.auto.warp import Warp
from softsense.models.protocol import Observations


@dataclass(frozen=True)
class RegimeGains:
    """What the regimes add to the shared model. Each has gains of its own, on one feature of every input."""

    gate: Gate
    features: Ints
    """The column of F for each input."""
    support: RegimeSupport
    weights: Floats
    """Of each input, shape (d,)."""

    def columns(self, F: Floats) -> Floats:
        """The regimes' share of phi, shape (n, m d)."""
        own = self.support.columns(self.gate.weights(F), F[:, self.features]) * self.weights
        return own.reshape(len(F), -1)


@dataclass(frozen=True)
class AutoModel:
    """A Gaussian process with trained hyperparameters, and the training results that it is conditioned on."""

    edges: Ticks
    filters: Floats
    """Each input's features as weights on its windows, shape (d, w, f)."""
    projection: Floats
    """From F to the kernel's columns, after any of the regimes."""
    regime_gains: RegimeGains | None
    kernel: Kernel
    warp: Warp
    results: ResultPoints
    inflation: float
    """How many times the kernel's variance the squared errors on new data are expected to be."""
    repeatability: float = 0.0
    """The stated standard deviation of the lab's test."""
    earlier_filters: Floats | None = None
    """Filters that give the features as they were one uncertainty of the sampling time before."""
    needs_process: ClassVar[bool] = True

    def features(self, H: Floats) -> Floats:
        return apply_filters(H, self.filters)

    def points(self, F: Floats) -> Floats:
        """P, as the kernel takes it."""
        columns = F @ self.projection
        if self.regime_gains:
            columns = np.concatenate([self.regime_gains.columns(F), columns], axis=1)
        return self.kernel.points(columns)

    def result_points(self, observations: Observations, more_noise: Floats | float) -> ResultPoints:
        """Results with the noise of faulty readings, of the lab's test and of an uncertain sampling time."""
        F, y = self.features(observations.H), observations.value
        variance = observations.input_variance + self.repeatability**2
        if self.earlier_filters is not None:
            earlier = self.response(apply_filters(observations.H, self.earlier_filters))
            variance = variance + (self.response(F) - earlier) ** 2
        return ResultPoints(
            serial=observations.serial,
            sampled_at=observations.sampled_at,
            reported_at=observations.reported_at,
            u=self.warp.forward(y),
            P=self.points(F),
            extra_noise=variance / self.warp.slope(y) ** 2 + more_noise,
            step_variance=np.zeros(len(y)),
            squared_error=np.zeros(len(y)),
        )

    def regime_weights(self, F: Floats) -> Floats:
        return self.regime_gains.gate.weights(F) if self.regime_gains else np.ones((len(F), 1))

    def response(self, F: Floats) -> Floats:
        return self.warp.back(self._covariance_at_the_end(self.points(F)) @ self._alpha)

    def response_covariance(self, F: Floats) -> Floats:
        P, same_time = self.points(F), np.zeros(len(F), np.int64)
        K = self._covariance_at_the_end(P)
        V, slope = K @ self.posterior.R.T, self.warp.slope(self.warp.back(K @ self._alpha))
        prior = self._kernel_without_drift.covariance(P, same_time, P, same_time)
        return (prior - V @ V.T) * np.outer(slope, slope * self.inflation)

    def start(self, state: AutoState | None = None) -> OnlineAutoModel:
        return OnlineAutoModel(self, state or AutoState(self.results, run=()))

    def summary(self, target: str, typical_value: float, clock: Clock) -> dict[str, Any]:
        noise = np.sqrt(self.kernel.noise_variance) * self.warp.slope(np.array(typical_value))
        return {
            "target_scale": self.warp.describe(target),
            "lab_noise": float(np.hypot(noise, self.repeatability)),
            "memory": clock.spell(self.edges[-1]),
        }

    def notes(self, n_results: int) -> list[str]:
        if len(self.results) >= n_results:
            return []
        kept = f"{len(self.results):,} of the {n_results:,} results"
        return [f"The model rests on {kept}: the newest, and a spread of older ones."]

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior(self.kernel, self.results)

    @cached_property
    def _alpha(self) -> Floats:
        """K^-1 u."""
        return self.posterior.w @ self.posterior.R

    @cached_property
    def _kernel_without_drift(self) -> Kernel:
        return replace(self.kernel, fast_drift_variance=0.0, slow_drift_variance=0.0)

    def _covariance_at_the_end(self, P: Floats) -> Floats:
        """Between the training results and the points P, taken at the time of the last of those results."""
        times = self.results.sampled_at
        return self._kernel_without_drift.covariance(P, np.full(len(P), times.max()), self.results.P, times)
