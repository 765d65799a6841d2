"""Lab results that may be the lab's mistakes. One such result can outweigh all of a sensor's real errors."""

import numpy as np
import pandas as pd

from softsense.arrays import Flags, Floats
from softsense.scoring.split import BacktestSplit
from softsense.sensor import Replay, SoftSensor

_FAR_IN_RANGES = 3
"""This many training ranges from the middle of the training results is beyond any ordinary upset."""
_DOMINANT_SHARE_OF_ERROR = 0.5
"""With more than this share of the squared error, suspect results decide the scores."""
_MOST_SHARE_OF_RESULTS = 0.2
"""No lab errs more often than this. If more results are suspect, the fault is the sensor's."""


def mark_suspect_results(split: BacktestSplit, replay: Replay, sensor: SoftSensor) -> pd.DataFrame:
    """A row for each entry of the history, with whether it is `rejected` or `suspect`, and the `reason`.

    A result is suspect if the sensor rejected it, or if it is far from the training results while the
    results on either side of it are not. So is one from a run in which the target was `off`.
    """
    history = split.history
    reports = replay.labs.iloc[history.serial].set_index("sampled_at")
    reason = np.where(reports["outcome"] == "rejected", reports["reason"], _why_left_out(reports, sensor))
    rejected = reason != ""
    off = np.isin(np.arange(len(history)), split.off_entries)
    training_values = history.value[~rejected & ~off & (history.reported_at <= split.records.until)]
    far = _alone_and_far(history.value, training_values)
    reason = np.where(far & ~rejected, "far from all training results, but not rejected", reason)
    reason = np.where(off & ~rejected, "the target was off, as only later results showed", reason)
    return reports[["value", "sample_id"]].assign(
        rejected=rejected, suspect=rejected | far | off, off=off, reason=reason
    )


def suspect_results_dominate(results: pd.DataFrame, method: str) -> bool:
    """Whether a few suspect results account for most of a method's squared error."""
    squared_errors, suspect = (results[method] - results["value"]) ** 2, results["suspect"]
    dominant = squared_errors[suspect].sum() > _DOMINANT_SHARE_OF_ERROR * squared_errors.sum()
    return bool(dominant and suspect.mean() < _MOST_SHARE_OF_RESULTS)


def _why_left_out(reports: pd.DataFrame, sensor: SoftSensor) -> np.ndarray:
    """The reason why training left each report out, or an empty text."""
    reasons = sensor.left_out().groupby(["sampled_at", "value"])["reason"].first()
    found = reasons.reindex(pd.MultiIndex.from_arrays([reports.index, reports["value"]])).to_numpy(object)
    return np.where(pd.isna(found), "", found)


def _alone_and_far(values: Floats, training_values: Floats) -> Flags:
    """Which values are far from training, unlike their neighbours. Several in a row are a real change."""
    if not len(training_values):
        return np.zeros(len(values), bool)
    middle = (training_values.min() + training_values.max()) / 2
    far: Flags = np.abs(values - middle) > _FAR_IN_RANGES * (np.ptp(training_values) or np.inf)
    previous_is_far, next_is_far = np.append(False, far[:-1]), np.append(far[1:], False)
    alone_and_far: Flags = far & ~previous_is_far & ~next_is_far
    return alone_and_far
