"""Running a backtest: the chosen method, the paper's three and standard practice, through one trial."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from softsense.clock import NEVER, SECOND
from softsense.engine.model import Progress
from softsense.errors import SoftSenseError
from softsense.gp import one_blas_thread
from softsense.plantdata import Sources
from softsense.scoring.baselines import FEWEST, pls_baselines
from softsense.scoring.lags import Past
from softsense.scoring.measures import ENOUGH, Comparison, compare, measure, rms
from softsense.scoring.result import Backtest
from softsense.scoring.suspects import judge_entries
from softsense.scoring.trial import Trial, default_until
from softsense.scoring.verdict import errors_of
from softsense.scoring.wording import BASELINES, METHODS, count, label
from softsense.sensor import Records, SoftSensor, prepare
from softsense.settings.config import load_config
from softsense.settings.sensor import Method, SensorSettings

_PAPER_METHODS: tuple[Method, ...] = ("paper", "knn", "single")
_Run = tuple[SoftSensor, pd.DataFrame]


def backtest(
    process: Sources | Records | None = None,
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
        Without `process`, the files are those that the config names.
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
    if process is None:
        job = load_config(None if isinstance(config, SensorSettings) else config, **settings)
        job.check_complete(target=False)
        process, lab = job.process, job.lab if lab is None else lab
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
    trial = Trial.of(records)
    trial.require_results()
    records = trial.records
    sensor = sensor or SoftSensor(config=records.settings).fit(records, progress=_stage(progress, 0, 0.3))
    replay = sensor.replay(records, progress=_stage(progress, 0.3, 0.6))
    trial = trial.estimated_by(sensor, replay.estimates)
    trial.require_results()

    ledger, ours = trial.ledger, replay.estimates.iloc[trial.rows]
    labs = judge_entries(trial, replay, sensor)
    results = labs.iloc[trial.entries][["value", "rejected", "suspect", "reason"]].assign(
        lab_age=(trial.at - ledger.sampled[ledger.newest(trial.at)]) / SECOND,
        **{name: ours[name].to_numpy() for name in ("status", "std", "lower", "upper")},
    )
    rivals, notes = _run_rivals(trial, _stage(progress, 0.6, 0.95))
    runs, held = [(sensor, ours), *rivals], pd.Series(ledger.held(trial.at))
    for each, run in runs:
        # A plant goes on using the last value of a method that falls silent, so that is what is scored.
        results[each.settings.method] = pd.Series(run["estimate"].to_numpy()).ffill().fillna(held).to_numpy()
    results["hold"] = held.to_numpy()
    last = _stage(progress, 0.95, 1, "Comparing: standard practice")
    last(0, "")
    notes += _add_pls(trial, results)
    last(1, "")

    during = (ledger.sampled >= records.times[0]) & (ledger.sampled <= records.times[-1] + trial.gap)
    labs = labs[during & (ledger.replaced == NEVER)]
    return Backtest(sensor, sensor, _scores(results, runs, trial), results, labs, replay, trial, tuple(notes))


def _stage(progress: Progress | None, start: float, end: float, what: str = "") -> Progress:
    return lambda done, own: progress(start + done * (end - start), what or own) if progress else None


def _run_rivals(trial: Trial, progress: Progress) -> tuple[list[_Run], list[str]]:
    """The estimates of the paper's methods, and a note on any that cannot be trained."""
    settings, runs, notes = trial.records.settings, [], []
    rivals = [method for method in _PAPER_METHODS if method != settings.method]
    for i, method in enumerate(rivals):
        rival, name = SoftSensor(config=settings, method=method), METHODS[method]
        start, middle, end = (i + np.array([0, 0.8, 1])) / len(rivals)
        try:
            rival.fit(trial.records, progress=_stage(progress, start, middle, f"Comparing: {name}"))
        except SoftSenseError as error:
            notes.append(f"{name} is not compared. {error}")
        else:
            runs.append((rival, trial.run(rival, _stage(progress, middle, end, f"Comparing: {name}"))))
    return runs, notes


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
        results[key] = pd.Series(found.estimates).clip(*(records.settings.bounds or ())).to_numpy()
        lags = f"inputs back to {records.clock.spell(found.reach)}" if found.reach else "present inputs"
        locality = f", locality {found.locality:g}" if found.locality else ""
        yield (
            f"{BASELINES[key]}, as tuned on the training period: {lags}, "
            f"{count(found.components, 'component')}, bias gain {found.gain:g}{locality}."
        )


def _scores(results: pd.DataFrame, runs: list[_Run], trial: Trial) -> pd.DataFrame:
    settings, values = trial.records.settings, results["value"].to_numpy()
    rows: dict[str, dict[str, Any]] = {}
    for sensor, run in runs:
        lower, upper = run["lower"].to_numpy(), run["upper"].to_numpy()
        rows[sensor.settings.method] = {
            "label": label(sensor),
            "missing": trial.missing + int(np.isnan(lower).sum()),
            "coverage": np.mean((lower <= values) & (values <= upper)),
        }
    rows |= {
        key: {"label": name, "missing": trial.missing} for key, name in BASELINES.items() if key in results
    }
    ours, hold = errors_of(results, settings.method), rms(errors_of(results, "hold"))
    for key, row in rows.items():
        row |= measure(results[key].to_numpy(), values)
        row |= {"scored": len(values), "skill": 1 - row["rmse"] / hold if hold else np.nan}
        if key != settings.method:
            row |= compare(ours, errors_of(results, key))._asdict()
    columns = [
        "label",
        "scored",
        "missing",
        "rmse",
        "mre",
        "maxe",
        "bias",
        "coverage",
        "skill",
        *Comparison._fields,
    ]
    return pd.DataFrame(rows.values(), pd.Index(rows, name="method"))[columns]
