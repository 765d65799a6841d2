"""The other methods' estimates of a trial's results."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from softsense.arrays import Floats
from softsense.errors import SoftSenseError
from softsense.gp import one_blas_thread
from softsense.progress import Progress, stage
from softsense.scoring.baselines import FEWEST, pls_baselines
from softsense.scoring.bias import average_baseline
from softsense.scoring.lags import Past
from softsense.scoring.trial import Trial
from softsense.sensor import SoftSensor
from softsense.settings.sensor import Method
from softsense.wording import BASELINES, METHODS, count, label

_PAPER_METHODS: tuple[Method, ...] = ("paper", "knn", "single")


class Entrant(NamedTuple):
    """One method's estimate of each scored result."""

    key: str
    label: str
    estimates: Floats
    coverage: float = np.nan
    silent: int = 0
    """How many results it had no estimate for."""


def entrant(sensor: SoftSensor, run: pd.DataFrame, trial: Trial) -> Entrant:
    """From a sensor's estimates at the scored rows."""
    given = run["estimate"].ffill().to_numpy()  # a plant goes on using the last value of a silent method
    inside = (run["lower"] <= trial.values) & (trial.values <= run["upper"])
    estimates = np.where(np.isnan(given), trial.held, given)
    return Entrant(
        sensor.settings.method, label(sensor), estimates, inside.mean(), run["estimate"].isna().sum()
    )


def paper_methods(trial: Trial, notes: list[str], progress: Progress) -> Iterator[Entrant]:
    """The paper's methods. Any that cannot be trained adds to `notes` instead."""
    settings = trial.records.settings
    rivals = [method for method in _PAPER_METHODS if method != settings.method]
    for i, method in enumerate(rivals):
        rival = SoftSensor(config=settings, method=method)
        own = stage(progress, i / len(rivals), (i + 1) / len(rivals), f"Comparing: {METHODS[method]}")
        try:
            rival.fit(trial.records, progress=stage(own, 0, 0.8))
        except SoftSenseError as error:
            notes.append(f"{METHODS[method]} is not compared. {error}")
        else:
            yield entrant(rival, trial.run(rival, stage(own, 0.8, 1)), trial)


def standard_practice(trial: Trial, inputs: Floats, notes: list[str]) -> Iterator[Entrant]:
    """The baselines. How each PLS was tuned is added to `notes`."""
    records, settings = trial.records, trial.records.settings

    def baseline(key: str, estimates: Floats) -> Entrant:
        return Entrant(key, BASELINES[key], pd.Series(estimates).clip(*(settings.bounds or ())).to_numpy())

    yield baseline("hold", trial.held)
    # What the config tells the sensor, the baselines are told too.
    history = trial.history[np.array([not settings.impossible(y) for y in trial.history.value.tolist()])]
    rows = records.times.searchsorted(history.sampled_at, "right") - 1
    running = np.isfinite(inputs[rows]).mean(axis=1) >= 0.5
    history = history[(rows >= 0) & running & (history.sampled_at - records.times[rows] <= trial.gap)]
    if len(history.standing(records.until)) < FEWEST:
        notes.append(f"PLS and the average are not compared: tuning them takes {FEWEST} training results.")
        return
    yield baseline("average", average_baseline(history, records.until, trial.at))
    with one_blas_thread():
        tuned = pls_baselines(Past(records.times, inputs, records.until), history, records.until, trial.at)
    for key, found in tuned.items():
        yield baseline(key, found.estimates)
        lags = f"inputs back to {records.clock.spell(found.reach)}" if found.reach else "present inputs"
        locality = f", locality {found.locality:g}" if found.locality else ""
        notes.append(
            f"{BASELINES[key]}, as tuned on the training period: {lags}, "
            f"{count(found.components, 'component')}, bias gain {found.gain:g}{locality}."
        )
