"""Replays the ten public cases with default settings, against the reference errors in the data folder."""

import argparse
import json
import time
from pathlib import Path

import numpy as np

from benchmarks.cases import CASES, Case
from softsense import SoftSensor


def score(case: Case, folder: Path) -> tuple[float, float, int, float]:
    """RMSE and coverage at every row after training, the number of regimes, and seconds to train."""
    process, truth = case.load(folder)
    lab, cut = truth.iloc[:: case.every].to_frame(), int(case.train * len(truth))
    sensor = SoftSensor(case.target, period=case.period, lab_delay=case.delay, until=cut)
    started = time.perf_counter()
    sensor.fit(process, lab)
    seconds = time.perf_counter() - started
    estimates, y = sensor.predict(process, lab).iloc[cut:], truth.to_numpy()[cut:]
    errors = estimates["estimate"].to_numpy() - y  # a row without an estimate would make the RMSE NaN
    covered = (estimates["lower"].to_numpy() <= y) & (y <= estimates["upper"].to_numpy())
    return float(np.sqrt(np.mean(errors**2))), float(covered.mean()), len(sensor.regimes()), seconds


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data, with reference.json")
    folder = parser.parse_args(argv).data
    reference = json.loads((folder / "reference.json").read_text(encoding="utf-8"))
    print("| Case | RMSE | / PLS with bias update | / best baseline | 95% coverage | Regimes | Fit, s |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    rows = []
    for name, case in CASES.items():
        rmse, coverage, regimes, seconds = score(case, folder)
        best = min(error for method, error in reference[name].items() if method != "prototype")
        rows.append((rmse / reference[name]["pls+bias"], rmse / best, coverage))
        ratios = " | ".join(f"{ratio:.3f}" for ratio in rows[-1][:2])
        print(f"| {name} | {rmse:.4g} | {ratios} | {coverage:.1%} | {regimes} | {seconds:.1f} |", flush=True)
    standard, best = np.exp(np.log(rows).mean(0))[:2]
    print(f"| **Mean** | | **{standard:.3f}** | {best:.3f} | {np.mean(rows, 0)[2]:.1%} | | |")


if __name__ == "__main__":
    main()
