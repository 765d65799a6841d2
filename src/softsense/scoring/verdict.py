"""The scores in plain words: what they show, and how surely."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from softsense.scoring.measures import LEAST_TO_COMPARE
from softsense.wording import amount, count, error_change, error_change_range, number, percent

STANDARD_PRACTICE = {
    "hold": "holding the last lab result",
    "pls+bias": "PLS with bias update",
    "lwpls": "locally weighted PLS",
}
"""The baselines that the verdict compares the sensor with, as they are named within a sentence."""


def findings(scores: pd.DataFrame, judged: pd.DataFrame, unit: str) -> Iterator[str]:
    """The verdict, point by point. `judged` is `scores`, without the suspect results if those dominate."""
    sensor, judged_sensor = scores.iloc[0], judged.iloc[0]
    baselines = {key: name for key, name in STANDARD_PRACTICE.items() if key in scores.index}
    left_out = sensor.scored - judged_sensor.scored
    yield (
        f"On {count(sensor.scored, 'lab result')} that it had not seen, the sensor's error (RMSE) was "
        f"{amount(sensor.rmse, unit)}, and its 95% interval held {percent(sensor.coverage)} of them."
    )
    if sensor.scored < LEAST_TO_COMPARE or left_out:
        errors = ", ".join(f"{number(scores['rmse'][key])} for {name}" for key, name in baselines.items())
        yield f"The error was {errors}."
    if left_out:
        yield (
            f"Most of it comes from {count(left_out, 'suspect result')}, rejected by the sensor or far from "
            "all others. If the lab was wrong there, the sensor's error is "
            f"{amount(judged_sensor.rmse, unit)}, and what follows holds."
        )
    if judged_sensor.scored < LEAST_TO_COMPARE:
        yield f"These are too few results to tell which is better: that takes at least {LEAST_TO_COMPARE}."
        return
    for key, name in baselines.items():
        yield _comparison_sentence(name, judged.loc[key])


def _comparison_sentence(name: str, scores: pd.Series) -> str:
    baseline = f"{name} ({number(scores.rmse)})"
    if scores.comparison == "too few":
        return f"Errors come in runs so long that there are too few results to tell it from {baseline}."
    opening = {
        "better": f"It beats {baseline}",
        "worse": f"It loses to {baseline}",
        "unclear": f"Against {baseline} there is no clear winner",
    }[scores.comparison]
    if not np.isfinite(scores.ratio):
        return f"{opening}."
    ends = error_change_range(scores.ratio_low, scores.ratio_high)
    return f"{opening}: {error_change(scores.ratio)} error (95% confidence: {ends})."
