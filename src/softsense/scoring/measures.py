"""Measures of error, and how sure a comparison of two methods is."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.fft import dct, irfft, rfft
from scipy.special import stdtrit

from softsense.arrays import Floats

ENOUGH = 20
"""With fewer scored results than this, no comparison is called."""


class Comparison(NamedTuple):
    """One method's RMSE over another's, the 95% range of that ratio, and what follows."""

    ratio: float
    ratio_low: float
    ratio_high: float
    comparison: Literal["better", "worse", "unclear", "too few"]


def rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else np.nan


def measure(estimates: Floats, values: Floats) -> dict[str, float]:
    """The paper's three measures, equations (9) to (11), and the mean of estimate minus result.

    The two relative ones are NaN if any result is zero.
    """
    errors = estimates - values
    relative = np.abs(errors / values) if values.all() else np.array([np.nan])
    return {"rmse": rms(errors), "mre": relative.mean(), "maxe": relative.max(), "bias": errors.mean()}


def independent_count(series: Floats) -> float:
    """How many independent values the series is worth, from its autocorrelation up to the first zero."""
    n = len(series)
    covariance = irfft(np.abs(rfft(series - series.mean(), 2 * n)) ** 2)[:n]
    if covariance[0] <= 0:
        return n
    first_zero = int(np.argmax(covariance <= 0))
    return float(n / (1 + 2 * covariance[1:first_zero].sum() / covariance[0]))


def compare(ours: Floats, theirs: Floats) -> Comparison:
    """Compare two series of errors on the same results, in time order.

    Errors come in runs, so the variance of the log ratio is taken from the slowest cosine waves in
    the series, few enough that each is slower than the runs. Their number is Student's degrees of freedom.
    """
    our_size, their_size, n = rms(ours), rms(theirs), len(ours)
    ratio = our_size / their_size if their_size else np.nan
    if n < ENOUGH:
        return Comparison(ratio, np.nan, np.nan, "too few")
    if not our_size or not their_size:
        return Comparison(ratio, ratio, ratio, "worse" if our_size else "better" if their_size else "unclear")
    influence = ((ours / our_size) ** 2 - (theirs / their_size) ** 2) / 2
    waves = min(int(independent_count(influence) / 4), 20)
    if waves < 2:
        return Comparison(ratio, np.nan, np.nan, "too few")
    error = np.sqrt(np.mean(dct(influence, norm="ortho")[1 : waves + 1] ** 2) / n)
    low, high = ratio * np.exp(np.array([-1, 1]) * stdtrit(waves, 0.975) * error)
    # A difference under one percent is none to a plant, however sure.
    return Comparison(
        ratio,
        low,
        high,
        "better" if high < 1 and ratio < 0.99 else "worse" if low > 1 and ratio > 1.01 else "unclear",
    )


def errors_of(results: pd.DataFrame, method: str) -> Floats:
    return np.asarray(results[method] - results["value"])


def score(results: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    """A row of measures for each of these columns of `results`, and how the first compares with it."""
    values, ours = results["value"].to_numpy(), errors_of(results, methods[0])
    table = pd.DataFrame([measure(results[key].to_numpy(), values) for key in methods], methods)
    table["skill"] = 1 - table["rmse"] / (table["rmse"]["hold"] or np.nan)
    rivals = pd.DataFrame([compare(ours, errors_of(results, key)) for key in methods[1:]], methods[1:])
    return table.join(rivals).assign(scored=len(results)).rename_axis("method")
