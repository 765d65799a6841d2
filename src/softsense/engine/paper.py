"""The paper's model and its two comparisons, with y(t-1) built by one rule in training and in use."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from softsense import gp
from softsense.arrays import Flags, Floats
from softsense.clock import Ticks
from softsense.engine.model import Forecast, Known, Samples, Verdict
from softsense.intervals import Z95

_MAX_RESULTS = 256


@dataclass(frozen=True)
class PaperModel:
    mixture: gp.Mixture
    feedback: Literal["measured", "estimate"] | None
    interval: int
    """In free run, how far back t-1 is."""
    known: Known
    kind: Literal["paper"] = "paper"
    edges: ClassVar[Ticks] = np.zeros(1, np.int64)
    needs_process: ClassVar[bool] = False

    def features(self, H: Floats) -> Floats:
        return H[:, 0]

    def inputs(self, F: Floats, previous: Floats | None = None) -> Floats:
        """Equation (7). Where there is no previous result, the training mean stands in."""
        if self.feedback is None:
            return F
        previous = np.full(len(F), np.nan) if previous is None else previous
        return np.column_stack([F, np.where(np.isnan(previous), self.known.y.mean(), previous)])

    def weights(self, F: Floats) -> Floats:
        return self.mixture.weights(self.inputs(F))

    def response(self, F: Floats) -> Floats:
        return self.mixture.predict(self.inputs(F))[0]

    def response_covariance(self, F: Floats) -> Floats:
        return self.mixture.covariance(self.inputs(F))


@dataclass(frozen=True)
class PaperState:
    known: Known
    t: Ticks
    estimates: Floats
    """The sensor's own estimates over the last lab interval, for free run."""
    kind: Literal["paper"] = "paper"


class PaperTracker:
    worn = False

    def __init__(self, model: PaperModel, state: PaperState | None) -> None:
        self.model, self.runs_free = model, model.feedback == "estimate"
        state = state or PaperState(model.known, np.zeros(0, np.int64), np.zeros(0))
        self._known, self._t, self._estimates = state.known, state.t, state.estimates

    def state(self) -> PaperState:
        return PaperState(self._known, self._t, self._estimates)

    @property
    def newest(self) -> int:
        return int(self._known.sampled.max()) if len(self._known.y) else 0

    def estimate(self, t: Ticks, F: Floats, doubt: Floats) -> Forecast:
        previous = self._known.newest(t)
        if self.runs_free:
            mean, variance, outside = self._run_free(t, F, previous)
        else:
            mean, variance, outside = self.model.mixture.blend(self.model.inputs(F, previous))
        std = np.sqrt(variance + doubt)
        return Forecast(mean, std, mean - Z95 * std, mean + Z95 * std, np.zeros(len(t)), outside)

    def learn(self, sample: Samples) -> list[Verdict]:
        self._known = self._known[-_MAX_RESULTS:] + sample
        return [Verdict(int(sample.serial[0]), True, "")]

    def forget(self, serial: int) -> None:
        self._known = self._known[self._known.serial != serial]

    def shift(self, ticks: int) -> None:
        known = self._known
        self._known = replace(known, sampled=known.sampled + ticks, reported=known.reported + ticks)

    def _run_free(self, t: Ticks, F: Floats, seed: Floats) -> tuple[Floats, Floats, Flags]:
        """Feed back the estimate from one lab interval ago. Until there is one, a lab result stands in."""
        interval, parts, start = self.model.interval, [], 0
        while start < len(t):
            rows = slice(start, int(t.searchsorted(t[start] + interval)))
            back = self._t.searchsorted(t[rows] - interval, "right")
            previous = np.where(back > 0, np.r_[np.nan, self._estimates][back], seed[rows])
            parts.append(self.model.mixture.blend(self.model.inputs(F[rows], previous)))
            needed = max(0, back[-1] - 1)
            self._t = np.r_[self._t[needed:], t[rows]]
            self._estimates = np.r_[self._estimates[needed:], parts[-1][0]]
            start = rows.stop
        mean, variance, outside = map(np.concatenate, zip(*parts, strict=True))
        return mean, variance, outside
