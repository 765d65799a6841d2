"""What a backtest found that should stop deployment until it is understood, in plain words."""

from collections.abc import Iterator

import pandas as pd
from scipy.special import bdtr

from softsense.scoring.measures import LEAST_TO_COMPARE, independent_count
from softsense.scoring.verdict import STANDARD_PRACTICE
from softsense.wording import amount, count, number, percent

_MOST_MISSING = 0.1
"""If a larger share of results has no estimate, the scores leave out too much of the plant's operation."""
_MOST_UNCERTAIN = 0.5
"""A sensor that calls more of its estimates uncertain is of little use to operators or a controller."""
_LEAST_COVERAGE = 0.8
"""A 95% interval that holds less than this is too narrow, however few the results."""
_FAIR_COVERAGE = 0.9
"""A 95% interval that holds this much is good enough, however many the results."""
_SIGNIFICANCE = 0.05
"""Between those two, the coverage is a concern if a true 95% interval would do as badly this seldom."""
_MOST_BIAS = 0.6
"""As a share of the RMSE. Removing a larger bias would take over a fifth off the error."""
_ROUNDING_ERROR = 1e-9
"""As a share of the largest result. A smaller error comes from the arithmetic alone."""


def about_lab_copies(lab_copies: tuple[str, ...]) -> Iterator[str]:
    for tag in lab_copies:
        yield (
            f"{tag} follows the lab results too exactly to be a measurement. If it is their copy, it will "
            "not be there in time, and these scores mean nothing. Leave it out with `exclude`."
        )


def about_scores(
    scores: pd.DataFrame, judged: pd.DataFrame, judged_results: pd.DataFrame, unit: str
) -> Iterator[str]:
    """`judged` holds the scores on `judged_results`, which lack the suspect results if those dominate."""
    scored, missing = scores.iloc[0][["scored", "missing"]]
    if missing > _MOST_MISSING * (scored + missing):
        yield f"The sensor had no estimate for {missing:,} of {count(scored + missing, 'lab result')}."
    if len(judged_results) < scored:
        yield "Suspect lab results decide the scores. Ask the lab whether they are right."
    if len(judged_results) < LEAST_TO_COMPARE:
        yield (
            f"Too few results to tell: that takes {LEAST_TO_COMPARE}, and there are {len(judged_results)}. "
            "Export more."
        )
        return
    yield from _about_baselines(judged, unit)
    yield from _about_coverage(judged_results)
    yield from _about_bias(judged.iloc[0], judged_results, unit)


def about_status(estimates: pd.DataFrame) -> Iterator[str]:
    given = estimates[~estimates["training"] & (estimates["status"] != "bad")]
    reasons = given["reason"][given["status"] != "good"]
    if len(reasons) > _MOST_UNCERTAIN * len(given):
        yield (
            f"The sensor called {percent(len(reasons) / len(given))} of its estimates uncertain. "
            f"The commonest reason: {reasons.value_counts().index[0]}."
        )


def about_gains(gains: pd.DataFrame) -> Iterator[str]:
    for tag, row in gains[gains["contradicts"].astype(bool)].iterrows():
        expected = "positive" if row.expected_sign == "+" else "negative"
        yield f"The gain of {tag} is {number(row.gain, sign='+')}, but a {expected} one is expected."


def _about_baselines(scores: pd.DataFrame, unit: str) -> Iterator[str]:
    comparisons = scores["comparison"]
    for key, name in STANDARD_PRACTICE.items():
        if comparisons.get(key) == "worse":
            yield f"The sensor does worse than {name}."
    if comparisons["hold"] in ("unclear", "too few"):
        yield f"The sensor has not been shown to do better than {STANDARD_PRACTICE['hold']}."
    elif comparisons["hold"] == "better" and "average" in comparisons and comparisons["average"] != "better":
        yield (
            "The tags have not been shown to help. An average of past lab results uses none, and its error "
            f"of {amount(scores['rmse']['average'], unit)} is not beaten by more than chance could explain."
        )


def _about_coverage(results: pd.DataFrame) -> Iterator[str]:
    inside = results["value"].between(results["lower"], results["upper"]).to_numpy(float)
    coverage = inside.mean()
    # Results fall outside the interval in runs, so the binomial test counts only the independent ones.
    independent = round(independent_count(inside))
    chance = bdtr(int(coverage * independent), independent, 0.95)
    if coverage < _LEAST_COVERAGE or (coverage < _FAIR_COVERAGE and chance < _SIGNIFICANCE):
        yield f"The 95% interval is too narrow: it held only {percent(coverage)} of the results."


def _about_bias(scores: pd.Series, results: pd.DataFrame, unit: str) -> Iterator[str]:
    limit = _MOST_BIAS * scores.rmse
    if abs(scores.bias) > limit > _ROUNDING_ERROR * results["value"].abs().max():
        side = "high" if scores.bias > 0 else "low"
        yield f"The sensor reads {side} by {amount(abs(scores.bias), unit)} on average."
