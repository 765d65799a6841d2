"""The scores in plain words: what they show, how surely, and what should stop deployment."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtr

from softsense.scoring.measures import ENOUGH, compare, independent_count, rms
from softsense.scoring.wording import amount, change, count, number, percent

RIVALS = {
    "hold": "holding the last lab result",
    "pls+bias": "PLS with bias update",
    "lwpls": "locally weighted PLS",
}
_MOST_MISSING = 0.1


def rejections_dominate(results: pd.DataFrame, method: str) -> bool:
    """Whether a few results that the sensor rejected account for most of its squared error."""
    squares = (results[method] - results["value"]) ** 2
    return bool(squares[results["rejected"]].sum() > 0.5 * squares.sum() and results["rejected"].mean() < 0.2)


def findings(scores: pd.DataFrame, results: pd.DataFrame, unit: str) -> list[str]:
    """The verdict, point by point."""
    method, ours = scores.index[0], scores.iloc[0]
    words = [
        f"On {count(len(results), 'lab result')} that it had not seen, "
        f"the sensor's error (RMSE) was {amount(ours.rmse, unit)}."
    ]
    rivals = scores.loc[[key for key in RIVALS if key in scores.index]]
    if len(results) < ENOUGH:
        others = ", ".join(f"{number(row.rmse)} for {RIVALS[key]}" for key, row in rivals.iterrows())
        words += [f"It was {others}."] * bool(others)
        words.append(f"These are too few results to tell which is better: that takes at least {ENOUGH}.")
    else:
        words += [_against(RIVALS[key], row) for key, row in rivals.iterrows()]
    words.append(f"Its 95% interval held {percent(ours.coverage)} of the results.")
    if rejections_dominate(results, method):
        others = ", ".join(f"{number(row.rmse_accepted)} for {RIVALS[key]}" for key, row in rivals.iterrows())
        words.append(
            f"Most of the error comes from {count(results['rejected'].sum(), 'result')} that the sensor "
            "rejected as implausible, which are scored like any other. If the lab was wrong there, the "
            f"sensor's error is {amount(ours.rmse_accepted, unit)}, against {others}."
        )
    return words


def _against(name: str, row: pd.Series) -> str:
    name = f"{name} ({number(row.rmse)})"
    if row.comparison == "too few":
        return f"Errors run so long that there are too few independent results to tell it from {name}."
    opening = {"better": "It beats", "worse": "It loses to", "unclear": "It cannot be told apart from"}
    if not np.isfinite(row.ratio):
        return f"{opening[row.comparison]} {name}."
    low, high = change(row.ratio_low), change(row.ratio_high)
    span = f"{high.removesuffix(' less')} to {low}" if row.ratio_high <= 1 else f"{low} to {high}"
    return f"{opening[row.comparison]} {name}: {change(row.ratio)} error (95% confidence: {span})."


def concerns(scores: pd.DataFrame, results: pd.DataFrame, unit: str) -> Iterator[str]:
    """What the scores hold against deployment."""
    method, ours = scores.index[0], scores.iloc[0]
    total = len(results) + ours.missing
    if ours.missing > _MOST_MISSING * total:
        yield f"The sensor had no estimate for {ours.missing:,} of {total:,} lab results."
    if len(results) < ENOUGH:
        yield f"Too few results to tell: {len(results)} were scored, and {ENOUGH} are needed. Export more."
        return
    if rejections_dominate(results, method):
        yield "Results that the sensor rejected decide the scores. Ask the lab whether they are right."
        results = results[~results["rejected"]]
    errors = {key: (results[key] - results["value"]).to_numpy() for key in scores.index}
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


def contradictions(gains: pd.DataFrame) -> Iterator[str]:
    for tag, row in gains[gains["contradicts"].astype(bool)].iterrows():
        expected = "positive" if row.expected_sign == "+" else "negative"
        yield f"The gain of {tag} is {number(row.gain, sign='+')}, but a {expected} one is expected."
