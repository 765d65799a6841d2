"""The trend: the estimate and its interval against the lab results, with the sensor's status beneath."""

import numpy as np
import pandas as pd

from softsense.clock import Clock
from softsense.report import drawing
from softsense.report.downsampling import in_buckets, results_to_draw, rows_to_draw, widest_intervals
from softsense.report.drawing import BLUE, GREEN, GREY, INK, ORANGE, Chart, axis, axis_times, line, markers
from softsense.scoring import Backtest

_STATUS_COLOURS = {"good": GREEN, "uncertain": ORANGE, "bad": "#8c1d40"}
"""From the best status to the worst."""
_NO_STATUS = "none"
_MOST_TRAINING_POINTS, _MOST_TEST_POINTS, _MOST_RESULTS = 6_000, 30_000, 9_000
"""These keep the report on a year of minutes under 10 MB. The test period gets the most detail."""
_POINTS_PER_INTERVAL = 6
"""The interval changes more slowly than the estimate, so it is drawn at fewer points."""
_MOST_STATUS_CHANGES = 2_000
"""This is more than the strip has pixels across."""
_AXIS_QUANTILES = [0.01, 0.99]
"""The axis spans these quantiles of the interval's ends, so that a few wide ones do not flatten it."""
_TEST_ROWS_PER_TRAINING_ROW = 8
"""The opening view includes a little of the training period, to show where that ends."""


def trend(result: Backtest) -> Chart:
    """The chart opens on the test period. A long history is downsampled, but keeps its peaks."""
    estimates, clock = _with_holes(result), result.sensor.clock
    in_training = estimates["training"].to_numpy(bool)
    training, test = estimates[in_training], estimates[~in_training]
    periods = [(training, _MOST_TRAINING_POINTS), (test, _MOST_TEST_POINTS)]
    shown = pd.concat([rows_to_draw(rows, "estimate", most) for rows, most in periods])
    intervals = pd.concat(
        [widest_intervals(rows, most // _POINTS_PER_INTERVAL) for rows, most in periods if len(rows)]
    )
    ordinary, suspect = results_to_draw(result.lab_results, "value", _MOST_RESULTS)
    y_range = drawing.padded_range(shown["estimate"], ordinary["value"], intervals.quantile(_AXIS_QUANTILES))
    suspect_y, symbols = drawing.kept_in_range(suspect["value"], y_range, above="up", below="down")
    traces = [
        drawing.interval_band(intervals, clock),
        line(axis_times(shown.index, clock), shown["estimate"].to_numpy(), "Estimate", BLUE, width=1.2),
        markers(axis_times(ordinary.index, clock), ordinary["value"].to_numpy(), "Lab result", INK),
        drawing.suspect_markers(axis_times(suspect.index, clock), suspect_y, symbols, suspect),
        *_status_strip(test, clock),
    ]

    opening_row = max(0, len(training) - len(test) // _TEST_ROWS_PER_TRAINING_ROW)
    first, opening, until, last = axis_times(
        [estimates.index[0], estimates.index[opening_row], result.until, test.index[-1]], clock
    )
    status_axis = axis(
        domain=[0, 0.06], range=[-1, 1], tickvals=[0], ticktext=["Status"], fixedrange=True, showgrid=False
    )
    return drawing.chart(
        traces,
        height=470,
        xaxis=drawing.time_axis(clock, range=[opening, last], anchor="y2"),
        yaxis=axis(drawing.axis_title(result.target, result.unit), range=y_range, domain=[0.08, 1]),
        yaxis2=status_axis,
        updatemenus=[_view_buttons({"Test period": [opening, last], "All": [first, last]})],
        **_training_period_marks(first, until),
    )


def _with_holes(result: Backtest) -> pd.DataFrame:
    """The estimates, with an empty row in each hole in the export, so that no line is drawn across it."""
    table = result.estimates[["estimate", "lower", "upper", "status", "reason", "training"]]
    empty_rows = table.iloc[result.split.rows_before_holes].assign(
        estimate=np.nan, lower=np.nan, upper=np.nan, status=_NO_STATUS
    )
    return pd.concat([table, empty_rows]).sort_index(kind="stable")


def _training_period_marks(first: object, until: object) -> Chart:
    """The layout's shading over the training period, and a labelled line at its end."""
    full_height = {"yref": "paper", "y0": 0, "y1": 1}
    shading = {
        "type": "rect",
        "x0": first,
        "x1": until,
        "fillcolor": "#f0f2f4",
        "layer": "below",
        "line": {"width": 0},
    }
    end_line = {"type": "line", "x0": until, "x1": until, "line": {"color": GREY, "dash": "dash"}}
    label = {
        "text": "End of training",
        "x": until,
        "y": 1,
        "yref": "paper",
        "xanchor": "left",
        "yanchor": "top",
        "xshift": 2,
        "showarrow": False,
        "bgcolor": "rgba(255,255,255,0.7)",
    }
    return {"shapes": [shading | full_height, end_line | full_height], "annotations": [label]}


def _view_buttons(time_ranges: dict[str, list[object]]) -> Chart:
    buttons = [
        {"label": label, "method": "relayout", "args": [{"xaxis.range": ends}]}
        for label, ends in time_ranges.items()
    ]
    place = {"x": 1, "xanchor": "right", "y": -0.09, "yanchor": "top"}
    return {"type": "buttons", "direction": "right", "buttons": buttons, "showactive": False, **place}


def _status_strip(estimates: pd.DataFrame, clock: Clock) -> list[Chart]:
    """A segment for each run of one status. If there are very many, each bucket of rows shows its worst."""
    severity = pd.Categorical(estimates["status"], [_NO_STATUS, *_STATUS_COLOURS]).codes
    too_many_changes = np.count_nonzero(np.diff(severity)) > _MOST_STATUS_CHANGES
    buckets = in_buckets(severity, _MOST_STATUS_CHANGES if too_many_changes else len(severity))
    worst, bucket_size, last_row = buckets.max(axis=1), buckets.shape[1], len(severity) - 1

    first_buckets = np.flatnonzero(np.diff(worst, prepend=-1))
    starts = first_buckets * bucket_size
    ends = np.append(starts[1:], last_row)
    worst_rows = np.minimum(starts + buckets[first_buckets].argmax(axis=1), last_row)
    reasons = estimates["reason"].iloc[worst_rows]

    traces = []
    for level, (status, colour) in enumerate(_STATUS_COLOURS.items(), start=1):
        has_status = worst[first_buckets] == level
        # A segment has three points: its start, its end, and a NaN that breaks the line.
        x = axis_times(estimates.index[np.column_stack([starts, ends, ends])[has_status].ravel()], clock)
        y = np.tile([0, 0, np.nan], has_status.sum())
        hover = np.repeat([drawing.escaped(reason or status) for reason in reasons[has_status]], 3).tolist()
        traces.append(
            line(x, y, status.capitalize(), colour, width=14, yaxis="y2", text=hover, hoverinfo="x+text")
        )
    return traces
