"""Charts of the errors: against the lab, over time, by the age of the last result, and by lab rate."""

import numpy as np
import pandas as pd

from softsense.report import drawing
from softsense.report.drawing import BLUE, GREY, ORANGE, Chart, axis, dots, line, named, stamps
from softsense.scoring import Backtest
from softsense.scoring.measures import errors_of
from softsense.wording import number

_MOST_DOTS = 4_500


def parity(result: Backtest) -> Chart:
    """Estimate against lab."""
    sound, suspect = _split(result)
    ends = drawing.padded(sound["value"], sound[result.method], suspect[result.method])
    placed, symbols = drawing.pinned(suspect["value"], ends, "right", "left")
    traces = [
        line(ends, ends, "Equal", GREY, 1, hoverinfo="skip"),
        dots(sound["value"].to_numpy(), sound[result.method].to_numpy(), "Lab result", BLUE),
        drawing.suspects(placed, suspect[result.method].to_numpy(), symbols, suspect),
    ]
    lab, estimate = (axis(named(name, result.unit), range=ends) for name in ("Lab result", "Estimate"))
    return drawing.chart(traces, 370, xaxis=lab, yaxis=estimate)


def residuals(result: Backtest) -> Chart:
    """Estimate minus lab over time, with the errors that the 95% interval allowed."""
    (sound, suspect), clock = _split(result), result.sensor.clock
    allowed = sound[["lower", "upper"]].rsub(sound[result.method].to_numpy(), axis=0)
    ends = drawing.padded(sound["error"], allowed.quantile([0.02, 0.98]))
    placed, symbols = drawing.pinned(suspect["error"], ends, "up", "down")
    holes = pd.DataFrame(np.nan, result.estimates.index[result.trial.holes + 1], allowed.columns)
    traces = [
        drawing.band(pd.concat([holes.loc[result.until :], allowed]).sort_index(kind="stable"), clock),
        dots(stamps(sound.index, clock), sound["error"].to_numpy(), "Error", BLUE),
        drawing.suspects(stamps(suspect.index, clock), placed, symbols, suspect),
    ]
    errors = axis(
        named("Estimate minus lab", result.error_unit), range=ends, zeroline=True, zerolinecolor=GREY
    )
    return drawing.chart(traces, 290, xaxis=drawing.time_axis(clock), yaxis=errors)


def error_by_age(result: Backtest) -> Chart:
    table = result.error_by_age
    size, unit = drawing.time_unit(table.index.max(), result.trial.records.clock)
    ages = table.index.to_numpy() / size
    marked = {"mode": "lines+markers"}
    traces = [
        line(ages, table["rmse"].to_numpy(), "Sensor", BLUE, 2) | marked,
        line(ages, table["expected"].to_numpy(), "Its own claim", BLUE, 1, "dot"),
        line(ages, table["hold"].to_numpy(), "Hold", ORANGE, 2) | marked,
    ]
    return drawing.chart(
        traces,
        370,
        xaxis=axis(f"Time since the last known result was sampled ({unit})", rangemode="tozero"),
        yaxis=axis(named("RMSE", result.error_unit), rangemode="tozero"),
    )


def lab_rates(result: Backtest) -> Chart:
    table = result.lab_rates
    traces = [
        {"type": "bar", "x": list(table.index), "y": table[column].to_numpy(), "name": name}
        | {"marker": {"color": colour}, "text": [number(value) for value in table[column]]}
        | {"textposition": "outside", "cliponaxis": False}
        for column, name, colour in [("rmse", "Sensor", BLUE), ("hold", "Hold the last lab result", ORANGE)]
    ]
    return drawing.chart(
        traces, 270, xaxis=axis("Lab results given"), yaxis=axis(named("RMSE", result.error_unit))
    )


def _split(result: Backtest) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = result.results.assign(error=errors_of(result.results, result.method))
    return drawing.split_suspects(table, "error", _MOST_DOTS)
