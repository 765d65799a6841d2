"""The commissioning report: one HTML file that needs no network."""

import base64
import json
from importlib.resources import files
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from softsense import wording
from softsense.atomic import replacing
from softsense.errors import SoftSenseError
from softsense.intervals import Z95
from softsense.progress import Progress, silent
from softsense.report import learned, tables
from softsense.report.charts import backtest_charts
from softsense.scoring import Backtest

_PANELS = 6  # step responses to a chart, so that a printed page can break between charts


def write_report(
    result: Backtest, path: str | Path, progress: Progress | None = None, *, subtitle: str = ""
) -> None:
    """Write the report on a backtest, whole or not at all. `subtitle` is a line to put under its title."""
    if not isinstance(result, Backtest):
        raise SoftSenseError(
            f"A report is written on a backtest, not on a {type(result).__name__}. "
            "Pass the result of backtest(...), or of softsense.scoring.review(sensor, process, lab)."
        )
    tell = progress or silent
    tell(0.0, "Replaying with fewer lab results")
    charts = backtest_charts(result)
    tell(0.8, "Writing the report")
    sensor, gains, records = result.sensor, result.sensor.gains(), result.trial.records
    telling = learned.telling_inputs(gains)
    responses = {
        f"responses-{start // _PANELS}": learned.step_responses(sensor, telling[start : start + _PANELS])
        for start in range(0, len(telling) if len(sensor.step_responses()) > 1 else 0, _PANELS)
    }
    templates = Environment(
        loader=PackageLoader("softsense.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {name: getattr(wording, name) for name in ("number", "percent", "outcome", "count")}
    templates.policies["json.dumps_function"] = lambda value, **_: json.dumps(value, default=_typed_array)
    page = templates.get_template("report.html").render(
        result=result,
        subtitle=subtitle,
        gains=gains,
        timings=wording.timings(sensor, gains),
        z95=Z95,
        descriptions=records.process.descriptions,
        reading_notes=[note for export in (records.process, records.lab) if export for note in export.notes],
        tables=tables,
        charts=charts | responses,
        responses=list(responses),
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
    )
    with replacing(path, like=".html") as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
    tell(1.0, "Writing the report")


def _typed_array(values: np.ndarray) -> dict[str, str]:
    """Plotly's own form for arrays: exact, compact, and able to hold NaN."""
    return {"dtype": "f8", "bdata": base64.b64encode(values.astype("<f8").tobytes()).decode("ascii")}
