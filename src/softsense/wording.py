"""Numbers, times and method names as a reader should see them."""

import math
from typing import Any

import pandas as pd

from softsense.clock import SECOND, Clock
from softsense.intervals import Z95
from softsense.models import registry
from softsense.sensor import SoftSensor

BASELINES = {
    "hold": "Hold the last lab result",
    "average": "Average of past lab results",
    "pls+bias": "PLS with bias update",
    "lwpls": "Locally weighted PLS",
}
_FEEDBACK = {
    None: "",
    "none": " (no feedback)",
    "measured": " (measured feedback)",
    "estimate": " (free run)",
}
_LEAST_IMPORTANCE = 0.005
"""An input with a smaller share of the estimate's variation is shown as 0%."""
_PLAIN_MAGNITUDES = range(-5, 9)
"""The powers of ten at which a number is still easy to read without an exponent."""


def method_label(sensor: SoftSensor) -> str:
    """A trained sensor's method, with how it is fed y(t-1)."""
    return registry.find(sensor.settings.method).label + _FEEDBACK[sensor.summary().get("feedback")]


def number(value: float, figures: int = 3, sign: str = "") -> str:
    """To so many significant figures, with an exponent only where there would be many zeros."""
    if not math.isfinite(value):
        return "-"
    if value == 0:
        return "0"
    magnitude = math.floor(math.log10(abs(value)))
    if magnitude in _PLAIN_MAGNITUDES:
        return f"{value:{sign},.{max(0, figures - 1 - magnitude)}f}"
    return f"{value:{sign}.{figures - 1}e}"


def amount(value: float, unit: str) -> str:
    """A number with its unit, if it has one."""
    return f"{number(value)} {unit}".rstrip()


def percent(share: float, decimals: int = 0) -> str:
    """A share as a percentage. Adding 0.0 turns a negative zero into a plain one."""
    return f"{round(100 * share, decimals) + 0.0:,.{decimals}f}%" if math.isfinite(share) else "-"


def count(n: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def error_change(ratio: float) -> str:
    """A ratio of errors in words: 0.6 is '40% less'."""
    if ratio >= 2:
        return f"{number(ratio, 2)} times as much"
    size = min(abs(1 - ratio), 0.99)  # "100% less" would claim that there is no error at all.
    figure = percent(size) if size > 0.005 else "under 1%"
    return f"{figure} less" if ratio <= 1 else f"{figure} more"


def comparison_label(comparison: str, ratio: float | None) -> str:
    """The sensor against another method, in a few words. A difference that may be chance gets no figure."""
    if comparison == "too few":
        return "Too few to tell"
    if comparison not in ("better", "worse"):
        return "No clear winner"
    if ratio is None or not math.isfinite(ratio):
        return "More error"  # There is no ratio when the other method has no error.
    return f"{error_change(ratio)} error"


def summary_value(value: object) -> str:
    """A value of a sensor's summary."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return number(value)
    return f"{value:,}" if isinstance(value, int) else str(value)


def is_notable(gains: pd.DataFrame) -> "pd.Series[bool]":
    """Whether each input's response is worth showing: it is important, or it contradicts its stated sign."""
    return (gains["importance"] >= _LEAST_IMPORTANCE) | gains["contradicts"]


def dead_times_and_lags(sensor: SoftSensor, gains: pd.DataFrame) -> pd.DataFrame:
    """As text, to the nearest row. They are given only for notable inputs whose response is clear."""
    responses = sensor.step_responses()[gains.index]
    is_clear = responses.abs().max() > Z95 * gains["gain_std"]

    def duration(seconds: float) -> str:
        if math.isnan(seconds) or len(responses) < 2:
            return "-"
        period = responses.index[1]
        rows = round(seconds / period)
        if rows == 0:
            return f"under {sensor.clock.spell(period * SECOND)}"
        return sensor.clock.spell(rows * period * SECOND)

    return gains.loc[is_notable(gains) & is_clear, ["dead_time", "lag"]].reindex(gains.index).map(duration)


def time_label(time: Any, clock: Clock) -> str:
    """A time without needless seconds. Data that came without times keeps its row numbers."""
    if clock.row:
        return f"row {clock.ticks(pd.Index([time]))[0] // clock.row:,}"
    return str(time.strftime("%Y-%m-%d %H:%M:%S %Z")).replace(":00 ", " ").strip()
