"""SoftSensor on simulated plants: one live step against scikit-learn, and growth with rows and results."""

import argparse
import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil

from softsense import SoftSensor
from softsense.simulate import linear_plant


def step() -> None:
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

    plant = linear_plant(seed=41, days=86, n_tags=12)
    until = plant.lab.index[500]
    live = SoftSensor(plant.target, until=until).fit(plant.process, plant.lab).start()
    for sampled, result in plant.lab.loc[until:].iterrows():
        live.observe(sampled, result[plant.target], result["reported_at"])
    X = plant.process.reindex(plant.lab.index[:500], method="ffill").to_numpy()
    kernel = ConstantKernel() * RBF(X.std(0) * 3) + WhiteKernel(0.01)
    peer = GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True).fit(
        X, plant.lab[plant.target][:500]
    )
    later, ours, theirs = plant.process.loc[until:].iloc[:3000], [], []
    for rows in np.split(np.arange(3000), 10):  # in turns, so that both meet the same machine
        part = later.iloc[rows]
        for moment, values in zip(part.index, part.to_dict("records"), strict=True):
            started = time.perf_counter()
            live.step(moment, values)
            ours.append(time.perf_counter() - started)
        for row in part.to_numpy()[:, None]:
            started = time.perf_counter()
            peer.predict(row, return_std=True)
            theirs.append(time.perf_counter() - started)
    a, b = np.median(ours) * 1e6, np.median(theirs) * 1e6
    print("| 12 tags, 500 results | `step`, µs | scikit-learn's one-row `predict`, µs | Ours / theirs |")
    print(f"|---|--:|--:|--:|\n| Median of 3,000 | {a:.0f} | {b:.0f} | {a / b:.2f} |\n")


def _fit_and_replay(rows: int, lab_every: str) -> tuple[int, float, float, float, float]:
    """Train on one plant's rows and replay as many later ones: results, both times, RMSE and peak bytes."""
    plant = linear_plant(seed=42, days=2 * rows / 1440, n_tags=12, lab_every=lab_every)
    until, peak, done = plant.process.index[rows], [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            peak[0] = max(peak[0], psutil.Process().memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    sensor = SoftSensor(plant.target).fit(plant.process[:rows], plant.lab.loc[:until])
    fitted = time.perf_counter()
    estimates = sensor.predict(plant.process[rows:], plant.lab)
    replayed = time.perf_counter()
    done.set()
    error = ((estimates["estimate"] - plant.truth) ** 2).mean() ** 0.5
    return len(plant.lab.loc[:until]), fitted - started, replayed - fitted, error, peak[0]


def growth(sizes: list[int], lab_every: str) -> None:
    print(
        f"| Rows x 12, a result every {lab_every} | Results | Fit, s | Replay, s | RMSE | Peak memory, GB |"
    )
    print("|--:|--:|--:|--:|--:|--:|")
    times = []
    for rows in sizes:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            results, fit, replay, error, peak = fresh.submit(_fit_and_replay, rows, lab_every).result()
        times.append((fit, replay))
        print(
            f"| {rows:,} | {results:,} | {fit:.1f} | {replay:.1f} | {error:.3f} | {peak / 1e9:.2f} |",
            flush=True,
        )
    fit, replay = np.divide(times[1], times[0])
    print(f"| Ratio | | {fit:.1f} | {replay:.1f} | | |\n")


def main(argv: list[str] | None = None) -> None:
    sections = {
        "step": step,
        "rows": lambda: growth([100_000, 1_000_000], "4h"),
        "analyser": lambda: growth([5_000, 50_000], "1min"),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(sections), default=list(sections))
    for name in parser.parse_args(argv).only:
        sections[name]()


if __name__ == "__main__":
    main()
