"""`demo`: the whole product on a simulated reactor, with files to copy."""

from pathlib import Path
from typing import Annotated

import typer

from softsense.atomic import replacing
from softsense.cli import describe, output
from softsense.cli.training import run_backtest
from softsense.errors import SettingsError

LABEL = "Simulated data: a small physical model of a bisphenol-A reactor, not a real plant."
CONFIG = f"""\
# {LABEL}
# Copy this file for your own sensor. Only the first three settings are needed.

target = "phenol"        # the quality to estimate: here wt% at the outlet
process = "process.csv"  # one file or a list; paths start from this file
lab = "lab.csv"

# lab_delay = "2h"       # from sampling to reporting, if the lab file has no reporting times
# until = 2024-02-12     # train only on what came before
# lab_repeatability = 0.15
# bounds = [0, 100]
# exclude = ["bed_temp_a"]
# down_when = "phenol_flow < 5"
# exclude_periods = [[2024-01-20T06:00:00, 2024-01-20T18:00:00]]

# [derived]
# acetone_ratio = "acetone_flow / phenol_flow"

# [tags.acetone_flow]
# delay = "1h"           # its dead time, if you know it
# sign = "-"             # a gain of the other sign is flagged
"""


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")] = Path(
        "softsense-demo"
    ),
    live: Annotated[
        bool,
        typer.Option("--live", help="Run the reactor as an OPC UA server, with the service and its page."),
    ] = False,
) -> None:
    """Backtest a simulated reactor. Writes its exports, a config to copy, and a report."""
    from softsense.settings.config import load_config

    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SettingsError(
            f"Cannot make the folder {out}: {error.strerror}. Choose another with --out."
        ) from None
    output.say(f"{LABEL}\n", "yellow")
    if live:
        from softsense.cli.serve import live_demo

        live_demo(out)
        return
    config, report = out / "softsense.toml", out / "report.html"
    written = files(out)
    # These are the names that a real job's files have, too.
    theirs = [path for path, data in written.items() if path.exists() and path.read_bytes() != data]
    if theirs := theirs or [report] * (report.exists() and not config.exists()):
        raise SettingsError(
            f"Will not overwrite {theirs[0]}, which is not the demo's. Choose a folder with --out."
        )
    for path, data in written.items():
        with replacing(path) as temporary:
            temporary.write_bytes(data)
    describe.backtest(run_backtest(load_config(config), report, LABEL), as_json=False)
    output.say(f"\nWrote {', '.join(path.name for path in written)} and {report.name} to {out}")
    output.say(f"Open {report} in a browser. Then try:\n")
    output.say(f"  softsense fit --config {output.argument(config)} -o phenol.softsense")


def files(out: Path) -> dict[Path, bytes]:
    from softsense.simulate import reactor

    plant = reactor()
    return {
        out / "process.csv": plant.process.to_csv(lineterminator="\n").encode(),
        out / "lab.csv": plant.lab.to_csv(index_label="sampled_at", lineterminator="\n").encode(),
        out / "softsense.toml": CONFIG.encode(),
    }
