"""Running a backtest: the chosen method, the paper's three and standard practice, through one trial."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from softsense.clock import SECOND
from softsense.engine.model import Progress
from softsense.errors import SoftSenseError
from softsense.gp import one_blas_thread
from softsense.plantdata import Sources
from softsense.scoring.baselines import FEWEST, pls_baselines
from softsense.scoring.lags import Past
from softsense.scoring.measures import ENOUGH, compare, measure, rms
from softsense.scoring.result import Backtest
from softsense.scoring.trial import Trial, default_until
from softsense.scoring.wording import BASELINES, count, label
from softsense.sensor import Records, Replay, SoftSensor, prepare
from softsense.settings.sensor import SensorSettings

_PAPER_METHODS = ("paper", "knn", "single")


def backtest(
    process: Sources | Records,
    lab: Sources | None = None,
    *,
    config: str | Path | SensorSettings | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Backtest:
    """Train on the earlier part of a history, replay the rest, and score each estimate as it was made.

    Parameters
    ----------
    process, lab : table, path or list of paths
        As for `SoftSensor.fit`. Without `lab`, the target is a column of `process`.
    config : path or SensorSettings
        A TOML file of settings.
    progress : callable
        Called with the fraction done and a few words on the work in hand.
    **settings
        Any setting, such as ``target="phenol"``. Without ``until``, about 70% of the results train.

    Examples
    --------
    >>> from softsense.simulate import reactor
    >>> plant = reactor(days=20)
    >>> backtest(plant.process, plant.lab, target="phenol").scores.index.tolist()
    ['auto', 'paper', 'knn', 'single', 'hold', 'pls+bias', 'lwpls']
    """
    records = SoftSensor(config=config, **settings).records(process, lab)
    return _backtest(records if records.settings.until is not None else _split(records), None, progress)


def review(
    sensor: SoftSensor,
    process: Sources | Records,
    lab: Sources | None = None,
    *,
    progress: Progress | None = None,
) -> Backtest:
    """A backtest about a sensor that has been fitted to these data.

    If enough results follow its training, they score it. Otherwise no result is new to it, so the scores
    are those of a twin: the same settings, trained on about the first 70% of the results.
    """
    records = sensor.records(process, lab)
    if len(Trial.of(records).entries) >= ENOUGH:
        return _backtest(records, sensor, progress)
    return replace(_backtest(_split(records), None, progress), sensor=sensor)


def _split(records: Records) -> Records:
    """Prepared afresh, so that even the test for a filled-in target sees only the training period."""
    settings = SoftSensor(config=records.settings, until=default_until(records)).settings
    return prepare(records.process, records.lab, settings)


def _backtest(records: Records, sensor: SoftSensor | None, progress: Progress | None) -> Backtest:
    def stage(start: float, end: float, what: str = "") -> Progress:
        return lambda done, own: progress(start + done * (end - start), what or own) if progress else None

    trial = Trial.of(records)
    trial.require_results()
    records, method = trial.records, str(records.settings.method)
    sensor = sensor or SoftSensor(config=records.settings).fit(records, progress=stage(0, 0.35))
    replay = sensor.replay(records, progress=stage(0.35, 0.55))
    trial = trial.keeping(replay.estimates["estimate"].notna().to_numpy()[trial.rows])
    trial.require_results()

    runs, labels, notes = {method: replay.estimates.iloc[trial.rows]}, {method: label(sensor.settings)}, []
    for i, key in enumerate(_PAPER_METHODS):
        if key != method:
            rival = SoftSensor(config=records.settings, method=key)
            labels[key] = label(rival.settings)
            start, what = 0.55 + 0.13 * i, f"Comparing: {labels[key]}"
            try:
                rival.fit(records, progress=stage(start, start + 0.08, what))
            except SoftSenseError as error:
                notes.append(f"{labels[key]} is not compared. {error}")
            else:
                runs[key] = trial.run(rival, stage(start + 0.08, start + 0.13, what))
    stage(0.94, 1)(0, "Comparing: standard practice")
    results = _results(trial, replay)
    # A plant goes on using the last value of a method that falls silent, so that is what is scored.
    held = pd.Series(trial.ledger.held(trial.at))
    for key, run in runs.items():
        results[key] = pd.Series(run["estimate"].to_numpy()).ffill().fillna(held).to_numpy()
    results["hold"] = held.to_numpy()
    notes += _add_pls(trial, results)
    stage(0.94, 1)(1, "Done")
    return Backtest(
        sensor,
        sensor,
        _scores(results, runs, labels | BASELINES, trial),
        results,
        replay,
        trial,
        tuple(notes),
    )


def _results(trial: Trial, replay: Replay) -> pd.DataFrame:
    ledger, entries, ours = trial.ledger, trial.entries, replay.estimates.iloc[trial.rows]
    columns = {
        "value": ledger.value[entries],
        "rejected": (replay.labs["outcome"] == "rejected").to_numpy()[ledger.report[entries]],
        "lab_age": (trial.at - ledger.sampled[ledger.newest(trial.at)]) / SECOND,
        **{name: ours[name].to_numpy() for name in ("status", "std", "lower", "upper")},
    }
    return pd.DataFrame(columns, trial.records.clock.times(ledger.sampled[entries]).rename("sampled_at"))


def _add_pls(trial: Trial, results: pd.DataFrame) -> Iterator[str]:
    """Add the PLS baselines' columns, and say how each was tuned."""
    records, ledger = trial.records, trial.ledger
    inputs = replace(records).inputs.to_numpy()  # of a copy, so that the result does not keep them in memory
    rows = records.times.searchsorted(ledger.sampled, "right") - 1
    running = np.isfinite(inputs[rows]).mean(axis=1) >= 0.5
    ledger = ledger.take((rows >= 0) & running & (ledger.sampled - records.times[rows] <= trial.gap))
    if len(ledger.standing(records.until)) < FEWEST:
        yield f"PLS is not compared: tuning it takes at least {FEWEST} training results."
        return
    with one_blas_thread():
        baselines = pls_baselines(Past(records.times, inputs, records.until), ledger, records.until, trial.at)
    for key, found in baselines.items():
        results[key] = found.estimates
        results[key] = results[key].clip(*(records.settings.bounds or ()))
        lags = f"inputs back to {records.clock.spell(found.reach)}" if found.reach else "present inputs"
        locality = f", locality {found.locality:g}" if found.locality else ""
        yield (
            f"{BASELINES[key]}, as tuned on the training period: {lags}, "
            f"{count(found.components, 'component')}, bias gain {found.gain:g}{locality}."
        )


def _scores(
    results: pd.DataFrame, runs: dict[str, pd.DataFrame], labels: dict[str, str], trial: Trial
) -> pd.DataFrame:
    values, accepted = results["value"].to_numpy(), ~results["rejected"].to_numpy()
    errors = {key: results[key].to_numpy() - values for key in labels if key in results}
    ours, hold, rows = trial.records.settings.method, rms(errors["hold"]), {}
    for key, error in errors.items():
        row: dict[str, Any] = {"label": labels[key], "scored": len(values), "missing": trial.missing}
        row |= measure(results[key].to_numpy(), values)
        row |= {"coverage": np.nan, "skill": 1 - row["rmse"] / hold if hold else np.nan}
        if key in runs:
            lower, upper = runs[key]["lower"].to_numpy(), runs[key]["upper"].to_numpy()
            row["coverage"] = np.mean((lower <= values) & (values <= upper))
            row["missing"] += int(np.isnan(lower).sum())
        row["rmse_accepted"] = rms(error[accepted])
        rows[key] = row if key == ours else row | compare(errors[ours], error)._asdict()
    return pd.DataFrame(rows.values(), pd.Index(rows, name="method"))
