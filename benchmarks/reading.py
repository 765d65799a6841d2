"""Reading a year of simulated one-minute data for 50 tags, beside Arrow's own CSV reader."""

import argparse
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from softsense import read_table

STATUS = ["Bad Input", "I/O Timeout", "Shutdown", "#N/A"]
CASES = ["clean", "status text, decimal commas", "one late status"]


def write(path: Path, case: str, days: int, decimals: int) -> float:
    """Write a case's file. Returns the sum of its good values, by which to check what is read."""
    rng = np.random.default_rng(0)
    times = pd.date_range("2023-01-01", periods=days * 1440, freq="min", unit="s")
    european = "commas" in case
    columns = {"time": pc.strftime(pa.array(times), "%d.%m.%Y %H:%M:%S") if european else pa.array(times)}
    total = 0.0
    for tag in range(50):
        values = (10.0 ** (tag % 4) * rng.normal(1, 0.1, len(times))).round(decimals)
        bad = rng.random(len(times)) < 0.01 * european
        bad[-100] |= "late" in case and tag == 7
        text = pa.array(values).cast(pa.string())
        text = pc.replace_substring(text, ".", ",") if european else text
        columns[f"TI{100 + tag}"] = pc.if_else(
            bad, pa.array(STATUS).take(rng.integers(4, size=len(bad))), text
        )
        total += values[~bad].sum()
    options = csv.WriteOptions(delimiter=";" if european else ",", quoting_style="none", include_header=False)
    with path.open("wb") as file:
        file.write(options.delimiter.join(columns).encode() + b"\n")
        csv.write_csv(pa.table(columns), file, options)
    return total


def measure(path: Path, clean: Path, repeats: int) -> tuple[float, float, float, float]:
    """In a fresh process: our time, Arrow's on the clean file, peak memory over the table's, and its sum."""
    me, done = psutil.Process(), threading.Event()
    sizes = [me.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            sizes.append(me.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    table = read_table(path)
    done.set()
    memory, total = (max(sizes) - sizes[0]) / table.memory_usage().sum(), table.sum().sum()
    del table
    ours, arrow = [], []
    for _ in range(repeats):
        for times, read in (
            (ours, lambda: read_table(path)),
            (arrow, lambda: csv.read_csv(clean).to_pandas()),
        ):
            start = time.perf_counter()
            read()
            times.append(time.perf_counter() - start)
    return min(ours), min(arrow), memory, total


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--decimals", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args(argv)
    print("| File | MB | `read_table`, s | Arrow on the clean file, s | Ratio | Peak memory / table |")
    print("|---|---:|---:|---:|---:|---:|")
    with TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{number}.csv" for number in range(len(CASES))]
        for case, path in zip(CASES, paths, strict=True):
            total = write(path, case, arguments.days, arguments.decimals)
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                ours, arrow, memory, read = pool.submit(measure, path, paths[0], arguments.repeats).result()
            if not np.isclose(read, total, rtol=1e-10):
                raise SystemExit(f"{case}: the values read sum to {read}, and those written to {total}.")
            size = path.stat().st_size / 1e6
            print(
                f"| {case} | {size:.0f} | {ours:.2f} | {arrow:.2f} | {ours / arrow:.2f} | {memory:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
