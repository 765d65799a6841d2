"""Numbers and method names as a reader should see them."""

import math
from typing import Any

import pandas as pd

from softsense.clock import Clock
from softsense.sensor import SoftSensor

BASELINES = {
    "hold": "Hold the last lab result",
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
    return f"{percent(min(abs(1 - ratio), 0.99))} {'less' if ratio <= 1 else 'more'}"


def moment(time: Any, clock: Clock) -> str:
    """A time without needless seconds. Data that came without times keeps its row numbers."""
    if clock.row:
        return f"row {clock.ticks(pd.Index([time]))[0] // clock.row:,}"
    return str(time.strftime("%Y-%m-%d %H:%M:%S %Z")).replace(":00 ", " ").strip()
