"""Each command as a user waits for it, start-up included, beside the same call in a warm interpreter."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from softsense import SoftSensor, backtest
from softsense.plantdata import read_export, write_csv
from softsense.report import write_report
from softsense.simulate import linear_plant

SIZES = {"small": {"days": 15, "period": "5min"}, "large": {"days": 365, "period": "1min", "lab_every": "8h"}}
BARE_TYPER = '''
import typer

app = typer.Typer({})

@app.command()
def main(name: str, loud: bool = False):
    """Greet."""

app()
'''


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def python(*arguments: object) -> float:
    command = [sys.executable, *map(str, arguments)]
    return seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))


def write_plant(folder: Path, seed: int, **size: object) -> tuple[Path, Path]:
    """The process file and the lab file of a simulated plant with twelve tags."""
    plant = linear_plant(seed=seed, n_tags=12, n_relevant=5, **size)
    process, lab = folder / f"process-{seed}.csv", folder / f"lab-{seed}.csv"
    write_csv(plant.process, process)
    write_csv(plant.lab, lab)
    return process, lab


def time_help() -> None:
    print("| `softsense --help`, s | Bare Typer | Its time, s | Ratio |\n|---|---|---|---|")
    for style, options in {"as it comes": "", "with plain help, as ours": "rich_markup_mode=None"}.items():
        program = BARE_TYPER.format(options)
        pairs = [(python("-m", "softsense", "--help"), python("-c", program, "--help")) for _ in range(9)]
        ours, bare = map(min, zip(*pairs, strict=True))
        print(f"| {ours:.3f} | {style} | {bare:.3f} | {ours / bare:.2f} |", flush=True)


def time_commands(folder: Path, size: str, imports: float, repeats: int) -> None:
    process, lab = write_plant(folder, 901, **SIZES[size])
    rows = len(read_export(process).table)
    model, estimates, report = folder / "model.softsense", folder / "estimates.csv", folder / "report.html"
    data = [process, "--lab", lab]
    work = {
        "inspect": (["inspect", process], lambda: read_export(process)),
        "fit": (
            ["fit", *data, "--target", "quality", "-o", model],
            lambda: SoftSensor("quality").fit(process, lab).save(model),
        ),
        "show": (["show", model], lambda: SoftSensor.load(model).gains()),
        "predict": (
            ["predict", model, *data, "-o", estimates],
            lambda: write_csv(SoftSensor.load(model).predict(process, lab), estimates),
        ),
        "backtest --report": (
            ["backtest", *data, "--target", "quality", "--report", report],
            lambda: write_report(backtest(process, lab, target="quality"), report),
        ),
    }
    for name, (arguments, call) in work.items():
        command = min(python("-m", "softsense", *arguments) for _ in range(repeats))
        warm = min(seconds(call) for _ in range(repeats))
        ratio = command / (imports + warm)
        print(f"| `{name}` | {rows:,} | {command:.2f} | {warm:.2f} | {ratio:.2f} |", flush=True)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="*", choices=list(SIZES), default=list(SIZES))
    sizes = parser.parse_args(argv).sizes
    time_help()
    imports = min(python("-c", "import pandas, scipy.linalg") for _ in range(3))
    print(f"\nThe floor is the Python call, plus {imports:.2f} s to start Python with pandas and SciPy.\n")
    print(
        "| Command | Simulated rows | Command, s | Python call, s | Over the floor |\n|---|---|---|---|---|"
    )
    for size in sizes:
        with TemporaryDirectory() as folder:
            time_commands(Path(folder), size, imports, repeats=2 if size == "small" else 1)


if __name__ == "__main__":
    main()
