"""`fleet`: every sensor of one config, with a summary."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from softsense.cli import options, output

_HEADERS = {
    "fit": ["Method", "Results", "Left out", "Inputs", "Regimes"],
    "backtest": ["Scored", "RMSE", "Against holding", "Against PLS", "Coverage", "Concerns"],
}


class Action(StrEnum):
    fit = "fit"
    backtest = "backtest"


def fleet(
    action: Annotated[Action, typer.Argument(metavar="ACTION", help="fit or backtest.")],
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A TOML file that lists the sensors.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder for the results.")],
    report: Annotated[bool, typer.Option("--report", help="Write a report for each sensor.")] = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Sensors at a time. By default, one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Use the Dask cluster there, such as tcp://server:8786."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Fit or backtest many sensors. A rerun skips what is finished and unchanged.

    Example: softsense fleet fit plant.toml --out models
    """
    from softsense.fleet import run_fleet
    from softsense.settings.config import load_config

    settings = load_config(config)
    if scheduler:
        with options.needs_extra("dask"):
            import distributed  # noqa: F401
    with output.progress() as progress:
        results = run_fleet(
            settings, action.value, out, report=report, jobs=jobs, scheduler=scheduler, progress=progress
        )
    failed = [result for result in results if result.status == "failed"]
    if json:
        output.as_json([asdict(result) for result in results])
    else:
        cells = _fit_cells if action is Action.fit else _backtest_cells
        rows = [[each.name, each.status, *(cells(each.summary) if each.summary else [])] for each in results]
        output.table(["Sensor", "Status", *_HEADERS[action]], rows, left=(0, 1))
        assumptions = (result.summary.get("assumption") for result in results)
        output.advice("These scores assume", dict.fromkeys(filter(None, assumptions)))
        concerns = (f"{each.name}: {one}" for each in results for one in each.summary.get("concerns", ()))
        output.advice("Before deployment", concerns, "yellow")
        output.say(f"\nEach sensor's files are in {out}")
    for result in failed:
        output.complain(f"{result.name}: {result.error}")
    raise typer.Exit(1 if failed else 0)


def _fit_cells(summary: dict[str, Any]) -> list[object]:
    return [
        summary["method"],
        summary["results"],
        summary["left_out"],
        len(summary["inputs"]),
        summary["regimes"],
    ]


def _backtest_cells(summary: dict[str, Any]) -> list[object]:
    from softsense.wording import number, outcome, percent

    scores = summary["scores"]
    ours, rivals = scores[summary["method"]], (scores.get(key) for key in ("hold", "pls+bias"))
    return [
        summary["scored"],
        number(ours["rmse"]),
        *(outcome(rival["comparison"], rival["ratio"]) if rival else "-" for rival in rivals),
        percent(ours["coverage"]),
        len(summary["concerns"]),
    ]
