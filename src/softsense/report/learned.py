"""Charts of what the model learned: importances, step responses and regimes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from softsense.clock import Clock
from softsense.intervals import Z95
from softsense.report import drawing
from softsense.report.drawing import BLUE, GREY, PALETTE, RED, Chart, axis, dots, line, named, stamps, text
from softsense.scoring import Backtest
from softsense.sensor import SoftSensor
from softsense.wording import matters

_COLUMNS = 3
_MOST_RESPONSES = 36


def telling_inputs(gains: pd.DataFrame) -> list[str]:
    """The inputs whose step response is drawn."""
    return list(gains.index[matters(gains)][:_MOST_RESPONSES])


def step_responses(sensor: SoftSensor, inputs: Sequence[str]) -> Chart:
    """A panel for each input: the response to a step of one unit, ending at the gain and its 95% range."""
    gains, responses = sensor.gains(), sensor.step_responses()
    rows = -(-len(inputs) // _COLUMNS)
    height, traces, layout, titles = 200 * rows, [], {}, []
    for i, name in enumerate(inputs):
        gain, (row, column), n = gains.loc[name], divmod(i, _COLUMNS), str(i + 1) * (i > 0)
        ages, response = _until_settled(responses[name])
        size, unit = drawing.time_unit(ages[-1], sensor.clock)
        colour = RED if gain.contradicts else GREY if abs(gain.gain) < Z95 * gain.gain_std else BLUE
        own = {"xaxis": f"x{n}", "yaxis": f"y{n}"}
        spread = {"type": "constant", "value": Z95 * gain.gain_std, "thickness": 1.2, "width": 4}
        traces += [
            line(np.r_[0, ages] / size, np.r_[0, response], "", colour, 2, **own),
            dots([ages[-1] / size], [gain.gain], "Gain", colour, error_y=spread, **own),
        ]
        left, top = column / _COLUMNS, 1 - row / rows
        across, up = [left + 0.03, left + 0.9 / _COLUMNS], [top - 0.76 / rows, top - 0.1 / rows]
        layout[f"xaxis{n}"] = axis(
            domain=across, anchor=f"y{n}", ticksuffix=f" {unit}", nticks=4, tickangle=0
        )
        layout[f"yaxis{n}"] = axis(domain=up, anchor=f"x{n}", zeroline=True, zerolinecolor=GREY, nticks=5)
        title = name if len(name) <= 34 else f"{name[:16]}…{name[-17:]}"
        titles.append(
            {"text": f"<b>{text(title)}</b>", "x": across[0], "y": up[1], "xref": "paper", "yref": "paper"}
            | {"xanchor": "left", "yanchor": "bottom", "showarrow": False}
        )
    margin = {"l": 30, "r": 0, "t": 8, "b": 0}
    return drawing.chart(traces, height, annotations=titles, showlegend=False, margin=margin, **layout)


def _until_settled(response: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Ages and values, cut off a while after the response has come within 3% of its end."""
    ages, values = response.index.to_numpy(float), response.to_numpy()
    moving = np.flatnonzero(np.abs(values - values[-1]) > 0.03 * np.abs(values).max())
    end = 1.5 * ages[moving[-1] + 1] if moving.size else ages[min(4, len(ages) - 1)]
    shown = ages <= end
    return ages[shown], values[shown]


def regime_weights(weights: pd.DataFrame, clock: Clock) -> Chart:
    """The gate's weights, stacked."""
    times, stacked = stamps(weights.index, clock), {"stackgroup": "gate", "hovertemplate": "%{y:.0%}"}
    traces = [
        line(times, weights[regime].fillna(0).to_numpy(), f"Regime {regime}", _colour(regime), 0, **stacked)
        | {"fillcolor": _colour(regime)}
        for regime in weights
    ]
    share = axis("Weight", range=[0, 1], tickformat=".0%", fixedrange=True)
    return drawing.chart(traces, 240, xaxis=drawing.time_axis(clock), yaxis=share, hovermode="x")


def regime_map(result: Backtest, weights: pd.DataFrame, inputs: pd.DataFrame) -> Chart:
    """The same rows in the plane of the two inputs that best tell the regimes apart."""
    sound = weights.notna().all(axis=1).to_numpy()
    inputs, regimes = inputs[sound], weights[sound].idxmax(axis=1).to_numpy()
    explained = (inputs.groupby(regimes).transform("mean").var() / inputs.var()).fillna(0)
    names = list(explained.nlargest(2).index)
    if len(names) < 2:
        names.append(result.target)
        inputs = inputs.assign(**{result.target: result.estimates["estimate"].loc[inputs.index]})
    traces = [
        dots(
            part[names[0]].to_numpy(), part[names[1]].to_numpy(), f"Regime {regime}", _colour(regime), size=4
        )
        for regime, part in inputs.groupby(regimes)
    ]
    x, y = (
        axis(
            named(name, result.sensor.units.get(name)),
            range=drawing.padded(inputs[name].quantile([0.002, 0.998])),
        )
        for name in names
    )
    return drawing.chart(traces, 340, xaxis=x, yaxis=y)


def _colour(regime: int) -> str:
    return PALETTE[(regime - 1) % len(PALETTE)]
