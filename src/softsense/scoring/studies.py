"""What the lab's results are worth to a trained sensor: replays in which it is given fewer of them."""

import numpy as np
import pandas as pd

from softsense.scoring.measures import rms
from softsense.scoring.trial import Trial
from softsense.sensor import SoftSensor

_RATES = {"All": 1, "Half": 2, "Quarter": 4}
_PLENTY = 500  # with fewer results, it matters which are withheld, so each choice is replayed
_LEAST_IN_GROUP = 10


def replay_with_fewer(sensor: SoftSensor, trial: Trial, results: pd.DataFrame) -> pd.DataFrame:
    """A row for each scored result in each replay."""
    runs = []
    for rate, every in _RATES.items():
        for first in range(every if len(results) < _PLENTY else 1):
            thinned = trial.thinned(every, first)
            run = (
                thinned.run(sensor) if every > 1 else results.assign(estimate=results[sensor.settings.method])
            )
            columns = {
                "rate": rate,
                "given": thinned.given,
                "age": thinned.lab_age,
                "error": run["estimate"] - trial.values,
                "hold": thinned.held - trial.values,
                "std": run["std"],
                "inside": (run["lower"] <= trial.values) & (trial.values <= run["upper"]),
            }
            runs.append(pd.DataFrame(columns))
    return pd.concat(runs, ignore_index=True)


def by_rate(runs: pd.DataFrame) -> pd.DataFrame:
    table = runs.groupby("rate", sort=False).agg(
        given=("given", "min"), rmse=("error", rms), hold=("hold", rms), coverage=("inside", "mean")
    )
    return table.assign(change=table["rmse"] / (table["rmse"].iloc[0] or np.nan) - 1)


def by_age(runs: pd.DataFrame) -> pd.DataFrame:
    """In bands of equal width, leaving out those with too few results to show anything."""
    bands = int(np.clip(len(runs) // 80, 4, 8))
    edges = np.linspace(runs["age"].min(), runs["age"].quantile(0.95), bands + 1)[1:-1]
    table = runs.groupby(edges.searchsorted(runs["age"])).agg(
        age=("age", "mean"),
        results=("age", "size"),
        rmse=("error", rms),
        expected=("std", rms),
        hold=("hold", rms),
    )
    return table[table["results"] >= min(_LEAST_IN_GROUP, table["results"].max())].set_index("age")
