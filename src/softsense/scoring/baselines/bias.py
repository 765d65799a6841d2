"""The bias update by which plants correct a model from lab results, and the baseline that uses no tags."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import nnls
from scipy.sparse import csr_array

from softsense.arrays import Floats, Ints
from softsense.clock import Ticks
from softsense.lab import LabHistory

BIAS_GAINS = (0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
"""The shares of an error that may go into the bias, from no update to a full one."""
_RESULTS_IN_BIAS = 80
"""At the lowest bias gain above zero, this many results carry 98% of the weight."""
_TIMES_PER_BLOCK = 20_000
"""This bounds the memory of an update, however many times there are."""
_USUAL_QUANTILES = (0.05, 0.95)
"""The usual range of the training results lies between these, so that outliers do not widen it."""
_OUTLIER_IN_RANGES = 4
"""This many usual ranges from their middle is beyond any ordinary upset."""


class BiasUpdate:
    """Corrects a model's estimates at the times `t`, from its errors on the results known by then.

    Each result moves the bias by `bias_gain` times the error that is left. So the bias is a weighted sum of
    the uncorrected errors, in which a result with k newer ones weighs bias_gain * (1 - bias_gain)^k.
    """

    def __init__(self, history: LabHistory, t: Ticks) -> None:
        entries, self._stands = history.recent(t, _RESULTS_IN_BIAS)
        self._newer_results: Ints = np.cumsum(self._stands, axis=1) - self._stands
        used = np.bincount(entries.ravel(), minlength=len(history)) > 0
        self._values = history.value[used]
        self._value_positions = (np.cumsum(used) - 1)[entries]
        self.times, positions = np.unique(np.append(t, history.sampled_at[used]), return_inverse=True)
        """The times at which `apply` needs uncorrected estimates: `t`, and the results' sampling times."""
        self._at_t, self._at_samples = positions[: len(t)], positions[len(t) :]

    def apply(self, uncorrected: Floats, bias_gain: float) -> Floats:
        """Corrected estimates (t, models), from uncorrected ones (times, models)."""
        weight_by_age = bias_gain * (1 - bias_gain) ** np.arange(_RESULTS_IN_BIAS)
        weights = weight_by_age[self._newer_results] * self._stands
        row_starts = np.arange(0, weights.size + 1, _RESULTS_IN_BIAS)
        weight_matrix = csr_array(
            (weights.ravel(), self._value_positions.ravel(), row_starts), (len(weights), len(self._values))
        )
        errors = self._values[:, None] - uncorrected[self._at_samples]
        corrected: Floats = uncorrected[self._at_t] + weight_matrix @ errors
        return corrected


def bias_updates(history: LabHistory, t: Ticks) -> Iterator[BiasUpdate]:
    """The bias update for each block of the times `t`, in order."""
    for block in np.array_split(t, 1 + len(t) // _TIMES_PER_BLOCK):
        yield BiasUpdate(history, block)


def without_outliers(history: LabHistory, until: int) -> LabHistory:
    """Leave out each result that is far from the training results, unless the one before it was too.

    No plant lets a misplaced decimal point into its bias update, so the baselines must not either.
    """
    low, high = np.quantile(history.value[history.standing(until)], _USUAL_QUANTILES)
    if high == low:
        return history
    as_reported = np.argsort(history.reported_at, kind="stable")
    far = np.abs(history.value[as_reported] - (low + high) / 2) > _OUTLIER_IN_RANGES * (high - low)
    previous_is_far = np.append(False, far[:-1])
    return history[np.sort(as_reported[~far | previous_is_far])]


def average_baseline(history: LabHistory, until: int, t: Ticks) -> Floats:
    """The training mean, plus the mix of moving averages about it that best predicted the training results.

    Averaging out the lab's noise beats holding the last result by up to 29%, with no tag at all.
    """
    history = without_outliers(history, until)
    training = history.standing(until)
    mean = float(history.value[training].mean())

    def moving_averages(times: Ticks) -> Floats:
        """(times, bias gains), about the mean. The bias update of a constant model is a moving average."""
        blocks = []
        for update in bias_updates(history, times):
            constant = np.full((len(update.times), 1), mean)
            blocks.append(np.hstack([update.apply(constant, gain) for gain in BIAS_GAINS if gain > 0]))
        return np.vstack(blocks) - mean

    weights, _ = nnls(moving_averages(history.sampled_at[training]), history.value[training] - mean)
    estimates: Floats = mean + moving_averages(t) @ weights
    return estimates
