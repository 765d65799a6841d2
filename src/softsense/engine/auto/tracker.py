"""The default model in use: it screens each lab result, learns from it, and keeps its intervals honest."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from softsense.arrays import Floats
from softsense.clock import Ticks
from softsense.engine.auto.kernel import JITTER
from softsense.engine.auto.model import AutoModel
from softsense.engine.auto.posterior import Posterior, Results, thin
from softsense.engine.auto.screening import LEANING, LONGEST_RUN, Lean, distrust, flaw, step_change
from softsense.engine.model import Forecast, Samples, Verdict
from softsense.intervals import Z95

MAX_RESULTS = 800
"""The most results to condition on. On reaching it, a tenth are forgotten."""
KEPT_RESULTS = 720

_RECENT = np.array([[0.9], [0.985]]) ** np.arange(300)[::-1]
"""Weights of the latest errors: a short memory follows a rough spell, and a long one outlasts a calm one."""
_CAUTION = 1.15
"""The size of the errors is itself only estimated, which widens the interval as Student's t would."""
_PRIOR_RESULTS = 4.0
_WORST_SURPRISE = 16.0
_WORN = 3.0


@dataclass(frozen=True)
class AutoState:
    results: Results
    run: tuple[Lean, ...]
    kind: Literal["auto"] = "auto"


class AutoTracker:
    runs_free = False

    def __init__(self, model: AutoModel, state: AutoState | None) -> None:
        self.model = model
        self._last_trained = int(model.results.serial.max())
        self._sides = np.array([[0], [-1], [1], [0]]) * model.warp.side
        self._run = state.run if state else ()
        self._posterior = Posterior(model.kernel, state.results if state else model.results, MAX_RESULTS + 1)
        self._review()

    def state(self) -> AutoState:
        return AutoState(self._posterior.results, self._run)

    def estimate(self, t: Ticks, F: Floats, doubt: Floats) -> Forecast:
        model, posterior, warp = self.model, self._posterior, self.model.warp
        V, prior = posterior.project(model.points(F), t, posterior.level)
        unknown = np.abs(prior - np.vecdot(V, V))
        variance = (unknown + model.kernel.noise) * self._calibration
        u = self._readout @ V.T  # the mean three times, then the mean from the training results alone
        if model.repeatability or np.count_nonzero(doubt):
            variance += (doubt + model.repeatability**2) / warp.slope(warp.back(u[0])) ** 2
        reach = Z95 * np.sqrt(variance)
        u += self._sides * reach
        if warp.low < warp.high:
            u[::3] += np.minimum(variance * warp.scale, reach) / 2  # from the median to the mean
        estimate, lower, upper, uncorrected = warp.back(u)
        # Where the model knows less than the target's own spread tells, it is outside its data.
        return Forecast(
            estimate, (upper - lower) / (2 * Z95), lower, upper, estimate - uncorrected, unknown > 1
        )

    def learn(self, sample: Samples) -> list[Verdict]:
        model, posterior, known = self.model, self._posterior, self._posterior.results
        P, u = model.points(model.features(sample.H)), model.warp.forward(sample.y)
        extra = model.extra_noise(sample) + JITTER
        level = known.level[known.sampled <= sample.sampled].max(initial=0.0) if posterior.level else 0.0
        [v], [prior] = posterior.project(P, sample.sampled, level)

        def expected(count: int) -> tuple[float, float]:
            """The mean and variance of this result, given the first `count` of the others."""
            unexplained = max(prior - v[:count] @ v[:count], 0)
            return float(v[:count] @ posterior.w[:count]), float(unexplained + model.kernel.noise + extra[0])

        issued, issued_variance = expected(int(known.reported.searchsorted(sample.sampled[0], "right")))
        surprise = np.minimum((u - issued) ** 2 / issued_variance, _WORST_SURPRISE * self._calibration)
        reported = np.maximum(sample.reported, known.reported[-1:] if len(known) else sample.reported)
        result = Results(sample.serial, sample.sampled, reported, u, P, extra, np.array([level]), surprise)

        mean, variance = expected(len(known))
        error, std = float(u[0] - mean), float(np.sqrt(variance * self._calibration))
        reason = flaw(float(sample.y[0]), mean, std, model.warp, known.u)
        lean = Lean(result, error, float(np.sqrt(variance)), self._calibration, bool(reason))
        # A rejected result leaves the run on the other side standing: it must change nothing.
        before = self._run if reason else tuple(one for one in self._run if one.error * error > 0)
        self._run = (*before[1 - LONGEST_RUN :], lean) if abs(error) > LEANING * std else ()
        if step := step_change(tuple(one for one in self._run if one.error * error > 0)):
            return self._follow(step)
        if not reason:
            result = replace(result, extra=extra + distrust(np.array(error), np.array(std**2)))
            posterior.add(result, v[None], np.array([[prior]]))
            self._revise(posterior.results, len(known) + 1)
        return [Verdict(int(sample.serial[0]), not reason, reason)]

    def forget(self, serial: int) -> None:
        self._run = tuple(lean for lean in self._run if lean.result.serial[0] != serial)
        known = self._posterior.results
        if (found := known.serial == serial).any():
            self._revise(known[~found], int(found.argmax()))

    def shift(self, ticks: int) -> None:
        known = self._posterior.results
        self._posterior.results = replace(
            known, sampled=known.sampled + ticks, reported=known.reported + ticks
        )
        self._review()

    def _follow(self, step: list[Lean]) -> list[Verdict]:
        """Let the target jump just before the first of these results, and take them all at full weight."""
        known = self._posterior.results
        results = known[~np.isin(known.serial, [lean.result.serial[0] for lean in step])]
        for lean in step:
            results += lean.result
        began = min(lean.result.sampled[0] for lean in step)
        jump = 4 * np.mean([lean.error**2 for lean in step])
        level = results.level + jump * (results.sampled >= began)
        results = replace(results, level=level, reported=np.maximum.accumulate(results.reported))
        unchanged = (results.serial[: len(known)] == known.serial) & (level[: len(known)] == known.level)
        self._revise(results, int(np.argmin(np.append(unchanged, False))))
        self._run = ()
        reason = f"one of {len(step)} results that show a step change"
        shown = [lean for lean in step if lean.rejected or lean is step[-1]]
        return [Verdict(int(lean.result.serial[0]), True, reason) for lean in shown]

    def _revise(self, results: Results, kept: int) -> None:
        if len(results) > MAX_RESULTS:
            results, kept = results[thin(results.sampled, KEPT_RESULTS)], 0
        self._posterior.revise(results, kept)
        self._review()

    def _review(self) -> None:
        """Work out all that follows from the results held, so that a withdrawal undoes it too."""
        known, w = self._posterior.results, self._posterior.w
        trained = known.serial <= self._last_trained
        self._readout = np.array([w, w, w, w * trained])
        self.newest = int(known.sampled.max()) if len(known) else 0
        surprise = known.surprise[~trained][-_RECENT.shape[1] :]
        weights = _RECENT[:, _RECENT.shape[1] - len(surprise) :]
        lately, usually = (_PRIOR_RESULTS * self.model.spread + weights @ surprise) / (
            _PRIOR_RESULTS + weights.sum(1)
        )
        self._calibration = float(_CAUTION * (lately + usually) / 2)
        limit = _WORN * self.model.spread
        self.worn = bool(usually > limit and np.count_nonzero(surprise[-30:] > limit) >= 6)
