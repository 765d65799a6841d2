"""The scores in plain words: what they show, how surely, and what should stop deployment."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtr

from softsense.engine.model import Floats
from softsense.scoring.measures import ENOUGH, compare, independent_count, rms
from softsense.scoring.wording import amount, change, count, number, percent

RIVALS = {
    "hold": "holding the last lab result",
    "pls+bias": "PLS with bias update",
    "lwpls": "locally weighted PLS",
}
_MOST_MISSING = 0.1
_MOST_UNCERTAIN = 0.5


def findings(
    scores: pd.DataFrame, results: pd.DataFrame, screened: pd.DataFrame | None, unit: str
) -> Iterator[str]:
    """The verdict, point by point. `screened` is `results` without the suspect ones, if those dominate."""
    method, ours = scores.index[0], scores.iloc[0]
    rivals = [key for key in RIVALS if key in scores.index]
    yield (
        f"On {count(len(results), 'lab result')} that it had not seen, the sensor's error (RMSE) was "
        f"{amount(ours.rmse, unit)}, and its 95% interval held {percent(ours.coverage)} of them."
    )
    if len(results) < ENOUGH or screened is not None:
        others = ", ".join(f"{number(scores.loc[key, 'rmse'])} for {RIVALS[key]}" for key in rivals)
        yield f"The error was {others}."
    if screened is not None:
        yield (
            f"Most of it comes from {count(results['suspect'].sum(), 'suspect result')}, rejected by the "
            "sensor or far from all others. If the lab was wrong there, the sensor's error is "
            f"{amount(rms(errors_of(screened, method)), unit)}, and what follows holds."
        )
        results = screened
    if len(results) < ENOUGH:
        yield f"These are too few results to tell which is better: that takes at least {ENOUGH}."
    else:
        yield from (
            _against(RIVALS[key], errors_of(results, method), errors_of(results, key)) for key in rivals
        )


def errors_of(results: pd.DataFrame, method: str) -> Floats:
    return np.asarray(results[method] - results["value"])


def _against(name: str, ours: Floats, theirs: Floats) -> str:
    name, (ratio, low, high, outcome) = f"{name} ({number(rms(theirs))})", compare(ours, theirs)
    if outcome == "too few":
        return f"Errors come in runs so long that there are too few results to tell it from {name}."
    opening = {"better": "It beats", "worse": "It loses to", "unclear": "It cannot be told apart from"}
    if not np.isfinite(ratio):
        return f"{opening[outcome]} {name}."
    ends = (change(high).removesuffix(" less"), change(low)) if high <= 1 else (change(low), change(high))
    return f"{opening[outcome]} {name}: {change(ratio)} error (95% confidence: {' to '.join(ends)})."


def concerns(
    scores: pd.DataFrame, results: pd.DataFrame, screened: pd.DataFrame | None, unit: str
) -> Iterator[str]:
    """What the scores hold against deployment."""
    method, ours = scores.index[0], scores.iloc[0]
    total = len(results) + ours.missing
    if ours.missing > _MOST_MISSING * total:
        yield f"The sensor had no estimate for {ours.missing:,} of {total:,} lab results."
    if screened is not None:
        yield "Suspect lab results decide the scores. Ask the lab whether they are right."
        results = screened
    if len(results) < ENOUGH:
        yield f"Too few results to tell: that takes {ENOUGH}, and there are {len(results)}. Export more."
        return
    errors = {key: errors_of(results, key) for key in scores.index}
    for key in [key for key in ("hold", "pls+bias") if key in errors]:
        outcome = compare(errors[method], errors[key]).comparison
        if outcome == "worse":
            yield f"The sensor does worse than {RIVALS[key]}."
        elif outcome != "better" and key == "hold":
            yield f"The sensor has not been shown to do better than {RIVALS[key]}."
    # Chance alone must not raise a concern: misses come in runs, so they count as fewer.
    inside = results["value"].between(results["lower"], results["upper"]).to_numpy(float)
    trials = round(independent_count(inside))
    if inside.mean() < 0.8 or (
        inside.mean() < 0.9 and bdtr(int(inside.mean() * trials), trials, 0.95) < 0.05
    ):
        yield f"The 95% interval is too narrow: it held only {percent(inside.mean())} of the results."
    if abs(bias := errors[method].mean()) > 0.6 * rms(errors[method]) > 1e-9 * results["value"].abs().max():
        yield f"The sensor reads {'high' if bias > 0 else 'low'} by {amount(abs(bias), unit)} on average."


def doubts(estimates: pd.DataFrame) -> Iterator[str]:
    """A sensor that scores well is of little use to operators or a controller if it seldom says `good`."""
    given = estimates[~estimates["training"] & (estimates["status"] != "bad")]
    reasons = given["reason"][given["status"] != "good"]
    if len(reasons) > _MOST_UNCERTAIN * len(given):
        yield (
            f"The sensor called {percent(len(reasons) / len(given))} of its estimates uncertain. "
            f"The commonest reason: {reasons.value_counts().index[0]}."
        )


def contradictions(gains: pd.DataFrame) -> Iterator[str]:
    for tag, row in gains[gains["contradicts"].astype(bool)].iterrows():
        expected = "positive" if row.expected_sign == "+" else "negative"
        yield f"The gain of {tag} is {number(row.gain, sign='+')}, but a {expected} one is expected."
