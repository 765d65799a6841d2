"""The default model in use. It screens each lab result, learns from it, and calibrates its intervals."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from softsense.arrays import Floats
from softsense.clock import Ticks
from softsense.intervals import Z95
from softsense.models.auto import tuning
from softsense.models.auto.kernel import JITTER
from softsense.models.auto.posterior import Posterior, ResultPoints, thin
from softsense.models.auto.screening import Residual, outlier_noise, reason_to_reject, step_change
from softsense.models.protocol import Observations, Prediction, Screening

if TYPE_CHECKING:
    from softsense.models.auto.model import AutoModel

_ERROR_WEIGHTS = np.array(tuning.ERROR_MEMORIES)[:, None] ** np.arange(tuning.ERRORS_KEPT)[::-1]


@dataclass(frozen=True)
class AutoState:
    """The results that the model holds, and the latest ones that lay to one side of what it expected."""

    results: ResultPoints
    run: tuple[Residual, ...]


class OnlineAutoModel:
    """A posterior that follows the lab's results. The hyperparameters stay as they were trained."""

    needs_every_row = False

    def __init__(self, model: AutoModel, state: AutoState) -> None:
        self._model, self._run = model, state.run
        self._last_training_serial = int(model.results.serial.max())
        self._posterior = Posterior(model.kernel, state.results, tuning.MAX_RESULTS + 1)
        self._recalibrate()

    def state(self) -> AutoState:
        return AutoState(self._posterior.results, self._run)

    def predict(self, t: Ticks, F: Floats, input_variance: Floats) -> Prediction:
        model, posterior, warp = self._model, self._posterior, self._model.warp
        V, prior_variance = posterior.project(model.points(F), t, posterior.step_variance)
        unexplained = np.abs(prior_variance - np.vecdot(V, V))
        variance = (unexplained + model.kernel.noise_variance) * self._calibration
        median, uncorrected = self._w_all_and_trained @ V.T
        if model.repeatability or np.count_nonzero(input_variance):
            variance += (input_variance + model.repeatability**2) / warp.slope(warp.back(median)) ** 2
        half_width = Z95 * np.sqrt(variance)
        # The mean of a log-normal value lies beyond its median.
        to_mean = 0.0 if warp.is_linear else np.minimum(variance * warp.scale, half_width) / 2
        upward = warp.side * half_width
        estimate, lower, upper, uncorrected = warp.back(
            np.array([median + to_mean, median - upward, median + upward, uncorrected + to_mean])
        )
        # Where the model knows less than the target's own spread tells, it is outside its data.
        outside = unexplained > 1
        return Prediction(
            estimate, (upper - lower) / (2 * Z95), lower, upper, estimate - uncorrected, outside
        )

    def learn(self, observation: Observations) -> list[Screening]:
        model, posterior, held = self._model, self._posterior, self._posterior.results
        result = self._point(observation)
        [v], [prior_variance] = posterior.project(result.P, result.sampled_at, result.step_variance[0])

        def expected(count: int) -> tuple[float, float]:
            """The mean and variance of this result, given the first `count` of those held."""
            unexplained = max(prior_variance - v[:count] @ v[:count], 0)
            variance = unexplained + model.kernel.noise_variance + result.extra_noise[0]
            return float(v[:count] @ posterior.w[:count]), float(variance)

        # Calibration uses the estimate that stood at the sampling time.
        mean, variance = expected(int(held.reported_at.searchsorted(result.sampled_at[0], "right")))
        largest = tuning.LARGEST_SQUARED_ERROR * self._calibration
        result = replace(result, squared_error=np.minimum((result.u - mean) ** 2 / variance, largest))

        # Screening uses all that is known now.
        mean, variance = expected(len(held))
        error, std = float(result.u[0] - mean), float(np.sqrt(variance * self._calibration))
        reason = reason_to_reject(float(observation.value[0]), mean, std, model.warp, held.u)
        residual = Residual(result, error, float(np.sqrt(variance)), self._calibration, bool(reason))
        if step := self._extend_run(residual, std):
            return self._follow(step)
        if not reason:
            extra_noise = result.extra_noise + outlier_noise(np.array(error), np.array(std**2))
            posterior.add(replace(result, extra_noise=extra_noise), v[None], np.array([[prior_variance]]))
            self._revise(posterior.results, unchanged=len(held) + 1)
        return [Screening(residual.serial, accepted=not reason, reason=reason)]

    def forget(self, serial: int) -> None:
        self._run = tuple(residual for residual in self._run if residual.serial != serial)
        held = self._posterior.results
        if (found := held.serial == serial).any():
            self._revise(held[~found], unchanged=int(found.argmax()))

    def _point(self, observation: Observations) -> ResultPoints:
        """One result as the posterior would hold it, after those that it holds now."""
        model, held = self._model, self._posterior.results
        point = model.result_points(observation, JITTER)
        if self._posterior.step_variance:
            earlier = held.step_variance[held.sampled_at <= observation.sampled_at]
            point = replace(point, step_variance=np.array([earlier.max(initial=0.0)]))
        if len(held):
            point = replace(point, reported_at=np.maximum(point.reported_at, held.reported_at[-1]))
        return point

    def _extend_run(self, residual: Residual, std: float) -> list[Residual]:
        """Add a residual to the one-sided run, or end the run. Gives any that show a step change."""

        def on_its_side(run: tuple[Residual, ...]) -> tuple[Residual, ...]:
            return tuple(one for one in run if one.error * residual.error > 0)

        # A rejected result must change nothing, so it leaves a run on the other side standing.
        before = self._run if residual.rejected else on_its_side(self._run)
        is_far = abs(residual.error) > tuning.ONE_SIDED * std
        self._run = (*before[1 - tuning.LONGEST_RUN :], residual) if is_far else ()
        return step_change(on_its_side(self._run))

    def _follow(self, step: list[Residual]) -> list[Screening]:
        """Let the target jump just before the first of these results, and take them all at full weight."""
        held = self._posterior.results
        results = held[~np.isin(held.serial, [residual.serial for residual in step])]
        for residual in step:
            results += residual.result
        began = min(residual.result.sampled_at[0] for residual in step)
        jump = tuning.STEP_VARIANCE_FACTOR * np.mean([residual.error**2 for residual in step])
        results = replace(
            results,
            step_variance=results.step_variance + np.where(results.sampled_at >= began, jump, 0.0),
            reported_at=np.maximum.accumulate(results.reported_at),
        )
        first = results[: len(held)]
        same = (first.serial == held.serial) & (first.step_variance == held.step_variance)
        self._revise(results, unchanged=int(np.argmin(np.append(same, False))))
        self._run = ()
        reason = f"one of {len(step)} results that show a step change"
        newly_accepted = [residual for residual in step if residual.rejected or residual is step[-1]]
        return [Screening(residual.serial, accepted=True, reason=reason) for residual in newly_accepted]

    def _revise(self, results: ResultPoints, unchanged: int) -> None:
        if len(results) > tuning.MAX_RESULTS:
            results, unchanged = results[thin(results.sampled_at, tuning.KEPT_RESULTS)], 0
        self._posterior.revise(results, unchanged)
        self._recalibrate()

    def _recalibrate(self) -> None:
        """Work out afresh all that follows from the results held, so that a withdrawal undoes it too."""
        held, w, inflation = self._posterior.results, self._posterior.w, self._model.inflation
        trained = held.serial <= self._last_training_serial
        self._w_all_and_trained = np.array([w, np.where(trained, w, 0.0)])
        self.last_sampled_at = int(held.sampled_at.max()) if len(held) else 0

        errors = held.squared_error[~trained][-tuning.ERRORS_KEPT :]
        weights = _ERROR_WEIGHTS[:, tuning.ERRORS_KEPT - len(errors) :]
        totals = tuning.PRIOR_ERRORS * inflation + weights @ errors
        lately, usually = totals / (tuning.PRIOR_ERRORS + weights.sum(1))
        self._calibration = float(tuning.CALIBRATION_MARGIN * (lately + usually) / 2)
        limit = tuning.REFIT_RATIO * inflation
        n_large = np.count_nonzero(errors[-tuning.REFIT_RECENT :] > limit)
        self.refit_advised = bool(usually > limit and n_large >= tuning.REFIT_LARGE_ERRORS)
