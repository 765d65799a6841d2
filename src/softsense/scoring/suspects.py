"""What would make the scores mean little: a result that is the lab's mistake, or a tag that is its copy."""

import numpy as np
import pandas as pd

from softsense.arrays import Floats
from softsense.scoring.trial import Trial
from softsense.sensor import Replay, SoftSensor

_FAR = 3  # ranges of the training results, from their middle
_ALIKE = 0.03  # of the usual change between results: less than any lab's own noise
_LEAST_CHANGES = 10


def judge_entries(trial: Trial, replay: Replay, sensor: SoftSensor) -> pd.DataFrame:
    """A row per history entry. One is suspect if the sensor refused it, or it alone is far from training."""
    history, until = trial.history, trial.records.until
    table = replay.labs.iloc[history.serial].set_index("sampled_at")
    left_out = sensor.left_out().groupby(["sampled_at", "value"])["reason"].first()
    unused = left_out.reindex(pd.MultiIndex.from_arrays([table.index, table["value"]])).to_numpy(object)
    reason = np.where(table["outcome"] == "rejected", table["reason"], np.where(pd.isna(unused), "", unused))
    rejected = reason != ""
    trained = history.value[~rejected & (history.reported_at <= until)]
    far = np.abs(history.value - (trained.min() + trained.max()) / 2) > _FAR * (np.ptp(trained) or np.inf)
    far = far & ~np.r_[False, far[:-1]] & ~np.r_[far[1:], False]  # several in a row are a real change
    reason = np.where(far & ~rejected, "far from all training results, but not rejected", reason)
    return table[["value", "sample_id"]].assign(rejected=rejected, suspect=rejected | far, reason=reason)


def suspects_dominate(results: pd.DataFrame, method: str) -> bool:
    """Whether a few suspect results account for most of the sensor's squared error."""
    squares, suspect = (results[method] - results["value"]) ** 2, results["suspect"]
    return bool(squares[suspect].sum() > 0.5 * squares.sum() and suspect.mean() < 0.2)


def lookalikes(inputs: pd.DataFrame, values: Floats) -> tuple[str, ...]:
    """The inputs, given at each result, that change in exact proportion to it: copies, in any unit."""
    changes = np.diff(values)
    moves, changes = inputs.diff().iloc[1:][changes != 0], changes[changes != 0]
    if len(changes) < _LEAST_CHANGES:
        return ()
    implied = moves / moves.div(changes, axis=0).median()
    misfit = implied.sub(changes, axis=0).abs().median()
    return tuple(misfit.index[misfit < _ALIKE * np.median(np.abs(changes))])
