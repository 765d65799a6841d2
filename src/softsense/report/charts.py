"""All of the report's charts by name, for the page and for notebooks."""

from dataclasses import replace
from typing import Any

import numpy as np

from softsense.report import accuracy, learned
from softsense.report.drawing import Chart
from softsense.report.trend import trend
from softsense.scoring import Backtest
from softsense.sensor import SoftSensor

_GATE_ROWS = 2_500


def figures(result: Backtest | SoftSensor) -> dict[str, Any]:
    """The report's charts as Plotly figures, which display in a notebook.

    The keys are trend, parity, residuals, error_by_age, lab_rates and step_responses, and with several
    regimes also regime_map and regime_weights. A sensor alone gives only its step_responses.
    """
    from plotly.graph_objects import Figure  # slow to import, and the page does without it

    sensor, charts = (
        (result, {}) if isinstance(result, SoftSensor) else (result.sensor, backtest_charts(result))
    )
    charts["step_responses"] = learned.step_responses(sensor, learned.telling_inputs(sensor.gains()))
    return {name: Figure(chart) for name, chart in charts.items()}


def backtest_charts(result: Backtest) -> dict[str, Chart]:
    charts = {
        draw.__name__: draw(result)
        for draw in (trend, accuracy.parity, accuracy.residuals, accuracy.error_by_age, accuracy.lab_rates)
    }
    if len(result.sensor.regimes()) > 1:
        records = replace(result.trial.records, settings=result.sensor.settings)
        rows = np.arange(0, len(records.times), -(-len(records.times) // _GATE_ROWS))
        weights = result.sensor.regime_weights(records, rows=rows)
        charts["regime_map"] = learned.regime_map(result, weights, records.inputs.iloc[rows])
        charts["regime_weights"] = learned.regime_weights(weights, records.clock)
    return charts
