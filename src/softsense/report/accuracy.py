"""Charts of the errors: against the lab, over time, by the age of the last result, and by lab rate."""

import numpy as np
import pandas as pd

from softsense.report import drawing
from softsense.report.drawing import BLUE, GREY, ORANGE, RED, Chart, axis, dots, line, named, stamps
from softsense.scoring import Backtest
from softsense.scoring.wording import number

_MOST_DOTS = 4_500


def parity(result: Backtest) -> Chart:
    """Estimate against lab."""
    accepted, rejected = _split(result)
    ends = drawing.padded(accepted["value"], accepted[result.method], rejected[result.method])
    traces = [
        line(ends, ends, "Equal", GREY, 1, hoverinfo="skip"),
        dots(accepted["value"].to_numpy(), accepted[result.method].to_numpy(), "Lab result", BLUE),
        _rejections(_inside(rejected["value"], ends), rejected[result.method].to_numpy(), rejected),
    ]
    lab, estimate = (axis(named(name, result.unit), range=ends) for name in ("Lab result", "Estimate"))
    return drawing.chart(traces, 370, xaxis=lab, yaxis=estimate)


def residuals(result: Backtest) -> Chart:
    """Estimate minus lab over time, with the errors that the 95% interval allowed."""
    accepted, rejected = _split(result)
    clock = result.sensor.clock
    times, estimate = stamps(accepted.index, clock), accepted[result.method]
    above, below = ((estimate - accepted[end]).to_numpy() for end in ("lower", "upper"))
    ends = drawing.padded(
        accepted["error"], *(np.quantile(end, [0.02, 0.98]) for end in (above, below) if end.size)
    )
    traces = [
        line(times, below, "", drawing.BAND, 0, showlegend=False, hoverinfo="skip"),
        line(
            times,
            above,
            "95% interval",
            drawing.BAND,
            0,
            fill="tonexty",
            fillcolor=drawing.BAND,
            hoverinfo="skip",
        ),
        dots(times, accepted["error"].to_numpy(), "Error", BLUE),
        _rejections(stamps(rejected.index, clock), _inside(rejected["error"], ends), rejected),
    ]
    errors = axis(named("Estimate minus lab", result.unit), range=ends, zeroline=True, zerolinecolor=GREY)
    return drawing.chart(traces, 290, xaxis=drawing.time_axis(clock), yaxis=errors)


def error_by_age(result: Backtest) -> Chart:
    table = result.error_by_age
    size, unit = drawing.time_unit(table.index.max(), result.trial.records.clock)
    ages = table.index.to_numpy() / size
    marked = {"mode": "lines+markers"}
    traces = [
        line(ages, table["rmse"].to_numpy(), "Sensor", BLUE, 2) | marked,
        line(ages, table["expected"].to_numpy(), "What it expected", BLUE, 1, "dot"),
        line(ages, table["hold"].to_numpy(), "Hold", ORANGE, 2) | marked,
    ]
    return drawing.chart(
        traces,
        370,
        xaxis=axis(f"Time since the last known result was sampled ({unit})", rangemode="tozero"),
        yaxis=axis(named("RMSE", result.unit), rangemode="tozero"),
    )


def lab_rates(result: Backtest) -> Chart:
    table = result.lab_rates
    traces = [
        {"type": "bar", "x": list(table.index), "y": table[column].to_numpy(), "name": name}
        | {"marker": {"color": colour}, "text": [number(value) for value in table[column]]}
        | {"textposition": "outside", "cliponaxis": False}
        for column, name, colour in [("rmse", "Sensor", BLUE), ("hold", "Hold the last lab result", ORANGE)]
    ]
    return drawing.chart(traces, 270, xaxis=axis("Lab results given"), yaxis=axis(named("RMSE", result.unit)))


def _split(result: Backtest) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The accepted and the rejected results. Of very many, the worst in each stretch of time."""
    table = result.results.assign(error=result.results[result.method] - result.results["value"])
    accepted, rejected = table[~table["rejected"]], table[table["rejected"]]
    return (
        accepted.iloc[drawing.peaks(accepted["error"].to_numpy(), _MOST_DOTS)],
        rejected.iloc[drawing.peaks(rejected["error"].to_numpy(), _MOST_DOTS // 5)],
    )


def _rejections(x: object, y: object, rejected: pd.DataFrame) -> Chart:
    words = [f"Rejected: lab {row.value:g}, error {number(row.error)}" for row in rejected.itertuples()]
    return dots(x, y, "Rejected (at the edge if beyond it)", RED, "x", 9, text=words, hoverinfo="text")


def _inside(values: pd.Series, ends: list[float]) -> object:
    inset = 0.02 * (ends[1] - ends[0])
    return values.clip(ends[0] + inset, ends[1] - inset).to_numpy()
