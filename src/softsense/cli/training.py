"""`fit` and `backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from softsense.atomic import check_kind, check_outputs
from softsense.cli import describe, options, output

if TYPE_CHECKING:
    from softsense.scoring import Backtest
    from softsense.settings.config import Config


@options.reading_flags
@options.training_flags
def fit(
    process: options.ProcessFiles = None,
    *,
    lab: options.LabFiles = None,
    target: options.Target = None,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="MODEL", help="The model file to write.")],
    training: dict[str, Any],
    config: options.ConfigFile = None,
    report: options.Report = None,
    json: options.Json = False,
    read: dict[str, Any],
) -> None:
    """Train a sensor and save it.

    Example: softsense fit process.csv --lab lab.csv --target phenol -o phenol.softsense
    """
    job = options.load_job(config, process, lab, read, target=target, **training)
    job.check_complete()
    check_outputs([out, report], [config, *job.files])
    check_kind(out, ".softsense")
    check_kind(report, ".html")
    with output.progress() as progress:
        progress(0.0, "Reading")
        from softsense.sensor import SoftSensor

        sensor = SoftSensor(config=job)
        records = sensor.records()
        sensor.fit(records, progress=progress)
        if report:  # first, since it can fail, and a command that fails should replace no model
            from softsense.report import write_report
            from softsense.scoring import review

            result = review(sensor, records, progress=progress)
            write_report(result, report, progress)
        sensor.save(out)
    describe.sensor(sensor, json, result.concerns if report else ())
    describe.written([out, report], json)


@options.reading_flags
@options.training_flags
def backtest(
    process: options.ProcessFiles = None,
    *,
    lab: options.LabFiles = None,
    target: options.Target = None,
    training: dict[str, Any],
    config: options.ConfigFile = None,
    report: options.Report = None,
    json: options.Json = False,
    read: dict[str, Any],
) -> None:
    """Score a sensor beside standard practice. It trains on earlier data, and replays the rest.

    Example: softsense backtest process.csv --lab lab.csv --target phenol --report report.html
    """
    job = options.load_job(config, process, lab, read, target=target, **training)
    job.check_complete()
    check_outputs([report], [config, *job.files])
    check_kind(report, ".html")
    describe.backtest(run_backtest(job, report), json)
    describe.written([report], json)


def run_backtest(job: "Config", report: Path | None, subtitle: str = "") -> "Backtest":
    with output.progress() as progress:
        progress(0.0, "Reading")
        from softsense import scoring

        result = scoring.backtest(job.process, config=job, progress=progress)
        if report:
            from softsense.report import write_report

            write_report(result, report, progress, subtitle=subtitle)
    return result
