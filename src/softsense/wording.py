"""Numbers and method names as a reader should see them."""

import math
from typing import Any

import pandas as pd

from softsense.clock import SECOND, Clock
from softsense.intervals import Z95
from softsense.sensor import SoftSensor

BASELINES = {
    "hold": "Hold the last lab result",
    "average": "Average of past lab results",
    "pls+bias": "PLS with bias update",
    "lwpls": "Locally weighted PLS",
}
METHODS = {
    "auto": "softsense (auto)",
    "paper": "Paper's multi-model",
    "knn": "Traditional multi-model",
    "single": "Single GP",
}
_FEEDBACK = {
    None: "",
    "none": " (no feedback)",
    "measured": " (measured feedback)",
    "estimate": " (free run)",
}
_LEAST_IMPORTANCE = 0.005


def label(sensor: SoftSensor) -> str:
    """A trained sensor's method, with how it is fed y(t-1)."""
    return METHODS[sensor.settings.method] + _FEEDBACK[sensor.summary().get("feedback")]


def number(value: float, figures: int = 3, sign: str = "") -> str:
    """To so many significant figures, with an exponent only where there would be many zeros."""
    if not math.isfinite(value):
        return "-"
    if value == 0:
        return "0"
    magnitude = math.floor(math.log10(abs(value)))
    if -5 <= magnitude < 9:
        return f"{value:{sign},.{max(0, figures - 1 - magnitude)}f}"
    return f"{value:{sign}.{figures - 1}e}"


def amount(value: float, unit: str) -> str:
    return f"{number(value)} {unit}".rstrip()


def percent(share: float, decimals: int = 0) -> str:
    return f"{round(100 * share, decimals) + 0.0:,.{decimals}f}%" if math.isfinite(share) else "-"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def change(ratio: float) -> str:
    """A ratio of errors in words: 0.6 is '40% less'."""
    if ratio >= 2:
        return f"{number(ratio, 2)} times as much"
    size = min(abs(1 - ratio), 0.99)
    return f"{percent(size) if size > 0.005 else 'under 1%'} {'less' if ratio <= 1 else 'more'}"


def outcome(comparison: str, ratio: float | None) -> str:
    """The sensor against a rival, in a few words. A difference that may be chance gets no figure."""
    if comparison in ("better", "worse"):
        return f"{change(ratio)} error" if ratio is not None and math.isfinite(ratio) else "More error"
    return "Too few to tell" if comparison == "too few" else "No clear winner"


def fact(value: object) -> str:
    """A value of a sensor's summary."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (
        number(value) if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)
    )


def matters(gains: pd.DataFrame) -> "pd.Series[bool]":
    """The inputs whose response is worth a look: the important ones, and those with a flagged sign."""
    return (gains["importance"] >= _LEAST_IMPORTANCE) | gains["contradicts"]


def timings(sensor: SoftSensor, gains: pd.DataFrame) -> pd.DataFrame:
    """Dead times and lags to the nearest row, of the inputs that matter and whose response is clear."""
    responses = sensor.step_responses()[gains.index]
    elapsed, clear = responses.index, responses.abs().max() > Z95 * gains["gain_std"]

    def spell(seconds: float) -> str:
        if math.isnan(seconds) or len(elapsed) < 2:
            return "-"
        rows = round(seconds / elapsed[1])
        return ("" if rows else "under ") + sensor.clock.spell(max(rows, 1) * elapsed[1] * SECOND)

    return gains.loc[matters(gains) & clear, ["dead_time", "lag"]].reindex(gains.index).map(spell)


def moment(time: Any, clock: Clock) -> str:
    """A time without needless seconds. Data that came without times keeps its row numbers."""
    if clock.row:
        return f"row {clock.ticks(pd.Index([time]))[0] // clock.row:,}"
    return str(time.strftime("%Y-%m-%d %H:%M:%S %Z")).replace(":00 ", " ").strip()
