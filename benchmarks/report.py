"""What a report costs beside its backtest, on simulated plants: python -m benchmarks.report [CASE...]"""

import argparse
import tempfile
import time
from pathlib import Path

from softsense import backtest
from softsense.report import write_report
from softsense.simulate import graded_plant, linear_plant, reactor

CASES = {
    "demo": ("The demo reactor", reactor),
    "year": ("A year of minutes, 12 tags", lambda: linear_plant(days=365, period="1min", n_tags=12)),
    "grades": ("A year of minutes, several grades", lambda: graded_plant(days=365, period="1min")),
    "dense": (
        "An analyser on every row",
        lambda: linear_plant(days=70, period="1min", lab_every="1min", lab_delay="10min"),
    ),
}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; by default all")
    print("| Simulated plant | Rows | Results | Backtest (s) | Report (s) | Report / backtest | Size (MB) |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for case in parser.parse_args(argv).cases or CASES:
        title, simulate = CASES[case]
        plant = simulate()
        with tempfile.TemporaryDirectory() as folder:
            path, start = Path(folder, "report.html"), time.perf_counter()
            result = backtest(plant.process, plant.lab, target=plant.target)
            middle = time.perf_counter()
            write_report(result, path)
            scoring, writing = middle - start, time.perf_counter() - middle
            print(
                f"| {title} | {len(plant.process):,} | {len(plant.lab):,} | {scoring:.1f} | {writing:.1f} "
                f"| {writing / scoring:.2f} | {path.stat().st_size / 1e6:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
