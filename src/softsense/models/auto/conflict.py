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

    def after(self, new: Residual, same_sample: int) -> tuple["Conflict", list[Residual]]:
        """The conflict after a new result, and the results that the model should now follow as a step."""
        if not new.plausible:
            # It says nothing of the plant, so it neither ends a run nor adds to one.
            return replace(self, run=(*self.run[1 - tuning.LONGEST_RUN :], new)), []
        if self.followed:
            if abs(new.sampled_at - self.followed[-1].sampled_at) <= same_sample:
                return self, []
            # If it disagrees with the step, then that was a brief upset, or it is not over yet.
            return (Conflict(followed=(new,)), [new]) if new.is_beyond(tuning.DISAGREES) else (Conflict(), [])
        if not new.is_beyond(tuning.ONE_SIDED):
            return Conflict(), []

        same_side = [one for one in self.run if one.plausible and one.error * new.error > 0]
        run = [*same_side[1 - tuning.LONGEST_RUN :], new]
        for first in range(len(run) - 1):
            usual_error = float(np.median([one.error for one in run[first:]]))
            alike = [one for one in run[first:] if one.is_like(usual_error)]
            if alike and alike[-1] is new and _is_step(alike, samples := _count_samples(alike, same_sample)):
                return Conflict(followed=() if samples >= tuning.STEP_SAMPLES else tuple(alike)), alike
        return Conflict(run=tuple(run)), []

    def confirming(self, confirmed: Residual) -> list[Residual]:
        """The results to follow once a person has confirmed one: it, and any like it in the run."""
        return [*(one for one in self.run if one.is_like(confirmed.error)), confirmed]


def _count_samples(residuals: list[Residual], same_sample: int) -> int:
    return 1 + int(np.count_nonzero(np.diff(sorted(one.sampled_at for one in residuals)) > same_sample))


def _is_step(alike: list[Residual], samples: int) -> bool:
    # The run itself widens the interval, so it is judged by the calibration from before it.
    calibration = alike[0].calibration
    if samples < tuning.STEP_SAMPLES:
        return samples > 1 and all(one.is_beyond(tuning.TWO_SAMPLE_STEP, calibration) for one in alike)
    typical = np.median([abs(one.distance) for one in alike]) / np.sqrt(calibration)
    return bool(typical * np.sqrt(samples) > tuning.STEP_STANDARD_ERRORS)
