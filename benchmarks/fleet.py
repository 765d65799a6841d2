"""`softsense fleet` on two cores against one, start-up included.

Each run is confined to its cores, since a single fit would use threads on any that are idle.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.commands import python, write_plant


def run(config: Path, action: str, out: Path, cores: int) -> float:
    this = psutil.Process()
    allowed = this.cpu_affinity()
    if len(allowed) < cores:
        raise SystemExit(f"This benchmark needs {cores} cores.")
    this.cpu_affinity(allowed[:cores])
    try:
        return python("-m", "softsense", "fleet", action, config, "--out", out, "--jobs", cores)
    finally:
        this.cpu_affinity(allowed)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensors", type=int, default=40)
    parser.add_argument("--actions", nargs="+", choices=["fit", "backtest"], default=["fit", "backtest"])
    arguments = parser.parse_args(argv)
    with TemporaryDirectory() as name:
        folder = Path(name)
        config, lines = folder / "fleet.toml", ['target = "quality"']
        for seed in range(arguments.sensors):
            process, lab = write_plant(folder, 1000 + seed, days=60, period="5min")
            lines.append(f"[[sensors]]\nname = 'unit-{seed}'\nprocess = '{process.name}'\nlab = '{lab.name}'")
        config.write_text("\n".join(lines), encoding="utf-8")
        print("| Work | One core, s | Two cores, s | Speed-up | Unchanged rerun, s |\n|---|---|---|---|---|")
        for action in arguments.actions:
            one, two, again = (run(config, action, folder / f"out-{cores}", cores) for cores in (1, 2, 2))
            work = f"{action} {arguments.sensors} simulated sensors, each of 12 tags and 360 results"
            print(f"| {work} | {one:.1f} | {two:.1f} | {one / two:.2f} | {again:.1f} |", flush=True)


if __name__ == "__main__":
    main()
