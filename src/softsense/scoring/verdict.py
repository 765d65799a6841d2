"""The scores in plain words: what they show, how surely, and what should stop deployment."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtr

from softsense.scoring.measures import ENOUGH, independent_count
from softsense.wording import amount, change, count, number, percent

_RIVALS = {
    "hold": "holding the last lab result",
    "pls+bias": "PLS with bias update",
    "lwpls": "locally weighted PLS",
}
_MOST_MISSING = 0.1
_MOST_UNCERTAIN = 0.5


def findings(scores: pd.DataFrame, judged: pd.DataFrame, unit: str) -> Iterator[str]:
    """The verdict, point by point. `judged` is `scores`, less the suspect results if those dominate."""
    ours, sound = scores.iloc[0], judged.iloc[0]
    rivals, suspects = [key for key in _RIVALS if key in scores.index], ours.scored - sound.scored
    yield (
        f"On {count(ours.scored, 'lab result')} that it had not seen, the sensor's error (RMSE) was "
        f"{amount(ours.rmse, unit)}, and its 95% interval held {percent(ours.coverage)} of them."
    )
    if ours.scored < ENOUGH or suspects:
        others = ", ".join(f"{number(scores.loc[key, 'rmse'])} for {_RIVALS[key]}" for key in rivals)
        yield f"The error was {others}."
    if suspects:
        yield (
            f"Most of it comes from {count(suspects, 'suspect result')}, rejected by the sensor or far from "
            f"all others. If the lab was wrong there, the sensor's error is {amount(sound.rmse, unit)}, "
            "and what follows holds."
        )
    if sound.scored < ENOUGH:
        yield f"These are too few results to tell which is better: that takes at least {ENOUGH}."
    else:
        yield from (_against(_RIVALS[key], judged.loc[key]) for key in rivals)


def _against(name: str, row: pd.Series) -> str:
    name, low, high = f"{name} ({number(row.rmse)})", row.ratio_low, row.ratio_high
    if row.comparison == "too few":
        return f"Errors come in runs so long that there are too few results to tell it from {name}."
    opening = {
        "better": f"It beats {name}",
        "worse": f"It loses to {name}",
        "unclear": f"Against {name} there is no clear winner",
    }[row.comparison]
    if not np.isfinite(row.ratio):
        return f"{opening}."
    ends = (change(high).removesuffix(" less"), change(low)) if high <= 1 else (change(low), change(high))
    return f"{opening}: {change(row.ratio)} error (95% confidence: {' to '.join(ends)})."


def concerns(scores: pd.DataFrame, judged: pd.DataFrame, results: pd.DataFrame, unit: str) -> Iterator[str]:
    """What the scores hold against deployment. `results` are those that `judged` scores."""
    scored, missing = scores.iloc[0][["scored", "missing"]]
    if missing > _MOST_MISSING * (scored + missing):
        yield f"The sensor had no estimate for {missing:,} of {scored + missing:,} lab results."
    if len(results) < scored:
        yield "Suspect lab results decide the scores. Ask the lab whether they are right."
    if len(results) < ENOUGH:
        yield f"Too few results to tell: that takes {ENOUGH}, and there are {len(results)}. Export more."
        return
    outcomes, ours = judged["comparison"], judged.iloc[0]
    yield from (
        f"The sensor does worse than {_RIVALS[key]}." for key in _RIVALS if outcomes.get(key) == "worse"
    )
    if outcomes["hold"] in ("unclear", "too few"):
        yield f"The sensor has not been shown to do better than {_RIVALS['hold']}."
    elif outcomes["hold"] == "better" and outcomes.get("average", "better") != "better":
        yield (
            "The tags have not been shown to help. An average of past lab results uses none, and its error "
            f"of {amount(judged['rmse']['average'], unit)} is not beaten by more than chance could explain."
        )
    # Chance alone must not raise a concern: misses come in runs, so they count as fewer.
    inside = results["value"].between(results["lower"], results["upper"]).to_numpy(float)
    share, trials = inside.mean(), round(independent_count(inside))
    if share < 0.8 or (share < 0.9 and bdtr(int(share * trials), trials, 0.95) < 0.05):
        yield f"The 95% interval is too narrow: it held only {percent(share)} of the results."
    if abs(ours.bias) > 0.6 * ours.rmse > 1e-9 * results["value"].abs().max():
        side = "high" if ours.bias > 0 else "low"
        yield f"The sensor reads {side} by {amount(abs(ours.bias), unit)} on average."


def leaks(copies: tuple[str, ...]) -> Iterator[str]:
    for tag in copies:
        yield (
            f"{tag} follows the lab results too exactly to be a measurement. If it is their copy, it will "
            "not be there in time, and these scores mean nothing. Leave it out with --exclude."
        )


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
