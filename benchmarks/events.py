"""Simulated plant events: whether `good` is right, and the error beside PLS with bias update."""

import argparse

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from softsense import SoftSensor
from softsense.lab import LabHistory
from softsense.scoring.baselines import LaggedInputs, pls_baselines
from softsense.simulate import EVENTS, UNITS, EventPlant, event_plant

WRONG = 4
"""An estimate this many of its own standard deviations from the truth is wrong."""


def pls_estimates(plant: EventPlant, rows: np.ndarray) -> np.ndarray:
    """PLS with bias update on the same inputs, tuned as in a backtest. It too is spared the shutdowns."""
    records = SoftSensor(plant.target, until=plant.until).records(plant.process, plant.lab)
    inputs = LaggedInputs(records.times, records.inputs.to_numpy(), records.until)
    tuned = pls_baselines(inputs, LabHistory.of(records.results), records.until, records.times[rows])
    return tuned["pls+bias"].estimates


def score(sensor: SoftSensor, plant: EventPlant) -> dict[str, float]:
    """The errors are over the running rows from the event's start, and the rest over those during it."""
    rows = np.flatnonzero((plant.truth.index >= plant.start) & plant.truth.notna())
    table, truth = sensor.predict(plant.process, plant.lab).iloc[rows], plant.truth.iloc[rows]
    error, during = table["estimate"] - truth, plant.during.iloc[rows]
    good = (table["status"] == "good") & during
    wrong = good & (error.abs() > WRONG * table["std"]) & (table.index >= plant.shown)
    pls_error = (pls_estimates(plant, rows) - truth).where(error.notna())
    return {
        "wrong hours": wrong.sum() * (plant.process.index[1] - plant.process.index[0]) / pd.Timedelta("1h"),
        "rows": during.sum(),
        "good": good.sum(),
        "covered": truth.between(table["lower"], table["upper"])[good].sum(),
        "std": table["std"][good].median(),
        "error": (error**2).mean() ** 0.5,
        "pls error": (pls_error**2).mean() ** 0.5,
    }


def run(unit: str, seed: int, events: list[str]) -> list[dict[str, object]]:
    """Most events share their training period, and so their sensor."""
    sensors, scores = {}, []
    for event in events:
        plant = event_plant(event, unit, seed)
        key = plant.process[: plant.until].to_numpy().tobytes(), plant.lab[: plant.until].to_csv()
        if key not in sensors:
            sensors[key] = SoftSensor(plant.target, until=plant.until).fit(plant.process, plant.lab)
        scores.append({"event": event, "unit": unit, "seed": seed, **score(sensors[key], plant)})
    return scores


def summary(runs: pd.DataFrame) -> str:
    hours, ratios = runs["wrong hours"], np.log(runs["error"] / runs["pls error"])
    cells = [
        f"{hours.mean():.1f}",
        f"{hours.max():.1f}",
        f"{runs['good'].sum() / runs['rows'].sum():.1%}",
        f"{runs['covered'].sum() / runs['good'].sum():.0%}" if runs["good"].sum() else "-",
        f"{runs['std'].median():.3f}",
        *(f"{np.exp(own.mean()):.2f}" for _, own in ratios.groupby(runs["unit"])),
    ]
    return " | ".join(cells)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", nargs="*", default=list(EVENTS), help=f"any of: {', '.join(EVENTS)}")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 110))
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args(argv)
    jobs = (delayed(run)(unit, seed, options.events) for unit in UNITS for seed in options.seeds)
    runs = pd.DataFrame([row for rows in Parallel(options.jobs)(jobs) for row in rows])
    units = " | ".join(f"Error / PLS, {unit}" for unit in sorted(UNITS))
    print(f"| Event | Hours good and wrong, mean | At worst | Rows good | Covered | Their std | {units} |")
    print("|---" + "|--:" * (5 + len(UNITS)) + "|")
    for event, own in runs.groupby("event", sort=False):
        print(f"| {event} | {summary(own)} |")


if __name__ == "__main__":
    main()
