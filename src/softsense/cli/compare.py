"""`compare`: variants of a config, on the same folds."""

from pathlib import Path
from typing import Annotated

import typer

from softsense.cli import describe, options, output


def compare(
    configs: Annotated[
        list[Path], typer.Argument(metavar="CONFIG...", help="Two or more TOML files with the same target.")
    ],
    json: options.Json = False,
) -> None:
    """Backtest variants of a config on the same folds, and say which differences are more than chance.

    Example: softsense compare phenol.toml with-ratio.toml
    """
    from softsense import workflow

    with output.progress() as progress:
        result = workflow.compare(configs, progress=progress)
    if json:
        output.as_json(result.to_dict())
    else:
        describe.comparison(result)
