"""The trend: the estimate and its band against the lab, with the sensor's status beneath."""

import numpy as np
import pandas as pd

from softsense.clock import Clock
from softsense.report import drawing
from softsense.report.drawing import BLUE, GREEN, GREY, INK, ORANGE, Chart, axis, dots, line, stamps
from softsense.scoring import Backtest

_STATUS = {"good": GREEN, "uncertain": ORANGE, "bad": "#8c1d40"}


def trend(result: Backtest) -> Chart:
    """Opens on the test period. Long histories are thinned, but every stretch keeps its peaks."""
    estimates, labs, clock = _with_gaps(result), result.lab_results, result.sensor.clock
    training = estimates["training"].to_numpy(bool)
    parts = [(estimates[training], 6_000), (estimates[~training], 30_000)]
    shown = pd.concat([part.iloc[drawing.peaks(part["estimate"].to_numpy(), most)] for part, most in parts])
    bands = pd.concat([_widest(part, most // 6) for part, most in parts if len(part)])
    accepted, suspect = drawing.split_suspects(labs, "value", 9_000)
    low, high = drawing.padded(shown["estimate"], accepted["value"], bands.quantile([0.01, 0.99]))
    placed, symbols = drawing.pinned(suspect["value"], [low, high], "up", "down")
    traces = [
        drawing.band(bands, clock),
        line(stamps(shown.index, clock), shown["estimate"].to_numpy(), "Estimate", BLUE, 1.2),
        dots(stamps(accepted.index, clock), accepted["value"].to_numpy(), "Lab result", INK),
        drawing.suspects(stamps(suspect.index, clock), placed, symbols, suspect),
        *_status(estimates[~training], clock),
    ]

    tested = estimates.index[~training]
    lead_in = estimates.index[max(0, training.sum() - len(tested) // 8)]
    first, opening, until, last = stamps([estimates.index[0], lead_in, result.until, tested[-1]], clock)
    views = {"Test period": [opening, last], "All": [first, last]}
    buttons = [{"label": k, "method": "relayout", "args": [{"xaxis.range": v}]} for k, v in views.items()]
    over = {"yref": "paper", "y0": 0, "y1": 1}
    return drawing.chart(
        traces,
        470,
        xaxis=drawing.time_axis(clock, range=views["Test period"], anchor="y2"),
        yaxis=axis(drawing.named(result.target, result.unit), range=[low, high], domain=[0.08, 1]),
        yaxis2=axis(
            domain=[0, 0.06],
            range=[-1, 1],
            tickvals=[0],
            ticktext=["Status"],
            fixedrange=True,
            showgrid=False,
        ),
        shapes=[
            {"type": "rect", "x0": first, "x1": until, "fillcolor": "#f0f2f4", "layer": "below"}
            | over
            | {"line": {"width": 0}},
            {"type": "line", "x0": until, "x1": until, "line": {"color": GREY, "dash": "dash"}} | over,
        ],
        annotations=[
            {"x": until, "y": 1, "yref": "paper", "xanchor": "left", "yanchor": "top", "showarrow": False}
            | {"text": "End of training", "bgcolor": "rgba(255,255,255,0.7)", "xshift": 2}
        ],
        updatemenus=[
            {"type": "buttons", "direction": "right", "buttons": buttons, "showactive": False}
            | {"x": 1, "xanchor": "right", "y": -0.09, "yanchor": "top"}
        ],
    )


def _with_gaps(result: Backtest) -> pd.DataFrame:
    """The estimates, with an empty row in each hole in the export, so that no line is drawn across it."""
    table = result.estimates[["estimate", "lower", "upper", "status", "reason", "training"]]
    holes = table.iloc[result.trial.holes].assign(estimate=np.nan, lower=np.nan, upper=np.nan, status="none")
    return pd.concat([table, holes]).sort_index(kind="stable")


def _widest(estimates: pd.DataFrame, most: int) -> pd.DataFrame:
    """The interval at its widest in each of at most so many stretches."""
    lower, upper = (drawing.in_buckets(estimates[end].to_numpy(), most) for end in ("lower", "upper"))
    middles = np.minimum(np.arange(len(lower)) * lower.shape[1] + lower.shape[1] // 2, len(estimates) - 1)
    ends = {"lower": np.fmin.reduce(lower, axis=1), "upper": np.fmax.reduce(upper, axis=1)}
    return pd.DataFrame(ends, index=estimates.index[middles])


def _status(estimates: pd.DataFrame, clock: Clock) -> list[Chart]:
    """A strip with a segment for each run of one status. Of very many runs, the worst nearby shows."""
    names = ["none", *_STATUS]
    codes = pd.Categorical(estimates["status"], names).codes
    flickers = np.count_nonzero(np.diff(codes)) > 2_000
    stretches = drawing.in_buckets(codes, 2_000 if flickers else len(codes))
    worst, size = stretches.max(axis=1), stretches.shape[1]
    runs = np.flatnonzero(np.diff(worst, prepend=-1))
    ends = np.minimum(np.r_[runs[1:] * size, len(codes)], len(codes) - 1)
    telling = estimates["reason"].iloc[
        np.minimum(runs * size + stretches[runs].argmax(axis=1), len(codes) - 1)
    ]
    traces = []
    for code, (name, colour) in enumerate(_STATUS.items(), start=1):
        own = worst[runs] == code
        x = stamps(estimates.index[np.column_stack([runs * size, ends, ends])[own].ravel()], clock)
        words = np.repeat([drawing.text(reason or name) for reason in telling[own]], 3).tolist()
        y = np.tile([0, 0, np.nan], own.sum())
        traces.append(line(x, y, name.capitalize(), colour, 14, yaxis="y2", text=words, hoverinfo="x+text"))
    return traces
