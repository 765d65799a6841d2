"""`predict` and `show`: the commands that open a model file."""

from pathlib import Path
from typing import Annotated, Any

import typer

from softsense.atomic import check_kind, check_outputs
from softsense.cli import describe, options, output

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file written by fit.")]


@options.reading_flags
def predict(
    model: ModelFile,
    process: options.ProcessFiles = None,
    *,
    lab: options.LabFiles = None,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The CSV file to write.")],
    config: Annotated[
        Path | None,
        typer.Option(
            "--config", "-c", metavar="FILE", help="A TOML file, for its files and how to read them."
        ),
    ] = None,
    json: options.Json = False,
    read: dict[str, Any],
) -> None:
    """Estimate the target at every process row. Each uses only what was known at its time.

    Example: softsense predict phenol.softsense process.csv --lab lab.csv -o estimates.csv
    """
    job = options.load_job(config, process, lab, read)
    job.check_complete(target=False)
    check_outputs([out], [model, config, *job.files])
    check_kind(out, ".csv")
    with output.progress() as progress:
        progress(0.0, "Reading")
        from softsense.plantdata import write_csv
        from softsense.sensor import SoftSensor

        sensor = SoftSensor.load(model)
        sensor.reading = sensor.reading.model_copy(update=job.read.model_dump(exclude_unset=True))
        replay = sensor.replay(job.process, job.lab, progress=progress)
        progress(1.0, "Writing")
        write_csv(replay.estimates.loc[:, "estimate":"reason"], out)
    describe.replay(replay, json)
    describe.written([out], json)


def show(model: ModelFile, json: options.Json = False) -> None:
    """Show what a sensor learned: gains, dead times and lags.

    Example: softsense show phenol.softsense
    """
    from softsense.sensor import SoftSensor

    describe.sensor(SoftSensor.load(model), json)
