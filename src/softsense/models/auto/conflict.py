"""Following a run of results that disagree with the estimate, until it is clear which of the two is right.

A conflict opens with the first result that disagrees. It is settled in one of four ways:

- A later result agrees with the estimate, so the first was an outlier.
- Separate samples show the same plausible error. The model follows that step, and the next result must agree.
- The lab corrects or withdraws the result.
- A person confirms it, and the model follows it at once.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from softsense.arrays import Floats
from softsense.clock import SECOND
from softsense.models.auto import tuning
from softsense.models.auto.posterior import ResultPoints


@dataclass(frozen=True)
class Residual:
    """One result, and how far it lay from what was expected."""

    results: tuple[ResultPoints, ...]
    member_errors: Floats
    """The result, and its error on the scale u, for each member."""
    error: float
    """In the target's unit."""
    distance: float
    """In standard deviations before calibration, with the error's sign."""
    calibration: float
    rejected: bool
    plausible: bool

    @property
    def serial(self) -> int:
        return int(self.results[0].serial[0])

    @property
    def sampled_at(self) -> int:
        return int(self.results[0].sampled_at[0])

    def is_beyond(self, stds: float, calibration: float | None = None) -> bool:
        return bool(abs(self.distance) > stds * np.sqrt(calibration or self.calibration))

    def is_like(self, error: float) -> bool:
        low, high = tuning.STEP_ALIKE
        return low * error**2 < self.error * error < high * error**2


@dataclass(frozen=True)
class StepRule:
    """When results show a step. A model keeps the rule that it was trained with."""

    same_sample: int
    """Results that were sampled within so many ticks are repeats of one sample."""
    one_sided: float
    standard_errors: float
    """See `tuning.ONE_SIDED` and `tuning.STEP_STANDARD_ERRORS`."""

    @classmethod
    def for_interval(cls, lab_interval: int) -> Self:
        longest = tuning.SAME_SAMPLE_MINUTES * 60 * SECOND
        same_sample = min(lab_interval // tuning.SAME_SAMPLE_INTERVALS, longest)
        return cls(same_sample, tuning.ONE_SIDED, tuning.STEP_STANDARD_ERRORS)

    def count_samples(self, residuals: list[Residual]) -> int:
        waits = np.diff(sorted(one.sampled_at for one in residuals))
        return 1 + int(np.count_nonzero(waits > self.same_sample))

    def shows_step(self, alike: list[Residual]) -> bool:
        # The run itself widens the interval, so it is judged by the calibration from before it.
        samples, calibration = self.count_samples(alike), alike[0].calibration
        if samples < tuning.STEP_SAMPLES:
            return samples > 1 and all(one.is_beyond(tuning.TWO_SAMPLE_STEP, calibration) for one in alike)
        typical = np.median([abs(one.distance) for one in alike]) / np.sqrt(calibration)
        return bool(typical * np.sqrt(samples) > self.standard_errors)


@dataclass(frozen=True)
class Conflict:
    """The latest results that lay to one side of the estimate."""

    run: tuple[Residual, ...] = ()
    """Those that have not been followed."""
    followed: tuple[Residual, ...] = ()
    """Those of a step that was followed on too few samples to be sure of it."""

    @property
    def disagreeing(self) -> list[Residual]:
        """The conflict is open while there are any."""
        return [*self.followed, *(one for one in self.run if one.is_beyond(tuning.DISAGREES))]

    def without(self, serial: int) -> Self:
        run, followed = (
            tuple(one for one in some if one.serial != serial) for some in (self.run, self.followed)
        )
        return replace(self, run=run, followed=followed)

    def after(self, new: Residual, rule: StepRule) -> tuple["Conflict", list[Residual]]:
        """The conflict after a new result, and the results that the model should now follow as a step."""
        if not new.plausible:
            # It says nothing of the plant, so it neither ends a run nor adds to one.
            return replace(self, run=(*self.run[1 - tuning.LONGEST_RUN :], new)), []
        if self.followed:
            if rule.count_samples([self.followed[-1], new]) == 1:
                return self, []
            # If it disagrees with the step, then that was a brief upset, or it is not over yet.
            return (Conflict(followed=(new,)), [new]) if new.is_beyond(tuning.DISAGREES) else (Conflict(), [])
        if not new.is_beyond(rule.one_sided):
            return Conflict(), []

        same_side = [one for one in self.run if one.plausible and one.error * new.error > 0]
        run = [*same_side[1 - tuning.LONGEST_RUN :], new]
        for first in range(len(run) - 1):
            usual_error = float(np.median([one.error for one in run[first:]]))
            alike = [one for one in run[first:] if one.is_like(usual_error)]
            if alike and alike[-1] is new and rule.shows_step(alike):
                is_sure = rule.count_samples(alike) >= tuning.STEP_SAMPLES
                return Conflict(followed=() if is_sure else tuple(alike)), alike
        return Conflict(run=tuple(run)), []

    def confirming(self, confirmed: Residual) -> list[Residual]:
        """The results to follow once a person has confirmed one: it, and any like it in the run."""
        return [*(one for one in self.run if one.is_like(confirmed.error)), confirmed]
