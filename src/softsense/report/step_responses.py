"""The chart of how the estimate responds to a step in each input."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from softsense.arrays import Floats
from softsense.intervals import Z95
from softsense.report import drawing
from softsense.report.drawing import BLUE, GREY, RED, Chart, axis, escaped, line, markers
from softsense.sensor import SoftSensor
from softsense.wording import is_notable

_COLUMNS = 3
"""Three panels fit across a printed page."""
_MOST_PANELS = 36
"""This many panels fill about three printed pages."""
_LONGEST_TITLE = 34
"""A panel has room for this many characters."""
_SETTLED = 0.03
"""A response has settled once it stays this near its final value, as a share of its largest one."""
_SHOWN_PER_SETTLING_TIME = 1.5
"""The chart runs on past the settling time, so that the reader sees the response level off."""
_ROWS_IF_IMMEDIATE = 4
"""A response that settles at once is drawn for this many rows."""


def notable_inputs(gains: pd.DataFrame) -> list[str]:
    """The inputs whose step response is drawn."""
    return list(gains.index[is_notable(gains)][:_MOST_PANELS])


def step_responses(sensor: SoftSensor, inputs: Sequence[str]) -> Chart:
    """A panel for each input: the response to a step of one unit, ending at the gain and its 95% range."""
    gains, responses = sensor.gains(), sensor.step_responses()
    rows = math.ceil(len(inputs) / _COLUMNS)
    traces, axes, titles = [], {}, []
    for panel, name in enumerate(inputs):
        suffix = str(panel + 1) if panel else ""  # Plotly names its axes x, x2, x3 and so on.
        x, y = f"x{suffix}", f"y{suffix}"
        gain = gains.loc[name]
        elapsed, response = _until_settled(responses[name])
        unit = drawing.time_unit(elapsed[-1], sensor.clock)
        elapsed, colour = elapsed / unit.seconds, _colour(gain)
        error_bar = {"type": "constant", "value": Z95 * gain.gain_std, "thickness": 1.2, "width": 4}
        traces += [
            line(np.append(0, elapsed), np.append(0, response), "", colour, width=2, xaxis=x, yaxis=y),
            markers([elapsed[-1]], [gain.gain], "Gain", colour, error_y=error_bar, xaxis=x, yaxis=y),
        ]
        left, right, bottom, top = _panel_edges(panel, rows)
        axes[f"xaxis{suffix}"] = axis(
            domain=[left, right], anchor=y, ticksuffix=f" {unit.name}", nticks=4, tickangle=0
        )
        axes[f"yaxis{suffix}"] = axis(
            domain=[bottom, top], anchor=x, zeroline=True, zerolinecolor=GREY, nticks=5
        )
        titles.append(_title(name, left, top))
    margin = {"l": 30, "r": 0, "t": 8, "b": 0}
    return drawing.chart(
        traces, height=200 * rows, annotations=titles, showlegend=False, margin=margin, **axes
    )


def _until_settled(response: pd.Series) -> tuple[Floats, Floats]:
    """The seconds since the step and the response then, up to a while after it has settled."""
    elapsed, values = response.index.to_numpy(float), response.to_numpy()
    unsettled = np.flatnonzero(np.abs(values - values[-1]) > _SETTLED * np.abs(values).max())
    if unsettled.size:
        end = _SHOWN_PER_SETTLING_TIME * elapsed[unsettled[-1] + 1]
    else:
        end = elapsed[min(_ROWS_IF_IMMEDIATE, len(elapsed) - 1)]
    shown = elapsed <= end
    return elapsed[shown], values[shown]


def _colour(gain: pd.Series) -> str:
    if gain.contradicts:
        return RED
    return GREY if abs(gain.gain) < Z95 * gain.gain_std else BLUE


def _panel_edges(panel: int, rows: int) -> tuple[float, float, float, float]:
    """Left, right, bottom and top, as shares of the chart. Room is left for the title and tick labels."""
    row, column = divmod(panel, _COLUMNS)
    left, top = column / _COLUMNS, 1 - row / rows
    return left + 0.03, left + 0.9 / _COLUMNS, top - 0.76 / rows, top - 0.1 / rows


def _title(name: str, left: float, bottom: float) -> Chart:
    if len(name) > _LONGEST_TITLE:
        half = _LONGEST_TITLE // 2
        name = f"{name[: half - 1]}…{name[-half:]}"
    return {
        "text": f"<b>{escaped(name)}</b>",
        "x": left,
        "y": bottom,
        "xref": "paper",
        "yref": "paper",
        "xanchor": "left",
        "yanchor": "bottom",
        "showarrow": False,
    }
