"""All of the report's charts by name, for the page and for notebooks."""

from typing import Any

from softsense.report import accuracy
from softsense.report.drawing import Chart
from softsense.report.regimes import regime_charts
from softsense.report.step_responses import notable_inputs, step_responses
from softsense.report.trend import trend
from softsense.scoring import Backtest
from softsense.sensor import SoftSensor


def figures(result: Backtest | SoftSensor) -> dict[str, Any]:
    """The report's charts as Plotly figures, which display in a notebook.

    The keys are trend, parity, residuals, error_by_age, lab_rates and step_responses, and with several
    regimes also regime_map and regime_weights. A sensor alone gives only its step_responses.
    """
    from plotly.graph_objects import Figure  # It is slow to import, and the page does without it.

    if isinstance(result, SoftSensor):
        sensor, charts = result, {}
    else:
        sensor, charts = result.sensor, backtest_charts(result)
    charts["step_responses"] = step_responses(sensor, notable_inputs(sensor.gains()))
    return {name: Figure(chart) for name, chart in charts.items()}


def backtest_charts(result: Backtest) -> dict[str, Chart]:
    """Every chart but the step responses, by name."""
    charts = {
        "trend": trend(result),
        "parity": accuracy.parity(result),
        "residuals": accuracy.residuals(result),
        "error_by_age": accuracy.error_by_age(result),
        "lab_rates": accuracy.lab_rates(result),
    }
    if len(result.sensor.regimes()) > 1:
        charts |= regime_charts(result)
    return charts
