"""What the lab's results are worth to a trained sensor: replays in which it is given fewer of them."""

import numpy as np
import pandas as pd

from softsense.clock import SECOND
from softsense.scoring.measures import rms
from softsense.scoring.suspects import without_suspects
from softsense.scoring.trial import Trial
from softsense.sensor import SoftSensor

_RATES = {"All": 1, "Half": 2, "Quarter": 4}
_LEAST_IN_GROUP = 10


def replay_with_fewer(sensor: SoftSensor, trial: Trial, results: pd.DataFrame, screen: bool) -> pd.DataFrame:
    """A row for each scored result (if `screen`, each sound one) at each lab rate, without training again."""
    values, runs = results["value"].to_numpy(), []
    for rate, every in _RATES.items():
        thinned = trial.thinned(every)
        run = (
            thinned.run(sensor) if every > 1 else results.rename(columns={sensor.settings.method: "estimate"})
        )
        ledger = without_suspects(thinned.ledger, trial, results) if screen else thinned.ledger
        columns = {
            "rate": rate,
            "given": len(np.intersect1d(ledger.result, trial.ledger.result[trial.entries])),
            "age": (trial.at - ledger.sampled[ledger.newest(trial.at)]) / SECOND,
            "error": run["estimate"].to_numpy() - values,
            "hold": ledger.held(trial.at) - values,
            "std": run["std"].to_numpy(),
            "inside": (run["lower"].to_numpy() <= values) & (values <= run["upper"].to_numpy()),
        }
        runs.append(pd.DataFrame(columns)[~(results["suspect"].to_numpy() & screen)])
    return pd.concat(runs, ignore_index=True)


def by_rate(runs: pd.DataFrame) -> pd.DataFrame:
    table = runs.groupby("rate", sort=False).agg(
        given=("given", "first"), rmse=("error", rms), hold=("hold", rms), coverage=("inside", "mean")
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
