"""The charts of how the estimate responds to a step in each input."""

import numpy as np
import pandas as pd

from softsense.arrays import Floats
from softsense.intervals import Z95
from softsense.report import drawing
from softsense.report.drawing import BLUE, GREY, RED, Chart, axis, line, markers
from softsense.sensor import SoftSensor
from softsense.wording import is_notable

_MOST_PANELS = 36
"""This many panels fill about three printed pages."""
_SETTLED = 0.03
"""A response has settled once it stays this near its final value, as a share of its largest one."""
_SHOWN_PER_SETTLING_TIME = 1.5
"""The chart runs on past the settling time, so that the reader sees the response level off."""
_ROWS_IF_IMMEDIATE = 4
"""A response that settles at once is drawn for this many rows."""


def notable_inputs(gains: pd.DataFrame) -> list[str]:
    """The inputs whose step response is drawn."""
    return list(gains.index[is_notable(gains)][:_MOST_PANELS])


def step_responses(sensor: SoftSensor) -> dict[str, Chart]:
    """A small chart for each notable input, by its name. All have the same unit of time."""
    gains, responses = sensor.gains(), sensor.step_responses()
    shown = {name: _until_settled(responses[name]) for name in notable_inputs(gains)}
    unit = drawing.time_unit(float(np.median([elapsed[-1] for elapsed, _ in shown.values()])), sensor.clock)
    return {
        name: _step_response(elapsed / unit.seconds, response, gains.loc[name], unit.name)
        for name, (elapsed, response) in shown.items()
    }


def _step_response(elapsed: Floats, response: Floats, gain: pd.Series, time_unit: str) -> Chart:
    """The response to a step of one unit, ending at the gain and its 95% range."""
    colour = _colour(gain)
    error_bar = {"type": "constant", "value": Z95 * gain.gain_std, "thickness": 1.2, "width": 4}
    traces = [
        line(np.append(0, elapsed), np.append(0, response), "", colour, width=2),
        markers([elapsed[-1]], [gain.gain], "Gain", colour, error_y=error_bar),
    ]
    return drawing.chart(
        traces,
        height=160,
        xaxis=axis(ticksuffix=f" {time_unit}", nticks=4, tickangle=0, fixedrange=True),
        yaxis=axis(zeroline=True, zerolinecolor=GREY, nticks=5, fixedrange=True),
        showlegend=False,
        margin=drawing.MARGIN | {"t": 6, "b": 26},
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
